"""Deals a Workspace's lines out to strands. A strand's Sessions run one after another, so it is cheap to search."""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from quiesce.traces.events import Command, Sample, TurnOutcome

from . import wire
from .assumptions import is_trouble
from .history import OPENING, is_held_off
from .lines import Line
from .sessions import is_wake, is_whole_turn, mentions_in

_HOST_WIDE = ("crash", "restart", "reboot", "stop")
_SILENT = ("boot", "placement", "registration", "model")


class Strands(NamedTuple):
    own: Sequence[list[Line]] = ()
    common: Sequence[Line] = ()
    """The lines that are true of every Session."""
    separable: bool = False

    def lines(self, chosen: frozenset[int]) -> list[Line]:
        own = [line for strand in chosen for line in self.own[strand]]
        first = min(line.span[0] for line in own)
        own += (line for line in self.common if line.span[1] >= first or line.kind in _HOST_WIDE)
        return sorted(own, key=lambda line: line.span[1])


def shows_its_end(last: Line) -> bool:
    """Whether a Session that has no further line is done with its Turn, or at least with the lease."""
    refused = last.route is wire.acquire and is_held_off(last)
    return (
        last.route in (wire.release, wire.warm)
        or refused
        or (isinstance(last.event, TurnOutcome) and last.event.outcome != "blocked")
    )


def strands_of(lines: Sequence[Line]) -> Strands:
    """There are none if that would not help, or if leaving a line out could make another unexplainable."""
    if len(mentions := mentions_in(lines)) < 2:
        return Strands()
    rest = [line for line in lines if line.ids.get("session") not in mentions]
    rest = [line for line in rest if line.route is not wire.create and line.kind not in _SILENT]
    common = [line for line in rest if _is_common(line)]
    dropped = [line for line in rest if not _is_common(line)]
    if not all(map(_can_be_dropped, dropped)) or any(isinstance(line.event, Command) for line in lines):
        return Strands()
    own: list[list[Line]] = []
    free: list[tuple[int, int]] = []
    for at in sorted(mentions.values(), key=lambda at: lines[at[0]].span[0]):
        first = lines[at[0]]
        if (
            free
            and free[0][0] < first.span[0]
            and (first.route in OPENING or is_whole_turn(first))
            and not is_wake(first)
        ):
            strand = heappop(free)[1]
        else:
            strand = len(own)
            own.append([])
        own[strand] += (lines[index] for index in at)
        if shows_its_end(lines[at[-1]]):
            heappush(free, (at[-1], strand))
    return Strands(own, common, not dropped) if own[1:] else Strands()


def _is_common(line: Line) -> bool:
    return line.kind in _HOST_WIDE or (line.kind == "lease" and line.ids.keys() <= {"workspace"})


def _can_be_dropped(line: Line) -> bool:
    return isinstance(line.event, Sample) and line.kind != "audit" and not is_trouble(line)
