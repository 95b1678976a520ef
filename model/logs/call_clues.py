"""What the line of a request or an operator's command says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from quiesce.checker import ir
from quiesce.checker.conform.clues import Cast, Emitted, Possible
from quiesce.checker.conform.view import View
from quiesce.checker.stepper import Emission
from quiesce.traces.events import Delivery as Journey

from ..calls import Fault
from ..routes import ENDPOINTS, EXECUTION_STATES, Answer, Channel, Delivery, Route, Watermark
from ..state import Binding, Execution, Session, Turn
from ..values import Audit, BindingState, Capture, Stop

ANY_ANSWER = frozenset(Answer) - {Answer.PENDING}
ANY_WATERMARK = frozenset(Watermark)
HEARD = frozenset({Delivery.DELIVERED, Delivery.WORKER_FAILED})
UNHEARD = frozenset(Delivery) - HEARD
UNFAILING = (Route.PROMPT, Route.EVENTS, Route.LIVE_CANCEL, Route.DETACH)
"""The model loses none of these."""

UNMODELLED_REFUSALS = frozenset(
    """workspace_unavailable runtime_broker_unauthorized runtime_broker_invalid_request runtime_broker_protocol_conflict
    runtime_broker_route_not_found runtime_broker_request_too_large runtime_broker_recovery_failed
    runtime_broker_resource_conflict runtime_broker_runtime_identity_conflict runtime_broker_attestation_conflict
    runtime_session_state_conflict runtime_execution_state_conflict runtime_control_operation_invalid
    hosted_session_closing hosted_mcp_operation_active hosted_hook_recovery_required
    hosted_file_history_recovery_required hosted_tool_profile_conflict""".split()
)
"""Real refusals whose causes the model leaves out. Like a 5xx that it does not know, each counts as a failed call."""

REFUSALS = {
    "Exact Hosted Shell operator recovery is unavailable": Answer.RECOVERY_UNAVAILABLE,
    "Original Runtime generation changed": Answer.RECOVERY_UNAVAILABLE,
    "Local Runtime identity cannot be verified": Answer.IDENTITY_UNVERIFIED,
    "Evidence must be": Answer.EVIDENCE_REFUSED,
    "Operator evidence": Answer.EVIDENCE_REFUSED,
    "Operator recovery fence changed": Answer.FENCE_CHANGED,
    "Recovery remains pending": Answer.RECOVERY_PENDING,
    "Operator stop evidence does not match": Answer.STOP_EVIDENCE_MISMATCH,
}
"""By how the message starts."""
VERBS = {"inspect": Route.OPERATOR_INSPECT, "prepare": Route.OPERATOR_PREPARE, "complete": Route.OPERATOR_COMPLETE}

_SHOWN_BY_CODE = {
    Answer.MANAGED_SESSION_OPEN_FAILED: Fault.STORE_READ,
    Answer.RUNTIME_SESSION_ACQUIRE_FAILED: Fault.WORKER_CALL,
    Answer.RUNTIME_SESSION_RELEASE_FAILED: Fault.WORKER_CALL,
}


def answers_like(status: int | None, code: str | None, cut: bool = False, state: str = "") -> frozenset[Answer]:
    """`code` is None where the log hides it, and `state` is an execution's, where a 200 shows it."""
    if status is None:
        return ANY_ANSWER
    answers = [answer for answer in Answer if answer.status == status]
    if status < 300:
        return frozenset(a for a in answers if a not in EXECUTION_STATES or a.code.startswith(state))
    return frozenset(a for a in answers if not code or (a.code.startswith(code) if cut else a.code == code))


def is_unmodelled_failure(status: int | None, code: str | None, cut: bool) -> bool:
    if status is None or answers_like(status, code, cut):
        return False
    return status >= 500 or any(
        known.startswith(code or "-") if cut else known == code for known in UNMODELLED_REFUSALS
    )


def roles(emission: Emission, view: View) -> Cast:
    sorts = {"session": Session, "turn": Turn, "execution": Execution, "binding": Binding}
    cast = {role: view.entity(sort.__name__, emission[role]) for role, sort in sorts.items()}
    return {role: entity for role, entity in cast.items() if entity is not None}


def spell(route: Route, answer: str) -> str:
    return f"{ENDPOINTS[route].requests[0]} -> {answer}"


@dataclass(frozen=True)
class Request(Emitted):
    route: Route
    text: str
    answers: frozenset[Answer]
    deliveries: frozenset[Delivery]
    shown: frozenset[str]
    """The kinds of fault that the line is evidence of."""
    watermarks: frozenset[Watermark] = ANY_WATERMARK

    def describe(self) -> str:
        return spell(self.route, self.text)

    def fits(self, emission: Emission) -> bool:
        return (
            emission["route"] is self.route
            and emission["answer"] in self.answers
            and emission["delivery"] in self.deliveries
            and emission["watermark"] in self.watermarks
        )

    def cast(self, emission: Emission, after: View) -> Cast | None:
        return roles(emission, after)

    def shows(self, fault: str) -> bool:
        return fault.partition(":")[0] in self.shown

    def concerns(self, step: ir.Step, emissions: Sequence[Possible]) -> bool:
        return any(self.route in emission["route"] for emission in emissions)


