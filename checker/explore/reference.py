"""The reference explorer: breadth-first, in Python, into a networkx graph."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from quiesce.checker import ir
from quiesce.checker.explore.fairness import fair_nodes, strong_components
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.renaming import Renaming
from quiesce.checker.explore.scenarios import Scenarios, within
from quiesce.checker.explore.space import Action, Component, Request, Stop, Tags
from quiesce.checker.language import Fair
from quiesce.checker.problem import Layout, Problem, State
from quiesce.checker.stepper import Transition

NODE_BYTES, EDGE_BYTES = 1500, 700
"""What a node and an edge cost at the peak, when the search for fair cycles holds a second graph."""
Members = frozenset[int]


class Edge(NamedTuple):
    target: int
    step: int
    tags: Tags
    faulty: bool
    taken: int
    """The bit of its fairness class, if it has one."""


def explore(problem: Problem, request: Request) -> GraphSpace:
    space = GraphSpace(problem, request)
    space.search()
    return space


class GraphSpace:
    """A `Space`. It always keeps its transitions, and never uses symmetry."""

    engine = "reference"
    symmetry = False

    def __init__(self, problem: Problem, request: Request) -> None:
        self.problem, self._request, self.reduction = problem, request, request.reduction
        self._moves = Moves(problem, request.marks, request.reduction)
        self._edges: list[set[Edge]] = []
        """Those of each expanded node."""
        self._enabled: list[int] = []
        self.transitions = self.triggered = 0
        self.stopped: Stop = ""
        self.overflow: int | None = None
        self.taken: frozenset[int] = frozenset()
        self._states, self._numbers = [problem.layout.initial], {problem.layout.initial: [0]}
        """The nodes, by their states without the faults in which one can dominate another."""
        self._dominated: set[int] = set()
        self._parents = [(0, Action(0, ()))]
        self._strong = 0
        self._bits: dict[Action, int] = {}
        self._broken: dict[tuple[int, int, Tags], list[int]] = defaultdict(list)

    @property
    def states(self) -> int:
        return len(self._states)

    def search(self) -> None:
        try:
            while (expanded := len(self._edges)) < self.states:
                if self.states > self._request.max_states:
                    self.stopped = "max-states"
                    return
                if self.states * NODE_BYTES + self.transitions * EDGE_BYTES > self._request.max_memory:
                    self.stopped = "max-memory"
                    return
                self._expand(expanded)
                if not len(self._edges) % 512:
                    self._request.progress(self.states, self.transitions)
            self._redirect()
        except KeyboardInterrupt:
            self.stopped = "interrupted"

    def _expand(self, node: int) -> None:
        enabled, edges = 0, set[Edge]()
        for move in self._moves.successors(self._states[node]):
            bit = 0 if move.faults else self._bit(move)
            enabled |= bit
            if move.target is None:
                self.overflow = node if self.overflow is None else self.overflow
                continue
            self.transitions += 1
            self.triggered |= move.triggered
            if move.step not in self.taken:
                self.taken |= {move.step}
            tags = self._moves.tags(move)
            if move.broken:
                self._broken[move.broken, move.step, tags].append(node)
            kin = self._numbers.setdefault(self.reduction.unspent(move.target) if self.reduction else move.target, [])
            if (target := next(self._dominating(kin, move.target), None)) is None:
                target = len(self._states)
                self._parents.append((node, Action(move.step, move.arguments)))
                self._states.append(move.target)
                kin.append(target)
            edges.add(Edge(target, move.step, tags, bool(move.faults), bit))
        self._enabled.append(enabled)
        self._edges.append(edges)

    def _dominating(self, kin: Iterable[int], state: State) -> Iterator[int]:
        return (node for node in kin if not self.reduction or self.reduction.dominates(self._states[node], state))

    def _redirect(self) -> None:
        """A state may be found before one that dominates it. Nothing dominates the last that does."""
        crowded = (kin for kin in self._numbers.values() if len(kin) > 1)
        better = {node: next(self._dominating(kin[::-1], self._states[node])) for kin in crowded for node in kin}
        if dominated := {node for node in better if better[node] != node}:
            turned = [{e._replace(target=better.get(e.target, e.target)) for e in edges} for edges in self._edges]
            self._edges, self._dominated = turned, dominated

    def _bit(self, move: Transition) -> int:
        if (group := self._moves.fairness_class(move)) is None:
            return 0
        if group not in self._bits:
            self._bits[group] = 1 << len(self._bits)
            if self._moves.fairness[move.step] is Fair.STRONG:
                self._strong |= self._bits[group]
        return self._bits[group]

    def state(self, node: int) -> State:
        return self._states[node]

    def path(self, node: int) -> list[Action]:
        actions = []
        while node:
            node, action = self._parents[node]
            actions.append(action)
        return actions[::-1]

    def naming(self, node: int) -> Renaming:
        return Renaming()

    def renamed(self, state: State) -> tuple[State, Renaming]:
        return state, Renaming()

    def breaking(self, property: str) -> dict[tuple[int, Tags], Members]:
        bit = 1 << list(self.problem.model.properties).index(property)
        found: dict[tuple[int, Tags], Members] = {}
        for (mask, step, tags), nodes in self._broken.items():
            if mask & bit:
                found[step, tags] = found.get((step, tags), frozenset()).union(nodes)
        return found

    def cheapest(self, nodes: Members) -> int:
        return min(nodes, key=lambda node: (sum(self._states[node][self.problem.layout.spent :]), node))

    def edges(self, node: int) -> list[tuple[int, Tags]]:
        return [(edge.target, edge.tags) for edge in self._edges[node]] if node < len(self._edges) else []

    def nodes(self, members: Sequence[int]) -> Members:
        return frozenset(members)

    def _function(self, expression: ir.Expr) -> Callable[[State], int]:
        return self._moves.stepper.function((), expression)

    def where(self, condition: ir.Expr) -> Members:
        test = self._function(condition)
        return frozenset(node for node, state in enumerate(self._states) if test(state))

    @cached_property
    def _graph(self) -> nx.DiGraph[int]:
        """As `fair_nodes` wants it. A fault lies on no cycle of real states."""
        graph: nx.DiGraph[int] = nx.DiGraph()
        for node, edges in enumerate(self._edges):
            taken: dict[int, int] = defaultdict(int)
            for edge in (edge for edge in edges if not edge.faulty):
                taken[edge.target] |= edge.taken
            graph.add_node(node, enabled=self._enabled[node])
            graph.add_edges_from((node, target, {"taken": bits}) for target, bits in taken.items())
        return graph

    @cached_property
    def _recurrent(self) -> Members:
        """A cycle that is fair inside a part of the graph is fair in the whole, so every goal starts from these."""
        return fair_nodes(self._graph, set(range(len(self._edges))) - self._dominated, self._strong)

    def trapped(self, pending: Members) -> Members:
        return fair_nodes(self._graph, pending & self._recurrent, self._strong) if pending else pending

    def components(self, trapped: Members) -> list[Component]:
        found = []
        for nodes in strong_components(self._graph, set(trapped)):
            inside = ((node, e) for node in nodes for e in self._edges[node] if e.target in nodes and not e.faulty)
            steps = {(node, edge.step) for node, edge in inside if edge.target != node or edge.taken or edge.tags}
            found.append(Component(sorted(nodes), sorted(steps)))
        return found

    def partition(self, nodes: Members, keys: Sequence[ir.Expr]) -> list[Members]:
        functions, groups = [self._function(key) for key in keys], defaultdict(list)
        for node in nodes:
            groups[tuple(function(self._states[node]) for function in functions)].append(node)
        return [frozenset(group) for group in groups.values()]

    @cached_property
    def _sorted_edges(self) -> list[tuple[list[int], list[tuple[int, Tags]]]]:
        """Each node's untagged targets, and its tagged edges."""
        every = (self.edges(node) for node in range(self.states))
        return [([to for to, tags in edges if not tags], [edge for edge in edges if edge[1]]) for edges in every]

    def closure(self, nodes: Members) -> Members:
        found, frontier, edges = set(nodes), set(nodes), self._sorted_edges
        while frontier := {target for node in frontier for target in edges[node][0]} - found:
            found |= frontier
        return frozenset(found)

    def crossings(self, nodes: Members) -> dict[Tags, Members]:
        found = defaultdict(list)
        for node in nodes:
            for target, tags in self._sorted_edges[node][1]:
                found[tags].append(target)
        return {tags: frozenset(targets) for tags, targets in found.items()}

    def steps(self, nodes: Members) -> set[int]:
        leaving = ((node, edge) for node in nodes if node < len(self._edges) for edge in self._edges[node])
        return {edge.step for node, edge in leaving if edge.target != node and not edge.faulty}

    def smallest(self, groups: Sequence[Members]) -> list[set[Tags]]:
        scenarios = Scenarios(self, self._request.marks.values())
        reached: dict[int, set[Tags]] = defaultdict(set)
        queue = deque[tuple[int, Tags]]([(0, ())])
        while queue:
            node, scenario = queue.popleft()
            marks = scenarios.marks.intersection(scenario)
            known = any(within(old, scenario) and marks.issubset(old) for old in reached[node])
            if not known and scenarios.affords(scenario):
                reached[node].add(scenario)
                queue += (
                    (to, scenarios.extended(scenario, tags) if tags else scenario) for to, tags in self.edges(node)
                )
        return [{scenario for node in group for scenario in reached[node]} for group in groups]

    def changes(self, sort: str, field: str) -> set[tuple[int | None, int, int]]:
        layout, found = self.problem.layout, set[tuple[int | None, int, int]]()
        for slot in range(1, layout.sizes[sort] + 1):
            used, at = layout.base[sort, Layout.USED] + slot, layout.base[sort, field] + slot
            values = [state[at] if state[used] else None for state in self._states]
            for before, edges in zip(values, self._edges, strict=False):
                ends = ((values[edge.target], edge.step) for edge in edges)
                found.update((before, after, step) for after, step in ends if after is not None and after != before)
        return found
