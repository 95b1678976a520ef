"""Evaluates expressions on many states at once, with a bit for each state."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from quiesce.checker import ir
from quiesce.checker.problem import Layout, Problem, State
from quiesce.checker.prove.clauses import free_variables, sort_of
from quiesce.checker.prove.encoding import budget_of

Rows = int
"""A set of a table's states, one bit each."""


class Literal:
    """A condition on entities. It keeps the rows of which it is true, since it is asked about again and again."""

    def __init__(self, expr: ir.Expr) -> None:
        self.expr = expr
        self.variables = {variable.name: sort_of(variable) for variable in free_variables(expr)}
        self.rows: dict[tuple[Table, tuple[int, ...]], Rows] = {}


class Table:
    """Some states, by column."""

    def __init__(self, problem: Problem, states: Sequence[State], bounded: bool) -> None:
        self.problem, self.layout, self.states, self.bounded = problem, problem.layout, states, bounded
        self.all: Rows = (1 << len(states)) - 1
        self._matrix = np.frombuffer(b"".join(states), np.uint8).reshape(len(states), len(self.layout.initial))
        self._columns: dict[int, dict[int, Rows]] = {}

    def column(self, offset: int) -> dict[int, Rows]:
        if offset not in self._columns:
            column = np.ascontiguousarray(self._matrix[:, offset])
            self._columns[offset] = {
                int(code): int.from_bytes(np.packbits(column == code, bitorder="little").tobytes(), "little")
                for code in np.flatnonzero(np.bincount(column))
            }
        return self._columns[offset]

    def used(self, sort: str, slot: int) -> Rows:
        return self.column(self.layout.base[sort, Layout.USED] + slot).get(1, 0)

    def slots(self, sort: str) -> range:
        return range(1, self.layout.sizes[sort] + 1)

    def values(self, node: ir.Expr, names: Mapping[str, int]) -> Mapping[int, Rows]:
        """The rows in which the expression has each value."""
        found: dict[int, Rows] = {}
        match node:
            case ir.Const():
                return {node.value: self.all}
            case ir.Var():
                return {names[node.name]: self.all}
            case ir.Setting() if not budget_of(node):
                return {self.problem.settings[node.name]: self.all}
            case ir.Read(entity=ir.Var(name)):
                return self.column(self.layout.base[node.sort, node.field] + names[name])
            case ir.Read():
                for slot, there in self.values(node.entity, names).items():
                    for code, rows in (
                        self.column(self.layout.base[node.sort, node.field] + slot).items() if slot else ()
                    ):
                        found[code] = found.get(code, 0) | rows & there
            case ir.Choose():
                test = self.true(node.condition, names)
                for branch, there in ((node.then, test), (node.otherwise, self.all ^ test)):
                    for code, rows in self.values(branch, names).items():
                        found[code] = found.get(code, 0) | rows & there
            case _:
                found[1] = self.true(node, names)
                found[0] = self.all ^ found[1]
        return found

    def true(self, node: ir.Expr, names: Mapping[str, int]) -> Rows:
        match node:
            case ir.Not():
                return self.all ^ self.true(node.operand, names)
            case ir.And():
                rows = self.all
                for operand in node.operands:
                    rows = rows and rows & self.true(operand, names)
                return rows
            case ir.Or():
                cases = [self.true(operand, names) for operand in node.operands]
            case ir.Same():
                right = self.values(node.right, names)
                cases = [rows & right[code] for code, rows in self.values(node.left, names).items() if code in right]
            case ir.Among():
                cases = [rows for code, rows in self.values(node.operand, names).items() if code in node.values]
            case ir.Exists():
                cases = [
                    self.used(node.sort, slot) & self.true(node.body, {**names, node.variable.name: slot})
                    for slot in self.slots(node.sort)
                ]
            case ir.Room():
                free = [self.all ^ self.used(node.sort, slot) for slot in self.slots(node.sort)]
                cases = free if self.bounded else [self.all]
            case ir.Setting() if counted := budget_of(node):
                cases = [
                    rows for code, rows in self.column(self.layout.spent + counted[0]).items() if code < counted[1]
                ]
            case _:
                return self.values(node, names).get(1, 0)
        return reduce(or_, cases, 0)

    def matches(self, literals: Sequence[Literal]) -> Iterator[tuple[dict[str, int], Rows]]:
        """Each choice of entities that makes all the literals true somewhere, and where. The dict is reused."""
        sorts = {name: sort for literal in literals for name, sort in literal.variables.items()}
        order = {name: position for position, name in enumerate(sorts, 1)}
        due: list[list[Literal]] = [[] for _ in range(len(sorts) + 1)]
        for literal in literals:
            due[max(map(order.__getitem__, literal.variables), default=0)].append(literal)
        variables, names = list(sorts.items()), dict[str, int]()

        def search(depth: int, rows: Rows) -> Iterator[tuple[dict[str, int], Rows]]:
            for literal in due[depth]:
                key = self, tuple([names[name] for name in literal.variables])
                if key not in literal.rows:
                    literal.rows[key] = self.true(literal.expr, names)
                    for name, sort in literal.variables.items():
                        literal.rows[key] &= self.used(sort, names[name])
                if not (rows := rows & literal.rows[key]):
                    return
            if depth == len(variables):
                yield names, rows
                return
            name, sort = variables[depth]
            for slot in self.slots(sort):
                names[name] = slot
                yield from search(depth + 1, rows)

        return search(0, self.all)
