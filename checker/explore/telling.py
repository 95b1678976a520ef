"""Turns a list of actions into a story, by running them on the model's plain functions."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from quiesce.checker import ir, plain
from quiesce.checker.explore.replay import Moment, moments
from quiesce.checker.explore.space import Action
from quiesce.checker.explore.wording import Narrator, quote
from quiesce.checker.language import ClaimMark
from quiesce.checker.lifting.declarations import read_function
from quiesce.checker.lifting.model import marked
from quiesce.checker.problem import Problem, State
from quiesce.checker.results.story import Beat, Reason, Story


class Teller:
    def __init__(self, problem: Problem, narration: type[Narrator] = Narrator) -> None:
        self.problem, self.narration = problem, narration
        self._folder = Path(inspect.getfile(problem.model.steps[0].function)).parent

    def tell(
        self, actions: Iterable[Action], loop: int | None = None, start: State | None = None, budgeted: bool = True
    ) -> Story:
        """One beat for each action, with the story's scenario and recipe. The caller says what it all means."""
        return self.retell(moments(self.problem, actions, start, budgeted), loop)

    def retell(self, played: Sequence[Moment], loop: int | None = None) -> Story:
        narrator = self.narration(self.problem)
        beats = tuple(self._beat(narrator, moment) for moment in played)
        ends = ((beat.lane, *(end for a in beat.arrows for end in (a.sender, a.receiver))) for beat in beats)
        lanes = dict.fromkeys(lane for beat, some in zip(beats, ends, strict=True) for lane in (*some, *beat.crashed))
        marks = [narrator.marks[moment.step.name] for moment in played if moment.step.name in narrator.marks]
        scenario = narrator.scenario((*marks, *(fault for beat in beats for fault in beat.faults)))
        recipe = tuple(narrator.recipe(played, scenario))
        return Story(tuple(narrator.order(list(lanes))), beats, loop, scenario=scenario, recipe=recipe)

    def reason(self, reason: plain.Reason) -> Reason:
        return quote(reason.text, reason.location, self._folder)

    def source(self, step: ir.Step) -> Reason:
        return quote(step.name, step.location, self._folder, above=0, below=1)

    def _claims(self, property: str, moment: Moment) -> list[Callable[..., Any]]:
        """The claims of a safety property that look at what a step wrote."""
        written = {(change.entity.sort, change.field) for change in moment.outcome.changes}
        return [
            function
            for function, mark in marked(self.problem.model.definition)
            if isinstance(mark, ClaimMark) and mark.property.name == property
            if function is moment.step.function
            or (mark.on_write and (mark.on_write[0].__name__, mark.on_write[1]) in written)
        ]

    def claims(self, property: str, moment: Moment) -> list[Reason]:
        meaning = self.problem.model.properties[property].meaning
        found = map(read_function, self._claims(property, moment)[:1])
        return [quote(meaning, s.at(s.node), self._folder, 0, (s.node.end_lineno or 0) - s.node.lineno) for s in found]

    def breach(self, property: str, moment: Moment) -> str:
        """How a step breaks a safety property, as a clause."""
        with moment.before.entered():
            return self.narration(self.problem).breach(property, moment)

    def cause(self, property: str, moment: Moment) -> str:
        """The breach, with the step and the claim that it breaks."""
        claims = " or ".join(claim.__name__ for claim in self._claims(property, moment)) or property
        return f"{self.breach(property, moment)}; {moment.step.name} breaks {claims}"

    def _beat(self, narrator: Narrator, moment: Moment) -> Beat:
        outcome = moment.outcome
        with moment.before.entered():
            lane, text, arrows = narrator.lane(moment), narrator.text(moment), tuple(narrator.arrows(moment))
            changes, crashed = tuple(narrator.changes(moment)), tuple(narrator.crashed(moment))
            minor = narrator.minor(moment) and not outcome.faults and not outcome.broken
        with moment.after.entered():
            facts = tuple(narrator.facts(moment))
        return Beat(
            step=moment.step.name,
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
            source=self.source(moment.step),
        )
