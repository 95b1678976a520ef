"""Every fact that is read is compared with the model, or is declared here to have no bearing on it."""

from quiesce.traces.events import Call, Channel, Command, Event, Facts, Mark, Message, Sample, TurnOutcome
from quiesce.traces.events import Delivery as Journey

from ..routes import Answer
from ..values import BindingState
from .call_clues import REFUSALS
from .lines import CAPTURE
from .suspects import is_transport_error
from .vocabulary import Vocabulary

OUTSIDE = "The model has nothing like what this line shows. Judge the line yourself, or extend the model"
UNCOMPARED = "This line has a fact that is not compared with the model. If it says nothing about the run, remove it"

_IDS = """workspace session sessionId harnessSessionId promptId runtimeSessionId executionCallId bindingId holderKey
    recoveryId turnId"""
_RECOVERY = "_meta.qwen.daemon.managedRuntimeRecovery"

_COMPARED = {
    "call": f"""scope.workspaceId runtime.bindingId status.state lastEventId eventEpoch stream op probe
        {CAPTURE}.captureStatus {CAPTURE}.captureReason""",
    "message": "origin cause status code",
    "mark": "accepted count bootId",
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


def left_out(known: Vocabulary, event: Event) -> str:
    """Why an event is not judged whole, or "" if it is."""
    kind = event.kind if isinstance(event, Sample) else _KINDS[type(event)]
    if kind == "counters":
        others = [name for name in event.facts if name not in _COUNTERS]
        if not all(name.endswith("Fails") for name in others):
            return UNCOMPARED
        return OUTSIDE * any(event.facts[name] != "0" for name in others)
    if not event.facts.keys() <= _KNOWN[kind]:
        only = _ONLY.get(kind, {})
        if not event.facts.keys() <= _KNOWN[kind].union(only):
            return UNCOMPARED
        if any(not only[key].startswith(value) for key, value in event.facts.items() if key in only):
            return OUTSIDE
    return OUTSIDE * _is_outside(known, event)


def _is_outside(known: Vocabulary, event: Event) -> bool:
    facts = event.facts
    match event:
        case Call(status=int(status)) if status >= 400 and event.delivery is not Journey.INJECTED:
            return event.channel is not Channel.STORE and _is_unmodelled_refusal(
                known, status, event.code, "code" in event.cut
            )
        case Message():
            # The code of a Turn that the coordinator gave up on says why, and the model has few of those causes.
            return event.kind == "failed-terminally" or _quotes_unmodelled_refusal(known, facts, "status", "code")
        case Command():
            refusal = facts.get("refusal", "")
            unknown = bool(refusal) and not refusal.startswith((*REFUSALS, *_OF_THE_SHELL))
            return unknown or _has_odd_binding(facts) or _has_odd_capture(facts)
        case TurnOutcome(outcome="refused"):
            admit = facts.get("admit", "409")
            return not (admit.isdecimal() and len(admit) == 3 and known.answers_like(int(admit), facts.get("code")))
        case TurnOutcome():
            failure = facts.get("origin") in ("store", "latch") or is_transport_error(facts)
            odd = facts.get("admit", "202") != "202" or _quotes_unmodelled_refusal(
                known, facts, "brokerStatus", "brokerCode"
            )
            return failure or odd
        case Sample(kind="probe") if facts.get("name", "").startswith("nextTurn"):
            return facts.get("code") != "turn.completed"
        case Sample(kind="probe"):
            return (facts.get("status"), facts.get("code", "")) not in _PROBES.get(facts.get("name", ""), ())
        case Sample():
            return (event.kind == "binding" and _has_odd_binding(facts)) or _has_odd_capture(facts)
    return False


def _is_unmodelled_refusal(known: Vocabulary, status: int, code: str | None, cut: bool) -> bool:
    """A 5xx that the model lacks is a call that failed, whatever it did. A 4xx tells of a state."""
    return status < 500 and known.is_unmodelled_failure(status, code, cut)


def _quotes_unmodelled_refusal(known: Vocabulary, facts: Facts, status: str, code: str) -> bool:
    quoted = facts.get(status, "")
    return (
        quoted.isdecimal() and len(quoted) == 3 and _is_unmodelled_refusal(known, int(quoted), facts.get(code), False)
    )


def _has_odd_binding(facts: Facts) -> bool:
    return facts.get("state", BindingState.READY.name) not in BindingState.__members__


def _has_odd_capture(facts: Facts) -> bool:
    status, reason = facts.get("captureStatus", ""), facts.get("captureReason", "")
    return reason not in _REASONS if status in _INCOMPLETE else status not in ("", "complete") or bool(reason)
