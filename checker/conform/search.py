"""Finds all the cheapest explanations of a part, by allowing more and more until some reach its end.

A log is cut into chunks at each `Settles`. Most chunks need nothing assumed. One that does is searched
again together with those just before it, in which the cause may lie.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from quiesce.checker.conform.budget import OutOfBudget
from quiesce.checker.conform.frontier import Allowance, Config, Edge, Frontier, Link, Origin
from quiesce.checker.conform.machine import members
from quiesce.checker.conform.observations import FREE, Part, Price, Settles
from quiesce.checker.conform.positions import Position
from quiesce.checker.conform.sweep import Matcher
from quiesce.traces.events import Source

SHORT_LOG = 400
"""Up to this many positions, a search goes back to the start."""
LOOK_BACK = 2
WORTH_A_FAULT = 4
"""Assumed faults can put off the line at which a run fails. To be believed, each must put it off by this many."""
NEARBY = 400
"""The configurations in which the thread is looked for after a deviation."""
NOTHING = Allowance(FREE, True)


class Miss(NamedTuple):
    """A position that no explanation gets past."""

    at: int
    frontier: Frontier
    assumed: tuple[str, ...]
    links: list[Link]
    """The steps that led up to it."""


@dataclass
class Search:
    matcher: Matcher
    part: Part
    positions: list[Position]
    edges: list[Edge] = field(default_factory=list)
    """One for each position that was passed."""
    misses: list[Miss] = field(default_factory=list)
    exhausted: bool = False

    @property
    def complete(self) -> bool:
        return not self.exhausted and len(self.edges) == len(self.positions)

    @property
    def conforms(self) -> bool:
        return self.complete and not self.misses

    @property
    def final(self) -> Frontier:
        return self.matcher.frontiers.cheapest(self.edges[-1].target)

    @property
    def contracts(self) -> int:
        mask = 0
        for held in self.final.held:
            mask |= held.contracts
        return mask

    def origins(self, config: Config, contract: int) -> list[tuple[Origin, list[Link]]]:
        """For each position, how one explanation passed it."""
        return list(_backwards(self.edges, config, contract))[::-1]

    def origins_under(self, contract: int) -> list[tuple[Origin, list[Link]]]:
        """Those of one cheapest explanation that this contract has."""
        return self.origins(next(held.config for held in self.final.held if held.contracts & contract), contract)

    def matched(self, index: int, link: Link) -> list[int]:
        """The observations that a link at this position stands for."""
        positions, bits = self.positions, members(link.bits)
        if link.bits == positions[index].due.bit:
            return [index]
        return sorted(next(at for at in range(index, len(positions)) if positions[at].due.bit == 1 << n) for n in bits)

    def line(self, index: int) -> Source:
        """That of an observation, or of the nearest that has one."""
        script = self.part.script
        nearest = chain(range(index, len(script)), range(min(index, len(script)) - 1, -1, -1))
        return next((script[at].sources[0] for at in nearest if script[at].sources), Source("", 0, ""))

    def cost(self) -> int:
        config, _, contracts = self.final.held[0]
        return sum(
            origin.cost
            - min(
                h.cost for h in edge.source.held if h.config == _root(origin) and h.contracts & contracts & -contracts
            )
            for edge, (origin, _) in zip(self.edges, self.origins(config, contracts & -contracts), strict=True)
            if origin.cost
        )


def _root(origin: Origin) -> Config:
    trail = origin.trail
    while isinstance(trail, Link):
        trail = trail.before
    return trail


def _backwards(edges: list[Edge], config: Config, contract: int) -> Iterator[tuple[Origin, list[Link]]]:
    known: dict[tuple[Edge, Config], tuple[tuple[Origin, list[Link]], Config]] = {}
    for edge in reversed(edges):
        if (found := known.get((edge, config))) is None:
            origin = next(origin for origin in edge.origins[config] if origin.contracts & contract)
            links, trail = [], origin.trail
            while isinstance(trail, Link):
                links.append(trail)
                trail = trail.before
            found = known[edge, config] = (origin, links[::-1]), trail
        yield found[0]
        config = found[1]


def explain(matcher: Matcher, part: Part, contracts: int, faults: int | None, visits: int, resume: bool) -> Search:
    """With `faults` None, nothing at all is assumed and every step that can wait does, so a miss proves nothing.

    `visits` is for each chunk. With `resume`, the search finds the thread again after each miss, and goes on.
    """
    search = Search(matcher, part, matcher.positions.of(part.script))
    limit = None if faults is None else part.limit._replace(faults=faults)
    try:
        _Chunks(search, matcher.start(contracts), limit, resume).run(visits)
    except OutOfBudget:
        search.exhausted = True
    return search


def _ladder(limit: Price) -> Iterator[Allowance]:
    """Each search is cheapest first, so a rung only saves work: the last alone would find the same."""
    faultless = [FREE, *(Price(0, ghosts, limit.extras) for ghosts in range(limit.ghosts + 1))]
    yield from (Allowance(rung, True) for rung in dict.fromkeys(faultless))
    one = min(1, limit.faults)
    rungs = (faultless[-1], Price(one), Price(min(2, limit.faults)), limit)
    yield from (Allowance(rung, False) for rung in dict.fromkeys(rungs))


def _adds_nothing(rung: Allowance, tried: Allowance, withheld: set[str]) -> bool:
    raised = {name for name, now, then in zip(Price._fields, rung.limit, tried.limit, strict=True) if now > then}
    return withheld.isdisjoint(raised | ({"deferring"} if tried.deferring and not rung.deferring else set()))


def _miss(begin: int, edges: list[Edge]) -> Miss:
    config, _, contracts = min(edges[-1].source.held, key=lambda held: held.cost)
    way = list(_backwards(edges[:-1], config, contracts & -contracts))[::-1]
    links = [link for _, some in way for link in some]
    assumed = [fault for link in links for fault in link.assumed] + ["stall" for origin, _ in way if origin.idle]
    return Miss(begin + len(edges) - 1, edges[-1].source, tuple(assumed), links[-200:])


class _Chunks:
    def __init__(self, search: Search, start: Frontier, limit: Price | None, resume: bool) -> None:
        self.search, self.matcher, self.limit, self.resume = search, search.matcher, limit or FREE, resume
        self.climbs = limit is not None
        self.starts = [(0, start)]
        """Where each chunk begins, back to the last deviation."""
        self.lenient: dict[Position, Position] = {}

    def run(self, visits: int) -> None:
        positions, edges, frontiers = self.search.positions, self.search.edges, self.matcher.frontiers
        ends = [
            at + 1 for at, position in enumerate(positions[:-1]) if isinstance(position.due.observation, Settles)
        ] + [len(positions)]
        for end in ends:
            self.matcher.budget.visits = visits
            while len(edges) < end:
                begin, frontier = self.starts[-1]
                found = self._pass(frontiers.cheapest(frontier), begin, end, NOTHING)
                if found[-1].target.held:
                    edges += found
                elif not self.climbs:
                    return
                elif (miss := self._climb(end)) is not None:
                    self.search.misses.append(miss)
                    if not self.resume:
                        return
                    self._resynchronise(miss)
            self.starts.append((end, edges[-1].target))

    def _pass(self, frontier: Frontier, begin: int, end: int, allowance: Allowance) -> list[Edge]:
        """The edges up to `end`, or up to the first that leads nowhere."""
        edges = []
        for position in self.search.positions[begin:end]:
            edge = frontier.edges.get((position, allowance)) or self.matcher.advance(frontier, position, allowance)
            edges.append(edge)
            frontier = edge.target
            if not frontier.held:
                break
        return edges

    def _climb(self, end: int) -> Miss | None:
        """Search the chunk again with those before it; or alone, if they have used up what may be assumed."""
        edges, latest = self.search.edges, len(self.starts) - 1
        earliest = 0 if end <= SHORT_LOG else max(0, latest - LOOK_BACK)
        burdened = any(held.cost for _, frontier in self.starts[earliest + 1 :] for held in frontier.held[:1])
        attempts: list[tuple[int, list[Edge]]] = []
        for first in (earliest, latest) if burdened else (earliest,):
            begin, frontier = self.starts[first]
            frontier = self.matcher.frontiers.rebased(frontier)
            failed: list[tuple[Allowance, set[str]]] = []
            for rung in _ladder(self.limit):
                if any(_adds_nothing(rung, tried, withheld) for tried, withheld in failed):
                    continue
                found = self._pass(frontier, begin, end, rung)
                if found[-1].target.held:
                    edges[begin:] = found
                    self.starts[first + 1 :] = [(at, edges[at - 1].target) for at, _ in self.starts[first + 1 :]]
                    return None
                failed.append((rung, {name for edge in found for name in edge.withheld}))
                attempts.append((begin, found))
        misses = [(_miss(begin, found), begin, found) for begin, found in attempts]
        miss, begin, found = max(misses, key=lambda each: each[0].at - WORTH_A_FAULT * len(each[0].assumed))
        edges[begin:] = found[:-1]
        return miss

    def _resynchronise(self, miss: Miss) -> None:
        """Go on from whatever is near: lines may be missing before this one, and it may stand for anything."""
        position = self.search.positions[miss.at]
        if position not in self.lenient:
            self.lenient[position] = replace(
                position, visibility=position.visibility.blind(), waited=False, radius=NEARBY, excused=True
            )
        edge = self.matcher.advance(self.matcher.frontiers.cheapest(miss.frontier), self.lenient[position], NOTHING)
        self.search.edges.append(edge)
        self.starts = [(miss.at + 1, edge.target)]
        self.limit = self.limit._replace(faults=min(self.limit.faults, 1))  # The verdict is settled by now.
