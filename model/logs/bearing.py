"""Every fact that is read is compared with the model, or is declared here to have no bearing on it."""

from enum import Enum

from quiesce.traces.events import Call, Channel, Command, Facts, Mark, Message, Sample, TurnOutcome
from quiesce.traces.events import Delivery as Journey

from ..routes import Answer, Route
from ..values import BindingState, ExecutionState, RuntimeState, TurnStatus
from . import wire
from .call_observations import REFUSALS, UNFAILING
from .lines import CAPTURE, Line, is_success
from .messages import EXHAUSTED, ROWS
from .vocabulary import Vocabulary

OUTSIDE = "The model has nothing like what this line shows. Judge the line yourself, or extend the model"
UNCOMPARED = "This line has a fact that is not compared with the model. If it says nothing about the run, remove it"

_IDS = """workspace session sessionId harnessSessionId promptId runtimeSessionId executionCallId bindingId holderKey
    recoveryId turnId guessed turnLabel"""
_RECOVERY = "_meta.qwen.daemon.managedRuntimeRecovery"

_COMPARED = {
    "call": f"""scope.workspaceId runtime.bindingId status.state lastEventId eventEpoch stream op probe
        {CAPTURE}.captureStatus {CAPTURE}.captureReason""",
    "message": "origin cause status code wake",
    "mark": "accepted count bootId beforeReplacement",
    "command": "refusal state eligibleForPrepare captureStatus captureReason",
    "outcome": "admit code tools recoveryBlocked brokerPath brokerStatus brokerCode origin cause",
    "execution": "state dispatchGeneration hasResult captureStatus captureReason",
    "executions": "count",
    "turn": "status",
    "binding": "state loss stop",
    "runtime-session": "state",
    "audit": "attested completed",
    "capture": "captureStatus captureReason",
    "registration": "earlierBoot",
    "worker": "alive",
    "writer": "alive",
    "effects": "ran writes calls",
    "events": "types terminals",
    "journal": "sequence",
    "session": "bootChanged",
    "probe": "name status code",
}
_NO_BEARING = {
    # Ids of things that the model lacks; what the calls around this one show too; a tool's own result; a proxy's notes.
    "call": f"""clientId toolCallId idempotencyKey workspaceId checkpointId activationId runtimeBindingId
        bindingGeneration runtime.generation {_RECOVERY}.checkpointId {_RECOVERY}.activationId
        passiveManagedRuntimeRecovery driveRuntimeRecovery {_RECOVERY}.phase turnKind operation.kind operation.action
        retryable status.cancelRequested status.result.executionStatus code kinds rule error outcome""",
    # The model retries for ever and keeps no count, version or generation number.
    "message": "retry delayMs failure",
    "mark": "via status",
    "command": "label generation",
    "outcome": "stopReason",
    "lease": "generation",
    "execution": "toolCallId toolName",
    "turn": "errorCode retryCount submissionAttempted eventEpoch dispatchOwner",
    "binding": "generation version opOwner",
    "audit": "generation attestation",
    "registration": "state pid bootId",
    "journal": "writerGeneration revision",
    "session": "bootId eventEpoch lastEventId",
    "model": "initial withToolResult",
}
_ONLY = {
    "call": dict.fromkeys(("accepted", "ready", "acquired", "released"), "true"),
    "journal": {"state": "ACTIVE"},
}
"""Facts of which the model has one value."""
_KNOWN = {
    kind: frozenset(f"{_IDS} {_COMPARED.get(kind, '')} {_NO_BEARING.get(kind, '')}".split())
    for kind in (*_COMPARED, *_NO_BEARING, "placement")
}
_KINDS: dict[type, str] = {Call: "call", Message: "message", Mark: "mark", Command: "command", TurnOutcome: "outcome"}

_STATES: dict[str, type[Enum]] = {
    "binding": BindingState,
    "execution": ExecutionState,
    "runtime-session": RuntimeState,
    "turn": TurnStatus,
}
_NEVER_REACHED = (BindingState.DRAINING.value,)
"""To the Harness a close is a detach, so no explanation of a log has its drain."""
_INCOMPLETE, _REASONS = ("partial", "unavailable"), ("", "producer_lost", "storage_failed")
_COUNTERS = {
    # The reader holds these against the ledgers.
    *("loads", "continues", "cancels", "replacementStarts"),
    # Guess: no bearing. It is undocumented, and in a healthy run it differs from the ledger.
    "acquires",
    # A failed release has a line of its own in the ledger, and the others are matched from their count.
    *(f"injected.{fault}Fails" for fault in ("status", "release", "terminal", "history")),
}
_PROBES = {
    "history": {("200", "")},
    "undo": {("200", ""), ("409", Answer.WORKSPACE_BUSY.code)},
    "plainLoad": {("200", "")},
    "takeoverLoad": {("200", ""), ("409", Answer.HOSTED_SESSION_ALREADY_ATTACHED.code)},
    "create": {("200", ""), ("201", "")},
}
"""The answers to a driver's own requests that tell of nothing wrong, or that are compared."""
_OF_THE_SHELL = ("Recovery entry is not private to its owner", "Private local Runtime directory is unavailable")
"""Refusals that depend on who runs the command, and not on the state."""
_SELF_EVIDENT = ("open-failed", "load-refused", "turn-failed")
"""The request that they belong to is compared, or the Turn's failure is."""
_GIVING_UP = ("managed_runtime_recovery_blocked", "hosted_harness_generation_mismatch", EXHAUSTED)
_ANSWERED = (Journey.ANSWERED, Journey.SERVED, Journey.REPLY_LOST, Journey.REPLY_HELD)


