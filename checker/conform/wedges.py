"""Tells what would happen after the end of a log that leaves a goal out of reach."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from quiesce.checker.conform.ending import Aim
from quiesce.checker.conform.machine import Machine, Move, is_reliable
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.remedies import way_out
from quiesce.checker.explain.wedges import Wedge
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.problem import State
from quiesce.checker.results.story import Story, WayOut

MAX_STEPS = 400


class Aftermath:
    def __init__(
        self, machine: Machine, formatter: Formatter, state: State, contract: int, history: Sequence[TakenStep]
    ) -> None:
        self.machine, self.formatter, self.state, self.contract, self.history = (
            machine,
            formatter,
            state,
            contract,
            history,
        )

    @cached_property
    def lasso(self) -> tuple[list[Move], int]:
        """Reliable steps, the longest neglected first, until they repeat; and where the loop begins."""
        state, taken, walk = self.state, list[Action](), list[Move]()
        seen: dict[tuple[State, tuple[Action, ...]], int] = {}
        while (state, tuple(taken)) not in seen and len(walk) < MAX_STEPS:
            seen[state, tuple(taken)] = len(walk)
            moves = [m for m in self.machine.moves(state) if m.contracts & self.contract and is_reliable(m.kind)]
            if not moves:
                return walk, len(walk)
            order = {action: at for at, action in enumerate(taken)}
            move = min(moves, key=lambda m: order.get(Action(m.step, m.arguments), -1))
            action = Action(move.step, move.arguments)
            taken = [*(other for other in taken if other != action), action]
            walk.append(move)
            state = move.target
        start = seen.get((state, tuple(taken)), len(walk))
        # The order of neglect can take a lap to settle, and that lap is the same loop.
        while start and start < len(walk) and walk[start - 1] == walk[-1]:
            start, walk = start - 1, walk[:-1]
        return walk, start

    def way_out(self, aim: Aim) -> WayOut:
        return way_out(self.formatter, self.state, self.machine.model.goals[aim.goal], aim.slot, self.history)

    @cached_property
    def _played(self) -> list[TakenStep]:
        actions = [Action(move.step, move.arguments) for move in self.lasso[0]]
        return replay(self.formatter.problem, actions, self.state, budgeted=False)

    def wedge(self, aim: Aim) -> Wedge:
        played, start = self._played, self.lasso[1]
        rest = played[start - 1].target if start else self.state
        return Wedge(self.formatter, self.machine.model.goals[aim.goal], aim.slot, rest, played[start:])

    def story(self, aim: Aim) -> Story:
        played, start = self._played, self.lasso[1]
        wedge, whole = self.wedge(aim), self.formatter.retell([*self.history, *played])
        summary = wedge.summary()
        return replace(
            whole,
            beats=whole.beats[len(self.history) :],
            loop=start,
            summary=f"{summary[:1].upper()}{summary[1:]}.",
            guards=wedge.guards([*self.history, *played[:start]]),
            way_out=self.way_out(aim),
        )
