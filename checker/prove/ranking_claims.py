"""Turns a model's rank into safety claims about its steps. If they all hold, so does the liveness goal.

An entity is pending while its goal is triggered and not met. Once faults have stopped, its rank never rises, so the
rank is in the end constant. From then on the rank names one step and one subject. That step stays enabled, so fairness
takes it, and that lowers the rank. So the entity cannot be pending for ever.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from quiesce.checker import ir
from quiesce.checker.errors import ModelError
from quiesce.checker.folding import and_, branch, choose, fix_settings, not_, or_, same, substitute_block
from quiesce.checker.language import Fair, Property
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.lifting.model import OBSERVER
from quiesce.checker.problem import Layout, Problem
from quiesce.checker.prove.clauses import put, sort_of
from quiesce.checker.prove.moves import reads

Function = Callable[..., Any]

NEVER_RISES = "that no step without a fault raises the rank"
SAME_SUBJECT = "that the helpful step keeps its subject until the rank falls"
FALLS = "that the helpful step lowers the rank"
NAMED = "that the rank names a fair step"
ENABLED = "that the helpful step can be taken without a fault"
CLAIMS = (NAMED, ENABLED, FALLS, NEVER_RISES, SAME_SUBJECT)

_FAULTY = ir.Var("rank_faulty", ir.BOOL)
_POSSIBLE = ir.Var("rank_possible", ir.BOOL)


@dataclass(frozen=True)
class Helper:
    """A fair step, and when it is the one to wait for."""

    step: ir.Step
    named_by: tuple[Enum, ...]
    subject: ir.Expr
    """The entity that takes it."""


class Rank:
    """A tuple, compared from its first part on. True is above False, and an Enum's first member is its highest.

    The first part whose value is a key of `helpful` names the step to wait for, and the parts after it do not count.
    """

    def __init__(
        self,
        problem: Problem,
        goal: ir.Goal,
        parts: Sequence[Function],
        helpful: Mapping[Enum, Function],
        subjects: Mapping[Function, Function],
    ) -> None:
        self._model, self._settings = problem.model, problem.settings
        self.entity = ir.Var("pending__", ir.RefType(goal.sort))
        self.pending = put(and_(goal.when, not_(goal.holds)), {goal.variable.name: self.entity})
        self.parts = [self._lift(part) for part in parts]
        self._reads = [reads(part) for part in self.parts]
        for function, part in zip(parts, self.parts, strict=True):
            if isinstance(part.type, ir.RefType):
                raise ModelError(f"{_place(function)}: a part of a rank returns a bool or an Enum")
        steps = {step.function: step for step in problem.model.steps}
        self.helpers: list[Helper] = []
        for function in dict.fromkeys(helpful.values()):
            if function not in steps:
                raise ModelError(f"{_place(function)}: a rank names {function.__name__}, which is not a step")
            subject = self._lift(subjects[function]) if function in subjects else self.entity
            if [p.type for p in steps[function].parameters if isinstance(p.type, ir.RefType)] != [subject.type]:
                raise ModelError(f"{_place(function)}: a helpful step takes one entity, of the sort of its subject")
            if problem.fairness(steps[function]) is not Fair.NO:
                members = tuple(member for member, named in helpful.items() if named is function)
                self.helpers.append(Helper(steps[function], members, subject))

    def _lift(self, function: Function) -> ir.Expr:
        lifted = lift_predicate(self._model, function)
        if [parameter.type for parameter in lifted.parameters] != [self.entity.type]:
            raise ModelError(f"{_place(function)}: {function.__name__} must take just the entity of its goal")
        return put(lifted.body, {lifted.parameters[0].name: self.entity})

    def instrumented(self) -> ir.Model:
        """The model, with CLAIMS for its only properties. After its own steps come those that only ask a question."""
        fixed = fix_settings(self._model, self._settings)
        bodies = {step.name: _without_claims(step.body) for step in fixed.steps}
        steps = (
            *(self._watched(replace(step, body=bodies[step.name])) for step in fixed.steps),
            *(self._trial(helper, bodies[helper.step.name]) for helper in self.helpers),
            self._naming(),
        )
        return replace(self._model, steps=steps, properties={name: Property(name, name) for name in CLAIMS}, goals=())

    def _values(self) -> tuple[list[ir.Var], ir.Block]:
        values = [ir.Var(f"rank_{index}_part", part.type) for index, part in enumerate(self.parts)]
        return values, tuple(map(ir.Assign, values, self.parts))

    def _names(self, values: Sequence[ir.Expr], helpers: Sequence[Helper]) -> ir.Expr:
        """That the rank names one of these steps."""
        named: ir.Expr = ir.FALSE
        for value in reversed(values):
            named = choose(_is_named(value, self.helpers), _is_named(value, helpers), named, ir.BOOL)
        return named

    def _compare(self, old: Sequence[ir.Expr], new: Sequence[ir.Expr]) -> tuple[ir.Expr, ir.Expr]:
        """That `new` is below `old`, and that it is level with it."""
        fell: ir.Expr = ir.FALSE
        level: ir.Expr = ir.TRUE
        for before, after in zip(reversed(old), reversed(new), strict=True):
            last = _is_named(before, self.helpers)
            fell, level = and_(not_(last), fell), or_(last, level)
            if after != before:
                fell = choose(same(before, after), fell, _below(after, before), ir.BOOL)
                level = and_(same(before, after), level)
        return fell, level

    def _watched(self, step: ir.Step) -> ir.Step:
        """The step with one more parameter: any entity, whose rank is compared before and after."""
        own = [helper for helper in self.helpers if helper.step.name == step.name]
        subjects = list(dict.fromkeys(helper.subject for helper in self.helpers if helper.subject != self.entity))
        written = _writes(step.body)
        changing = [not written.isdisjoint(keys) for keys in self._reads]
        if not own and not any(changing) and all(written.isdisjoint(reads(subject)) for subject in subjects):
            return step
        old, before = self._values()
        new = [replace(v, name=f"{v.name}_after") if changes else v for v, changes in zip(old, changing, strict=True)]
        after = (ir.Assign(value, part) for value, part in zip(new, self.parts, strict=True) if value not in old)
        lower, level = self._compare(old, new)
        was_pending, fell = ir.Var("rank_pending", ir.BOOL), ir.Var("rank_fell", ir.BOOL)
        kept = {subject: ir.Var(f"rank_{index}_subject", subject.type) for index, subject in enumerate(subjects)}
        checks = [ir.Check(NEVER_RISES, ir.TRUE, or_(fell, level))]
        for subject, earlier in kept.items():
            awaited = self._names(old, [helper for helper in self.helpers if helper.subject == subject])
            checks.append(ir.Check(SAME_SUBJECT, awaited, or_(fell, same(earlier, subject))))
        for helper in own:
            taken = same(_entity_parameter(step), kept.get(helper.subject, self.entity))
            checks.append(ir.Check(FALLS, and_(self._names(old, own), taken), fell))
        # None lets the step happen even where no such entity exists.
        watched = ir.Var(self.entity.name, ir.RefType(sort_of(self.entity), optional=True))
        body = (
            ir.Assign(_FAULTY, ir.FALSE),
            ir.Assign(was_pending, and_(_is_present(watched), self.pending)),
            ir.If(was_pending, (*before, *(ir.Assign(earlier, subject) for subject, earlier in kept.items()))),
            *_rewritten(step.body, _noting_faults),
            ir.If(
                and_(was_pending, not_(_FAULTY), self.pending),
                (*after, ir.Assign(fell, lower), *checks),
            ),
        )
        parameters = (*step.parameters, watched)
        return replace(step, parameters=parameters, body=body, function=lambda *given: step.function(*given[:-1]))

    def _trial(self, helper: Helper, body: ir.Block) -> ir.Step:
        """Runs a helpful step with the first value of each choice, and claims that no guard or fault stops it."""
        values, assigned = self._values()
        entity = _entity_parameter(helper.step)
        first = {p.name: ir.Const(0, p.type) for p in helper.step.parameters if p is not entity}
        chosen = substitute_block(body, lambda leaf: first.get(leaf.name, leaf) if isinstance(leaf, ir.Var) else leaf)
        trial = (
            ir.Require(self.pending, "the entity is not pending", helper.step.location),
            *assigned,
            ir.Require(self._names(values, [helper]), "another step is helpful", helper.step.location),
            ir.Assign(entity, helper.subject),
            ir.Assign(_POSSIBLE, _is_present(entity)),
            ir.If(_POSSIBLE, _while_possible(chosen, False)),
            ir.Check(ENABLED, ir.TRUE, _POSSIBLE),
        )
        return self._question(f"{helper.step.name}_is_due", trial)

    def _naming(self) -> ir.Step:
        values, assigned = self._values()
        body = (ir.If(self.pending, (*assigned, ir.Check(NAMED, ir.TRUE, self._names(values, self.helpers)))),)
        return self._question("some_step_is_due", body)

    def _question(self, name: str, body: ir.Block) -> ir.Step:
        doc = "No step is taken: this only asks about the state."
        return ir.Step(name, doc, OBSERVER, Fair.NO, (self.entity,), body, ir.Location(__file__, 1), lambda _: None)


def _place(function: Function) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def _entity_parameter(step: ir.Step) -> ir.Var:
    return next(parameter for parameter in step.parameters if isinstance(parameter.type, ir.RefType))


def _is_present(entity: ir.Expr) -> ir.Expr:
    return not_(same(entity, ir.Const(0, entity.type)))


def _is_named(value: ir.Expr, helpers: Sequence[Helper]) -> ir.Expr:
    members = value.type.members if isinstance(value.type, ir.EnumType) else ()
    codes = tuple(code for code, member in enumerate(members) if any(member in h.named_by for h in helpers))
    return ir.Among(value, codes) if codes else ir.FALSE


def _below(low: ir.Expr, high: ir.Expr) -> ir.Expr:
    if not isinstance(low.type, ir.EnumType):
        return and_(high, not_(low))
    return _later(low, high, tuple(range(len(low.type.members))))


def _later(one: ir.Expr, other: ir.Expr, codes: tuple[int, ...]) -> ir.Expr:
    """That `one` comes after `other` among the codes. Halving them keeps the expression short."""
    if len(codes) == 1:
        return ir.FALSE
    early, late = codes[: len(codes) // 2], codes[len(codes) // 2 :]
    from_early = or_(ir.Among(one, late), _later(one, other, early))
    return choose(ir.Among(other, early), from_early, and_(ir.Among(one, late), _later(one, other, late)), ir.BOOL)


def _writes(block: ir.Block) -> set[tuple[str, str]]:
    written = set[tuple[str, str]]()
    for node in ir.statements(block):
        if isinstance(node, ir.Store):
            written.add((node.sort, node.field))
        elif isinstance(node, ir.New):
            written.add((node.sort, Layout.USED))
    return written


def _rewritten(block: ir.Block, rewrite: Callable[[ir.Statement], ir.Block]) -> ir.Block:
    result: list[ir.Statement] = []
    for node in block:
        if isinstance(node, ir.If):
            node = ir.If(node.condition, _rewritten(node.then, rewrite), _rewritten(node.otherwise, rewrite))
        elif isinstance(node, ir.ForEach):
            node = replace(node, body=_rewritten(node.body, rewrite))
        result += rewrite(node)
    return tuple(result)


def _without_claims(block: ir.Block) -> ir.Block:
    return _rewritten(block, lambda node: () if isinstance(node, ir.Check | ir.Emit) else (node,))


def _noting_faults(node: ir.Statement) -> ir.Block:
    return (node, ir.Assign(_FAULTY, ir.TRUE)) if isinstance(node, ir.Spend) else (node,)


def _may_stop(block: ir.Block) -> bool:
    return any(isinstance(node, ir.Require | ir.Spend) for node in ir.statements(block))


def _while_possible(block: ir.Block, guard_follows: bool) -> ir.Block:
    """The block, cut short where a guard fails or a fault is spent. What comes after the last guard is left out."""
    for position, node in enumerate(block):
        rest = block[position + 1 :]
        if isinstance(node, ir.If) and _may_stop((node,)):
            follows = guard_follows or _may_stop(rest)
            node = ir.If(node.condition, _while_possible(node.then, follows), _while_possible(node.otherwise, follows))
        elif _may_stop((node,)):
            node = ir.Assign(_POSSIBLE, node.condition if isinstance(node, ir.Require) else ir.FALSE)
        else:
            continue
        return (*block[:position], node, *branch(_POSSIBLE, _while_possible(rest, guard_follows)))
    return block if guard_follows else ()
