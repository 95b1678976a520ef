"""Looks for what could still end a wedge: luck, a person, or a remedy such as a restart."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from quiesce.checker import ir
from quiesce.checker.explore.findings import pending
from quiesce.checker.explore.replay import Moment, moments
from quiesce.checker.explore.space import Action
from quiesce.checker.explore.telling import Teller
from quiesce.checker.language import Fair
from quiesce.checker.problem import Budget, Problem, State
from quiesce.checker.results.story import WayOut
from quiesce.checker.stepper import Stepper, Transition

LIMIT = 20_000
"""States for each kind of way out."""


def way_out(teller: Teller, state: State, goal: ir.Goal, slot: int, history: Sequence[Moment] = ()) -> WayOut:
    """The mildest way to meet a goal from a state. With the `history` that led there, it keeps that story's names."""
    search = _searcher(teller.problem, teller.narration.lifted_options)
    remedies = teller.narration.remedies
    attempts = [("", False), *([("", True)] if search.people else []), *((remedy, True) for remedy in remedies)]
    cut = False
    for remedy, people in attempts:
        actions, whole = search.find(state, goal, slot, people, Budget(remedies.get(remedy, ()), 1))
        cut |= not whole
        if actions is None:
            continue
        played = moments(search.problem, actions, state, budgeted=False)
        beats = teller.retell([*history, *played]).beats[len(history) :]
        helpers = " and ".join(dict.fromkeys(f"the {m.step.actor.name}" for m in played if m.step.actor.person))
        if remedy:
            return WayOut("restart", f"{remedy.capitalize()} can end it{' with ' * bool(helpers)}{helpers}.", beats)
        if helpers:
            first = next(beat for beat, moment in zip(beats, played, strict=True) if moment.step.actor.person)
            return WayOut("person", f"Only a person can end it: {_lowered(first.text)}.", beats)
        unsure = [b for b, moment in zip(beats, played, strict=True) if moment.step.fair is Fair.NO]
        return WayOut("luck", f"It can end by itself, but need not: {_lowered((unsure or beats)[0].text)}.", beats)
    if cut:
        return WayOut("unknown", f"None was found within {LIMIT:,} states.")
    tried = [f"every step of the {' and the '.join(search.people)}"] * bool(search.people) + list(remedies)
    return WayOut("none", f"None. Tried: {', '.join(tried)}." if tried else "None.")


def _lowered(text: str) -> str:
    return text[:1].lower() + text[1:] if text.split(" ")[0] in ("The", "A", "An", "Its") else text


class _Searcher:
    """The scope's budgets say how a wedge may come about. They do not limit what is done about it."""

    def __init__(self, problem: Problem, lifted: tuple[str, ...]) -> None:
        options = {name: value for name, value in problem.scope.options.items() if name not in lifted}
        self.problem = replace(problem, scope=replace(problem.scope, options=options))
        self._stepper = Stepper(self.problem, budgeted=False)
        # New arrivals multiply the states, and are no way to end a wedge.
        self._steps = [
            (step, function)
            for step, function in zip(problem.model.steps, self._stepper.steps, strict=True)
            if step.fair is not Fair.NO or not any(isinstance(node, ir.New) for node in ir.statements(step.body))
        ]
        self.people = list(dict.fromkeys(step.actor.name for step, _ in self._steps if step.actor.person))
        self._known: dict[State, list[Transition]] = {}

    def _leaving(self, state: State) -> list[Transition]:
        if state not in self._known:
            found: list[Transition] = []
            for _, function in self._steps:
                function(state, found.append)
            self._known[state] = [move for move in found if len(move.faults) < 2 and not move.broken]
        return self._known[state]

    def find(
        self, start: State, goal: ir.Goal, slot: int, people: bool, remedy: Budget
    ) -> tuple[list[Action] | None, bool]:
        """The shortest way that breaks nothing, and whether the search was whole."""
        unmet, steps = self._stepper.function((goal.variable,), pending(goal)), self.problem.model.steps
        if len(self._known) > 4 * LIMIT:
            self._known.clear()
        walks: dict[tuple[State, bool], tuple[Action, ...]] = {(start, False): ()}
        queue, whole = deque(walks), True
        while queue and len(walks) <= LIMIT:
            state, used = queue.popleft()
            for move in self._leaving(state):
                if (steps[move.step].actor.person and not people) or (
                    move.faults and (used or not remedy.covers(move.faults[0]))
                ):
                    continue
                if move.target is None:
                    whole = False
                elif (place := (move.target, used or bool(move.faults))) not in walks:
                    walks[place] = (*walks[state, used], Action(move.step, move.arguments))
                    if not unmet(move.target, slot):
                        return list(walks[place]), True
                    queue.append(place)
        return None, whole and not queue


_searcher = lru_cache(maxsize=2)(_Searcher)
