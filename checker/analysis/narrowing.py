"""Finds the values that each field can really take in a problem, and drops the code that they rule out.

The analysis ignores the order of steps, so its sets can be too large but never too small.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from quiesce.checker import folding, ir
from quiesce.checker.analysis.blocks import chained, contains, without_unused_locals
from quiesce.checker.ir import FALSE, TRUE, Const, Expr
from quiesce.checker.problem import Layout, Problem

Field = tuple[str, str]
Values = int
"""A set of small integers, one bit each."""
Locals = dict[str, Values]

EITHER: Values = 0b11
REFUSE = ir.Require(FALSE, "", ir.Location("", 0))


@dataclass(frozen=True)
class Narrowed:
    """A problem without its settings and dead code. It has the same transitions."""

    problem: Problem
    sizes: dict[str, int]
    """Zero for a sort that nothing creates."""
    values: dict[Field, tuple[int, ...]]
    budgets: dict[int, int]
    """The count of each budget that can be spent."""
    steps: dict[int, ir.Step]
    """By position in the model. A step that can never happen is absent."""
    goals: tuple[ir.Goal, ...]

    def choices(self, parameter: ir.Var) -> range:
        """The values of a parameter when every slot is in use."""
        if isinstance(parameter.type, ir.RefType):
            return range(not parameter.type.optional, self.sizes[parameter.type.sort] + 1)
        return range(len(parameter.type.members) if isinstance(parameter.type, ir.EnumType) else 2)

    def payers(self, fault: str) -> list[int]:
        return [budget for budget in self.problem.payers(fault) if budget in self.budgets]

    @cached_property
    def _known(self) -> dict[Field, Values]:
        known = {field: sum(1 << value for value in values) for field, values in self.values.items()}
        return known | {(sort, Layout.USED): (2 << size) - 2 for sort, size in self.sizes.items()}

    def expression(self, expr: Expr) -> Expr:
        """Any closed expression over the state, narrowed alike."""
        return _Analysis(self.problem, self._known).expression(expr, {})[0]

    def instance(self, step: ir.Step, arguments: Sequence[int]) -> ir.Block:
        """A step's body for one choice of arguments."""
        bound = {parameter.name: 1 << value for parameter, value in zip(step.parameters, arguments, strict=True)}
        return without_unused_locals(_Analysis(self.problem, self._known).block(step.body, bound)[0], set())


def narrow(problem: Problem, emissions: bool = False) -> Narrowed:
    model, analysis = problem.model, _Analysis(problem, {}, emissions)
    bodies: dict[int, ir.Block] = {}
    readers: dict[Field, set[int]] = {}
    stale = set(range(len(model.steps)))
    while stale:
        for index in sorted(stale):
            stale.discard(index)
            bodies[index] = analysis.step(model.steps[index])
            for field in analysis.read:
                readers.setdefault(field, set()).add(index)
            for field, values in analysis.written.items():
                if values & ~analysis.known.get(field, 0):
                    analysis.known[field] = analysis.known.get(field, 0) | values
                    stale |= readers.get(field, set())
    steps = {
        index: replace(model.steps[index], body=without_unused_locals(body, set()))
        for index, body in sorted(bodies.items())
        if body != (REFUSE,)
    }
    faults = {node.fault for step in steps.values() for node in ir.statements(step.body) if isinstance(node, ir.Spend)}
    paying = {budget for fault in faults for budget in problem.payers(fault)}
    goals = []
    for goal in model.goals:
        bound = {goal.variable.name: analysis.choices(goal.variable)}
        when, holds = (analysis.expression(part, bound)[0] for part in (goal.when, goal.holds))
        goals.append(replace(goal, when=when, holds=holds))
    return Narrowed(
        problem,
        {sort: problem.scope.sizes[sort] if analysis.slots(sort) else 0 for sort in model.sorts},
        {
            (sort.name, name): tuple(_members(analysis.known.get((sort.name, name), 0))) or (0,)
            for sort in model.sorts.values()
            for name in sort.fields
        },
        {index: budget.count for index, budget in enumerate(problem.scope.budgets) if index in paying and budget.count},
        steps,
        tuple(goals),
    )


def _members(values: Values) -> Iterator[int]:
    return (value for value in range(values.bit_length()) if values >> value & 1)


