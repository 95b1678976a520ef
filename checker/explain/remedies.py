"""Looks for what could still end a wedge: luck, a person, or a remedy such as a restart."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from quiesce.checker import ir, plain
from quiesce.checker.analysis.blocks import contains
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.findings import pending
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.folding import not_
from quiesce.checker.language import Fair
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.problem import Budget, Problem, State
from quiesce.checker.results.story import WayOut
from quiesce.checker.stepper import Stepper, Transition

LIMIT = 20_000
"""States for each kind of way out."""


def way_out(formatter: Formatter, state: State, goal: ir.Goal, slot: int, history: Sequence[TakenStep] = ()) -> WayOut:
    """The mildest way to meet a goal from a state. With the `history` that led there, it keeps that story's names."""
    narration = formatter.narration
    search, remedies = _searcher(formatter.problem, narration), narration.remedies
    attempts = [("", False), *([("", True)] if search.people else []), *((remedy, True) for remedy in remedies)]
    unmet, cut = search.unmet(goal, slot), False
    for remedy, people in attempts:
        starts: dict[State, tuple[Action, ...]] = search.remedied(state, remedies[remedy]) if remedy else {state: ()}
        actions, whole = search.find(starts, unmet, people)
        cut |= not whole
        if actions is None:
            continue
        played = replay(search.problem, actions, state, budgeted=False)
        if not played:
            return WayOut("luck", "The goal is already met.")
        beats = formatter.retell([*history, *played]).beats[len(history) :]
        helpers = " and ".join(dict.fromkeys(f"the {m.step.actor.name}" for m in played if m.step.actor.person))
        if remedy:
            return WayOut(
                "restart", f"{remedy.capitalize()} can end it{', with help from ' * bool(helpers)}{helpers}.", beats
            )
        if helpers:
            first = next(beat for beat, taken in zip(beats, played, strict=True) if taken.step.actor.person)
            return WayOut("person", f"A person can end it: {_lowered(first.text)}.", beats)
        unsure = [b for b, taken in zip(beats, played, strict=True) if taken.step.fair is Fair.NO]
        return WayOut("luck", f"It can end by itself, but need not: {_lowered((unsure or beats)[0].text)}.", beats)
    if cut:
        return WayOut("unknown", f"None was found within {LIMIT:,} states.")
    tried = [f"every step of the {' and the '.join(search.people)}"] * bool(search.people) + list(remedies)
    none = f"None. Tried: {', '.join(tried)}." if tried else "None."
    return WayOut("none", none + _opt_in(formatter, state, goal, slot))


def _opt_in(formatter: Formatter, state: State, goal: ir.Goal, slot: int) -> str:
    problem, narration = formatter.problem, formatter.narration
    for rule in (name for name in narration.opt_in_rules if not problem.contract.rules[name]):
        search = _searcher(problem, narration, f"{rule}=true")
        unmet = search.unmet(goal, slot)
        for remedy, kinds in narration.remedies.items():
            if search.find(search.remedied(state, kinds), unmet, people=True)[0] is not None:
                return f" With the opt-in rule {rule}=true, {remedy} could end it."
    return ""


def _lowered(text: str) -> str:
    return text[:1].lower() + text[1:] if text.split(" ")[0] in ("The", "A", "An", "Its") else text


class _Searcher:
    """The scope's budgets say how a wedge may come about. They do not limit what is done about it."""

    def __init__(self, problem: Problem, narration: type[Narrator], *changes: str) -> None:
        lifted, self._relief = narration.lifted_options, narration.relief
        options = {name: value for name, value in problem.scope.options.items() if name not in lifted}
        contract = problem.contract.setting(problem.model, *changes)
        self.problem = replace(problem, contract=contract, scope=replace(problem.scope, options=options))
        self._stepper = Stepper(self.problem)
        # New arrivals multiply the states, and are no way to end a wedge.
        self._steps = [
            (step, function)
            for step, function, (creates, _) in zip(
                problem.model.steps, self._stepper.steps, _summary(problem.model), strict=True
            )
            if (step.fair is not Fair.NO or not creates) and narration.out_of_reach.isdisjoint(step.facts)
        ]
        self.people = list(dict.fromkeys(step.actor.name for step, _ in self._steps if step.actor.person))
        self._known: dict[State, list[Transition]] = {}

    def _leaving(self, state: State) -> list[Transition]:
        if state not in self._known:
            found: list[Transition] = []
            for _, function in self._steps:
                function(state, found.append)
            self._known[state] = [move for move in found if not move.faults and not move.broken]
        return self._known[state]

    def remedied(self, state: State, kinds: tuple[str, ...]) -> dict[State, tuple[Action, ...]]:
        """The states just after a remedy."""
        remedy, found = Budget(kinds, 1), dict[State, tuple[Action, ...]]()
        for index, step in enumerate(self.problem.model.steps):
            spends = any(map(remedy.covers, _summary(self.problem.model)[index][1]))
            for arguments in plain.choices(self.problem, state, step) if spends else ():
                outcome = plain.run(self.problem, state, step, arguments, budgeted=False)
                if outcome.target and not outcome.broken and list(map(remedy.covers, outcome.faults)) == [True]:
                    found.setdefault(outcome.target, (Action(index, arguments),))
        return found

    def unmet(self, goal: ir.Goal, slot: int) -> Callable[[State], int]:
        relief = self._relief.get(goal.property)
        wanted = ir.Predicate((goal.variable,), not_(pending(goal)))
        wanted = wanted if relief is None else lift_predicate(self.problem.model, relief)
        test = self._stepper.function(wanted.parameters, not_(wanted.body))
        return lambda state: test(state, slot)

    def find(
        self, starts: dict[State, tuple[Action, ...]], unmet: Callable[[State], int], people: bool
    ) -> tuple[tuple[Action, ...] | None, bool]:
        """The shortest way that breaks nothing, and whether the search was whole."""
        steps = self.problem.model.steps
        if len(self._known) > 4 * LIMIT:
            self._known.clear()
        walks, queue, whole = dict(starts), deque(starts), True
        while queue and len(walks) <= LIMIT:
            if not unmet(state := queue.popleft()):
                return walks[state], True
            for move in self._leaving(state):
                if people or not steps[move.step].actor.person:
                    whole &= move.target is not None
                    if move.target is not None and move.target not in walks:
                        walks[move.target] = (*walks[state], Action(move.step, move.arguments))
                        queue.append(move.target)
        return None, whole and not queue


@cache
def _summary(model: ir.Model) -> list[tuple[bool, set[str]]]:
    """For each step, whether it creates an entity, and the faults that it can spend."""
    return [(contains(step.body, ir.New), step.faults) for step in model.steps]


_searcher: Callable[..., _Searcher] = lru_cache(maxsize=4)(_Searcher)
