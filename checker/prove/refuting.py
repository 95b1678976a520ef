"""Finds a reachable counterexample. Each one is replayed on the model's plain functions before it is believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quiesce.checker import plain
from quiesce.checker.explore.examining import Options
from quiesce.checker.explore.failures import story_of
from quiesce.checker.explore.replay import Counterexample
from quiesce.checker.explore.space import Action
from quiesce.checker.problem import Problem, Scope
from quiesce.checker.prove.discovery import Failure
from quiesce.checker.prove.store import Stored
from quiesce.checker.prove.stored_failures import BEYOND, LARGER, Confirmed, beyond, confirmed, replayed, spell
from quiesce.checker.prove.task import Task
from quiesce.checker.results.story import Story

GLANCE = 500_000
"""A scope with more states than this is large, and is searched whole only as a last resort."""


@dataclass(frozen=True)
class Refutation:
    story: Story
    stored: Stored


class Searched(NamedTuple):
    refutation: Refutation | None
    """The shortest counterexample in the first scope that has one."""
    whole: tuple[str, ...]
    """The scopes that were covered, and have none."""
    shortfall: str
    """Why some search fell short, if one did."""


def _confirmed(task: Task, scope: Scope, example: Counterexample) -> Refutation:
    return _told(confirmed(task.catalog, Problem(task.catalog.model, task.contract, scope), example))


def _told(found: Confirmed) -> Refutation:
    example, problem = found.failure.example, found.findings.problem
    steps, loop = (tuple(spell(problem.model, action) for action in part) for part in (example.prefix, example.loop))
    stored = Stored(
        example.property,
        violated_in=BEYOND if problem.scope.name == LARGER else problem.scope.name,
        steps=steps,
        loop=loop,
    )
    return Refutation(story_of(found.findings, found.formatter, example), stored)


def replay(task: Task, name: str) -> Refutation | None:
    """A stored counterexample that is one under this contract too."""
    found = replayed(task.catalog, task.contract, task.library, name, task.catalog.scopes())
    return found and _told(found)


def search(task: Task, name: str, scopes: Sequence[Scope], max_states: int = Options.max_states) -> Searched:
    whole, shortfall = list[str](), ""
    for scope in scopes:
        findings = task.examine(scope, task.catalog.model.is_liveness(name), max_states)
        if findings.verdict(name) == "violated":
            return Searched(_confirmed(task, scope, findings.first(name)), tuple(whole), "")
        if findings.shortfall:
            shortfall = shortfall or f"in {scope.name}, {findings.shortfall}"
        else:
            whole.append(scope.name)
        del findings  # One space is let go before the next is explored.
    return Searched(None, tuple(whole), shortfall)


def glance(task: Task, name: str, scopes: Sequence[Scope]) -> Searched:
    """Search the scopes, the smallest first, until one turns out to be large."""
    found = Searched(None, (), "")
    for scope in scopes:
        latest = search(task, name, [scope], GLANCE)
        found = latest._replace(whole=found.whole + latest.whole)
        if found.refutation or found.shortfall:
            break
    return found


def from_samples(task: Task, failure: Failure) -> Refutation:
    """A violation that discovery came upon, outside every shipped scope, less the steps that it does not need."""
    assert failure.path is not None and isinstance(failure.claim, str)
    name, actions = failure.claim, [*failure.path, failure.action]
    scope = task.scope or beyond(task.catalog.model)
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
