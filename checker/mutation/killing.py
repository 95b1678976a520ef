"""For each mutant, a cheap sequence at whose end it answers otherwise than the original."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count

from quiesce.checker.mutation.mutants import Mutant
from quiesce.checker.mutation.walking import Edge, Graph, Kind, Path
from quiesce.checker.problem import State

Start = tuple[Kind, Edge]
_Way = tuple[tuple[int, ...], tuple[Mutant, ...]]
"""The entities of a move, and its way through its step."""
PAIRS = 10
"""After this many pairs of states, the search goes on only where a field has a value that it has not had beside
the same difference between them."""


def starts_of(graph: Graph, kinds: Iterable[Kind]) -> dict[Mutant, list[Start]]:
    """Where a mutant could first act otherwise: once on each way through its step, and again wherever the move or a
    field's value is new for the entities that it is about, since the mutant may read what the original does not."""
    casts = [move.entities() for move in graph.machine.moves]
    by_way: dict[_Way, list[Start]] = {}
    known: dict[_Way, int] = {}
    for kind in kinds:
        for edge in graph.leaving(kind.state).values():
            way, values = (casts[edge.move], edge.hits), _circumstances(graph, kind, edge)
            if values & ~(earlier := known.get(way, 0)):
                known[way] = earlier | values
                by_way.setdefault(way, []).append((kind, edge))
    by_mutant: dict[Mutant, list[_Way]] = {}
    for way in by_way:
        for mutant in graph.machine.mutants(way[1]):
            by_mutant.setdefault(mutant, []).append(way)
    return {mutant: list(_varied(graph, {way: by_way[way] for way in ways})) for mutant, ways in by_mutant.items()}


def _circumstances(graph: Graph, kind: Kind, edge: Edge) -> int:
    return graph.values(kind.state) << len(graph.machine.moves) | 1 << edge.move


def _varied(graph: Graph, ways: dict[_Way, list[Start]]) -> Iterator[Start]:
    known: dict[tuple[int, ...], int] = {}
    for (cast, _), starts in ways.items():
        for start in starts:
            if (values := _circumstances(graph, *start)) & ~known.get(cast, 0) or start is starts[0]:
                known[cast] = known.get(cast, 0) | values
                yield start


def killer(graph: Graph, mutant: Mutant, starts: Sequence[Start]) -> Path | None:
    """Follows the original and the mutant side by side, from wherever their states part."""
    machine, order = graph.machine, count()
    queue = sorted(
        (cost + machine.moves[edge.move].cost, next(order), path, state, edge) for (cost, path, state), edge in starts
    )
    seen, known = set[tuple[State, State]](), dict[int, int]()
    while queue:
        cost, _, path, before, edge = heappop(queue)
        (state, answer), (mutated, instead) = edge.result, machine.mutated(before, edge.move, mutant)
        if instead != answer:
            if _kills(graph, (*path, edge.move), mutant):
                return (*path, edge.move)
        elif state != mutated and (state, mutated) not in seen:
            apart = int.from_bytes(state) ^ int.from_bytes(mutated)
            if len(seen) >= PAIRS and not graph.values(state) & ~known.get(apart, 0):
                continue
            seen.add((state, mutated))
            known[apart] = known.get(apart, 0) | graph.values(state)
            path, differing = (*path, edge.move), machine.differing(state, mutated)
            for later in graph.leaving(state).values():
                if later.reads & differing or later.result.target != state:
                    heappush(queue, (cost + machine.moves[later.move].cost, next(order), path, mutated, later))
    return None


def _kills(graph: Graph, path: Path, mutant: Mutant) -> bool:
    """From the first state: the mutant may have acted otherwise on the way to its start."""
    mutated = graph.initial
    for _, edge in graph.walk(path):
        mutated, instead = graph.machine.mutated(mutated, edge.move, mutant)
        if edge.result.seen != instead:
            return True
    return False
