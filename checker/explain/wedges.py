"""Puts into words where an entity is stuck, and what keeps it there."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from quiesce.checker import ir, plain
from quiesce.checker.explain.additions import Wait, added_waits
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.guards import added_guards, ends_of_waits, holding_back
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.replay import TakenStep
from quiesce.checker.language import Entity
from quiesce.checker.plain import Ref, World
from quiesce.checker.problem import State
from quiesce.checker.results.story import Arrow, Reason


class Wedge:
    """A goal that stays unmet from `state` on, while the steps of `loop` repeat."""

    def __init__(self, formatter: Formatter, goal: ir.Goal, slot: int, state: State, loop: Sequence[TakenStep]) -> None:
        self._formatter, self._goal, self._state = formatter, goal, state
        world, narrator = World(formatter.problem, state), formatter.narration(formatter.problem)
        with world.entered():
            culprit = narrator.culprit(goal.property, world.entities[Ref(goal.sort, slot)])
            self._waits = _added_waits(narrator, world, culprit)
            waiting = f", while {' and '.join(sorted(self._waits))}" if self._waits else ""
            self._situation = narrator.situation(goal.property, culprit) + waiting
            awaited = narrator.awaited(goal.property, culprit)
        self._awaited = None if awaited is None else [(step, world.refs[entity].slot) for step, entity in awaited]
        self._culprit = world.refs[culprit]
        self._loop = [taken for taken in loop if self._concerns(taken)]
        first = next((at for at, taken in enumerate(self._loop) if taken.step.starts_retry), 0)
        self._loop = sorted(self._loop[first:] + self._loop[:first], key=lambda taken: taken.step.actor.person)
        self._notes = list(dict.fromkeys(note for taken in self._loop for note in taken.outcome.notes))

    def _concerns(self, taken: TakenStep) -> bool:
        """Other entities may have loops of their own."""
        if (culprit := taken.before.entities.get(self._culprit)) is None:
            return False
        near = [culprit, *vars(culprit).values()]
        entities = (argument for argument in taken.arguments if isinstance(argument, Entity))
        return any(entity in near or culprit in vars(entity).values() for entity in entities)

    def _refusals(self) -> Iterator[Arrow]:
        narrator = self._formatter.narration(self._formatter.problem)
        for taken in self._loop:
            with taken.before.entered():
                yield from [arrow for arrow in narrator.arrows(taken) if arrow.refused]

    @cached_property
    def _answers(self) -> dict[str, str]:
        """Each with its detail."""
        parts = ((a, (a.route, "answers" if a.status else "fails:", a.status, a.code)) for a in self._refusals())
        return {" ".join(str(word) for word in words if word): arrow.detail for arrow, words in parts}

    def cause(self) -> str:
        """Equal for the same situation and refusals, whichever entity is stuck and wherever its loop is entered."""
        return "; ".join((self._situation, *sorted(self._answers)))

    def signature(self) -> str:
        """One cause is told twice if the same refusals have other reasons."""
        return "\n".join((self.cause(), *sorted({note.text for note in self._notes})))

    def summary(self) -> str:
        refused = ", then ".join(
            f"{answer} ({detail})" if detail else answer for answer, detail in self._answers.items()
        )
        stuck = f"{self._situation}: again and again, {refused}" if refused else self._situation
        return f"{self._formatter.unkept(self._goal.property)}. For ever, {stuck}" if self._goal.added else stuck

    def guards(self, history: Sequence[TakenStep] = ()) -> tuple[Reason, ...]:
        """The loop's own reasons; or else the last one on the way in, and why the awaited steps do not come."""
        reasons = self._notes
        if not reasons:
            last = next((m.outcome.notes for m in reversed(history) if m.outcome.notes and self._concerns(m)), [])
            where = self._formatter.problem, self._state, self._culprit
            added = [*added_guards(*where), *ends_of_waits(*where, self._waits.values())]
            reasons = [*added, *last[:1], *self._failed_guards()]
        return tuple(self._formatter.reason(reason) for reason in {reason.text: reason for reason in reasons}.values())

    def _failed_guards(self) -> list[plain.Reason]:
        problem = self._formatter.problem
        if self._awaited is None:
            return holding_back(problem, self._state, self._goal)
        known = [(problem.model.step_of[function], slot) for function, slot in self._awaited]
        outcomes = (plain.run(problem, self._state, s, (slot, *[0] * len(s.parameters[1:]))) for s, slot in known)
        return [outcome.refused for outcome in outcomes if outcome.refused]


def _added_waits(narrator: Narrator, world: World, culprit: Entity) -> dict[str, Wait]:
    """Those of the entity, and of the entities that refer to it, each by its clause."""
    near = [entity for entity in world.entities.values() if entity is culprit or culprit in vars(entity).values()]
    return {
        f"{wait.field.name} is {narrator.spell(vars(entity)[wait.field.name])}": wait
        for wait in added_waits(world.problem.model)
        for entity in near
        if world.refs[entity].sort == wait.sort and vars(entity)[wait.field.name] in wait.values
    }
