"""The recording proxies' JSON Lines: compact (one line a call) and paired (a request line and a reply line)."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from quiesce.traces.bodies import body_facts, reply_facts, url_facts
from quiesce.traces.document import INCOMPLETE, UNREAD_FIELD, Document, epoch_ms
from quiesce.traces.events import NO_FACTS, Call, Channel, Clock, Coverage, Delivery, Format, Source, Trace
from quiesce.traces.jsontext import as_fact, object_lines, parse, reject_broken
from quiesce.traces.ordering import position

_BROKER_BASE = "/internal/runtime-broker/"
_NUMBER = (int, float)
_KIND_NAMES = {str: "text", int: "a whole number", float: "a number"}
_LATEST_MS = 1e15
_COMPACT_FIELDS = {"t", "ms", "m", "p", "s", "code"}, {"t", "ms", "m", "p", "error"}
_PAIRED_FIELDS = {
    "req": {"at", "id", "dir", "method", "url", "rule", "auto", "reqBody"},
    "res": {"at", "id", "dir", "status", "ms", "body", "note"},
    "err": {"at", "id", "dir", "error", "ms"},
}


def is_compact(record: dict[str, Any]) -> bool:
    return "t" in record and "m" in record and "p" in record


def is_paired(record: dict[str, Any]) -> bool:
    return "at" in record and "id" in record and "dir" in record


def channel_of(path: str) -> Channel:
    return Channel.BROKER if path.startswith(_BROKER_BASE) else Channel.HARNESS


def _records(document: Document) -> Iterator[tuple[Source, dict[str, Any]]]:
    for source in object_lines(document):
        if (record := parse(source.text)) is None:
            reject_broken(document, source)
        else:
            yield source, record


def _field(document: Document, source: Source, record: dict[str, Any], name: str, kinds: tuple[type, ...]) -> Any:
    value = record.get(name)
    if (kind := type(value)) in kinds and (kind is str or abs(value or 0) < _LATEST_MS):
        return value
    raise document.error(source, f'"{name}" should be {_KIND_NAMES[kinds[-1]]}')


def _finish(document: Document, broker_format: Format) -> Trace:
    document.events.sort(key=position)
    # A probe of some other path says nothing of which side the tap stands before.
    calls = (call for call in document.events if isinstance(call, Call))
    channels = sorted(
        {call.channel for call in calls if call.channel is Channel.BROKER or call.path.startswith("/session")}
    )
    coverage = tuple(Coverage(channel, shows_open=broker_format is Format.PAIRED_TAP) for channel in channels)
    formats = [broker_format if channel is Channel.BROKER else Format.COORDINATOR_TAP for channel in channels]
    return document.trace(formats or [broker_format], Clock.EPOCH, coverage=coverage)


def read_compact(document: Document) -> Trace:
    for source, record in _records(document):
        if not is_compact(record):
            document.unread(source)
            continue
        start = _field(document, source, record, "t", _NUMBER)
        method = _field(document, source, record, "m", (str,))
        facts: dict[str, str] = {}
        path = url_facts(_field(document, source, record, "p", (str,)), facts)
        if "error" in record and "s" not in record:
            facts["error"] = as_fact(record["error"])
            end, status, code, delivery = None, None, None, Delivery.UNKNOWN
        else:
            end = start + _field(document, source, record, "ms", _NUMBER)
            status, delivery = _field(document, source, record, "s", (int,)), Delivery.ANSWERED
            code = "" if status < 400 else as_fact(record.get("code")) or None
        if not record.keys() <= _COMPACT_FIELDS[status is None] or (code == "" and record.get("code")):
            document.doubt(source, UNREAD_FIELD)
        if end is None:
            # The failure has no time, but it was written after the line before it.
            end = max(start, position(document.events[-1])) if document.events else start
        document.events.append(
            Call(source, start, end, channel_of(path), method, path, status, code, delivery, facts or NO_FACTS)
        )
    return _finish(document, Format.COMPACT_TAP)


def read_paired(document: Document) -> Trace:
    events = document.events
    waiting: dict[str, int] = {}
    numbers: dict[int, Source] = {}
    arrivals: Counter[tuple[str, str]] = Counter()
    for source, record in _records(document):
        if not is_paired(record) or record["dir"] not in ("req", "res", "err"):
            document.unread(source)
            continue
        if not record.keys() <= _PAIRED_FIELDS[record["dir"]]:
            document.doubt(source, UNREAD_FIELD)
        if (at := epoch_ms(_field(document, source, record, "at", (str,)))) is None:
            raise document.error(source, '"at" should be an ISO time')
        # A restarted tap reuses ids. The newer request takes the id over, and the older one stays open.
        exchange = as_fact(record["id"])
        if record["dir"] == "req":
            waiting[exchange] = len(events)
            if type(record["id"]) is int:
                numbers[record["id"]] = source
            events.append(_request(document, source, record, at, arrivals))
        elif (index := waiting.pop(exchange, None)) is not None and isinstance(request := events[index], Call):
            events[index] = _reply(document, source, record, at, request)
        else:
            document.unread(source, INCOMPLETE)
    document.check_numbers(numbers, min(numbers, default=0))
    return _finish(document, Format.PAIRED_TAP)


def _body(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _request(
    document: Document, source: Source, record: dict[str, Any], at: float, arrivals: Counter[tuple[str, str]]
) -> Call:
    facts: dict[str, str] = {}
    cut: set[str] = set()
    method = _field(document, source, record, "method", (str,))
    path = url_facts(_field(document, source, record, "url", (str,)), facts)
    body_facts(_body(record.get("reqBody")), facts, cut)
    if record.get("rule"):
        facts["rule"] = as_fact(record["rule"])
    arrival = arrivals[method, path]
    arrivals[method, path] += 1
    channel = channel_of(path)
    return Call(source, at, None, channel, method, path, None, None, Delivery.OPEN, facts, frozenset(cut), "", arrival)


def _reply(document: Document, source: Source, record: dict[str, Any], at: float, request: Call) -> Call:
    facts, cut = dict(request.facts), set(request.cut)
    if record["dir"] == "err":
        facts["error"] = as_fact(record.get("error"))
        return request._replace(end=at, delivery=Delivery.UNKNOWN, facts=facts, also=(source,))
    status = _field(document, source, record, "status", (int,))
    body = _body(record.get("body"))
    code = reply_facts(status, body, facts, cut)
    note = as_fact(record.get("note"))
    delivery = Delivery.ANSWERED
    if "DROPPED" in note:
        delivery = Delivery.REPLY_LOST
    elif "by tap" in note or facts.get("rule") in ("refuse", "inject"):
        delivery = Delivery.INJECTED
    elif note:
        document.doubt(source, UNREAD_FIELD)
    return request._replace(
        end=at, status=status, code=code, delivery=delivery, facts=facts, cut=frozenset(cut), also=(source,)
    )
