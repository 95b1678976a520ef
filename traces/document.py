"""A file's text as clean, numbered lines, and what a reader has made of them so far."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Call, Clock, Event, Format, Source, Trace, Unjudged
from quiesce.traces.signs import OMISSION, PROTOCOL

ISO_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"

_new = tuple.__new__  # a third of the cost of calling a named tuple
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
# A time followed by a level is the log's own. Any other was put there by GitHub Actions or `docker logs -t`.
_ADDED_TIME = rf"(?:{ISO_TIME}(?: |$)(?! *\[?(?:INFO|WARN|ERROR|DEBUG|TRACE|FATAL)\b))?"
_GH_JOB_AND_STEP = r"(?:[^\t]{1,200}\t[^\t]{1,200}\t(?=\d{4}-\d\d-\d\dT))?"
_COMPOSE_SERVICE = r"(?:(?=[\d_.-]*[A-Za-z])\w[\w.-]{0,100} {1,100}\|(?: |$))?"
_PREFIX = re.compile(_GH_JOB_AND_STEP + _ADDED_TIME + _COMPOSE_SERVICE + _ADDED_TIME)
# JavaScript can cut a string inside a surrogate pair, and half a pair cannot be printed.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
FRAME = re.compile(r"\s*(?:##\[(?:group|endgroup|command|debug)\]|::(?:group|endgroup)::|Attaching to [\w., -]+$|```$)")
"""What a CI runner, docker compose or Markdown puts around a log."""
MAX_TITLE_LINES = 8

UNREAD = "No reader knows this line. If it says nothing about the run, remove it"
UNREAD_PART = "Part of this line was not read. If that part says nothing about the run, remove it"
UNREAD_FIELD = "This has a field that no reader knows. If it says nothing about the run, remove it"
CUT = "The log is cut short here. Judge the whole log"
INCOMPLETE = "The log leaves out lines here. Judge a log that has them all, such as one from `quiesce record`"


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
        self.unused: list[Source] = []
        self.unjudged: list[Unjudged] = []
        self._titles = 0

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
        self.unread(source, CUT)

    def doubt(self, source: Source, reason: str) -> None:
        """Of a line that was read, at least in part."""
        self.unjudged.append(Unjudged(source, reason))

    def unread(self, source: Source, reason: str = UNREAD) -> None:
        self.unused.append(source)
        self.doubt(source, INCOMPLETE if reason is UNREAD and OMISSION.search(source.text) else reason)

    def left_over(self, source: Source, gave_events: bool) -> None:
        """Of a line of prose with text that nothing has read."""
        if gave_events:
            self.doubt(source, UNREAD_PART)
        else:
            self.unread(source)

    def foreign(self, source: Source) -> None:
        """A line of some other component. It is noise, unless it speaks of the protocol or of missing lines."""
        if PROTOCOL.search(source.text) or OMISSION.search(source.text):
            self.unread(source)
        else:
            self.unused.append(source)

    def stray(self, source: Source, above: bool) -> None:
        """A line that is no record of the format. Only a title `above` the log, and a frame around it, are noise."""
        self._titles += above
        if (above and self._titles <= MAX_TITLE_LINES) or FRAME.match(source.text):
            self.foreign(source)
        else:
            self.unread(source)

    def check_arrivals(self) -> None:
        """Where a proxy numbers its requests, a number that is skipped is a request with no line."""
        numbered: dict[tuple[str, ...], dict[int, Source]] = defaultdict(dict)
        for call in self.events:
            if isinstance(call, Call) and call.arrival is not None:
                numbered[call.owner, call.channel, call.method, call.path][call.arrival] = call.source
        for calls in numbered.values():
            self.check_numbers(calls, 0)

    def check_numbers(self, lines: dict[int, Source], first: int) -> None:
        for number, source in lines.items():
            if number > first and number - 1 not in lines:
                self.doubt(source, INCOMPLETE)

    def error(self, source: Source, reason: str) -> TraceError:
        return TraceError(self.file, reason, source.line)

    def trace(self, formats: Iterable[Format], clock: Clock, **details: Any) -> Trace:
        return Trace(
            (self.file,),
            tuple(formats),
            tuple(self.events),
            clock,
            unused=tuple(sorted(self.unused)),
            unjudged=tuple(sorted(self.unjudged)),
            **details,
        )
