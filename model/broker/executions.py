"""The Broker's routes for executions. Each is one transaction, and returns the answer."""

from quiesce.checker.language import because, new

from ..routes import Answer, Channel, Reply, route
from ..rules import rules
from ..state import Execution, Owner, Turn, is_uncertain
from ..values import SENT, TERMINAL, UNSENT, BindingState, ExecutionState, Late, Loss, WorkerCall
from .adoption import check_adopted, is_adopted
from .bindings import can_observe, drop_claim, mark_lost


def settle(e: Execution) -> None:
    e.state = ExecutionState.SETTLED
    e.claim = None
    e.call = WorkerCall.NONE
    e.cancel_requested = False


def mark_unknown(e: Execution) -> None:
    e.state = ExecutionState.UNKNOWN
    drop_claim(e)


def claim_dispatch(broker: Owner, e: Execution) -> None:
    e.state = ExecutionState.DISPATCHING
    e.claim = broker
    e.generation += 1


def state_of(e: Execution) -> Reply:
    if e.state is ExecutionState.PREPARED:
        return Answer.PREPARED
    if e.state in (ExecutionState.DISPATCHING, ExecutionState.EXECUTING):
        return Answer.EXECUTING
    if e.state is ExecutionState.CANCEL_REQUESTED:
        return Answer.CANCEL_REQUESTED
    if e.state is ExecutionState.SETTLED:
        return Answer.SETTLED
    if e.state is ExecutionState.UNKNOWN:
        return Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN
    return Answer.RUNTIME_BROKER_EXECUTION_ABANDONED


def ask_worker_about_executions(t: Turn) -> None:
    """The adoption scan. Only the answer "settled" is stored."""
    for e in Execution:
        if e.turn is t and e.state not in TERMINAL and e.call is WorkerCall.DONE:
            settle(e)


@route(Channel.BROKER, "POST /executions:prepare", names_new_call=True)
def prepare(broker: Owner, t: Turn, shell: bool) -> Reply:
    answer = check_adopted(broker, t)
    if answer is not Answer.OK:
        return answer
    if t.prepared is None:
        t.prepared = new(Execution, turn=t, shell=shell)
    return Answer.PREPARED


@route(Channel.BROKER, "POST /executions/{execution}:start", late=Late.START)
def start(broker: Owner, e: Execution) -> Reply:
    answer = check_adopted(broker, e.turn)
    if answer is not Answer.OK:
        return answer
    if e.claim is None and e.state in UNSENT:
        claim_dispatch(broker, e)
    elif is_uncertain(e) and e.state not in TERMINAL:
        because("the call may have reached the worker under a claim that has lapsed, so it is never dispatched again")
        mark_unknown(e)
    return state_of(e)


@route(Channel.BROKER, "GET /executions/{execution}")
def status(broker: Owner, e: Execution, reconcile: bool = False) -> Reply:
    if e.state in TERMINAL:
        return state_of(e)
    if is_adopted(broker, e.turn) or not rules.status_without_adoption:
        answer = check_adopted(broker, e.turn)
        if answer is not Answer.OK:
            return answer
    b = e.turn.binding
    if e.state is ExecutionState.UNKNOWN and reconcile and b is not None:
        if b.state is BindingState.READY and not b.worker_alive and can_observe(broker, b):
            because("the worker is dead, and its record of the call died with it")
            mark_lost(b, Loss.PROCESS_EXIT)
            return Answer.RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE
        if e.call is WorkerCall.DONE:
            settle(e)
    if e.state is ExecutionState.UNKNOWN:
        because("the execution is UNKNOWN, and only the original worker's answer can settle it")
    return state_of(e)


@route(Channel.BROKER, "POST /executions/{execution}:cancel")
def stop(broker: Owner, e: Execution) -> Reply:
    if e.state in TERMINAL:
        return state_of(e)
    if is_adopted(broker, e.turn) or not rules.cancel_without_adoption:
        answer = check_adopted(broker, e.turn)
        if answer is not Answer.OK:
            return answer
    if e.state in UNSENT and e.claim is None:
        settle(e)
    elif e.state in UNSENT:
        e.cancel_requested = True
    elif e.state in SENT and e.claim is not None:
        e.state = ExecutionState.CANCEL_REQUESTED
    else:  # Guess: a dead Broker's claim has lapsed by the time that a takeover gets here.
        because("the call was sent under a claim that has lapsed, so nobody can store its result")
        mark_unknown(e)
    return state_of(e)
