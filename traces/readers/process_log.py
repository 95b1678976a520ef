"""What a Harness or a Spring server prints. `docker compose logs` mixes the two, so one reader takes both."""

import re
from collections.abc import Iterable
from string import ascii_uppercase

from quiesce.traces.document import ISO_TIME, UNREAD_PART, Document, epoch_ms
from quiesce.traces.events import Call, Channel, Clock, Coverage, Delivery, Format, Mark, Message, Source, Trace
from quiesce.traces.readers.messages import coordinator_message, harness_message
from quiesce.traces.signs import PROTOCOL

HARNESS_LINE = re.compile(rf"\s*({ISO_TIME}) \[[A-Z]+\] \[DAEMON\] (.*)")
SPRING_LINE = re.compile(rf"\s*({ISO_TIME}) +[A-Z]+ +\d+ --- .{{0,300}}? : (.*)")
LISTENING = "qwen serve listening on "
ENDING = re.compile(r"(?:completed|stopped|draining|initialized|resolved|Exception|Error|[.)\]])$")

_REQUEST = re.compile(
    r"((?:\S+ ){0,8}?)route=([A-Z]+) ([^\s?]+)\S* ((?:\S+ ){0,16}?)durationMs=(\d{1,12}) ((?:\S+ ){0,8}?)"
    r"status=(\d{3}) ((?:\S+ ){0,8}?)request completed(.*)"
)
_REQUEST_FIELDS = re.compile(r"(?:(?:sessionId|clientId|runId|pid|trace_id|span_id)=\S+ )*")
_HARNESS_NOISE = re.compile(
    r"qwen serve(?: listening on |: (?:daemon (?:stable )?log |bound to workspace |startup timing: |--[a-z-]+ enabled"
    r"|session reaper started))"
)
_OUR_LOGGER = re.compile(r"\] (?:c(?:om)?\.a(?:libaba)?\.q|[\w.$]*(?:Coordinator|Broker|Runtime|Harness))[\w.$]* +: ")
_SPRING_NOISE = re.compile(
    r"Start(?:ing|ed) \w+(?:Application|Command) |No active profile set|The following \d+ profiles? (?:is|are) active"
    r"|Embedded Runtime Broker listening at "
)
_STACK_FRAME = re.compile(r"\s+(?:at \S|\.\.\. \d+ (?:more|common frames omitted)$)")
_ID_FIELD = re.compile(r"\b(sessionId|clientId)=(\S+)")
_UNLOGGED = ("events", "heartbeat", "health")


def owner_name(index: int) -> str:
    return ascii_uppercase[index] if index < len(ascii_uppercase) else f"#{index + 1}"


def pass_over(document: Document, source: Source) -> None:
    """A line of a process's own log that gave no event. The protocol's components may only say what is known noise."""
    text = source.text.lstrip()
    if spring := SPRING_LINE.match(text):
        ours, known = bool(_OUR_LOGGER.search(text, 0, spring.start(2))), _SPRING_NOISE.match(spring[2])
    elif daemon := HARNESS_LINE.match(text):
        ours = "[INFO]" not in text[: daemon.start(2)] or "route=" in text or bool(PROTOCOL.search(daemon[2]))
        known = None if ours else daemon
    else:
        ours, known = text.startswith("qwen serve"), _HARNESS_NOISE.match(text) or _STACK_FRAME.match(source.text)
    if known:
        document.unused.append(source)
    elif ours:
        document.unread(source)
    else:
        document.foreign(source)


class ProcessLog:
    """Reads lines into `document.events`, and remembers which span of which kind of process they covered."""

    def __init__(self, document: Document, owner: str = "") -> None:
        self._document = document
        self._owner = owner
        self._untimed: list[int] = []
        self._serving = False
        self._listening = False
        self.first_harness_time: float | None = None
        self.last_harness_time: float | None = None
        self.formats: dict[Format, None] = {}

    def read(self, sources: Iterable[Source]) -> None:
        for source in sources:
            if found := HARNESS_LINE.match(source.text):
                used = self._harness_line(source, found[1], found[2])
            elif found := SPRING_LINE.match(source.text):
                used = self._spring_line(source, *found.groups())
            else:
                used = self._untimed_line(source)
            if not used:
                pass_over(self._document, source)

    def coverage(self) -> tuple[Coverage, ...]:
        if self.first_harness_time is None:
            return ()
        return (Coverage(Channel.HARNESS, self._owner, self.first_harness_time, None, _UNLOGGED, shows_faults=False),)

    def _harness_line(self, source: Source, time: str, text: str) -> bool:
        self.formats[Format.HARNESS_LOG] = None
        events = self._document.events
        if (at := epoch_ms(time)) is None:
            raise self._document.error(source, f"{time} is not a time")
        for index in self._untimed:
            if isinstance(message := events[index], Message):
                events[index] = message._replace(at=at)
        self._untimed.clear()
        request = _REQUEST.match(text)
        start = at - int(request[5]) if request else at
        if self.first_harness_time is None:
            self.first_harness_time = start
        self.last_harness_time = at
        if request:
            before, method, path, ids, _, between, status, after, tail = request.groups()
            if tail or not _REQUEST_FIELDS.fullmatch(before + ids + between + after):
                self._document.doubt(source, UNREAD_PART)
            code = "" if status < "400" else None
            facts = dict(_ID_FIELD.findall(ids))
            call = Call(source, start, at, Channel.HARNESS, method, path, int(status), code, Delivery.SERVED, facts)
            events.append(call._replace(owner=self._owner) if self._owner else call)
            return True
        if text.startswith("received SIG"):
            events.append(Mark(source, at, "stop", "harness", owner=self._owner))
            return True
        return False

    def _spring_line(self, source: Source, time: str, text: str) -> bool:
        self.formats[Format.SPRING_LOG] = None
        if (at := epoch_ms(time)) is None:
            raise self._document.error(source, f"{time} is not a time")
        restarted = self._serving and re.match(r"Starting \w+Application ", text)
        self._serving = True
        if restarted:
            self._document.events.append(Mark(source, at, "restart", "service", owner=self._owner))
        elif message := coordinator_message(source, at, text, self._owner):
            self._document.events.append(message)
        else:
            return False
        return True

    def _untimed_line(self, source: Source) -> bool:
        events = self._document.events
        if not source.text.lstrip().startswith("qwen serve"):
            return False
        self.formats[Format.HARNESS_LOG] = None
        if LISTENING in source.text:
            restarted, self._listening = self._listening, True
            if restarted:
                events.append(Mark(source, self.last_harness_time, "restart", "harness", owner=self._owner))
            return restarted
        if message := harness_message(source, self._owner):
            self._untimed.append(len(events))
            events.append(message._replace(after=self.last_harness_time))
            return True
        return False


def read(document: Document) -> Trace:
    document.drop_cut_line(ENDING)
    log = ProcessLog(document)
    log.read(document.sources())
    formats = list(log.formats) or [Format.HARNESS_LOG]
    return document.trace(formats, Clock.EPOCH, coverage=log.coverage(), mid_history=True)
