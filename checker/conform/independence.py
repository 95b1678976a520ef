"""Searches the strands of a group apart, and joins only those whose explanations cannot all be true at once.

A strand alone sees the others take and give back what is shared at any moment. So a line that it cannot explain has no
explanation at all; and cheapest explanations that fit in one order are a cheapest explanation of the whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from heapq import heapify, heappop, heappush
from operator import and_, or_
from typing import NamedTuple

from quiesce.checker.conform.budget import Budget
from quiesce.checker.conform.contracts import Family, Fit, fit
from quiesce.checker.conform.observations import Group, Holds
from quiesce.checker.conform.search import Search

FEW = 3
"""Up to this many strands make one story, if they fit together at the first try."""
_Blocks = list[frozenset[int] | None]
"""The strands that are searched together. None stands for the whole group."""


class _Use(NamedTuple):
    """A step that depends on what the others hold, or that changes what its own strand does."""

    first: int
    last: int
    tolerates: frozenset[int]
    """The holdings of the others beside which it can happen."""
    holds: int


def fit_groups(family: Family, groups: Sequence[Group], faults: int, budget: Budget) -> Fit:
    blocks = [_first_blocks(family, group, budget) for group in groups]
    while True:
        parts = [group.part(block) for group, own in zip(groups, blocks, strict=True) for block in own]
        found, before = fit(family, parts, faults, budget), list(blocks)
        searches = iter(found.searches)
        for number, (group, own) in enumerate(zip(groups, before, strict=True) if found.contracts else ()):
            apart = [next(searches) for _ in own]
            if own == [None] or not (clash := _clash(group, apart, found.contracts)):
                continue
            if group.loose and group.separable:
                found = replace(found, unheld=(*found.unheld, apart[clash[0]].part.name))
            elif len(clash) == len(own):
                blocks[number] = [None]
            else:
                joined = frozenset[int]().union(*(own[at] or () for at in clash))
                blocks[number] = [joined, *(block for at, block in enumerate(own) if at not in clash)]
        if blocks == before:
            return found


def _first_blocks(family: Family, group: Group, budget: Budget) -> _Blocks:
    if not group.strands:
        return [None]
    if (group.strands <= FEW and not group.loose) or not group.separable:
        if family.explain(group.part(None), family.everyone, None, budget).conforms:
            return [None]
    return [frozenset({strand}) for strand in range(group.strands)]


def _clash(group: Group, searches: Sequence[Search], contracts: int) -> list[int]:
    """The searches that must be made again as one, the one that cannot go on first."""
    everyone, left = list(range(len(searches))), contracts
    if not group.separable:
        return everyone
    while left:
        contract = left & -left
        uses, alike = zip(*(_uses(search, contract) for search in searches), strict=True)
        if any(use.holds & ~searches[0].part.policy.shared for own in uses for use in own) and not group.loose:
            return everyone
        if clash := _Order(uses, group.loose).clash():
            return clash if clash[1:] else [*clash, *(other for other in everyone if other not in clash)]
        left &= ~reduce(and_, alike)
    return []


def _uses(search: Search, contract: int) -> tuple[list[_Use], int]:
    """Those of one cheapest explanation, and the contracts that share that explanation."""
    machine, script = search.matcher.machine, search.part.script
    uses, alike, first, holds, bounded = list[_Use](), -1, -1, 0, 0

    def passing(span: tuple[int, int]) -> None:
        """No earlier step comes after this span, and no later one before it."""
        nonlocal first, bounded
        first = max(first, span[0])
        for at in range(len(uses) - 1, -1, -1):
            if at < bounded and uses[at].last <= span[1]:
                break
            uses[at] = uses[at]._replace(last=span[1])
        bounded = len(uses)

    for index, (origin, links) in enumerate(search.origins_under(contract)):
        alike &= origin.contracts
        for link in links:
            spans = [script[at].span for at in search.matched(index, link)] if link.bits else ()
            tolerates, after = machine.sharing(link.state, link.move, contract)
            if tolerates is not machine.any_holdings or after != holds:
                uses.append(_Use(max([first, *(span[0] for span in spans)]), script[-1].span[1], tolerates, after))
                holds = after
            for span in spans:
                passing(span)
        if isinstance(script[index].observation, Holds):
            passing(script[index].span)
    return uses, alike


class _Order:
    """Puts all uses in one order: one that changes nothing as early as it can go, and any other as late.

    It may miss an order that exists, which only costs a joint search.
    """

    def __init__(self, uses: Sequence[Sequence[_Use]], loose: bool) -> None:
        self.uses, self.loose = uses, loose
        self.taken = [0] * len(uses)
        self.holding: dict[int, int] = {}
        self.ready: set[int] = set()
        self.waiting = [(own[0].first, strand) for strand, own in enumerate(uses) if own]
        heapify(self.waiting)

    def clash(self) -> list[int]:
        due = ((use.last, strand, at) for strand, own in enumerate(self.uses) for at, use in enumerate(own))
        for now, strand, at in sorted(due):
            while self.taken[strand] <= at:
                while self.waiting and self.waiting[0][0] <= now:
                    self.ready.add(heappop(self.waiting)[1])
                if (chosen := min(self._choices(strand), default=None)) is None:
                    return [strand, *(other for other in self.holding if other != strand)]
                self._take(chosen[-1])
        return []

    def _choices(self, due: int) -> Iterator[tuple[bool, bool, int, int]]:
        for strand in self.ready:
            use = self.uses[strand][self.taken[strand]]
            others = reduce(or_, (held for other, held in self.holding.items() if other != strand), 0)
            if any(held & others == held for held in use.tolerates) if self.loose else others in use.tolerates:
                yield use.holds != self.holding.get(strand, 0), strand != due, use.last, strand

    def _take(self, strand: int) -> None:
        own, at = self.uses[strand], self.taken[strand]
        self.taken[strand] += 1
        self.holding[strand] = own[at].holds
        if not own[at].holds:
            del self.holding[strand]
        self.ready.remove(strand)
        if at + 1 < len(own):
            heappush(self.waiting, (own[at + 1].first, strand))
