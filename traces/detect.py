"""Which reader a text needs, told from its content alone."""

import re
from collections.abc import Callable
from contextlib import suppress

from quiesce.traces.document import Document
from quiesce.traces.errors import NotATrace
from quiesce.traces.events import Trace
from quiesce.traces.jsontext import TOO_DEEP, parse, too_deep
from quiesce.traces.native import EVENT_TYPES, FORMAT_NAME
from quiesce.traces.readers import commands, lease_bracketed, lease_timed, process_log, rig_result, runner_dump, taps
from quiesce.traces.readers.turn_summary import TURN

Reader = Callable[[Document], Trace]

_TAG = re.compile(r"^\[[\w.:-]{1,60}\](?: |$)")
_MAX_TAGS = 12
_LEASE_WORDS = re.compile(r"== .{0,200}(?:jar|durable|trusted)=|.{0,400}?(?:admit=\d|gen=\d|maint .{1,200}: exit=)")


def recognise(file: str, text: str) -> tuple[Document, Reader]:
    """A process runner may put `[name] ` before each line. The lines of a bracketed lease log begin so too."""
    document = Document(file, text)
    tags = {found[0] if (found := _TAG.match(line)) else "" for line in document.lines if line.strip()}
    if tags != {""} and len(tags) <= _MAX_TAGS:
        untagged = Document(file, "\n".join(_TAG.sub("", line, 1) for line in document.lines))
        with suppress(NotATrace):
            reader = _reader_for(untagged)
            if len(tags) == 1 or reader is lease_timed.read or not any(map(TURN.search, document.lines)):
                return untagged, reader
    return document, _reader_for(document)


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
        if (record := lease_timed.RECORD.match(line)) and _LEASE_WORDS.match(record[5] or ""):
            return lease_timed.read
        if (labelled := lease_bracketed.LINE.match(line)) and TURN.search(labelled[2]):
            return lease_bracketed.read
        if line == commands.STDERR:
            return commands.read_output
        if process_log.SPRING_LINE.match(line):
            is_command = any(commands.STDERR in line or "Starting WorkspaceRecoveryCommand" in line for line in lines)
            return commands.read_output if is_command else process_log.read
        if process_log.HARNESS_LINE.match(line) or line.startswith(("qwen serve: ", "qwen serve listening")):
            return process_log.read
        if line[0] in "{[" and too_deep(line):
            raise NotATrace(document.file, TOO_DEEP, source.line)
    raise NotATrace(document.file, "not a trace: no line is in a known log format" if any(lines) else "it is empty")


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
