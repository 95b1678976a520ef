"""Finds which parts of a state make a step break a claim. It only guides the search for clauses: z3 checks them all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from quiesce.checker import folding, ir
from quiesce.checker.folding import put
from quiesce.checker.plain import Ref
from quiesce.checker.problem import Problem, State, values_of
from quiesce.checker.prove.clauses import free_variables, sort_of
from quiesce.checker.prove.encoding import budget_of, unspent
from quiesce.checker.prove.tables import Table


class Cell(NamedTuple):
    entity: Ref
    field: str


class Within(NamedTuple):
    """A field has one of these values."""

    cell: Cell
    codes: frozenset[int]


class Instance(NamedTuple):
    """What a `not any(...)` says of one entity. It counts only if that entity matters for another reason."""

    entity: Ref
    facts: "Facts"


Facts = frozenset[Within | Instance | ir.Expr]
NOTHING: Facts = frozenset()
Split = tuple[list[ir.Expr], list[ir.Expr]]
"""The literals that break a claim, and the others that the step needs in order to happen."""


@dataclass(frozen=True, slots=True)
class Traced:
    code: int
    facts: Facts = NOTHING
    origin: Cell | None = None
    """The value is still just a copy of this field, and `facts` say nothing of what it is."""

    def given(self, facts: Facts) -> "Traced":
        return Traced(self.code, self.facts | facts, self.origin)

    def within(self, codes: frozenset[int]) -> Facts:
        return self.facts | {Within(self.origin, codes)} if self.origin else self.facts

    @property
    def pinned(self) -> Facts:
        return self.within(frozenset([self.code]))


def variable(entity: Ref) -> ir.Var:
    return ir.Var(f"{entity.sort}#{entity.slot}", ir.RefType(entity.sort))


def entity_of(var: ir.Var) -> Ref:
    return Ref(sort_of(var), int(var.name.partition("#")[2]))


class Cause:
    """One step from one state. Its literals are true of that state, with a variable for each entity."""

    def __init__(self, problem: Problem, bounded: bool, state: State, step: ir.Step, arguments: Sequence[int]) -> None:
        self.problem, self.layout, self.state, self.bounded = problem, problem.layout, state, bounded
        self.table = Table(problem, [state], bounded)
        self.before = {sort: list(self.layout.slots(state, sort)) for sort in problem.model.sorts}
        self.slots = {sort: list(slots) for sort, slots in self.before.items()}
        self.cells: dict[Cell, Traced] = {}
        self.spent = list(state[self.layout.spent :])
        self.guard = NOTHING
        self.broken: dict[str, Facts] = {}
        self.run(step.body, {p.name: Traced(code) for p, code in zip(step.parameters, arguments, strict=True)}, NOTHING)

    def of_property(self, name: str) -> Split:
        """Why the step breaks a property, and what else it needs in order to happen."""
        return self.split(self.broken[name])

    def of_violation(self, violation: ir.Expr) -> Split:
        """Why an expression is true after the step, and what else the step needs in order to happen."""
        return self.split(self.value(violation, {}).pinned)

    def everything(self, literals: Sequence[ir.Expr]) -> list[ir.Expr]:
        """All that the state says about the entities that some literals mention."""
        refs = {entity_of(var) for literal in literals for var in free_variables(literal)}
        facts = {self.apart(one.sort, one.slot, other.slot) for one in refs for other in refs if one.sort == other.sort}
        for ref in refs:
            facts |= {self.original(Cell(ref, field)).pinned for field in self.problem.model.sorts[ref.sort].fields}
        facts |= {self.counted(budget) for budget in range(len(self.spent))}
        return list(self.literals(NOTHING.union(*facts)).values())

    def split(self, facts: Facts) -> Split:
        own, literals = self.literals(facts), self.literals(facts | self.guard)
        return [v for k, v in literals.items() if k in own], [v for k, v in literals.items() if k not in own]

    def literals(self, facts: Facts) -> dict[object, ir.Expr]:
        found = self._literals(facts)
        present = {entity_of(var) for literal in found.values() for var in free_variables(literal)}
        while instances := {f for f in facts if isinstance(f, Instance) and f.entity in present and f.facts - facts}:
            facts = facts.union(*(instance.facts for instance in instances))
        return self._literals(facts)

    def _literals(self, facts: Facts) -> dict[object, ir.Expr]:
        found: dict[object, ir.Expr] = {}
        allowed: dict[Cell, frozenset[int]] = {}
        for fact in facts:
            if isinstance(fact, Within):
                allowed[fact.cell] = allowed.get(fact.cell, fact.codes) & fact.codes
            elif not isinstance(fact, Instance):
                found[fact] = fact
        for cell, codes in allowed.items():
            type_ = self.problem.model.sorts[cell.entity.sort].fields[cell.field].type
            read = ir.Read(variable(cell.entity), cell.entity.sort, cell.field, type_)
            if isinstance(type_, ir.EnumType):
                found[cell] = ir.Among(read, tuple(sorted(codes)))
            elif isinstance(type_, ir.RefType):
                found[cell] = ir.Same(read, self.reference(type_.sort, min(codes)))
            else:
                found[cell] = read if 1 in codes else ir.Not(read)
        return found

    def reference(self, sort: str, slot: int) -> ir.Expr:
        return variable(Ref(sort, slot)) if slot else ir.Const(0, ir.RefType(sort, optional=True))

    def apart(self, sort: str, one: int, other: int) -> Facts:
        if one == other or not {one, other} <= set(self.before[sort]):
            return NOTHING
        return frozenset([ir.Not(ir.Same(*(self.reference(sort, slot) for slot in sorted((one, other)))))])  # type: ignore[arg-type]

    def counted(self, budget: int) -> Facts:
        spent = self.state[self.layout.spent + budget]
        facts: list[ir.Expr] = [ir.Not(unspent(budget, spent))] * (spent > 0)
        return frozenset(facts + [unspent(budget, spent + 1)] * (spent < self.problem.scope.budgets[budget].count))

    def original(self, cell: Cell) -> Traced:
        return Traced(self.layout.read(self.state, *cell.entity, cell.field), NOTHING, cell)

    def read(self, cell: Cell) -> Traced:
        return self.cells.get(cell) or self.original(cell)

    def value(self, node: ir.Expr, names: Mapping[str, Traced]) -> Traced:
        match node:
            case ir.Const():
                return Traced(node.value)
            case ir.Var():
                return names[node.name]
            case ir.Setting():
                if counted := budget_of(node):
                    return Traced(self.spent[counted[0]] < counted[1], self.counted(counted[0]))
                return Traced(self.problem.settings[node.name])
            case ir.Room():
                free = len(self.slots[node.sort]) < self.layout.sizes[node.sort]
                return Traced(free, self.if_true_before(node if free else ir.Not(node))) if self.bounded else Traced(1)
            case ir.Read():
                entity = self.value(node.entity, names)
                if not entity.code:
                    return Traced(0, entity.pinned)
                return self.read(Cell(Ref(node.sort, entity.code), node.field)).given(entity.pinned)
            case ir.Not():
                operand = self.value(node.operand, names)
                return Traced(not operand.code, operand.pinned)
            case ir.And() | ir.Or():
                decisive, facts = isinstance(node, ir.Or), NOTHING
                for part in (self.value(operand, names) for operand in node.operands):
                    if part.code == decisive:
                        return Traced(decisive, part.pinned)
                    facts |= part.pinned
                return Traced(not decisive, facts)
            case ir.Choose():
                test = self.value(node.condition, names)
                return self.value(node.then if test.code else node.otherwise, names).given(test.pinned)
            case ir.Among():
                return self.among(self.value(node.operand, names), node.values, node.operand.type)
            case ir.Same():
                return self.same(self.value(node.left, names), self.value(node.right, names), node.left.type)
            case ir.Exists():
                return self.exists(node, names)

    def among(self, operand: Traced, codes: tuple[int, ...], type_: ir.Type) -> Traced:
        assert not isinstance(type_, ir.RefType)
        inside = operand.code in codes
        return Traced(
            inside, operand.within(frozenset(c for c in range(len(values_of(type_))) if (c in codes) is inside))
        )

    def same(self, left: Traced, right: Traced, type_: ir.Type) -> Traced:
        left, right = (left, right) if left.origin else (right, left)
        if not isinstance(type_, ir.RefType):
            return self.among(left, (right.code,), type_).given(right.pinned)
        if left.code == right.code:
            return Traced(1, left.pinned | right.pinned)
        if left.origin is None or right.code not in (0, *self.before[type_.sort]):
            return Traced(0, left.facts | right.pinned | self.apart(type_.sort, left.code, right.code))
        (sort, _), field = left.origin
        read = ir.Read(variable(left.origin.entity), sort, field, self.problem.model.sorts[sort].fields[field].type)
        return Traced(0, left.facts | right.pinned | {ir.Not(ir.Same(read, self.reference(type_.sort, right.code)))})

    def exists(self, node: ir.Exists, names: Mapping[str, Traced]) -> Traced:
        cases = {s: self.value(node.body, {**names, node.variable.name: Traced(s)}) for s in self.slots[node.sort]}
        if witnesses := [case.pinned for case in cases.values() if case.code]:
            return Traced(1, min(witnesses, key=len))
        facts: Facts = frozenset(Instance(Ref(node.sort, slot), case.pinned) for slot, case in cases.items())
        values: dict[str, ir.Expr] = {}
        for var in free_variables(node):
            code = names[var.name].code
            facts |= names[var.name].pinned
            if isinstance(var.type, ir.RefType) and code not in self.before[var.type.sort]:
                return Traced(0, facts)
            values[var.name] = (
                self.reference(var.type.sort, code) if isinstance(var.type, ir.RefType) else ir.Const(code, var.type)
            )
        # The name of a bound variable must not meet those that a clause is given.
        bound = replace(node.variable, name=f"{node.variable.name}'")
        body = put(node.body, {**values, node.variable.name: bound})
        return Traced(0, facts | self.if_true_before(folding.not_(folding.exists(bound, node.sort, body))))

    def if_true_before(self, literal: ir.Expr) -> Facts:
        names = {var.name: entity_of(var).slot for var in free_variables(literal)}
        return frozenset([literal]) if literal != ir.TRUE and self.table.true(literal, names) else NOTHING

    def run(self, block: ir.Block, names: dict[str, Traced], path: Facts, looping: bool = False) -> None:
        for node in block:
            parts = [] if isinstance(node, ir.Emit) else [self.value(operand, names) for operand in ir.operands(node)]
            match node:
                case ir.Assign():
                    names[node.variable.name] = parts[0].given(path)
                case ir.Store():
                    where = parts[0].pinned | path
                    for slot in () if looping else self.slots[node.sort]:
                        cell = Cell(Ref(node.sort, slot), node.field)
                        self.cells[cell] = self.read(cell).given(where | self.apart(node.sort, slot, parts[0].code))
                    self.cells[Cell(Ref(node.sort, parts[0].code), node.field)] = parts[1].given(where)
                case ir.If():
                    taken, skipped = (node.then, node.otherwise) if parts[0].code else (node.otherwise, node.then)
                    self.skip(skipped, names, path | parts[0].pinned, looping)
                    self.run(taken, names, path | parts[0].pinned, looping)
                case ir.ForEach():
                    for slot in self.slots[node.sort]:
                        self.run(node.body, {**names, node.variable.name: Traced(slot)}, path, True)
                case ir.Require():
                    self.guard |= path | parts[0].pinned
                case ir.New():
                    entity = Ref(node.sort, len(self.slots[node.sort]) + 1)
                    self.slots[node.sort].append(entity.slot)
                    self.cells |= {
                        Cell(entity, f): part.given(path) for (f, _), part in zip(node.fields, parts, strict=True)
                    }
                    names[node.variable.name] = Traced(entity.slot, path)
                case ir.Spend() if self.bounded:
                    for budget in self.problem.payers(node.fault):
                        self.guard |= path | self.counted(budget)
                        if self.spent[budget] < self.problem.scope.budgets[budget].count:
                            self.spent[budget] += 1
                            break
                case ir.Check() if parts[0].code and not parts[1].code:
                    self.broken.setdefault(node.property, path | parts[0].pinned | parts[1].pinned)

    def skip(self, block: ir.Block, names: dict[str, Traced], why: Facts, looping: bool) -> None:
        """Whatever a branch would have changed depends on why it was not taken."""
        for node in ir.statements(block):
            if isinstance(node, ir.Require) or (isinstance(node, ir.Spend) and self.bounded):
                self.guard |= why
            elif isinstance(node, ir.Assign) and node.variable.name in names:
                names[node.variable.name] = names[node.variable.name].given(why)
            elif isinstance(node, ir.Store):
                for cell in self._targets(node, names, looping):
                    self.cells[cell] = self.read(cell).given(why)

    def _targets(self, store: ir.Store, names: Mapping[str, Traced], looping: bool) -> Iterator[Cell]:
        slots = [self.value(store.entity, names).code] if looping else self.slots[store.sort]
        return (Cell(Ref(store.sort, slot), store.field) for slot in slots)
