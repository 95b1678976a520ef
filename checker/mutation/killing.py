"""For each mutant, a cheap sequence at whose end it answers otherwise than the original."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count

from quiesce.checker.mutation.machine import Mutant
from quiesce.checker.mutation.walking import Edge, Graph, Kind, Path
from quiesce.checker.problem import State

Start = tuple[Kind, Edge]
PAIRS = 10
"""After this many pairs of states, the search goes on only where a field has a value that it has not had."""


def starts_of(graph: Graph, kinds: Iterable[Kind]) -> dict[Mutant, list[Start]]:
    """Where a mutant could first act otherwise: once on each way through its step, and again wherever the move or
    a field's value is new, since the mutant may read what the original does not."""
    by_way: dict[tuple[Mutant, ...], list[Start]] = {}
    known: dict[tuple[Mutant, ...], int] = {}
    for kind in kinds:
        for edge in graph.leaving(kind.state).values():
            if (values := _circumstances(graph, kind, edge)) & ~(earlier := known.get(edge.hits, 0)):
                known[edge.hits] = earlier | values
                by_way.setdefault(edge.hits, []).append((kind, edge))
    by_mutant: dict[Mutant, list[list[Start]]] = {}
    for hits, found in by_way.items():
        for mutant in graph.machine.mutants(hits):
            by_mutant.setdefault(mutant, []).append(found)
    return {mutant: list(_varied(graph, ways)) for mutant, ways in by_mutant.items()}


def _circumstances(graph: Graph, kind: Kind, edge: Edge) -> int:
    return graph.values(kind.state) << len(graph.machine.moves) | 1 << edge.move


def _varied(graph: Graph, ways: list[list[Start]]) -> Iterator[Start]:
    known = 0
    for starts in ways:
        for start in starts:
            if (values := _circumstances(graph, *start)) & ~known or start is starts[0]:
                known |= values
                yield start


def killer(graph: Graph, mutant: Mutant, starts: Sequence[Start]) -> Path | None:
    """Follows the original and the mutant side by side, from wherever their states part."""
    machine, order = graph.machine, count()
    queue = sorted(
        (cost + machine.moves[edge.move].cost, next(order), path, state, edge) for (cost, path, state), edge in starts
    )
    seen, known = set[tuple[State, State]](), 0
    while queue:
        cost, _, path, before, edge = heappop(queue)
        (state, answer), (mutated, instead) = edge.result, machine.mutated(before, edge.move, mutant)
        if instead != answer:
            if _kills(graph, (*path, edge.move), mutant):
                return (*path, edge.move)
        elif state != mutated and (state, mutated) not in seen and (len(seen) < PAIRS or graph.values(state) & ~known):
            seen.add((state, mutated))
            known |= graph.values(state)
            path, differing = (*path, edge.move), machine.differing(state, mutated)
            for later in graph.leaving(state).values():
                if later.reads & differing or later.result.target != state:
                    heappush(queue, (cost + machine.moves[later.move].cost, next(order), path, mutated, later))
    return None


def _kills(graph: Graph, path: Path, mutant: Mutant) -> bool:
    """From the first state: the mutant may have acted otherwise on the way to its start."""
    state = mutated = graph.initial
    for move in path:
        state, seen = graph.leaving(state)[move].result
        mutated, instead = graph.machine.mutated(mutated, move, mutant)
        if seen != instead:
            return True
    return False
