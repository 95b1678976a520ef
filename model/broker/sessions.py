"""The Broker's routes for Runtime Sessions. Each is one transaction, and returns the answer."""

from quiesce.checker.language import Settings, because, extensible, rule

from ..routes import Answer, Channel, Reply, WorkerFailure, route
from ..rules import BROKER, PROPOSED, READ, cited, rules
from ..state import Owner, Turn, has_active_execution, has_incomplete_capture, holds_lease
from ..values import Late, RuntimeState
from .adoption import adopt, check_adopted, forget_adoption, is_adopted, is_attested, is_serving, note_not_adopted
from .bindings import await_empty_unit, can_observe, finds_worker_dead, mark_released
from .executions import ask_worker_about_executions
from .lease import claim_lease, clear_lease
from .mount import WRITER_UNPROVEN, mount_rules, supersede_claims
from .processes import ask_about_processes, is_held
from .provisioning import check_binding


class SessionRules(Settings):
    release_unfinished_without_adoption: bool = rule(
        False,
        BROKER,
        cited(READ, "RuntimeBrokerService after #13183"),
        "An ACQUIRING or RELEASING Runtime Session can be released by any Broker that has reached its worker.",
    )
    cleanup_tombstones: bool = rule(
        False,
        BROKER,
        cited(READ, "RuntimeBrokerService"),
        "A clean-up release that finds no Runtime Session writes a RELEASED one, so that a late acquire is refused.",
    )
    cleanup_release_adopts: bool = rule(
        False,
        BROKER,
        PROPOSED,
        "A clean-up release needs no adoption: the binding and generation that it names are proof enough.",
    )


session_rules = SessionRules()


def claim_again(broker: Owner, t: Turn) -> Reply:
    if not mount_rules.release_mount:
        return Answer.OK
    supersede_claims(broker, t)
    return claim_lease(t)


@route(
    Channel.BROKER,
    "POST /tool-sessions:acquire",
    late=Late.ACQUIRE,
    worker_failure=Answer.RUNTIME_SESSION_ACQUIRE_FAILED,
)
def acquire(broker: Owner, t: Turn, worker_fails: bool, failure: WorkerFailure = WorkerFailure.ERROR) -> Reply:
    """One that is adopted already does not call the worker."""
    if is_adopted(broker, t) and not (t.session.revoked or t.session.draining):
        answer = check_adopted(broker, t)
        if answer is not Answer.OK:
            return answer
        return claim_again(broker, t)
    answer = check_binding(broker, t.session, False)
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
        return claim_again(broker, t)
    t.runtime = RuntimeState.ACQUIRING
    t.binding = t.session.binding
    answer = claim_lease(t)
    if answer is not Answer.OK:
        return answer
    if worker_fails:
        because("the worker could not be set up, and the lease stays claimed")
        lost = failure is WorkerFailure.REPLY_LOST
        return Answer.WORKER_UNAVAILABLE if lost else Answer.RUNTIME_SESSION_ACQUIRE_FAILED
    t.runtime = RuntimeState.READY
    adopt(broker, t)
    return Answer.OK


@route(
    Channel.BROKER,
    "POST /tool-sessions/{turn}/control",
    "POST /tool-sessions/{turn}:publisher",
    worker_failure=Answer.WORKER_REFUSED,
)
def control(broker: Owner, t: Turn, worker_fails: bool, failure: WorkerFailure = WorkerFailure.ERROR) -> Reply:
    answer = check_adopted(broker, t)
    if answer is not Answer.OK:
        return answer
    dead = finds_worker_dead(t.binding)
    if dead:
        return Answer.RUNTIME_PROVISION_FAILED
    if t.session.revoked:
        because("the Session's grant has been revoked")
        return Answer.WORKSPACE_UNAVAILABLE
    if not holds_lease(t):
        return Answer.WORKSPACE_BUSY
    if worker_fails:
        return Answer.WORKER_UNAVAILABLE if failure is WorkerFailure.REPLY_LOST else Answer.WORKER_REFUSED
    return Answer.OK


