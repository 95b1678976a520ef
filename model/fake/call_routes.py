"""The envelopes of the routes for executions."""

from ..broker import executions
from ..broker.processes import process_rules
from ..properties import dispatched_only_if_never_sent
from ..routes import EXECUTION_STATES, Answer, Reply, Route
from ..state import Execution, is_uncertain
from ..values import TERMINAL, ExecutionState
from . import bodies, envelope, requests
from .asking import Asking
from .envelope import Refusal, invalid
from .ledger import Json

_PROCESS = ":process"
_NOT_TAKEN = (Answer.RUNTIME_SESSION_NOT_FOUND, Answer.RUNTIME_ADMISSION_CLOSED, Answer.RUNTIME_SESSION_NOT_READY)


def prepare(asking: Asking) -> Json:
    return _about(asking, *_reserve(asking, at_once=False))


def execute(asking: Asking) -> Json:
    """POST /executions is a prepare and a start."""
    e, answer = _reserve(asking, at_once=True)
    return _about(asking, e, answer) if e.state in TERMINAL else _dispatch(asking, e)


def _reserve(asking: Asking, at_once: bool) -> tuple[Execution, Reply]:
    ledger, key = asking.ledger, envelope.text(asking.fields, "idempotencyKey")
    reserved = envelope.reservation(asking.fields | {"runtimeSessionId": asking.runtime_id}, at_once)
    reserved["key"] = key
    if (e := ledger.by_key(key)) is not None:
        if e.state in TERMINAL:
            asking.execution(ledger.id(e))
        if e.turn is not asking.turn or not _is_same_request(ledger.row(e).request, reserved):
            conflict = Refusal(409, "runtime_idempotency_conflict", "The idempotency key is another request's.")
            raise conflict if e.state in TERMINAL else asking.unless_unready(conflict)
    shell = envelope.is_captured(reserved) or envelope.is_provided(reserved["reference"])
    answer = asking.accepted(asking.ask(executions.prepare, asking.turn, e, shell=shell), e)
    if e is None:
        e = ledger.calls_of(asking.turn)[-1]
        ledger.reserve(e, reserved)
    return e, answer


def _is_same_request(first: Json, again: Json) -> bool:
    """A call that a counterexample has left has no digest, and any repeat fits it."""
    return first["digest"] is None or first == again


def start(asking: Asking) -> Json:
    envelope.check_start(asking.fields)
    try:
        e = asking.execution()
        background = envelope.is_background(asking.fields, asking.ledger.row(e).request)
        if background and not process_rules.background_holds:
            raise invalid("This build starts no background process.", "runtime_payload_invalid")
    except Refusal as refusal:
        raise asking.unless_unready(refusal) from None
    if background and e.state is ExecutionState.PREPARED:
        e.background = True
    return _dispatch(asking, e)


def _dispatch(asking: Asking, e: Execution) -> Json:
    answer = asking.ask(executions.start, asking.turn, e)
    if any(change.after is ExecutionState.DISPATCHING for change in asking.outcome.changes):
        _judge_as_replay(asking, e)
    return _about(asking, e, answer)


def _judge_as_replay(asking: Asking, e: Execution) -> None:
    """Under a new key, the same payload in the same Turn, or for the same tool call, is the same side effect."""
    world, own = asking.stage.world, asking.ledger.row(e).request
    for other in Execution:
        if other is not e and other.turn.session is e.turn.session and is_uncertain(other):
            earlier = asking.ledger.row(other).request
            same_call = earlier["reference"]["callId"] == own["reference"]["callId"]
            if (earlier["digest"] == own["digest"] and other.turn is e.turn) or (
                same_call and earlier["digest"] in (None, own["digest"])
            ):
                claim = dispatched_only_if_never_sent(other, ExecutionState.DISPATCHING)
                asking.stage.attempt(world.judge, dispatched_only_if_never_sent, claim)


def status(asking: Asking) -> Json:
    reconcile = envelope.flag(asking.fields, "reconcile", in_query=True)
    if asking.ids["execution"].endswith(_PROCESS):
        return _process(asking)
    e = asking.execution()
    return _about(asking, e, asking.ask(executions.status, asking.turn, e, reconcile=reconcile))


def _process(asking: Asking) -> Json:
    """The row of a background process stays PREPARED until the worker has proved its exit."""
    e = _parent(asking)
    state = Answer.PREPARED if e.process_row else Answer.SETTLED
    if e.process_row:
        asking.check_ready()
    about = bodies.execution(asking.ledger, e, state.code)
    return asking.echo(**about | {"executionCallId": asking.ids["execution"]})


def _parent(asking: Asking) -> Execution:
    e = asking.execution(asking.ids["execution"].removesuffix(_PROCESS))
    return e if asking.ledger.row(e).had_process else asking.execution()


def cancel(asking: Asking) -> Json:
    if asking.ids["execution"].endswith(_PROCESS):
        _parent(asking)
        raise Refusal(409, "runtime_execution_conflict", "The row of a background process cannot be cancelled.")
    e = asking.execution()
    active = e.state not in TERMINAL
    answer = asking.ask(executions.stop, asking.turn, e)
    asking.ledger.row(e).cancel_requested |= active and answer not in _NOT_TAKEN
    return _about(asking, e, answer)


def acknowledge(asking: Asking) -> Json:
    receipt = envelope.member(asking.fields, "receipt")
    try:
        e = asking.execution()
        row = asking.ledger.row(e)
        if receipt.get("executionCallId") != row.id or envelope.is_provided(row.request["reference"]):
            raise Refusal(409, "runtime_execution_conflict", "The receipt is not that of this Shell call.")
    except Refusal as refusal:
        raise asking.unless_unready(refusal) from None
    asking.accepted(asking.ask(executions.acknowledge, asking.turn, e), e)
    if receipt.get("deliveryStatus") in ("committed", "blocked"):
        row.delivery = receipt["deliveryStatus"]
    return asking.echo(executionCallId=row.id, acknowledged=True, status=bodies.status(e, row, Answer.SETTLED.code))


def resolve(asking: Asking) -> Json:
    raise Refusal(501, "runtime_broker_operation_unsupported", "No build resolves an execution by request.")


def _about(asking: Asking, e: Execution, answer: Reply) -> Json:
    try:
        return asking.echo(**bodies.execution(asking.ledger, e, asking.accepted(answer, e).code))
    finally:
        asking.stage.let_tool_finish(e)


def added(route: Route, asking: Asking) -> Json:
    """An extension's route. Each field of its request is taken by its name, as it is or in camel case."""
    given = {}
    for name, values in requests.fields_of(asking.stage.problem.model, route).items():
        key = name if name in asking.fields else envelope.camel_case(name)
        spellings = requests.spellings(values)
        if key in asking.fields and str(asking.fields[key]).lower() not in spellings:
            raise invalid(f"{key} must be one of {', '.join(spellings)}.")
        given[name] = spellings.get(str(asking.fields.get(key)).lower(), requests.default_of(route, name, values))
    named = "turn" in asking.ids or "execution" in asking.ids or "runtimeSessionId" in asking.fields
    e = asking.execution() if "execution" in asking.ids else None
    t = asking.turn if named else asking.ledger.blank_turn(asking.session)
    answer = asking.ask(route, t, e if requests.is_about_a_call(route) else None, **given)
    if e is not None and answer in EXECUTION_STATES:
        return _about(asking, e, answer)
    return asking.echo(**({"state": answer.code} if asking.accepted(answer, e).code else {}))
