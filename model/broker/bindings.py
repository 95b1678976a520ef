"""The Broker's view of a worker: provisioning, adoption, loss, and the clean-up of a lost generation."""

from quiesce.checker.language import because, new, require, step

from ..actors import Actor
from ..routes import Answer, Channel, Reply, route
from ..rules import rules
from ..state import Binding, Execution, Owner, Session, Turn, is_fenced, lease_names
from ..values import TERMINAL, Audit, BindingState, ExecutionState, Late, Loss, RuntimeState, StopEvidence, WorkerCall


def is_serving(b: Binding | None) -> bool:
    return b is not None and b.state is BindingState.READY


def can_observe(broker: Owner, b: Binding) -> bool:
    """Whether this Broker's provisioner can tell if the worker is alive."""
    return not b.rebooted and (rules.durable_workers or b.started_by is broker)


def can_reach(broker: Owner, b: Binding | None) -> bool:
    return b is not None and b.state is BindingState.READY and b.worker_alive and can_observe(broker, b)


def is_unattended(b: Binding) -> bool:
    """Whether automatic recovery may touch it."""
    return b.audit is Audit.NONE or not rules.scan_skips_prepared


def is_quiet(b: Binding) -> bool:
    return all(e.state in TERMINAL for e in Execution if e.turn.binding is b)


def mark_lost(b: Binding, loss: Loss) -> None:
    b.state = BindingState.LOST
    if b.loss is Loss.NONE:
        b.loss = loss


def drop_claim(e: Execution) -> None:
    e.claim = None
    if e.call is WorkerCall.SENDING:
        e.call = WorkerCall.NONE


def abandon_executions(b: Binding) -> None:
    for e in Execution:
        if rules.abandon_on_loss and e.turn.binding is b and e.state not in TERMINAL:
            e.state = ExecutionState.ABANDONED
            drop_claim(e)


def check_binding(broker: Owner, s: Session) -> Reply:
    """Provision, confirm or adopt the Session's worker."""
    b = s.binding
    if b is None:
        if is_fenced(s.workspace):
            because("another binding on this Workspace is unreclaimed, so no new one may be placed")
            return Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED
        s.binding = new(Binding, session=s, started_by=None if rules.durable_workers else broker)
        return Answer.OK
    if b.state is BindingState.OPERATOR_RECOVERY:  # Guess: the code.
        because("an operator has fenced this binding")
        return Answer.RUNTIME_BROKER_RECOVERY_BLOCKED
    if b.state is BindingState.READY and not can_observe(broker, b):
        because("the provisioner cannot observe a worker from before its own start, or from an earlier boot")
        return Answer.RUNTIME_BROKER_RECONCILE_TIMEOUT
    if b.state is BindingState.READY and b.worker_alive:
        return Answer.OK
    because("the worker is gone, and nothing proves that its writers have stopped")
    if b.state is BindingState.READY:
        mark_lost(b, Loss.PROCESS_EXIT)
    abandon_executions(b)
    return Answer.RUNTIME_BROKER_RUNTIME_LOST


@route(Channel.BROKER, "POST /runtimes:warm")
def warm(broker: Owner, t: Turn) -> Reply:
    return check_binding(broker, t.session)


def clear_lost_holder(b: Binding) -> None:
    w = b.session.workspace
    if lease_names(b) or (w.holder is not None and not rules.clear_exact_holder_only):
        w.holder = None


def mark_released(t: Turn) -> None:
    t.runtime = RuntimeState.RELEASED
    t.adopted_by = None
    t.also_adopted_by = None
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
    require(b.rebooted or b.state is BindingState.READY, "the loss is known, and the host has not rebooted")
    require(is_unattended(b), "the scan skips a generation whose audit row is open")
    mark_lost(b, Loss.REBOOT if b.rebooted else Loss.PROCESS_EXIT)
    if b.rebooted:
        b.stop = StopEvidence.REBOOT


@step(Actor.BROKER)
def clean_up_lost_generation(b: Binding) -> None:
    """The Broker cleans up a LOST binding: first its executions, then the lease, then the rows."""
    require(b.state is BindingState.LOST, "the binding is not LOST")
    require(
        b.stop in (StopEvidence.REBOOT, StopEvidence.EMPTY_UNIT) or rules.release_on_worker_death,
        "nothing proves that its writers have stopped",
    )
    require(is_unattended(b), "the scan skips a generation whose audit row is open")
    if not is_quiet(b):
        require(rules.abandon_on_loss, "an execution of the lost worker stays active for ever")
        abandon_executions(b)
    elif lease_names(b):
        clear_lost_holder(b)
    else:
        release_generation(b)
