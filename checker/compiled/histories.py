"""Finds the smallest scenarios in which each state is reached, however many faults they have.

A state that differs from another only in having spent more faults can do nothing new. So a scenario is followed only
until it comes to a state that part of it has already reached, which for a harmless fault is a few steps later.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from quiesce.checker.compiled.jit import Array, Library
from quiesce.checker.compiled.kernel import Bytes, Ids, Shorts, Words, compile_kernels, unrolled
from quiesce.checker.compiled.table import NOWHERE
from quiesce.checker.explore.space import Tags

WORD = 64
WIDTH = 1
"""The words of a tally. Each compilation sets it."""
MULTIPLIER = 0x9E3779B97F4A7C15
FILLED, CLOSED, CROSSED = range(3)
"""How many visits there are, and how many of them have had their edges without and with a fault followed."""


class Tallies:
    """Packs a scenario into words: a bit for each mark, and for each fault a counter under a guard bit."""

    def __init__(
        self, tags: Sequence[Tags], most: Mapping[str, int], allowances: Sequence[tuple[frozenset[str], int]]
    ) -> None:
        """`most` is how often each fault can happen, and any other tag is a mark.

        Each of the `allowances` limits some faults together. Its counter starts so that one too many sets its guard.
        """
        self._filled = self._guards = 0
        self._places = {tag: self._place(most.get(tag)) for tag in sorted({tag for some in tags for tag in some})}
        limits = [(faults, count, *self._place(count)) for faults, count in allowances]
        self.width = self._filled // WORD + 1
        self.guards = self._words(self._guards)
        self.marks = self._words(sum(1 << at for tag, (at, _) in self._places.items() if tag not in most))
        self.initial = self._words(sum((1 << bits) - 1 - count << at for _, count, at, bits in limits))
        units = {
            tag: (1 << place) + sum(1 << at for faults, _, at, _ in limits if tag in faults)
            for tag, (place, _) in self._places.items()
        }
        self.additions = np.concatenate([self._words(sum(map(units.__getitem__, some))) for some in tags])

    def _place(self, most: int | None) -> tuple[int, int]:
        """Where the next counter lies, and its bits. A mark has no guard."""
        bits = 1 if most is None else most.bit_length()
        at = self._filled + (-self._filled % WORD if self._filled % WORD + bits + 1 > WORD else 0)
        self._guards |= (most is not None) << at + bits
        self._filled = at + bits + (most is not None)
        return at, bits

    def _words(self, number: int) -> Array:
        return np.frombuffer(number.to_bytes(8 * self.width, "little"), "<u8").astype(np.uint64)

    def scenarios(self, rows: Array) -> Iterator[Tags]:
        names = list(self._places)
        counts = np.zeros((len(rows), len(names)), np.uint8)
        for column, (at, bits) in enumerate(self._places.values()):
            counts[:, column] = rows[:, at // WORD] >> at % WORD & (1 << bits) - 1
        return (tuple(names[at] for at in row.nonzero()[0].tolist() for _ in range(row[at])) for row in counts)


def smallest(
    edges: tuple[Array, Array, Array],
    kinds: Array,
    faulty: Array,
    tallies: Tallies,
    kin: Array,
    spent: Array,
    groups: Sequence[Array],
    max_bytes: int,
) -> list[set[Tags]]:
    """As `Space.smallest`. `kinds` gives each label's tags, and `faulty` says which of those hold a fault."""
    width, library = tallies.width, _kernels(tallies.width)
    nodes, earlier, counts = np.zeros(1, np.uint32), np.full(1, NOWHERE, np.uint32), tallies.initial.copy()
    latest, totals = np.full(len(kin), NOWHERE, np.uint32), np.array([1, 0, 0], np.uint64)
    latest[0], spare = 0, int(np.diff(edges[0]).max(initial=0))
    given = (*edges, kinds, faulty, tallies.additions, tallies.guards, tallies.marks, kin, spent, spent.shape[1])
    while totals[CROSSED] < totals[FILLED]:
        room = max(len(nodes) * 3 // 2, len(kin) // 2) + 2 * spare + 2
        if room * (8 + 8 * width) > max_bytes or room >= NOWHERE:
            raise MemoryError
        for array, length in ((nodes, room), (earlier, room), (counts, room * width)):
            array.resize(length, refcheck=False)
        library.call("follow", *given, nodes, earlier, counts, latest, totals, room - spare - 1)
    wanted = np.zeros(len(kin), bool)
    for group in groups:
        wanted[group] = True
    visits = np.flatnonzero(wanted[nodes[: int(totals[FILLED])]])
    rows, where = counts.reshape(-1, width)[visits], nodes[visits]
    firsts = first_alike(rows, np.full(width, ~np.uint64(0)))
    distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
    names = dict(zip(distinct.tolist(), tallies.scenarios(rows[distinct]), strict=True))
    order = where.argsort(kind="stable")
    where, firsts = where[order], firsts[order]
    return [{names[at] for at in np.unique(firsts[_spans(where, group)]).tolist()} for group in groups]


def _spans(ordered: Array, values: Array) -> Array:
    """The positions that hold any of the values."""
    begins = ordered.searchsorted(values)
    lengths = ordered.searchsorted(values, "right") - begins
    found: Array = np.repeat(begins - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    return found


def first_alike(rows: Array, compared: Array) -> Array:
    """For each row, the first that equals it in the bits `compared`."""
    bits, firsts = (2 * len(rows) + 1).bit_length(), np.empty(len(rows), np.uint32)
    slots = np.full(1 << bits, NOWHERE, np.uint32)
    _kernels(len(compared)).call("group", np.ascontiguousarray(rows), len(rows), compared, slots, bits, firsts)
    return firsts


@cache
def _kernels(width: int) -> Library:
    return compile_kernels(group, visit, follow, WIDTH=width)


def group(rows: Words, count: int, compared: Words, slots: Ids, bits: int, firsts: Ids) -> int:
    for row in range(count):
        digest = 0
        for word in unrolled(WIDTH):
            digest = ((digest ^ digest >> 29) + (rows[row * WIDTH + word] & compared[word])) * MULTIPLIER
        slot = digest >> WORD - bits
        while slots[slot] != NOWHERE:
            differs = 0
            for word in unrolled(WIDTH):
                differs |= (rows[row * WIDTH + word] ^ rows[slots[slot] * WIDTH + word]) & compared[word]
            if differs == 0:
                break
            slot = slot + 1 & (1 << bits) - 1
        if slots[slot] == NOWHERE:
            slots[slot] = row
        firsts[row] = slots[slot]
    return 0


def visit(
    node: int,
    new: int,
    guards: Words,
    marks: Words,
    kin: Ids,
    spent: Bytes,
    budgets: int,
    nodes: Ids,
    earlier: Ids,
    counts: Words,
    latest: Ids,
) -> int:
    """Keep the tally at `new` as a visit and return 1, unless the node's kin had one with no more of anything."""
    old = latest[kin[node]]
    while old != NOWHERE:
        differs = 0
        for word in unrolled(WIDTH):
            less = counts[old * WIDTH + word]
            more = counts[new * WIDTH + word]
            differs |= (less ^ more) & marks[word]
            differs |= ((more | guards[word] | marks[word]) - less & guards[word]) ^ guards[word]
        if differs == 0:
            # Where budgets overlap, the order of the faults decides which of them pays.
            for budget in range(budgets):
                if spent[nodes[old] * budgets + budget] > spent[node * budgets + budget]:
                    differs = 1
            if differs == 0:
                return 0
        old = earlier[old]
    nodes[new] = node
    earlier[new] = latest[kin[node]]
    latest[kin[node]] = new
    return 1


def follow(
    offsets: Ids,
    targets: Ids,
    labels: Shorts,
    kinds: Shorts,
    faulty: Bytes,
    additions: Words,
    guards: Words,
    marks: Words,
    kin: Ids,
    spent: Bytes,
    budgets: int,
    nodes: Ids,
    earlier: Ids,
    counts: Words,
    latest: Ids,
    totals: Words,
    room: int,
) -> int:
    """Add visits, those with fewer faults first, until none is left to follow or there is no room."""
    filled = totals[FILLED]
    while filled < room and totals[CROSSED] < filled:
        crossing = 0
        source = totals[CLOSED]
        if source < filled:
            totals[CLOSED] += 1
        else:
            crossing = 1
            source = totals[CROSSED]
            totals[CROSSED] += 1
        for edge in range(offsets[nodes[source]], offsets[nodes[source] + 1]):
            kind = kinds[labels[edge]]
            if faulty[kind] == crossing and targets[edge] != NOWHERE:
                overspent = 0
                for word in unrolled(WIDTH):
                    had = counts[source * WIDTH + word]
                    added = additions[kind * WIDTH + word]
                    counts[filled * WIDTH + word] = had + (added ^ added & had & marks[word])
                    overspent |= counts[filled * WIDTH + word] & guards[word]
                if overspent == 0:
                    filled += visit(
                        targets[edge], filled, guards, marks, kin, spent, budgets, nodes, earlier, counts, latest
                    )
    totals[FILLED] = filled
    return 0
