"""Finds a rank and an invariant together. z3 shows where a rank fails; then the rank changes, or a clause is added."""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice

from quiesce.checker.problem import State
from quiesce.checker.prove import blaming
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.deriving import NoRank, derive, first_plan
from quiesce.checker.prove.discovery import Discovery, Stuck
from quiesce.checker.prove.evidence import Evidence, Fact, Witness
from quiesce.checker.prove.guessing import TRIES
from quiesce.checker.prove.rank import Rank, helpers_of
from quiesce.checker.prove.ranking_claims import Terms
from quiesce.checker.prove.supports import Supports

BATCH = 8
"""How many clauses are mined for a rank before they are proved."""


class Refinement:
    """Works in one world of fixed size."""

    def __init__(self, discovery: Discovery, terms: Terms, earlier: Rank, deadline: float) -> None:
        self.discovery, self.terms, self.earlier, self.deadline = discovery, terms, earlier, deadline
        self.vocabulary, self.supports = terms.vocabulary, Supports(terms)
        self.evidence = Evidence(self.vocabulary, discovery.samples)
        self.rank = self._plan = earlier
        self._is_exact = cache(self.supports.is_exact)
        self._helpers = self.vocabulary.helpers
        self._supposed: dict[Fact, State] = {}
        """What z3 has shown. Such a state may be unreachable, but a rank that fits it saves a clause."""

    def solve(self, clauses: Sequence[Clause]) -> tuple[Rank, list[Clause]]:
        """Raises Stuck."""
        # What an earlier proof had may be needed only in a larger world than this.
        discovery, kept = self.discovery, set(clauses)
        self._survey()
        while True:
            clauses = discovery.mended(clauses, self.deadline)
            self._survey()
            clauses, known = list(clauses), len(clauses)
            while len(clauses) < known + BATCH and (step := self.supports.failing_step(self.rank, clauses)) is not None:
                discovery.progress(f"a rank of {len(self.rank)} parts, {len(clauses)} clauses")
                self._answer(step, clauses)
            if len(clauses) == known:
                needed = self.supports.needed(self.rank, clauses, kept)
                return self.rank, discovery.solve(needed, self.deadline, clauses)

    def _survey(self) -> None:
        self.discovery.progress("deriving a rank")
        self.evidence.survey()
        self._fit_samples()

    def _fit_samples(self) -> None:
        """What is only supposed gives way to what has been reached."""
        evidence, vocabulary = self.evidence, self.vocabulary
        graph = evidence.graph()
        plan = self._plan or first_plan(graph, vocabulary.declared, vocabulary.fields)
        while True:
            try:
                self.rank = self._plan = derive(graph, plan, self._helpers, vocabulary.measures, merge=True)
            except NoRank as failed:
                raise blaming.blame(evidence, failed.rest, self.earlier, self._helpers) from failed
            if not (inexact := {helper for helper in helpers_of(self.rank) if not self._is_exact(helper)}):
                break
            self._helpers = [helper for helper in self._helpers if helper not in inexact]
        if not self._suppose(self._supposed):
            self._supposed = {fact: s for fact, s in self._supposed.items() if not evidence.verdict(self.rank, fact)}

    def _suppose(self, facts: dict[Fact, State]) -> bool:
        """Whether a rank fits these too. It starts from the plan, so that one poor guess does not lead to the next."""
        graph, plan = self.evidence.graph([*facts]), self._plan
        try:
            self.rank = derive(graph, plan, helpers_of(plan), self.vocabulary.measures, merge=False)
        except NoRank:
            return False
        self._supposed = facts
        return True

    def _answer(self, step: int, clauses: list[Clause]) -> None:
        discovery, evidence, solver = self.discovery, self.evidence, self.supports.solver(step)
        state, action = discovery.witness(solver, step)
        [slot] = solver.values([self.terms.entity], [self.vocabulary.entity.type])
        witness = Witness(discovery.samples.embedded(discovery.problem.layout, state), slot, action)
        fact = evidence.fact(witness)
        if time.process_time() > self.deadline:
            raise Stuck("the search for a rank ran out of time", blaming.failure(evidence, self.rank, witness))
        if self._suppose({**self._supposed, fact: witness.state}):
            return
        if (clause := discovery.known_against(solver, clauses)) is None:
            clause = discovery.guesses.against(*blaming.cause(evidence, self.rank, witness), self._refutes)
        if clause:
            clauses.append(clause)
            self._supposed = {f: s for f, s in self._supposed.items() if not discovery.guesses.violates(s, clause)}
        else:
            self._fit_samples()

    def _refutes(self, examples: Iterable[tuple[State, State]]) -> bool:
        """Whether the rank fails in one of these samples too."""
        evidence = self.evidence
        return any(
            evidence.verdict(self.rank, fact)
            for state, _ in islice(examples, TRIES)
            for slot in evidence.pending(state)
            for fact in evidence.learn(state, slot, evidence.samples.stepper.successors(state))
        )
