"""Operator recovery up to the evidence file: inspect, prepare, and stopping the writers."""

from quiesce.checker.language import Fair, because, require, step

from ..actors import Actor
from ..calls import show_command
from ..environment.shell import end_descendants, end_processes, end_worker
from ..routes import Answer, Channel, Reply, route
from ..rules import Eligible, rules
from ..state import Binding, Execution, Turn, is_open_ended, is_uncertain
from ..values import Audit, BindingState, Capture, Evidence, ExecutionState, StopEvidence

NO_OPERATOR = "there is no operator recovery"


def qualifies(e: Execution) -> bool:
    if rules.eligible_records is Eligible.ANY:
        return is_uncertain(e) or is_open_ended(e)
    saved = e.state is ExecutionState.SETTLED and e.capture is Capture.PRODUCER_LOST
    return saved and rules.eligible_records is Eligible.PRODUCER_LOST


def is_from_refused_boot(b: Binding) -> bool:
    return b.rebooted and not rules.complete_after_reboot


def has_recoverable_lease(b: Binding) -> bool:
    """Its holder, or its only member on this binding, has a result that qualifies."""
    holder = b.session.workspace.holder
    if holder is not None:
        return holder.binding is b and any(e.turn is holder and qualifies(e) for e in Execution)
    return any(e.turn.binding is b and is_only_member(e.turn) and qualifies(e) for e in Execution)


def is_only_member(t: Turn) -> bool:
    return t.member and not any(other is not t and other.member and other.binding is t.binding for other in Turn)


@route(Channel.COMMAND, "inspect", name="operator-inspect")
def inspection(b: Binding) -> Reply:
    if not rules.durable_workers or not has_recoverable_lease(b):
        return Answer.RECOVERY_UNAVAILABLE
    return Answer.IDENTITY_UNVERIFIED if is_from_refused_boot(b) else Answer.COMMAND_DONE


def is_eligible(b: Binding) -> bool:
    """What inspect prints as `eligibleForPrepare`."""
    return b.audit is Audit.NONE and b.stop is StopEvidence.NONE and b.state in (BindingState.READY, BindingState.LOST)


@step(Actor.OPERATOR, Fair.NO)
def operator_inspects(b: Binding, right_arguments: bool) -> None:
    """The operator runs inspect, which changes nothing."""
    require(rules.operator_recovery, NO_OPERATOR)
    answer = inspection(b)
    show_command(inspection, answer if right_arguments else Answer.RECOVERY_UNAVAILABLE, b)


@route(Channel.COMMAND, "prepare", name="operator-prepare")
def preparation(b: Binding) -> None:
    b.audit = Audit.PREPARED
    if b.state is BindingState.READY and rules.fence_before_attest:
        b.state = BindingState.OPERATOR_RECOVERY


@step(Actor.OPERATOR)
def operator_prepares(b: Binding) -> None:
    """The operator runs prepare: one transaction writes the audit row and fences the binding. There is no abort."""
    require(rules.operator_recovery, NO_OPERATOR)
    require(is_eligible(b), "the binding is not eligible for prepare")
    require(
        inspection(b) is Answer.COMMAND_DONE, "inspect refuses: it needs a holder with a saved producer_lost result"
    )
    preparation(b)
    show_command(preparation, Answer.COMMAND_DONE, b)


@step(Actor.OPERATOR, Fair.NO)
def operator_prepares_in_vain(b: Binding, right_arguments: bool) -> None:
    """A prepare that changes nothing: it is refused, or repeats the first and gets the same id."""
    require(rules.operator_recovery, NO_OPERATOR)
    answer = inspection(b)
    if not right_arguments or (answer is Answer.COMMAND_DONE and b.stop is not StopEvidence.NONE):
        answer = Answer.RECOVERY_UNAVAILABLE
    require(answer is not Answer.COMMAND_DONE or b.audit is Audit.PREPARED, "this would be the first prepare")
    show_command(preparation, answer, b)


@step(Actor.BROKER, Fair.NO)
def late_write_lifts_fence(b: Binding) -> None:
    """A Broker that read the binding before prepare writes it back as READY."""
    require(not rules.prepare_revokes_claim, "prepare revoked its claim, so the write fails")
    require(b.state is BindingState.OPERATOR_RECOVERY, "the binding is not fenced")
    b.state = BindingState.READY


def is_attending(b: Binding) -> bool:
    """Whether the operator is at work on the host. If early evidence is accepted, that may be before prepare."""
    early = not rules.attestation_after_prepare and is_eligible(b) and inspection(b) is Answer.COMMAND_DONE
    return b.audit is Audit.PREPARED or early


@step(Actor.OPERATOR)
def operator_stops_worker(b: Binding) -> None:
    """The operator kills the registered worker."""
    require(rules.operator_recovery, NO_OPERATOR)
    require(is_attending(b) and b.worker_alive, "the operator has no worker to stop")
    end_worker(b)


@step(Actor.OPERATOR)
def operator_writes_evidence(b: Binding) -> None:
    """The operator stops every other writer, and says so in the evidence file. No software checks that it is true."""
    require(rules.operator_recovery, NO_OPERATOR)
    require(is_attending(b) and b.evidence is Evidence.NONE, "the operator has no evidence to write")
    require(not (b.worker_alive and rules.require_worker_absent), "the operator stops the worker first")
    if rules.operator_honest:
        end_descendants(b)
        end_processes(b)
    else:
        because("the statement is well formed, and false")
    fenced = b.audit is Audit.PREPARED and b.state is not BindingState.READY
    b.evidence = Evidence.AFTER_FENCE if fenced else Evidence.BEFORE_FENCE


@step(Actor.OPERATOR, Fair.NO)
def operator_rewrites_evidence(b: Binding) -> None:
    """The operator changes the file after it has been stored."""
    require(rules.operator_recovery and not rules.attestation_immutable, "only the same file is accepted")
    require(
        b.audit is Audit.PREPARED and b.attestation is b.evidence and b.evidence is Evidence.AFTER_FENCE,
        "no file has been stored",
    )
    b.evidence = Evidence.REWRITTEN
