"""Finds the guards that keep an entity from its goal while nothing happens."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

from quiesce.checker import ir, plain
from quiesce.checker.explain.additions import Wait
from quiesce.checker.explore.findings import pending
from quiesce.checker.language import Fair
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.problem import Problem, State


def holding_back(problem: Problem, state: State, goal: ir.Goal) -> list[plain.Reason]:
    """Of the steps that write what the goal reads, the failed guards of those that came nearest to happening."""
    refusals: dict[plain.Reason, float] = {}
    for step, guards in _candidates(problem.model, goal):
        for arguments in plain.choices(problem, state, step):
            refused = plain.run(problem, state, step, arguments).refused
            if refused and refused.location in guards:
                refusals[refused] = max(refusals.get(refused, 0), guards.index(refused.location))
    return [reason for reason, passed in refusals.items() if passed == max(refusals.values())][:2]


def added_guards(problem: Problem, state: State, entity: plain.Ref) -> list[plain.Reason]:
    """The guards of an extension that alone keep a fair step from being taken for this entity."""
    contents, found = contents_of(problem.model.definition), []
    for step in problem.model.steps:
        hooks = contents.hooks.get(step.function)
        if hooks and any(map(contents.is_added, hooks.guards)):
            unguarded = replace(step, function=vars(step.function)["__wrapped__"])
            for arguments in _fair_choices(problem, state, step, entity):
                refused, otherwise = (plain.run(problem, state, each, arguments) for each in (step, unguarded))
                found += [refused.refused] if refused.refused and otherwise.target and not otherwise.faults else []
    return found


def ends_of_waits(problem: Problem, state: State, entity: plain.Ref, waits: Collection[Wait]) -> list[plain.Reason]:
    """The failed guards of an extension's steps that look at one of these waits."""
    fields, found = {(wait.sort, wait.field.name) for wait in waits}, []
    for step in problem.model.steps:
        guards = (node for node in ir.statements(step.body) if step.added and isinstance(node, ir.Require))
        if fields & ir.fields_read(*guards):
            outcomes = (plain.run(problem, state, step, each) for each in _fair_choices(problem, state, step, entity))
            found += [outcome.refused for outcome in outcomes if outcome.refused][:1]
    return found


def _fair_choices(problem: Problem, state: State, step: ir.Step, entity: plain.Ref) -> Iterator[tuple[int, ...]]:
    for arguments in plain.choices(problem, state, step) if step.fair is not Fair.NO else ():
        given = zip(step.parameters, arguments, strict=True)
        if all(code == entity.slot for parameter, code in given if parameter.type == ir.RefType(entity.sort)):
            yield arguments


@cache
def _candidates(model: ir.Model, goal: ir.Goal) -> list[tuple[ir.Step, list[ir.Location]]]:
    read = ir.fields_read(pending(goal))
    found = []
    for step in model.steps:
        nodes = list(ir.statements(step.body))
        if step.fair is not Fair.NO and any(isinstance(n, ir.Store) and (n.sort, n.field) in read for n in nodes):
            found.append((step, [node.location for node in nodes if isinstance(node, ir.Require)]))
    return found
