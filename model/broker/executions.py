"""The Broker's routes for executions. Each is one transaction, and returns the answer."""

from quiesce.checker.language import Settings, because, new, require, rule

from ..routes import Answer, Channel, Reply, WorkerFailure, route
from ..rules import BROKER, PROPOSED, READ, cited, rules
from ..state import Execution, Owner, Turn, holds_lease
from ..values import RUNNING, SENT, STOPPABLE, TERMINAL, ExecutionState, Late, Stop, WorkerCall
from .adoption import check_adopted, is_admission_closed, is_adopted
from .bindings import finds_worker_dead
from .claims import lose_result, mark_unknown, settle, take_claim
from .processes import open_process_row, process_rules


class ExecutionRules(Settings):
    unknown_outlives_admission: bool = rule(
        False,
        BROKER,
        cited(READ, "#13060"),
        "An UNKNOWN call is still answered as unknown when its worker cannot be asked, or its binding is closed.",
    )
    lapsed_cancel_reaches_worker: bool = rule(
        True,
        BROKER,
        cited(READ, "#12438"),
        "A cancel goes to the worker while this Broker awaits the call, claim or no.",
    )
    status_asks_about_foreign_dispatch: bool = rule(
        False,
        BROKER,
        cited(READ, "revision 34f4de07 only"),
        "Plain status asks the worker about a call that another Broker sent, and stores a finished result.",
    )
    cancel_reaches_unknown_call: bool = rule(
        False, BROKER, PROPOSED, "A cancel goes to the worker for any call that was sent, whatever became of its claim."
    )


execution_rules = ExecutionRules()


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


def check_ready(broker: Owner, e: Execution, reconcile: bool) -> Reply:
    answer = check_adopted(broker, e.turn)
    closed = answer is Answer.RUNTIME_ADMISSION_CLOSED and e.state is ExecutionState.UNKNOWN
    if closed and execution_rules.unknown_outlives_admission:
        return Answer.RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE if reconcile else Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN
    return answer


def observe(broker: Owner, e: Execution, reconcile: bool, worker_fails: bool) -> Reply:
    """The answer about a call. The worker is asked about an UNKNOWN one if it is a Shell call, or on request."""
    if e.state is not ExecutionState.UNKNOWN:
        return state_of(e)
    if is_adopted(broker, e.turn) and (e.shell or reconcile):
        own_error = reconcile or not execution_rules.unknown_outlives_admission
        dead = finds_worker_dead(e.turn.binding)
        if own_error and (dead or worker_fails):
            return Answer.RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE if dead else Answer.WORKER_UNAVAILABLE
        if e.call is WorkerCall.DONE and not worker_fails:
            settle(e)
            return Answer.SETTLED
        if e.call in RUNNING and not worker_fails:
            because("the worker says that it is still running, and the row stays UNKNOWN")
            return Answer.CANCEL_REQUESTED if e.stop is Stop.TOLD else Answer.EXECUTING
    because("the execution is UNKNOWN, and only the original worker's answer can settle it")
    return Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN


def ask_worker_about_executions(t: Turn) -> None:
    """The adoption scan. Only the answer "settled" is stored, even under another's live claim."""
    for e in Execution:
        if e.turn is t and e.state not in TERMINAL and e.call is WorkerCall.DONE:
            settle(e)


def is_unsent_and_idle(broker: Owner, e: Execution) -> bool:
    idle = e.dispatcher is None and (not e.claimed or e.claimant is broker)
    retaken = e.state is ExecutionState.DISPATCHING and idle and rules.unsent_claim_granted_again
    return e.state is ExecutionState.PREPARED or retaken


def must_not_start(e: Execution) -> bool:
    return e.stop is not Stop.NONE or not holds_lease(e.turn) or e.turn.session.revoked


def fence_lapsed_call(broker: Owner, e: Execution) -> None:
    if e.state in SENT and not e.claimed and e.dispatcher is not broker:
        because("the call was sent under a claim that has lapsed, so it is never dispatched again")
        mark_unknown(e)


@route(Channel.BROKER, "POST /executions:prepare", names_new_call=True)
def prepare(broker: Owner, t: Turn, shell: bool, background: bool = False) -> Reply:
    """A repeat is answered with the row's present state."""
    require(not background or (shell and process_rules.background_holds), "there is no such tool")
    e = t.prepared
    if e is not None and e.state in TERMINAL:
        return state_of(e)
    answer = check_adopted(broker, t)
    if answer is not Answer.OK:
        return answer
    if e is not None:
        return state_of(e)
    closed = is_admission_closed(t.session)
    if closed:
        return Answer.RUNTIME_ADMISSION_CLOSED
    t.prepared = new(Execution, turn=t, shell=shell, background=background)
    return Answer.PREPARED