@extensible
def check_idle(t: Turn) -> Reply:
    """What a release looks at. It never looks at a call's descendants, unless there is an execution boundary."""
    if has_active_execution(t):
        because("an execution is still active; PREPARED and UNKNOWN count as active")
        return Answer.RUNTIME_SESSION_BUSY
    if is_held(t):
        because("the worker has not said that a background process has exited")
        return Answer.RUNTIME_SESSION_HELD
    ask_about_processes(t)
    if rules.release_checks_capture and has_incomplete_capture(t):
        because(WRITER_UNPROVEN)
        return Answer.WORKSPACE_WRITER_UNPROVEN
    await_empty_unit(t)
    return Answer.OK


def may_release(broker: Owner, t: Turn, cleanup: bool) -> bool:
    if is_adopted(broker, t) or t.session.draining or (cleanup and session_rules.cleanup_release_adopts):
        return True
    if t.runtime is RuntimeState.READY:
        return rules.release_without_adoption
    return session_rules.release_unfinished_without_adoption and is_attested(broker, t.binding)


def check_release(broker: Owner, t: Turn, cleanup: bool = False) -> Reply:
    if not may_release(broker, t, cleanup):
        note_not_adopted()
        return Answer.RUNTIME_RECONCILIATION_REQUIRED
    if t.binding is None or not is_serving(t.binding) or not can_observe(broker, t.binding):
        because("the binding is not READY, or its worker cannot be observed")
        return Answer.RUNTIME_RECONCILIATION_REQUIRED
    dead = finds_worker_dead(t.binding)
    if dead:
        return Answer.RUNTIME_RECONCILIATION_REQUIRED
    return check_idle(t)


def finish_release(broker: Owner, t: Turn) -> None:
    """The worker has confirmed, or had no need to."""
    clear_lease(t)
    mark_released(t)
    forget_adoption(broker, t)


def failed_release(failure: WorkerFailure) -> Reply:
    because("the worker did not confirm, so the Runtime Session stays RELEASING")
    if failure is WorkerFailure.DECLINED:
        return Answer.WORKSPACE_UNAVAILABLE if rules.workspace_transport else Answer.NOT_RELEASED
    return Answer.WORKER_UNAVAILABLE if failure is WorkerFailure.REPLY_LOST else Answer.RUNTIME_SESSION_RELEASE_FAILED


@route(
    Channel.BROKER,
    "POST /tool-sessions/{turn}:release",
    late=Late.RELEASE_AT_WORKER,
    worker_failure=Answer.RUNTIME_SESSION_RELEASE_FAILED,
)
def release(
    broker: Owner, t: Turn, worker_fails: bool, failure: WorkerFailure = WorkerFailure.ERROR, cleanup: bool = False
) -> Reply:
    """RELEASING is stored before the worker is called, so a release that times out leaves it.

    `cleanup` stands for cleanupBindingId and cleanupGeneration. Guess: they name the Runtime Session's own.
    """
    if t.runtime is RuntimeState.NONE and cleanup and session_rules.cleanup_tombstones:
        because("no acquire has arrived, and this row will refuse one that does")
        t.runtime = RuntimeState.RELEASED
        t.binding = t.session.binding
        return Answer.OK
    if t.runtime is RuntimeState.NONE:
        return Answer.RUNTIME_SESSION_NOT_FOUND
    if t.runtime is RuntimeState.RELEASED:
        forget_adoption(broker, t)
        return Answer.OK
    answer = check_release(broker, t, cleanup)
    if answer is not Answer.OK:
        return answer
    t.runtime = RuntimeState.RELEASING
    if worker_fails and (holds_lease(t) or not rules.workspace_transport):
        return failed_release(failure)
    finish_release(broker, t)
    return Answer.OK
