"""Collects a part's observations line by line, and puts them in order once it is known what each point can see."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from math import inf
from typing import NamedTuple

from quiesce.checker.language.observing import Clue, Name, Observation, Price
from quiesce.traces.events import Call

from .lines import Line
from .sight import Sight
from .vocabulary import Vocabulary

_ROLES = {
    "session": "session",
    "turn": "turn",
    "row": "turn",
    "holder": "turn",
    "execution": "execution",
    "binding": "binding",
    "recovery": "binding",
}
Adjustment = Callable[[Sight], Sight]


def names_of(ids: Mapping[str, str]) -> tuple[Name, ...]:
    return tuple([tuple.__new__(Name, (_ROLES[space], space, id_)) for space, id_ in ids.items() if space in _ROLES])


class Draft(NamedTuple):
    clue: Clue
    ids: Mapping[str, str]
    line: Line | None = None
    since: int | None = None
    """The first line that it may have come before."""
    skip: Price | None = None
    waited: bool = False
    adjust: Adjustment | None = None


class Drafts:
    def __init__(self, lines: Sequence[Line], known: Vocabulary) -> None:
        self.lines, self.known = lines, known
        times = (line.event.start if line.event.end is None else line.event.end for line in lines)
        self.times = list(accumulate((-inf if time is None else time for time in times), max))
        """When each line was complete, as far as is known."""
        self.left_out: list[Line] = []
        """The lines that say something, and that got no clue."""
        self.history: list[Draft] = []
        self.before: dict[int, list[Draft]] = defaultdict(list)
        self.own: dict[int, list[Draft]] = defaultdict(list)
        self.after: dict[int, list[Draft]] = defaultdict(list)

    def overlapped(self, index: int, start: float | None) -> int:
        """The first line that was not complete when one began."""
        if start is None or not index or self.times[index - 1] < start:
            return index
        return bisect_left(self.times, start, 0, index)

    def observations(self, sights: Sequence[Sight]) -> list[Observation]:
        found: list[Observation] = []
        first_of_line: list[int] = []
        adjusted: dict[tuple[int, Adjustment], Sight] = {}

        def add(drafts: Sequence[Draft], sight: Sight) -> None:
            for clue, ids, line, since, skip, waited, adjust in drafts:
                if adjust and (id(sight), adjust) not in adjusted:
                    adjusted[id(sight), adjust] = adjust(sight)
                regime = adjusted[id(sight), adjust] if adjust else sight
                event = line.event if line else None
                sources = (
                    () if event is None else (event.source, *event.also) if isinstance(event, Call) else (event.source,)
                )
                opens = None if since is None else first_of_line[min(since, len(first_of_line) - 1)]
                found.append(
                    Observation(clue, regime, names_of(ids), sources, event and event.end, opens, skip, waited)
                )

        add(self.history, sights[0])
        for index, sight in enumerate(sights):
            if index in self.before:
                add(self.before[index], sight)
            first_of_line.append(len(found))
            add(self.own.get(index, ()), sight)
            if index in self.after:
                add(self.after[index], sight)
        return found
