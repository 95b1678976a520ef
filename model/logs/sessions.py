"""Works out which Session each line belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from quiesce.traces.events import Call, Channel, Mark, TurnOutcome

from . import wire
from .lines import Line

Mentions = dict[str, list[int]]
"""For each Session, the lines that speak of it."""


def is_to_harness(line: Line) -> bool:
    return isinstance(line.event, Call) and line.event.channel is Channel.HARNESS


def is_whole_turn(line: Line) -> bool:
    return isinstance(line.event, TurnOutcome) and line.event.whole and line.event.outcome != "refused"


def nameless_warms(lines: Sequence[Line]) -> list[int]:
    """Those before the first request to a Harness. From there on, a prompt shows each new Turn."""
    found = []
    for index, line in enumerate(lines):
        if is_to_harness(line):
            break
        if line.route is wire.warm and not line.ids.keys() & {"session", "turn"}:
            found.append(index)
    return found


def mentions_in(lines: Sequence[Line]) -> Mentions:
    """It also gives a line its Session, where another line ties one of its ids to that."""
    owners: dict[str, str] = {}
    for line in (*lines, *lines):  # An execution may be tied to a Turn before the Turn is to its Session.
        ids = line.ids
        keys = [ids[space] for space in ("turn", "execution") if space in ids]
        if "session" not in ids and (known := [owners[key] for key in keys if key in owners]):
            ids["session"] = known[0]
        elif "session" not in ids and (is_whole_turn(line) or (line.route is wire.warm and keys)):
            ids["session"] = _unnamed(line)
        for key in keys if "session" in ids else ():
            owners.setdefault(key, ids["session"])

    mentions: Mentions = defaultdict(list)
    any_named = any("session" in line.ids for line in lines)
    for index, line in enumerate(lines):
        event, session = line.event, line.ids.get("session", "" if any_named else "the only Session")
        introduces = isinstance(event, Call | TurnOutcome) or (isinstance(event, Mark) and event.kind == "cancel")
        if session in mentions or (session and introduces):
            mentions[session].append(index)
    _claim_warms(lines, mentions)
    return mentions


def _unnamed(line: Line) -> str:
    return f"the Session of {line.event.source.file}:{line.event.source.line}"


def _claim_warms(lines: Sequence[Line], mentions: Mentions) -> None:
    """Each began one of the Sessions that the log first names in mid-Turn, or one that it never names."""
    warms = nameless_warms(lines)
    firsts = [(lines[at[0]], at) for at in mentions.values()]
    begun = [at for line, at in firsts if line.route is wire.load or (line.route and not is_to_harness(line))]
    for warm, claimed in zip_longest(warms, begun[: len(warms)]):
        at = mentions[_unnamed(lines[warm])] if claimed is None else claimed
        at[:] = sorted({warm, *at})
