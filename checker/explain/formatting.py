"""Turns a list of actions into a story, by running them on the model's plain functions."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from quiesce.checker import ir, plain
from quiesce.checker.explain.narrator import Narrator, quote
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.language import ClaimMark
from quiesce.checker.lifting.declarations import read_function
from quiesce.checker.lifting.model import marked
from quiesce.checker.problem import Problem, State
from quiesce.checker.results.story import Reason, Story, StoryStep


class Formatter:
    def __init__(self, problem: Problem, narration: type[Narrator] = Narrator) -> None:
        self.problem, self.narration = problem, narration
        self._folder = Path(inspect.getfile(problem.model.steps[0].function)).parent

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
        return quote(reason.text, reason.location, self._folder)

    def source(self, step: ir.Step) -> Reason:
        return quote(step.name, step.location, self._folder, above=0, below=1)

    def _claims(self, property: str, taken: TakenStep) -> list[Callable[..., Any]]:
        """The claims of a safety property that look at what a step wrote."""
        written = {(change.entity.sort, change.field) for change in taken.outcome.changes}
        return [
            function
            for function, mark in marked(self.problem.model.definition)
            if isinstance(mark, ClaimMark) and mark.property.name == property
            if function is taken.step.function
            or (mark.on_write and (mark.on_write[0].__name__, mark.on_write[1]) in written)
        ]

    def claims(self, property: str, taken: TakenStep) -> list[Reason]:
        meaning = self.problem.model.properties[property].meaning
        found = map(read_function, self._claims(property, taken)[:1])
        return [quote(meaning, s.at(s.node), self._folder, 0, (s.node.end_lineno or 0) - s.node.lineno) for s in found]

    def breach(self, property: str, taken: TakenStep) -> str:
        """How a step breaks a safety property, as a clause."""
        with taken.before.entered():
            return self.narration(self.problem).breach(property, taken)

    def cause(self, property: str, taken: TakenStep) -> str:
        """The breach, with the step and the claim that it breaks."""
        claims = " or ".join(claim.__name__ for claim in self._claims(property, taken)) or property
        return f"{self.breach(property, taken)}; {taken.step.name} breaks {claims}"

    def _beat(self, narrator: Narrator, taken: TakenStep) -> StoryStep:
        outcome = taken.outcome
        with taken.before.entered():
            lane, text, arrows = narrator.lane(taken), narrator.text(taken), tuple(narrator.arrows(taken))
            changes, crashed = tuple(narrator.changes(taken)), tuple(narrator.crashed(taken))
            minor = narrator.minor(taken) and not outcome.faults and not outcome.broken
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
