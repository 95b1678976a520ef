"""What the explanations of a whole part come to. A wedge is a goal that no reliable step leads to."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from quiesce.checker.conform.budget import Budget
from quiesce.checker.conform.frontier import Config, Frontier
from quiesce.checker.conform.machine import Machine, is_reliable, spends
from quiesce.checker.conform.observations import Kind
from quiesce.checker.conform.view import View
from quiesce.checker.problem import State
from quiesce.checker.results.conform import Verdict


class Aim(NamedTuple):
    """A goal, by its position in the model, for the entity in a slot."""

    goal: int
    slot: int


class Ending(NamedTuple):
    """How one explanation ends, under some contracts."""

    verdict: Verdict
    breaks: tuple[str, ...]
    config: Config
    contracts: int
    wedged: tuple[Aim, ...]
    fenced: tuple[Aim, ...]
    """Those that only a rescue reaches."""
    pending: tuple[Aim, ...]
    doubt: str = ""


class Agreement(NamedTuple):
    verdict: Verdict
    breaks: tuple[str, ...]
    example: Ending
    doubt: str = ""
    partial: bool = False
    """Some explanation breaks more than `breaks`."""


class _Reach:
    """Under which contracts an aim can be met from a state, by the steps that `usable` accepts."""

    def __init__(
        self, machine: Machine, budget: Budget, usable: Callable[[Kind], bool], faults: tuple[str, ...] = ()
    ) -> None:
        self.machine, self.usable, self.budget = machine, usable, budget
        self._faulty = tuple(number for number, spent in enumerate(spends(machine.model)) if spent.intersection(faults))
        self._usable: dict[Kind, bool] = {}
        self._can: dict[tuple[Aim, State], int] = {}
        self._cannot: dict[tuple[Aim, State], int] = {}

    def __call__(self, start: State, aim: Aim, contracts: int) -> int:
        unmet, left = self.machine.pending[aim.goal], contracts
        seen: dict[State, int] = {}
        stack = [(start, contracts)]
        while stack and left:
            state, mask = stack.pop()
            mask &= left & ~seen.get(state, 0) & ~self._cannot.get((aim, state), 0)
            if mask:
                left &= ~(mask & self._can.get((aim, state), 0) if unmet(state, aim.slot) else mask)
            if not (mask := mask & left):
                continue
            seen[state] = seen.get(state, 0) | mask
            self.budget.spend()
            for move in self.machine.faulty_moves(state, self._faulty) + self.machine.moves(state):
                if (usable := self._usable.get(move.kind)) is None:
                    usable = self._usable[move.kind] = self.usable(move.kind)
                if usable and mask & move.contracts:
                    stack.append((move.target, mask & move.contracts))
        for state, mask in seen.items() if left else ():
            self._cannot[aim, state] = self._cannot.get((aim, state), 0) | mask & left
        self._can[aim, start] = self._can.get((aim, start), 0) | contracts & ~left
        return contracts & ~left


def _endings(machine: Machine, final: Frontier, budget: Budget) -> Iterator[Ending]:
    model, policy = machine.model, machine.policy
    by_itself = _Reach(machine, budget, is_reliable)
    with_rescue = _Reach(machine, budget, lambda kind: is_reliable(kind) or policy.rescues(kind), policy.remedies)
    for config, _, contracts in final.held:
        state, view = config.state, View(machine.lens, config.state)
        aims = [
            Aim(index, slot)
            for index, goal in enumerate(model.goals)
            for slot in machine.lens.layout.slots(state, goal.sort)
            if machine.pending[index](state, slot) and policy.judges(goal.property, view.entity(goal.sort, slot))
        ]
        free = {aim: by_itself(state, aim, contracts) for aim in aims}
        goals = [(aim, model.goals[aim.goal]) for aim in aims]
        awaited = [aim for aim, goal in goals if policy.awaits(goal.property, view.entity(goal.sort, aim.slot))]
        unshown = {aim: policy.unshown(goal.property, view.entity(goal.sort, aim.slot)) for aim, goal in goals}
        unsafe = {n: policy.unshown(n, None) for bit, n in enumerate(model.properties) if config.broken >> bit & 1}
        fenced = policy.fenced(view)
        rescued = {aim: with_rescue(state, aim, contracts & ~free[aim]) if fenced else 0 for aim in aims}
        classes = [contracts]
        for mask in (*free.values(), *rescued.values()):
            classes = [piece for whole in classes for piece in (whole & mask, whole & ~mask) if piece]
        for piece in classes:
            pending = tuple(aim for aim in aims if free[aim] & piece)
            held_up = tuple(aim for aim in aims if rescued[aim] & piece)
            wedged = tuple(aim for aim in aims if aim not in pending and aim not in held_up)
            doubt = next(filter(None, (*map(unshown.get, wedged), *unsafe.values())), "")
            wedged = tuple(aim for aim in wedged if not unshown[aim])
            shown = {model.goals[aim.goal].property for aim in wedged} | {n for n in unsafe if not unsafe[n]}
            breaks = tuple(name for name in model.properties if name in shown)
            pending = tuple(aim for aim in pending if aim in awaited)
            if breaks:
                verdict = Verdict.VIOLATION
            elif pending or doubt:
                verdict = Verdict.INCONCLUSIVE
            else:
                verdict = Verdict.BLOCKED if held_up else Verdict.OK
            yield Ending(verdict, breaks, config, piece, wedged, held_up, pending, doubt)


def agree(machine: Machine, final: Frontier, preferred: int, budget: Budget) -> Agreement:
    """The verdict that all the explanations share, with one of them: under a `preferred` contract, if there is one."""
    example: Ending | None = None
    breaks: tuple[str, ...] = ()
    every: set[str] = set()
    for ending in _endings(machine, final, budget):
        if example is None:
            example, breaks = ending, ending.breaks
        breaks = tuple(name for name in breaks if name in ending.breaks)
        every.update(ending.breaks)
        if Verdict.INCONCLUSIVE is ending.verdict:
            return Agreement(Verdict.INCONCLUSIVE, (), ending, ending.doubt)
        if ending.verdict is not example.verdict:
            doubt = f"explanations that assume equally little disagree: {spelled(example)} or {spelled(ending)}"
            return Agreement(Verdict.INCONCLUSIVE, (), example, doubt)
        if ending.contracts & preferred and not example.contracts & preferred:
            example = ending
    assert example is not None
    if example.breaks and not breaks:
        doubt = "Other explanations that assume as little break other properties instead."
        return Agreement(example.verdict, example.breaks, example, doubt, partial=True)
    return Agreement(example.verdict, breaks, example, partial=len(every) > len(breaks))


def spelled(ending: Ending) -> str:
    return f"a violation of {', '.join(ending.breaks)}" if ending.breaks else ending.verdict.value
