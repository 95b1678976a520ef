"""How faults enter a call, and what an observer sees of it."""

from enum import Enum

from quiesce.checker.language import bookkeeping, emit, fault, require

from .routes import Answer, Delivery, Route, Watermark
from .state import Binding, Execution, Turn
from .values import Ordeal
from .world import Victim, world


class Fault(Enum):
    LOST_REQUEST = "lost-request"
    LOST_REPLY = "lost-reply"
    TIME_OUT = "time-out"
    WORKER_CALL = "worker-call"
    CUT_STREAM = "cut-stream"
    STORE_READ = "store-read"
    STORE_WRITE = "store-write"
    WRITER_LOSS = "writer-loss"
    OWNER_DEATH = "owner-death"
    HARNESS_CRASH = "harness-crash"
    BROKER_CRASH = "broker-crash"
    WORKER_CRASH = "worker-crash"
    ACTIVATION_REPLACEMENT = "activation-replacement"
    CLAIM_LAPSE = "claim-lapse"
    RESTART = "restart"
    REBOOT = "reboot"
    OPERATOR_DEATH = "operator-death"


@bookkeeping
def note_trouble(t: Turn) -> None:
    t.ordeal = Ordeal.MORE


def strike(t: Turn) -> None:
    """Goes with each fault that hits one Turn."""
    require(world.faults_hit is Victim.ANYONE or t.session.main, "faults hit only the first Session in this scope")
    require(
        world.faults_hit is not Victim.REPLACEMENT or t.session.owner.replacement,
        "faults hit only the replacement in this scope",
    )
    note_trouble(t)


def send(t: Turn, route: Route, delivery: Delivery) -> None:
    """Pay for a delivery other than the normal one. Only some routes can stay in flight or need the worker."""
    if delivery is Delivery.DELIVERED:
        return
    if delivery is Delivery.LOST_REQUEST:
        fault(Fault.LOST_REQUEST, route)
    elif delivery is Delivery.LOST_REPLY:
        fault(Fault.LOST_REPLY, route)
    elif delivery is Delivery.TIMED_OUT and route in (Route.ACQUIRE, Route.START, Route.RELEASE):
        fault(Fault.TIME_OUT, route)
    elif delivery is Delivery.WORKER_FAILED and route in (Route.ACQUIRE, Route.RELEASE):
        fault(Fault.WORKER_CALL, route)
    else:
        require(False, "this route cannot fail in that way")
    strike(t)


def heard(answer: Answer, delivery: Delivery) -> Answer:
    """What the caller learns."""
    return answer if delivery in (Delivery.DELIVERED, Delivery.WORKER_FAILED) else Answer.NONE


def show(route: Route, answer: Answer, delivery: Delivery, t: Turn, e: Execution | None, mark: Watermark) -> None:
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


def show_answer(route: Route, answer: Answer, t: Turn) -> None:
    show(route, answer, Delivery.DELIVERED, t, None, Watermark.NONE)


def show_command(route: Route, answer: Answer, b: Binding) -> None:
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
