"""The successors of a run of states. Each thread of a search has one batch, and reuses it."""

import numpy as np

from quiesce.checker.compiled import table
from quiesce.checker.compiled.jit import Array
from quiesce.checker.compiled.program import Program
from quiesce.checker.compiled.steps import BATCH, BREACHES, CAPACITY, TAKEN, WRITTEN


class Batch:
    def __init__(self, program: Program) -> None:
        self._program, self._width = program, program.packing.words
        self._kernels = table.kernels(self._width)
        self.rows, self._columns = (np.zeros(BATCH * self._width, np.uint64) for _ in range(2))
        self.tally = np.zeros(TAKEN + len(program.narrowed.problem.model.steps), np.uint64)
        self.ends = np.zeros(BATCH + 1, np.uint32)
        """Where each source's records end in `order`."""
        self.count = self.written = 0
        self._allocate(BATCH)

    def _allocate(self, capacity: int) -> None:
        self._capacity = capacity
        self.records = np.zeros((capacity + 1) * (self._width + 1), np.uint64)
        self.hashes, self._breaches = (np.zeros(capacity + table.AHEAD, np.uint64) for _ in range(2))
        self.order, self.found = (np.zeros(capacity, np.uint32) for _ in range(2))

    @property
    def broken(self) -> Array:
        """A note for each property that each transition breaks."""
        return self._breaches[: int(self.tally[BREACHES])]

    def expand(self, count: int) -> None:
        """Find the successors of the first `count` of `rows`."""
        self._kernels.call("transpose", self.rows, count, self._columns, BATCH)
        while True:
            self.tally[:] = 0
            self.tally[CAPACITY] = self._capacity
            outputs = (self.records, self._breaches, self.tally)
            self._program.library.call("expand", count, self.rows, self._columns, *outputs)
            if (needed := int(max(self.tally[WRITTEN], self.tally[BREACHES]))) <= self._capacity:
                break
            self._allocate(2 * needed)
        self.count, self.written = count, int(self.tally[WRITTEN])
        if self._program.resets:
            self._program.library.call("reset", self.records, self.written)
        if self._program.watch:
            self._program.library.call("watch", self.records, self.written, self.rows, self._program.watch.seen)
        if self._program.symmetry:
            self._program.library.call("rename", self.records, self.written, self.rows)
        self._kernels.call(
            "arrange", self.records, self.written, count, self.ends, self.order, self.hashes, self._program.compared
        )
