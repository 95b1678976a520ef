"""Calls that take effect after their caller has stopped waiting."""

from quiesce.checker.language import Fair, because, present, require, step

from ..actors import Actor
from ..routes import Answer
from ..rules import rules
from ..state import Execution, Turn, is_open
from ..values import Late, RuntimeState
from .bindings import can_reach
from .executions import start
from .lease import claim_lease
from .mount import clear_mount
from .sessions import acquire, check_release, finish_release


@step(Actor.BROKER, Fair.NO)
def late_call_lands(t: Turn) -> None:
    """A call that timed out, or that a replaced owner was about to make, takes effect. The Broker fences no caller."""
    require(t.late not in (Late.NONE, Late.START), "no acquire or release is in flight")
    broker = present(t.late_at, "no call is in flight")
    follows = Late.NONE
    if t.late is Late.ACQUIRE and not rules.claim_rechecks_binding and t.runtime is not RuntimeState.NONE:
        because("the late acquire claims the lease without looking at the binding again")
        claim_lease(t)
    elif t.late is Late.ACQUIRE:
        because("it is an acquire")
        acquire(broker, t, False)
    elif t.late is Late.RELEASE and t.runtime not in (RuntimeState.NONE, RuntimeState.RELEASED):
        because("it is a release, and the Broker does not ask who sent it")
        answer = check_release(broker, t)
        if answer is Answer.OK and rules.release_checks_in_transaction:
            t.runtime = RuntimeState.RELEASING
            follows = Late.RELEASE_AT_WORKER
        elif answer is Answer.OK:
            follows = Late.RELEASE_CHECKED
    elif t.late is Late.RELEASE_CHECKED and not rules.release_checks_in_transaction:
        because("the release stores RELEASING without looking for active executions again")
        t.runtime = RuntimeState.RELEASING
        follows = Late.RELEASE_AT_WORKER
    elif t.late is Late.RELEASE_AT_WORKER and t.runtime is RuntimeState.RELEASING and can_reach(broker, t.binding):
        because("the worker confirms the release")
        finish_release(broker, t)
    elif t.late in (Late.MOUNT, Late.STALE_MOUNT):
        because("it is a :release-mount, and each Broker knows only the claim ids of its own acquires")
        clear_mount(broker, t, t.late is Late.STALE_MOUNT, False)
    t.late = follows
    if follows is Late.NONE:
        t.late_at = None


@step(Actor.BROKER, Fair.NO)
def late_start_lands(e: Execution) -> None:
    """A start that timed out, or that a replaced owner was about to send, takes effect."""
    t = e.turn
    require(t.late is Late.START and is_open(e, t) and e.after is None, "no start of it is in flight")
    broker = present(t.late_at, "no call is in flight")
    start(broker, e)
    t.late = Late.NONE
    t.late_at = None
