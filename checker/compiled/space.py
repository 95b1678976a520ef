"""The result of a compiled search, as a `Space`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quiesce.checker import ir
from quiesce.checker.compiled import graph, histories, table
from quiesce.checker.compiled.jit import Array
from quiesce.checker.compiled.labels import CLASS_BITS, FAULT_BITS
from quiesce.checker.compiled.nodes import BLOCK, Matching, NodeSet, distinct
from quiesce.checker.compiled.program import Program, Reader
from quiesce.checker.compiled.search import TUNE_AT, Search
from quiesce.checker.compiled.store import Store
from quiesce.checker.explore.renaming import Renaming
from quiesce.checker.explore.space import Action, Component, Request, Tags
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Stepper, Transition

STRENGTHS = {Fair.NO: graph.UNFAIR, Fair.WEAK: graph.WEAK, Fair.STRONG: graph.STRONG}


class _Components(NamedTuple):
    fair: Array
    """The nodes that lie in a fair one."""
    finished: Array
    """All the nodes, each component after those that it leads to."""
    homes: Array
    """For each fair node, a number that only its component has."""


class ArraySpace:
    engine = "compiled"

    def __init__(self, problem: Problem, request: Request) -> None:
        self.problem, self._request, self.reduction = problem, request, request.reduction
        program = self._program = Program(problem, request)
        self._packing = program.packing
        store = self._store = Store(program, request)
        self.stopped = Search(program, store).run()
        self.states, self.transitions = store.states, store.transitions
        self.symmetry = request.symmetry and not request.graph
        self.overflow, self.triggered = store.overflow, store.triggered
        self.taken = frozenset(np.flatnonzero(store.taken).tolist())
        self._readers: dict[tuple[ir.Expr, ...], Reader] = {}
        self._routes: dict[int, tuple[tuple[Action, ...], Renaming]] = {0: ((), Renaming())}
        self._judged = np.arange(store.expanded, dtype=np.uint32) if self.stopped else store.undominated()

    def state(self, node: int) -> State:
        return self._program.unpack(self._store.block(node, 1))

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.problem)

    def path(self, node: int) -> list[Action]:
        return list(self._route(node)[0])

    def naming(self, node: int) -> Renaming:
        return self._route(node)[1]

    def _route(self, node: int) -> tuple[tuple[Action, ...], Renaming]:
        chain = [node]
        while chain[-1] not in self._routes:
            chain.append(self._store.parents.item(chain[-1]))
        for source, target in pairwise(reversed(chain)):
            (actions, names), (move, later) = self._routes[source], self._between(source, target)
            action = Action(move.step, names.arguments(self.problem.model.steps[move.step], move.arguments))
            self._routes[target] = (*actions, action), names.then(later)
        return self._routes[node]

    def _between(self, source: int, target: int) -> tuple[Transition, Renaming]:
        """Only the parent and the step are stored. The transition is found again, by the reference's own means."""
        wanted, moves = self.state(target), list[Transition]()
        step = self._program.classes.decode(self._store.arrivals.item(target))[0]
        self._stepper.steps[step](self.state(source), moves.append)
        reached = [(m, self.reduction.reset(m.target) if self.reduction else m.target) for m in moves if m.target]
        for move, state in reached:
            if state == wanted:
                return move, Renaming()
        for move, state in reached:
            if (renamed := self.renamed(state))[0] == wanted:
                return move, renamed[1]
        raise AssertionError("the compiled engine took a transition that the model does not have")

    def renamed(self, state: State) -> tuple[State, Renaming]:
        if self._program.symmetry is None:
            return state, Renaming()
        words = np.array(self._packing.pack(state), np.uint64)
        made = self._program.library.call("sort", words)
        return self._program.unpack(words), self._program.symmetry.renaming(made)

    def _meaning(self, label: int) -> tuple[int, Tags]:
        step, faults = self._program.classes.decode(label)
        name, marks = self.problem.model.steps[step].name, self._request.marks
        return step, tuple(sorted([*faults, marks[name]] if name in marks else faults))

    def breaking(self, property: str) -> dict[tuple[int, Tags], NodeSet]:
        position, found = list(self.problem.model.properties).index(property), defaultdict(list)
        for kind, sources in self._store.breaches.items():
            broken, label = divmod(kind, 1 << CLASS_BITS + FAULT_BITS)
            if broken == position:
                found[self._meaning(label)].append(np.frombuffer(sources, np.uint32))
        return {meaning: NodeSet.of(np.concatenate(parts)) for meaning, parts in found.items()}

    def cheapest(self, nodes: NodeSet) -> int:
        spent, rows = np.zeros(len(nodes), np.uint64), self._store.rows
        for place in self._packing.spent.values():
            word, shift = place.locate(1)
            spent += rows[word :: self._packing.words][nodes.members] >> shift & (1 << place.width) - 1
        return int(nodes.members[spent.argmin()])

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array]:
        store = self._store
        assert self._request.graph, "this search kept no transitions"
        store.offsets.resize(self.states + 1, refcheck=False)
        store.offsets[store.expanded :] = store.offsets[store.expanded]
        return store.offsets, store.targets, store.labels

    @cached_property
    def _meanings(self) -> list[tuple[int, Tags]]:
        """The step and tags of each label."""
        store = self._store
        return [self._meaning(label) for label in store.meanings[: int(store.totals[table.LABELS])].tolist()]

    @cached_property
    def _tags(self) -> tuple[list[Tags], Array]:
        """The tags that occur, none first, and the position among them of each label's."""
        numbers: dict[Tags, int] = {(): 0}
        by_label = [numbers.setdefault(tags, len(numbers)) for _, tags in self._meanings]
        return list(numbers), np.array(by_label, np.uint16)

    def edges(self, node: int) -> list[tuple[int, Tags]]:
        offsets, targets, labels = self._edges
        span = slice(offsets.item(node), offsets.item(node + 1))
        pairs = zip(targets[span].tolist(), labels[span].tolist(), strict=True)
        return [(target, self._meanings[label][1]) for target, label in pairs if target != table.NOWHERE]

    def nodes(self, members: Sequence[int]) -> NodeSet:
        return NodeSet.of(np.array(members, np.uint32))

    def _read(self, expressions: tuple[ir.Expr, ...], nodes: Array) -> Array:
        if expressions not in self._readers:
            self._readers[expressions] = Reader(self._packing, expressions, self.states > TUNE_AT)
        return self._readers[expressions].read(self._store.rows, nodes)

    def where(self, condition: ir.Expr) -> NodeSet:
        if self._program.narrowed.expression(condition) == ir.FALSE:
            return self.nodes([])
        return Matching(self.states, lambda nodes: nodes[self._read((condition,), nodes).view(bool)[:, 0]])

    def _fair(self, nodes: Array) -> _Components:
        """The strong components of the graph among some nodes."""
        steps, classes = self.problem.model.steps, self._program.classes.count
        strengths = np.zeros(len(self._meanings), np.uint8)
        strengths[:classes] = [STRENGTHS[self.problem.fairness(steps[step])] for step, _ in self._meanings[:classes]]
        ranks, fates = np.full(self.states, graph.DONE, np.uint32), np.zeros(self.states, np.uint8)
        stacks, met = (
            (np.empty(len(nodes), np.uint32), np.empty(2 * len(nodes), np.uint32)),
            np.empty(classes, np.uint16),
        )
        left, finished, homes = nodes, np.empty(len(nodes), np.uint32), np.zeros(self.states, np.uint32)
        while len(left):
            ranks[left] = 0
            work = (ranks, *stacks, np.zeros(classes * graph.NOTES, np.uint64), met, fates, homes)
            order = finished if left is nodes else np.empty(len(left), np.uint32)
            graph.kernels().call("components", *self._edges, classes, strengths, left, len(left), *work, order)
            left = left[fates[left] == graph.AGAIN]
        return _Components(nodes[fates[nodes] == graph.FAIR], finished, homes)

    @cached_property
    def _recurrent(self) -> tuple[Array, Array]:
        """A cycle that is fair inside a part of the graph is fair in the whole, so every goal starts from these."""
        judged, self._judged = self._judged, self._judged[:0].copy()
        return self._fair(judged)[:2]

    def trapped(self, pending: NodeSet) -> NodeSet:
        candidates = pending.among(self._recurrent[0])
        return NodeSet(self._fair(candidates).fair if len(candidates) else candidates)

    def components(self, trapped: NodeSet) -> list[Component]:
        (nodes, _, homes), offsets, (_, tags) = self._fair(trapped.members), self._edges[0], self._tags
        steps = np.full((len(self._meanings), 2), table.NOWHERE, np.uint32)
        for label, (step, _) in enumerate(self._meanings[: self._program.classes.count]):
            idles = self.problem.fairness(self.problem.model.steps[step]) is Fair.NO and not tags[label]
            steps[label] = step, table.NOWHERE if idles else step
        edges = np.empty(int((offsets[nodes + 1] - offsets[nodes]).sum()), np.uint64)
        count = graph.kernels().call("inside", *self._edges, steps, homes, nodes, len(nodes), edges)
        sources, taken = np.divmod(distinct(np.sort(edges[:count])), np.uint64(1 << 32))
        found: dict[int, Component] = defaultdict(lambda: Component([], []))
        for node, home in zip(nodes.tolist(), homes[nodes].tolist(), strict=True):
            found[home].nodes.append(node)
        for node, step, home in zip(sources.tolist(), taken.tolist(), homes[sources].tolist(), strict=True):
            found[home].steps.append((node, step))
        return list(found.values())

    def partition(self, nodes: NodeSet, keys: Sequence[ir.Expr]) -> list[NodeSet]:
        if not keys or not nodes:
            return [nodes] if nodes else []
        values = self._read(tuple(keys), nodes.members).view(f"V{len(keys)}" if keys[1:] else np.uint8)[:, 0]
        if (values == values[0]).all():
            return [nodes]
        order = values.argsort(kind="stable")
        values = values[order]
        groups = np.split(nodes.members[order], np.flatnonzero(values[1:] != values[:-1]) + 1)
        return [NodeSet(group) for group in sorted(groups, key=lambda group: int(group[0]))]

    @cached_property
    def _scratch(self) -> tuple[Array, Array]:
        return np.empty(self.states, np.uint32), np.zeros(self.states, np.uint8)

    def closure(self, nodes: NodeSet) -> NodeSet:
        queue, seen = self._scratch
        queue[: len(nodes)] = nodes.members
        count = graph.kernels().call("spread", *self._edges, self._tags[1], queue, len(nodes), seen)
        return NodeSet(np.sort(queue[:count]))

    def crossings(self, nodes: NodeSet) -> dict[Tags, NodeSet]:
        (names, tags), offsets, parts = self._tags, self._edges[0], [np.empty(0, np.uint64)]
        for first in range(0, len(nodes), BLOCK):
            block = nodes.members[first : first + BLOCK]
            found = np.empty(int((offsets[block + 1] - offsets[block]).sum()), np.uint64)
            count = graph.kernels().call("cross", *self._edges, tags, block, len(block), found)
            parts.append(found[:count].copy())
        edges = distinct(np.sort(np.concatenate(parts)))
        groups = np.split(edges, edges.searchsorted(np.arange(1, len(names), dtype=np.uint64) << 32))
        return {name: NodeSet(group.astype(np.uint32)) for name, group in zip(names, groups, strict=True) if len(group)}

    def steps(self, nodes: NodeSet) -> set[int]:
        (offsets, targets, labels), members = self._edges, nodes.members
        counts = (offsets[members + 1] - offsets[members]).astype(np.int64)
        edges = np.repeat(offsets[members] - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        moving = (targets[edges] != np.repeat(members, counts)) & (targets[edges] != table.NOWHERE)
        taken = np.unique(labels[edges[moving]]).tolist()
        return {self._meanings[label][0] for label in taken if label < self._program.classes.count}

    def smallest(self, groups: Sequence[NodeSet]) -> list[set[Tags]]:
        return self._histories.at([group.members for group in groups])

    @cached_property
    def _histories(self) -> histories.Histories:
        (names, kinds), budgets = self._tags, self.problem.scope.budgets
        most = {f: sum(budget.count for budget in budgets if budget.covers(f)) for f in self.problem.model.faults}
        ordered, allowances = (self.reduction.ordered, self.reduction.allowances) if self.reduction else ((), [])
        homes = staging = np.zeros(0, np.uint32)
        stages = np.zeros((1, 0), np.uint8)
        if others := [budget for budget in self._packing.spent if budget not in ordered]:
            rows, compared = self._store.block(0, self.states).reshape(self.states, -1), self._packing.without(others)
            homes, staging = histories.first_alike(rows, compared), histories.first_alike(rows, ~compared)
            firsts = np.flatnonzero(np.bincount(staging))
            stages = np.stack([self._packing.spent[budget].column(rows[firsts].T) for budget in others], axis=1)
            staging = firsts.searchsorted(staging).astype(np.uint32)
        tallies = histories.Tallies(names, most, allowances, stages, sum(budget.count for budget in budgets))
        edges = (*self._edges, kinds, self._recurrent[1])
        return histories.Histories(edges, homes, staging, tallies, self._request.max_memory)

    def changes(self, sort: str, field: str) -> set[tuple[int | None, int, int]]:
        assert self._program.watch, "this search watched no field"
        return set(self._program.watch.changes((sort, field)))
