"""From paths to traces. Whatever may be a run is read, or is an error with its cause."""

import gc
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from quiesce.traces import limits
from quiesce.traces.detect import UNKNOWN_FORMAT, recognise
from quiesce.traces.document import Document
from quiesce.traces.errors import NotATrace, TraceError
from quiesce.traces.events import Format, Mark, Trace
from quiesce.traces.files import File, files_of
from quiesce.traces.mapping_hints import mapping_for
from quiesce.traces.quoting import fragments_of, with_plain_facts
from quiesce.traces.unrecognised import is_binary, quotes_logs, suspicion

if TYPE_CHECKING:
    from quiesce.traces.mapping import Entry

_PROCESS_LOGS = {Format.HARNESS_LOG, Format.SPRING_LOG}


@dataclass(frozen=True, slots=True)
class Reading:
    traces: tuple[Trace, ...]
    skipped: tuple[NotATrace, ...]  # files in a folder or an archive that cannot be a run
    errors: tuple[TraceError, ...]  # whatever else gave no trace, and folders that hold none


def read_paths(
    paths: Iterable[str | Path], ours: Iterable[str | Path] = (), mapping: Sequence["Entry"] = ()
) -> Reading:
    """Read files, folders, archives and "-" for standard input. A file that fails does not stop the others.

    `ours` are the command's own tables and reports, which a folder may hold too.
    """
    outcomes: dict[str, Trace | TraceError] = {}
    own = set(map(os.path.realpath, ours))
    for path in dict.fromkeys(map(str, paths)):
        holds_trace = False
        for file in files_of(path):
            identity = os.path.realpath(file.file if isinstance(file, TraceError) else file.name)
            if isinstance(file, TraceError):
                outcomes[identity] = file
            elif identity in own and not file.named:
                outcomes[identity] = NotATrace(file.name, "this command's own table or output")
            elif identity not in outcomes or (file.named and isinstance(outcomes[identity], NotATrace)):
                outcomes[identity] = _attempt(file, mapping)
            holds_trace |= not isinstance(outcomes[identity], NotATrace)
        if not holds_trace:
            outcomes[path] = TraceError(path, f"this {'folder' if os.path.isdir(path) else 'path'} holds no trace")
    return Reading(
        tuple(each for each in outcomes.values() if isinstance(each, Trace)),
        tuple(each for each in outcomes.values() if isinstance(each, NotATrace)),
        tuple(each for each in outcomes.values() if type(each) is TraceError),
    )


def may_hold_a_run(path: Path) -> bool:
    found = (
        file if isinstance(file, TraceError) else _attempt(file._replace(named=False)) for file in files_of(str(path))
    )
    return not all(isinstance(each, NotATrace) for each in found)


def read_file(path: str | Path) -> Trace:
    """Read one file, gzipped or not, or "-" for standard input."""
    reading = read_paths([path])
    if reading.errors or len(reading.traces) != 1:
        raise next(iter(reading.errors), TraceError(str(path), "it holds more than one trace"))
    return reading.traces[0]


def read_text(text: str, name: str = "<text>", mapping: Sequence["Entry"] = ()) -> Trace:
    """Read a log that is already in memory. `name` stands for it in messages."""
    # Events hold no cycles, and the collector would walk them all again and again while they pile up.
    collecting = gc.isenabled()
    gc.disable()
    try:
        document, reader = recognise(name, text, mapping)
        trace = reader(document)
        return replace(trace, events=tuple(map(with_plain_facts, trace.events)))
    finally:
        if collecting:
            gc.enable()


def _attempt(file: File, mapping: Sequence["Entry"] = ()) -> Trace | TraceError:
    """A `NotATrace` is for a file that may be skipped."""
    if not file.named and quotes_logs(file):
        return NotATrace(file.name, "a report, or a document that may quote a log")
    try:
        _check_limits(file)
        trace = read_text(file.data.decode(errors="replace"), file.name, mapping)
    except NotATrace as error:
        hint, line = _first_unmapped(file) if error.reason == UNKNOWN_FORMAT else ("", error.line)
        if file.named:
            return TraceError(error.file, error.reason + hint, line)
        if sign := suspicion(file) or ("" if file.whole or is_binary(file) else error.reason):
            return TraceError(error.file, error.reason if error.line or not file.whole else sign + hint, line)
        return error.with_traceback(None)
    except TraceError as error:
        return error.with_traceback(None)
    except MemoryError:
        return TraceError(file.name, "too large for the memory that this process may use")
    if not file.named and _PROCESS_LOGS.issuperset(trace.formats) and not trace.unjudged:
        if all(isinstance(event, Mark) for event in trace.events):
            return NotATrace(file.name, "a process log with only start-up and shutdown lines")
    return trace


def _first_unmapped(file: File) -> tuple[str, int | None]:
    """How to map the first line of a file of prose that speaks of the protocol, and its number."""
    if re.match(rb"\s*\[\s*\{", file.data):
        return ". If it is an array of a tap's records, put each on its own line, as `jq -c '.[]'` does", None
    sources = Document(file.name, file.data[: 2**16].decode(errors="replace")).sources()
    prose = (each for each in sources if each.text.lstrip()[0] not in '{"')
    text, line = next(((each.text, each.line) for each in prose if fragments_of(each.text) != "…"), ("", None))
    entry = f"`format = 1` and, for {'this' if line else 'each'} line, something like: {mapping_for(text)}"
    return f". To read it, give --mapping FILE, with {entry}", line


def _check_limits(file: File) -> None:
    data, name = file.data, file.name
    if is_binary(file):
        raise NotATrace(name, "not a trace: it is binary, or text in an encoding other than UTF-8 such as UTF-16")
    if max(data.count(b"\n"), data.count(b"\r")) > limits.MAX_LINES:
        raise NotATrace(name, f"more lines than the limit of {limits.MAX_LINES:,}", limits.MAX_LINES + 1)
    start = 0
    while len(data) - start > limits.MAX_LINE_BYTES:
        if (end := data.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1)) < 0:
            reason = f"the line is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB"
            raise NotATrace(name, reason, data.count(b"\n", 0, start) + 1)
        start = end + 1
    if not file.whole:
        raise NotATrace(name, f"larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB")
