"""Reachable states, against which a guess at a clause is tried before the solver is asked."""

from __future__ import annotations

import heapq
import random
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import accumulate

from quiesce.checker import ir
from quiesce.checker.explore.space import Action
from quiesce.checker.problem import Layout, Problem, State, values_of
from quiesce.checker.prove.tables import Literal, Table
from quiesce.checker.stepper import Stepper, Transition


def _ranges(problem: Problem) -> Iterator[int]:
    """How many values each byte of a state can take."""
    sizes = problem.scope.sizes
    for sort in problem.model.sorts.values():
        for type_ in (ir.BOOL, *(field.type for field in sort.fields.values())):
            yield from [sizes[type_.sort] + 1 if isinstance(type_, ir.RefType) else len(values_of(type_))] * sizes[
                sort.name
            ]
    yield from (budget.count + 1 for budget in problem.scope.budgets)


class Samples:
    """They grow by a search for variety, and by each state that refutes a guess."""

    RECENT = 4000

    def __init__(self, problem: Problem, bounded: bool) -> None:
        spare = {sort: size + 1 for sort, size in problem.scope.sizes.items()}
        problem = problem if bounded else replace(problem, scope=replace(problem.scope, sizes=spare))
        self.problem, self.bounded = problem, bounded
        """Outside a scope it has a spare slot of each sort, which only a step that refutes a guess may fill."""
        self._spare = (
            0 if bounded else sum(1 << 8 * (problem.layout.base[s, Layout.USED] + n) for s, n in spare.items())
        )
        self.stepper = Stepper(problem, budgeted=bounded)
        self.origin: dict[State, tuple[State, Action] | None] = {problem.layout.initial: None}
        """How each state was reached. None marks the initial state, and those that were only assumed."""
        self.breaking: dict[str, tuple[State, Action]] = {}
        """For a property, the first transition seen to break it."""
        self._random = random.Random(0)
        self._numbers = list(accumulate(_ranges(problem), initial=0))
        """Where the numbers of each byte's values start, among those of the whole state."""
        self._settled: list[Table] = []
        self._recent = [problem.layout.initial]
        self._tables: list[Table] | None = None

    def copy(self) -> Samples:
        other = copy(self)
        other.origin, other.breaking = dict(self.origin), dict(self.breaking)
        other._settled, other._recent = list(self._settled), list(self._recent)
        return other

    def as_they_are(self) -> Samples:
        """A view that later samples leave alone. It can only be asked what occurs."""
        view = copy(self)
        view._tables = self.tables
        return view

    @property
    def tables(self) -> list[Table]:
        if self._tables is None:
            states = list(self._recent)
            settling = len(states) > self.RECENT
            while settling and self._settled and len(self._settled[-1].states) < 3 * len(states):
                states[:0] = self._settled.pop().states
            self._tables = [*self._settled, Table(self.problem, states, self.bounded)]
            if settling:
                self._settled, self._recent = list(self._tables), []
        return self._tables

    def transitions(self, state: State, step: int) -> list[Transition]:
        found: list[Transition] = []
        self.stepper.steps[step](state, found.append)
        return [transition for transition in found if transition.target is not None]

    def add(self, state: State, origin: tuple[State, Action] | None) -> None:
        if state not in self.origin:
            self.origin[state] = origin
            self._recent.append(state)
            self._tables = None

    def embedded(self, layout: Layout, state: State) -> State:
        """A state of a smaller world, as one of this."""
        mine = self.problem.layout
        cells = bytearray(mine.spent) + state[layout.spent :]
        for key, base in layout.base.items():
            size = layout.sizes[key[0]]
            cells[mine.base[key] + 1 : mine.base[key] + 1 + size] = state[base + 1 : base + 1 + size]
        return bytes(cells)

    def assume(self, layout: Layout, state: State) -> State:
        """Take a state for reachable."""
        self.add(state := self.embedded(layout, state), None)
        return state

    def broken_by(self, transition: Transition) -> list[str]:
        return [name for at, name in enumerate(self.problem.model.properties) if transition.broken >> at & 1]

    def take(self, state: State, transition: Transition) -> State:
        assert transition.target is not None
        origin = state, Action(transition.step, transition.arguments)
        for name in self.broken_by(transition) if transition.broken else ():
            self.breaking.setdefault(name, origin)
        self.add(transition.target, origin)
        return transition.target

    def path(self, state: State) -> list[Action] | None:
        """From the initial state, or None if it leads back to one that was only assumed."""
        actions = []
        while origin := self.origin[state]:
            state, action = origin
            actions.append(action)
        return actions[::-1] if state == self.problem.layout.initial else None

    def spread(self, expansions: int, start: State | None = None) -> None:
        """Expand first the states that show the most pairs of values not yet seen together, from `start` on.

        Clauses are short, so such states refute the most of them. This also goes deep, where breadth-first cannot.
        """
        start = start or self.problem.layout.initial
        numbers = self._numbers
        met = dict[int, int]()
        visited = {start}
        pending = [(0, 0.0, start, sum(1 << numbers[offset] + code for offset, code in enumerate(start)))]
        while pending and (expansions := expansions - 1) >= 0:
            _, _, state, features = heapq.heappop(pending)
            number = int.from_bytes(state, "little")
            for transition in self.stepper.successors(state):
                target = transition.target
                if target is None or (target in visited and not transition.broken):
                    continue
                difference, theirs, gained, novelty = number ^ int.from_bytes(target, "little"), features, [], 0
                if difference & self._spare:
                    continue
                visited.add(self.take(state, transition))
                while difference:
                    offset = (difference.bit_length() - 1) >> 3
                    difference &= (1 << 8 * offset) - 1
                    gained.append(numbers[offset] + target[offset])
                    theirs ^= 1 << numbers[offset] + state[offset] | 1 << gained[-1]
                for feature in gained:
                    known = met.get(feature, 0)
                    novelty += (theirs & ~known).bit_count()
                    met[feature] = known | theirs
                heapq.heappush(pending, (-novelty, self._random.random(), target, theirs))

    def extend(self, state: State, transitions: Sequence[Transition]) -> list[State]:
        """Add the states that follow a sample, and return those that are new."""
        fresh = (t for t in transitions if t.target is not None and t.target not in self.origin)
        return [self.take(state, t) for t in fresh if not int.from_bytes(t.target or b"", "little") & self._spare]

    def occurs(self, literals: Sequence[Literal]) -> bool:
        return any(next(table.matches(literals), None) for table in self.tables)

    def examples(self, literals: Sequence[Literal]) -> Iterator[tuple[dict[str, int], State]]:
        """A few states for each choice of entities with which the literals occur."""
        for table in self.tables:
            for names, rows in table.matches(literals):
                for row in {(rows & -rows).bit_length(), rows.bit_length()}:
                    yield names, table.states[row - 1]

    def refutes(self, violation: ir.Expr) -> bool:
        return any(table.true(violation, {}) for table in self.tables)
