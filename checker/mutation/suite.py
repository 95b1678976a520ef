"""Few sequences that between them give every answer, and kill every mutant that the search could kill."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from quiesce.checker.mutation.killing import killer, starts_of
from quiesce.checker.mutation.mutants import Mutant
from quiesce.checker.mutation.walking import Edge, Graph, Kind, Path
from quiesce.checker.problem import State

BY_ROWS_UP_TO = 27
"""See `Graph.kinds`. With no such limit, the shipped contracts take twice as long and kill one or two mutants more."""
LONGEST = 14
"""A sequence takes in another's last move only up to this length."""


class Suite(NamedTuple):
    paths: list[Path]
    killed: int
    """The number of mutants."""


def suite(graph: Graph, topic: Callable[[Edge], Hashable], given: Sequence[Path]) -> Suite:
    """First come the `given` sequences, and the cheapest for each `topic` of a transition that answers."""
    kinds = list(graph.kinds(BY_ROWS_UP_TO))
    starts, examples = starts_of(graph, kinds), list(dict.fromkeys((*given, *_examples(graph, kinds, topic))))
    found = {mutant: path for mutant, some in starts.items() if (path := killer(graph, mutant, some))}
    killing = _Killing(graph, set(found))
    chosen = _cover(graph, killing, examples, list(dict.fromkeys(found.values())))
    return Suite([*examples, *sorted(_merged(graph, killing, chosen))], len(found))


def _examples(graph: Graph, kinds: Sequence[Kind], topic: Callable[[Edge], Hashable]) -> list[Path]:
    firsts: dict[tuple[int, Hashable], tuple[int, Path, Edge]] = {}
    for cost, path, state in kinds:
        for move, edge in graph.leaving(state).items():
            if graph.machine.answers[move] and (move, edge.result.seen) not in firsts:
                firsts[move, edge.result.seen] = cost + graph.machine.moves[move].cost, (*path, move), edge
    best = {topic(edge): path for _, path, edge in sorted(firsts.values(), reverse=True)}
    return sorted(best.values(), key=lambda path: (path[-1], path))


class _Killing:
    """What each sequence kills. Sequences share their beginnings, so each is worked out from the one before."""

    def __init__(self, graph: Graph, mutants: set[Mutant]) -> None:
        self._graph, self._mutants = graph, mutants
        self._known: dict[Path, tuple[State, dict[Mutant, State], frozenset[Mutant]]] = {
            (): (graph.initial, {}, frozenset())
        }

    def state(self, path: Path) -> State:
        return self._after(path)[0]

    def of(self, path: Path) -> frozenset[Mutant]:
        return self._after(path)[2]

    def _after(self, path: Path) -> tuple[State, dict[Mutant, State], frozenset[Mutant]]:
        if path not in self._known:
            state, astray, dead = self._after(path[:-1])
            edge, machine = self._graph.leaving(state)[path[-1]], self._graph.machine
            acting = (machine.mutants(edge.hits) & self._mutants | astray.keys()) - dead
            results = {each: machine.mutated(astray.get(each, state), edge.move, each) for each in acting}
            dead = dead.union(each for each, result in results.items() if result.seen != edge.result.seen)
            astray = {each: r.target for each, r in results.items() if r != edge.result and each not in dead}
            self._known[path] = edge.result.target, astray, dead
        return self._known[path]


def _demand(graph: Graph, path: Path) -> int:
    return max(graph.machine.moves[move].cost for move in path)


def _cover(graph: Graph, killing: _Killing, given: list[Path], candidates: list[Path]) -> dict[Path, set[Mutant]]:
    """Each with the mutants that it is there for. One is left to a dear move only if no cheaper ones kill it."""
    chosen, dead = dict[Path, set[Mutant]](), set[Mutant]()
    for demand in sorted({_demand(graph, path) for path in candidates}):
        dead.update(*(killing.of(path) for path in given if _demand(graph, path) <= demand))
        left = {path: set(killing.of(path)) for path in candidates if _demand(graph, path) == demand}
        while left := {path: rest for path, some in left.items() if (rest := some - dead)}:
            best = max(left, key=lambda path: (len(left[path]), -len(path)))
            chosen[best] = left[best]
            dead |= left[best]
    for path in sorted(chosen, key=lambda path: len(chosen[path])):
        others = [other for other in chosen if other != path and _demand(graph, other) <= _demand(graph, path)]
        heirs = {mutant: next((o for o in others if mutant in killing.of(o)), None) for mutant in chosen[path]}
        if None not in heirs.values():
            del chosen[path]
            for mutant, heir in heirs.items():
                chosen[heir or ()].add(mutant)
    return chosen


def _merged(graph: Graph, killing: _Killing, chosen: dict[Path, set[Mutant]]) -> list[Path]:
    """A last move that changes nothing can be made on the way of another sequence that passes the same state."""
    kept: dict[Path, set[Mutant]] = {}
    for path in sorted(chosen, key=len, reverse=True):
        state, wanted = killing.state(path), chosen[path]
        hosts = (host for host in kept if len(host) < LONGEST and _demand(graph, host) == _demand(graph, path))
        options = (
            (host, longer)
            for host in hosts
            for at in range(len(host), 0, -1)
            if killing.state(host[:at]) == killing.state(path[:-1])
            and (at == len(host) or killing.state(host[:at]) == state)
            if killing.of(longer := (*host[:at], path[-1], *host[at:])) >= wanted | kept[host]
        )
        host, longer = next(options, (path, path))
        kept[longer] = wanted | kept.pop(host, set())
    return list(kept)
