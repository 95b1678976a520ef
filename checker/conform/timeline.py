"""One explanation of a part, laid out for a reader: the lines of the log, and the steps inferred between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from quiesce.checker import ir
from quiesce.checker.conform.clues import Holds, Observation
from quiesce.checker.conform.frontier import FAULT, Config, Link, price_of
from quiesce.checker.conform.search import Search
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.results.conform import Entry, Line, Timeline, Verdict


def line_at(observations: Sequence[Observation], position: int) -> Line:
    """The line of an observation, or of the nearest that has one."""
    nearest = chain(range(position, len(observations)), range(position - 1, -1, -1))
    return next((Line(*observations[at].sources[0]) for at in nearest if observations[at].sources), Line("", 0, ""))


@dataclass
class _Row:
    link: Link | None
    positions: tuple[int, ...]
    """The observations that show it."""
    repeats: int = 1


class Explanation:
    def __init__(self, search: Search, formatter: Formatter, config: Config, contract: int, length: int) -> None:
        """A timeline of more than `length` entries keeps its end."""
        self.length = length
        self.search, self.formatter, self.machine = search, formatter, search.matcher.machine
        self.origins = search.origins(config, contract)
        self.observations = search.part.observations

    @cached_property
    def _distinct(self) -> list[Link]:
        return [link for links in {id(links): links for _, links in self.origins}.values() for link in links]

    def faults(self) -> list[str]:
        """Those that are assumed."""
        faults = []
        for origin, links in self.origins:
            faults += [f"stall:{origin.idle.kind.step.name}"] if origin.idle else []
            faults += (fault for link in links if link.cost for fault in link.assumed)
        return faults

    def assumed(self) -> list[str]:
        surcharged = (link.move.kind for _, links in self.origins for link in links if link.cost % FAULT)
        return self.faults() + list(filter(None, map(self.machine.policy.unseen, surcharged)))

    def has_ghosts(self) -> bool:
        return any(price_of(link.cost).ghosts for link in self._distinct)

    def causes(self, property: str) -> Iterator[str]:
        """Of each step that breaks a safety property."""
        for link in self._breaking(property, self._distinct):
            action = Action(link.move.step, link.move.arguments)
            yield self.formatter.cause(property, replay(self.formatter.problem, [action], link.state, False)[0])

    def _breaking(self, property: str, links: Iterable[Link]) -> Iterator[Link]:
        bit = 1 << list(self.machine.model.properties).index(property)
        return (link for link in links if (link.move.broken | self.machine.claims(link.move.target)[1]) & bit)

    def steps(self) -> set[str]:
        return {link.move.kind.step.name for link in self._distinct}

    def exercised(self) -> set[str]:
        model, triggered, found = self.machine.model, 0, set()
        for link in self._distinct:
            triggered |= link.move.triggered | self.machine.claims(link.move.target)[0]
        states = {link.move.target for link in self._distinct}
        for goal in model.goals:
            when = self.machine.stepper.function([goal.variable], ir.And((goal.when,)))
            if any(when(state, slot) for state in states for slot in self.machine.lens.layout.slots(state, goal.sort)):
                found.add(goal.property)
        return found | {name for bit, name in enumerate(model.properties) if triggered >> bit & 1}

    def broken_at(self, property: str) -> Line:
        for position, (_, links) in enumerate(self.origins):
            if any(self._breaking(property, links)):
                return line_at(self.observations, position)
        return line_at(self.observations, len(self.observations) - 1)

    def _rows(self, first: int) -> Iterator[_Row]:
        stops, missed = self.search.stops, {miss.position for miss in self.search.misses}
        for position, (_, links) in enumerate(self.origins[first:], first):
            due = stops[position].due
            for link in links:
                if link.lanes in (0, due.bit):
                    yield _Row(link, (position,) if link.lanes and position not in missed else ())
                    continue
                bits = [lane.bit for lane in (due, *stops[position].others) if lane.bit & link.lanes]
                yield _Row(
                    link,
                    tuple(next(at for at in range(position, len(stops)) if stops[at].due.bit == bit) for bit in bits),
                )
            if position in missed or (isinstance(due.clue, Holds) and self.observations[position].sources):
                yield _Row(None, (position,))

    @cached_property
    def _first(self) -> int:
        """The stop before which a long log's steps are only counted. Polls, which fold, do not move it."""
        position, room = len(self.origins), 2 * self.length
        while position and room > 0:
            position -= 1
            room -= sum(link.state != link.move.target for link in self.origins[position][1])
        return position

    @cached_property
    def _folded(self) -> list[_Row]:
        rows: list[_Row] = []
        for row in self._rows(self._first):
            last = rows[-1].link if rows else None
            if row.link and last and row.link.state == last.state and row.link.move == last.move:
                rows[-1].repeats += 1
            else:
                rows.append(row)
        return rows

    @cached_property
    def history(self) -> list[TakenStep]:
        """The steps of the timeline, as the plain functions take them."""
        links = (row.link for row in self._folded[-self.length :] if row.link)
        actions = ((Action(link.move.step, link.move.arguments), link.state) for link in links)
        return [replay(self.formatter.problem, [action], state, budgeted=False)[0] for action, state in actions]

    def timeline(self, verdict: Verdict) -> Timeline:
        story, missed = self.formatter.retell(self.history), {miss.position for miss in self.search.misses}
        beats, entries = iter(story.beats), []
        for row in self._folded[-self.length :]:
            shown = [self.observations[position] for position in row.positions]
            lines = tuple(Line(*source) for observation in shown for source in observation.sources)
            at = shown[0].at if shown else None
            if row.link:
                beat = next(beats)
                entries.append(Entry(beat.text, beat, lines, at, row.repeats, row.link.assumed))
            else:
                entries.append(Entry(shown[0].clue.describe(), None, lines, at, deviates=row.positions[0] in missed))
        omitted = max(0, len(self._folded) - self.length) + sum(len(links) for _, links in self.origins[: self._first])
        scenario = story.scenario.name if story.scenario else ""
        return Timeline(self.search.part.name, verdict, story.lanes, tuple(entries), omitted, scenario)
