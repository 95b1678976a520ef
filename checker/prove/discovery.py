"""Finds clauses that make some claims inductive, in a world of fixed size.

It works back from the claims. Each induction failure is excluded by a known clause, or by one mined from its cause.
As in Houdini, a clause that is refuted is dropped, and whatever rested on it is checked again.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

from quiesce.checker import ir
from quiesce.checker.explore.space import Action
from quiesce.checker.problem import Problem, State
from quiesce.checker.prove import mining
from quiesce.checker.prove.causes import Cause
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.encoding import Key
from quiesce.checker.prove.guessing import Guesses
from quiesce.checker.prove.induction import Induction
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.solver import Solver
from quiesce.checker.prove.tables import Literal

Progress = Callable[[str], None]
Claim = Clause | str
"""A clause, or the name of a safety property."""
FIRST_SPREAD = 12_000
NOT_INDUCTIVE = "no clause that was tried makes it inductive"


@dataclass(frozen=True)
class Failure:
    """From `state`, the action breaks the claim."""

    problem: Problem
    bounded: bool
    claim: Claim
    state: State
    action: Action
    path: tuple[Action, ...] | None = None
    """How the state is reached, if that is known."""
    cause: Sequence[ir.Expr] | None = None
    """What matters about the state, where the claim is only words."""


class Stuck(Exception):
    """No proof was found. `why` completes "unknown, because"."""

    def __init__(self, why: str, failure: Failure | None = None) -> None:
        self.why, self.failure = why, failure
        self.holds_in: tuple[str, ...] = ()
        """The scopes that were then searched whole."""


class Discovery:
    """What it learns for one claim serves the next."""

    def __init__(self, induction: Induction, progress: Progress = lambda text: None) -> None:
        self.induction, self.progress = induction, progress
        self.problem, self.bounded = induction.encoding.problem, induction.encoding.scope is not None
        progress("sampling reachable states")
        samples = Samples(self.problem, self.bounded)
        samples.spread(FIRST_SPREAD)
        self.guesses = Guesses(samples)
        self.shapes = list(mining.shapes(self.problem.model))
        self._support: dict[Claim, dict[int, list[Clause]]] = {}
        """For a claim and a step that keeps it, the clauses that this takes."""
        self._failures: dict[Claim, Failure] = {}
        self._solvers: dict[int, Solver] = {}

    @property
    def samples(self) -> Samples:
        return self.guesses.samples

    def ignoring(self, fields: frozenset[Key]) -> Discovery:
        """A search for clauses that do not mention these fields. It leaves this one as it is."""
        loose = copy(self)
        loose.guesses, loose._support, loose._failures = self.guesses.ignoring(fields), {}, {}
        return loose

    def solve(self, goals: Sequence[Claim], deadline: float, start: Sequence[Clause] = ()) -> list[Clause]:
        """Clauses with none to spare, the goals among them. `start` is tried first. Raises Stuck."""
        start = [*self.shapes, *start]
        self.guesses.offer([*start, *(goal for goal in goals if isinstance(goal, Clause))])
        while True:
            for goal in goals:
                self._give_up_if_refuted(goal)
            needed = self._needed(goals)
            if (unproved := next(self._open(needed), None)) is None:
                return self._shrunk(goals)
            clauses = [claim for claim in needed if isinstance(claim, Clause)]
            met = sum(len(self._support.get(claim, ())) for claim in needed)
            self.progress(f"{len(clauses)} clauses, {met} obligations met, {len(self.samples.origin):,} sample states")
            assumed = list(dict.fromkeys([*clauses, *(clause for clause in start if clause in self.guesses.pool)]))
            self._settle(*unproved, assumed, deadline)

    def mended(self, clauses: Sequence[Clause], deadline: float) -> list[Clause]:
        """As much as can be proved of an invariant that may be out of date, with what that takes. Raises Stuck."""
        while True:
            clauses = [found for clause in clauses if (found := self.guesses.narrowed(clause))]
            try:
                return self.solve(clauses, deadline, clauses)
            except Stuck:
                if all(clause in self.guesses.pool for clause in clauses):
                    raise

    def witness(self, solver: Solver, step: int) -> tuple[State, Action]:
        """What a solver for this step has just found."""
        taken = self.induction.moves[step]
        return solver.state(), Action(step, solver.values(taken.arguments, [p.type for p in taken.step.parameters]))

    def known_against(self, solver: Solver, assumed: Sequence[Clause]) -> Clause | None:
        """A candidate that rules out what the solver has just found."""
        tried = set(assumed)
        known = {self.induction.holds(clause): clause for clause in self.guesses.pool if clause not in tried}
        return next((known[term] for term in solver.false(known)), None)

    def _give_up_if_refuted(self, goal: Claim) -> None:
        samples = self.samples
        if isinstance(goal, str):
            origin = samples.breaking.get(goal)
        elif goal not in self.guesses.pool:
            _, state = next(samples.examples([Literal(goal.violation)]))
            while (origin := samples.origin[state]) and self.guesses.violates(origin[0], goal):
                state = origin[0]
            if origin is None:
                raise Stuck(NOT_INDUCTIVE, self._failures.get(goal))
        else:
            return
        if origin:
            path = samples.path(origin[0])
            failure = Failure(samples.problem, self.bounded, goal, *origin, None if path is None else tuple(path))
            raise Stuck(NOT_INDUCTIVE if path is None else "it is false", failure)

    def _needed(self, goals: Sequence[Claim]) -> list[Claim]:
        """The goals, and what they rest on, nearest first."""
        needed, seen = list(goals), set(goals)
        for claim in needed:
            for clauses in self._support.get(claim, {}).values():
                needed += (clause for clause in clauses if clause not in seen)
                seen.update(clauses)
        return needed

    def _open(self, needed: Sequence[Claim]) -> Iterator[tuple[Claim, list[int]]]:
        for claim in needed:
            met = self._support.setdefault(claim, {})
            steps = (step for step in range(len(self.induction.moves)) if step not in met)
            if unmet := [step for step in steps if self.induction.touches(step, claim)]:
                yield claim, unmet

    def _check(self, claim: Claim, step: int, clauses: Sequence[Clause]) -> list[Clause] | None:
        """The clauses by which the step keeps the claim, or None if it does not."""
        if step not in self._solvers:
            self._solvers[step] = self.induction.solver(step)
        solver, terms = self._solvers[step], {self.induction.holds(clause): clause for clause in clauses}
        answer = solver.check(self.induction.breaks(step, claim), *terms)
        if answer == "unknown":
            raise Stuck(f"z3 ran out of time on the step {self.induction.moves[step].step.name}")
        core = solver.core() if answer == "unsat" else None
        return None if core is None else [clause for term, clause in terms.items() if term in core]

    def _settle(self, claim: Claim, steps: list[int], assumed: list[Clause], deadline: float) -> None:
        """Find support for the claim at each step, unless a new sample first refutes it."""
        for step in steps:
            support = self._check(claim, step, [claim] if isinstance(claim, Clause) else [])
            while support is None and (support := self._check(claim, step, assumed)) is None:
                if (clause := self._exclude(claim, step, assumed, deadline)) is None:
                    self._drop_refuted()
                    return
                assumed.append(clause)
            self._support[claim][step] = support

    def _exclude(self, claim: Claim, step: int, assumed: Sequence[Clause], deadline: float) -> Clause | None:
        state, action = self.witness(solver := self._solvers[step], step)
        failure = self._failures[claim] = Failure(self.problem, self.bounded, claim, state, action)
        if time.process_time() > deadline:
            raise Stuck("the search for an invariant ran out of time", failure)
        if known := self.known_against(solver, assumed):
            return known
        cause = Cause(self.problem, self.bounded, state, self.induction.moves[step].step, action.arguments)
        return self.guesses.exclude(claim, step, cause)

    def _drop_refuted(self) -> None:
        refuted = self.guesses.drop_refuted()
        self._support = {
            claim: {step: clauses for step, clauses in met.items() if refuted.isdisjoint(clauses)}
            for claim, met in self._support.items()
            if claim not in refuted
        }

    def _shrunk(self, goals: Sequence[Claim]) -> list[Clause]:
        needed = self._needed(goals)
        for spare in needed[len(goals) :][::-1]:
            if spare not in needed:
                continue
            self.progress(f"shrinking {len(needed)} clauses")
            rest = [claim for claim in needed if isinstance(claim, Clause) and claim != spare]
            users = [(c, s) for c in needed if c != spare for s, used in self._support[c].items() if spare in used]
            for claim, step in users:
                if (support := self._check(claim, step, rest)) is None:
                    break
                self._support[claim][step] = support
            needed = self._needed(goals)
        return [claim for claim in needed if isinstance(claim, Clause)]
