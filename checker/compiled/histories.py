"""Finds the smallest scenarios in which each state is reached, however many faults they have.

A state that differs from another only in having spent more faults can do nothing new. So such states share a home, and
a scenario is followed only until it comes to a home that part of it has already reached.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from quiesce.checker.compiled import antichains
from quiesce.checker.compiled.antichains import (
    LEFT,
    LEVEL,
    POOL,
    POOL_ROOM,
    PUSHES,
    SCENARIO_ROOM,
    SCENARIOS,
    SHIFT,
    Antichains,
)
from quiesce.checker.compiled.jit import Array, Library
from quiesce.checker.compiled.kernel import Ids, Words, compile_kernels
from quiesce.checker.compiled.table import NOWHERE, differs, digest
from quiesce.checker.explore.space import Tags

WORD = 64
WIDTH = 1
"""The words of a row. Each compilation sets it."""
MAX_TABLE_BITS = 21
SLACK = 64


class Tallies:
    """Packs a scenario into words: a bit for each mark, and for each fault a counter under a guard bit."""

    def __init__(
        self,
        tags: Sequence[Tags],
        most: Mapping[str, int],
        allowances: Sequence[tuple[frozenset[str], int]],
        stages: Array,
        total: int,
    ) -> None:
        """`most` is how often each fault can happen, and `total` how often any can. Any other tag is a mark.

        Each of the `allowances` limits some faults together. Its counter starts so that one too many sets its guard.
        Each row of `stages` says how much of every other budget is spent. Where budgets overlap, the order of the
        faults decides which of them pays, so a scenario carries its stage along.
        """
        self._filled = self._guards = 0
        _, size_bits = self._place(total)
        self._places = {tag: self._place(most.get(tag)) for tag in sorted({tag for some in tags for tag in some})}
        limits = [(faults, count, *self._place(count)) for faults, count in allowances]
        spent = [self._place(count) for count in stages.max(axis=0).tolist()]
        self.width = self._filled // WORD + 1
        marks = sum(1 << at for tag, (at, _) in self._places.items() if tag not in most)
        stage = sum((1 << bits) - 1 << at for at, bits in spent)
        self.masks, self.total = self._words(self._guards, marks, stage, (1 << size_bits) - 1), total
        self.initial = self._words(sum((1 << bits) - 1 - count << at for _, count, at, bits in limits))
        units = {
            tag: (1 << place) + (tag in most) + sum(1 << at for faults, _, at, _ in limits if tag in faults)
            for tag, (place, _) in self._places.items()
        }
        self.additions = self._words(*(sum(map(units.__getitem__, some)) for some in tags))
        bits = {tag: 1 << at % WORD for at, tag in enumerate(tag for tag in self._places if tag in most)}
        self.additions[:, -1] = np.array([sum({bits.get(tag, 0) for tag in some}) for some in tags], np.uint64)
        self.stages = self._words(
            *(sum(count << at for count, (at, _) in zip(row, spent, strict=True)) for row in stages.tolist())
        )

    def _place(self, most: int | None) -> tuple[int, int]:
        """Where the next counter lies, and its bits. A mark has no guard."""
        bits = 1 if most is None else most.bit_length()
        at = self._filled + (-self._filled % WORD if self._filled % WORD + bits + 1 > WORD else 0)
        self._guards |= (most is not None) << at + bits
        self._filled = at + bits + (most is not None)
        return at, bits

    def _words(self, *numbers: int) -> Array:
        packed = b"".join(number.to_bytes(8 * (self.width + 1), "little") for number in numbers)
        return np.frombuffer(packed, "<u8").astype(np.uint64).reshape(len(numbers), -1)

    def scenarios(self, rows: Array) -> Iterator[Tags]:
        names = list(self._places)
        counts = np.zeros((len(rows), len(names)), np.uint8)
        for column, (at, bits) in enumerate(self._places.values()):
            counts[:, column] = rows[:, at // WORD] >> at % WORD & (1 << bits) - 1
        return (tuple(names[at] for at in row.nonzero()[0].tolist() for _ in range(row[at])) for row in counts)


class Histories:
    """The antichain of every node. Making it raises MemoryError past `max_bytes`."""

    def __init__(self, graph: Sequence[Array], homes: Array, staging: Array, tallies: Tallies, max_bytes: int) -> None:
        """`graph` holds the first arrays of `Antichains`. Without `homes`, each node is its own, at one stage."""
        states, self._tallies, self._max_bytes = len(graph[0]) - 1, tallies, max_bytes
        bits = min(states.bit_length() + 1, MAX_TABLE_BITS)
        sizes = (3, states, states, 2 << bits, 4 << bits, antichains.FILES)
        pool, held, pushed, known, memo, files = (np.zeros(size, np.uint32) for size in sizes)
        held[0] = pool[1] = 1  # After the empty antichain comes that of the initial scenario.
        totals = np.zeros(LEVEL + 1, np.uint64)
        totals[[POOL, SCENARIOS, SHIFT]] = 3, 1, WORD - bits
        scenarios = tallies.additions, tallies.stages, tallies.masks, tallies.initial.copy()
        arrays = (*graph, homes, staging, *scenarios, pool, held, pushed, known, memo, files, totals)
        self._arrays = Antichains(*arrays)
        # Smaller scenarios go first, so none is passed on that a smaller one will replace.
        for level in range(tallies.total + 1):
            totals[LEVEL], memo[:] = level, 0
            self._pass("cross")
            while self._pass("sweep"):
                pass
        self._arrays = replace(self._arrays, pushed=homes[:0], known=homes[:0], memo=homes[:0])

    def _pass(self, kernel: str) -> bool:
        """Whether any node had something new to pass on."""
        totals = self._arrays.totals
        totals[[LEFT, PUSHES]] = len(self._arrays.finished), 0
        while not self._call(kernel):
            self._make_room()
        return bool(totals[PUSHES])

    def _call(self, name: str, *more: Array | int) -> int:
        library = antichains.kernels(self._tallies.width, bool(len(self._arrays.homes)))
        return library.call(name, *vars(self._arrays).values(), *more)

    def _make_room(self) -> None:
        """Most antichains soon give way to larger ones, so those that are still held move to a new pool."""
        arrays, totals = self._arrays, self._arrays.totals
        old, scenarios = arrays.pool, int(totals[SCENARIOS])
        arrays.pool, totals[POOL] = np.zeros(len(old), np.uint32), 1
        arrays.memo[:] = arrays.known[::2] = 0
        for chains in (arrays.held, arrays.pushed):
            self._call("move", chains, len(chains), old)
        del old
        # Both grow each time, so any operation finds room in the end.
        totals[SCENARIO_ROOM] = rows = max(2 * scenarios, len(arrays.counts), len(arrays.held) // 8) + SLACK
        totals[POOL_ROOM] = room = max(3 * int(totals[POOL]) + 3 * rows, len(arrays.pool) + SLACK)
        if 4 * room + rows * arrays.counts[0].nbytes > self._max_bytes or room >= antichains.MOVED:
            raise MemoryError
        arrays.pool.resize(room, refcheck=False)
        arrays.counts.resize((rows, arrays.counts.shape[1]), refcheck=False)

    def at(self, groups: Sequence[Array]) -> list[set[Tags]]:
        """For each group of nodes, the scenarios that reach one of them."""
        found = [self._reaching(group) for group in groups]
        numbers = np.unique(np.concatenate(found))
        names = dict(zip(numbers.tolist(), self._tallies.scenarios(self._arrays.counts[numbers]), strict=True))
        return [set(map(names.__getitem__, some.tolist())) for some in found]

    def _reaching(self, nodes: Array) -> Array:
        arrays = self._arrays
        homes, stages = (arrays.homes[nodes], arrays.staging[nodes]) if len(arrays.homes) else (nodes, 0 * nodes)
        chains, stages = np.divmod(np.unique(arrays.held[homes].astype(np.int64) << 32 | stages), 1 << 32)
        lengths = arrays.pool[chains].astype(np.int64)
        scenarios = arrays.pool[np.repeat(chains + 1 - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())]
        spent = arrays.counts[scenarios] & arrays.masks[antichains.SPENT]
        return np.unique(scenarios[(spent == arrays.stages[stages.repeat(lengths)]).all(axis=1)])


def first_alike(rows: Array, compared: Array) -> Array:
    """For each row, the first that equals it in the bits `compared`."""
    bits, firsts = (2 * len(rows) + 1).bit_length(), np.empty(len(rows), np.uint32)
    slots = np.full(1 << bits, NOWHERE, np.uint32)
    _kernels(len(compared)).call("group", np.ascontiguousarray(rows), len(rows), compared, slots, bits, firsts)
    return firsts


@cache
def _kernels(width: int) -> Library:
    return compile_kernels(digest, differs, group, WIDTH=width)


def group(rows: Words, count: int, compared: Words, slots: Ids, bits: int, firsts: Ids) -> int:
    for row in range(count):
        slot = digest(rows, row * WIDTH, compared) >> WORD - bits
        while slots[slot] != NOWHERE and differs(rows, row * WIDTH, rows, slots[slot] * WIDTH, compared):
            slot = slot + 1 & (1 << bits) - 1
        if slots[slot] == NOWHERE:
            slots[slot] = row
        firsts[row] = slots[slot]
    return 0
