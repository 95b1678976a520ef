"""What is worth supposing about a log at all: which unseen faults, tools and people could explain one of its lines."""

import re
from collections.abc import Sequence

from quiesce.checker.language import fault_name
from quiesce.traces.events import (
    Call,
    Channel,
    Command,
    Delivery,
    Facts,
    Format,
    Mark,
    Message,
    Sample,
    Trace,
    TurnOutcome,
)

from ..actors import Is
from ..calls import Fault
from ..routes import Answer, Route
from . import wire
from .lines import Line
from .sight import HARNESS_DEATHS, Sight, Unseen

LEASE_FORMATS = {Format.LEASE_TIMED, Format.LEASE_BRACKETED, Format.COMMAND_OUTPUT, Format.RECOVERY_DRIVER}

_TRANSPORT_ERROR = re.compile("fetch failed|socket hang up|TimeoutError|ECONNRESET|ECONNREFUSED")
"""How Node words a request that got no answer."""
_RECOVERY_ROUTES = (wire.load, wire.cancel_takeover, wire.continue_takeover)
_SCRIPTED = HARNESS_DEATHS | {Fault.BROKER_CRASH.value, Fault.OPERATOR_DEATH.value}
"""A rig's driver is the only client, and writes down every cancel and every kill but a worker's."""
_ONLY_RETRIED = frozenset(
    {Fault.CUT_STREAM.value}
    | {fault_name(kind, route) for kind in (Fault.LOST_REQUEST, Fault.TIME_OUT) for route in _RECOVERY_ROUTES}
)
"""They make the coordinator ask again, which only the Harness's requests can show."""
_LOST_REPLIES = frozenset(fault_name(Fault.LOST_REPLY, route) for route in _RECOVERY_ROUTES)
_BEHIND_THE_BROKER = frozenset(
    fault.value
    for fault in (Fault.WORKER_CRASH, Fault.WORKER_CALL, Fault.CLAIM_LAPSE, Fault.BROKER_CRASH, Fault.REBOOT)
)
"""They come to light in a refusal or in a row."""
_ORDINARY_REFUSALS = (Answer.WORKSPACE_BUSY.code, Answer.RUNTIME_SESSION_NOT_READY.code)
_COORDINATOR_STEPS = frozenset({Is.UNLOGGED})


def is_transport_error(facts: Facts) -> bool:
    return facts.get("origin") == "other" and bool(_TRANSPORT_ERROR.search(facts.get("cause", "")))


def base_sight(run: Trace, lines: Sequence[Line]) -> Sight:
    formats = set(run.formats)
    if formats & LEASE_FORMATS:  # A lease rig has no coordinator: its driver prompts the Harness itself.
        files = Unseen.FREELY if any(line.event.facts.get("tools") == "files" for line in lines) else Unseen.NEVER
        excluded = _SCRIPTED | _ONLY_RETRIED | _LOST_REPLIES
        return Sight(excluded=excluded, hasty=_COORDINATOR_STEPS, shell=Unseen.FREELY, files=files)
    calls = [(line.route, line.event) for line in lines if isinstance(line.event, Call)]
    answers = {(route, call.status) for route, call in calls}
    hasty = frozenset(() if (wire.events, 200) in answers else (Is.STREAM_OPENING,))
    if Format.RIG_RESULT in formats:
        return Sight(excluded=_SCRIPTED, hasty=hasty)

    others = [line.event for line in lines if not line.route]
    shell = _shell(calls, others, answers)
    sees_harness = any(call.channel is Channel.HARNESS for _, call in calls)
    excluded = frozenset() if sees_harness else _ONLY_RETRIED
    if Format.NATIVE in formats and any(isinstance(event, Mark) and event.kind == "crash" for event in others):
        excluded |= _SCRIPTED  # A driver that writes down one crash writes down all.
    if any(span.channel is Channel.BROKER for span in run.coverage) and not _shows_trouble(calls, others):
        excluded |= _BEHIND_THE_BROKER
    if shell is Unseen.NEVER and (wire.prompt, 503) not in answers:  # A failed append then leaves the same.
        excluded |= {Fault.WRITER_LOSS.value}
    if not sees_harness and not any(isinstance(event, Sample | Mark | TurnOutcome) for event in others):
        hasty = _COORDINATOR_STEPS | {Is.REACTION}
    clients = Unseen.IF_NEEDED if sees_harness else Unseen.NEVER
    return Sight(excluded=excluded, hasty=hasty, cancels=Unseen.IF_NEEDED, clients=clients, shell=shell)


def _shell(
    calls: Sequence[tuple[Route | None, Call]], others: Sequence[object], answers: set[tuple[Route | None, int | None]]
) -> Unseen:
    """Unless a line names it, a Shell call differs from a file tool only in that it can block a Turn or a load."""
    for route, call in calls:
        if (
            route is wire.control and not call.path.endswith("/control")
        ) or call.code == Answer.WORKSPACE_WRITER_UNPROVEN.code:
            return Unseen.FREELY
    telling = (wire.prepare, 200) in answers and any(
        route in (*_RECOVERY_ROUTES, wire.prompt) and status == 409 for route, status in answers
    )
    for event in others:
        sampled = isinstance(event, Sample) and (event.kind in ("writer", "audit") or event.facts.get("captureStatus"))
        if (
            sampled
            or isinstance(event, Command)
            or (isinstance(event, TurnOutcome) and event.facts.get("tools") == "shell")
        ):
            return Unseen.FREELY
        telling |= isinstance(event, Message) and event.kind == "turn-blocked" and not is_transport_error(event.facts)
        telling |= isinstance(event, TurnOutcome) and event.outcome == "blocked"
    return Unseen.IF_NEEDED if telling else Unseen.NEVER


def _shows_trouble(calls: Sequence[tuple[Route | None, Call]], others: Sequence[object]) -> bool:
    for _, call in calls:
        refused = (call.status or 0) >= 400 and call.code not in _ORDINARY_REFUSALS
        if refused or call.delivery is Delivery.UNSEEN:
            return True
    return any(_is_unhealthy(event) for event in others)


def _is_unhealthy(event: object) -> bool:
    if isinstance(event, Sample):
        odd_row = event.facts.get("state") in ("UNKNOWN", "ABANDONED", "DISPATCHING", "LOST")
        return odd_row or event.kind in ("binding", "worker") or event.facts.get("dispatchGeneration", "0") > "1"
    return isinstance(event, Message | Command) or (
        isinstance(event, TurnOutcome) and event.outcome in ("blocked", "failed")
    )
