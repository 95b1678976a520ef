"""Finds the guards that keep an entity from its goal while nothing happens."""

from functools import cache

from quiesce.checker import ir, plain
from quiesce.checker.explore.findings import pending
from quiesce.checker.language import Fair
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


@cache
def _candidates(model: ir.Model, goal: ir.Goal) -> list[tuple[ir.Step, list[ir.Location]]]:
    read = {(e.sort, e.field) for e in (pending(goal), *ir.expressions(pending(goal))) if isinstance(e, ir.Read)}
    found = []
    for step in model.steps:
        nodes = list(ir.statements(step.body))
        if step.fair is not Fair.NO and any(isinstance(n, ir.Store) and (n.sort, n.field) in read for n in nodes):
            found.append((step, [node.location for node in nodes if isinstance(node, ir.Require)]))
    return found
