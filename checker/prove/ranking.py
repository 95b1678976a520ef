"""Proves a liveness property by a rank: the stored one if that still stands, and otherwise one that is derived."""

import time
from collections.abc import Sequence
from functools import cache, partial

from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.rank import Order, Rank, Wait
from quiesce.checker.prove.ranking_claims import CLAIMS, RankClaim, Terms
from quiesce.checker.prove.task import Argument, Task
from quiesce.checker.prove.vocabulary import Vocabulary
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
    unmet = next(task.inference.final.unmet(attempt.clauses, attempt.claims(attempt.rank)), None)
    return attempt.argument(attempt.rank, attempt.clauses) if unmet is None else None


def discover(task: Task, name: str, seconds: float | None = None) -> Argument:
    """Raises Stuck."""
    from quiesce.checker.prove.refining import Refinement

    attempt, deadline = Attempt(task, name), time.process_time() + (seconds or task.seconds)
    rank, clauses = attempt.rank, attempt.clauses
    while True:
        discovery = task.inference.discovery
        rank, clauses = Refinement(discovery, attempt.terms(discovery.induction), rank, deadline).solve(clauses)
        if task.inference.confirm(clauses, attempt.claims(rank)):
            return attempt.argument(rank, clauses)


class Attempt:
    """A goal, with the rank and the clauses that are stored for it."""

    def __init__(self, task: Task, name: str) -> None:
        goal, *others = (goal for goal in task.catalog.model.goals if goal.property == name)
        if others:
            raise Stuck("a rank can prove only a property that is made of one claim")
        self.final, self.sort = task.inference.final, goal.sort
        declared = [f for table in task.declared("ranking", "RANKS") for f in table.get(goal.function, ())]
        vocabulary = Vocabulary(self.final.encoding, goal, declared)
        self.terms = cache(partial(Terms, vocabulary))
        stored = next(iter(task.stored(name)), None)
        self.rank = vocabulary.read(stored.rank if stored else ())
        self.clauses = task.clauses(stored.clauses if stored else ())

    def claims(self, rank: Rank) -> list[RankClaim]:
        return [RankClaim(claim, rank, self.terms) for claim in CLAIMS]

    def argument(self, rank: Rank, clauses: Sequence[Clause]) -> Argument:
        final, claims = self.final, self.claims(rank)
        ranking = Ranking(
            tuple(f"{p.text}. {p.measure.doc}" if isinstance(p, Order) and p.measure.doc else p.text for p in rank),
            (
                f"Until it gets there, a {self.sort} has a rank, which can fall only so many times. Only a fault can "
                "raise it. The rank always names a step that can be taken and that lowers it. So once faults have "
                f"stopped, and if no such step stalls for ever, every {self.sort} gets there.",
            ),
            tuple(dict.fromkeys(final.moves[part.helper.step].step.name for part in rank if isinstance(part, Wait))),
        )
        counts, lines = final.count([*claims, *clauses]), tuple(part.text for part in rank)
        return Argument(tuple(clauses), *counts, lambda: final.scripts(clauses, claims), ranking, lines)
