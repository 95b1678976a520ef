"""The envelopes of the routes for workers and Runtime Sessions."""

from quiesce.checker.language import emit

from ..broker import mount, provisioning, sessions
from ..broker.adoption import adopt, is_adopted
from ..broker.processes import has_process_row
from ..environment.shell import stop_processes
from ..routes import Answer, Reply
from ..state import Binding, Owner, Turn
from ..values import BindingState, RuntimeState
from . import bodies, envelope
from .asking import Asking
from .envelope import Refusal, invalid
from .ledger import Json

_TURN_KINDS = ("bootstrap", "continuation")


def warm(asking: Asking) -> Json:
    t = asking.ledger.blank_turn(asking.session)
    asking.ledger.bring_forward(asking.broker, t)
    asking.accepted(asking.ask(provisioning.warm, t))
    return asking.echo(ready=True, **bodies.placement(asking.ledger, t.session, t.session.binding))


def acquire(asking: Asking) -> Json:
    fields, ledger = asking.fields, asking.ledger
    if (kind := fields.get("turnKind")) not in _TURN_KINDS:
        raise invalid("turnKind must be bootstrap or continuation.")
    claim = envelope.text(fields, "mountClaimId") if "mountClaimId" in fields else None
    original = _named_binding(asking, "recovery")
    t = asking.turn
    row = ledger.row(t)
    if row.kind not in ("", kind):
        raise Refusal(409, "runtime_session_conflict", "The Runtime Session was acquired with another turnKind.")
    try:
        answer = asking.ask(sessions.acquire, t) if original is None else _recover(asking, t, original)
    finally:
        row.kind = kind if t.runtime is not RuntimeState.NONE else ""
    if answer in (Answer.OK, Answer.WORKSPACE_BUSY) and is_adopted(asking.broker, t):
        row.mount_claims[ledger.id(asking.broker)] = claim
    asking.accepted(answer)
    return asking.echo(acquired=True, **bodies.placement(ledger, t.session, t.binding))


def _named_binding(asking: Asking, prefix: str) -> tuple[str, int] | None:
    fields, names = asking.fields, (f"{prefix}BindingId", f"{prefix}Generation")
    if fields.keys().isdisjoint(names):
        return None
    return envelope.text(fields, names[0]), envelope.generation(fields, names[1])


def _recover(asking: Asking, t: Turn, named: tuple[str, int]) -> Reply:
    b = t.binding
    is_named = b and (asking.ledger.id(b), asking.ledger.row(b).generation) == named
    if not (b and is_named and t.runtime is RuntimeState.READY and b.state is BindingState.READY):
        raise Refusal(409, "workspace_close_identity_unverified", "There is no such READY Runtime Session to recover.")
    return asking.answer_of(asking.stage.await_step(t, lambda: _adopt_without_scan(asking.broker, t, b)))


def _adopt_without_scan(broker: Owner, t: Turn, b: Binding) -> None:
    answer = provisioning.confirm(broker, b, False)
    if answer is Answer.OK and not is_adopted(broker, t):
        adopt(broker, t)
    emit(answer=sessions.claim_again(broker, t) if answer is Answer.OK else answer)


def control(asking: Asking) -> Json:
    if asking.verb == "publisher":
        return _install_publisher(asking)
    operation = envelope.member(asking.fields, "operation")
    bodies.check_operation(operation)
    asking.accepted(asking.ask(sessions.control, asking.turn))
    given, session = asking.stage.script.control_results, asking.ledger.id(asking.session)
    return asking.echo(result=given.pop(0) if given else bodies.operation_result(operation, session))


def _install_publisher(asking: Asking) -> Json:
    if envelope.text(asking.fields, "runtimeSessionId") != asking.runtime_id:
        raise Refusal(409, "runtime_session_conflict", "The path and the body name different Runtime Sessions.")
    envelope.member(asking.fields, "publisher")
    asking.accepted(asking.ask(sessions.control, asking.turn))
    return asking.echo(installed=True, bindingGeneration=bodies.generation(asking.ledger, asking.turn.binding))


def release(asking: Asking) -> Json:
    drain, named = envelope.flag(asking.fields, "drain", False), _named_binding(asking, "cleanup")
    t = asking.turn
    answer = asking.ask(sessions.release, t, cleanup=named is not None)
    if drain and answer is Answer.RUNTIME_SESSION_HELD:
        asking.stage.attempt(stop_processes, t)
        answer = asking.ask(sessions.release, t, cleanup=named is not None)
        answer = Answer.RUNTIME_SESSION_BUSY if answer is Answer.RUNTIME_SESSION_HELD else answer
    return asking.echo(released=asking.accepted(answer) is not Answer.NOT_RELEASED)


def release_mount(asking: Asking) -> Json:
    claim, t = envelope.text(asking.fields, "mountClaimId"), asking.turn
    latest = asking.ledger.row(t).mount_claims.get(asking.ledger.id(asking.broker), claim)
    asking.accepted(asking.ask(mount.release_mount, t, superseded=claim != latest))
    return asking.echo(mountReleased=True)


def capabilities(asking: Asking) -> Json:
    envelope.only(asking.fields, envelope.COMMON)
    return asking.echo(scope=bodies.scope(asking.ledger, asking.session))


def authorize_lifecycle(asking: Asking) -> Json:
    return asking.echo(runtimeSessionId=asking.runtime_id, authorized=True)


def active_holds(asking: Asking) -> Json:
    held = [asking.ledger.id(t) for t in Turn if t.session is asking.session and has_process_row(t)]
    return asking.echo(heldRuntimeSessionIds=held)
