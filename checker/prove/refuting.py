"""Finds a reachable counterexample. Each one is replayed on the model's plain functions before it is believed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from quiesce.checker import ir, plain
from quiesce.checker.explore import reference
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.explore.failures import story_of
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import Counterexample, ReplayError
from quiesce.checker.explore.space import Action, Request
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.wording import narration_of
from quiesce.checker.problem import MAX_COUNT, Budget, Problem, Scope, values_of
from quiesce.checker.prove.discovery import Failure
from quiesce.checker.prove.inference import LAST_SIZE
from quiesce.checker.prove.store import Stored
from quiesce.checker.prove.task import Task
from quiesce.checker.results.story import Story

BEYOND = "no shipped scope"
"""Where a counterexample lies that only discovery's samples showed."""


@dataclass(frozen=True)
class Refutation:
    story: Story
    stored: Stored


def _beyond(model: ir.Model) -> Scope:
    """Room for any sample, and all the faults that a state can count."""
    return Scope(BEYOND, dict.fromkeys(model.sorts, LAST_SIZE + 1), budgets=(Budget(model.faults, MAX_COUNT),))


def _confirmed(task: Task, scope: Scope, example: Counterexample) -> Refutation:
    """Raises ReplayError unless the example is one."""
    problem, narration = Problem(task.catalog.model, task.contract, scope), narration_of(task.catalog)
    request = Request(marks=narration.marks)
    story = story_of(Findings(reference.GraphSpace(problem, request), request), Teller(problem, narration), example)
    steps, loop = (tuple(_spell(problem.model, action) for action in part) for part in (example.prefix, example.loop))
    return Refutation(story, Stored(example.property, violated_in=scope.name, steps=steps, loop=loop))


def _spell(model: ir.Model, action: Action) -> str:
    step = model.steps[action.step]
    values = (
        (code or None) if isinstance(parameter.type, ir.RefType) else values_of(parameter.type)[code]
        for parameter, code in zip(step.parameters, action.arguments, strict=True)
    )
    return f"{step.name}({', '.join(value.name if isinstance(value, Enum) else str(value) for value in values)})"


def _actions(problem: Problem, texts: Sequence[str]) -> list[Action]:
    """Raises ReplayError at the first that cannot happen."""
    state, actions = problem.layout.initial, []
    positions = {step.name: index for index, step in enumerate(problem.model.steps)}
    for text in texts:
        if (index := positions.get(text.partition("(")[0])) is None:
            raise ReplayError(f"there is no step {text}")
        step = problem.model.steps[index]
        possible = (Action(index, arguments) for arguments in plain.choices(problem, state, step))
        action = next((action for action in possible if _spell(problem.model, action) == text), None)
        if action is None or (target := plain.run(problem, state, step, action.arguments).target) is None:
            raise ReplayError(f"{text} cannot happen")
        state = target
        actions.append(action)
    return actions


def _examples(problem: Problem, entry: Stored) -> Iterator[Counterexample]:
    actions = _actions(problem, (*entry.steps, *entry.loop))
    prefix, loop = tuple(actions[: len(entry.steps)]), tuple(actions[len(entry.steps) :])
    if not problem.model.is_liveness(entry.property):
        yield Counterexample(entry.property, prefix)
    state = problem.layout.initial
    for index, arguments in prefix:
        state = plain.run(problem, state, problem.model.steps[index], arguments).target or state
    for goal in problem.model.goals:
        for slot in problem.layout.slots(state, goal.sort) if goal.property == entry.property else ():
            yield Counterexample(entry.property, prefix, loop, goal, slot)


def replay(task: Task, name: str) -> Refutation | None:
    """A stored counterexample that is one under this contract too."""
    scopes = {scope.name: scope for scope in (*task.catalog.scopes(), _beyond(task.catalog.model))}
    for entry in dict.fromkeys(task.library):
        if entry.property == name and entry.steps and entry.violated_in in scopes:
            scope = task.scope or scopes[entry.violated_in]
            with suppress(ReplayError):
                for example in _examples(Problem(task.catalog.model, task.contract, scope), entry):
                    with suppress(ReplayError):
                        return _confirmed(task, scope, example)
    return None


def search(task: Task, name: str, scopes: Sequence[Scope]) -> tuple[Refutation | None, str]:
    """The shortest counterexample in the first scope that has one; or else why some search fell short, if one did."""
    model, shortfall = task.catalog.model, ""
    for scope in scopes:
        problem, options = Problem(model, task.contract, scope), Options(progress=task.progress)
        findings = examine(problem, narration_of(task.catalog), options, graph=model.is_liveness(name))
        if findings.verdict(name) == "violated":
            return _confirmed(task, scope, findings.first(name)), ""
        if findings.space.stopped == "interrupted":
            raise KeyboardInterrupt
        shortfall = shortfall or (findings.shortfall and f"in {scope.name}, {findings.shortfall}")
        del findings  # One space is let go before the next is explored.
    return None, shortfall


def from_samples(task: Task, failure: Failure) -> Refutation:
    """A violation that discovery came upon, outside every shipped scope, less the steps that it does not need."""
    assert failure.path is not None and isinstance(failure.claim, str)
    name, actions = failure.claim, [*failure.path, failure.action]
    scope = task.scope or _beyond(task.catalog.model)
    problem = Problem(task.catalog.model, task.contract, scope)

    def breaking(attempt: list[Action]) -> list[Action] | None:
        """Those of the actions that can still happen, up to the first that breaks the property."""
        state, taken = problem.layout.initial, []
        for action in attempt:
            step = problem.model.steps[action.step]
            if action.arguments in plain.choices(problem, state, step):
                outcome = plain.run(problem, state, step, action.arguments)
                if outcome.target is not None:
                    state = outcome.target
                    taken.append(action)
                    if name in outcome.broken:
                        return taken
        return None

    for position in reversed(range(len(actions))):
        actions = breaking(actions[:position] + actions[position + 1 :]) or actions
    return _confirmed(task, scope, Counterexample(name, tuple(actions)))
