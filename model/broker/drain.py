"""The drain of a closed Session's binding. It has no route, and the close job tries it again without limit."""

from quiesce.checker.language import Settings, because, present, require, rule, step

from ..actors import Actor
from ..environment.shell import end_worker, stop_processes
from ..routes import Answer
from ..rules import BROKER, READ, cited
from ..state import Binding, Turn
from ..values import UNRECLAIMED, UNRELEASED, BindingState, RuntimeState, StopEvidence
from .adoption import is_adopted
from .bindings import can_observe, is_quiet, is_unattended, release_generation
from .placement import can_prove_stop
from .processes import has_process_row
from .sessions import check_idle, finish_release


class DrainRules(Settings):
    session_drain: bool = rule(
        False,
        BROKER,
        cited(READ, "RuntimeDrainCoordinator"),
        "Closing a Session releases its Runtime Sessions, with no adoption, and then stops its worker.",
    )


drain_rules = DrainRules()
UNSETTLED = "the close is answered 409 workspace_close_execution_unsettled"
UNVERIFIED = "the close is answered 409 workspace_close_identity_unverified"


def is_to_be_drained(b: Binding) -> bool:
    return b.session.draining and b.session.binding is b


@step(Actor.BROKER)
def drain_begins(b: Binding) -> None:
    """The closed Session's binding becomes DRAINING, which fences new placements."""
    require(is_to_be_drained(b), "its Session has not been closed")
    require(b.state not in UNRECLAIMED and not b.claimed, "it is fenced already, or claimed")
    b.state = BindingState.DRAINING


@step(Actor.BROKER)
def drain_releases(t: Turn) -> None:
    """The drain releases a Runtime Session. It stops background processes, cancels no call, and reads no capture."""
    b = present(t.binding, "it has no Runtime Session")
    require(is_to_be_drained(b) and t.runtime in UNRELEASED, "there is nothing to drain")
    require(b.state is BindingState.DRAINING, UNSETTLED)
    require(can_observe(t.session.owner, b), UNVERIFIED)
    if b.worker_alive:
        stop_processes(t)
    else:
        require(not is_adopted(t.session.owner, t) and not has_process_row(t), UNVERIFIED)
        because("the worker process is gone, and the drain asks for no more proof than that")
    answer = check_idle(t)
    require(answer is Answer.OK, UNSETTLED)
    t.runtime = RuntimeState.RELEASING
    finish_release(t.session.owner, t)


@step(Actor.BROKER)
def drain_stops_worker(b: Binding) -> None:
    """The drain stops the worker process, and no descendant of it, and releases the binding."""
    require(is_to_be_drained(b), "its Session has not been closed")
    require(b.state in (BindingState.DRAINING, BindingState.LOST) and is_unattended(b), UNVERIFIED)
    require(can_observe(b.session.owner, b) and (b.worker_alive or can_prove_stop(b)), UNVERIFIED)
    require(is_quiet(b) and not any(t.binding is b and t.runtime in UNRELEASED for t in Turn), UNSETTLED)
    end_worker(b)
    if b.stop is StopEvidence.NONE:
        b.stop = StopEvidence.DRAIN
    release_generation(b)
