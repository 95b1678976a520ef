"""What a Harness or a Spring server prints. `docker compose logs` mixes the two, so one reader takes both."""

import re
from collections.abc import Iterable
from string import ascii_uppercase

from quiesce.traces.document import ISO_TIME, UNREAD_FIELD, Document, epoch_ms
from quiesce.traces.events import Call, Channel, Clock, Coverage, Delivery, Event, Format, Mark, Message, Source, Trace
from quiesce.traces.messages import COORDINATOR, coordinator_message, harness_message
from quiesce.traces.signs import PROTOCOL

HARNESS_LINE = re.compile(
    rf"\s*(?:({ISO_TIME}) |[\d:.TZ-]{{1,30}} )?(?:(?:\[[A-Z]+\] )?\[DAEMON\] |(?=route=[A-Z]+ /))(.*)"
)
SPRING_LINE = re.compile(rf"\s*({ISO_TIME}) +[A-Z]+ +\d+ --- .{{0,300}}? : (.*)")
OWN_LINE = re.compile(
    f"^{HARNESS_LINE.pattern}|^{SPRING_LINE.pattern}|^qwen serve(?:: | listening)|{COORDINATOR.pattern}"
)
LISTENING = "qwen serve listening on "
ENDING = re.compile(r"(?:completed|stopped|draining|initialized|resolved|Exception|Error|[.)\]])$")

_REQUEST = re.compile(
    r"((?:\S+ ){0,8}?)route=([A-Z]+) ([^\s?]+)\S* ((?:\S+ ){0,16}?)durationMs=(\d{1,12}) ((?:\S+ ){0,8}?)"
    r"status=(\d{3}) ((?:\S+ ){0,8}?)request completed(.*)"
)
_REQUEST_FIELDS = re.compile(r"(?:(?:sessionId|clientId|code|reason|runId|pid|trace_id|span_id)=\S+ )*")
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
_EXCEPTION = re.compile(r"(?:Caused by: )?[\w.$]{1,300}(?:Exception|Failure|Error)\b")
_ID_FIELD = re.compile(r"\b(sessionId|clientId|code)=(\S+)")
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
        self._document, self._events, self._owner = document, document.events, owner
        self._untimed: list[int] = []
        self._serving = self._listening = self._logs_requests = self._diagnosed = False
        self._times: list[float | None] = []
        """When the Harness's first line began, and when its latest ended."""
        self.formats: dict[Format, None] = {}

    def read(self, sources: Iterable[Source]) -> None:
        said = None
        for source in sources:
            if found := HARNESS_LINE.match(source.text):
                event = self._harness_line(source, self._time(source, found[1]), found[2])
            elif source.text.lstrip().startswith("qwen serve"):
                event = self._diagnostic(source)
            elif (found := SPRING_LINE.match(source.text)) or COORDINATOR.search(source.text):
                event = self._spring_line(source, self._time(source, found[1] if found else None))
            elif isinstance(said, Message) and _EXCEPTION.match(source.text):  # It belongs to the line before.
                self._document.unused.append(source)
                continue
            else:
                event = None
            if said := event:
                self._events.append(event)
            else:
                pass_over(self._document, source)

    def coverage(self) -> tuple[Coverage, ...]:
        """Diagnostics with no request at all have been picked out of a longer log."""
        if not self._times or (self._diagnosed and not self._logs_requests):
            return ()
        return (Coverage(Channel.HARNESS, self._owner, self._times[0], None, _UNLOGGED, shows_faults=False),)

    def _time(self, source: Source, text: str | None) -> float | None:
        if text and epoch_ms(text) is None:
            raise self._document.error(source, f"{text} is not a time")
        return epoch_ms(text) if text else None

    def _harness_line(self, source: Source, at: float | None, text: str) -> Event | None:
        self.formats[Format.HARNESS_LOG] = None
        for index in self._untimed:
            self._events[index] = self._events[index]._replace(at=at)  # type: ignore[call-arg]
        self._untimed.clear()
        request = _REQUEST.match(text)
        start = at - int(request[5]) if request and at is not None else at
        self._times = [(self._times or [start])[0], at]
        if not request:
            return Mark(source, at, "stop", "harness", owner=self._owner) if text.startswith("received SIG") else None
        before, method, path, ids, _, between, status, after, tail = request.groups()
        fields, self._logs_requests = before + ids + between + after, True
        if tail or not _REQUEST_FIELDS.fullmatch(fields):
            self._document.doubt(source, UNREAD_FIELD)
        facts = dict(_ID_FIELD.findall(fields))
        self._listening |= path.startswith("/session")  # The log may have begun after the line that says so.
        answer = int(status), facts.pop("code", "" if status < "400" else None), Delivery.SERVED
        return Call(source, start, at, Channel.HARNESS, method, path, *answer, facts, owner=self._owner)

    def _spring_line(self, source: Source, at: float | None) -> Event | None:
        self.formats[Format.SPRING_LOG] = None
        restarted, self._serving = self._serving and re.search(r" : Starting \w+Application ", source.text), True
        if restarted:
            return Mark(source, at, "restart", "service", owner=self._owner)
        return coordinator_message(source, at, self._owner)

    def _diagnostic(self, source: Source) -> Event | None:
        self.formats[Format.HARNESS_LOG] = None
        latest = self._times[-1] if self._times else None
        if LISTENING in source.text:
            restarted, self._listening = self._listening, True
            return Mark(source, latest, "restart", "harness", owner=self._owner) if restarted else None
        if message := harness_message(source, source.text, self._owner):
            self._untimed.append(len(self._events))
            self._diagnosed = True
        return message and message._replace(after=latest)


def read(document: Document) -> Trace:
    document.drop_cut_line(ENDING)
    log = ProcessLog(document)
    log.read(document.sources())
    clock = Clock.EPOCH if any(event.end is not None for event in document.events) or log.coverage() else Clock.ORDER
    return document.trace(list(log.formats) or [Format.HARNESS_LOG], clock, coverage=log.coverage(), mid_history=True)
