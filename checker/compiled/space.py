"""The result of a compiled search, as a `Space`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from quiesce.checker import ir
from quiesce.checker.compiled import graph, histories, table
from quiesce.checker.compiled.jit import Array
from quiesce.checker.compiled.labels import CLASS_BITS, FAULT_BITS
from quiesce.checker.compiled.nodes import BLOCK, Matching, NodeSet, distinct
from quiesce.checker.compiled.program import Program, Reader
from quiesce.checker.compiled.search import Search
from quiesce.checker.compiled.store import Store
from quiesce.checker.explore.space import Action, Request, Tags
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Stepper

STRENGTHS = {Fair.NO: graph.UNFAIR, Fair.WEAK: graph.WEAK, Fair.STRONG: graph.STRONG}


class ArraySpace:
    engine = "compiled"

    def __init__(self, problem: Problem, request: Request) -> None:
        self.problem, self._request, self.reduction = problem, request, request.reduction
        program = self._program = Program(problem, request)
        self._packing = program.packing
        store = self._store = Store(program, request)
        self.stopped = Search(program, store).run()
        self.states, self.transitions = store.states, store.transitions
        self.symmetry = program.symmetry is not None
        self.overflow, self.triggered = store.overflow, store.triggered
        self.taken = frozenset(np.flatnonzero(store.taken).tolist())
        self._readers: dict[tuple[ir.Expr, ...], Reader] = {}
        self._arrivals: dict[int, tuple[Action, int]] = {}
        self._judged = np.arange(store.expanded, dtype=np.uint32) if self.stopped else store.undominated()

    def state(self, node: int) -> State:
        return self._program.unpack(self._store.block(node, 1))

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.problem)

    def path(self, node: int) -> list[Action]:
        """Only parents are stored. The steps between them are found again, by the reference's own means."""
        chain = [node]
        while chain[-1]:
            chain.append(int(self._store.parents[chain[-1]]))
        symmetry, actions = self._program.symmetry, []
        renaming = symmetry.identity() if symmetry else {}
        for source, target in zip(chain[:0:-1], chain[-2::-1], strict=True):
            if target not in self._arrivals:
                self._arrivals[target] = self._between(source, target)
            action, swaps = self._arrivals[target]
            if symmetry:
                types = (parameter.type for parameter in self.problem.model.steps[action.step].parameters)
                pairs = zip(types, action.arguments, strict=True)
                real = tuple(renaming[t.sort][value] if isinstance(t, ir.RefType) else value for t, value in pairs)
                action = Action(action.step, real)
                symmetry.follow(renaming, swaps)
            actions.append(action)
        return actions

    def _between(self, source: int, target: int) -> tuple[Action, int]:
        """The first transition from one node to another, and the swaps that symmetry made after it."""
        wanted = self.state(target)
        for move in self._stepper.successors(self.state(source)):
            state, swaps = move.target, 0
            if state is not None and self.reduction:
                state = self.reduction.reset(state)
            if state is not None and self.symmetry:
                words = np.array(self._packing.pack(state), np.uint64)
                swaps = self._program.library.call("sort", words)
                state = self._program.unpack(words)
            if state == wanted:
                return Action(move.step, move.arguments), swaps
        raise AssertionError("the compiled engine took a transition that the model does not have")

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
            self._readers[expressions] = Reader(self._packing, expressions)
        return self._readers[expressions].read(self._store.rows, nodes)

    def where(self, condition: ir.Expr) -> NodeSet:
        if self._program.narrowed.expression(condition) == ir.FALSE:
            return self.nodes([])
        return Matching(self.states, lambda nodes: nodes[self._read((condition,), nodes).view(bool)[:, 0]])

    @cached_property
    def _homes(self) -> Array:
        """For each node that `_fair` last gave, a number for its component."""
        return np.zeros(self.states, np.uint32)

    def _fair(self, nodes: Array) -> Array:
        """Those of the nodes that lie in a fair strong component of the graph among them."""
        steps, classes = self.problem.model.steps, self._program.classes.count
        strengths = np.zeros(len(self._meanings), np.uint8)
        strengths[:classes] = [STRENGTHS[self.problem.fairness(steps[step])] for step, _ in self._meanings[:classes]]
        ranks, fates = np.full(self.states, graph.DONE, np.uint32), np.zeros(self.states, np.uint8)
        stacks, met = (
            (np.empty(len(nodes), np.uint32), np.empty(2 * len(nodes), np.uint32)),
            np.empty(classes, np.uint16),
        )
        left = nodes
        while len(left):
            ranks[left] = 0
            work = (ranks, *stacks, np.zeros(classes * graph.NOTES, np.uint64), met, fates, self._homes)
            graph.kernels().call("components", *self._edges, classes, strengths, left, len(left), *work)
            left = left[fates[left] == graph.AGAIN]
        found: Array = nodes[fates[nodes] == graph.FAIR]
        return found

    @cached_property
    def _recurrent(self) -> Array:
        """A cycle that is fair inside a part of the graph is fair in the whole, so every goal starts from these."""
        return self._fair(self._judged)

    def trapped(self, pending: NodeSet) -> NodeSet:
        candidates = pending.among(self._recurrent)
        return NodeSet(self._fair(candidates) if len(candidates) else candidates)

    def components(self, trapped: NodeSet) -> list[list[int]]:
        found, members = defaultdict(list), self._fair(trapped.members)
        for node, home in zip(members.tolist(), self._homes[members].tolist(), strict=True):
            found[home].append(node)
        return list(found.values())

    @cached_property
    def _kin(self) -> Array:
        compared = self._packing.without(self._packing.spent)
        return histories.first_alike(self._store.block(0, self.states).reshape(self.states, -1), compared)

    def kin(self, node: int) -> int:
        return int(self._kin[node])

    def partition(self, nodes: NodeSet, keys: Sequence[ir.Expr]) -> list[NodeSet]:
        if not keys or not nodes:
            return [nodes] if nodes else []
        values = self._read(tuple(keys), nodes.members).view(f"V{len(keys)}")[:, 0]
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

    def smallest(self, groups: Sequence[NodeSet]) -> list[set[Tags]]:
        (names, kinds), marks = self._tags, set(self._request.marks.values())
        budgets, rows = self.problem.scope.budgets, self._store.block(0, self.states).reshape(self.states, -1)
        most = {f: sum(budget.count for budget in budgets if budget.covers(f)) for f in self.problem.model.faults}
        faulty = np.array([not marks.issuperset(tags) for tags in names], np.uint8)
        ordered, allowances = (self.reduction.ordered, self.reduction.allowances) if self.reduction else ((), [])
        places = [place for budget, place in self._packing.spent.items() if budget not in ordered]
        spent = np.zeros((self.states, len(places)), np.uint8)
        for column, place in enumerate(places):
            spent[:, column] = place.column(rows.T)
        tallies, members = histories.Tallies(names, most, allowances), [group.members for group in groups]
        limit = self._request.max_memory
        return histories.smallest(self._edges, kinds, faulty, tallies, self._kin, spent, members, limit)

    def changes(self, sort: str, field: str) -> set[tuple[int | None, int, int]]:
        place, rows = self._packing.fields[sort, field], self._store.block(0, self.states)
        columns, absent = rows.reshape(self.states, -1).T, place.values[-1] + 1
        steps = np.array([step for step, _ in self._meanings], np.uint32)
        seen = np.zeros((len(self.problem.model.steps), absent + 1, absent + 1), np.uint8)
        counts = self._packing.counts[sort].column(columns)
        for slot in range(1, self._packing.sizes[sort] + 1):
            values = np.where(counts >= slot, place.column(columns, slot), absent).astype(np.uint16)
            graph.kernels().call("differences", *self._edges, steps, self.states, values, absent + 1, seen)
        return {
            (None if before == absent else before, after, step) for step, before, after in np.argwhere(seen).tolist()
        }
