"""Writes the statements of a step that is known to get to its end."""

from collections.abc import Collection, Iterable, Iterator

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Narrowed
from quiesce.checker.compiled.promela.guards import spent
from quiesce.checker.compiled.promela.terms import Term, View, cell, count_of, named, negated, plus, remark, some


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def branch(condition: Term, then: list[str], otherwise: list[str]) -> list[str]:
    if isinstance(condition, int) or not (then or otherwise):
        return then if condition else otherwise
    sides = (f":: {condition} ->", *indented(then or ["skip;"]), ":: else ->", *indented(otherwise or ["skip;"]))
    return ["if", *sides, "fi;"]


class Bodies(View):
    def __init__(self, narrowed: Narrowed, asserted: Collection[str]) -> None:
        super().__init__(narrowed, {})
        self.asserted = asserted
        self.temporaries: set[str] = set()

    def block(self, block: ir.Block) -> list[str]:
        return [line for node in block for line in self._statement(node)]

    def _temporary(self, name: str, value: Term) -> str:
        self.temporaries.add(name)
        return f"{name} = {value};"

    def _assign(self, variable: ir.Var, value: Term) -> str:
        self.variables[variable.name] = name = f"{named(variable.name)}local"
        return self._temporary(name, value)

    def _store(self, sort: str, field: str, slot: Term, value: ir.Expr) -> Iterator[str]:
        if len(self.narrowed.values[sort, field]) > 1 and slot != 0:
            note = remark(value.value, value.type) if isinstance(value, ir.Const) else ""
            yield f"{cell((sort, field), slot)} = {self.term(value)}{note};"

    def _statement(self, node: ir.Statement) -> Iterator[str]:
        match node:
            case ir.Assign():
                yield self._assign(node.variable, self.term(node.value))
            case ir.Store():
                yield from self._store(node.sort, node.field, self.term(node.entity), node.value)
            case ir.If():
                yield from branch(self.term(node.condition), self.block(node.then), self.block(node.otherwise))
            case ir.ForEach():
                for slot in self.slots(node.sort):
                    self.variables[node.variable.name] = slot
                    yield from branch(self.exists(node.sort, slot), self.block(node.body), [])
            case ir.New():
                slot_after = plus(count_of(node.sort), 1)
                for name, value in node.fields:
                    if not isinstance(value, ir.Const) or value.value:
                        yield from self._store(node.sort, name, slot_after, value)
                yield f"{count_of(node.sort)}++;"
                yield self._assign(node.variable, count_of(node.sort))
            case ir.Spend():
                lines: list[str] = []
                for budget in reversed(self.narrowed.payers(node.fault)):
                    pay, can_pay = [f"{spent(budget)}++;"], f"{spent(budget)} < {self.narrowed.budgets[budget]}"
                    lines = branch(can_pay, pay, lines) if lines else pay
                yield from lines
            case ir.Check() if node.property in self.asserted:
                # Spin quotes the expression of a failed assertion, so the property's name is made the expression.
                name = f"{named(node.property)}holds"
                yield self._temporary(name, some((negated(self.term(node.when)), self.term(node.holds))))
                yield f"assert({name});"
