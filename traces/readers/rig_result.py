"""The takeover rig's `*-result.json`: owner A parks a Turn and is killed, and owner B takes it over."""

import re
from collections.abc import Iterator
from dataclasses import replace

from quiesce.traces.bodies import body_facts
from quiesce.traces.document import UNREAD_FIELD, Document
from quiesce.traces.errors import NotATrace
from quiesce.traces.events import Call, Channel, Clock, Coverage, Driver, Event, Format, Mark, Message, Sample, Trace
from quiesce.traces.messages import harness_message
from quiesce.traces.ordering import position
from quiesce.traces.readers import snapshots
from quiesce.traces.readers.ledger import ledger_event, store_call
from quiesce.traces.readers.located import Located, locate
from quiesce.traces.readers.process_log import pass_over
from quiesce.traces.readers.result_fields import check_fields

SIGNATURE = re.compile(r'"(?:beforeCrash|coordinatorToHarnessB|harnessAToBroker|harnessBToBroker)"\s*:')
_SETTLING_MS = 2500  # how long the rig waits after the terminal event
_DISPLAY = ("label", "mode", "fault", "platform", "db")


def read(document: Document) -> Trace:
    result = _result(document)
    events = document.events
    first = _ledger(document, result["harnessAToBroker"], Channel.BROKER, "A")
    to_broker = _ledger(document, result["harnessBToBroker"], Channel.BROKER, "B")
    to_harness = _ledger(document, result["coordinatorToHarnessB"], Channel.HARNESS, "B")
    _restore_bodies(result["brokerAcquireReplies"], to_broker)
    _restore_bodies(result["loadReplies"], to_harness)
    store = list(_store(result["storeLedgerFromFirstCancel"]))

    parked = _last_time(first)
    waited = _end_of_wait(result, parked, to_harness, to_broker, store)
    after = list(snapshots.after_wait(result, waited))
    watched = max(waited, _last_time([*after, *to_broker, *to_harness]))
    store = [
        call._replace(facts={**call.facts, "probe": "true"}) if position(call) > watched else call for call in store
    ]

    events += first
    events += snapshots.before_crash(result["beforeCrash"])
    events += _takeover(result)
    # On equal times an inner call comes first: the Harness calls the Broker and the store while it handles a request.
    events += sorted([*store, *to_broker, *to_harness, *after], key=position)
    events += snapshots.probes(result)
    events += snapshots.at_end(result)
    for entry in result["harnessBStderr"]:
        if message := harness_message(entry.source, entry.source.text, "B"):
            events.append(message._replace(floating=True))
        else:
            pass_over(document, entry.source)

    spans = {
        "harnessAToBroker": Coverage(Channel.BROKER, "A"),
        "harnessBToBroker": Coverage(Channel.BROKER, "B", end=watched),
        "coordinatorToHarnessB": Coverage(Channel.HARNESS, "B", end=watched, hides=("heartbeat", "capabilities")),
    }
    coverage = [replace(span, shows_open=True) for name, span in spans.items() if result[name].value is not None]
    if store:
        coverage.append(Coverage(Channel.STORE, "B", store[0].start, store[-1].end))
    display = {name: result[name].text for name in _DISPLAY if result[name].present}
    document.check_arrivals()
    check_fields(document, result, [*to_broker, *to_harness])
    events[:] = map(_of_the_first_session, events)
    return document.trace(
        [Format.RIG_RESULT], Clock.PROCESS, coverage=tuple(coverage), display=display, driver=Driver.SCRIPT
    )


def _of_the_first_session(event: Event) -> Event:
    """A result is about one Session, and only its probes bring in another."""
    if isinstance(event, Sample):
        own = event.kind in ("turn", "events", "session", "journal", "execution", "executions")
    else:
        own = not isinstance(event, Message) and not (
            isinstance(event, Call) and (event.path == "/session" or event.channel is Channel.STORE)
        )
    return event._replace(facts={"session": "first", **event.facts}) if own else event


