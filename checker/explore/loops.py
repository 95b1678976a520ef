"""Builds a short fair loop through a trapped node."""

from collections import deque
from collections.abc import Callable, Container, Set

from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.space import Action, N, Space
from quiesce.checker.language import Fair
from quiesce.checker.problem import State
from quiesce.checker.stepper import Transition


def component(space: Space[N], trapped: N, node: int, marks: Set[str]) -> set[int]:
    """The trapped nodes that lie on a cycle with this one, and need no fault for it."""
    sources: dict[int, list[int]] = {node: []}
    waiting = [node]
    for source in waiting:
        for target, tags in space.edges(source):
            if marks >= set(tags) and (target in sources or target in trapped):
                waiting += [] if target in sources else [target]
                sources.setdefault(target, []).append(source)
    found, frontier = {node}, {node}
    while frontier := {source for target in frontier for source in sources[target]} - found:
        found |= frontier
    return found


def fair_loop(moves: Moves, start: State, inside: Container[State]) -> list[Action]:
    """A cycle that neglects no fairness class, in a fair strong component. It is empty if standing still is fair."""
    walk: list[Transition] = []
    while True:
        end = walk[-1].target or b"" if walk else start
        loop = walk + (_search(moves, end, inside, lambda move: move.target == start) if end != start else [])
        offers = [moves.enabled(state) for state in {start, *(move.target for move in loop if move.target)}]
        if not (owed := moves.neglected(offers, loop)):
            return [Action(move.step, move.arguments) for move in loop]

        def settles(move: Transition, owed: set[Action] = owed) -> bool:
            dropped = owed - moves.enabled(move.target or b"")
            return moves.fairness_class(move) in owed or any(moves.fairness[g.step] is Fair.WEAK for g in dropped)

        walk += _search(moves, end, inside, settles)


def _search(
    moves: Moves, start: State, inside: Container[State], wanted: Callable[[Transition], bool]
) -> list[Transition]:
    """The shortest walk that ends with a wanted transition."""
    walks: dict[State, list[Transition]] = {start: []}
    queue = deque([start])
    while queue:
        state = queue.popleft()
        for move in moves.leaving(state):
            if move.target is not None and move.target in inside:
                if wanted(move):
                    return [*walks[state], move]
                if move.target not in walks:
                    walks[move.target] = [*walks[state], move]
                    queue.append(move.target)
    raise AssertionError("the engine called a component fair, and it is not")
