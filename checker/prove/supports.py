"""Has z3 check a rank part by part, in a world of fixed size, and remembers what each answer rested on.

So a change to the rank or to the clauses reopens only the questions that it bears on.
"""

from collections.abc import Iterator, Sequence, Set

from quiesce.checker.prove import smt
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.rank import Helper, Part, Rank
from quiesce.checker.prove.ranking_claims import Terms
from quiesce.checker.prove.smt import Term
from quiesce.checker.prove.solver import Solver

Premise = Part | Clause
"""That a step leaves an earlier part level, or that a clause is true before it."""
Question = tuple[Part | None, int]
"""Whether a step respects a part. With None, whether some step is due wherever nothing happens."""


class Supports:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.induction = terms, terms.induction
        self._solvers: dict[int, Solver] = {}
        self._found: dict[Question, frozenset[Premise]] = {}
        self._steps = [
            step
            for step, taken in enumerate(self.induction.moves)
            if smt.FALSE not in (taken.guard, terms.counts(step))
        ]

    def solver(self, step: int) -> Solver:
        if step not in self._solvers:
            self._solvers[step] = self.induction.solver(step, self.terms.counts(step))
        return self._solvers[step]

    def is_exact(self, helper: Helper) -> bool:
        """Whether the step can really be taken wherever it counts as due."""
        return self.solver(self.induction.still).check(self.terms.impossible(helper)) == "unsat"

    def _broken(self, question: Question) -> Term:
        part, step = question
        return smt.or_(*self.terms.effect(part, step)[1].values()) if part else smt.TRUE

    def _questions(self, part: Part | None) -> Iterator[Question]:
        steps = self._steps if part else [self.induction.still]
        return ((part, step) for step in steps if self._broken((part, step)) != smt.FALSE)

    def _ask(self, question: Question, premises: Sequence[Premise]) -> bool:
        step, terms = question[1], dict[Term, Premise]()
        for each in premises:
            term = self.induction.holds(each) if isinstance(each, Clause) else self.terms.effect(each, step)[0]
            terms.setdefault(term, each)
        answer = self.solver(step).check(self._broken(question), *terms)
        if answer == "unknown":
            raise Stuck(f"z3 ran out of time on the step {self.induction.moves[step].step.name}")
        if answer == "unsat":
            self._found[question] = frozenset(terms[term] for term in self.solver(step).core() if term in terms)
        return answer == "unsat"

    def failing_step(self, rank: Rank, clauses: Sequence[Clause]) -> int | None:
        """One that breaks the first part that any does. Its solver then holds the example."""
        given = set[Premise](clauses)
        for at, part in enumerate((*rank, None)):
            given.update(rank[:at][-1:])
            for question in self._questions(part):
                known = question in self._found and self._found[question] <= given
                if not known and not self._ask(question, (*rank[:at], *clauses)):
                    return question[1]
        return None

    def needed(self, rank: Rank, clauses: Sequence[Clause], kept: Set[Clause]) -> list[Clause]:
        """Of the clauses with which a rank has no failing step, those to be kept and those that it cannot spare."""
        parts = enumerate((*rank, None))
        questions = {question: rank[:at] for at, part in parts for question in self._questions(part)}
        for spare in [clause for clause in reversed(clauses) if clause not in kept]:
            others = [clause for clause in clauses if clause != spare]
            users = (question for question in questions if spare in self._found[question])
            if all(self._ask(question, (*questions[question], *others)) for question in users):
                clauses = others
        return list(clauses)
