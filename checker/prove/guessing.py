"""Answers each induction failure: with a clause that rules it out, or with a sample that shows it to be real."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import islice

from quiesce.checker import ir
from quiesce.checker.problem import State
from quiesce.checker.prove import mining
from quiesce.checker.prove.causes import Cause
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.encoding import Key
from quiesce.checker.prove.induction import Claim
from quiesce.checker.prove.moves import reads
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.tables import Literal, Table

SPREAD = 100
"""How many states are expanded around one that refutes a guess."""
TRIES = 12


class Guesses:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.pool: dict[Clause, None] = {}
        """The candidates that no sample refutes, in order of preference."""
        self.hidden: frozenset[Key] = frozenset()
        self._consulted = samples.tables

    def ignoring(self, fields: frozenset[Key]) -> Guesses:
        """The same, in a world where these fields may change at any time. What is proved there is true here too."""
        loose = copy(self)
        loose.samples, loose.hidden = self.samples.copy(), fields
        loose.pool = {clause: None for clause in self.pool if fields.isdisjoint(clause.reads)}
        return loose

    def offer(self, candidates: Iterable[Clause]) -> None:
        unknown = (clause for clause in candidates if clause not in self.pool and self.hidden.isdisjoint(clause.reads))
        self.pool |= {clause: None for clause in unknown if not self.samples.refutes(clause.violation)}

    def drop_refuted(self) -> set[Clause]:
        fresh = [table for table in self.samples.tables if table not in self._consulted]
        self._consulted = self.samples.tables
        refuted = {clause for clause in self.pool if any(table.true(clause.violation, {}) for table in fresh)}
        self.pool = {clause: None for clause in self.pool if clause not in refuted}
        return refuted

    def exclude(self, claim: Claim, step: int, cause: Cause) -> Clause | None:
        """A new clause against the cause of a failure. None if the samples grew instead, and refute the claim."""
        split = cause.of_violation(claim.violation) if isinstance(claim, Clause) else cause.of_property(claim)
        whole = split[0] + split[1]
        own, others = (self._visible(part) for part in split)
        if self.samples.occurs(own + others):
            if self._breaks(claim, step, self._examples(own + others, whole)):
                return None
            others += self._visible([literal for literal in cause.everything(whole) if literal not in whole])
            if self.samples.occurs(own + others):
                # No clause tells it from a reachable state, so it has to be taken for one.
                state = self.samples.assume(cause.layout, cause.state)
                self._breaks(claim, step, [state])
                return None
        clause = mining.mine(self.samples, own, others)
        self.pool[clause] = None
        return clause

    def _visible(self, literals: Sequence[ir.Expr]) -> list[Literal]:
        return mining.literals([literal for literal in literals if self.hidden.isdisjoint(reads(literal))])

    def _examples(self, visible: list[Literal], whole: Sequence[ir.Expr]) -> Iterator[State]:
        """Samples that show the literals, with each hidden field set to what the failure needs."""
        for names, sample in self.samples.examples(visible):
            state = bytearray(sample)
            for literal in whole:
                match literal:
                    case ir.Among(ir.Read(ir.Var(name), sort, field), codes) if (sort, field) in self.hidden:
                        offset = self.samples.problem.layout.base[sort, field] + names.get(name, 0)
                        if name in names and state[offset] not in codes:
                            state[offset] = codes[0]
            yield bytes(state)

    def _breaks(self, claim: Claim, step: int, states: Iterable[State]) -> bool:
        """Whether the step really breaks the claim from one of these states. If so, that becomes a sample."""
        samples = self.samples
        for state in islice(states, TRIES):
            for transition in samples.transitions(state, step):
                assert transition.target is not None
                if isinstance(claim, str):
                    broken = claim in samples.broken_by(transition)
                else:
                    broken = self.violates(transition.target, claim)
                if broken:
                    samples.add(state, None)
                    samples.spread(SPREAD, samples.take(state, transition))
                    return True
        return False

    def violates(self, state: State, clause: Clause) -> bool:
        return bool(Table(self.samples.problem, [state], self.samples.bounded).true(clause.violation, {}))