def _result(document: Document) -> Located:
    """The result object, with any title above it and any text below it set aside."""
    signed = next(source.line for source in document.sources() if SIGNATURE.search(source.text))
    openings = [
        (len(line) - len(line.lstrip()), -number)
        for number, line in enumerate(document.lines[:signed], 1)
        if line.lstrip().startswith("{")
    ]
    if not openings:
        raise NotATrace(document.file, "it has a rig result's fields, but no JSON object starts above them", signed)
    first_line = -min(openings)[1]  # the last of the least indented
    result, last_line = locate(document, first_line)
    for source in document.sources():
        if not first_line <= source.line <= last_line:
            if SIGNATURE.search(source.text):
                raise document.error(source, "there is more than one JSON value here: give each result its own file")
            document.stray(source, above=source.line < first_line)
    if not isinstance(result.value, dict) or not any(SIGNATURE.match(f'"{name}":') for name in result.names()):
        raise NotATrace(
            document.file, "a rig result is wrapped in other JSON here; give it a file of its own", first_line
        )
    return result


def _ledger(document: Document, entries: Located, channel: Channel, owner: str) -> list[Event]:
    events: list[Event] = []
    for entry in entries:
        if event := ledger_event(entry.source, channel, owner):
            events.append(event)
            if "outcome" in event.facts:
                document.doubt(entry.source, UNREAD_FIELD)
        elif re.match(r"\d+ms [a-z]+ [^/]*$", entry.source.text):
            document.unread(entry.source)
        else:
            raise entry.wrong("a ledger entry: '<t>ms <METHOD> <url> #<n> -> <outcome>'")
    return events


def _store(entries: Located) -> Iterator[Call]:
    for entry in entries:
        if not (call := store_call(entry.source)):
            raise entry.wrong("a store request: '<t>ms <METHOD> <path>'")
        yield call


def _restore_bodies(replies: Located, ledger: list[Event]) -> None:
    """Some drivers keep whole replies beside the ledger, which restores facts that the ledger cut off."""
    bodies = {reply["t"].text: reply for reply in replies}
    for index, call in enumerate(ledger):
        if isinstance(call, Call) and (reply := bodies.get(str(call.end))) and reply["status"].value == call.status:
            whole: dict[str, str] = {}
            if body_facts(reply["body"].text, whole, set()) and reply["body"].text[:40] in call.source.text:
                whole.pop("code", None)
                restored = {key: value for key, value in whole.items() if value.startswith(call.facts.get(key, ""))}
                ledger[index] = call._replace(facts={**call.facts, **restored}, cut=call.cut.difference(restored))


def _last_time(events: list[Event]) -> float:
    return max(map(position, events), default=0)


def _end_of_wait(
    result: Located, parked: float, to_harness: list[Event], to_broker: list[Event], store: list[Call]
) -> float:
    """When the rig took its `after` snapshot. It does not log that, so this is the earliest that it can have been."""
    last_line = max(parked, _last_time([*to_harness, *to_broker]))
    if not result["terminal"].text.startswith("turn."):
        return max(last_line, _last_time([*store]))
    to_terminal = result["msCrashToTerminal"].value
    known = isinstance(to_terminal, int | float) and 0 <= to_terminal < 10**12
    waited = max(parked + to_terminal if known else last_line, _last_time(to_harness)) + _SETTLING_MS
    return waited if result["leaseTimelineAfterTurn"].value else max(waited, last_line)


def _takeover(result: Located) -> Iterator[Mark]:
    crash = result["beforeCrash"].source._replace(text="beforeCrash: owner A is killed after this snapshot")
    yield Mark(crash, None, "crash", "owner", owner="A")
    transition, post = result["counters"]["cancelTransition"], result["cancelPost"]
    early = {"beforeReplacement": "true"}  # The rig cancels before Harness B is up.
    public = re.match(r"public (\d{3})", transition.text)
    if transition.text and not public:
        if not re.fullmatch("[A-Z_]+", transition.text):
            raise transition.wrong("a Turn status, or 'public <HTTP status> -> <Turn status>'")
        accepted = "true" if transition.text == "CANCELLING" else "false"
        yield Mark(transition.source, None, "cancel", "turn", {"via": "sql", "accepted": accepted} | early)
    yield Mark(crash._replace(text="beforeCrash: owner B starts after the kill"), None, "restart", "owner", owner="B")
    if status := post["status"].text or (public[1] if public else ""):
        facts = {"via": "public", "status": status, "accepted": "true" if status.startswith("2") else "false"} | early
        yield Mark((post if post.present else transition).source, None, "cancel", "turn", facts)
