"""Kernels that keep the set of states: rows of whole states in the order found, and a hash table of their numbers.

A table entry is a state's number plus one, under as many bits of its hash as fit in 32. Those bits only spare
comparisons: two states are the same only if all their words are.

The hash leaves out the budgets in which one state can dominate another, so a search for a state passes all its kin.
"""

from functools import cache

from quiesce.checker.compiled.jit import Library
from quiesce.checker.compiled.kernel import Ids, Shorts, Words, compile_kernels, prefetch, unrolled
from quiesce.checker.compiled.labels import MAX_LABELS, NO_SLOT, SOURCE_BITS

WIDTH = 1
"""Words in a state. Each width has its own compiled copy."""
NOWHERE = 0xFFFFFFFF
"""The target of an edge that ran out of slots."""
AHEAD = 16
SOURCE = (1 << SOURCE_BITS) - 1
MIXER = 0x9E3779B97F4A7C15
STATES, EDGES, LABELS = range(3)
"""Positions in the totals."""


@cache
def kernels(width: int) -> Library:
    return compile_kernels(
        digest, transpose, arrange, differs, has_spent_less, overtake, insert, link, rehash, redirect, WIDTH=width
    )


def digest(words: Words, start: int, compared: Words) -> int:
    mixed = 0
    for word in unrolled(WIDTH):
        mixed = (mixed ^ words[start + word] & compared[word]) * MIXER
        mixed ^= mixed >> 29
    mixed *= MIXER
    return mixed ^ mixed >> 32


def transpose(rows: Words, count: int, columns: Words, stride: int) -> int:
    for row in range(count):
        for word in unrolled(WIDTH):
            columns[word * stride + row] = rows[row * WIDTH + word]
    return 0


def arrange(records: Words, written: int, count: int, ends: Ids, order: Ids, hashes: Words, compared: Words) -> int:
    """List the records by source, so that states are numbered as if they had been expanded one at a time."""
    for source in range(count + 1):
        ends[source] = 0
    for record in range(written):
        ends[(records[record * (WIDTH + 1) + WIDTH] & SOURCE) + 1] += 1
    for source in range(count):
        ends[source + 1] += ends[source]
    for record in range(written):
        start = record * (WIDTH + 1)
        source = records[start + WIDTH] & SOURCE
        position = ends[source]
        ends[source] = position + 1
        order[position] = start
        hashes[position] = digest(records, start, compared)
    return 0


def differs(words: Words, start: int, others: Words, other: int, compared: Words) -> int:
    difference = 0
    for word in unrolled(WIDTH):
        difference |= (words[start + word] ^ others[other + word]) & compared[word]
    return difference


def has_spent_less(words: Words, start: int, others: Words, other: int, ordered: Words, budgets: int) -> int:
    """Whether a state has spent no more than another of each budget."""
    for budget in range(budgets):
        word = ordered[3 * budget]
        shift = ordered[3 * budget + 1]
        mask = ordered[3 * budget + 2]
        if words[start + word] >> shift & mask > others[other + word] >> shift & mask:
            return 0
    return 1


def overtake(
    slot: int, table: Ids, mask: int, rows: Words, new: int, compared: Words, ordered: Words, budgets: int, better: Ids
) -> int:
    """Note the states that a new one dominates. They lie before it in the table, from `slot` on."""
    while (table[slot] & mask) - 1 != new:
        node = (table[slot] & mask) - 1
        if differs(rows, node * WIDTH, rows, new * WIDTH, compared) == 0:
            if has_spent_less(rows, new * WIDTH, rows, node * WIDTH, ordered, budgets):
                better[node] = new
        slot = (slot + 1) & mask
    return 0


def insert(
    records: Words,
    written: int,
    order: Ids,
    hashes: Words,
    found: Ids,
    first: int,
    table: Ids,
    mask: int,
    rows: Words,
    parents: Ids,
    arrivals: Shorts,
    totals: Words,
    compared: Words,
    ordered: Words,
    budgets: int,
    better: Ids,
    limit: int,
) -> int:
    """Put in `found` the first state that is or dominates each record. Returns how many were done within `limit`.

    For each state, `better` has the last found that is or dominates it.
    """
    states = totals[STATES]
    tags = NOWHERE ^ mask
    for position in range(written):
        prefetch(table, hashes[position + AHEAD] & mask)
        start = order[position]
        note = records[start + WIDTH]
        if note & NO_SLOT:
            found[position] = NOWHERE
            continue
        slot = hashes[position] & mask
        tag = hashes[position] & tags
        kin = 0
        while True:
            entry = table[slot]
            if entry == 0:
                if states >= limit:
                    totals[STATES] = states
                    return position
                for word in unrolled(WIDTH):
                    rows[states * WIDTH + word] = records[start + word]
                parents[states] = first + (note & SOURCE)
                arrivals[states] = note >> SOURCE_BITS
                found[position] = states
                states += 1
                table[slot] = tag | states
                if budgets:
                    better[states - 1] = states - 1
                    if kin:
                        overtake(
                            hashes[position] & mask, table, mask, rows, states - 1, compared, ordered, budgets, better
                        )
                break
            if entry & tags == tag:
                node = (entry & mask) - 1
                if differs(rows, node * WIDTH, records, start, compared) == 0:
                    if has_spent_less(rows, node * WIDTH, records, start, ordered, budgets):
                        found[position] = node
                        break
                    kin = 1
            slot = (slot + 1) & mask
    totals[STATES] = states
    return written


def link(
    records: Words,
    count: int,
    ends: Ids,
    order: Ids,
    found: Ids,
    offsets: Ids,
    targets: Ids,
    labels: Shorts,
    meanings: Words,
    lookup: Shorts,
    totals: Words,
) -> int:
    """Store the edges of `count` sources. Returns 0 if it runs out of labels.

    An edge with no fault is labelled with its class. Any other gets a further label, which `meanings` explains.
    """
    edges = totals[EDGES]
    begin = 0
    for source in range(count):
        for position in range(begin, ends[source]):
            meaning = (records[order[position] + WIDTH] & NO_SLOT - 1) >> SOURCE_BITS
            label = meaning
            if meaning >= MAX_LABELS:
                if found[position] == NOWHERE:
                    continue
                slot = meaning * MIXER >> 48
                while lookup[slot] and meanings[lookup[slot]] != meaning:
                    slot = (slot + 1) & MAX_LABELS - 1
                if lookup[slot] == 0:
                    if totals[LABELS] == MAX_LABELS:
                        return 0
                    lookup[slot] = totals[LABELS]
                    meanings[totals[LABELS]] = meaning
                    totals[LABELS] += 1
                label = lookup[slot]
            targets[edges] = found[position]
            labels[edges] = label
            edges += 1
        begin = ends[source]
        offsets[source + 1] = edges
    totals[EDGES] = edges
    return 1


def rehash(rows: Words, states: int, table: Ids, mask: int, compared: Words) -> int:
    for node in range(states):
        if node + AHEAD < states:
            prefetch(table, digest(rows, (node + AHEAD) * WIDTH, compared) & mask)
        mixed = digest(rows, node * WIDTH, compared)
        slot = mixed & mask
        while table[slot]:
            slot = (slot + 1) & mask
        table[slot] = mixed & (NOWHERE ^ mask) | node + 1
    return 0


def redirect(targets: Ids, edges: int, better: Ids) -> int:
    for edge in range(edges):
        if targets[edge] != NOWHERE:
            targets[edge] = better[targets[edge]]
    return 0
