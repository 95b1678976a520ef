"""How a warm, or a first acquire, comes by a worker: it provisions one, confirms it, or finds it lost."""

from quiesce.checker.language import Fair, Settings, because, new, present, require, rule, step

from ..actors import Actor
from ..routes import Answer, Channel, Reply, route
from ..rules import BROKER, READ, cited, rules
from ..state import Binding, Owner, Session, Turn
from ..values import BindingState, Loss, Work
from .adoption import attest, is_admission_closed, is_attested
from .bindings import (
    abandon_executions,
    can_observe,
    finds_worker_dead,
    has_automatic_proof,
    is_quiet,
    is_unattended,
    mark_lost,
    release_generation,
)
from .lease import clear_lease_of_generation
from .placement import is_placement_refused


class ProvisioningRules(Settings):
    provision_rechecks_binding: bool = rule(
        True, BROKER, cited(READ, "#12438"), "A caller that has claimed a binding reads it again before it provisions."
    )


provisioning_rules = ProvisioningRules()


def provision(broker: Owner, b: Binding, worker_fails: bool) -> Reply:
    """Callers in one process join each other."""
    if b.claimed and b.provisioner is not broker:
        because("another Broker, live or dead, has the binding's operation claim")
        return Answer.RUNTIME_PROVISIONING_IN_PROGRESS
    b.claimed = False
    b.provisioner = None
    b.started_by = None if rules.durable_workers else broker
    if worker_fails and not rules.workspace_transport:
        return Answer.WORKER_UNAVAILABLE
    b.provisioned = True
    if worker_fails or not b.worker_alive:
        because("the new worker was not attested, and it may be running")
        b.state = BindingState.RECOVERY_BLOCKED
        return Answer.RUNTIME_BROKER_RECOVERY_BLOCKED
    b.state = BindingState.READY
    attest(broker, b)
    return Answer.OK


def confirm(broker: Owner, b: Binding, worker_fails: bool) -> Reply:
    if b.state is BindingState.RECOVERY_BLOCKED:
        if worker_fails or not (rules.durable_workers and b.worker_alive):
            because("the binding is RECOVERY_BLOCKED, and its worker cannot be attested")
            return Answer.RUNTIME_BROKER_RECOVERY_BLOCKED
        b.state = BindingState.READY
    if not can_observe(broker, b):
        because("the provisioner cannot observe a worker from before its own start, or from an earlier boot")
        return Answer.RUNTIME_BROKER_RECONCILE_TIMEOUT
    if b.worker_alive and worker_fails:
        return Answer.WORKER_UNAVAILABLE
    if b.worker_alive:
        attest(broker, b)
        return Answer.OK
    if is_attested(broker, b):
        finds_worker_dead(b)
        return Answer.RUNTIME_PROVISION_FAILED
    return record_loss(broker, b)


def record_loss(broker: Owner, b: Binding) -> Reply:
    because("the worker is gone, and nothing proves that its writers have stopped")
    mark_lost(b, Loss.PROCESS_EXIT if can_observe(broker, b) else Loss.NONE)
    if b.loss is not Loss.NONE:
        abandon_executions(b)
    return Answer.RUNTIME_BROKER_RUNTIME_LOST


def reclaim(b: Binding | None) -> None:
    """A request that finds both kinds of evidence does not wait for the scan."""
    if b is not None and b.state is BindingState.LOST and has_automatic_proof(b) and is_unattended(b):
        abandon_executions(b)
        if is_quiet(b):
            clear_lease_of_generation(b)
            release_generation(b)


def check_binding(broker: Owner, s: Session, worker_fails: bool) -> Reply:
    if s.revoked:  # Guess: for a warm too.
        because("the Session's grant has been revoked")
        return Answer.WORKSPACE_UNAVAILABLE
    closed = is_admission_closed(s)
    if closed:
        return Answer.RUNTIME_ADMISSION_CLOSED
    reclaim(s.binding)
    b = s.binding
    if b is None:
        if is_placement_refused(s.workspace):
            because("another binding is unreclaimed, so no new one may be placed on this Workspace")
            return Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED
        fresh = new(Binding, session=s)
        s.binding = fresh
        return provision(broker, fresh, worker_fails)
    if b.state is BindingState.PROVISIONING:
        return provision(broker, b, worker_fails)
    if b.state is BindingState.OPERATOR_RECOVERY:
        because("an operator has fenced this binding")
        return Answer.RUNTIME_BINDING_UNAVAILABLE
    if b.state is BindingState.LOST:
        return record_loss(broker, b)
    return confirm(broker, b, worker_fails)


@route(Channel.BROKER, "POST /runtimes:warm", worker_failure=Answer.WORKER_UNAVAILABLE)
def warm(broker: Owner, t: Turn, worker_fails: bool) -> Reply:
    return check_binding(broker, t.session, worker_fails)


def begin_provisioning(broker: Owner, s: Session) -> None:
    require(s.binding is None, "the Session has a binding")
    require(not (s.revoked or s.draining or is_placement_refused(s.workspace)), "the warm is refused")
    s.binding = new(Binding, session=s, provisioner=broker, claimed=True)


@step(Actor.BROKER, Fair.NO)
def provisioning_begins(t: Turn) -> None:
    """A first warm stores the binding as PROVISIONING and claims it. Starting the worker takes time."""
    require(t.phase is Work.WARM, "no warm is on its way")
    begin_provisioning(t.session.owner, t.session)


@step(Actor.BROKER)
def provisioning_ends(b: Binding) -> None:
    """The Broker attests the new worker, whether or not its caller still waits."""
    broker = present(b.provisioner, "no live Broker is provisioning it")
    provision(broker, b, False)


@step(Actor.BROKER, Fair.NO)
def second_caller_reads_binding(b: Binding) -> None:
    """A second caller reads PROVISIONING."""
    require(not provisioning_rules.provision_rechecks_binding, "what a caller read before its claim does not matter")
    require(b.provisioner is not None and not b.stale_caller, "nobody is provisioning it")
    b.stale_caller = True


@step(Actor.BROKER, Fair.NO)
def second_caller_provisions(b: Binding) -> None:
    """The second caller claims the binding, and provisions it on the strength of its earlier read."""
    require(not provisioning_rules.provision_rechecks_binding, "it reads the binding again, and finds it READY")
    require(b.stale_caller and b.state is BindingState.READY, "no caller has a stale read")
    b.stale_caller = False
    provision(b.session.owner, b, False)
