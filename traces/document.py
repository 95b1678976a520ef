"""A file's text as clean, numbered lines, and what a reader has made of them so far."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Clock, Event, Format, Source, Trace

ISO_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"

_new = tuple.__new__  # a third of the cost of calling a named tuple
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
# A time followed by a level is the log's own. Any other was put there by GitHub Actions or `docker logs -t`.
_ADDED_TIME = rf"(?:{ISO_TIME}(?: |$)(?! *\[?(?:INFO|WARN|ERROR|DEBUG|TRACE|FATAL)\b))?"
_GH_JOB_AND_STEP = r"(?:[^\t]{1,200}\t[^\t]{1,200}\t(?=\d{4}-\d\d-\d\dT))?"
_COMPOSE_SERVICE = r"(?:[A-Za-z][\w.-]{0,100} {1,100}\|(?: |$))?"
_PREFIX = re.compile(_GH_JOB_AND_STEP + _ADDED_TIME + _COMPOSE_SERVICE + _ADDED_TIME)
# JavaScript can cut a string inside a surrogate pair, and half a pair cannot be printed.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")


def epoch_ms(iso: str) -> float | None:
    """An ISO time, taken as UTC if it has no offset; `None` if it is no time."""
    try:
        moment = datetime.fromisoformat(iso)
    except ValueError:
        return None
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


class Document:
    def __init__(self, file: str, text: str) -> None:
        text = _SURROGATE.sub(r"\\ufffd", _COLOUR.sub("", text.replace("\ufeff", "").replace("\xa0", " ")))
        raw = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        prefix = _PREFIX.match
        self.file = file
        self.lines = [
            (line[found.end() :] if line[:1] != "{" and (found := prefix(line)) else line).rstrip(" ") for line in raw
        ]
        self.events: list[Event] = []
        self.warnings: list[str] = []
        self.unused: list[Source] = []

    def sources(self) -> Iterator[Source]:
        """The lines that are not blank."""
        file = self.file
        return (_new(Source, (file, number, line)) for number, line in enumerate(self.lines, 1) if line.strip())

    def is_last(self, source: Source) -> bool:
        return not any(self.lines[index].strip() for index in range(source.line, len(self.lines)))

    def drop_cut_line(self, ending: re.Pattern[str]) -> None:
        """Drop a last line that has no newline, unless it ends as this format's lines do."""
        last = self.lines[-1]
        if last.strip() and not ending.search(last[-200:]):
            self.cut_short(Source(self.file, len(self.lines), last))
            self.lines[-1] = ""

    def cut_short(self, source: Source) -> None:
        self.warn(source, "the last line is cut short and was dropped")
        self.unused.append(source)

    def warn(self, source: Source, text: str) -> None:
        self.warnings.append(f"{self.file}:{source.line}: {text}")

    def error(self, source: Source, reason: str) -> TraceError:
        return TraceError(self.file, reason, source.line)

    def trace(self, formats: Iterable[Format], clock: Clock, **details: Any) -> Trace:
        return Trace(
            (self.file,),
            tuple(formats),
            tuple(self.events),
            clock,
            warnings=tuple(self.warnings),
            unused=tuple(sorted(self.unused)),
            **details,
        )
