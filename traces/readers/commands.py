"""The operator's maintenance command: its own output, and the lines that upstream's integration driver prints of it."""

import re

from quiesce.traces.document import UNREAD_FIELD, Document, epoch_ms
from quiesce.traces.events import Clock, Command, Driver, Event, Format, Sample, Source, Trace
from quiesce.traces.jsontext import as_fact, parse
from quiesce.traces.printed import command_result
from quiesce.traces.readers.process_log import SPRING_LINE, pass_over

STDERR = "----stderr----"
DRIVER_LINE = re.compile(r"(?:^|\s)OPERATOR_RECOVERY (\S+) (prepare|complete) (\{.*)")
_EXCEPTION = re.compile(r'(?:Caused by: |Exception in thread "[^"]*" )[\w.$]+: (.*)')
_DRIVER_FIELDS = {"bindingId", "holderKey", "recoveryId", "state", "escapedWriterLive", "replacementBindingId"}


def read_output(document: Document) -> Trace:
    times: list[float] = []
    result: tuple[Source, str, dict[str, str]] | None = None
    refusal: tuple[Source, str] | None = None
    attested = in_stderr = False
    for source in document.sources():
        text = source.text.strip()
        in_stderr = in_stderr or text == STDERR
        attested = attested or "attestOperatorStop" in text
        if (logged := SPRING_LINE.match(text)) and (time := epoch_ms(logged[1])) is not None:
            times.append(time)
        elif thrown := _EXCEPTION.match(text):
            refusal = source, thrown[1]
        elif not in_stderr and (printed := command_result(text))[0]:
            result = source, *printed
    start, end = min(times, default=None), max(times, default=None)
    if result:
        document.events.append(Command(result[0], start, end, result[1], True, result[2]))
    elif refusal:
        # Only `complete` checks that the worker has stopped; no other refusal tells its verb.
        verb = "complete" if attested else ""
        document.events.append(Command(refusal[0], start, end, verb, False, {"refusal": refusal[1]}))
    used = {event.source.line for event in document.events}
    for source in document.sources():
        if source.line in used:
            continue
        # The last of a chain of exceptions is the refusal. One beside a result, or a second result, is news.
        if _EXCEPTION.match(text := source.text.strip()) and not result:
            document.unused.append(source)
        elif _EXCEPTION.match(text) or command_result(text)[0]:
            document.unread(source)
        else:
            pass_over(document, source)
    clock = Clock.EPOCH if times else Clock.ORDER
    return document.trace([Format.COMMAND_OUTPUT], clock, mid_history=True, driver=Driver.DIRECT)


def read_driver(document: Document) -> Trace:
    for source in document.sources():
        if not (found := DRIVER_LINE.search(source.text)):
            pass_over(document, source)
        elif isinstance(fields := parse(found[3]), dict):
            if not fields.keys() <= _DRIVER_FIELDS:
                document.doubt(source, UNREAD_FIELD)
            document.events += _driver_events(source, found[2], fields)
        elif document.is_last(source):
            document.cut_short(source)
        else:
            raise document.error(source, "the JSON on this line is damaged")
    return document.trace([Format.RECOVERY_DRIVER], Clock.ORDER, mid_history=True, driver=Driver.DIRECT)


def _driver_events(source: Source, verb: str, fields: dict[str, object]) -> list[Event]:
    facts = {key: as_fact(fields[key]) for key in ("bindingId", "holderKey", "recoveryId") if key in fields}
    # Each drill has a binding of its own, and nothing else says which Workspace it is in.
    where = {"workspace": f"of-binding-{facts['bindingId']}"} if "bindingId" in facts else {}
    succeeded = fields.get("state") == ("fenced" if verb == "prepare" else "completed")
    events: list[Event] = [Command(source, None, None, verb, succeeded, facts | where)]
    if isinstance(alive := fields.get("escapedWriterLive"), bool):
        events.append(Sample(source, None, "writer", {"alive": as_fact(alive)} | where))
    if replacement := fields.get("replacementBindingId"):
        events.append(Sample(source, None, "binding", {"bindingId": as_fact(replacement)} | where))
    return events
