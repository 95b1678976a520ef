"""The Broker's routes for Runtime Sessions. Each is one transaction, and returns the answer."""

from quiesce.checker.language import because, extensible, require

from ..routes import Answer, Channel, Reply, route
from ..rules import rules
from ..state import Owner, Turn, has_active_execution, has_incomplete_capture, holds_lease
from ..values import Late, RuntimeState, Unit
from .adoption import adopt, check_adopted, is_adopted
from .bindings import can_reach, check_binding, mark_released
from .executions import ask_worker_about_executions


@route(
    Channel.BROKER,
    "POST /tool-sessions:acquire",
    late=Late.ACQUIRE,
    worker_failure=Answer.RUNTIME_SESSION_ACQUIRE_FAILED,
)
def acquire(broker: Owner, t: Turn, worker_fails: bool) -> Reply:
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


@route(
    Channel.BROKER,
    "POST /tool-sessions/{turn}/control",
    "POST /tool-sessions/{turn}:publisher",
    "POST /executions/{execution}:acknowledge",
)
def control(broker: Owner, t: Turn) -> Reply:
    """Guess: the full paths of a Shell call's two extra requests. They need the same adoption and change nothing."""
    answer = check_adopted(broker, t)
    return Answer.WORKSPACE_BUSY if answer is Answer.OK and not holds_lease(t) else answer


@extensible
def check_idle(t: Turn) -> Reply:
    """What a release looks at. It never looks at processes, unless there is an execution boundary."""
    if has_active_execution(t):
        because("an execution is still active; PREPARED and UNKNOWN count as active")
        return Answer.RUNTIME_SESSION_BUSY
    if rules.release_checks_capture and has_incomplete_capture(t):
        because("a capture is incomplete, so a writer may still be alive")
        return Answer.WORKSPACE_WRITER_UNPROVEN
    require(t.binding is None or t.binding.unit is Unit.EMPTY, "the release waits until the unit is empty")
    return Answer.OK


def check_release(broker: Owner, t: Turn) -> Reply:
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


@route(
    Channel.BROKER,
    "POST /tool-sessions/{turn}:release",
    late=Late.RELEASE_AT_WORKER,
    worker_failure=Answer.RUNTIME_SESSION_RELEASE_FAILED,
)
def release(broker: Owner, t: Turn, worker_fails: bool) -> Reply:
    """Guess: a release that times out hangs at the worker, with the row already RELEASING."""
    if t.runtime is RuntimeState.NONE:
        return Answer.RUNTIME_SESSION_NOT_FOUND
    if t.runtime is RuntimeState.RELEASED:
        return Answer.OK
    answer = check_release(broker, t)
    if answer is not Answer.OK:
        return answer
    t.runtime = RuntimeState.RELEASING
    if worker_fails:
        because("the worker did not confirm, so the Runtime Session stays RELEASING")
        return Answer.RUNTIME_SESSION_RELEASE_FAILED
    finish_release(t)
    return Answer.OK
