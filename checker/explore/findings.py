"""What an explored space says about each property: its verdict, where it fails, and a counterexample from there."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

from quiesce.checker import ir, plain
from quiesce.checker.explore import loops
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.renaming import Renaming
from quiesce.checker.explore.replay import Counterexample
from quiesce.checker.explore.scenarios import Scenarios
from quiesce.checker.explore.space import Action, N, Request, Space, Tags
from quiesce.checker.folding import and_, not_
from quiesce.checker.problem import State
from quiesce.checker.results.check import Verdict

STOPS = {
    "max-states": "the search passed --max-states",
    "max-memory": "the search reached --max-memory",
    "interrupted": "the search was interrupted",
}


@dataclass(frozen=True, eq=False)
class Site(Generic[N]):
    """Nodes at which a property fails in one manner: trapped for one entity, or about to take one breaking step."""

    property: str
    nodes: N
    goal: ir.Goal | None = None
    slot: int = 0
    step: int = 0
    tags: Tags = ()
    """Those of the breaking transition."""
    whole: N | None = None
    """If these are only some of the trapped nodes, all of them. A loop may pass through the others."""


def pending(goal: ir.Goal) -> ir.Expr:
    return and_(goal.when, not_(goal.holds))


class Findings(Generic[N]):
    def __init__(self, space: Space[N], request: Request) -> None:
        self.space, self.problem, self.model = space, space.problem, space.problem.model
        self.has_graph = request.graph or space.engine == "reference"
        self._request = request
        self._marks = set(request.marks.values())
        self._sites: dict[str, list[Site[N]]] = {}
        self._emitted: dict[tuple[tuple[int, int], ...], frozenset[Hashable]] = {}

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.problem, self._request.marks)

    @cached_property
    def _reduced_moves(self) -> Moves:
        """Those between the nodes' states. An action does the same from every real state that a node stands for."""
        return Moves(self.problem, self._request.marks, self.space.reduction) if self.space.reduction else self.moves

    @cached_property
    def scenarios(self) -> Scenarios[N]:
        return Scenarios(self.space, self._marks)

    @cached_property
    def shortfall(self) -> str:
        """Why nothing can be said to hold, if that is so."""
        if self.space.stopped:
            return STOPS[self.space.stopped]
        if self.space.overflow is None:
            return ""
        state = self.moves.after(self.space.path(self.space.overflow))
        move = next(move for move in self.moves.leaving(state) if move.target is None)
        step = self.model.steps[move.step]
        sort = plain.run(self.problem, state, step, move.arguments).overflow
        return f"{step.name} needs one more {sort} than the scope has"

    def covers(self, property: str) -> bool:
        return not self.space.reduction or property in self.space.reduction.properties

    def sites(self, property: str) -> list[Site[N]]:
        if not self.covers(property):
            raise ValueError(f"this search was reduced for other properties than {property}")
        if property not in self._sites:
            self._sites[property] = [site for site in self._find(property) if len(site.nodes)]
        return self._sites[property]

    def _find(self, property: str) -> Iterator[Site[N]]:
        if not self.model.is_liveness(property):
            for (step, tags), nodes in sorted(self.space.breaking(property).items(), key=lambda item: item[0]):
                yield Site(property, nodes, step=step, tags=tags)
        for goal in self.model.goals:
            for slot in range(1, self.problem.scope.sizes[goal.sort] + 1) if goal.property == property else ():
                chosen = ir.Same(goal.variable, ir.Const(slot, goal.variable.type))
                unmet = self.space.where(ir.Exists(goal.variable, goal.sort, and_(chosen, pending(goal))))
                yield Site(property, self.space.trapped(unmet) if unmet else unmet, goal, slot)

    def verdict(self, property: str) -> Verdict:
        if self.sites(property):
            return "violated"
        return "inconclusive" if self.shortfall else "holds" if self.triggers(property) else "vacuous"

    def triggers(self, property: str) -> bool:
        goals = [goal for goal in self.model.goals if goal.property == property and self.covers(property)]
        triggered = self.space.triggered >> list(self.model.properties).index(property) & 1
        return bool(triggered) or any(self.space.where(ir.Exists(g.variable, g.sort, g.when)) for g in goals)

    def cost(self, site: Site[N], node: int) -> tuple[int, int]:
        """Orders counterexamples: the fewest faults, then the shortest."""
        last = sum(tag not in self._marks for tag in site.tags)
        return sum(self.space.state(node)[self.problem.layout.spent :]) + last, node

    def first(self, property: str) -> Counterexample:
        return self.cheapest(self.sites(property))

    def cheapest(self, sites: Sequence[Site[N]]) -> Counterexample:
        """The shortest counterexample among those with the fewest faults."""
        options = [(site, self.space.cheapest(site.nodes)) for site in sites]
        return self.counterexample(*min(options, key=lambda option: self.cost(*option)))

    def counterexample(self, site: Site[N], node: int) -> Counterexample:
        return self._ending(site, node, self.space.path(node), self.space.naming(node))

    def _ending(self, site: Site[N], node: int, prefix: list[Action], names: Renaming) -> Counterexample:
        state, steps = self.moves.after(prefix), self.model.steps
        if site.goal is None:
            return Counterexample(site.property, (*prefix, self.breaking(site, state)))
        loop = tuple(Action(step, names.arguments(steps[step], stored)) for step, stored in self.loop(site, node))
        # A round may change a dead field, so the real states may take several rounds to repeat.
        rounds = [state]
        while (state := self.moves.after(loop, state)) not in rounds:
            rounds.append(state)
        lead, cycle = loop * rounds.index(state), loop * (len(rounds) - rounds.index(state))
        return Counterexample(site.property, (*prefix, *lead), cycle, site.goal, names.slot(site.goal.sort, site.slot))

    def breaking(self, site: Site[N], state: State) -> Action:
        bit = 1 << list(self.model.properties).index(site.property)
        breaking = [move for move in self.moves.leaving(state) if move.step == site.step and move.broken & bit]
        last = min(breaking, key=lambda move: (self.moves.tags(move) != site.tags, len(move.faults)))
        return Action(last.step, last.arguments)

    def by_emissions(self, site: Site[N]) -> list[N]:
        """The trapped nodes, grouped by what their loops can emit, so that no loop's answers hide behind another's."""
        groups: dict[Hashable, list[int]] = {}
        for nodes, steps in self.space.components(site.nodes):
            if (key := tuple(steps)) not in self._emitted:
                states = {node: self.space.state(node) for node in nodes}
                each = [self.moves.emissions(states[node], step) for node, step in steps]
                self._emitted[key] = frozenset().union(*each)
            groups.setdefault(self._emitted[key], []).extend(nodes)
        return [self.space.nodes(members) for members in groups.values()]

    def loop(self, site: Site[N], node: int) -> tuple[Action, ...]:
        component = loops.component(self.space, site.nodes if site.whole is None else site.whole, node, self._marks)
        inside = {self.space.state(member) for member in component}
        return tuple(loops.fair_loop(self._reduced_moves, self.space.state(node), inside))

    def failing(self, sites: Sequence[Site[N]], reached: list[Tags], among: Scenarios[N] | None = None) -> set[Tags]:
        """The scenarios in which a behaviour fails at these sites, having come there in one of `reached`."""
        known = among or self.scenarios
        found: set[Tags] = set()
        for site in sites:
            # A state says how many faults have been spent, so scenarios with fewer need no look.
            fewest = self.cost(site, self.space.cheapest(site.nodes))[0] if among is None and len(reached) > 9 else 0
            able = (s for s in reached if len(s) + len(site.tags) >= fewest)
            found.update(known.extended(s, site.tags) for s in able if len(known.reached(s) & site.nodes))
        return set(filter(known.affords, found))

    def smallest(self, failures: Sequence[Sequence[Site[N]]]) -> list[list[Tags]]:
        """For the sites of each failure, all the smallest scenarios that fail there, however many faults they have."""
        reached = iter(self.space.smallest([site.nodes for sites in failures for site in sites]) if failures else ())
        known = self.scenarios

        def failing(site: Site[N], before: set[Tags]) -> Iterable[Tags]:
            return filter(known.affords, (known.extended(s, site.tags) for s in before)) if site.tags else before

        return [known.minimal({s for site in sites for s in failing(site, next(reached))}) for sites in failures]

    def _arrivals(self, sites: Sequence[Site[N]], scenario: Tags) -> Iterator[tuple[Site[N], Tags]]:
        """Each site at which a scenario fails, with the scenario up to the breaking transition."""
        for site in sites:
            candidates = {scenario}
            for _ in site.tags:
                candidates |= {smaller for candidate in candidates for smaller in self.scenarios.smaller(candidate)}
            yield from ((site, before) for before in sorted(candidates) if scenario in self.failing([site], [before]))

    def _stands_for(self, stored: State, state: State) -> bool:
        return self.space.reduction.dominates(stored, state) if self.space.reduction else stored == state

    def counterexample_in(self, sites: Sequence[Site[N]], scenario: Tags) -> Counterexample:
        """A short counterexample with exactly these faults and marks. The scenario must fail at one of the sites."""
        site, earlier = next(self._arrivals(sites, scenario))
        return self._ending(site, *self.walk(earlier, site.nodes))

    def walk(self, scenario: Tags, targets: N) -> tuple[int, list[Action], Renaming]:
        """To one of the targets, with exactly these faults and marks."""
        state: State = self.problem.layout.initial
        prefix, node, names = [], 0, Renaming()
        for node, tags in self.scenarios.walk(scenario, targets):
            target = self.space.state(node)
            alike = (move for move in self._reduced_moves.leaving(state) if self.moves.tags(move) == tags)
            ends = ((move, *self.space.renamed(move.target)) for move in alike if move.target is not None)
            move, _, later = next(end for end in ends if self._stands_for(target, end[1]))
            prefix.append(Action(move.step, names.arguments(self.model.steps[move.step], move.arguments)))
            state, names = target, names.then(later)
        return node, prefix, names
