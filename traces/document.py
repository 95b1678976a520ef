"""A file's text as clean, numbered lines, and what a reader has made of them so far."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Call, Clock, Event, Format, Source, Trace, Unjudged
from quiesce.traces.signs import OMISSION, PROTOCOL, STEP

if TYPE_CHECKING:
    from quiesce.traces.mapping import Entry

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
MAX_TITLE_LINES, _HEAD = 8, 100
_OWN_TIME, _STAMP = re.compile(rf"\s*({ISO_TIME}) "), re.compile(r'\d\d:\d\d:\d\d\.\d{3}|"t": ?\d{13}')

UNREAD = "No reader knows this line. Say with --mapping what it means, or that it is noise"
UNREAD_PART = "Part of this line was not read. Say with --mapping what that part means, or that it is noise"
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
    def __init__(self, file: str, text: str, mapping: Sequence["Entry"] = ()) -> None:
        text = _SURROGATE.sub(r"\\ufffd", _COLOUR.sub("", text.replace("\ufeff", "").replace("\xa0", " ")))
        raw = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        prefix = _PREFIX.match
        self.file, self.mapping = file, mapping
        self.lines = [
            (line[found.end() :] if line[:1] != "{" and (found := prefix(line)) else line).rstrip(" ") for line in raw
        ]
        self.events: list[Event] = []
        self.unused: list[Source] = []
        self.unjudged: list[Unjudged] = []
        self._titles = 0
        self._drop_copies()

    def _drop_copies(self) -> None:
        """A log that was pasted twice has the same lines with the same times again. They are the same events."""
        lines = self.lines
        timed = next((line for line in lines[:_HEAD] if _STAMP.search(line)), None)
        if timed is None or (copies := lines.count(timed)) < 2:
            return
        at = [index for index, line in enumerate(lines) if line.strip()]
        texts = [lines[index] for index in at]
        length = texts.index(timed, texts.index(timed) + 1) - texts.index(timed)
        if length > 1 and texts[-length * copies :] == texts[-length:] * copies:
            for index in at[-length * (copies - 1) :]:
                lines[index] = ""

    def maps(self, source: Source, text: str) -> bool:
        """Whether the user's mapping matches any of this text."""
        from quiesce.traces.mapping import apply  # Most runs need no mapping, nor its library.

        return bool(self.mapping) and apply(self.mapping, source, text)[1]

    def _mapped(self, source: Source) -> bool:
        """Read a line that no reader knows with the user's mapping, if that reads all of it."""
        if not self.mapping:
            return False
        from quiesce.traces.mapped_events import timed
        from quiesce.traces.mapping import apply

        stamp = _OWN_TIME.match(source.text)
        found, matched, rest = apply(self.mapping, source, source.text[stamp.end() if stamp else 0 :].strip())
        if matched and not rest:
            self.events += (timed(each.event, epoch_ms(stamp[1]) if stamp else None) for each in found)
            self.unused += [source] * (not found)
        return matched and not rest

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

    def doubt(self, source: Source, reason: str, hides_steps: bool = False) -> None:
        """Of a line that was read, at least in part."""
        self.unjudged.append(Unjudged(source, reason, hides_steps or reason is INCOMPLETE))

    def unread_text(self, source: Source, reason: str, text: str) -> None:
        self.unjudged.append(Unjudged(source, reason, bool(STEP.search(text)), text))

    def unread(self, source: Source, reason: str = UNREAD) -> None:
        if reason is UNREAD and self._mapped(source):
            return
        self.unused.append(source)
        if reason is UNREAD and not OMISSION.search(source.text):
            self.unread_text(source, reason, source.text)
        else:
            self.doubt(source, INCOMPLETE if reason is UNREAD else reason)

    def foreign(self, source: Source) -> None:
        """A line of some other component. It is noise, unless it speaks of the protocol or of missing lines."""
        if PROTOCOL.search(source.text) or OMISSION.search(source.text):
            self.unread(source)
        elif not self._mapped(source):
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
        first = next((event for event in self.events if event.end is not None), None)
        if first and clock is Clock.EPOCH and 1e9 <= (first.end or 0) < 1e10:
            self.doubt(first.source, "Its times look like seconds since 1970. Write them in milliseconds", True)
        return Trace(
            (self.file,),
            tuple(formats),
            tuple(self.events),
            clock,
            unused=tuple(sorted(self.unused)),
            unjudged=tuple(sorted(self.unjudged)),
            **details,
        )