@cache
def request(route: Route, journey: Journey, status: int | None, code: str | None, cut: bool, state: str) -> Request:
    said = " ".join(str(part) for part in (status, code or state) if part)
    text = said if journey in (Journey.ANSWERED, Journey.SERVED) else f"{said} ({journey.value})".strip()
    text = text if journey is not Journey.UNSEEN else "(its answer is cut off in the log)"
    answers, silent = answers_like(status, code, cut, state), frozenset({Answer.NONE})
    if ENDPOINTS[route].channel is Channel.HARNESS:
        answers -= {Answer.STORE_FAILED}
    own = [_SHOWN_BY_CODE[answer].value for answer in answers if answer in _SHOWN_BY_CODE and status is not None]
    if not code and route is not Route.LOAD:  # Only a load has a status that means one thing.
        own = []

    def clue(answers: frozenset[Answer], *deliveries: Delivery, shown: bool = True) -> Request:
        kinds = [delivery.value for delivery in deliveries if shown and delivery in UNHEARD]
        return Request(route, text, answers, frozenset(deliveries), frozenset(own + kinds))

    if journey in (Journey.DROPPED, Journey.INJECTED, Journey.HELD):
        return clue(silent, Delivery.LOST_REQUEST)
    if journey is Journey.UNKNOWN or is_unmodelled_failure(status, code, cut):
        return clue(ANY_ANSWER, *UNHEARD)
    if journey in (Journey.REPLY_LOST, Journey.REPLY_HELD):
        return clue(answers, Delivery.LOST_REPLY)
    if journey is Journey.OPEN:
        return clue(ANY_ANSWER, *Delivery)
    if journey is Journey.UNSEEN:
        return clue(answers, *Delivery, shown=False)
    if journey is Journey.SERVED:
        return clue(answers - silent, *Delivery, shown=False)
    return clue(answers, *HEARD)


@dataclass(frozen=True)
class Ran(Emitted):
    """An operator's command ended. Its arguments are not logged, so a refusal may be about any binding."""

    routes: tuple[Route, ...]
    answers: frozenset[Answer]
    text: str
    state: str = ""
    eligible: bool | None = None
    capture: Capture | None = None

    def describe(self) -> str:
        return self.text

    def fits(self, emission: Emission) -> bool:
        return emission["route"] in self.routes and emission["answer"] in self.answers

    def cast(self, emission: Emission, after: View) -> Cast | None:
        b = after.at(Binding, emission["binding"])
        if b is None or self.state not in ("", b.state.value):
            return None
        eligible = b.audit is Audit.NONE and b.stop is Stop.NONE and b.state is not BindingState.RELEASED
        if self.eligible not in (None, eligible):
            return None
        if emission["answer"] is not Answer.COMMAND_DONE:
            return {}
        holder = b.session.workspace.holder
        if self.capture and not (holder and holder.item and holder.item.capture is self.capture):
            return None
        held = {"turn": holder, "execution": holder and holder.item}
        return {"binding": b, **{role: entity for role, entity in held.items() if entity is not None}}

    def concerns(self, step: ir.Step, emissions: Sequence[Possible]) -> bool:
        return any(not emission["route"].isdisjoint(self.routes) for emission in emissions)


def ran(verb: str, succeeded: bool, facts: Mapping[str, str]) -> Ran | None:
    """None for a refusal that the model does not have."""
    refusal = facts.get("refusal", "")
    answers = [answer for start, answer in REFUSALS.items() if not refusal or refusal.startswith(start)]
    if not (answers := [Answer.COMMAND_DONE] if succeeded else answers):
        return None
    routes = (VERBS[verb],) if verb in VERBS else tuple(VERBS.values())
    known = next((start for start in REFUSALS if refusal.startswith(start)), "")
    text = f"{verb or 'a command'} {'succeeds' if succeeded else f'is refused: {known}'.rstrip(': ')}"
    state = facts.get("state", "") if facts.get("state") in BindingState.__members__ else ""
    eligible = {"true": True, "false": False}.get(facts.get("eligibleForPrepare", ""))
    return Ran(routes, frozenset(answers), text, state, eligible, capture_of(facts))


def capture_of(facts: Mapping[str, str]) -> Capture | None:
    if not facts.get("captureStatus"):
        return None
    if facts["captureStatus"] == "complete":
        return Capture.COMPLETE
    return Capture.PRODUCER_LOST if facts.get("captureReason") == "producer_lost" else Capture.STORAGE_FAILED
