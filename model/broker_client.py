"""The Harness's calls to its Broker. Each returns what the Harness hears."""

from quiesce.checker.language import Fair, because, present, require, step

from .actors import Actor
from .bindings import can_reach, check_binding
from .broker import acquire, check_release, control, finish_release, prepare, release, start, status, stop
from .calls import heard, send, show
from .routes import Answer, Delivery, Route, Watermark
from .rules import rules
from .state import Execution, Turn
from .values import Late, RuntimeState

NOT_YET_ARRIVED = (Delivery.LOST_REQUEST, Delivery.TIMED_OUT)


def answered(t: Turn, route: Route, answer: Answer, delivery: Delivery, e: Execution | None) -> Answer:
    show(route, answer, delivery, t, e, Watermark.NONE)
    return heard(answer, delivery)


def leave_in_flight(t: Turn, late: Late) -> None:
    """A Turn has one such call at a time: an earlier one is lost."""
    t.late = late
    t.late_at = t.session.owner


def call_warm(t: Turn, delivery: Delivery) -> Answer:
    send(t, Route.WARM, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = check_binding(t.session.owner, t.session)
    return answered(t, Route.WARM, answer, delivery, None)


def call_acquire(t: Turn, delivery: Delivery) -> Answer:
    send(t, Route.ACQUIRE, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = acquire(t.session.owner, t, delivery is Delivery.WORKER_FAILED)
    if delivery is Delivery.WORKER_FAILED:
        require(answer is Answer.RUNTIME_SESSION_ACQUIRE_FAILED, "this acquire does not call the worker")
    if delivery is Delivery.TIMED_OUT:
        leave_in_flight(t, Late.ACQUIRE)
    return answered(t, Route.ACQUIRE, answer, delivery, None)


def call_control(t: Turn, delivery: Delivery) -> Answer:
    send(t, Route.CONTROL, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = control(t.session.owner, t)
    return answered(t, Route.CONTROL, answer, delivery, None)


def call_prepare(t: Turn, delivery: Delivery) -> Answer:
    send(t, Route.PREPARE, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = prepare(t.session.owner, t)
    return answered(t, Route.PREPARE, answer, delivery, t.prepared)


def call_start(t: Turn, e: Execution, delivery: Delivery) -> None:
    """Sent once. Whatever comes of it, the Harness goes on to poll."""
    send(t, Route.START, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = start(t.session.owner, e)
    if delivery is Delivery.TIMED_OUT:
        leave_in_flight(t, Late.START)
    answered(t, Route.START, answer, delivery, e)


def call_status(t: Turn, e: Execution, reconcile: bool, delivery: Delivery) -> Answer:
    send(t, Route.STATUS, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = status(t.session.owner, e, reconcile)
    return answered(t, Route.STATUS, answer, delivery, e)


def call_stop(t: Turn, e: Execution, delivery: Delivery) -> None:
    """Its error is ignored, and a 200 is no proof of a stop."""
    send(t, Route.STOP, delivery)
    answer = Answer.NONE
    if delivery not in NOT_YET_ARRIVED:
        answer = stop(t.session.owner, e)
    answered(t, Route.STOP, answer, delivery, e)


def call_release(t: Turn, delivery: Delivery) -> Answer:
    """Guess: a release that times out hangs at the worker, with the row already RELEASING."""
    send(t, Route.RELEASE, delivery)
    answer = Answer.NONE
    confirms = delivery not in (Delivery.WORKER_FAILED, Delivery.TIMED_OUT)
    if delivery is not Delivery.LOST_REQUEST:
        answer = release(t.session.owner, t, confirms)
    require(confirms or answer is Answer.RUNTIME_SESSION_RELEASE_FAILED, "this release does not call the worker")
    if delivery is Delivery.TIMED_OUT:
        leave_in_flight(t, Late.RELEASE_AT_WORKER)
        answer = Answer.NONE
    return answered(t, Route.RELEASE, answer, delivery, None)


@step(Actor.BROKER, Fair.NO)
def late_call_lands(t: Turn) -> None:
    """A call that timed out, or that a replaced owner was about to make, takes effect. The Broker fences no caller."""
    require(t.late is not Late.NONE, "no call is in flight")
    broker = present(t.late_at, "no call is in flight")
    follows = Late.NONE
    if t.late is Late.ACQUIRE and not rules.claim_rechecks_binding and t.runtime is not RuntimeState.NONE:
        because("the late acquire claims the lease without looking at the binding again")
        if t.session.workspace.holder is None:
            t.session.workspace.holder = t
    elif t.late is Late.ACQUIRE:
        because("it is an acquire")
        acquire(broker, t, False)
    elif t.late is Late.START and t.item is not None:
        because("it is a start")
        start(broker, t.item)
    elif t.late is Late.RELEASE:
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
        finish_release(t)
    t.late = follows
    if follows is Late.NONE:
        t.late_at = None
