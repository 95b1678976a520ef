"""Kernels that give each node its antichain: the scenarios that reach it, less those that include another.

Very many nodes have the same antichain, so each is stored once, and operations on them are remembered.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from quiesce.checker.compiled.graph import FIRST, NODE
from quiesce.checker.compiled.jit import Library
from quiesce.checker.compiled.kernel import Ids, Shorts, Words, compile_kernels, not_inlined, prefetch, unrolled
from quiesce.checker.compiled.table import MIXER, NOWHERE

WIDTH = 1
"""The words of a scenario. Each compilation sets it."""
ROW = WIDTH + 1
"""One more word has a bit for each fault that it holds. Several faults may share a bit."""
STAGED = 0
"""Whether nodes share a home, and differ in their stage: the faults that they have spent. Each compilation sets it."""
EMPTY = 0
FULL = NOWHERE
"""In place of an antichain: there is no room for it."""
POOL, POOL_ROOM, SCENARIOS, SCENARIO_ROOM, SHIFT, LEFT, PUSHES, LEVEL = range(8)
"""Positions in the totals. SHIFT turns a hash into a place in `known` or `memo`. LEFT is what remains of a pass, and
LEVEL the most faults that a scenario may have so far."""
GUARDS, MARKS, SPENT, SIZE = range(4)
"""Rows of the masks."""
UNION, SELECTION, EXTENSION = range(1, 4)
AHEAD = 6
FILES = 1 << 12
FILE_SHIFT = 52
MOVED = 1 << 31


@cache
def kernels(width: int, staged: bool) -> Library:
    return compile_kernels(Antichains, WIDTH=width, ROW=width + 1, STAGED=int(staged))


@dataclass
class Antichains:
    offsets: Ids
    targets: Ids
    labels: Shorts
    kinds: Shorts
    """For each label, its row of `additions`. Row 0 adds nothing."""
    finished: Ids
    """The nodes that have edges, as `graph.components` finished them."""
    homes: Ids
    staging: Ids
    """For each node, its row of `stages`."""
    additions: Words
    stages: Words
    masks: Words
    counts: Words
    """A scenario is a row of this."""
    pool: Ids
    """An antichain is a position in this, which holds its length and then its scenarios in order."""
    held: Ids
    """The antichain of each home."""
    pushed: Ids
    """The antichain that each node last passed on."""
    known: Ids
    memo: Ids
    """Both forget whatever collides. That costs time and space, and never changes a result."""
    files: Ids
    totals: Words

    def includes(self, scenario: int, other: int) -> int:
        """Whether the other has the same marks, and no more of anything else."""
        differs = 0
        for word in unrolled(WIDTH):
            less = self.counts[other * ROW + word]
            more = self.counts[scenario * ROW + word]
            guards = self.masks[GUARDS * ROW + word]
            marks = self.masks[MARKS * ROW + word]
            differs |= (less ^ more) & marks | ((more | guards | marks) - less & guards) ^ guards
        if differs:
            return 0
        return 1

    @not_inlined
    def drop(self, begin: int, end: int, others: int, others_end: int) -> int:
        """Drop from pool[begin:end] each scenario that includes one of pool[others:others_end], and return the end.

        The others are filed under their first two faults, so each scenario meets few of them.
        """
        links = self.totals[POOL_ROOM] - others_end
        for position in range(others, others_end):
            faults = self.counts[self.pool[position] * ROW + WIDTH]
            later = faults & faults - 1
            file = (faults ^ later & later - 1) * MIXER >> FILE_SHIFT
            self.pool[links + position] = self.files[file]
            self.files[file] = position
        kept = begin
        for position in range(begin, end):
            self.pool[kept] = self.pool[position]
            kept += 1 - self.includes_filed(self.pool[position], links)
        for position in range(others, others_end):
            faults = self.counts[self.pool[position] * ROW + WIDTH]
            later = faults & faults - 1
            self.files[(faults ^ later & later - 1) * MIXER >> FILE_SHIFT] = 0
        return kept

    def includes_filed(self, scenario: int, links: int) -> int:
        """Looks under every choice of at most two of its faults."""
        firsts = self.counts[scenario * ROW + WIDTH]
        while True:
            seconds = firsts & firsts - 1
            first = firsts ^ seconds
            while True:
                position = self.files[(first | seconds ^ seconds & seconds - 1) * MIXER >> FILE_SHIFT]
                while position:
                    if self.includes(scenario, self.pool[position]):
                        return 1
                    position = self.pool[links + position]
                if seconds == 0:
                    break
                seconds &= seconds - 1
            if firsts == 0:
                return 0
            firsts ^= first

    def stored(self, end: int) -> int:
        """The antichain whose scenarios have been written after the pool's last, up to `end`."""
        new = self.totals[POOL]
        self.pool[new] = end - new - 1
        if self.pool[new] == 0:
            return EMPTY
        mixed = 0
        for position in range(new, end):
            mixed = ((mixed ^ mixed >> 29) + self.pool[position]) * MIXER
        place = 2 * (mixed >> self.totals[SHIFT])
        same = 0
        while new + same < end and self.pool[self.known[place] + same] == self.pool[new + same]:
            same += 1
        if new + same < end:
            self.known[place] = new
            self.totals[POOL] = end
        return int(self.known[place])

    def numbered(self) -> int:
        """The scenario that has been written after the last."""
        new = self.totals[SCENARIOS]
        mixed = 0
        for word in unrolled(WIDTH):
            mixed = ((mixed ^ mixed >> 29) + self.counts[new * ROW + word]) * MIXER
        place = 2 * (mixed >> self.totals[SHIFT]) + 1
        differs = 0
        for word in unrolled(WIDTH):
            differs |= self.counts[new * ROW + word] ^ self.counts[self.known[place] * ROW + word]
        if differs:
            self.known[place] = new
            self.totals[SCENARIOS] = new + 1
        return int(self.known[place])

    def union(self, left: int, right: int) -> int:
        """It is `left` itself if `right` adds nothing. What it adds is of the newest level, so all of `left` stays."""
        own = left + 1
        own_end = own + self.pool[left]
        added = added_end = self.totals[POOL] + 1 + self.pool[left] + self.pool[right]
        at = own
        for position in range(right + 1, right + 1 + self.pool[right]):
            while at < own_end and self.pool[at] < self.pool[position]:
                at += 1
            if at == own_end or self.pool[at] != self.pool[position]:
                self.pool[added_end] = self.pool[position]
                added_end += 1
        if added_end > added:
            added_end = self.drop(added, added_end, own, own_end)
        if added_end == added:
            return left
        end = self.totals[POOL] + 1
        while own < own_end or added < added_end:
            if added == added_end or (own < own_end and self.pool[own] < self.pool[added]):
                self.pool[end] = self.pool[own]
                own += 1
            else:
                self.pool[end] = self.pool[added]
                added += 1
            end += 1
        return self.stored(end)

    def selection(self, chain: int, stage: int) -> int:
        """The scenarios that are at a stage."""
        end = self.totals[POOL] + 1
        for position in range(chain + 1, chain + 1 + self.pool[chain]):
            differs = 0
            for word in unrolled(WIDTH):
                spent = self.counts[self.pool[position] * ROW + word] & self.masks[SPENT * ROW + word]
                differs |= spent ^ self.stages[stage * ROW + word]
            if differs == 0:
                self.pool[end] = self.pool[position]
                end += 1
        return self.stored(end)

    def extension(self, chain: int, kind: int, stage: int) -> int:
        """The scenarios after an edge with these tags to this stage, less those that overspend."""
        begin = end = self.totals[POOL] + 1
        for position in range(chain + 1, chain + 1 + self.pool[chain]):
            overspent = 0
            for word in unrolled(WIDTH):
                had = self.counts[self.pool[position] * ROW + word]
                added = self.additions[kind * ROW + word]
                had += added ^ added & had & self.masks[MARKS * ROW + word]
                overspent |= had & self.masks[GUARDS * ROW + word]
                had ^= had & self.masks[SPENT * ROW + word]
                self.counts[self.totals[SCENARIOS] * ROW + word] = had | self.stages[stage * ROW + word]
            faults = self.counts[self.pool[position] * ROW + WIDTH] | self.additions[kind * ROW + WIDTH]
            self.counts[self.totals[SCENARIOS] * ROW + WIDTH] = faults
            size = self.counts[self.totals[SCENARIOS] * ROW] & self.masks[SIZE * ROW]
            if overspent == 0 and size <= self.totals[LEVEL]:
                scenario = self.numbered()
                at = end
                while at > begin and self.pool[at - 1] > scenario:
                    self.pool[at] = self.pool[at - 1]
                    at -= 1
                self.pool[at] = scenario
                end += 1
        return self.stored(end)

    @not_inlined
    def compute(self, chain: int, operation: int, operand: int) -> int:
        """The operand is an antichain or a stage. For an extension, the kind of its tags is added to the operation."""
        room = self.totals[POOL_ROOM] - self.totals[POOL] - 3 * self.pool[chain] - 2
        if operation == UNION:
            if room < 3 * self.pool[operand]:
                return FULL
            return self.union(chain, operand)
        if room < 0 or self.totals[SCENARIOS] + self.pool[chain] >= self.totals[SCENARIO_ROOM]:
            return FULL
        if STAGED and operation == SELECTION:
            return self.selection(chain, operand)
        return self.extension(chain, operation - EXTENSION, operand)

    def apply(self, chain: int, operation: int, operand: int) -> int:
        place = 4 * (((chain << 32 | operand) * MIXER + operation) * MIXER >> self.totals[SHIFT])
        if self.memo[place] ^ chain | self.memo[place + 1] ^ operation | self.memo[place + 2] ^ operand:
            result = self.compute(chain, operation, operand)
            if result == FULL:
                return FULL
            self.memo[place] = chain
            self.memo[place + 1] = operation
            self.memo[place + 2] = operand
            self.memo[place + 3] = result
        return int(self.memo[place + 3])

    def push(self, node: int, faulty: int) -> int:
        """Pass a node's antichain on along its edges with faults, or along the others. Returns 0 without room."""
        home = node
        if STAGED:
            home = self.homes[node]
        whole = chain = self.held[home]
        if whole == EMPTY or (faulty == 0 and whole == self.pushed[node]):
            return 1
        if STAGED:
            chain = self.apply(whole, SELECTION, self.staging[node])
            if chain == FULL:
                return 0
        for edge in range(self.offsets[node], self.offsets[node + 1]):
            target = self.targets[edge]
            kind = self.kinds[self.labels[edge]]
            if target == NOWHERE or chain == EMPTY:
                continue
            if self.additions[kind * ROW + WIDTH]:
                if faulty == 0:
                    continue
            elif faulty:
                continue
            stage = 0
            if STAGED:
                stage = self.staging[target]
                target = self.homes[target]
            new = chain
            if kind:
                new = self.apply(chain, EXTENSION + kind, stage)
            if new == EMPTY or new == self.held[target]:
                continue
            if new != FULL and self.held[target] != EMPTY:
                new = self.apply(self.held[target], UNION, new)
            if new == FULL:
                return 0
            self.held[target] = new
        if faulty == 0:
            self.pushed[node] = whole
            self.totals[PUSHES] += 1
        return 1

    def cross(self) -> int:
        """Follow every edge with a fault. Returns 0 if there is no room to go on."""
        while self.totals[LEFT]:
            if self.push(self.finished[self.totals[LEFT] - 1] & NODE, 1) == 0:
                return 0
            self.totals[LEFT] -= 1
        return 1

    def sweep(self) -> int:
        """Settle each strong component before those that it leads to. Returns 0 if there is no room to go on."""
        while self.totals[LEFT]:
            begin = self.totals[LEFT] - 1
            while self.finished[begin] & FIRST == 0:
                begin -= 1
            before = self.totals[PUSHES]
            for position in range(begin, self.totals[LEFT]):
                if position >= 2 * AHEAD:
                    prefetch(self.offsets, self.finished[position - 2 * AHEAD] & NODE)
                    prefetch(self.held, self.finished[position - 2 * AHEAD] & NODE)
                    prefetch(self.pushed, self.finished[position - 2 * AHEAD] & NODE)
                    prefetch(self.targets, self.offsets[self.finished[position - AHEAD] & NODE])
                    prefetch(self.labels, self.offsets[self.finished[position - AHEAD] & NODE])
                if self.push(self.finished[position] & NODE, 0) == 0:
                    return 0
            if self.totals[PUSHES] == before or begin == self.totals[LEFT] - 1:
                self.totals[LEFT] = begin
        return 1

    def move(self, chains: Ids, count: int, old: Ids) -> int:
        """Copy some antichains from an old pool. Each leaves there a note of where it has gone."""
        for position in range(count):
            chain = chains[position]
            if old[chain] & MOVED == 0:
                for offset in range(1, old[chain] + 1):
                    self.pool[self.totals[POOL] + offset] = old[chain + offset]
                old[chain] = self.stored(self.totals[POOL] + 1 + old[chain]) | MOVED
            chains[position] = old[chain] ^ MOVED
        return 0
