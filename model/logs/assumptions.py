"""What is worth supposing about a log at all: which unseen faults, tools and people could explain one of its lines."""

from collections.abc import Sequence
from dataclasses import replace

from quiesce.checker.language import fault_name
from quiesce.traces.events import Call, Channel, Command, Delivery, Driver, Message, Sample, Trace, TurnOutcome

from ..actors import Is
from ..calls import Fault
from ..routes import Answer, Route
from . import wire
from .lines import Line
from .sessions import TAKEOVER_ROUTES
from .visibility import HARNESS_DEATHS, LogVisibility, Unseen

_SCRIPTED = HARNESS_DEATHS | {Fault.SERVICE_CRASH.value, Fault.BROKER_CRASH.value, Fault.OPERATOR_DEATH.value}
_ONLY_RETRIED = frozenset(
    {Fault.CUT_STREAM.value}
    | {fault_name(kind, route) for kind in (Fault.LOST_REQUEST, Fault.TIME_OUT) for route in TAKEOVER_ROUTES}
)
"""They make the coordinator ask again, which only the Harness's requests can show."""
_LOST_REPLIES = frozenset(fault_name(Fault.LOST_REPLY, route) for route in TAKEOVER_ROUTES)
_BEHIND_THE_BROKER = frozenset(
    fault.value
    for fault in (
        Fault.WORKER_CRASH,
        Fault.WORKER_CALL,
        Fault.CLAIM_LAPSE,
        Fault.RESULT_WRITE,
        Fault.SERVICE_CRASH,
        Fault.BROKER_CRASH,
        Fault.REBOOT,
    )
)
"""They come to light in a refusal or in a row."""
_ORDINARY_REFUSALS = (Answer.WORKSPACE_BUSY.code, Answer.RUNTIME_SESSION_NOT_READY.code)


def base_visibility(run: Trace, lines: Sequence[Line]) -> LogVisibility:
    """A fault that only a certain kind of line can tell from another is supposed only beside such a line."""
    base, needless = _by_driver(run, lines), set[str]()
    recorded = {span.channel for span in run.coverage}
    if Channel.BROKER not in recorded and not any(line.kind == "execution" for line in lines):
        needless |= {Fault.CLAIM_LAPSE.value, Fault.RESULT_WRITE.value, fault_name(Fault.LOST_REQUEST, wire.stop)}
    if not any(line.route is wire.load for line in lines):
        needless.add(Fault.SERVICE_CRASH.value)
    if Channel.HARNESS not in recorded or not any(line.route is wire.prompt for line in lines):
        needless.add(fault_name(Fault.LOST_REPLY, wire.prompt))
    return replace(base, excluded=base.excluded | needless)


def _by_driver(run: Trace, lines: Sequence[Line]) -> LogVisibility:
    answers = {(line.route, line.event.status) for line in lines if type(line.event) is Call}
    routes = {route for route, _ in answers if route}
    others = [line for line in lines if not line.route]
    if run.driver is Driver.DIRECT:
        files = Unseen.FREELY if any(line.event.facts.get("tools") == "files" for line in others) else Unseen.NEVER
        # A line that was not read may be the one that tells of a kill.
        excluded = (
            _ONLY_RETRIED
            | _LOST_REPLIES
            | (frozenset() if any(each.hides_steps for each in run.unjudged) else _SCRIPTED)
        )
        clients = Unseen.FREELY if wire.load in routes else Unseen.NEVER
        return LogVisibility(
            excluded=excluded, eager=frozenset({Is.UNLOGGED}), shell=Unseen.FREELY, files=files, clients=clients
        )
    eager = frozenset(() if wire.events in routes else (Is.STREAM_OPENING,))
    if run.driver is Driver.SCRIPT:
        return LogVisibility(excluded=_SCRIPTED, eager=eager, approvals=_approvals(answers))
    shell, sees_harness = _shell(lines, answers), any(line.is_to(Channel.HARNESS) for line in lines)
    excluded = frozenset() if sees_harness else _ONLY_RETRIED
    if any(line.kind == "crash" for line in others):
        excluded |= _SCRIPTED  # A driver that writes down one crash writes down all.
    if any(span.channel is Channel.BROKER for span in run.coverage) and not any(map(is_trouble, lines)):
        excluded |= _BEHIND_THE_BROKER
    if shell is Unseen.NEVER and (wire.prompt, 503) not in answers:  # A failed append then leaves the same.
        excluded |= {Fault.WRITER_LOSS.value}
    if not sees_harness and not others:
        eager = frozenset({Is.UNLOGGED, Is.REACTION})
    clients = Unseen.IF_NEEDED if sees_harness else Unseen.NEVER
    return LogVisibility(
        excluded=excluded,
        eager=eager,
        cancels=Unseen.IF_NEEDED,
        clients=clients,
        approvals=_approvals(answers),
        shell=shell,
    )


def _approvals(answers: set[tuple[Route | None, int | None]]) -> Unseen:
    """An approval shows only by its answer, or by a Turn that a load leaves parked."""
    if any(route is wire.resolve for route, _ in answers):
        return Unseen.FREELY
    return Unseen.IF_NEEDED if (wire.live_cancel, 409) in answers else Unseen.NEVER


def _shell(lines: Sequence[Line], answers: set[tuple[Route | None, int | None]]) -> Unseen:
    """Unless a line names it, a Shell call differs from a file tool only in that it can block a Turn or a load."""
    refused = any(route in (*TAKEOVER_ROUTES, wire.prompt) and status == 409 for route, status in answers)
    telling = refused and (wire.prepare, 200) in answers
    unproven = Answer.WORKSPACE_WRITER_UNPROVEN.code
    for line in lines:
        event, facts = line.event, line.event.facts
        if type(event) is Call:
            publishes = line.route is wire.control and not event.path.endswith("/control")
            if event.code == unproven or publishes or line.route is wire.acknowledge:
                return Unseen.FREELY
        elif line.kind in ("writer", "audit") or isinstance(event, Command) or facts.get("captureStatus"):
            return Unseen.FREELY
        elif facts.get("tools") == "shell" or facts.get("origin") == "capture":
            return Unseen.FREELY
        elif line.kind == "turn-blocked" or (isinstance(event, TurnOutcome) and event.outcome == "blocked"):
            telling |= facts.get("origin") != "transport"
    return Unseen.IF_NEEDED if telling else Unseen.NEVER


def is_trouble(line: Line) -> bool:
    event, facts = line.event, line.event.facts
    if type(event) is Call:
        return (
            (event.status or 0) >= 400 and event.code not in _ORDINARY_REFUSALS
        ) or event.delivery is Delivery.UNSEEN
    if isinstance(event, Sample):
        odd_row = facts.get("state") in ("UNKNOWN", "ABANDONED", "DISPATCHING", "LOST")
        return odd_row or event.kind in ("binding", "worker") or facts.get("dispatchGeneration", "0") > "1"
    return isinstance(event, Message | Command) or getattr(event, "outcome", "") in ("blocked", "failed")
