"""Answers each induction failure: with a clause that rules it out, or with a sample that shows it to be real."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import islice

from quiesce.checker import ir
from quiesce.checker.folding import and_
from quiesce.checker.problem import State
from quiesce.checker.prove import mining
from quiesce.checker.prove.causes import Cause, Split
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.encoding import Key
from quiesce.checker.prove.moves import reads
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.tables import Literal, Table

SPREAD = 100
"""How many states are expanded around one that refutes a guess."""
TRIES = 12


class NeedsFields(Exception):
    """A search that ignores some fields cannot go on without these."""

    def __init__(self, fields: frozenset[Key]) -> None:
        self.fields = fields


class Guesses:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.pool: dict[Clause, None] = {}
        """The candidates that no sample refutes, in order of preference."""
        self.hidden: frozenset[Key] = frozenset()
        self._consulted = samples.tables
        self._altered: dict[State, tuple[State, Samples, Split]] = {}
        """For a sample made by changing hidden fields, the one that it was made from, the samples then, and why."""

    def ignoring(self, fields: frozenset[Key]) -> Guesses:
        """The same, in a world where these fields may change at any time. What is proved there is true here too."""
        loose = copy(self)
        loose.samples, loose.hidden, loose._altered = self.samples.copy(), fields, {}
        loose.pool = {clause: None for clause in self.pool if fields.isdisjoint(clause.reads)}
        return loose

    def offer(self, candidates: Iterable[Clause]) -> None:
        unknown = (clause for clause in candidates if clause not in self.pool and self.hidden.isdisjoint(clause.reads))
        self.pool |= {clause: None for clause in unknown if not self.samples.refutes(clause.violation)}

    def narrowed(self, clause: Clause) -> Clause | None:
        """A clause that the samples allow: this one, or this one without some values of an enum that it lists.

        `x not in (A, B)` takes in each member that the enum gains, whether or not that is true of it.
        """
        self.offer([clause])
        if clause in self.pool:
            return clause
        operands = clause.bad.operands if isinstance(clause.bad, ir.And) else (clause.bad,)
        options = []
        for at, literal in enumerate(operands):
            field, codes = mining.enum_test(literal) or (literal, ())

            def limited(*codes: int, at: int = at, field: ir.Expr = field) -> Clause:
                return Clause.never(clause.variables, and_(*operands[:at], ir.Among(field, codes), *operands[at + 1 :]))

            if kept := [code for code in codes if not self.samples.refutes(limited(code).violation)]:
                options.append((len(kept) / len(codes), limited(*kept)))
        self.offer(best := [found for _, found in sorted(options, key=lambda option: -option[0])[:1]])
        return next(iter(best), None)

    def drop_refuted(self) -> set[Clause]:
        fresh = [table for table in self.samples.tables if table not in self._consulted]
        self._consulted = self.samples.tables
        refuted = {clause for clause in self.pool if any(table.true(clause.violation, {}) for table in fresh)}
        self.pool = {clause: None for clause in self.pool if clause not in refuted}
        return refuted

    def exclude(self, claim: Clause | str, step: int, cause: Cause) -> Clause | None:
        split = cause.of_violation(claim.violation) if isinstance(claim, Clause) else cause.of_property(claim)
        return self.against(cause, split, lambda examples: self._breaks(claim, step, examples, split))

    def against(
        self, cause: Cause, split: Split, refutes: Callable[[Iterable[tuple[State, State]]], bool]
    ) -> Clause | None:
        """A new clause against the cause of a failure. None if `refutes` has met the failure in a sample instead."""
        whole = split[0] + split[1]
        own, others = (self._visible(part) for part in split)
        if self.samples.occurs(own + others):
            if refutes(self._examples(own + others, whole)):
                return None
            if self.hidden:
                raise NeedsFields(self._wanted(self.samples, split))
            others += self._visible([literal for literal in cause.everything(whole) if literal not in whole])
            if self.samples.occurs(own + others):
                # No clause tells it from a reachable state, so it has to be taken for one.
                state = self.samples.assume(cause.layout, cause.state)
                refutes([(state, state)])
                return None
        clause = mining.mine(self.samples, own, others)
        self.pool[clause] = None
        return clause

    def blame(self, state: State) -> Iterator[frozenset[Key]]:
        """For each change of hidden fields on the way to a sample, the latest first, the fields that rule it out."""
        while True:
            while origin := self.samples.origin[state]:
                state = origin[0]
            if state not in self._altered:
                return
            state, earlier, split = self._altered[state]
            yield self._wanted(earlier, split)

    def _wanted(self, samples: Samples, split: Split) -> frozenset[Key]:
        own, others = map(mining.literals, split)
        if samples.occurs(own + others):
            return self.hidden & frozenset().union(*map(reads, split[0] + split[1]))
        return self.hidden & mining.mine(samples, own, others, self.hidden).reads

    def _visible(self, literals: Sequence[ir.Expr]) -> list[Literal]:
        return mining.literals([literal for literal in literals if self.hidden.isdisjoint(reads(literal))])

    def _examples(self, visible: list[Literal], whole: Sequence[ir.Expr]) -> Iterator[tuple[State, State]]:
        """Samples that show the literals, each with a copy whose hidden fields are as the failure needs them."""
        hidden = [literal for literal in whole if not self.hidden.isdisjoint(reads(literal))]
        if hidden:
            yield from ((sample, sample) for _, sample in islice(self.samples.examples(mining.literals(whole)), 2))
        for names, sample in self.samples.examples(visible):
            state = bytearray(sample)
            for literal in hidden:
                match mining.value_test(literal):
                    case ir.Read(ir.Var(name), sort, field), codes if name in names:
                        offset = self.samples.problem.layout.base[sort, field] + names[name]
                        state[offset] = state[offset] if state[offset] in codes else min(codes)
            yield sample, bytes(state)

    def _breaks(self, claim: Clause | str, step: int, examples: Iterable[tuple[State, State]], split: Split) -> bool:
        """Whether the step really breaks the claim from one of these states. If so, that becomes a sample."""
        samples = self.samples
        for sample, state in islice(examples, TRIES):
            for transition in samples.transitions(state, step):
                assert transition.target is not None
                if isinstance(claim, str):
                    broken = claim in samples.broken_by(transition)
                else:
                    broken = self.violates(transition.target, claim)
                if broken:
                    if state not in samples.origin:
                        self._altered[state] = sample, samples.as_they_are(), split
                        samples.add(state, None)
                    samples.spread(SPREAD if state == sample else SPREAD // 10, samples.take(state, transition))
                    return True
        return False

    def violates(self, state: State, clause: Clause) -> bool:
        return bool(Table(self.samples.problem, [state], self.samples.bounded).true(clause.violation, {}))
