"""The reference explorer: breadth-first, in Python, into a networkx graph."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import cached_property

import networkx as nx

from quiesce.checker import ir
from quiesce.checker.explore.fairness import fair_nodes, strong_components
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.scenarios import Scenarios, within
from quiesce.checker.explore.space import Action, Request, Stop, Tags
from quiesce.checker.language import Fair
from quiesce.checker.problem import Layout, Problem, State
from quiesce.checker.stepper import Transition

NODE_BYTES, EDGE_BYTES = 1500, 700
"""What a node and an edge cost at the peak, when the search for fair cycles holds a second graph."""
Members = frozenset[int]


def explore(problem: Problem, request: Request) -> GraphSpace:
    space = GraphSpace(problem, request)
    space.search()
    return space


class GraphSpace:
    """A `Space`. It always keeps its transitions, and never uses symmetry."""

    engine = "reference"
    symmetry = False

    def __init__(self, problem: Problem, request: Request) -> None:
        self.problem, self._request, self._moves = problem, request, Moves(problem, request.marks)
        self.graph: nx.DiGraph[int] = nx.DiGraph()
        """Expanded nodes have `enabled`. Edges have `taken`, and `moves`: each transition's step and tags."""
        self.graph.add_node(0)
        self.transitions = self.triggered = 0
        self.stopped: Stop = ""
        self.overflow: int | None = None
        self.taken: frozenset[int] = frozenset()
        self._states, self._numbers = [problem.layout.initial], {problem.layout.initial: 0}
        self._parents = [(0, Action(0, ()))]
        self._expanded = self._strong = 0
        self._bits: dict[Action, int] = {}
        self._broken: dict[tuple[int, int, Tags], list[int]] = defaultdict(list)

    @property
    def states(self) -> int:
        return len(self._states)

    def search(self) -> None:
        try:
            while self._expanded < self.states:
                if self.states > self._request.max_states:
                    self.stopped = "max-states"
                    return
                if self.states * NODE_BYTES + self.transitions * EDGE_BYTES > self._request.max_memory:
                    self.stopped = "max-memory"
                    return
                self._expand(self._expanded)
                self._expanded += 1
                if not self._expanded % 512:
                    self._request.progress(self.states, self.transitions)
        except KeyboardInterrupt:
            self.stopped = "interrupted"
            self.graph.remove_edges_from(
                [(self._expanded, target) for target in self.graph.adj.get(self._expanded, ())]
            )

    def _expand(self, node: int) -> None:
        enabled = 0
        edges: dict[int, tuple[int, set[tuple[int, Tags]]]] = {}
        for move in self._moves.stepper.successors(self._states[node]):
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
            if (target := self._numbers.get(move.target)) is None:
                target = self._numbers[move.target] = len(self._states)
                self._parents.append((node, Action(move.step, move.arguments)))
                self.graph.add_node(target)
                self._states.append(move.target)
            taken, moves = edges.get(target) or (0, set())
            moves.add((move.step, tags))
            edges[target] = (taken | bit, moves)
        self.graph.add_edges_from((node, to, {"taken": bits, "moves": tuple(by)}) for to, (bits, by) in edges.items())
        self.graph.nodes[node]["enabled"] = enabled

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
        return [(target, tags) for target, edge in self.graph.adj[node].items() for _, tags in edge["moves"]]

    def nodes(self, members: Sequence[int]) -> Members:
        return frozenset(members)

    def _function(self, expression: ir.Expr) -> Callable[[State], int]:
        return self._moves.stepper.function((), expression)

    def where(self, condition: ir.Expr) -> Members:
        test = self._function(condition)
        return frozenset(node for node, state in enumerate(self._states) if test(state))

    @cached_property
    def _recurrent(self) -> Members:
        """A cycle that is fair inside a part of the graph is fair in the whole, so every goal starts from these."""
        return fair_nodes(self.graph, range(self._expanded), self._strong)

    def trapped(self, pending: Members) -> Members:
        return fair_nodes(self.graph, pending & self._recurrent, self._strong) if pending else pending

    def components(self, trapped: Members) -> list[list[int]]:
        return [sorted(component) for component in strong_components(self.graph, set(trapped))]

    def kin(self, node: int) -> int:
        return node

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

    def smallest(self, groups: Sequence[Members]) -> list[set[Tags]]:
        scenarios = Scenarios(self, self._request.marks.values())
        reached: dict[int, set[Tags]] = defaultdict(set)
        queue = deque[tuple[int, Tags]]([(0, ())])
        while queue:
            node, scenario = queue.popleft()
            marks = scenarios.marks.intersection(scenario)
            if not any(within(old, scenario) and marks.issubset(old) for old in reached[node]):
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
            for source, target, edge in self.graph.edges(data=True):
                if (after := values[target]) is not None and after != values[source]:
                    found.update((values[source], after, step) for step, _ in edge["moves"])
        return found
