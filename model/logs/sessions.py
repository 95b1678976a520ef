"""Works out which Session each line belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from quiesce.traces.events import Call, Channel, Message, TurnOutcome

from . import wire
from .lines import Line

Mentions = dict[str, list[int]]
"""For each Session, the lines that speak of it."""
OF_A_REQUEST = {
    "recovery-failed": wire.load,
    "recovery-release-failed": wire.load,
    "cancel-failed": wire.cancel_takeover,
}
"""The messages that a handler writes just before it answers."""
TAKEOVER_ROUTES = (wire.load, wire.cancel_takeover, wire.continue_takeover)
_OF_A_TAKEOVER = (*OF_A_REQUEST, "hand-back-failed", "background-release-failed", "open-failed")
_INTRODUCING = ("cancel", "turn", "execution", "executions")


def is_whole_turn(line: Line) -> bool:
    return type(line.event) is TurnOutcome and line.event.whole and line.event.outcome != "refused"


def is_wake(line: Line) -> bool:
    return line.ids.get("turn", "").startswith("wake-") or "wake" in line.event.facts


def is_nameless(line: Line) -> bool:
    return "session" not in line.ids and "turn" not in line.ids


def nameless_warms(lines: Sequence[Line]) -> list[int]:
    """Those before the first request to a Harness. From there on, a prompt shows each new Turn."""
    early = takewhile(lambda line: not line.is_to(Channel.HARNESS), lines)
    return [index for index, line in enumerate(early) if line.route is wire.warm and is_nameless(line)]


def names_no_turn_in_time(lines: Sequence[Line]) -> bool:
    """As in a compact tap, where a Turn is first named once it has the lease."""
    opening = (line for line in lines if line.route is wire.warm or line.route is wire.acquire)
    return not any(line.is_to(Channel.HARNESS) for line in lines) and any(map(is_nameless, opening))


def tie_to_sessions(lines: Sequence[Line]) -> None:
    """Give a line its Session, where another line ties one of its ids to that."""
    if not (untied := [line for line in lines if "session" not in line.ids]):
        return
    owners: dict[str, str] = {}
    for line in (*lines, *untied):  # An execution may be tied to a Turn before the Turn is to its Session.
        ids = line.ids
        keys = [ids[space] for space in ("turn", "execution", "row") if space in ids]
        if "session" not in ids and (known := [owners[key] for key in keys if key in owners]):
            ids["session"] = known[0]
        elif "session" not in ids and (is_whole_turn(line) or (line.route is wire.warm and keys)):
            ids["session"] = unnamed(line)
        for key in keys if "session" in ids else ():
            owners.setdefault(key, ids["session"])
    if not any(line.is_to(Channel.BROKER) or is_whole_turn(line) for line in lines):
        _tie_messages(lines)


def _tie_messages(lines: Sequence[Line]) -> None:
    """Most diagnostics name only a Turn, and a Harness's request lines only a Session.

    One about a takeover goes with the nearest takeover request. Of several Sessions, none is taken to be the one that
    ran any other Turn: that Turn gets a Session of its own.
    """
    named = {line.ids["session"] for line in lines if "session" in line.ids}
    requests = [index for index, line in enumerate(lines) if line.route in TAKEOVER_ROUTES and "session" in line.ids]
    owners: dict[str, str] = {}
    for index, line in enumerate(lines):
        if isinstance(line.event, Message) and "session" not in line.ids:
            if line.kind in _OF_A_TAKEOVER and requests:
                after = line.kind != "background-release-failed"
                nearest = min(requests, key=lambda at: ((at > index) != after, abs(at - index)))
                session = lines[nearest].ids["session"]
            else:
                session = next(iter(named)) if len(named) == 1 else unnamed(line)
            line.ids["session"] = owners.setdefault(line.ids["turn"], session) if "turn" in line.ids else session


def mentions_in(lines: Sequence[Line]) -> Mentions:
    mentions: Mentions = defaultdict(list)
    default = "" if any("session" in line.ids for line in lines) else "the only Session"
    for index, line in enumerate(lines):
        if (session := line.ids.get("session", default)) in mentions:
            mentions[session].append(index)
        elif session and (isinstance(line.event, Call | TurnOutcome | Message) or line.kind in ("cancel", "turn")):
            mentions[session].append(index)
        elif "session" in line.ids and line.kind in _INTRODUCING:
            mentions[session].append(index)
    return mentions


def unnamed(line: Line) -> str:
    return f"the Session of line {line.event.source.line}, {line.event.source.file}"
