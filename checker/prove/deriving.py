"""Builds a rank that fits the evidence, one part after another.

A part that no remaining fact breaks can always come next: it only takes facts away from those after it. So the search
never goes back.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import networkx as nx
import numpy as np

from quiesce.checker.prove.evidence import Graph
from quiesce.checker.prove.rank import Helper, Measure, Order, Part, Rank, Wait

Enough = Callable[[Graph], bool]
COUNTERS = 3


class NoRank(Exception):
    def __init__(self, rest: Graph) -> None:
        self.rest = rest
        """What no further part fits."""


def first_plan(graph: Graph, declared: Sequence[Measure], fields: Sequence[Measure]) -> Rank:
    """The declared measures, then the fields that move in the most ways: those say what is next, as a phase does."""
    ways = {field: sum(old != new for old, new in _moves(field, graph)) for field in fields}
    return tuple(map(Order.strict, (*declared, *sorted(fields, key=lambda field: -ways[field])[:COUNTERS])))


def derive(graph: Graph, plan: Rank, helpers: Sequence[Helper], fields: Sequence[Measure], merge: bool) -> Rank:
    """As near to the plan as the evidence allows, with parts for the helpers and fields where they are needed.

    With `merge`, values that the plan keeps apart may become level. Raises NoRank.
    """
    rank: list[Part] = []

    def add(*parts: Part) -> None:
        nonlocal graph
        for part in parts:
            rank.append(part)
            graph = graph.level_in(part)

    for part in plan:
        if isinstance(part, Wait):
            if part not in rank and part.helper in helpers and graph.allows(part):
                add(part)
        elif fitted := _fitted(part, graph):
            if fitted not in rank:
                add(fitted)
        else:
            try:
                add(*_further(graph, lambda rest, part=part: bool(_fitted(part, rest)), helpers, fields))  # type: ignore[misc]
            except NoRank:
                if not merge:
                    raise
            add(_ordered(part.measure, graph, part.levels))
    add(*_further(graph, lambda rest: not len(rest.rows), helpers, fields))
    return tuple(rank)


def _further(graph: Graph, enough: Enough, helpers: Sequence[Helper], fields: Sequence[Measure]) -> Rank:
    """Parts that are enough, with none to spare. Raises NoRank."""
    if enough(graph):
        return ()
    if single := next((part for part in _candidates(graph, helpers, fields) if enough(graph.level_in(part))), None):
        return (single,)
    found, rest = list[Part](), graph
    while not enough(rest):
        if (part := next(_candidates(rest, helpers, fields), None)) is None:
            raise NoRank(rest)
        found.append(part)
        rest = rest.level_in(part)
    return _pruned(graph, tuple(found), enough)


def _candidates(graph: Graph, helpers: Sequence[Helper], fields: Sequence[Measure]) -> Iterator[Part]:
    """Parts that fit and are of use, the likeliest to be true first. A step that is ever the only one due is needed."""
    due = {helper: mask for helper in helpers if (mask := graph.due(Wait(helper, False), graph.rows)).any()}
    alone = np.sum([*due.values()], axis=0) == 1
    needed = [helper for helper, mask in due.items() if (mask & alone).any()]
    groups = needed, [helper for helper in due if helper not in needed]
    waits = [Wait(helper, above) for group in groups for above in (False, True) for helper in group]
    yield from filter(graph.allows, waits)
    left = {}
    for measure in fields:
        if (graph.values(measure, graph.before) != graph.values(measure, graph.after)).any():
            order = _ordered(measure, graph)
            left[order] = len(graph.level_in(order).step)
    yield from (order for order in sorted(left, key=left.__getitem__) if left[order] < len(graph.step))
    if context := max(graph.fixed, key=lambda measure: len(measure.names), default=None):
        yield from filter(None, (_confined(wait, context, graph) for wait in waits))


def _confined(wait: Wait, context: Measure, graph: Graph) -> Wait | None:
    """A wait that does not fit everywhere, kept to the values of an earlier part with which it does."""
    broken = np.logical_or.reduce([*graph.against(wait).values()])
    due = graph.rows[graph.due(wait, graph.rows)]
    values = np.setdiff1d(graph.values(context, due), graph.values(context, graph.before[broken]))
    found = replace(wait, context=context, values=tuple(values.tolist()))
    return found if found.values and graph.allows(found) else None


def _pruned(graph: Graph, rank: Rank, enough: Enough) -> Rank:
    """Without each part that the evidence can do without, the last first."""
    rests = [*accumulate(rank, Graph.level_in, initial=graph)]
    for at in reversed(range(len(rank))):
        rest, later = rests[at], list[Part]()
        for part in rank[at + 1 :]:
            if (fitted := _fitted(part, rest)) is None:
                break
            later.append(fitted)
            rest = rest.level_in(fitted)
        else:
            rank = (*rank[:at], *later) if enough(rest) else rank
    return rank


def _fitted(part: Part, graph: Graph) -> Part | None:
    """The part, with its values in another order if need be."""
    if isinstance(part, Wait):
        return part if graph.allows(part) else None
    if sum(map(len, part.levels)) == len(part.measure.names) and graph.allows(part):
        return part
    order = _ordered(part.measure, graph, part.levels)
    return order if len({order.heights[level[0]] for level in part.levels}) == len(part.levels) else None


def _moves(measure: Measure, graph: Graph) -> list[tuple[int, int]]:
    count, before = len(measure.names), graph.values(measure, graph.before).astype(np.intp)
    pairs = np.flatnonzero(np.bincount(before * count + graph.values(measure, graph.after)))
    return [divmod(pair, count) for pair in pairs.tolist()]


def _ordered(measure: Measure, graph: Graph, earlier: Sequence[Sequence[int]] = ()) -> Order:
    """Values that can follow each other in a cycle are level. Ties go by the earlier order, and then by name."""
    moves: nx.DiGraph[int] = nx.DiGraph(_moves(measure, graph))
    moves.add_nodes_from(range(len(measure.names)))
    for level in earlier:
        nx.add_cycle(moves, level)
    condensed, position = nx.condensation(moves), {code: at for at, level in enumerate(earlier) for code in level}
    levels = {node: tuple(sorted(condensed.nodes[node]["members"])) for node in condensed}
    order = nx.lexicographical_topological_sort(
        condensed, key=lambda node: min((position.get(code, -1), measure.names[code]) for code in levels[node])
    )
    return Order(measure, tuple(levels[node] for node in order))
