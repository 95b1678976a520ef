"""A call on any route: its delivery, the faults that it can meet, and what an observer sees of it."""

from enum import Enum

from quiesce.checker.language import bookkeeping, emit, extensible, fault, require

from .routes import Answer, Channel, Delivery, Reply, Route, Watermark
from .state import Binding, Execution, Turn
from .values import FaultHistory, Late


class Fault(Enum):
    LOST_REQUEST = "lost-request"
    LOST_REPLY = "lost-reply"
    TIME_OUT = "time-out"
    WORKER_CALL = "worker-call"
    CUT_STREAM = "cut-stream"
    STORE_READ = "store-read"
    STORE_WRITE = "store-write"
    STORE_REPLY = "store-reply"
    WRITER_LOSS = "writer-loss"
    OWNER_DEATH = "owner-death"
    HARNESS_CRASH = "harness-crash"
    SERVICE_CRASH = "service-crash"
    BROKER_CRASH = "broker-crash"
    WORKER_CRASH = "worker-crash"
    ACTIVATION_REPLACEMENT = "activation-replacement"
    CLAIM_LAPSE = "claim-lapse"
    WORKER_REFUSAL = "worker-refusal"
    RESULT_WRITE = "result-write"
    HALF_OPEN_STREAM = "half-open-stream"
    GIVE_UP = "give-up"
    REVOKED_GRANT = "revoked-grant"
    RESTART = "restart"
    REBOOT = "reboot"
    OPERATOR_DEATH = "operator-death"


@bookkeeping
def note_trouble(t: Turn) -> None:
    t.fault_history = FaultHistory.MORE


@extensible
def strike(t: Turn) -> None:
    """Goes with each fault that hits one Turn."""
    note_trouble(t)


def call(
    route: Route,
    t: Turn,
    delivery: Delivery = Delivery.DELIVERED,
    e: Execution | None = None,
    mark: Watermark = Watermark.NONE,
    **request: object,
) -> Reply:
    """Send a request about a Turn, or about one of its calls, and return what the caller hears.

    `mark` is the watermark of a 200. Any other keywords go to the handler.
    """
    send(t, route, delivery)
    timed_out = delivery is Delivery.TIMED_OUT
    hangs = timed_out and route.late is Late.RELEASE_AT_WORKER
    at_worker = hangs or (delivery is Delivery.WORKER_FAILED and route.worker_failure is not Answer.NONE)
    answer: Reply = Answer.NONE
    if delivery is not Delivery.LOST_REQUEST and (at_worker or not timed_out):
        answer = route.serve(broker=t.session.owner, t=t, e=e, worker_fails=at_worker, **request)
    require(not at_worker or is_worker_failure(route, answer), "this call does not reach the worker")
    if route.channel is Channel.HARNESS:
        require(answer is not Answer.PENDING or delivery is Delivery.DELIVERED, "there is no reply to lose yet")
    if timed_out and route.late is not Late.NONE:
        leave_in_flight(t, route.late)
        answer = Answer.NONE
    about = t.prepared if route.names_new_call else e
    show(route, answer, delivery, t, about, mark if answer is Answer.OK else Watermark.NONE)
    return heard(answer, delivery)


def is_worker_failure(route: Route, answer: Reply) -> bool:
    """A worker that fails while it is provisioned blocks its binding, whichever route was asked."""
    return answer is route.worker_failure or answer is Answer.RUNTIME_BROKER_RECOVERY_BLOCKED


def send(t: Turn, route: Route, delivery: Delivery) -> None:
    """Pay for a delivery other than the normal one."""
    if delivery is Delivery.DELIVERED:
        return
    if delivery is Delivery.LOST_REQUEST:
        fault(Fault.LOST_REQUEST, route)
    elif delivery is Delivery.LOST_REPLY:
        fault(Fault.LOST_REPLY, route)
    elif delivery is Delivery.TIMED_OUT and route.late is not Late.NONE:
        fault(Fault.TIME_OUT, route)
    elif delivery is Delivery.WORKER_FAILED and route.worker_failure is not Answer.NONE:
        fault(Fault.WORKER_CALL, route)
    else:
        require(False, "this route cannot fail in that way")
    strike(t)


def leave_in_flight(t: Turn, late: Late) -> None:
    """A Turn has one such call at a time: an earlier one is lost."""
    t.late = late
    t.late_at = t.session.owner


def heard(answer: Reply, delivery: Delivery) -> Reply:
    """What the caller learns."""
    return answer if delivery in (Delivery.DELIVERED, Delivery.WORKER_FAILED) else Answer.NONE


def show(route: Route, answer: Reply, delivery: Delivery, t: Turn, e: Execution | None, mark: Watermark) -> None:
    """`answer` is what the server said, whether or not the caller heard it."""
    emit(
        route=route,
        answer=answer,
        delivery=delivery,
        session=t.session,
        turn=t,
        execution=e,
        binding=t.session.binding,
        watermark=mark,
    )


def show_answer(route: Route, answer: Reply, t: Turn) -> None:
    show(route, answer, Delivery.DELIVERED, t, None, Watermark.NONE)


def show_command(route: Route, answer: Reply, b: Binding) -> None:
    emit(
        route=route,
        answer=answer,
        delivery=Delivery.DELIVERED,
        session=b.session,
        turn=None,
        execution=None,
        binding=b,
        watermark=Watermark.NONE,
    )
