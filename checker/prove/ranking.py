"""Proves a liveness property by the rank that the model's `ranking` module declares for it."""

import inspect
from collections.abc import Sequence

from quiesce.checker.problem import Problem, Scope
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.ranking_claims import CLAIMS, Rank
from quiesce.checker.prove.task import Argument, Task
from quiesce.checker.results.prove import Ranking


def recheck(task: Task, name: str) -> Argument | None:
    """The stored proof, if it still stands."""
    if not task.stored(name):
        return None
    try:
        attempt = Attempt(task, name)
    except Stuck:
        return None
    # These obligations are large, so a mere glance would give up on a sound proof when the machine is busy.
    unmet = next(attempt.inference.final.unmet(attempt.start, CLAIMS), None)
    return attempt.argument(attempt.start) if unmet is None else None


def discover(task: Task, name: str) -> Argument:
    """Raises Stuck."""
    attempt = Attempt(task, name)
    try:
        return attempt.argument(attempt.inference.establish(CLAIMS, attempt.start, task.seconds))
    except Stuck as stuck:
        if stuck.failure is None or stuck.failure.path is None:
            raise
        # That says nothing of the property itself: another rank may do.
        raise Stuck("its rank does not fit a state that can be reached", stuck.failure) from stuck


class Attempt:
    def __init__(self, task: Task, name: str) -> None:
        model = task.catalog.model
        declared = task.catalog.part("ranking")
        goal, *others = (goal for goal in model.goals if goal.property == name)
        if others:
            raise Stuck("a rank can prove only a property that is made of one claim")
        if declared is None or goal.function not in getattr(declared, "RANKS", {}):
            raise Stuck("the model declares no rank for it")
        self.parts = declared.RANKS[goal.function]
        problem = Problem(model, task.contract, task.scope or Scope("", {}))
        helpful, subjects = getattr(declared, "HELPFUL", {}), getattr(declared, "SUBJECTS", {})
        self.rank, self.sort = Rank(problem, goal, self.parts, helpful, subjects), goal.sort
        self.inference = task.inference_for(self.rank.instrumented())
        self.start = next((task.clauses(entry.clauses) for entry in task.stored(name)), [])

    def argument(self, clauses: Sequence[Clause]) -> Argument:
        final = self.inference.final
        ranking = Ranking(
            tuple(f"{part.__name__}: {' '.join((inspect.getdoc(part) or '').split())}" for part in self.parts),
            (
                f"Until it gets there, a {self.sort} has a rank, which can fall only so many times. Only a fault can "
                "raise it. The rank always names a fair step that can be taken and that lowers it. So once faults "
                f"have stopped, every {self.sort} gets there.",
            ),
            tuple(helper.step.name for helper in self.rank.helpers),
        )
        counts = final.count([*CLAIMS, *clauses])
        return Argument(tuple(clauses), *counts, lambda: final.scripts(clauses, CLAIMS), ranking)
