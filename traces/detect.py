"""Which reader a text needs, told from its content alone."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from quiesce.traces.document import Document
from quiesce.traces.errors import NotATrace
from quiesce.traces.events import Format, Trace
from quiesce.traces.jsontext import TOO_DEEP, parse, too_deep
from quiesce.traces.native import EVENT_TYPES, FORMAT_NAME
from quiesce.traces.readers import commands, process_log, rig_result, runner_dump, taps
from quiesce.traces.signs import SUMMARY

if TYPE_CHECKING:
    from quiesce.traces.mapping import Entry

Reader = Callable[[Document], Trace]

_TAG = re.compile(r"^\[(?!(?:INFO|WARN|ERROR|DEBUG|DAEMON)\])[\w.:-]{1,60}\](?: |$)")
_MAX_TAGS = 12
_TIME = re.compile(r"\d\d:\d\d:\d\d")
UNKNOWN_FORMAT = "not a trace: no line is in a known log format"
_TIMED_LEASE_LINE = re.compile(
    r"\d\d:\d\d:\d\d\.\d{3} +(?:== .{0,200}(?:jar|durable|trusted)=|.{0,400}?(?:gen=\d|maint .{1,200}: exit=))"
)
_LEDGER_LINE = re.compile(r"\b(?:GET|POST) /(?:runtimes|tool-sessions|executions)[:/]\S{1,400} -> \d{3}\b")


def recognise(file: str, text: str, mapping: Sequence["Entry"] = ()) -> tuple[Document, Reader]:
    """A process runner may put `[name] ` before each line. In prose, several such tags are labels."""
    document = Document(file, text, mapping)
    tags = {
        found[0].strip() if line[0] == "[" and (found := _TAG.match(line)) else ""
        for line in document.lines
        if line.strip()
    }
    if tags != {""} and len(tags) <= _MAX_TAGS:
        untagged = Document(file, "\n".join(_TAG.sub("", line, 1) for line in document.lines), mapping)
        with suppress(NotATrace):
            if (
                (reader := _reader_for(untagged)) is not _prose
                or len(tags) == 1
                or any(map(_TIME.match, untagged.lines))
            ):
                return untagged, reader
    try:
        return document, _reader_for(document)
    except NotATrace:
        if mapping and any(document.maps(source, source.text) for source in document.sources()):
            return document, partial(_prose, format=Format.MAPPED)
        raise


def _prose(document: Document, format: Format | None = None) -> Trace:
    from quiesce.traces.readers import prose  # Most runs need no mapping, nor its library.

    return prose.read(document, format)


def _reader_for(document: Document) -> Reader:
    lines = document.lines
    # These two may begin with another process's log, so their own lines are looked for first.
    if any(runner_dump.SECTION.match(line) for line in lines if line[:4] == "--- "):
        return runner_dump.read
    if any(commands.DRIVER_LINE.search(line) for line in lines if "OPERATOR_RECOVERY " in line):
        return commands.read_driver
    for source in document.sources():
        line = source.text.strip()
        if line[0] == "{" and (reader := _json_lines_reader(line)):
            return reader
        if line[0] in '{"' and rig_result.SIGNATURE.search(line):
            return rig_result.read
        if line[0] not in '{"' and (SUMMARY.search(line) or _TIMED_LEASE_LINE.match(line) or _LEDGER_LINE.search(line)):
            return _prose
        if line == commands.STDERR:
            return commands.read_output
        if line[0] not in '{"' and process_log.OWN_LINE.search(line):
            if any(commands.STDERR in line or "Starting WorkspaceRecoveryCommand" in line for line in lines):
                return commands.read_output
            return _prose if any(map(SUMMARY.search, lines)) else process_log.read
        if line[0] in "{[" and too_deep(line):
            raise NotATrace(document.file, TOO_DEEP, source.line)
    raise NotATrace(document.file, UNKNOWN_FORMAT if any(lines) else "it is empty")


def _json_lines_reader(line: str) -> Reader | None:
    record = parse(line)
    if not isinstance(record, dict):
        return None
    if taps.is_compact(record):
        return taps.read_compact
    if taps.is_paired(record):
        return taps.read_paired
    is_event = record.get("type") in EVENT_TYPES.values() and not record.keys().isdisjoint(
        ("kind", "channel", "verb", "outcome")
    )
    if record.get("format") == FORMAT_NAME or is_event:
        from quiesce.traces.readers import native  # loads pydantic, which no other format needs

        return native.read
    return None
