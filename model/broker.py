"""The Broker's routes. Each is one transaction, and returns the answer."""

from quiesce.checker.language import because, new, require

from .bindings import can_observe, can_reach, check_binding, drop_claim, is_serving, mark_lost, mark_released
from .routes import Answer
from .rules import rules
from .state import Execution, Owner, Turn, has_active_execution, has_incomplete_capture, holds_lease, is_uncertain
from .values import SENT, TERMINAL, UNSENT, BindingState, Call, Count, ExecutionState, Loss, RuntimeState, Tool, Unit
from .world import world


def is_adopted(broker: Owner, t: Turn) -> bool:
    return t.adopted_by is broker or t.also_adopted_by is broker


def adopt(broker: Owner, t: Turn) -> None:
    if t.adopted_by is not None:
        t.also_adopted_by = t.adopted_by
    t.adopted_by = broker


def check_adopted(broker: Owner, t: Turn) -> Answer:
    """The check that most routes share."""
    if not is_adopted(broker, t):
        because("this Broker process has not adopted the Runtime Session; only a successful acquire adopts it")
        return Answer.RUNTIME_SESSION_NOT_FOUND
    if not is_serving(t.binding):
        because("the binding is no longer READY")
        return Answer.RUNTIME_ADMISSION_CLOSED
    if t.runtime is not RuntimeState.READY:
        because("the Runtime Session is RELEASING, and only another release moves it on")
        return Answer.RUNTIME_SESSION_NOT_READY
    return Answer.OK


def settle(e: Execution) -> None:
    e.state = ExecutionState.SETTLED
    e.claim = None
    e.call = Call.NONE
    e.cancel_requested = False


def mark_unknown(e: Execution) -> None:
    e.state = ExecutionState.UNKNOWN
    drop_claim(e)


def next_count(count: Count) -> Count:
    return Count.ONE if count is Count.ZERO else Count.MORE


def count_dispatch(e: Execution) -> None:
    if world.unread_details:
        e.generation = next_count(e.generation)


def state_of(e: Execution) -> Answer:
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
        if e.turn is t and e.state not in TERMINAL and e.call is Call.DONE:
            settle(e)


def acquire(broker: Owner, t: Turn, worker_fails: bool) -> Answer:
    """POST /tool-sessions:acquire"""
    if is_adopted(broker, t):
        return check_adopted(broker, t)
    answer = check_binding(broker, t.session)
    if answer is not Answer.OK:
        return answer
    if t.runtime is not RuntimeState.NONE and t.binding is not t.session.binding:
        because("the Runtime Session belongs to an earlier generation of the worker")
        return Answer.RUNTIME_SESSION_CONFLICT
    if t.runtime in (RuntimeState.RELEASING, RuntimeState.RELEASED):
        because("a released Runtime Session can never be acquired again, and a Turn has only one")
        return Answer.RUNTIME_SESSION_NOT_ACQUIRABLE
    if t.runtime is RuntimeState.READY:
        ask_worker_about_executions(t)
        adopt(broker, t)
        return Answer.OK
    t.runtime = RuntimeState.ACQUIRING
    t.binding = t.session.binding
    if t.session.workspace.holder is None:
        t.session.workspace.holder = t
    elif not holds_lease(t):
        because("another Runtime Session holds the Workspace lease")
        return Answer.WORKSPACE_BUSY
    if worker_fails:
        because("the worker could not be set up, and the lease stays claimed")
        return Answer.RUNTIME_SESSION_ACQUIRE_FAILED
    t.runtime = RuntimeState.READY
    adopt(broker, t)
    return Answer.OK


def control(broker: Owner, t: Turn) -> Answer:
    """POST /tool-sessions/{rs}/control"""
    answer = check_adopted(broker, t)
    return Answer.WORKSPACE_BUSY if answer is Answer.OK and not holds_lease(t) else answer


def prepare(broker: Owner, t: Turn) -> Answer:
    """POST /executions:prepare. `t.prepared` stands for the idempotency key."""
    answer = check_adopted(broker, t)
    if answer is not Answer.OK:
        return answer
    if t.prepared is None:
        t.prepared = new(Execution, turn=t, shell=t.tool is Tool.SHELL)
    return Answer.PREPARED


def start(broker: Owner, e: Execution) -> Answer:
    """POST /executions/{id}:start"""
    answer = check_adopted(broker, e.turn)
    if answer is not Answer.OK:
        return answer
    if e.claim is None and e.state in UNSENT:
        e.state = ExecutionState.DISPATCHING
        e.claim = broker
        count_dispatch(e)
    elif is_uncertain(e) and e.state not in TERMINAL:
        because("the call may have reached the worker under a claim that has lapsed, so it is never dispatched again")
        mark_unknown(e)
    return state_of(e)


def status(broker: Owner, e: Execution, reconcile: bool) -> Answer:
    """GET /executions/{id}"""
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
        if e.call is Call.DONE:
            settle(e)
    if e.state is ExecutionState.UNKNOWN:
        because("the execution is UNKNOWN, and only the original worker's answer can settle it")
    return state_of(e)


def stop(broker: Owner, e: Execution) -> Answer:
    """POST /executions/{id}:cancel"""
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


def check_idle(t: Turn) -> Answer:
    """What a release looks at. It never looks at processes, unless there is an execution boundary."""
    if has_active_execution(t):
        because("an execution is still active; PREPARED and UNKNOWN count as active")
        return Answer.RUNTIME_SESSION_BUSY
    if rules.release_checks_capture and has_incomplete_capture(t):
        because("a capture is incomplete, so a writer may still be alive")
        return Answer.WORKSPACE_WRITER_UNPROVEN
    require(t.binding is None or t.binding.unit is Unit.EMPTY, "the release waits until the unit is empty")
    return Answer.OK


def check_release(broker: Owner, t: Turn) -> Answer:
    """Guess: a release without adoption keeps the busy check and the call to the worker."""
    if not is_adopted(broker, t) and not (rules.release_without_adoption and t.runtime is RuntimeState.READY):
        because("this Broker process has not adopted the Runtime Session; only a successful acquire adopts it")
        return Answer.RUNTIME_RECONCILIATION_REQUIRED
    if not can_reach(broker, t.binding):
        because("the binding is not READY, or its worker is dead")
        return Answer.RUNTIME_RECONCILIATION_REQUIRED
    return check_idle(t)


def finish_release(t: Turn) -> None:
    """The worker has confirmed."""
    w = t.session.workspace
    if w.holder is t or (w.holder is not None and not rules.clear_exact_holder_only):
        w.holder = None
    mark_released(t)


def release(broker: Owner, t: Turn, worker_confirms: bool) -> Answer:
    """POST /tool-sessions/{rs}:release"""
    if t.runtime is RuntimeState.NONE:
        return Answer.RUNTIME_SESSION_NOT_FOUND
    if t.runtime is RuntimeState.RELEASED:
        return Answer.OK
    answer = check_release(broker, t)
    if answer is not Answer.OK:
        return answer
    t.runtime = RuntimeState.RELEASING
    if not worker_confirms:
        because("the worker did not confirm, so the Runtime Session stays RELEASING")
        return Answer.RUNTIME_SESSION_RELEASE_FAILED
    finish_release(t)
    return Answer.OK