@route(Channel.BROKER, "POST /executions/{execution}:start", late=Late.START)
def start(broker: Owner, e: Execution) -> Reply:
    answer = check_ready(broker, e, False)
    if answer is not Answer.OK:
        return answer
    if not is_unsent_and_idle(broker, e):
        fence_lapsed_call(broker, e)
        return observe(broker, e, False, False)
    closed = is_admission_closed(e.turn.session)
    if closed:
        return Answer.RUNTIME_ADMISSION_CLOSED
    take_claim(broker, e)
    open_process_row(e)
    dead = finds_worker_dead(e.turn.binding)
    if dead:
        lose_result(e)
    elif must_not_start(e):
        because("the call is refused before it is sent, and settles as not started")
        settle(e)
    return state_of(e)


@route(Channel.BROKER, "GET /executions/{execution}")
def status(broker: Owner, e: Execution, reconcile: bool = False, worker_fails: bool = False) -> Reply:
    """It never fences, so an orphaned call reads `executing` however old its claim is."""
    if e.state in TERMINAL:
        return state_of(e)
    if is_adopted(broker, e.turn) or not rules.status_without_adoption:
        answer = check_ready(broker, e, reconcile)
        if answer is not Answer.OK:
            return answer
    foreign = e.state in SENT and e.claimant is not broker and e.dispatcher is not broker
    if (
        foreign
        and execution_rules.status_asks_about_foreign_dispatch
        and e.call is WorkerCall.DONE
        and not worker_fails
    ):
        settle(e)
    return observe(broker, e, reconcile, worker_fails)


def is_worker_told(broker: Owner, e: Execution) -> bool:
    """Of a cancel for a call that has been sent."""
    if execution_rules.cancel_reaches_unknown_call or e.claimed:
        return True
    awaited = e.dispatcher is broker and execution_rules.lapsed_cancel_reaches_worker
    return awaited or (e.shell and e.state is ExecutionState.UNKNOWN)


def tell_worker(e: Execution) -> None:
    """Guess: a cancel does not overtake the call on its way to the worker."""
    if e.call in STOPPABLE:
        e.stop = Stop.TOLD


@route(Channel.BROKER, "POST /executions/{execution}:cancel", worker_failure=Answer.WORKER_UNAVAILABLE)
def stop(broker: Owner, e: Execution, worker_fails: bool, failure: WorkerFailure = WorkerFailure.ERROR) -> Reply:
    if e.state in TERMINAL:
        return state_of(e)
    if is_adopted(broker, e.turn) or not rules.cancel_without_adoption:
        answer = check_ready(broker, e, False)
        if answer is not Answer.OK:
            return answer
    if is_unsent_and_idle(broker, e):
        settle(e)
        return Answer.SETTLED
    if e.state is ExecutionState.DISPATCHING:
        e.stop = Stop.STORED
        return Answer.EXECUTING
    told = is_worker_told(broker, e)
    if e.state in SENT:
        e.state = ExecutionState.CANCEL_REQUESTED
    fence_lapsed_call(broker, e)
    if not told:
        because("the worker is not told")
        if e.stop is Stop.NONE and e.call in STOPPABLE:
            e.stop = Stop.STORED
        return observe(broker, e, False, False)
    dead = finds_worker_dead(e.turn.binding)
    if dead:
        return Answer.RUNTIME_PROVISION_FAILED
    if not worker_fails or failure is WorkerFailure.REPLY_LOST:
        tell_worker(e)
    if worker_fails:
        return Answer.WORKER_UNAVAILABLE
    if e.state in SENT and e.call is WorkerCall.DONE:
        if e.claimant is broker:
            settle(e)
        elif e.claimed:
            because("the worker says that it has ended, and only the claim's owner can store that")
        else:
            mark_unknown(e)
    return observe(broker, e, False, False)


@route(Channel.BROKER, "POST /executions/{execution}:acknowledge")
def acknowledge(broker: Owner, e: Execution) -> Reply:
    """Unlike a control call, it does not need the lease."""
    answer = check_adopted(broker, e.turn)
    if answer is not Answer.OK:
        return answer
    if not e.shell or e.state is not ExecutionState.SETTLED:
        because("only a settled Shell call has a receipt")
        return Answer.RUNTIME_EXECUTION_CONFLICT
    dead = finds_worker_dead(e.turn.binding)
    return Answer.RUNTIME_PROVISION_FAILED if dead else Answer.OK
