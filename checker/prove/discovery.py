"""Finds clauses that make some claims inductive, in a world of fixed size.

It works back from the claims. Each induction failure is excluded by a known clause, or by one mined from its cause.
As in Houdini, a clause that is refuted is dropped, and whatever rested on it is checked again.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from quiesce.checker.explore.space import Action
from quiesce.checker.problem import Problem, State
from quiesce.checker.prove import mining
from quiesce.checker.prove.causes import Cause
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.induction import Claim, Induction
from quiesce.checker.prove.samples import Literal, Samples, Table
from quiesce.checker.prove.solver import Solver

Progress = Callable[[str], None]
FIRST_WALK = 20_000
LATER_WALK = 240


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


class Stuck(Exception):
    """No proof was found. `why` completes "unknown, because"."""

    def __init__(self, why: str, failure: Failure | None = None) -> None:
        self.why, self.failure = why, failure


class Discovery:
    """What it learns for one claim serves the next."""

    def __init__(self, induction: Induction, progress: Progress = lambda text: None) -> None:
        self.induction, self.progress = induction, progress
        self.problem, self.bounded = induction.encoding.problem, induction.encoding.scope is not None
        self.samples = Samples(self.problem, self.bounded)
        self.pool: dict[Clause, None] = {}
        """The candidates that nothing has refuted, in order of preference."""
        self.support: dict[Claim, dict[int, list[Clause]]] = {}
        """For a claim and a step that keeps it, the clauses that this takes."""
        self.failures: dict[Claim, Failure] = {}
        self._solvers: dict[int, Solver] = {}
        self._walked = False
        self._consulted: list[Table] = []

    def offer(self, candidates: Iterable[Clause]) -> None:
        self.pool |= {clause: None for clause in candidates if not self.samples.refutes(clause.violation)}

    def solve(self, goals: Sequence[Claim], deadline: float, start: Sequence[Clause] = ()) -> list[Clause]:
        """Clauses with none to spare, the goals among them. `start` is tried first. Raises Stuck."""
        self.offer([*start, *(goal for goal in goals if isinstance(goal, Clause))])
        while True:
            self._give_up_on_refuted(goals)
            needed = self._needed(goals)
            unproved = next(self._open(needed), None)
            if unproved is None:
                return self._shrunk(goals)
            if time.monotonic() > deadline:
                raise Stuck(
                    "the search for an invariant ran out of time", self.failures.get(unproved[0]) or self._any(goals)
                )
            clauses = [claim for claim in needed if isinstance(claim, Clause)]
            done = sum(len(self.support.get(claim, ())) for claim in needed)
            self.progress(f"{len(clauses)} clauses, {done} obligations met, {len(self.samples.origin):,} sample states")
            self._settle(
                *unproved, list(dict.fromkeys([*clauses, *(clause for clause in start if clause in self.pool)]))
            )

    def _any(self, goals: Sequence[Claim]) -> Failure | None:
        return next((self.failures[goal] for goal in goals if goal in self.failures), None)

    def _give_up_on_refuted(self, goals: Sequence[Claim]) -> None:
        for goal in goals:
            if isinstance(goal, str) and goal in self.samples.breaking:
                state, action = self.samples.breaking[goal]
            elif isinstance(goal, Clause) and goal not in self.pool:
                state = next(self.samples.examples([Literal(goal.violation)]))
                while (origin := self.samples.origin[state]) and self._violates(origin[0], goal):
                    state = origin[0]
                if origin is None:
                    raise Stuck("no clause that was tried makes it inductive", self.failures.get(goal))
                state, action = origin
            else:
                continue
            if (path := self.samples.path(state)) is None:
                raise Stuck(
                    "no clause that was tried makes it inductive",
                    Failure(self.problem, self.bounded, goal, state, action),
                )
            raise Stuck("it is false", Failure(self.problem, self.bounded, goal, state, action, tuple(path)))

    def _violates(self, state: State, clause: Clause) -> bool:
        return bool(Table(self.problem, [state], self.bounded).true(clause.violation, {}))

    def _needed(self, goals: Sequence[Claim]) -> list[Claim]:
        """The goals, and what they rest on, nearest first."""
        needed, seen = list(goals), set(goals)
        for claim in needed:
            for clauses in self.support.get(claim, {}).values():
                needed += (clause for clause in clauses if clause not in seen)
                seen.update(clauses)
        return needed

    def _open(self, needed: Sequence[Claim]) -> Iterator[tuple[Claim, list[int]]]:
        for claim in needed:
            met = self.support.setdefault(claim, {})
            if steps := [
                s for s in range(len(self.induction.moves)) if s not in met and self.induction.touches(s, claim)
            ]:
                yield claim, steps

    def _check(self, claim: Claim, step: int, clauses: Sequence[Clause]) -> list[Clause] | None:
        """The clauses by which the step keeps the claim, or None if it does not."""
        if step not in self._solvers:
            self._solvers[step] = self.induction.solver(step)
        solver, terms = self._solvers[step], {self.induction.holds(clause): clause for clause in clauses}
        answer = solver.check(self.induction.breaks(step, claim), *terms)
        if answer == "unknown":
            raise Stuck(f"z3 ran out of time on the step {self.induction.moves[step].step.name}", None)
        core = solver.core() if answer == "unsat" else None
        return None if core is None else [clause for term, clause in terms.items() if term in core]

    def _settle(self, claim: Claim, steps: list[int], clauses: list[Clause]) -> None:
        """Find support for the claim at each step, unless a new sample first refutes something."""
        own = [claim] if isinstance(claim, Clause) else []
        for step in steps:
            support = self._check(claim, step, own)
            while support is None and (support := self._check(claim, step, clauses)) is None:
                if (clause := self._exclude(claim, step, clauses)) is None:
                    return
                clauses.append(clause)
            self.support[claim][step] = support

    def _exclude(self, claim: Claim, step: int, assumed: Sequence[Clause]) -> Clause | None:
        """A clause that rules out the solver's counterexample. None if the samples grew instead."""
        solver, taken = self._solvers[step], self.induction.moves[step]
        state = solver.state()
        action = Action(step, solver.values(taken.arguments, [p.type for p in taken.step.parameters]))
        self.failures[claim] = Failure(self.problem, self.bounded, claim, state, action)
        if not self._walked:
            self._walked = True
            self.progress("sampling reachable states")
            self.samples.walk(FIRST_WALK)
            return self._drop_refuted()
        tried = set(assumed)
        known = {self.induction.holds(clause): clause for clause in self.pool if clause not in tried}
        cause = Cause(self.problem, self.bounded, state, taken.step, action.arguments)
        if (term := next(solver.false(known), None)) is not None:
            return known[term]
        split = cause.of_violation(claim.violation) if isinstance(claim, Clause) else cause.of_property(claim)
        own, others = map(mining.literals, split)
        if self.samples.occurs(own + others):
            if self._refute(claim, step, self.samples.examples(own + others)):
                return self._drop_refuted()
            others += mining.literals(
                [literal for literal in cause.everything() if literal not in (*split[0], *split[1])]
            )
            if self.samples.occurs(own + others):
                # No clause tells it from a reachable state, so it has to be taken for one.
                self.samples.add(state, None)
                self._refute(claim, step, [state])
                return self._drop_refuted()
        clause = mining.mine(self.samples, own, others)
        self.pool[clause] = None
        return clause

    def _refute(self, claim: Claim, step: int, states: Iterable[State]) -> bool:
        """Whether the step really breaks the claim from one of these samples."""
        for state in list(islice(states, 8)):
            for transition in self.samples.transitions(state, step):
                assert transition.target is not None
                if isinstance(claim, str):
                    self.samples.take(state, transition)
                    if claim in self.samples.breaking:
                        return True
                elif self._violates(transition.target, claim):
                    self.samples.walk(LATER_WALK, self.samples.take(state, transition))
                    return True
        return False

    def _drop_refuted(self) -> None:
        fresh = [table for table in self.samples.tables if table not in self._consulted]
        self._consulted = self.samples.tables
        refuted = {clause for clause in self.pool if any(table.true(clause.violation, {}) for table in fresh)}
        for clause in refuted:
            del self.pool[clause]
            self.support.pop(clause, None)
        for claim, met in self.support.items():
            self.support[claim] = {step: clauses for step, clauses in met.items() if refuted.isdisjoint(clauses)}

    def _shrunk(self, goals: Sequence[Claim]) -> list[Clause]:
        needed = self._needed(goals)
        for spare in needed[: len(goals) - 1 : -1]:
            if spare not in needed:
                continue
            self.progress(f"shrinking {len(needed)} clauses")
            rest = [claim for claim in needed if isinstance(claim, Clause) and claim != spare]
            users = [(c, s) for c in needed if c != spare for s, used in self.support[c].items() if spare in used]
            for claim, step in users:
                if (support := self._check(claim, step, rest)) is None:
                    break
                self.support[claim][step] = support
            needed = self._needed(goals)
        return [claim for claim in needed if isinstance(claim, Clause)]
