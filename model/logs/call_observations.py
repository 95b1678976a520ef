"""What the line of a request or an operator's command says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from quiesce.checker.language.observing import Emission, Emitted, IdBinding, Possible, Step, View
from quiesce.traces.events import Delivery as Journey

from ..calls import Fault
from ..routes import Answer, Channel, Delivery, Reply, Route, Watermark
from ..state import Binding, Execution, Session, Turn
from ..values import Audit, BindingState, Capture, StopEvidence
from . import wire
from .vocabulary import Vocabulary

ANY_WATERMARK = frozenset(Watermark)
HEARD = frozenset({Delivery.DELIVERED, Delivery.WORKER_FAILED})
UNHEARD = frozenset(Delivery) - HEARD
UNFAILING = (wire.events, wire.detach)
"""The model loses none of these."""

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
VERBS = {"inspect": wire.inspection, "prepare": wire.preparation, "complete": wire.completion}

_SHOWN_BY_CODE: dict[Reply, Fault] = {
    Answer.MANAGED_SESSION_OPEN_FAILED: Fault.STORE_READ,
    Answer.RUNTIME_SESSION_ACQUIRE_FAILED: Fault.WORKER_CALL,
    Answer.RUNTIME_SESSION_RELEASE_FAILED: Fault.WORKER_CALL,
    Answer.RUNTIME_BROKER_RECOVERY_BLOCKED: Fault.WORKER_CALL,
    Answer.WORKER_REFUSED: Fault.WORKER_CALL,
    Answer.WORKER_UNAVAILABLE: Fault.WORKER_CALL,
}


def roles(emission: Emission, view: View) -> IdBinding:
    sorts = {"session": Session, "turn": Turn, "execution": Execution, "binding": Binding}
    binding = {role: view.entity(sort.sort_name, emission[role]) for role, sort in sorts.items()}
    return {role: entity for role, entity in binding.items() if entity is not None}


def spell(route: Route, answer: str) -> str:
    return f"{route.requests[0]} -> {answer}"


@dataclass(frozen=True)
class Request(Emitted):
    route: Route
    text: str
    answers: frozenset[Reply]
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

    def id_binding(self, emission: Emission, after: View) -> IdBinding | None:
        return roles(emission, after)

    def shows(self, fault: str) -> bool:
        return fault.partition(":")[0] in self.shown

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return any(self.route in emission["route"] for emission in emissions)


@cache
def request(
    known: Vocabulary, route: Route, journey: Journey, status: int | None, code: str | None, cut: bool, state: str
) -> Request:
    said = " ".join(str(part) for part in (status, code or state) if part)
    text = said if journey in (Journey.ANSWERED, Journey.SERVED) else f"{said} ({journey.value})".strip()
    text = text if journey is not Journey.UNSEEN else "(its answer is cut off in the log)"
    answers, silent = known.answers_like(status, code, cut, state), frozenset[Reply]({Answer.NONE})
    if route.channel is Channel.HARNESS:
        answers -= {Answer.STORE_FAILED}
    own = [_SHOWN_BY_CODE[answer].value for answer in answers if answer in _SHOWN_BY_CODE and status is not None]
    if not code and route is not wire.load:  # Only a load has a status that means one thing.
        own = []

    def observation(answers: frozenset[Reply], *deliveries: Delivery, shown: bool = True) -> Request:
        kinds = [delivery.value for delivery in deliveries if shown and delivery in UNHEARD]
        return Request(route, text, answers, frozenset(deliveries), frozenset(own + kinds))

    if journey in (Journey.DROPPED, Journey.INJECTED, Journey.HELD):
        return observation(silent, Delivery.LOST_REQUEST)
    if journey is Journey.UNKNOWN or known.is_failed_call(status, code, cut):
        at_worker = [Delivery.WORKER_FAILED] * (answers == {Answer.WORKER_UNAVAILABLE})
        return observation(known.answers, *UNHEARD, *at_worker)
    if journey in (Journey.REPLY_LOST, Journey.REPLY_HELD):
        return observation(answers, Delivery.LOST_REPLY)
    if journey is Journey.OPEN:
        return observation(known.answers, *Delivery)
    if journey is Journey.UNSEEN:
        return observation(answers, *Delivery, shown=False)
    if journey is Journey.SERVED:
        return observation(answers - silent, *Delivery, shown=False)
    if route is wire.warm and answers == {Answer.RUNTIME_PROVISION_FAILED}:  # A provisioner can fail in more ways.
        return observation(answers | silent, *HEARD, Delivery.LOST_REQUEST, shown=False)
    return observation(answers, *HEARD)


@dataclass(frozen=True)
class Ran(Emitted):
    """An operator's command ended. Its arguments are not logged, so a refusal may be about any binding."""

    routes: tuple[Route, ...]
    answers: frozenset[Reply]
    text: str
    state: str = ""
    eligible: bool | None = None
    capture: Capture | None = None

    def describe(self) -> str:
        return self.text

    def fits(self, emission: Emission) -> bool:
        return emission["route"] in self.routes and emission["answer"] in self.answers

    def id_binding(self, emission: Emission, after: View) -> IdBinding | None:
        b = after.at(Binding, emission["binding"])
        if b is None or self.state not in ("", b.state.value):
            return None
        eligible = b.audit is Audit.NONE and b.stop is StopEvidence.NONE and b.state is not BindingState.RELEASED
        if self.eligible not in (None, eligible):
            return None
        if emission["answer"] is not Answer.COMMAND_DONE:
            return {}
        members = (t for t in after.all(Turn) if t.member and t.binding is b)
        holder = next(members, b.session.workspace.holder)
        if self.capture and not (holder and holder.item and holder.item.capture is self.capture):
            return None
        held = {"turn": holder, "execution": holder and holder.item}
        return {"binding": b, **{role: entity for role, entity in held.items() if entity is not None}}

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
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
