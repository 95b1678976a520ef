"""A worker's loss, and the clean-up of its generation."""

from quiesce.checker.language import because, require, step

from ..actors import Actor
from ..rules import rules
from ..state import Binding, Execution, Owner, Turn, lease_names
from ..values import SERVING, TERMINAL, Audit, BindingState, Late, Loss, RuntimeState, StopEvidence, Unit
from .adoption import forget_attestations
from .claims import abandon
from .lease import clear_lease_of_generation
from .placement import can_prove_stop


def can_observe(broker: Owner, b: Binding) -> bool:
    """Whether this Broker's provisioner can tell if the worker is alive."""
    return not b.rebooted and (rules.durable_workers or b.started_by is broker)


def can_reach(broker: Owner, b: Binding | None) -> bool:
    return b is not None and b.state in SERVING and b.worker_alive and can_observe(broker, b)


def is_unattended(b: Binding) -> bool:
    """Whether automatic recovery may touch it."""
    return b.audit is Audit.NONE or not rules.scan_skips_prepared


def is_loss_unrecorded(b: Binding) -> bool:
    return b.state in SERVING or (b.state is BindingState.LOST and b.loss is Loss.NONE)


def has_automatic_proof(b: Binding) -> bool:
    """Whether the Broker may take it, with no operator, that the generation's writers have stopped."""
    return b.stop in (StopEvidence.REBOOT, StopEvidence.EMPTY_UNIT) or rules.release_on_worker_death


def is_quiet(b: Binding) -> bool:
    return all(e.state in TERMINAL and not e.process_row for e in Execution if e.turn.binding is b)


def mark_lost(b: Binding, loss: Loss) -> None:
    b.state = BindingState.LOST
    forget_attestations(b)
    if b.loss is Loss.NONE:
        b.loss = loss


def finds_worker_dead(b: Binding | None) -> bool:
    """Any request that needs the worker does. That fences the Workspace, and is no evidence of anything."""
    if b is None or b.worker_alive:
        return False
    because("the worker does not answer, so its binding becomes LOST")
    mark_lost(b, Loss.NONE)
    return True


def abandon_executions(b: Binding) -> None:
    for e in Execution:
        if rules.abandon_on_loss and e.turn.binding is b and e.state not in TERMINAL:
            abandon(e)
        if rules.abandon_on_loss and e.turn.binding is b:
            e.process_row = False


def await_empty_unit(t: Turn) -> None:
    require(t.unit is Unit.EMPTY, "the release waits until the unit is empty")


def mark_released(t: Turn) -> None:
    t.runtime = RuntimeState.RELEASED
    if t.late is not Late.ACQUIRE:  # No other late call can do anything now.
        t.late = Late.NONE
        t.late_at = None


def release_generation(b: Binding) -> None:
    for t in Turn:
        if t.binding is b:
            mark_released(t)
    b.state = BindingState.RELEASED
    b.session.binding = None


@step(Actor.BROKER)
def scan_finds_worker_gone(b: Binding) -> None:
    """The trusted scan finds a worker dead, or its host rebooted."""
    require(rules.release_on_trusted_reboot and rules.durable_workers, "trusted reboot recovery is off")
    require(b.stop is StopEvidence.NONE and not b.worker_alive, "the worker is alive, or already accounted for")
    require(b.rebooted or is_loss_unrecorded(b), "the loss is known, and the host has not rebooted")
    require(is_unattended(b), "the scan skips a generation whose audit row is open")
    require(can_prove_stop(b), "the scan knows only local workers")
    mark_lost(b, Loss.REBOOT if b.rebooted else Loss.PROCESS_EXIT)
    if b.rebooted:
        b.stop = StopEvidence.REBOOT


@step(Actor.BROKER)
def clean_up_lost_generation(b: Binding) -> None:
    """The Broker cleans up a LOST binding: first its executions, then the lease, then the rows."""
    require(b.state is BindingState.LOST, "the binding is not LOST")
    require(has_automatic_proof(b), "nothing proves that its writers have stopped")
    require(is_unattended(b), "the scan skips a generation whose audit row is open")
    if not is_quiet(b):
        require(rules.abandon_on_loss, "an execution of the lost worker stays active for ever")
        abandon_executions(b)
    elif lease_names(b):
        clear_lease_of_generation(b)
    else:
        release_generation(b)
