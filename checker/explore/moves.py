"""A problem's transitions, as the searches that look at a few states need them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.analysis.reduction import Reduction
from quiesce.checker.explore.space import Action, Tags
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Stepper, Transition


class Moves:
    def __init__(self, problem: Problem, marks: Mapping[str, str], reduction: Reduction | None = None) -> None:
        """With a reduction, the targets have their dead fields reset."""
        self.problem, self.stepper, self._reduction = problem, Stepper(problem), reduction
        steps = problem.model.steps
        self.fairness = [problem.fairness(step) for step in steps]
        self._marks = [(marks[step.name],) if step.name in marks else () for step in steps]
        self._references = [[isinstance(p.type, ir.RefType) for p in step.parameters] for step in steps]
        self._classes: dict[tuple[int, tuple[int, ...]], Action | None] = {}
        self._known: dict[State, list[Transition]] = {}
        self._targets: dict[tuple[State, Action], State] = {}

    def successors(self, state: State) -> list[Transition]:
        found = self.stepper.successors(state)
        return [self._reduction.applied(move) for move in found] if self._reduction else found

    def leaving(self, state: State) -> list[Transition]:
        if state not in self._known:
            self._known[state] = self.successors(state)
        return self._known[state]

    @cached_property
    def _emitting(self) -> Stepper:
        return Stepper(self.problem, emissions=True)

    @cached_property
    def _exhausted(self) -> bytes:
        return bytes(budget.count for budget in self.problem.scope.budgets)

    def emissions(self, state: State, step: int) -> frozenset[Hashable]:
        """All that a step can emit from here without a fault."""
        found: list[Transition] = []
        self._emitting.steps[step](state[: self.problem.layout.spent] + self._exhausted, found.append)
        # Enum members and slots are unique objects, and an Enum's own hash is slow.
        return frozenset([tuple(map(id, each.values())) for move in found for each in move.emissions])

    def take(self, state: State, action: Action) -> Transition | None:
        found: list[Transition] = []
        self.stepper.steps[action.step](state, found.append)
        return next((move for move in found if move.arguments == action.arguments), None)

    def after(self, actions: Iterable[Action], start: State | None = None) -> State:
        """Where actions that can happen lead, with no field reset."""
        state = self.problem.layout.initial if start is None else start
        for action in actions:
            if (state, action) not in self._targets:
                move = self.take(state, action)
                assert move is not None and move.target is not None, "the engine took a step that the model cannot"
                self._targets[state, action] = move.target
            state = self._targets[state, action]
        return state

    def tags(self, move: Transition) -> Tags:
        return tuple(sorted(move.faults + self._marks[move.step])) if move.faults else self._marks[move.step]

    def fairness_class(self, move: Transition | Action) -> Action | None:
        """The step with its entities, or None if nothing obliges it to happen."""
        key = (move.step, move.arguments)
        if key not in self._classes:
            entities = tuple(a for a, kept in zip(move.arguments, self._references[move.step], strict=True) if kept)
            self._classes[key] = None if self.fairness[move.step] is Fair.NO else Action(move.step, entities)
        return self._classes[key]

    def enabled(self, state: State) -> set[Action]:
        return {group for move in self.leaving(state) if not move.faults and (group := self.fairness_class(move))}

    def neglected(self, offers: Sequence[set[Action]], loop: Iterable[Transition | Action]) -> set[Action]:
        """The classes to which a loop is unfair, given those that are enabled in each of its states."""
        strong = {group for some in offers for group in some if self.fairness[group.step] is Fair.STRONG}
        return (set.intersection(*offers) | strong) - {self.fairness_class(move) for move in loop}
