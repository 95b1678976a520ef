"""What a report may repeat of a log: the protocol's own fields. A line can also hold a prompt or a secret."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from quiesce.traces.bodies import KEPT
from quiesce.traces.events import Call, Command, Delivery, Event, Mark, TurnOutcome
from quiesce.traces.paths import digest, plain_path

_PLAIN = re.compile(r"[\w.:,@~+-]{0,400}", re.ASCII)
"""An id, a number, a state or a code."""
_FREE_TEXT = frozenset({"cause", "error", "outcome", "label", "refusal", "calls", "types", "brokerPath"})
"""The model reads these, and no report shows them."""
_SHOWN = KEPT - {"idempotencyKey"} | frozenset(
    """holderKey bindingId generation state dispatchGeneration hasResult captureStatus captureReason count status
    errorCode retryCount loss stop recoveryId attested completed alive ran writes terminals sequence bootChanged name
    eligibleForPrepare admit stopReason recoveryBlocked brokerStatus brokerCode stream op origin retry""".split()
)
_METHOD = re.compile(r"[A-Z]{1,10}")
_FRAGMENT = re.compile(
    r"\b(?P<method>GET|POST|PUT|PATCH|DELETE) (?P<path>/[^\s?\"'\\;,]*)"
    r"|(?:-> ?|→|\bHTTP |\b(?:admit|status|load|create)=)[1-5]\d\d\b|\bsuppressed=\d{1,6}\b"
    r"|\b(?:(?:hosted|managed|runtime|workspace)_[a-z_]{3,60}|turn_(?:error|complete)|verifiedAt"
    r"|PREPARED|DISPATCHING|EXECUTING|SETTLED|UNKNOWN|ABANDONED|READY|LOST|RELEASING|RELEASED|OPERATOR_RECOVERY"
    r"|RUNNING|CANCELLING|CANCELLED|COMPLETED|FAILED)\b"
    r"|^(?:after|beforeCrash|counters)\.(?:sameExecutionCallId|fsEvents\w*|loads|cancels|continues)"
    r": (?:\d{1,6}|true|false)$"
)
_LABELS = ("label", "mode", "fault", "db", "service jar", "maintenance jar")
_MOST_FRAGMENTS = 12
_SEARCHED_CHARACTERS = 4000


def with_plain_facts(event: Event) -> Event:
    """Text where an id or a code belongs becomes a digest. Equal texts stay equal, so no verdict changes."""
    if isinstance(event, Call) and not (_METHOD.fullmatch(event.method) and _PLAIN.fullmatch(event.code or "")):
        method = event.method if _METHOD.fullmatch(event.method) else digest(event.method)
        event = event._replace(method=method, code=event.code and _plain(event.code))
    if _PLAIN.fullmatch("".join(event.facts.values())):
        return event
    return event._replace(facts={key: text if key in _FREE_TEXT else _plain(text) for key, text in event.facts.items()})


def _plain(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else digest(text)


def fields_of(events: Iterable[Event]) -> str:
    """What was read from a line."""
    return "; ".join(dict.fromkeys(" ".join(filter(None, (*_head(event), *_facts(event)))) for event in events))


def _head(event: Event) -> Iterator[str]:
    if isinstance(event, Call):
        journey = "" if event.delivery in (Delivery.ANSWERED, Delivery.SERVED) else f"({event.delivery})"
        yield from (event.method, plain_path(event.path), "->", str(event.status or ""), event.code or "", journey)
    elif isinstance(event, Command):
        yield from (
            event.verb or "a command",
            {True: "succeeds", False: "is refused", None: "has no end"}[event.succeeded],
        )
    elif isinstance(event, TurnOutcome):
        yield from ("Turn", event.outcome)
    else:
        yield from (event.kind, event.subject if isinstance(event, Mark) else "")


def _facts(event: Event) -> Iterator[str]:
    return (f"{key}={value or 'null'}" for key, value in event.facts.items() if key in _SHOWN)


def fragments_of(text: str) -> str:
    """The routes, statuses, codes and states in text that was not read, with … for all else."""
    parts, reached = [], 0
    for found in list(_FRAGMENT.finditer(text[:_SEARCHED_CHARACTERS]))[:_MOST_FRAGMENTS]:
        parts += ["…"] * bool(text[reached : found.start()].strip())
        parts.append(f"{found['method']} {plain_path(found['path'])}" if found["path"] else found[0])
        reached = found.end()
    return " ".join(parts + ["…"] * bool(text[reached:].strip()))


def plain_labels(display: Mapping[str, str]) -> dict[str, str]:
    """Those of a run's labels that are known, and are plain names."""
    names = {key: PurePath(text).name if key.endswith(" jar") else text for key, text in display.items()}
    return {key: text for key, text in names.items() if key in _LABELS and _PLAIN.fullmatch(text)}