def left_out(known: Vocabulary, line: Line) -> str:
    """Why a line is not judged whole, or "" if it is."""
    event, facts = line.event, line.event.facts
    kind = event.kind if type(event) is Sample else _KINDS[type(event)]
    if kind == "counters":
        others = [name for name in facts if name not in _COUNTERS]
        if not all(name.endswith("Fails") for name in others):
            return UNCOMPARED
        return OUTSIDE if any(facts[name] != "0" for name in others) else ""
    if not _KNOWN[kind].issuperset(facts):
        only = _ONLY.get(kind, {})
        if not facts.keys() <= _KNOWN[kind].union(only):
            return UNCOMPARED
        if any(not only[key].startswith(value) for key, value in facts.items() if key in only):
            return OUTSIDE
    return OUTSIDE if _is_outside(known, line) else ""


def has_no_step(known: Vocabulary, call: Call, route: Route | None) -> bool:
    """Whether a request to the Harness failed in a way that the model has no step for."""
    if route is wire.create:
        return not is_success(call)
    if route not in (*UNFAILING, wire.prompt, wire.live_cancel, wire.resolve):
        return False
    if call.delivery not in _ANSWERED:
        return route in UNFAILING and not (route is wire.events and call.delivery in (Journey.OPEN, Journey.UNKNOWN))
    if (call.status or 0) // 100 == 4 and call.status not in (404, 409) and route is not wire.resolve:
        return False  # No state of the Harness makes it refuse a sound request in that way.
    if route in (wire.live_cancel, wire.resolve) and not is_success(call) and call.status != 409:
        return True
    return not known.answers_like(call.status, call.code, "code" in call.cut)


def within_the_model(known: Vocabulary, lines: list[Line], unsure: Line | None) -> tuple[list[Line], str]:
    """The lines up to the first that leaves a state which the model lacks or whose Turn is `unsure`, and why."""
    for index, line in enumerate(lines):
        number = line.event.source.line
        if line is unsure:
            return lines[:index], f"line {number} may be either of two Turns'. Use a tap that shows bodies"
        if _is_unmodelled_refusal(known, line):
            return lines[:index], f"line {number} has a refusal whose cause the model leaves out"
    return lines, ""


def _is_unmodelled_refusal(known: Vocabulary, line: Line) -> bool:
    event, facts = line.event, line.event.facts
    if type(event) is Call:
        return (
            bool(event.code)
            and event.delivery is not Journey.INJECTED
            and known.is_unmodelled_refusal(event.status, event.code, "code" in event.cut)
        )
    code = facts.get("brokerCode") or (facts.get("code") if facts.get("origin") == "broker" else None)
    return known.is_unmodelled_refusal(409, code, False)


def _is_outside(known: Vocabulary, line: Line) -> bool:
    event, facts = line.event, line.event.facts
    match event:
        case Call():
            failed = event.channel is Channel.HARNESS and has_no_step(known, event, line.route)
            return failed or _is_unmodelled_refusal(known, line)
        case Message(kind="failed-terminally"):
            return facts.get("code") not in _GIVING_UP
        case Message():
            unexplained = facts.get("origin", "other") == "other" and event.kind not in (*ROWS, *_SELF_EVIDENT)
            return unexplained or _is_unmodelled_refusal(known, line)
        case Command():
            refusal = facts.get("refusal", "")
            unknown = bool(refusal) and not refusal.startswith((*REFUSALS, *_OF_THE_SHELL))
            return unknown or _has_odd_state("binding", facts) or _has_odd_capture(facts)
        case TurnOutcome(outcome="refused"):
            admit = facts.get("admit", "409")
            return not (admit.isdecimal() and len(admit) == 3 and known.answers_like(int(admit), facts.get("code")))
        case TurnOutcome():
            return facts.get("admit", "202") != "202" or _is_unmodelled_refusal(known, line)
        case Sample(kind="probe") if facts.get("name", "").startswith("nextTurn"):
            return facts.get("code") != "turn.completed"
        case Sample(kind="probe"):
            return (facts.get("status"), facts.get("code", "")) not in _PROBES.get(facts.get("name", ""), ())
        case Sample():
            return _has_odd_state(event.kind, facts) or _has_odd_capture(facts)
    return False


def _has_odd_state(kind: str, facts: Facts) -> bool:
    state = facts.get("status" if kind == "turn" else "state")
    return state is not None and kind in _STATES and (state not in _STATES[kind].__members__ or state in _NEVER_REACHED)


def _has_odd_capture(facts: Facts) -> bool:
    status, reason = facts.get("captureStatus", ""), facts.get("captureReason", "")
    return reason not in _REASONS if status in _INCOMPLETE else status not in ("", "complete") or bool(reason)
