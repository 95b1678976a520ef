"""One explanation of a part, laid out for a reader: the lines of the log, and the steps inferred between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.conform.frontier import FAULT, Config, Link, price_of
from quiesce.checker.conform.observations import Holds
from quiesce.checker.conform.search import Search
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.explore.space import Action
from quiesce.checker.results.conform import Entry, Line, Timeline, Verdict


@dataclass
class _Row:
    link: Link | None
    indexes: tuple[int, ...]
    """The observations that show it."""
    repeats: int = 1


class Explanation:
    def __init__(self, search: Search, formatter: Formatter, config: Config, contract: int, length: int) -> None:
        """A timeline of more than `length` entries keeps its end."""
        self.length = length
        self.search, self.formatter, self.machine = search, formatter, search.matcher.machine
        self.origins = search.origins(config, contract)
        self.script = search.part.script

    @cached_property
    def _distinct(self) -> list[Link]:
        return [link for links in {id(links): links for _, links in self.origins}.values() for link in links]

    @cached_property
    def _notable(self) -> list[tuple[int, Link]]:
        """The steps that cost something or spend a fault, with their positions."""
        steps = ((index, link) for index, (_, links) in enumerate(self.origins) for link in links)
        return [(index, link) for index, link in steps if link.cost or link.move.kind.faults]

    def faults(self) -> list[str]:
        """Those that are assumed."""
        stalls = [f"stall:{origin.idle.kind.step.name}" for origin, _ in self.origins if origin.idle]
        return [fault for _, link in self._notable for fault in link.assumed] + stalls

    def assumed(self) -> list[str]:
        surcharged = (link.move.kind for _, link in self._notable if link.cost % FAULT and not link.move.beside)
        return self.faults() + list(filter(None, map(self.machine.policy.unseen, surcharged)))

    def inferred(self) -> list[str]:
        """The faults that the log implies, by how it begins or by a restart, without showing their kind or moment."""
        shown = ((link, self.search.matched(index, link)) for index, link in self._notable if not link.assumed)
        unseen = (link for link, matched in shown if not any(map(self._is_clear, matched)))
        return [fault for link in unseen for fault in link.move.kind.faults]

    def _is_clear(self, at: int) -> bool:
        return bool(self.script[at].sources) and not self.script[at].observation.is_vague()

    def has_ghosts(self) -> bool:
        return any(price_of(link.cost).ghosts for link in self._distinct)

    def causes(self, property: str) -> Iterator[str]:
        """Of each step that breaks a safety property."""
        for link in self._breaking(property, self._distinct):
            action = Action(link.move.step, link.move.arguments)
            yield self.formatter.cause(
                property, replay(self.formatter.problem, [action], link.move.beside or link.state, False)[0]
            )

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
        for index, (_, links) in enumerate(self.origins):
            if any(self._breaking(property, links)):
                return Line(*self.search.line(index))
        return Line(*self.search.line(len(self.script)))

    def _rows(self, first: int) -> Iterator[_Row]:
        positions, missed = self.search.positions, {miss.at for miss in self.search.misses}
        for index, (_, links) in enumerate(self.origins[first:], first):
            due = positions[index].due
            for link in links:
                shown = self.search.matched(index, link) if link.bits else ()
                yield _Row(link, tuple(at for at in shown if at not in missed))
            moot = positions[index].otherwise and not any(link.bits & due.bit for link in links)
            if index in missed or (self.script[index].sources and (moot or isinstance(due.observation, Holds))):
                yield _Row(None, (index,))

    @cached_property
    def _first(self) -> int:
        """The position before which a long log's steps are only counted. Polls, which fold, do not move it."""
        index, room = len(self.origins), 2 * self.length
        while index and room > 0:
            index -= 1
            room -= sum(link.state != link.move.target for link in self.origins[index][1])
        return index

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
        actions = ((Action(link.move.step, link.move.arguments), link.move.beside or link.state) for link in links)
        return [replay(self.formatter.problem, [action], state, budgeted=False)[0] for action, state in actions]

    def timeline(self, verdict: Verdict) -> Timeline:
        story, missed = self.formatter.retell(self.history), {miss.at for miss in self.search.misses}
        beats, entries = iter(story.beats), []
        for row in self._folded[-self.length :]:
            shown = [self.script[index] for index in row.indexes]
            lines = tuple(Line(*source) for placed in shown for source in placed.sources)
            at = shown[0].at if shown else None
            if row.link:
                beat = next(beats)
                entries.append(Entry(beat.text, beat, lines, at, row.repeats, row.link.assumed))
            else:
                entries.append(
                    Entry(shown[0].observation.describe(), None, lines, at, deviates=row.indexes[0] in missed)
                )
        omitted = max(0, len(self._folded) - self.length) + sum(len(links) for _, links in self.origins[: self._first])
        scenario = story.scenario.name if story.scenario else ""
        return Timeline(self.search.part.name, verdict, story.lanes, tuple(entries), omitted, scenario)
