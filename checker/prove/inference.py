"""Establishes claims: discovery works in a small world, and then z3 checks its answer with no size fixed."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice

from quiesce.checker import ir
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract, Scope
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import NOT_INDUCTIVE, Claim, Discovery, Progress, Stuck
from quiesce.checker.prove.encoding import Encoding, Key
from quiesce.checker.prove.guessing import NeedsFields
from quiesce.checker.prove.induction import Induction, Property, Unmet
from quiesce.checker.prove.moves import reads
from quiesce.checker.prove.solver import QUERY_SECONDS
from quiesce.checker.prove.store import LAST_SIZE

FIRST_SIZE = 2
BLAMED = 4
"""How many of the changes of hidden fields on the way to a failure are weighed."""
GLANCE_SECONDS = 1.0
"""z3 may never finish on a false obligation, so a first look at candidates does not wait long."""


class Inference:
    """A model under a contract: for any size, or within a scope."""

    def __init__(
        self,
        model: ir.Model,
        contract: Contract,
        scope: Scope | None = None,
        candidates: Callable[[], Iterable[Clause]] = tuple,
        progress: Progress = lambda text: None,
        query_seconds: float = QUERY_SECONDS,
        options: Mapping[str, Value] | None = None,
    ) -> None:
        self.model, self.contract, self.scope, self.options = model, contract, scope, options
        self.candidates, self.progress, self.query_seconds = candidates, progress, query_seconds
        self._discovery: Discovery | None = None

    @cached_property
    def final(self) -> Induction:
        """The encoding whose word is the verdict."""
        return Induction(Encoding(self.model, self.contract, self.scope, options=self.options), self.query_seconds)

    @property
    def discovery(self) -> Discovery:
        return self._discovery or self._begin(self.final if self.scope else self._sized({}))

    def suffice(self, clauses: Sequence[Clause], properties: Sequence[Property] = ()) -> bool:
        """Whether the clauses, as they stand, are inductive and keep the properties."""
        return next(self.final.unmet(clauses, properties, min(GLANCE_SECONDS, self.query_seconds)), None) is None

    def establish(
        self, goals: Sequence[Claim], start: Sequence[Clause] = (), seconds: float = 100, narrow: bool = False
    ) -> list[Clause]:
        """Inductive clauses that include or keep the goals. Those of `start` are tried first. Raises Stuck.

        Ask for a `narrow` search where the goals should depend on only a small part of the model.
        """
        deadline = time.process_time() + seconds
        while True:
            start = (
                self._solve_narrowly(goals, start, deadline) if narrow else self.discovery.solve(goals, deadline, start)
            )
            if self.confirm(start, [goal for goal in goals if isinstance(goal, str)]):
                return list(start)

    def confirm(self, clauses: Sequence[Clause], properties: Sequence[Property]) -> bool:
        """Whether what discovery has found is a proof. If not, discovery can go on in a larger world. Raises Stuck."""
        self.progress(f"checking {len(clauses)} clauses")
        if unmet := next(self.final.unmet(clauses, properties), None):
            self._grow(unmet, clauses)
        return unmet is None

    def _solve_narrowly(self, goals: Sequence[Claim], start: Sequence[Clause], deadline: float) -> list[Clause]:
        """Ignore every field that the claims do not read, and admit more only where a failure calls for them.

        A true clause about a handler's phase would draw the whole handler into a proof that has no need of it.
        """
        discovery, hidden = self.discovery, self._unread(goals, start)
        writers = Counter(key for taken in discovery.induction.moves for key in taken.writes)
        halfway = (time.process_time() + deadline) / 2
        while hidden:
            loose, options = discovery.ignoring(hidden), list[frozenset[Key]]()
            try:
                return loose.solve(goals, halfway, start)
            except NeedsFields as needs:
                options = [needs.fields]
            except Stuck as stuck:
                if stuck.failure and stuck.why == NOT_INDUCTIVE:
                    options = list(islice(loose.guesses.blame(stuck.failure.state), BLAMED))
                elif stuck.failure and stuck.failure.path is not None:
                    raise
            discovery.guesses.offer(loose.guesses.pool)
            wanted = min(filter(None, options), key=lambda keys: sum(writers[key] for key in keys), default=hidden)
            hidden -= wanted
        return discovery.solve(goals, deadline, start)

    def _unread(self, goals: Sequence[Claim], start: Sequence[Clause]) -> frozenset[Key]:
        """The bools and enums that neither the goals nor the starting clauses read."""
        read = {key for claim in (*goals, *start) if isinstance(claim, Clause) for key in claim.reads}
        for node in (node for step in self.model.steps for node in ir.statements(step.body)):
            if isinstance(node, ir.Check) and node.property in goals:
                read |= reads(node.when) | reads(node.holds)
        fields = ((sort.name, field) for sort in self.model.sorts.values() for field in sort.fields.values())
        return frozenset((sort, field.name) for sort, field in fields if not isinstance(field.type, ir.RefType)) - read

    def _sized(self, sizes: dict[str, int]) -> Induction:
        whole = dict.fromkeys(self.model.sorts, FIRST_SIZE) | sizes
        return Induction(Encoding(self.model, self.contract, sizes=whole, options=self.options), self.query_seconds)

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
        where = "the initial state" if unmet.step is None else f"the step {self.final.moves[unmet.step].step.name}"
        if unmet.answer == "unknown":
            raise Stuck(f"z3 ran out of time, or gave up, on {where}")
        raise Stuck(f"induction fails at {where}, but only with more entities than discovery can work with")