def _settled(expr: Expr, values: Values) -> tuple[Expr, Values]:
    """No value at all means that the expression is never evaluated."""
    if values & (values - 1):
        return expr, values
    return Const(max(values.bit_length() - 1, 0), expr.type), values or 1


def _truth(expr: Expr) -> tuple[Expr, Values]:
    return expr, 1 << expr.value if isinstance(expr, Const) else EITHER


def _assume(condition: Expr, true: bool, bound: Locals) -> None:
    """Narrow the variables that a condition tests."""
    match condition:
        case ir.Not():
            _assume(condition.operand, not true, bound)
        case ir.And() | ir.Or() if true == isinstance(condition, ir.And):
            for operand in condition.operands:
                _assume(operand, true, bound)
        case ir.And() | ir.Or():
            _assume_any(condition.operands, true, bound)
        case ir.Choose():
            _assume_any((condition.then, condition.otherwise), true, bound)
        case ir.Var(name):
            bound[name] &= 1 << true
        case ir.Same(ir.Var(name), Const(value)):
            bound[name] &= 1 << value if true else ~(1 << value)
        case ir.Same(ir.Var() as variable, ir.Choose(_, then, otherwise)):
            _assume_any((ir.Same(variable, then), ir.Same(variable, otherwise)), true, bound)
        case ir.Among(ir.Var(name), values):
            mask = sum(1 << value for value in values)
            bound[name] &= mask if true else ~mask


def _assume_any(conditions: Sequence[Expr], true: bool, bound: Locals) -> None:
    cases = [dict(bound) for _ in conditions]
    for condition, case in zip(conditions, cases, strict=True):
        _assume(condition, true, case)
    for name in bound:
        bound[name] = reduce(or_, (case[name] for case in cases))


