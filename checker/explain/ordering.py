"""Puts a counterexample's steps into the order that reads best, among those that lead to the same state."""

from dataclasses import replace

from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.replay import Counterexample, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.problem import State


def tidied(moves: Moves, narration: type[Narrator], example: Counterexample) -> Counterexample:
    """Each step that the narration would rather tell late moves past the steps that it does not affect.

    A loop that is entered halfway is told to the end of that round first.
    """
    retries = (at for at, action in enumerate(example.loop) if moves.problem.model.steps[action.step].starts_retry)
    first_retry = next(retries, 0)
    played, narrator = replay(moves.problem, example.prefix), narration(moves.problem)
    steps = [(action, m.outcome.faults, narrator.can_wait(m)) for action, m in zip(example.prefix, played, strict=True)]
    states = [moves.problem.layout.initial, *(taken.target for taken in played)]
    end = len(steps) - (example.goal is None)  # A breaking step stays last.

    def after(state: State | None, action: Action, faults: list[str]) -> State | None:
        move = None if state is None else moves.take(state, action)
        return move.target if move and list(move.faults) == faults else None

    for first in reversed(range(end)):
        for at in range(first, end - 1) if steps[first][2] else ():
            between = after(states[at], *steps[at + 1][:2])
            if steps[at + 1][2] or between is None or after(between, *steps[at][:2]) != states[at + 2]:
                break
            steps[at], steps[at + 1], states[at + 1] = steps[at + 1], steps[at], between
    prefix = (*(action for action, _, _ in steps), *example.loop[:first_retry])
    return replace(example, prefix=prefix, loop=example.loop[first_retry:] + example.loop[:first_retry])
