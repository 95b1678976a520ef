"""Chooses among contracts: those that explain all the parts of a run with the fewest assumed faults."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_, or_

from quiesce.checker import ir
from quiesce.checker.conform.clues import Part
from quiesce.checker.conform.frontier import FAULT, Allowance, Held
from quiesce.checker.conform.machine import Machine, members
from quiesce.checker.conform.matching import Matcher
from quiesce.checker.conform.search import SHORT_LOG, Search, explain
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract, Scope, spell, values_of

EFFORT = 300_000
GLANCE = 4_000
AROUND = 3
MAX_SLOTS = 200
MAX_MATCHERS = 6
MAX_REMEMBERED = 400_000
"""A matcher that holds more configurations than this is not kept for the next part."""

_matchers: OrderedDict[object, Matcher] = OrderedDict()


def label(contract: Contract) -> str:
    return f"{contract.name} with {', '.join(contract.changes)}" if contract.changes else contract.name


class Family:
    """Contracts that are searched together. Those with the same rules share a position."""

    def __init__(
        self, model: ir.Model, contracts: Iterable[Contract], fixed: Mapping[str, Value], wanted: bool = True
    ) -> None:
        self.model, self.fixed, self.wanted = model, fixed, wanted
        self.alike: dict[tuple[int, ...], list[Contract]] = {}
        for given in contracts:
            contract = replace(given, rules={**given.rules, **fixed}) if fixed else given
            self.alike.setdefault(tuple([id(contract.rules[name]) for name in model.rules]), []).append(contract)
        self.contracts = [same[0] for same in self.alike.values()]
        self.everyone = (1 << len(self.contracts)) - 1

    @cached_property
    def neighbours(self) -> "Family":
        """Every contract that is one rule away."""
        changed = (
            replace(
                base, rules={**base.rules, name: value}, changes=(*base.changes, f"{name}={str(spell(value)).lower()}")
            )
            for base in self.contracts
            for name, spec in self.model.rules.items()
            for value in values_of(spec.type)
            if name not in self.fixed and value is not base.rules[name]
        )
        return Family(self.model, changed, self.fixed, wanted=False)

    def named(self, contracts: int) -> list[Contract]:
        groups = list(self.alike.values())
        return [contract for position in members(contracts) for contract in groups[position]]

    def effort(self, faults: int) -> int:
        """How many configurations may be visited for one Turn. Contracts that nobody asked about get fewer."""
        return EFFORT if self.wanted else GLANCE if faults else 4 * GLANCE

    def explain(self, part: Part, contracts: int, faults: int, *, resume: bool = False) -> Search:
        while max(part.sizes.values()) <= MAX_SLOTS:
            search = explain(self._matcher(part), part, contracts, faults, self.effort(faults), resume=resume)
            if not (full := _lacking(search)):
                return search
            part = replace(part, sizes={**part.sizes, **{s: min(2 * part.sizes[s], part.ceiling[s]) for s in full}})
        return Search(self._matcher(replace(part, sizes=dict.fromkeys(part.sizes, 1))), part, [], exhausted=True)

    def getting_past(self, search: Search) -> int:
        """The contracts that get past another search's first miss, if they take over from it shortly before."""
        miss, matcher = search.misses[0].position, self._matcher(search.part)
        begin, allowance = max(0, miss - AROUND), Allowance(search.part.limit._replace(faults=0), True)
        before = search.edges[begin].source if begin < miss else search.misses[0].frontier
        frontier = matcher.frontiers.of(Held(held.config, 0, self.everyone) for held in before.held)
        matcher.budget = EFFORT
        for stop in matcher.scripts.stops(search.part.observations)[begin : miss + AROUND]:
            frontier = matcher.advance(frontier, replace(stop, radius=GLANCE // 4), allowance).target
        return reduce(or_, (held.contracts for held in frontier.held), 0)

    def _matcher(self, part: Part) -> Matcher:
        key = (self.model, tuple(self.alike), tuple(part.sizes.items()), tuple(part.options.items()), part.policy)
        matcher = _matchers.pop(key, None)
        if matcher is None or matcher.frontiers.size > MAX_REMEMBERED:
            matcher = Matcher(Machine(self.model, self.contracts, Scope("log", part.sizes, part.options), part.policy))
        _matchers[key] = matcher
        if len(_matchers) > MAX_MATCHERS:
            _matchers.popitem(last=False)
        return matcher


def _lacking(search: Search) -> set[str]:
    """The sorts that had no free slot where a line could not be explained, and that could have more."""
    sizes, layout = search.part.sizes, search.matcher.machine.lens.layout
    small = [sort for sort, most in search.part.ceiling.items() if sizes[sort] < most]
    frontiers = {miss.frontier for miss in search.misses}
    states = [min(frontier.held, key=lambda held: held.cost).config.state for frontier in frontiers]
    return {sort for sort in small for state in states if len(list(layout.slots(state, sort))) == sizes[sort]}


@dataclass(frozen=True)
class Fit:
    """The searches of all parts of a run, and the contracts under which every one of them conforms."""

    family: Family
    searches: Sequence[Search]
    contracts: int

    @cached_property
    def faults(self) -> int:
        return sum(search.cost() // FAULT for search in self.searches)

    @property
    def exhausted(self) -> bool:
        return any(search.exhausted for search in self.searches)


def fit(family: Family, parts: Sequence[Part], faults: int, among: int | None = None) -> Fit:
    among = family.everyone if among is None else among
    searches = []
    for part in parts:
        searches.append(_explain(family, part, among, min(faults, part.limit.faults)))
        if not searches[-1].conforms:
            return Fit(family, searches, 0)
        if not (faults or family.wanted):  # No part can pay more, so the next need not try those that have failed.
            among &= searches[-1].contracts
    favoured = [search.contracts for search in searches]
    if common := reduce(and_, favoured, among):
        return Fit(family, searches, common)
    # Each part is cheapest under contracts of its own, so some part must pay more.
    fits = [fit(family, parts, faults, contracts) for contracts in dict.fromkeys(favoured) if contracts != among]
    return min((each for each in fits if each.contracts), key=lambda each: each.faults, default=fits[0])


def _explain(family: Family, part: Part, contracts: int, faults: int) -> Search:
    search = family.explain(part, contracts, faults)
    if search.misses and faults and len(search.stops) > SHORT_LOG:
        # Far into a long log, the contracts that cost more at its start have been dropped. One of them may fit.
        tried = reduce(or_, (held.contracts for held in search.misses[0].frontier.held))
        if contracts & ~tried and (other := _explain(family, part, contracts & ~tried, faults)).conforms:
            return other
    return search
