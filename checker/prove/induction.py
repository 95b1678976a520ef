"""The obligations of an inductive proof, and their check."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from threading import Event
from typing import Protocol

from quiesce.checker import ir
from quiesce.checker.language import Fair, Party
from quiesce.checker.prove import smt
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.encoding import Encoding
from quiesce.checker.prove.moves import Move, move
from quiesce.checker.prove.smt import Term
from quiesce.checker.prove.solver import QUERY_SECONDS, Answer, Session, Solver


class StepClaim(Protocol):
    """Something of the prover's own that every step must respect."""

    @property
    def text(self) -> str: ...
    def failure(self, induction: Induction, step: int) -> Term: ...


Property = StepClaim | str
"""A string is the name of a safety property."""
Claim = Clause | Property
STILL = ir.Step(
    "any-state", "No step is taken.", Party("nobody"), Fair.NO, (), (), ir.Location(__file__, 1), lambda: None
)
"""It comes after a model's own steps, and stands for the claims about a mere state."""
MANY = 2000
"""With this many questions for z3, a second thread repays what it takes to read the encoding again."""


def step_at(model: ir.Model, index: int) -> ir.Step:
    return model.steps[index] if index < len(model.steps) else STILL


@dataclass(frozen=True)
class Unmet:
    """An obligation that z3 refuted, or could not decide."""

    step: int | None
    """None for the initial state."""
    claim: Claim
    answer: Answer


class Induction:
    """One encoding of a model under a contract. Proofs of different claims can share it."""

    def __init__(self, encoding: Encoding, seconds: float = QUERY_SECONDS) -> None:
        self.encoding, self.session, self.seconds = encoding, Session(encoding), seconds
        self.moves: list[Move] = [move(encoding, step) for step in (*encoding.model.steps, STILL)]
        self.still = len(encoding.model.steps)
        self._terms: dict[tuple[Clause, tuple[str, ...]], Term] = {}

    def holds(self, clause: Clause, step: int | None = None) -> Term:
        """Before any step, or after one."""
        state = self.encoding.before if step is None else self.moves[step].after
        key = clause, tuple(state[part] for part in clause.reads)
        if key not in self._terms:
            self._terms[key] = self.encoding.always(clause.predicate, state)
        return self._terms[key]

    def touches(self, step: int, claim: Claim) -> bool:
        """If not, the step keeps the claim for want of any way to break it."""
        taken = self.moves[step]
        if taken.guard == smt.FALSE:
            return False
        if isinstance(claim, Clause):
            return not taken.writes.isdisjoint(claim.reads)
        return self.breaks(step, claim) != smt.FALSE

    def breaks(self, step: int, claim: Claim) -> Term:
        if isinstance(claim, Clause):
            return smt.not_(self.holds(claim, step))
        return self.moves[step].broken.get(claim, smt.FALSE) if isinstance(claim, str) else claim.failure(self, step)

    def solver(self, step: int, *facts: Term) -> Solver:
        taken = self.moves[step]
        return Solver(self.session, taken.given, taken.guard, *facts, seconds=self.seconds)

    def count(self, claims: Sequence[Claim]) -> tuple[int, int]:
        """How many obligations there are, and how many of them need no solver."""
        pairs = [self.touches(step, claim) for step in range(self.still) for claim in claims]
        pairs += filter(None, (self.touches(self.still, claim) for claim in claims))
        return 1 + len(pairs), pairs.count(False)

    def false_at_first(self, clauses: Sequence[Clause]) -> Iterator[Unmet]:
        solver = Solver(self.session, self.encoding.initial, seconds=self.seconds)
        for clause in clauses:
            if (answer := solver.check_once(smt.not_(self.holds(clause)))) != "unsat":
                yield Unmet(None, clause, answer)

    def unmet(
        self, clauses: Sequence[Clause], properties: Sequence[Property] = (), seconds: float | None = None
    ) -> Iterator[Unmet]:
        """If there is none, the clauses are true of every reachable state, and no step breaks the properties.

        Of a large proof, only those of the first step that has any.
        """
        yield from self.false_at_first(clauses)
        assumed = [self.holds(clause) for clause in clauses]
        every: list[Claim] = [*properties, *clauses]
        steps = range(len(self.moves))
        failures = [{c: self.breaks(step, c) for c in every if self.touches(step, c)} for step in steps]
        stopped = Event()

        def check(session: Session, step: int) -> Iterator[Unmet]:
            facts, limit = (self.moves[step].given, self.moves[step].guard, *assumed), seconds or self.seconds
            solver = Solver(session, *facts, seconds=limit)
            for claim, failure in takewhile(lambda _: not stopped.is_set(), failures[step].items()):
                answer = solver.check_once(failure)
                if answer == "unknown":  # With quantifiers, a fresh start often goes another way.
                    answer = Solver(session, *facts, failure, seconds=limit, seed=1).check()
                if answer != "unsat":
                    yield Unmet(step, claim, answer)

        busy = [step for step in steps if failures[step]]
        if sum(map(len, failures)) < MANY:
            yield from (unmet for step in busy for unmet in check(self.session, step))
            return
        # z3 lets go of the interpreter's lock. Each thread has its own context and steps, so every run is the same.
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
            lanes, loads, jobs = ((one, self.session), (other, Session(self.encoding))), [0, 0], []
            for step in busy:
                lane = loads.index(min(loads))
                loads[lane] += len(failures[step])
                pool, session = lanes[lane]
                jobs.append(pool.submit(list, check(session, step)))
            try:
                found = next(filter(None, (job.result() for job in jobs)), [])
            finally:
                stopped.set()
        yield from found

    def scripts(self, clauses: Sequence[Clause], properties: Sequence[Property] = ()) -> Iterator[tuple[str, str]]:
        """The same obligations as SMT-LIB, by name: the initial state, and each step. None is left out as trivial."""
        encoding, every = self.encoding, list[Claim]((*properties, *clauses))
        assumed = {clause.text: self.holds(clause) for clause in clauses}
        false = {text: smt.not_(term) for text, term in assumed.items()}
        yield "initial-state", encoding.script("The initial state", {"nothing exists": encoding.initial}, false)
        for step, taken in enumerate(self.moves):
            if step == self.still and not any(self.touches(step, claim) for claim in every):
                return
            given = {"the arguments": taken.given, "the step happens": taken.guard}
            claims = {c if isinstance(c, str) else c.text: self.breaks(step, c) for c in every}
            yield taken.step.name, encoding.script(f"The step {taken.step.name}", assumed | given, claims)
