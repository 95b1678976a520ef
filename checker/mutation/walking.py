"""The cheapest way to every kind of state."""

from collections.abc import Hashable, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from quiesce.checker.mutation.machine import Machine, Result
from quiesce.checker.mutation.mutants import Mutant
from quiesce.checker.problem import State

Path = tuple[int, ...]
"""Moves, from the first state."""


class Edge(NamedTuple):
    move: int
    result: Result
    hits: tuple[Mutant, ...]
    """Its way through its step."""
    reads: int


class Kind(NamedTuple):
    cost: int
    path: Path
    state: State


class Graph:
    """The original's transitions, worked out as they are needed."""

    def __init__(self, machine: Machine, initial: State) -> None:
        self.machine, self.initial = machine, initial
        self._edges: dict[State, dict[int, Edge]] = {}
        self._ways: dict[tuple[Mutant, ...], tuple[tuple[Mutant, ...], int]] = {}
        self._bits: dict[tuple[int, ...], int] = {}
        self._values: dict[State, int] = {}
        self._of_row = cache(self._bits_of_row)

    def leaving(self, state: State) -> dict[int, Edge]:
        if (edges := self._edges.get(state)) is None:
            edges = self._edges[state] = {}
            for move, result, hits in self.machine.traces(state):
                if hits not in self._ways:
                    self._ways[hits] = hits, self.machine.reads(hits)
                edges[move] = Edge(move, result, *self._ways[hits])
        return edges

    def walk(self, path: Path) -> Iterator[tuple[State, Edge]]:
        """Each edge of a path that it allows, with the state that the edge leaves."""
        state = self.initial
        for move in path:
            edge = self.leaving(state)[move]
            yield state, edge
            state = edge.result.target

    def allows(self, path: Path) -> bool:
        state = self.initial
        for move in path:
            if move not in self.leaving(state):
                return False
            state = self.leaving(state)[move].result.target
        return True

    def values(self, state: State) -> int:
        """Each value of each cell is one bit."""
        if state not in self._values:
            self._values[state] = sum(self._of_row(at, state[row]) for at, row in enumerate(self.machine.rows))
        return self._values[state]

    def _bits_of_row(self, at: int, row: bytes) -> int:
        return sum(self._bits.setdefault((at, *cell), 1 << len(self._bits)) for cell in enumerate(row))

    def kinds(self, by_rows_up_to: int) -> Iterator[Kind]:
        """Cheapest first. A state is of a new kind if a new way through a step leads to it, or if a field and a row
        have values that they have not had together. Beyond a cost, it must be two fields."""
        order, rows, beside = count(), self.machine.rows, dict[Hashable, int]()
        queue = [(0, next(order), Path(), self.initial, self.initial, tuple[Mutant, ...]())]
        done, taken = set[State](), set[tuple[Mutant, ...]]()
        while queue:
            cost, _, path, state, parent, hits = heappop(queue)
            if state in done:
                continue
            done.add(state)
            values, whole = self.values(state), [(at, state[row]) for at, row in enumerate(rows)]
            parts = whole if cost <= by_rows_up_to else _bits(values & ~self.values(parent))
            if hits in taken and all(values & beside.get(part, 0) == values for part in parts):
                continue
            taken.add(hits)
            for part in (*whole, *_bits(values)):
                beside[part] = beside.get(part, 0) | values
            yield Kind(cost, path, state)
            for move, (target, _), way, _ in self.leaving(state).values():
                if target not in done:
                    further = cost + self.machine.moves[move].cost
                    heappush(queue, (further, next(order), (*path, move), target, state, way))


def _bits(values: int) -> Iterator[int]:
    while values:
        yield (lowest := values & -values)
        values ^= lowest
