"""Works out what each event is about: its route, and the whole ids of its Session, Turn, execution and binding."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from quiesce.traces.events import Call, Channel, Delivery, Event, Mark, Message, Sample

from ..routes import BROKER_PREFIX, Route
from . import wire
from .vocabulary import Vocabulary

IGNORED = re.compile(r"/(?:capabilities|health)$|/session/[^/]+/(?:heartbeat|status|files/history)$")
"""Requests that the model leaves out because they change nothing in it."""
UNDO = re.compile(r"/session/[^/]+/files/rewind$")
"""It takes the lease and gives it back. Only a failure would say anything."""
OUR_PREFIXES = ("/session", "/internal/")
"""A Harness serves its other components too."""
SHORTEST_ID = 8
"""A cut id that is shorter, and that no longer one starts with, says nothing."""
CAPTURE = "status.result.capture"
_KEYS = {
    **dict.fromkeys(("sessionId", "harnessSessionId"), "session"),
    **dict.fromkeys(("promptId", "runtimeSessionId"), "turn"),
    **dict.fromkeys(("bindingId", "runtime.bindingId"), "binding"),
    **dict.fromkeys(("workspace", "scope.workspaceId"), "workspace"),
    **{"executionCallId": "execution", "holderKey": "holder", "recoveryId": "recovery"},
    **{"turnId": "row", "session": "label"},
}
_ID_LIKE = re.compile(r"(?<=/)[\w-]*\d[\w-]{7,}")


@dataclass(slots=True)
class Line:
    event: Event
    route: Route | None
    ids: dict[str, str]
    """By space: session, turn, execution, binding, holder, recovery, row (the public Turn id) and workspace."""
    span: tuple[int, int] = (0, 0)
    """Among its Workspace's lines: the first that was not complete when it began, and itself."""
    open_call: Route | None = None
    """A call that may have taken effect by now, and have had no line yet when the log ended."""

    @property
    def kind(self) -> str:
        return self.event.kind if isinstance(self.event, Sample | Mark | Message) else ""

    @property
    def code(self) -> str | None:
        """The error code that it is answered with, or quotes."""
        return self.event.code if isinstance(self.event, Call) else self.event.facts.get("code")

    def is_to(self, channel: Channel) -> bool:
        return type(self.event) is Call and self.event.channel is channel


def lines_of(events: Iterable[Event], known: Vocabulary) -> tuple[list[Line], list[Call]]:
    """The events that the model can speak of, and the requests that it does not know."""
    lines, unknown, shortened = [], [], list[tuple[Line, str]]()
    for event in _with_captures(events):
        ids = {_KEYS[key]: value for key, value in event.facts.items() if key in _KEYS and value}
        cut = [_KEYS[key] for key in event.cut if key in _KEYS] if event.cut else []
        route = None
        if type(event) is Call:
            ids.pop("row", None)  # In a prepare, turnId is the Harness's own name for something else.
            if event.channel is Channel.STORE:
                route = known.commits.get(
                    event.facts.get("op", ""), wire.journal_read if event.method == "GET" else None
                )
            elif found := known.route_of(event.channel, event.method, event.path):
                route, space, id_ = found
                if space and not (event.cut and space in ids and len(id_) < SHORTEST_ID):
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
    if call.channel is Channel.STORE:  # Renewals, and records that the model does not keep.
        return is_success(call) or call.delivery is Delivery.UNSEEN
    if call.channel is Channel.HARNESS and not call.path.startswith(OUR_PREFIXES):
        return call.delivery is Delivery.SERVED or call.method in ("GET", "HEAD")
    return bool(IGNORED.search(call.path) or (is_success(call) and UNDO.search(call.path)))


def _with_captures(events: Iterable[Event]) -> Iterator[Event]:
    """A reply that carries an incomplete capture is a sample of that execution too."""
    key = f"{CAPTURE}.captureStatus"
    for event in events:
        yield event
        if key in event.facts and not "complete".startswith(status := event.facts[key]):
            ids = {key: value for key, value in event.facts.items() if key in _KEYS and key not in event.cut}
            reason = event.facts.get(f"{CAPTURE}.captureReason", "")
            yield Sample(event.source, event.end, "capture", ids | {"captureStatus": status, "captureReason": reason})


def _complete(lines: list[Line], shortened: list[tuple[Line, str]]) -> None:
    """Give each cut id the longest id that starts with it; drop it if several different ones do."""
    seen = defaultdict(set)
    for line in lines:
        for space, id_ in line.ids.items():
            seen[space].add(id_)
    ordered = {space: sorted(ids) for space, ids in seen.items()}
    for line, space in shortened:
        known, prefix = ordered[space], line.ids.pop(space)
        alike = known[bisect_left(known, prefix) : bisect_left(known, prefix + "\U0010ffff")]
        if len(alike[-1]) >= SHORTEST_ID and all(map(alike[-1].startswith, alike)):
            line.ids[space] = alike[-1]


def _resolve_labels(lines: list[Line]) -> None:
    """A driver's name for a Session stands for the id that the log gives with it, if it ever does."""
    labelled = [line.ids for line in lines if "label" in line.ids]
    meaning = {ids["label"]: ids["session"] for ids in reversed(labelled) if "session" in ids}
    for ids in labelled:
        label = ids.pop("label")
        meaning[label] = ids.setdefault("session", meaning.get(label, f"Session {label}"))
