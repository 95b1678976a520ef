"""The native format. It is ours, so the reader is strict: a misspelt field is an error, not a fact unseen."""

import math
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from quiesce.traces.document import Document, epoch_ms
from quiesce.traces.events import (
    NO_FACTS,
    NOTHING_CUT,
    Call,
    Clock,
    Command,
    Coverage,
    Delivery,
    Driver,
    Event,
    Facts,
    Format,
    Mark,
    Message,
    Sample,
    Source,
    Trace,
    TurnOutcome,
)
from quiesce.traces.jsontext import as_fact, object_lines, parse, reject_broken
from quiesce.traces.kinds import ENTITY_FACTS, MARK_SUBJECTS, SAMPLE_FACTS
from quiesce.traces.native import FORMAT_NAME, VERSION, as_line
from quiesce.traces.ordering import position
from quiesce.traces.schema import RECORD

_KNOWN_FACTS = {kind: {*names.split(), *ENTITY_FACTS} for kind, names in SAMPLE_FACTS.items() if names}
_HEADER = as_line({"type": "header", "format": FORMAT_NAME, "version": VERSION}).strip()


def read(document: Document) -> Trace:
    reader = _Reader(document)
    validate = RECORD.validator.validate_json
    for source in object_lines(document):
        try:
            record = validate(source.text)
        except ValidationError as error:
            _reject(document, source, error)
        else:
            reader.add(source, record)
    return reader.finish()


def _reject(document: Document, source: Source, error: ValidationError) -> None:
    record = parse(source.text)
    if not isinstance(record, dict):
        return reject_broken(document, source)
    if record.get("type") == "header" and type(record.get("version")) is int and record["version"] != VERSION:
        reason = f"this is version {record['version']!r:.20} of the trace format; this release reads version {VERSION}"
        raise document.error(source, reason)
    problems = error.errors()
    first = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    field = ".".join(map(str, first["loc"][1 : 3 if first["loc"][1:2] in (("facts",), ("settings",)) else 2])) or "type"
    reason = first["msg"]
    if first["type"] == "string_pattern_mismatch":
        reason = "should be one of " + first["ctx"]["pattern"].strip("^()$").replace("|", ", ")
    elif first["type"] == "extra_forbidden":
        reason = "there is no such field"
    raise document.error(source, f'"{field[:80]}": {reason[:400]}')


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.events: list[Event | None] = []
        self.open_calls: dict[str, int] = {}
        self.header: dict[str, Any] = {}
        self.coverage: list[Coverage] = []

    def add(self, source: Source, record: dict[str, Any]) -> None:
        if record["type"] == "header":
            return self._header(source, record)
        if not self.header:
            raise self.document.error(source, f"a trace must start with its header, such as {_HEADER}")
        event = self._event(source, record)
        if "id" in record:
            if (index := self.open_calls.pop(record["id"], None)) is not None:
                self.events[index] = None
            if record.get("delivery") is Delivery.OPEN:
                self.open_calls[record["id"]] = len(self.events)
        self.events.append(event)

    def finish(self) -> Trace:
        events = self.document.events
        events += filter(None, self.events)
        if math.inf not in map(position, events):
            events.sort(key=position)
        self.document.check_arrivals()
        timed = any(position(event) < math.inf for event in events)
        return self.document.trace(
            [Format.NATIVE],
            self.header.get("clock", Clock.EPOCH if timed else Clock.ORDER),
            coverage=tuple(dict.fromkeys(self.coverage)),
            mid_history=self.header.get("midHistory", False),
            settings=self.header.get("settings", {}),
            display=self.header.get("display", {}),
            driver=self.header.get("driver", Driver.UNKNOWN),
            run=self.header.get("run", ""),
        )

    def _header(self, source: Source, record: dict[str, Any]) -> None:
        if record.pop("incomplete", False):
            self.document.doubt(source, "The log that this was made from was not read whole. Judge that log")
        for span in record.pop("records", ()):
            span = span if isinstance(span, dict) else {"channel": span}
            start, end = self._time(source, span.get("start")), self._time(source, span.get("end"))
            shows = tuple(span.get("hides", ())), span.get("showsFaults", True), span.get("showsOpen", False)
            self.coverage.append(Coverage(span["channel"], span.get("owner", ""), start, end, *shows))
        self.header["display"] = record.pop("display", {}) | self.header.get("display", {})
        self.header["midHistory"] = record.pop("midHistory", False) or self.header.get("midHistory", False)
        settings = self.header.setdefault("settings", {})
        for held, values in ((settings, record.pop("settings", {})), (self.header, record)):
            for name, value in values.items():
                if held.setdefault(name, value) != value:
                    raise self.document.error(source, f'"{name}" differs from an earlier header: one file is one run')

    def _time(self, source: Source, value: float | str | None) -> float | None:
        if not isinstance(value, str):
            return value
        if (time := epoch_ms(value)) is None:
            raise self.document.error(source, f"{value[:40]!r} is neither milliseconds nor an ISO time")
        return time

    def _event(self, source: Source, record: dict[str, Any]) -> Event:
        get, kind = record.get, record["type"]
        facts: Facts = get("facts") or NO_FACTS
        for value in facts.values():
            if type(value) is not str:
                facts = {key: as_fact(value) for key, value in facts.items()}
                break
        cut = frozenset(record["cut"]) if "cut" in record else NOTHING_CUT
        if kind in ("sample", "mark", "message"):
            return self._moment(source, record, facts, cut)
        start, end = self._time(source, get("start")), self._time(source, get("end"))
        if start is not None and end is not None and end < start:
            raise self.document.error(source, '"end" is before "start"')
        if kind == "command":
            return Command(source, start, end, record["verb"], get("succeeded"), facts, cut)
        if kind == "turn":
            return TurnOutcome(source, start, end, record["outcome"], facts, cut, get("whole", True))
        status = get("status")
        if (delivery := get("delivery", Delivery.ANSWERED)) is Delivery.ANSWERED and status is None:
            raise self.document.error(source, 'an answered call needs a "status"; otherwise give its "delivery"')
        code = get("code", "" if status is not None and status < 400 else None)
        request = record["channel"], record["method"], record["path"]
        return Call(source, start, end, *request, status, code, delivery, facts, cut, get("owner", ""), get("arrival"))

    def _moment(self, source: Source, record: dict[str, Any], facts: Facts, cut: frozenset[str]) -> Event:
        get, kind = record.get, record["kind"]
        at = self._time(source, get("at"))
        if record["type"] == "message":
            after = self._time(source, get("after"))
            return Message(source, at, kind, facts, cut, get("owner", ""), get("floating", False), after)
        if record["type"] == "mark":
            if record["subject"] not in MARK_SUBJECTS[kind]:
                raise self.document.error(source, f'the "subject" of {kind} is one of {", ".join(MARK_SUBJECTS[kind])}')
            return Mark(source, at, kind, record["subject"], facts, cut, get("owner", ""))
        if (known := _KNOWN_FACTS.get(kind)) and (unknown := sorted(facts.keys() - known)):
            nearest = get_close_matches(unknown[0][:80], known, n=1) or sorted(known)
            raise self.document.error(
                source, f'a {kind} sample has no fact "{unknown[0][:80]}"; try {", ".join(nearest)}'
            )
        return Sample(source, at, kind, facts, cut, get("waited", False), get("moment", ""))
