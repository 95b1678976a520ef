"""Tries a known counterexample under other rules, which costs far less than a search.

Whatever it returns is a real counterexample, together with the rules that were read on the way. Every contract that
agrees on those rules has the same counterexample.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

from quiesce.checker.explore.findings import pending
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.onward import onward
from quiesce.checker.explore.replay import Counterexample
from quiesce.checker.explore.space import Action
from quiesce.checker.language import Fair
from quiesce.checker.probing import Probes
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Transition

DETOUR = 12
"""The states that may be visited to make a story's next step possible again."""
RUN = 80
"""The fair steps that may be taken after a story's end, in search of a loop."""


@dataclass(frozen=True, eq=False)
class CachedExample:
    scope: int
    example: Counterexample
    rules: Mapping[str, int]
    """Each rule that it read, with its code."""


@dataclass(frozen=True)
class Retold:
    """A counterexample's steps under other rules, and all that can follow them if nothing more fails."""

    left: Counterexample | None
    """How its property still fails, or how a safety property does that the example kept."""
    whole: bool
    """All that can follow was searched."""
    faithful: bool
    """Every fault, and every step that need not happen, still does."""
    shared: int
    """How many of the first steps do what they did."""


class Retrier:
    """For one scope. `use` sets the rules for the calls that follow."""

    def __init__(self, problem: Problem, scope: int) -> None:
        model = problem.model
        self._scope, self._initial = scope, problem.layout.initial
        self._probes = Probes(problem, model.rules)
        self._moves = Moves(self._probes.problem, {})
        self._steps = self._moves.stepper.steps
        self._fair = [run for run, fair in zip(self._steps, self._moves.fairness, strict=True) if fair is not Fair.NO]
        self._bits = {name: 1 << position for position, name in enumerate(model.properties)}
        self._unmet = {
            goal.function: self._moves.stepper.function((goal.variable,), pending(goal)) for goal in model.goals
        }
        self._offers: dict[State, list[tuple[dict[str, int], list[Transition]]]] = {}

    def use(self, codes: Mapping[str, int]) -> None:
        self._probes.codes = codes

    def exact(self, example: Counterexample) -> CachedExample | None:
        """The very same steps."""
        self._probes.read.clear()
        states, move = [self._initial], None
        for action in example.prefix + example.loop:
            if (move := self._moves.take(states[-1], action)) is None or move.target is None:
                return None
            states.append(move.target)
        if example.goal is None:
            fails = move is not None and bool(move.broken & self._bits[example.property])
        else:
            fails = self._wedged(example, states[len(example.prefix) :], example.loop)
        return CachedExample(self._scope, example, self._rules_read()) if fails else None

    def adapted(self, example: Counterexample) -> CachedExample | None:
        """The same steps as far as they are possible, and then whatever fairness demands."""
        actions: list[Action] = []
        seen: dict[State, int] = {}
        states = [self._initial]
        for move in self._follow(example):
            assert move.target is not None
            actions.append(Action(move.step, move.arguments))
            states.append(move.target)
            if example.goal is None:
                if move.broken & self._bits[example.property]:
                    return self.exact(Counterexample(example.property, tuple(actions)))
                continue
            for start in dict.fromkeys((len(actions), seen.setdefault(move.target, len(actions)))):
                if len(actions) >= len(example.prefix) // 2 and self._wedged(example, states[start:], actions[start:]):
                    prefix, loop = tuple(actions[:start]), tuple(actions[start:])
                    return self.exact(Counterexample(example.property, prefix, loop, example.goal, example.slot))
        return None

    def moves(self, example: Counterexample) -> list[Transition]:
        """Its steps, without those that are no longer possible, and with what fairness puts before the others."""
        moves: list[Transition] = []
        for action in example.prefix:
            moves += self._detour((moves[-1].target if moves else None) or self._initial, action)
        return moves

    def retold(self, example: Counterexample, original: Sequence[Transition]) -> Retold:
        """`original` holds its `moves` under its own rules."""
        moves, forbidden = self.moves(example), dict(self._bits)
        for name, bit in self._bits.items():
            if name != example.property and any(move.broken & bit for move in original):
                del forbidden[name]
        shared = sum(1 for _ in takewhile(bool, map(eq, moves, original)))
        faithful = self._unforced(moves) == self._unforced(original)
        actions = tuple(Action(move.step, move.arguments) for move in moves)
        for length, move in enumerate(moves, 1):
            for name in (name for name, bit in forbidden.items() if move.broken & bit):
                return Retold(Counterexample(name, actions[:length]), True, faithful, shared)
        after = onward(self._probes.problem, actions, (moves[-1].target if moves else None) or self._initial)
        safety = (name for name in forbidden if not after.model.is_liveness(name))
        failing = next((name for name in (example.property, *safety) if after.sites(name)), None)
        return Retold(after.first(failing) if failing else None, not after.shortfall, faithful, shared)

    def _unforced(self, moves: Sequence[Transition]) -> list[tuple[int, tuple[str, ...]]]:
        return [(m.step, m.faults) for m in moves if m.faults or self._moves.fairness[m.step] is Fair.NO]

    def _rules_read(self) -> dict[str, int]:
        return {name: self._probes.codes[name] for name in self._probes.read}

    def _offered(self, state: State) -> list[Transition]:
        """The transitions that fairness can demand. They are kept, with the rules on which they depend."""
        for rules, moves in self._offers.setdefault(state, []):
            if rules.items() <= self._probes.codes.items():
                self._probes.read.update(rules)
                return moves
        earlier, found = set(self._probes.read), list[Transition]()
        self._probes.read.clear()
        for run in self._fair:
            run(state, found.append)
        found = [move for move in found if not move.faults]
        self._offers[state] = [(self._rules_read(), found), *self._offers[state][:15]]
        self._probes.read.update(earlier)
        return found

    def _wedged(self, example: Counterexample, states: Sequence[State], loop: Sequence[Action]) -> bool:
        assert example.goal is not None
        goal, layout = example.goal, self._moves.problem.layout
        if states[0] != states[-1] or example.slot not in layout.slots(states[0], goal.sort):
            return False
        if not all(self._unmet[goal.function](state, example.slot) for state in states):
            return False
        offers = [
            {g for move in self._offered(state) if (g := self._moves.fairness_class(move))} for state in set(states)
        ]
        return not self._moves.neglected(offers, loop)

    def _follow(self, example: Counterexample) -> Iterator[Transition]:
        state, story = self._initial, example.prefix + example.loop
        for action in story:
            for move in self._detour(state, action):
                yield move
                state = move.target or state
        last: dict[Action | None, int] = {}
        for turn in range(RUN):
            if not (offered := [move for move in self._offered(state) if move.target is not None]):
                return
            move = min(offered, key=lambda m: (last.get(self._moves.fairness_class(m), -1), m[:2] not in story))
            last[self._moves.fairness_class(move)] = turn
            yield move
            state = move.target or state

    def _detour(self, start: State, action: Action) -> list[Transition]:
        """A few fair steps and then the action, or nothing if it stays impossible."""
        walks: dict[State, list[Transition]] = {start: []}
        queue = deque(walks)
        while queue:
            state = queue.popleft()
            if (move := self._moves.take(state, action)) and move.target is not None:
                return [*walks[state], move]
            for move in self._offered(state) if len(walks) < DETOUR else ():
                if move.target is not None and move.target not in walks:
                    walks[move.target] = [*walks[state], move]
                    queue.append(move.target)
        return []
