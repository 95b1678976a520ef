"""Establishes claims: discovery works in a small world, and then z3 checks its answer with no size fixed."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.problem import Contract, Scope
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import Discovery, Progress, Stuck
from quiesce.checker.prove.encoding import Encoding, Key
from quiesce.checker.prove.induction import Claim, Induction, Unmet
from quiesce.checker.prove.moves import reads
from quiesce.checker.prove.solver import QUERY_SECONDS

FIRST_SIZE, LAST_SIZE = 2, 4
GLANCE_SECONDS = 3.0
"""z3 may never finish on a false obligation, so a first look at candidates does not wait long."""


class Inference:
    """A model under a contract: for any size, or within a scope. Its steps may carry checks of the caller's own."""

    def __init__(
        self,
        model: ir.Model,
        contract: Contract,
        scope: Scope | None = None,
        candidates: Callable[[], Iterable[Clause]] = tuple,
        progress: Progress = lambda text: None,
        query_seconds: float = QUERY_SECONDS,
    ) -> None:
        self.model, self.contract, self.scope = model, contract, scope
        self.candidates, self.progress, self.query_seconds = candidates, progress, query_seconds
        self._discovery: Discovery | None = None

    @cached_property
    def final(self) -> Induction:
        """The encoding whose word is the verdict."""
        return Induction(Encoding(self.model, self.contract, self.scope), self.query_seconds)

    @property
    def discovery(self) -> Discovery:
        return self._discovery or self._begin(self.final if self.scope else self._sized({}))

    def suffice(self, clauses: Sequence[Clause], properties: Sequence[str] = ()) -> bool:
        """Whether the clauses, as they stand, are inductive and keep the properties."""
        return next(self.final.unmet(clauses, properties, min(GLANCE_SECONDS, self.query_seconds)), None) is None

    def establish(self, goals: Sequence[Claim], start: Sequence[Clause] = (), seconds: float = 100) -> list[Clause]:
        """Inductive clauses that include or keep the goals. Those of `start` are tried first. Raises Stuck."""
        deadline = time.monotonic() + seconds
        while True:
            start = self._solve(goals, start, deadline)
            self.progress(f"checking {len(start)} clauses")
            unmet = next(self.final.unmet(start, [goal for goal in goals if isinstance(goal, str)]), None)
            if unmet is None:
                return list(start)
            self._grow(unmet, start)

    def _solve(self, goals: Sequence[Claim], start: Sequence[Clause], deadline: float) -> list[Clause]:
        """A clause about a handler's phase draws the whole handler in, so a proof that needs none is tried first."""
        discovery = self.discovery
        if busy := self._busy_fields(goals, start):
            with suppress(Stuck):
                return discovery.ignoring(busy).solve(goals, (time.monotonic() + deadline) / 2, start)
        return discovery.solve(goals, deadline, start)

    def _busy_fields(self, goals: Sequence[Claim], start: Sequence[Clause]) -> frozenset[Key]:
        """The enums that over a quarter of the steps write, and that the claims do not read."""
        induction = self.discovery.induction
        writers = Counter(key for taken in induction.moves for key in taken.writes if key[0] in self.model.sorts)
        busy = {key for key, count in writers.items() if 4 * count > len(induction.moves)}
        for node in (node for step in induction.encoding.model.steps for node in ir.statements(step.body)):
            if isinstance(node, ir.Check) and node.property in goals:
                busy -= reads(node.when) | reads(node.holds)
        busy.difference_update(*(claim.reads for claim in (*goals, *start) if isinstance(claim, Clause)))
        return frozenset(key for key in busy if isinstance(induction.encoding.type_of(key), ir.EnumType))

    def _sized(self, sizes: dict[str, int]) -> Induction:
        whole = dict.fromkeys(self.model.sorts, FIRST_SIZE) | sizes
        return Induction(Encoding(self.model, self.contract, sizes=whole), self.query_seconds)

    def _begin(self, induction: Induction) -> Discovery:
        known = [*self._discovery.guesses.pool] if self._discovery else self.candidates()
        self._discovery = Discovery(induction, self.progress)
        self._discovery.guesses.offer(known)
        return self._discovery

    def _grow(self, unmet: Unmet, clauses: Sequence[Clause]) -> None:
        """Go on in a world large enough to show why the obligation fails."""
        if unmet.step is not None and self.scope is None:
            sizes = dict(self.discovery.problem.scope.sizes)
            growing = [sort for sort, size in sizes.items() if size < LAST_SIZE]
            for sorts in (*([sort] for sort in growing), growing):
                larger = self._sized(sizes | {sort: sizes[sort] + 1 for sort in sorts})
                solver = larger.solver(unmet.step, *map(larger.holds, clauses))
                if solver.check(larger.breaks(unmet.step, unmet.claim)) == "sat":
                    self._begin(larger)
                    return
        where = "the initial state" if unmet.step is None else f"the step {self.model.steps[unmet.step].name}"
        if unmet.answer == "unknown":
            raise Stuck(f"z3 ran out of time, or gave up, on {where}")
        raise Stuck(f"induction fails at {where}, but only with more entities than discovery can work with")
