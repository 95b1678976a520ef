"""The arrays that a search fills, and how they grow within its limits."""

from collections import defaultdict

import numpy as np

from quiesce.checker.compiled import table
from quiesce.checker.compiled.batch import Batch
from quiesce.checker.compiled.jit import Array
from quiesce.checker.compiled.labels import MAX_LABELS, SOURCE_BITS, too_large
from quiesce.checker.compiled.program import Program
from quiesce.checker.compiled.steps import BATCH, OVERFLOW, TAKEN, TRIGGERED
from quiesce.checker.explore.space import Request

MAX_STATES = 1 << 30
MAX_LOAD = 0.75
ANALYSIS_BYTES = 24
"""For each state, what the search for fair cycles and the sets of nodes take afterwards."""


class Store:
    """States are numbered as they are found. Those below `expanded` have had all their successors added."""

    def __init__(self, program: Program, request: Request) -> None:
        width, self._program = program.packing.words, program
        self.width, self.request, self._kernels = width, request, table.kernels(width)
        self.rows, self.parents = np.zeros(width, np.uint64), np.zeros(1, np.uint32)
        self.arrivals = np.zeros(1, np.uint16)
        """The class of the transition from each state's parent."""
        self.better = np.zeros(1, np.uint32)
        """Where states can dominate each other, the last found that is or dominates each."""
        self.offsets, self.targets, self.labels = np.zeros(1, np.uint32), np.zeros(0, np.uint32), np.zeros(0, np.uint16)
        """The edges of node n are those from offsets[n] up to offsets[n + 1]."""
        self.meanings = np.arange(MAX_LABELS, dtype=np.uint64)
        self.totals = np.array([1, 0, program.classes.count], np.uint64)
        self.taken = np.zeros(len(program.narrowed.problem.model.steps), np.uint64)
        self.breaches: dict[int, bytearray] = defaultdict(bytearray)
        """The sources of breaking transitions, as 32-bit numbers, by their notes without the source."""
        self.expanded = self.triggered = self._breach_bytes = 0
        self.overflow: int | None = None
        self._table, self._lookup = np.zeros(0, np.uint32), np.zeros(MAX_LABELS, np.uint16)

    @property
    def states(self) -> int:
        return int(self.totals[table.STATES])

    @property
    def transitions(self) -> int:
        return int(self.taken.sum())

    def block(self, first: int, count: int) -> Array:
        return self.rows[first * self.width : (first + count) * self.width]

    def reserve(self, batch: Batch) -> None:
        """Make room for a batch, or raise MemoryError. It moves the arrays, so nothing else may be reading them."""
        states, edges = self.states + batch.written, int(self.totals[table.EDGES]) + batch.written
        slots = max(len(self._table), 1 << 12)
        while states > slots * MAX_LOAD:
            slots *= 4 if slots < 1 << 20 else 2
        wanted: list[tuple[Array, int]] = [(self.rows, states * self.width)]
        wanted += [(self.parents, states), (self.arrivals, states)]
        if len(self._program.ordered):
            wanted.append((self.better, states))
        if self.request.graph:
            wanted += [(self.offsets, states + 1), (self.targets, edges), (self.labels, edges)]
        grown = [(array, len(array) if len(array) >= length else length + length // 16) for array, length in wanted]
        size = sum(array.itemsize * length for array, length in grown) + self._breach_bytes
        size += max(4 * slots, ANALYSIS_BYTES * states * self.request.graph)
        if size > self.request.max_memory or states > MAX_STATES or edges >= table.NOWHERE:
            raise MemoryError
        for array, length in grown:
            if length > len(array):
                array.resize(length, refcheck=False)
        if slots > len(self._table):
            self.drop_table()
            self._table = np.zeros(slots, np.uint32)
            self._kernels.call("rehash", self.rows, self.states, self._table, slots - 1, self._program.compared)

    def drop_table(self) -> None:
        self._table = np.zeros(0, np.uint32)

    def undominated(self) -> Array:
        """After a whole search, turn every edge to an undominated state, and list those."""
        nodes = np.arange(self.states, dtype=np.uint32)
        if not len(self._program.ordered):
            return nodes
        self._kernels.call("redirect", self.targets, int(self.totals[table.EDGES]), self.better)
        found: Array = nodes[self.better[: self.states] == nodes]
        self.better = nodes[:0].copy()
        return found

    def add(self, batch: Batch) -> bool:
        """Add the successors of the next states. False if `max_states` cut that short."""
        sought = (batch.records, batch.written, batch.order, batch.hashes, batch.found, self.expanded)
        held = (self._table, len(self._table) - 1, self.rows, self.parents, self.arrivals, self.totals)
        dominance = (self._program.compared, self._program.ordered, len(self._program.ordered), self.better)
        done = self._kernels.call("insert", *sought, *held, *dominance, min(self.request.max_states, MAX_STATES))
        whole = done == batch.written
        if not whole:  # Count only the sources whose successors were all added.
            batch.expand(int(np.searchsorted(batch.ends[: batch.count], done, side="right")))
        if self.request.graph:
            edges = (self.offsets[self.expanded :], self.targets, self.labels, self.meanings, self._lookup, self.totals)
            if not self._kernels.call("link", batch.records, batch.count, batch.ends, batch.order, batch.found, *edges):
                raise too_large("combinations of steps and faults")
        self._tally(batch)
        self.expanded += batch.count
        return whole

    def _tally(self, batch: Batch) -> None:
        self.taken += batch.tally[TAKEN:]
        self.triggered |= int(batch.tally[TRIGGERED])
        if self.overflow is None and batch.tally[OVERFLOW]:
            self.overflow = self.expanded + BATCH - int(batch.tally[OVERFLOW])
        if len(batch.broken):
            notes = np.sort(batch.broken)
            kinds, sources = notes >> SOURCE_BITS, ((notes & table.SOURCE) + self.expanded).astype(np.uint32)
            starts = [0, *(np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist()]
            for kind, start, end in zip(kinds[starts].tolist(), starts, [*starts[1:], len(notes)], strict=True):
                self.breaches[kind] += sources[start:end].data
            self._breach_bytes += sources.nbytes
