"""Works out what each event is about: its route, and the whole ids of its Session, Turn, execution and binding."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from quiesce.traces.events import Call, Channel, Delivery, Event, Sample, Trace

from ..routes import BROKER_PREFIX, Route
from . import wire
from .vocabulary import Vocabulary

IGNORED = re.compile(r"/(?:capabilities|health)$|/session/[^/]+/(?:heartbeat|status|files/history)$")
"""Requests that the model leaves out because they change nothing in it."""
UNDO = re.compile(r"/session/[^/]+/files/rewind$")
"""It takes the lease and gives it back. Only a failure would say anything."""
OUR_PREFIXES = ("/session", "/internal/")
"""A Harness logs the requests of its other components too."""
SHORTEST_ID = 6
"""A cut id that is shorter, and that no whole id starts with, says nothing."""

_KEYS = {
    "sessionId": "session",
    "harnessSessionId": "session",
    "promptId": "turn",
    "runtimeSessionId": "turn",
    "executionCallId": "execution",
    "bindingId": "binding",
    "runtime.bindingId": "binding",
    "holderKey": "holder",
    "recoveryId": "recovery",
    "turnId": "row",
    "workspace": "workspace",
    "scope.workspaceId": "workspace",
    "session": "label",
}
CAPTURE = "status.result.capture"
_ID_LIKE = re.compile(r"(?<=/)[\w-]*\d[\w-]{7,}")


@dataclass(slots=True)
class Line:
    event: Event
    route: Route | None
    ids: dict[str, str]
    """By space: session, turn, execution, binding, holder, recovery, row (the public Turn id) and workspace."""


def lines_of(run: Trace, known: Vocabulary) -> tuple[list[Line], list[Call]]:
    """The events that the model can speak of, and the requests that it does not know."""
    lines, unknown, shortened = [], [], []
    for event in _with_captures(run.events):
        ids = {_KEYS[key]: value for key, value in event.facts.items() if key in _KEYS and value}
        cut = [_KEYS[key] for key in event.cut if key in _KEYS and _KEYS[key] in ids] if event.cut else []
        route = None
        if isinstance(event, Call):
            ids.pop("row", None)  # In a prepare, turnId is the Harness's own name for something else.
            if event.channel is Channel.STORE:
                route = known.commits.get(
                    event.facts.get("op", ""), wire.journal_read if event.method == "GET" else None
                )
            elif found := known.route_of(event.channel, event.method, event.path):
                route, space, id_ = found
                if space:
                    ids[space] = id_
                    cut = [other for other in cut if other != space] + [space] * ("path" in event.cut)
            if route is None:
                unknown += [] if _is_noise(event) else [event]
                continue
        lines.append(Line(event, route, ids))
        if cut:
            shortened += [(lines[-1], space) for space in set(cut) if space in ids]
    if shortened:
        _complete(lines, shortened)
    _resolve_labels(lines)
    return lines, unknown


def route_name(call: Call) -> str:
    return f"{call.method} {_ID_LIKE.sub('{id}', call.masked_path.removeprefix(BROKER_PREFIX))}"


def is_success(call: Call) -> bool:
    return 0 < (call.status or 0) < 400


def _is_noise(call: Call) -> bool:
    succeeded = is_success(call)
    if call.channel is Channel.STORE:  # Renewals, and records that the model does not keep.
        return succeeded or call.delivery is Delivery.UNSEEN
    if call.delivery is Delivery.SERVED and not call.path.startswith(OUR_PREFIXES):
        return True
    return bool(IGNORED.search(call.path) or (succeeded and UNDO.search(call.path)))


def _with_captures(events: Iterable[Event]) -> Iterator[Event]:
    """A reply that carries an incomplete capture is a sample of that execution too."""
    for event in events:
        yield event
        if not "complete".startswith(status := event.facts.get(f"{CAPTURE}.captureStatus", "")):
            ids = {key: value for key, value in event.facts.items() if key in _KEYS and key not in event.cut}
            reason = event.facts.get(f"{CAPTURE}.captureReason", "")
            yield Sample(event.source, event.end, "capture", ids | {"captureStatus": status, "captureReason": reason})


def _complete(lines: list[Line], shortened: list[tuple[Line, str]]) -> None:
    """Give each cut id the longest id that starts with it; drop it if several different ones do.

    A sample shortens its ids on purpose. A request's are cut by chance, and count only as some whole id's beginning.
    """
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for line in lines:
        for space, id_ in line.ids.items():
            seen[space][id_] += 1
    ordered = {space: sorted(ids) for space, ids in seen.items()}
    for line, space in shortened:
        seen[space][line.ids[space]] -= line.route is not None
    for line, space in shortened:
        known, prefix = ordered[space], line.ids.pop(space)
        first, beyond = bisect_left(known, prefix), bisect_left(known, prefix + "\U0010ffff")
        longest = known[beyond - 1]
        if (
            len(longest) >= SHORTEST_ID
            and seen[space][longest]
            and all(longest.startswith(known[at]) for at in range(first, beyond))
        ):
            line.ids[space] = longest


def _resolve_labels(lines: list[Line]) -> None:
    """A driver's name for a Session stands for the id that the log gives with it, if it ever does."""
    labelled = [line.ids for line in lines if "label" in line.ids]
    meaning = {ids["label"]: ids["session"] for ids in reversed(labelled) if "session" in ids}
    for ids in labelled:
        label = ids.pop("label")
        meaning[label] = ids.setdefault("session", meaning.get(label, f"Session {label}"))
