"""Healthy recorded runs, each with one fact made false."""

import re
from collections.abc import Iterator
from dataclasses import replace

from quiesce.traces.events import Call, Channel, Command, Delivery, Event, Sample, Trace, TurnOutcome

_OTHER_VALUE = {
    "state": {"SETTLED": "PREPARED", "PREPARED": "SETTLED", "READY": "RELEASED", "RELEASED": "READY", "LOST": "READY"},
    "status": {"COMPLETED": "RUNNING", "CANCELLED": "CANCELLING", "RUNNING": "COMPLETED"},
    "status.state": {"prepared": "settled", "settled": "prepared", "executing": "prepared"},
    "dispatchGeneration": {"0": "1", "1": "2"},
    "terminals": {"1": "2"},
    "count": {"1": "2", "2": "1"},
    "ran": {"true": "false", "false": "true"},
    "attested": {"true": "false", "false": "true"},
    "completed": {"true": "false", "false": "true"},
    "bootChanged": {"true": "false"},
}
_IDS = ("runtimeSessionId", "executionCallId", "bindingId")
RUNS = (
    ("takeover/h9-inflight-db-cancel-result.json", "landed"),
    ("takeover/h8-inflight-drop-continue-reply-result.json", "reported"),
    ("takeover/h8c-continuation-db-cancel-drop-reply-result.json", "candidate"),
    ("taps/core-base-1-broker-tap.jsonl", "landed"),
    ("lease/s3-lease.log", "landed"),
)
_CONTROL = "the number of control calls depends on the build and the tool, and these logs do not show their operation"
LEGAL = {
    "a line is removed: control": _CONTROL,
    "a line is repeated: control": _CONTROL,
    "a line is removed: start (held)": "the proxy never forwarded it, so the owner could as well have died before it",
    "a line is removed: acquire (refused)": "what is left is a Turn that warms, and then needs no tool",
    "a line is repeated: status": "a Harness polls as often as it likes",
    "a line is repeated: warm": "a continuation warms a second time",
    "a watermark is moved down: load": "it is the log's first, so it only tells of a shorter journal",
    "a command ends otherwise: inspect": "it changes nothing, and a shell that is not the service's user's is refused",
}
"""The changes that can leave a run which the real system could have made, each with the reason."""


def _of_call(call: Call) -> Iterator[tuple[str, list[Event]]]:
    route = re.split(r"[:/]", call.path)[-1] if call.method == "POST" or "events" in call.path else "status"
    how = " (held)" if call.delivery is Delivery.HELD else " (refused)" if (call.status or 0) >= 400 else ""
    yield f"a line is removed: {route}{how}", []
    if call.delivery is Delivery.ANSWERED or call.delivery is Delivery.UNSEEN:
        yield f"a line is repeated: {route}", [call, call._replace(start=call.start and call.end)]
    if call.delivery is Delivery.ANSWERED and call.status:
        refused = call._replace(status=409, code="runtime_session_busy", facts={})
        yield "an answer is changed", [refused if call.status < 400 else call._replace(status=200, code="")]
    if "lastEventId" in call.facts and "lastEventId" not in call.cut:
        for move in (-5, 500):
            moved = str(int(call.facts["lastEventId"]) + move)
            yield (
                f"a watermark is moved {'up' if move > 0 else 'down'}: {route}",
                [call._replace(facts={**call.facts, "lastEventId": moved})],
            )


def _of_sample(sample: Sample) -> Iterator[tuple[str, list[Event]]]:
    if sample.kind == "lease":
        holder = "" if sample.facts.get("holderKey") else "f" * 64
        facts = dict.fromkeys(("holderKey", "runtimeSessionId"), holder)
        yield (
            "the lease is held or free",
            [sample._replace(facts={**sample.facts, "bindingId": "", **facts}, cut=frozenset())],
        )
    for key in _IDS:
        if sample.facts.get(key):
            yield "a sample has another id", [sample._replace(facts={**sample.facts, key: "0" * 36}, cut=frozenset())]


def falsifications(run: Trace) -> Iterator[tuple[str, Trace]]:
    """Each with the kind of change. Store requests are left alone: their ledger shows no outcomes."""
    for index, event in enumerate(run.events):
        changes: list[tuple[str, list[Event]]] = []
        if isinstance(event, Call) and event.channel is not Channel.STORE:
            changes += _of_call(event)
        elif isinstance(event, Sample):
            changes += _of_sample(event)
        elif isinstance(event, TurnOutcome):
            changes.append(
                (
                    "a Turn ends otherwise",
                    [event._replace(outcome="failed" if event.outcome == "completed" else "completed")],
                )
            )
        elif isinstance(event, Command) and event.succeeded is not None:
            changes.append((f"a command ends otherwise: {event.verb}", [event._replace(succeeded=not event.succeeded)]))
        if isinstance(event, Sample | Call):
            for key, value in event.facts.items():
                if other := _OTHER_VALUE.get(key, {}).get(value):
                    changes.append(("a sampled value is changed", [event._replace(facts={**event.facts, key: other})]))
        for what, events in changes:
            yield what, replace(run, events=(*run.events[:index], *events, *run.events[index + 1 :]))
