"""Chooses among contracts: those that explain all the parts of a run with the fewest assumed faults."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_, or_

from quiesce.checker import ir
from quiesce.checker.conform.budget import MAX_VISITS, Budget
from quiesce.checker.conform.frontier import FAULT, Allowance, Held
from quiesce.checker.conform.machine import Machine, members
from quiesce.checker.conform.observations import Part
from quiesce.checker.conform.search import SHORT_LOG, Search, explain
from quiesce.checker.conform.sweep import Matcher
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract, Scope, assignment, values_of
from quiesce.traces.events import Source

GLANCE = 4_000
"""The configurations that a search may visit if no verdict depends on its finishing."""
AROUND = 3
MAX_SLOTS = 200
MAX_MATCHERS = 12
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
            replace(base, rules={**base.rules, name: value}, changes=(*base.changes, assignment(name, value)))
            for base in self.contracts
            for name, spec in self.model.rules.items()
            for value in values_of(spec.type)
            if name not in self.fixed and value is not base.rules[name]
        )
        return Family(self.model, changed, self.fixed, wanted=False)

    def named(self, contracts: int) -> list[Contract]:
        groups = list(self.alike.values())
        return [contract for position in members(contracts) for contract in groups[position]]

    def explain(self, part: Part, contracts: int, faults: int | None, budget: Budget, resume: bool = False) -> Search:
        visits, sizes = (
            MAX_VISITS if self.wanted and faults is not None else GLANCE if faults else 4 * GLANCE,
            part.sizes,
        )
        while max(sizes.values()) <= MAX_SLOTS:
            search = explain(self._matcher(part, sizes, budget), part, contracts, faults, visits, resume)
            if not (full := _lacking(search)):
                return search
            sizes = {**sizes, **{sort: min(2 * sizes[sort], part.ceiling[sort]) for sort in full}}
        return Search(self._matcher(part, dict.fromkeys(sizes, 1), budget), part, [], exhausted=True)

    def getting_past(self, search: Search, budget: Budget) -> int:
        """The contracts that get past another search's first miss, if they take over from it shortly before."""
        miss, matcher = search.misses[0].at, self._matcher(search.part, search.matcher.machine.scope.sizes, budget)
        begin, allowance = max(0, miss - AROUND), Allowance(search.part.limit._replace(faults=0), True)
        before = search.edges[begin].source if begin < miss else search.misses[0].frontier
        frontier = matcher.frontiers.of(Held(held.config, 0, self.everyone) for held in before.held)
        budget.visits = MAX_VISITS
        for position in matcher.positions.of(search.part.script)[begin : miss + AROUND]:
            frontier = matcher.advance(frontier, replace(position, radius=GLANCE // 4), allowance).target
        return reduce(or_, (held.contracts for held in frontier.held), 0)

    def _matcher(self, part: Part, sizes: Mapping[str, int], budget: Budget) -> Matcher:
        key = (self.model, tuple(self.alike), tuple(sizes.items()), tuple(part.options.items()), part.policy)
        matcher = _matchers.pop(key, None)
        if matcher is None or matcher.frontiers.size > MAX_REMEMBERED:
            matcher = Matcher(Machine(self.model, self.contracts, Scope("log", sizes, part.options), part.policy))
        _matchers[key], matcher.budget = matcher, budget
        if len(_matchers) > MAX_MATCHERS:
            _matchers.popitem(last=False)
        return matcher


def _lacking(search: Search) -> set[str]:
    """The sorts that had no free slot where a line could not be explained, and that could have more."""
    layout = search.matcher.machine.lens.layout
    sizes = layout.sizes
    small = [sort for sort, most in search.part.ceiling.items() if sizes[sort] < most]
    frontiers = {miss.frontier for miss in search.misses}
    states = [min(frontier.held, key=lambda held: held.cost).config.state for frontier in frontiers]
    return {sort for sort in small for state in states if len(list(layout.slots(state, sort))) == sizes[sort]}


@dataclass(frozen=True)
class Fit:
    """The searches of all parts of a run, and the contracts under which every one of them conforms."""

    family: Family
    parts: Sequence[Part]
    allowed: int
    """The faults that a part could assume."""
    searches: Sequence[Search]
    """Up to the first that does not conform."""
    contracts: int
    unheld: tuple[str, ...] = ()
    """The parts that need something held which no other part is seen to hold."""

    @cached_property
    def faults(self) -> int:
        return sum(search.cost() // FAULT for search in self.searches)

    @property
    def missed(self) -> Source | None:
        """The line that could not be explained."""
        return next((search.line(search.misses[0].at) for search in self.searches if search.misses), None)

    @property
    def exhausted(self) -> bool:
        return any(search.exhausted for search in self.searches)


def fit(family: Family, parts: Sequence[Part], faults: int, budget: Budget, among: int | None = None) -> Fit:
    among = family.everyone if among is None else among
    searches = []
    for part in parts:
        searches.append(_explain(family, part, among, min(faults, part.limit.faults), budget))
        if not searches[-1].conforms:
            return Fit(family, parts, faults, searches, 0)
        if not (faults or family.wanted):  # No part can pay more, so the next need not try those that have failed.
            among &= searches[-1].contracts
    favoured = [search.contracts for search in searches]
    if common := reduce(and_, favoured, among):
        return Fit(family, parts, faults, searches, common)
    # Each part is cheapest under contracts of its own, so some part must pay more.
    fits = [fit(family, parts, faults, budget, own) for own in dict.fromkeys(favoured) if own != among]
    return min((each for each in fits if each.contracts), key=lambda each: each.faults, default=fits[0])


def _explain(family: Family, part: Part, contracts: int, faults: int, budget: Budget) -> Search:
    search = family.explain(part, contracts, faults, budget)
    if search.misses and faults and len(search.positions) > SHORT_LOG:
        # Far into a long log, the contracts that cost more at its start have been dropped. One of them may fit.
        tried = reduce(or_, (held.contracts for held in search.misses[0].frontier.held))
        if contracts & ~tried and (other := _explain(family, part, contracts & ~tried, faults, budget)).conforms:
            return other
    return search
