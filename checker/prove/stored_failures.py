"""Replays the counterexamples that are stored beside the proofs. It needs neither a search nor the solver."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

from quiesce.checker import ir, plain
from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explain.wedges import Wedge
from quiesce.checker.explore import reference
from quiesce.checker.explore.failures import Distinct, identified
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import Counterexample, ReplayError, confirm
from quiesce.checker.explore.space import Action, Request
from quiesce.checker.problem import MAX_COUNT, Budget, Contract, Problem, Scope, values_of
from quiesce.checker.prove.store import LAST_SIZE, Stored, library

BEYOND = "no shipped scope"
"""Where a counterexample lies that only discovery's samples showed, as the stored files have it."""
LARGER = "larger-than-shipped"
"""The name that a reader sees for it."""


class Confirmed(NamedTuple):
    """A failure, with a space that has not been searched."""

    findings: Findings[Any]
    formatter: Formatter
    failure: Distinct[Any]


def beyond(model: ir.Model) -> Scope:
    """Room for any sample, and all the faults that a state can count."""
    return Scope(LARGER, dict.fromkeys(model.sorts, LAST_SIZE + 1), budgets=(Budget(model.faults, MAX_COUNT),))


def confirmed(catalog: Catalog, problem: Problem, example: Counterexample) -> Confirmed:
    """Raises ReplayError unless the example is one."""
    formatter = Formatter(problem, narration_of(catalog))
    request = Request(marks=formatter.narration.marks)
    findings = Findings(reference.GraphSpace(problem, request), request)
    played, start = confirm(findings.moves, example), len(example.prefix)
    wedge = example.goal and Wedge(formatter, example.goal, example.slot, played[start - 1].target, played[start:])
    signature, cause = identified(formatter, example.property, wedge or played[-1])
    return Confirmed(findings, formatter, Distinct(signature, cause, example))


def stored_failures(
    catalog: Catalog, contract: Contract, properties: Iterable[str], scopes: Sequence[Scope]
) -> dict[str, Confirmed]:
    """For each property that a stored counterexample refutes, that one."""
    entries = library(catalog, contract)
    return {name: found for name in properties if (found := replayed(catalog, contract, entries, name, scopes))}


def replayed(
    catalog: Catalog, contract: Contract, entries: Sequence[Stored], property: str, scopes: Sequence[Scope]
) -> Confirmed | None:
    """The first counterexample that is one under this contract too, in its own scope or beyond every scope."""
    named = {scope.name: scope for scope in scopes} | {BEYOND: beyond(catalog.model)}
    for entry in sorted(dict.fromkeys(entries), key=lambda entry: entry.violated_in == BEYOND):
        if entry.property == property and entry.steps and entry.violated_in in named:
            problem = Problem(catalog.model, contract, named[entry.violated_in])
            with suppress(ReplayError):
                for example in _examples(problem, entry):
                    with suppress(ReplayError):
                        return confirmed(catalog, problem, example)
    return None


def spell(model: ir.Model, action: Action) -> str:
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
        action = next((action for action in possible if spell(problem.model, action) == text), None)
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
