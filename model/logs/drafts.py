"""Collects a part's observations line by line, and puts them in order once it is known what each point can see."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from math import inf
from typing import NamedTuple

from quiesce.checker.language.observing import Holds, Name, Observation, Placed, Price
from quiesce.traces.events import Call

from .lines import Line
from .visibility import LogVisibility
from .vocabulary import Vocabulary

_ROLES = {
    **{space: space for space in ("session", "turn", "execution", "binding")},
    **{"row": "turn", "holder": "turn", "recovery": "binding"},
}
Adjustment = Callable[[LogVisibility], LogVisibility]


class Draft(NamedTuple):
    observation: Observation
    ids: Mapping[str, str]
    line: Line | None = None
    since: int | None = None
    """The first line that it may have come before."""
    skip: Price | None = None
    waited: bool = False
    adjust: Adjustment | None = None
    otherwise: Holds | None = None


class Drafts:
    def __init__(self, lines: Sequence[Line], known: Vocabulary) -> None:
        self.lines, self.known = lines, known
        times = (line.event.start if line.event.end is None else line.event.end for line in lines)
        self.times = list(accumulate((-inf if time is None else time for time in times), max))
        """When each line was complete, as far as is known."""
        self.history: list[Draft] = []
        self.before: dict[int, list[Draft]] = defaultdict(list)
        self.own: dict[int, list[Draft]] = defaultdict(list)
        self.after: dict[int, list[Draft]] = defaultdict(list)

    def overlapped(self, index: int, start: float | None) -> int:
        """The first line that was not complete when one began."""
        if start is None or not index or self.times[index - 1] < start:
            return index
        return bisect_left(self.times, start, 0, index)

    def script(self, visibilities: Sequence[LogVisibility]) -> list[Placed]:
        found, first_of_line = list[Placed](), list[int]()
        adjusted: dict[tuple[int, Adjustment], LogVisibility] = {}

        @cache
        def names(ids: tuple[tuple[str, str], ...]) -> tuple[Name, ...]:
            return tuple([Name(_ROLES[space], space, id_) for space, id_ in ids if space in _ROLES])

        def add(drafts: Sequence[Draft], usual: LogVisibility, place: tuple[int, int]) -> None:
            for observation, ids, line, since, skip, waited, adjust, otherwise in drafts:
                seen, span, sources, at = usual, place, (), None
                if adjust:
                    seen = adjusted.get((id(usual), adjust)) or adjusted.setdefault((id(usual), adjust), adjust(usual))
                if line:
                    event, span = line.event, (line.span[0], max(line.span[1], place[1]))
                    sources, at = (event.source, *event.also) if type(event) is Call else (event.source,), event.end  # type: ignore[assignment]
                if since is not None:
                    span = min(span[0], self.lines[min(since, len(self.lines) - 1)].span[1]), span[1]
                    since = first_of_line[since] if since < len(first_of_line) else None
                fields = (
                    observation,
                    seen,
                    span,
                    names(tuple(ids.items())),
                    sources,
                    at,
                    since,
                    skip,
                    waited,
                    otherwise,
                )
                found.append(tuple.__new__(Placed, fields))

        add(self.history, visibilities[0], (-1, -1))
        for index, (visibility, line) in enumerate(zip(visibilities, self.lines, strict=True)):
            if index in self.before:
                add(self.before[index], visibility, (-1, line.span[1]))
            first_of_line.append(len(found))
            add(self.own.get(index, ()), visibility, line.span)
            if index in self.after:
                add(self.after[index], visibility, line.span)
        return found
