"""Writes traces in the native format: JSON Lines, a header and then one event a line."""

import json
from typing import Any, TextIO

from quiesce.traces.events import Call, Command, Coverage, Driver, Event, Mark, Message, Sample, Trace, TurnOutcome

FORMAT_NAME = "quiesce-trace"
VERSION = 1
EVENT_TYPES: dict[type, str] = {
    Call: "call",
    Sample: "sample",
    Message: "message",
    Mark: "mark",
    Command: "command",
    TurnOutcome: "turn",
}


def write_native(trace: Trace, stream: TextIO) -> None:
    """Write `trace` so that reading it back gives the same events, apart from their sources."""
    stream.write(as_line(header_record(trace)))
    stream.writelines(as_line(event_record(event)) for event in trace.events)


def as_line(record: dict[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def header_record(trace: Trace) -> dict[str, Any]:
    header = {"type": "header", "format": FORMAT_NAME, "version": VERSION, "clock": trace.clock}
    optional = {
        "run": trace.run,
        "records": [_coverage_record(span) for span in trace.coverage],
        "midHistory": trace.mid_history,
        "driver": "" if trace.driver is Driver.UNKNOWN else trace.driver,
        "incomplete": bool(trace.unjudged),
        "settings": dict(trace.settings),
        "display": dict(trace.display),
    }
    return header | {name: value for name, value in optional.items() if value}


def event_record(event: Event) -> dict[str, Any]:
    record: dict[str, Any] = {"type": EVENT_TYPES[type(event)]}
    defaults = event._field_defaults
    for name, value in zip(event._fields, event, strict=True):
        if name not in ("source", "also") and value is not None and (name not in defaults or value != defaults[name]):
            record[name] = sorted(event.cut) if name == "cut" else dict(event.facts) if name == "facts" else value
    return record


def _coverage_record(span: Coverage) -> dict[str, Any]:
    record: dict[str, Any] = {"channel": span.channel}
    optional = {"owner": span.owner or None, "start": span.start, "end": span.end, "hides": list(span.hides) or None}
    record |= {name: value for name, value in optional.items() if value is not None}
    record |= {"showsOpen": True} if span.shows_open else {}
    return record if span.shows_faults else record | {"showsFaults": False}
