"""Kernels that walk the stored edges."""

from functools import cache

from quiesce.checker.compiled.jit import Library
from quiesce.checker.compiled.kernel import Bytes, Ids, Shorts, Words, compile_kernels
from quiesce.checker.compiled.table import NOWHERE

DONE = 0xFFFFFFFF
"""The rank of a node that is outside the search, or whose component is finished."""
UNFAIR, WEAK, STRONG = range(3)
DROPPED, FAIR, AGAIN = range(3)
"""What becomes of a node. AGAIN: part of its component had to go, and the rest is to be searched anew."""
SEEN_IN, SEEN_AT, ENABLED, TAKEN, NOTES = range(5)
"""What `judge` notes about each class."""
FIRST = 1 << 31
"""In the list of finished nodes, marks the first of each component."""
NODE = FIRST - 1


@cache
def kernels() -> Library:
    return compile_kernels(judge, components, spread, cross, inside)


def judge(
    offsets: Ids,
    targets: Ids,
    labels: Shorts,
    strengths: Bytes,
    ranks: Ids,
    members: Ids,
    begin: int,
    end: int,
    notes: Words,
    met: Shorts,
    fates: Bytes,
    homes: Ids,
) -> int:
    """Decide whether the strong component in members[begin:end] is fair, mark it as finished, and number it."""
    serial = members[begin] + 1
    classes = 0
    for position in range(begin, end):
        node = members[position]
        for edge in range(offsets[node], offsets[node + 1]):
            label = labels[edge]
            if strengths[label] != UNFAIR:
                at = label * NOTES
                if notes[at + SEEN_IN] != serial:
                    notes[at + SEEN_IN] = serial
                    notes[at + SEEN_AT] = notes[at + ENABLED] = notes[at + TAKEN] = 0
                    met[classes] = label
                    classes += 1
                if notes[at + SEEN_AT] != node + 1:
                    notes[at + SEEN_AT] = node + 1
                    notes[at + ENABLED] += 1
                # An edge out of the component leads to one that is finished.
                if notes[at + TAKEN] == 0 and targets[edge] != NOWHERE and ranks[targets[edge]] != DONE:
                    notes[at + TAKEN] = 1
    fate = FAIR
    for position in range(classes):
        at = met[position] * NOTES
        if notes[at + TAKEN] == 0:
            if notes[at + ENABLED] == end - begin:
                fate = DROPPED
                break
            if strengths[met[position]] == STRONG:
                fate = AGAIN
    for position in range(begin, end):
        node = members[position]
        ranks[node] = DONE
        fates[node] = fate
        homes[node] = serial
        if fate == AGAIN:
            for edge in range(offsets[node], offsets[node + 1]):
                if strengths[labels[edge]] == STRONG and notes[labels[edge] * NOTES + TAKEN] == 0:
                    fates[node] = DROPPED
    return 0


def components(
    offsets: Ids,
    targets: Ids,
    labels: Shorts,
    classes: int,
    strengths: Bytes,
    roots: Ids,
    count: int,
    ranks: Ids,
    members: Ids,
    frames: Ids,
    notes: Words,
    met: Shorts,
    fates: Bytes,
    homes: Ids,
    finished: Ids,
) -> int:
    """Tarjan's search, from roots whose rank is 0. It skips edges with faults, which lie on no cycle.

    A node's rank starts as its place in `members` plus one, and falls to the lowest that it reaches.
    A component is `finished` after all those that it leads to.
    """
    done = 0
    for root in range(count):
        node = roots[count - 1 - root]  # The last found are near the ends, so the stacks stay short and in cache.
        if ranks[node]:
            continue
        members[0] = node
        held = ranks[node] = 1
        place = depth = 0
        edge = offsets[node]
        while True:
            if edge < offsets[node + 1]:
                target = targets[edge]
                if labels[edge] < classes and target != NOWHERE:
                    rank = ranks[target]
                    if rank == 0:
                        frames[depth] = place
                        frames[depth + 1] = edge
                        depth += 2
                        place = held
                        node = members[place] = target
                        held += 1
                        ranks[node] = held
                        edge = offsets[node]
                        continue
                    if rank < ranks[node]:
                        ranks[node] = rank
                edge += 1
                continue
            if ranks[node] == place + 1:
                judge(offsets, targets, labels, strengths, ranks, members, place, held, notes, met, fates, homes)
                for position in range(place, held):
                    finished[done + position - place] = members[position]
                finished[done] |= FIRST
                done += held - place
                held = place
            if depth == 0:
                break
            depth -= 2
            place = frames[depth]
            edge = frames[depth + 1]
            node = members[place]
    return 0


def spread(offsets: Ids, targets: Ids, labels: Shorts, tags: Shorts, queue: Ids, count: int, seen: Bytes) -> int:
    """Add to the queue all that it reaches by untagged edges, and return its length. `seen` starts and ends clear."""
    for position in range(count):
        seen[queue[position]] = 1
    position = 0
    while position < count:
        node = queue[position]
        position += 1
        for edge in range(offsets[node], offsets[node + 1]):
            target = targets[edge]
            if tags[labels[edge]] == 0 and target != NOWHERE and seen[target] == 0:
                seen[target] = 1
                queue[count] = target
                count += 1
    for position in range(count):
        seen[queue[position]] = 0
    return count


def cross(offsets: Ids, targets: Ids, labels: Shorts, tags: Shorts, nodes: Ids, count: int, found: Words) -> int:
    """List the nodes' tagged edges, each as its tags above its target, and return how many there are."""
    written = 0
    for position in range(count):
        node = nodes[position]
        for edge in range(offsets[node], offsets[node + 1]):
            if tags[labels[edge]] and targets[edge] != NOWHERE:
                found[written] = tags[labels[edge]] << 32 | targets[edge]
                written += 1
    return written


def inside(
    offsets: Ids, targets: Ids, labels: Shorts, steps: Ids, homes: Ids, nodes: Ids, count: int, found: Words
) -> int:
    """List the edges within a component, each as its source above its step, and return how many there are.

    `steps` has two entries for each label: for an edge to another node, and to the same. NOWHERE leaves it out.
    """
    written = 0
    for position in range(count):
        node = nodes[position]
        for edge in range(offsets[node], offsets[node + 1]):
            step = steps[2 * labels[edge]]
            if targets[edge] == node:
                step = steps[2 * labels[edge] + 1]
            if step != NOWHERE and targets[edge] != NOWHERE and homes[targets[edge]] == homes[node]:
                found[written] = node << 32 | step
                written += 1
    return written
