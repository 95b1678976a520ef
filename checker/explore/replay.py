"""Holds a counterexample against the model's plain functions, so that no engine's word is taken for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from quiesce.checker import ir, plain
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.space import Action
from quiesce.checker.language import Entity, Fair
from quiesce.checker.plain import E, Outcome, Ref, World
from quiesce.checker.problem import Problem, State


class ReplayError(AssertionError):
    """An engine and the plain functions disagree. This is a defect of the checker, never of the model."""


@dataclass(frozen=True)
class Counterexample:
    property: str
    prefix: tuple[Action, ...]
    loop: tuple[Action, ...] = ()
    goal: ir.Goal | None = None
    """For liveness, the claim that is never met, and `slot` is the entity for which it is not."""
    slot: int = 0


@dataclass(frozen=True)
class TakenStep:
    """One step, as the plain function took it."""

    problem: Problem
    step: ir.Step
    codes: tuple[int, ...]
    source: State
    target: State
    outcome: Outcome

    @cached_property
    def before(self) -> World:
        return World(self.problem, self.source)

    @cached_property
    def after(self) -> World:
        return World(self.problem, self.target)

    @cached_property
    def arguments(self) -> list[object]:
        """Its entities are those of `before`."""
        return [self.before.decode(p.type, code) for p, code in zip(self.step.parameters, self.codes, strict=True)]


def replay(
    problem: Problem, actions: Iterable[Action], start: State | None = None, budgeted: bool = True
) -> list[TakenStep]:
    state, found = problem.layout.initial if start is None else start, []
    for action in actions:
        found.append(_taken(problem, state, action, budgeted))
        state = found[-1].target
    return found


@lru_cache(maxsize=2048)
def _taken(problem: Problem, state: State, action: Action, budgeted: bool) -> TakenStep:
    """Stories share most of their steps."""
    step, arguments = problem.model.steps[action[0]], action[1]
    outcome = plain.run(problem, state, step, arguments, budgeted=budgeted)
    if outcome.target is None:
        raise ReplayError(f"{step.name}{arguments} cannot happen: {outcome.refused or outcome.overflow}")
    return TakenStep(problem, step, arguments, state, outcome.target, outcome)


def confirm(moves: Moves, example: Counterexample) -> list[TakenStep]:
    """Replay it, and check that it shows what it claims to."""
    problem = moves.problem
    played = replay(problem, example.prefix + example.loop)
    if example.goal is None:
        if example.property not in played[-1].outcome.broken:
            raise ReplayError(f"the last step does not break {example.property}")
        return played
    states = [problem.layout.initial, *(taken.target for taken in played)][len(example.prefix) :]
    if states[0] != states[-1]:
        raise ReplayError("the loop does not close")
    for state in set(states):
        claim = plain.evaluate(problem, state, example.goal.function, Ref(example.goal.sort, example.slot))
        if not claim.when or claim.holds:
            raise ReplayError(f"{example.property} is met inside the loop")
    _confirm_fair(moves, list(dict.fromkeys(states)), example.loop)
    return played


class _Refused(Exception):
    pass


class _Acts(Exception):
    pass


class _Frozen(World):
    """Most steps are refused before they change anything, and these can all be tried on one world."""

    def refuses(self, step: ir.Step, arguments: Sequence[int]) -> bool:
        try:
            with self.entered():
                step.function(*(self.decode(p.type, code) for p, code in zip(step.parameters, arguments, strict=True)))
        except (_Refused, _Acts) as stop:
            return isinstance(stop, _Refused)
        return False

    def refuse(self, reason: str) -> None:
        raise _Refused

    def spend(self, name: str) -> None:
        raise _Refused  # A choice that spends a fault enables nothing.

    def write(self, entity: Entity, field: str, value: object) -> None:
        raise _Acts

    def create(self, sort: type[E], fields: dict[str, object]) -> E:
        raise _Acts


def _confirm_fair(moves: Moves, states: Sequence[State], loop: Sequence[Action]) -> None:
    problem, taken = moves.problem, {moves.fairness_class(action) for action in loop}
    worlds = {state: _Frozen(problem, state) for state in states}

    def offered(state: State, index: int, among: set[Action] | None = None) -> set[Action]:
        step, found = problem.model.steps[index], set[Action]()
        for arguments in plain.choices(problem, state, step):
            group = moves.fairness_class(Action(index, arguments))
            if group and group not in taken and group not in found and (among is None or group in among):
                if worlds[state].refuses(step, arguments):
                    continue
                outcome = plain.run(problem, state, step, arguments)
                if not outcome.refused and not outcome.faults:
                    found.add(group)
        return found

    for index, fairness in enumerate(moves.fairness):
        neglected = set() if fairness is Fair.NO else offered(states[0], index)
        for state in states[1:]:
            if fairness is Fair.STRONG:
                neglected |= offered(state, index)
            elif neglected:
                neglected = offered(state, index, neglected)
        if neglected:
            raise ReplayError(f"the loop is unfair to {problem.model.steps[index].name}")
