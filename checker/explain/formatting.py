"""Turns a list of actions into a story, by running them on the model's plain functions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from quiesce.checker import ir, plain
from quiesce.checker.explain.narrator import Narrator, quote
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.language.declaring import ClaimMark
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.lifting.model import OBSERVER
from quiesce.checker.lifting.sources import location_of, syntax_of
from quiesce.checker.problem import Problem, State
from quiesce.checker.results.story import Reason, Story, StoryStep


class Formatter:
    def __init__(self, problem: Problem, narration: type[Narrator] = Narrator) -> None:
        self.problem, self.narration = problem, narration

    def tell(
        self, actions: Iterable[Action], loop: int | None = None, start: State | None = None, budgeted: bool = True
    ) -> Story:
        """One beat for each action, with the story's scenario and recipe. The caller says what it all means."""
        return self.retell(replay(self.problem, actions, start, budgeted), loop)

    def retell(self, played: Sequence[TakenStep], loop: int | None = None) -> Story:
        narrator = self.narration(self.problem)
        beats = tuple(self._beat(narrator, taken) for taken in played)
        ends = ((beat.lane, *(end for a in beat.arrows for end in (a.sender, a.receiver))) for beat in beats)
        lanes = dict.fromkeys(lane for beat, some in zip(beats, ends, strict=True) for lane in (*some, *beat.crashed))
        marks = [narrator.marks[taken.step.name] for taken in played if taken.step.name in narrator.marks]
        scenario = narrator.scenario((*marks, *(fault for beat in beats for fault in beat.faults)))
        recipe = tuple(narrator.recipe(played, scenario))
        return Story(tuple(narrator.order(list(lanes))), beats, loop, scenario=scenario, recipe=recipe)

    def reason(self, reason: plain.Reason) -> Reason:
        return quote(reason.text, reason.location)

    def source(self, step: ir.Step) -> Reason:
        return quote(step.name, step.location, above=0, below=1)

    def _claims(self, property: str, taken: TakenStep) -> list[Callable[..., Any]]:
        """The claims of a safety property that look at what a step wrote."""
        written = {(change.entity.sort, change.field) for change in taken.outcome.changes}
        return [
            function
            for function, mark in contents_of(self.problem.model.definition).marked
            if isinstance(mark, ClaimMark) and mark.property.name == property
            if function is taken.step.function
            or (mark.on_write and (mark.on_write[0].sort_name, mark.on_write[1]) in written)
        ]

    def claims(self, property: str, taken: TakenStep) -> list[Reason]:
        meaning = f"the last step goes against this requirement: {self.problem.model.properties[property].meaning}"
        found = ((location_of(claim), syntax_of(claim)) for claim in self._claims(property, taken)[:1])
        return [quote(meaning, place, 0, (node.end_lineno or 0) - node.lineno) for place, node in found]

    def _own_words(self, property: str, taken: TakenStep) -> str:
        with taken.before.entered():
            return self.narration(self.problem).breach(property, taken)

    def breach(self, property: str, taken: TakenStep) -> str:
        """How a step breaks a safety property, as a clause."""
        return self._own_words(property, taken) or self.unkept(property)

    def unkept(self, property: str) -> str:
        return f'this is not so: "{self.problem.model.properties[property].meaning.rstrip(".") or property}"'

    def cause(self, property: str, taken: TakenStep) -> str:
        """The breach, with the step and the claim that it breaks."""
        claims = " or ".join(claim.__name__ for claim in self._claims(property, taken)) or property
        broken = f"{claims} is false" if taken.step.actor is OBSERVER else f"{taken.step.name} breaks {claims}"
        return "; ".join(filter(None, (self._own_words(property, taken), broken)))

    def beat(self, taken: TakenStep) -> StoryStep:
        """Told by itself."""
        return self._beat(self.narration(self.problem), taken)

    def _beat(self, narrator: Narrator, taken: TakenStep) -> StoryStep:
        outcome = taken.outcome
        with taken.before.entered():
            lane, text, arrows = narrator.lane(taken), narrator.text(taken), tuple(narrator.arrows(taken))
            changes, crashed = tuple(narrator.changes(taken)), tuple(narrator.crashed(taken))
            minor = narrator.minor(taken) and not outcome.faults and not outcome.broken
        if taken.step.actor is OBSERVER:
            text = f"In this state, {self.unkept(vars(taken.step.function)['mark'].property.name)}"
        with taken.after.entered():
            facts = tuple(narrator.facts(taken))
        return StoryStep(
            step=taken.step.name,
            lane=lane,
            text=text,
            arrows=arrows,
            changes=changes,
            faults=tuple(outcome.faults),
            crashed=crashed,
            reasons=tuple(self.reason(note) for note in dict.fromkeys(outcome.notes)),
            facts=facts,
            breaks=tuple(sorted(outcome.broken)),
            minor=minor,
            source=self.source(taken.step),
        )