class _Analysis:
    def __init__(self, problem: Problem, known: dict[Field, Values], emissions: bool = False) -> None:
        self.problem, self.known, self.emissions = problem, known, emissions
        self.read: set[Field] = set()
        self.written: dict[Field, Values] = {}
        budgets = problem.scope.budgets
        self.payable = {f for f in problem.model.faults if any(budgets[b].count for b in problem.payers(f))}

    def field(self, field: Field) -> Values:
        self.read.add(field)
        return self.known.get(field, 0) | self.written.get(field, 0)

    def write(self, field: Field, values: Values) -> None:
        self.written[field] = self.written.get(field, 0) | values

    def slots(self, sort: str) -> Values:
        return self.field((sort, Layout.USED))

    def choices(self, variable: ir.Var) -> Values:
        if isinstance(variable.type, ir.RefType):
            return self.slots(variable.type.sort) | variable.type.optional
        return (1 << len(variable.type.members)) - 1 if isinstance(variable.type, ir.EnumType) else EITHER

    def step(self, step: ir.Step) -> ir.Block:
        self.read, self.written = set(), {}
        bound = {parameter.name: self.choices(parameter) for parameter in step.parameters}
        return self.block(step.body, bound)[0] if all(bound.values()) else (REFUSE,)

    def expression(self, node: Expr, bound: Locals) -> tuple[Expr, Values]:
        match node:
            case Const():
                return node, 1 << node.value
            case ir.Var():
                return _settled(node, bound.get(node.name, 0))
            case ir.Read():
                values = self.field((node.sort, node.field))
                entity = self.expression(node.entity, bound)[0]
                return _settled(ir.Read(entity, node.sort, node.field, node.type), values)
            case ir.Same():
                (left, lefts), (right, rights) = self.expression(node.left, bound), self.expression(node.right, bound)
                return _truth(folding.same(left, right) if lefts & rights else FALSE)
            case ir.Not():
                return _truth(folding.not_(self.expression(node.operand, bound)[0]))
            case ir.And() | ir.Or():
                decisive, parts = isinstance(node, ir.Or), []
                for operand in node.operands:
                    part, values = self.expression(operand, bound)
                    if values == 1 << decisive:
                        return part, values
                    parts.append(part)
                return _truth(folding.or_(*parts) if decisive else folding.and_(*parts))
            case ir.Setting():
                return self.expression(Const(self.problem.settings[node.name], node.type), bound)
            case ir.Among():
                operand, values = self.expression(node.operand, bound)
                kept = tuple(sorted({value for value in node.values if values >> value & 1}))
                decided = len(kept) in (0, values.bit_count())
                return _truth(folding.truth(bool(kept)) if decided else ir.Among(operand, kept))
            case ir.Choose():
                condition, values = self.expression(node.condition, bound)
                if values != EITHER:
                    return self.expression(node.then if values == 2 else node.otherwise, bound)
                (then, yes), (otherwise, no) = self.expression(node.then, bound), self.expression(node.otherwise, bound)
                return _settled(folding.choose(condition, then, otherwise, node.type), yes | no)
            case ir.Exists():
                slots = bound[node.variable.name] = self.slots(node.sort)
                body = self.expression(node.body, bound)[0] if slots else FALSE
                return _truth(folding.exists(node.variable, node.sort, body))
            case ir.Room():
                return _truth(node if self.problem.scope.sizes[node.sort] else FALSE)

    def block(self, block: ir.Block, bound: Locals) -> tuple[ir.Block, bool]:
        """The narrowed block, and whether its end can be reached."""
        before = dict(self.written)
        kept: list[ir.Statement] = []
        for node in chained(block):
            if not self.statement(node, bound, kept):
                if contains(kept, ir.New):  # Running out of slots counts, even in a step that is then refused.
                    return (*kept, REFUSE), False
                self.written = before
                return (REFUSE,), False
        return tuple(kept), True

    def statement(self, node: ir.Statement, bound: Locals, kept: list[ir.Statement]) -> bool:
        match node:
            case ir.Assign():
                value, bound[node.variable.name] = self.expression(node.value, bound)
                kept.append(ir.Assign(node.variable, value))
            case ir.Store():
                value, values = self.expression(node.value, bound)
                kept.append(ir.Store(self.expression(node.entity, bound)[0], node.sort, node.field, value))
                self.write((node.sort, node.field), values)
            case ir.If():
                return self.branch(node, bound, kept)
            case ir.ForEach():
                if slots := self.slots(node.sort):
                    body = self.block(node.body, bound | {node.variable.name: slots})[0]
                    kept += [ir.ForEach(node.variable, node.sort, body)] if body else []
            case ir.Require():
                condition = self.expression(node.condition, bound)[0]
                _assume(condition, True, bound)
                return self.require(condition, kept)
            case ir.New():
                fields = [(name, *self.expression(value, bound)) for name, value in node.fields]
                kept.append(ir.New(node.variable, node.sort, tuple((name, value) for name, value, _ in fields)))
                slots = bound[node.variable.name] = (2 << self.problem.scope.sizes[node.sort]) - 2
                for name, _, values in fields:
                    self.write((node.sort, name), values)
                self.write((node.sort, Layout.USED), slots)
                return bool(slots)
            case ir.Spend():
                kept.append(node)
                return node.fault in self.payable
            case ir.Emit() if self.emissions:
                kept.append(ir.Emit(tuple((name, self.expression(value, bound)[0]) for name, value in node.fields)))
            case ir.Check():
                when = self.expression(node.when, bound)[0]
                if when != FALSE:
                    kept.append(ir.Check(node.property, when, self.expression(node.holds, bound)[0]))
        return True

    def require(self, condition: Expr, kept: list[ir.Statement]) -> bool:
        parts = condition.operands if isinstance(condition, ir.And) else (condition,)
        kept += (ir.Require(part, "", REFUSE.location) for part in parts if part != TRUE)
        return condition != FALSE

    def branch(self, node: ir.If, bound: Locals, kept: list[ir.Statement]) -> bool:
        condition, values = self.expression(node.condition, bound)
        if values != EITHER:
            taken, alive = self.block(node.then if values == 2 else node.otherwise, bound)
            kept += taken
            return alive
        yes, no = dict(bound), dict(bound)
        _assume(condition, True, yes)
        _assume(condition, False, no)
        (then, then_alive), (otherwise, otherwise_alive) = self.block(node.then, yes), self.block(node.otherwise, no)
        if then == (REFUSE,) or otherwise == (REFUSE,):
            self.require(folding.not_(condition) if then == (REFUSE,) else condition, kept)
            kept += otherwise if then == (REFUSE,) else then
        else:
            kept += folding.branch(condition, then, otherwise)
        if then_alive and otherwise_alive:
            bound.update({name: yes.get(name, 0) | no.get(name, 0) for name in yes.keys() | no.keys()})
        else:
            bound.update(yes if then_alive else no)
        return then_alive or otherwise_alive
