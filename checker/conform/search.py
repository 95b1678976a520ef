"""Finds all the cheapest explanations of a part, by allowing more and more until some reach its end.

A log is cut into chunks where it is done with a Turn. Most chunks need nothing assumed. One that does is searched
again together with those just before it, in which the cause may lie.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from quiesce.checker.conform.clues import FREE, Part, Price, Settles
from quiesce.checker.conform.frontier import Allowance, Config, Edge, Frontier, Link, Origin
from quiesce.checker.conform.matching import Matcher, OutOfBudget
from quiesce.checker.conform.script import Stop

AFTER_A_DEVIATION = 3_000
"""Configurations that may be visited, in all, to see whether a fault explains a later line."""
SHORT_LOG = 400
"""Up to this many stops, a search goes back to the start."""
LOOK_BACK = 2
WORTH_A_FAULT = 4
"""Assumed faults can put off the line at which a run fails. To be believed, each must put it off by this many."""
NEARBY = 400
"""The configurations in which the thread is looked for after a deviation."""
NOTHING = Allowance(FREE, True)


class Miss(NamedTuple):
    """A stop that no explanation gets past."""

    position: int
    frontier: Frontier
    assumed: tuple[str, ...]
    links: list[Link]
    """The steps that led up to it."""


@dataclass
class Search:
    matcher: Matcher
    part: Part
    stops: list[Stop]
    edges: list[Edge] = field(default_factory=list)
    """One for each stop that was passed."""
    misses: list[Miss] = field(default_factory=list)
    exhausted: bool = False

    @property
    def complete(self) -> bool:
        return not self.exhausted and len(self.edges) == len(self.stops)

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
        """For each stop, how one explanation passed it."""
        return list(_backwards(self.edges, config, contract))[::-1]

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


def explain(matcher: Matcher, part: Part, contracts: int, faults: int, effort: int, *, resume: bool = False) -> Search:
    """With `resume`, the search notes each stop that it cannot pass, finds the thread again and goes on.

    `effort` is how many configurations it may visit for one chunk.
    """
    search = Search(matcher, part, matcher.scripts.stops(part.observations))
    try:
        _Chunks(search, matcher.start(contracts), part.limit._replace(faults=faults), resume).run(effort)
    except OutOfBudget:
        search.exhausted = True
    return search


def _ladder(limit: Price) -> Iterator[Allowance]:
    """Each search is cheapest first, so a rung only saves work: the last alone would find the same."""
    faultless = [FREE, *(Price(0, ghosts, limit.extras) for ghosts in range(limit.ghosts + 1))]
    yield from (Allowance(rung, True) for rung in dict.fromkeys(faultless))
    one = min(1, limit.faults)
    rungs = (faultless[-1], Price(one), limit._replace(faults=one), Price(min(2, limit.faults)), limit)
    yield from (Allowance(rung, False) for rung in dict.fromkeys(rungs))


def _adds_nothing(rung: Allowance, tried: Allowance, withheld: set[str]) -> bool:
    raised = {name for name, now, then in zip(Price._fields, rung.limit, tried.limit, strict=True) if now > then}
    return withheld.isdisjoint(raised | ({"lazy"} if tried.lazy and not rung.lazy else set()))


def _miss(begin: int, edges: list[Edge]) -> Miss:
    config, _, contracts = min(edges[-1].source.held, key=lambda held: held.cost)
    way = list(_backwards(edges[:-1], config, contracts & -contracts))[::-1]
    links = [link for _, some in way for link in some]
    assumed = [fault for link in links for fault in link.assumed] + ["stall" for origin, _ in way if origin.idle]
    return Miss(begin + len(edges) - 1, edges[-1].source, tuple(assumed), links[-200:])


class _Chunks:
    def __init__(self, search: Search, start: Frontier, limit: Price, resume: bool) -> None:
        self.search, self.matcher, self.limit, self.resume = search, search.matcher, limit, resume
        self.starts = [(0, start)]
        """Where each chunk begins, back to the last deviation."""
        self.effort_left = AFTER_A_DEVIATION
        self.lenient: dict[Stop, Stop] = {}

    def run(self, effort: int) -> None:
        stops, edges, frontiers = self.search.stops, self.search.edges, self.matcher.frontiers
        ends = [at + 1 for at, stop in enumerate(stops[:-1]) if isinstance(stop.due.clue, Settles)] + [len(stops)]
        for end in ends:
            self.matcher.budget = effort
            while len(edges) < end:
                begin, frontier = self.starts[-1]
                found = self._pass(frontiers.cheapest(frontier), begin, end, NOTHING)
                if found[-1].target.held:
                    edges += found
                elif (miss := self._climb_within_budget(end)) is not None:
                    self.search.misses.append(miss)
                    if not self.resume:
                        return
                    self._resynchronise(miss)
            self.starts.append((end, edges[-1].target))

    def _pass(self, frontier: Frontier, begin: int, end: int, allowance: Allowance) -> list[Edge]:
        """The edges up to `end`, or up to the first that leads nowhere."""
        edges = []
        for stop in self.search.stops[begin:end]:
            edge = frontier.edges.get((stop, allowance)) or self.matcher.advance(frontier, stop, allowance)
            edges.append(edge)
            frontier = edge.target
            if not frontier.held:
                break
        return edges

    def _climb_within_budget(self, end: int) -> Miss | None:
        """Once there is a deviation the verdict is settled, and later ones are not worth a deep search."""
        if self.search.misses and self.limit.faults:
            spare, self.matcher.budget = self.matcher.budget, self.effort_left
            try:
                return self._climb(end)
            except OutOfBudget:
                self.limit = self.limit._replace(faults=0)
            finally:
                self.effort_left, self.matcher.budget = self.matcher.budget, spare
        return self._climb(end)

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
        miss, begin, found = max(misses, key=lambda each: each[0].position - WORTH_A_FAULT * len(each[0].assumed))
        edges[begin:] = found[:-1]
        return miss

    def _resynchronise(self, miss: Miss) -> None:
        """Go on from whatever is near: lines may be missing before this one, and it may stand for anything."""
        stop = self.search.stops[miss.position]
        if stop not in self.lenient:
            self.lenient[stop] = replace(stop, regime=stop.regime.blind(), waited=False, radius=NEARBY, excused=True)
        edge = self.matcher.advance(self.matcher.frontiers.cheapest(miss.frontier), self.lenient[stop], NOTHING)
        self.search.edges.append(edge)
        self.starts = [(miss.position + 1, edge.target)]
        self.limit = self.limit._replace(faults=min(self.limit.faults, 1))
