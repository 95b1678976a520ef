"""From paths to traces: files, folders, gzip and standard input, within the limits."""

import gc
import gzip
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from quiesce.traces import limits
from quiesce.traces.detect import reader_for
from quiesce.traces.document import Document
from quiesce.traces.errors import NotATrace, TraceError
from quiesce.traces.events import Format, Mark, Trace

STANDARD_INPUT = "<stdin>"
_CHUNK_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_PROCESS_LOGS = {Format.HARNESS_LOG, Format.SPRING_LOG}


@dataclass(frozen=True, slots=True)
class Reading:
    traces: tuple[Trace, ...]
    skipped: tuple[NotATrace, ...]  # files in a folder that are no trace
    errors: tuple[TraceError, ...]  # unreadable files, files named that are no trace, and folders with no trace


def read_paths(paths: Iterable[str | Path]) -> Reading:
    """Read files, whole folders and "-" for standard input. A file that fails does not stop the others."""
    traces: list[Trace] = []
    skipped: list[NotATrace] = []
    errors: list[TraceError] = []
    outcomes: dict[str, Trace | TraceError] = {}
    for path in map(str, paths):
        is_folder = path != "-" and os.path.isdir(path)
        holds_trace = False
        for file in _files_under(path, errors) if is_folder else [path]:
            identity = file if file == "-" else os.path.realpath(file)
            is_new = identity not in outcomes
            if is_new:
                outcomes[identity] = _attempt(file, is_folder)
            outcome = outcomes[identity]
            if isinstance(outcome, NotATrace) and is_folder:
                skipped += [outcome] if is_new else []
                continue
            holds_trace = True
            if isinstance(outcome, Trace):
                traces += [outcome] if is_new else []
            elif outcome not in errors:
                errors.append(outcome)
        if not holds_trace:
            errors.append(TraceError(path, "this folder holds no trace"))
    return Reading(tuple(traces), tuple(skipped), tuple(errors))


def read_file(path: str | Path) -> Trace:
    """Read one file, gzipped or not, or "-" for standard input."""
    name = STANDARD_INPUT if path == "-" else str(path)
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if path == "-" else open(path, "rb") as stream:
            if stream.peek(2)[:2] == _GZIP_MAGIC:
                data = _read_bytes(gzip.GzipFile(fileobj=stream), name)
            else:
                data = _read_bytes(stream, name, os.fstat(stream.fileno()).st_size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TraceError(name, f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise TraceError(name, f"cannot be read: {error.strerror or error}") from None
    text = data.decode("utf-8", errors="replace")
    del data
    return read_text(text, name)


def read_text(text: str, name: str = "<text>") -> Trace:
    """Read a log that is already in memory. `name` stands for it in messages."""
    # Events hold no cycles, and the collector would walk them all again and again while they pile up.
    collecting = gc.isenabled()
    gc.disable()
    try:
        document = Document(name, text)
        return reader_for(document)(document)
    finally:
        if collecting:
            gc.enable()


def _attempt(file: str, in_folder: bool) -> Trace | TraceError:
    if in_folder and os.path.exists(file) and not os.path.isfile(file):
        return NotATrace(file, "not a regular file")
    try:
        trace = read_file(file)
    except TraceError as error:
        return error.with_traceback(None)
    except MemoryError:
        return TraceError(file, "too large for the memory that this process may use")
    if in_folder and file.endswith(".md") and any(source.text.startswith("```") for source in trace.unused):
        return NotATrace(file, "a document that quotes a log")
    if in_folder and _PROCESS_LOGS.issuperset(trace.formats) and not trace.warnings:
        if all(isinstance(event, Mark) for event in trace.events):
            return NotATrace(file, "a process log with only start-up and shutdown lines")
    return trace


def _files_under(folder: str, errors: list[TraceError]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        errors.append(TraceError(str(error.filename), f"cannot be read: {error.strerror}"))

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules"))
        yield from (os.path.join(parent, name) for name in sorted(files))


def _read_bytes(stream: BinaryIO | BufferedIOBase, name: str, known_size: int = 0) -> bytearray:
    data = bytearray()
    lines = line_start = 0
    while chunk := stream.read(_CHUNK_BYTES):
        if not data and b"\0" in chunk[:512]:
            raise NotATrace(name, "not a trace: it is binary, or text in an encoding other than UTF-8")
        first_break, last_break = chunk.find(b"\n"), chunk.rfind(b"\n")
        if len(data) + (len(chunk) if first_break < 0 else first_break) - line_start > limits.MAX_LINE_BYTES:
            raise TraceError(name, f"the line is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB", lines + 1)
        if last_break >= 0:
            line_start = len(data) + last_break + 1
        lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
        if lines > limits.MAX_LINES:
            raise TraceError(name, f"more lines than the limit of {limits.MAX_LINES:,}")
        if max(known_size, len(data) + len(chunk)) > limits.MAX_FILE_BYTES:
            raise TraceError(name, f"larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB")
        data += chunk
    return data
