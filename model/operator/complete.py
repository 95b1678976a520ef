"""The operator's `complete`: nine durable steps, C0 to C8. Brokers run between them, and it can die after any."""

from enum import Enum

from quiesce.checker.language import Fair, because, fault, require, step

from ..actors import Actor, Is
from ..broker.bindings import abandon_executions, is_quiet, mark_lost, release_generation
from ..broker.lease import clear_lease_of_generation
from ..calls import Fault, show_command
from ..routes import Answer, Channel, Reply, route
from ..rules import rules
from ..state import Binding, lease_names
from ..values import Audit, BindingState, Command, Evidence, Loss, StopEvidence
from .prepare import NO_OPERATOR, is_from_refused_boot


class Mistake(Enum):
    NONE = "none"
    WRONG_RECOVERY = "an unknown id, or a changed file"
    BAD_FILE = "a malformed or misplaced file"


@route(Channel.COMMAND, "complete", name="operator-complete")
def completion(b: Binding) -> None:
    if b.stop not in (StopEvidence.NONE, StopEvidence.OPERATOR):
        because("another path has recorded stop evidence, so this audit row can never close")
        end_command(b, Answer.STOP_EVIDENCE_MISMATCH)
    else:
        b.command = Command.CLOSE if b.state is BindingState.RELEASED else Command.RETIRE


def end_command(b: Binding, answer: Reply) -> None:
    b.command = Command.NONE
    show_command(completion, answer, b)


def worker_may_live(b: Binding) -> bool:
    return (b.worker_alive and rules.require_worker_absent) or is_from_refused_boot(b)


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE, Is.ROUTINE)
def complete_begins(b: Binding) -> None:
    """C0: the operator runs complete, which checks the audit row and the file."""
    require(rules.operator_recovery, NO_OPERATOR)
    require(b.audit is Audit.PREPARED and b.command is Command.NONE, "no recovery is waiting for complete")
    require(b.evidence is not Evidence.NONE, "there is no evidence file")
    completion(b)


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE, Is.ROUTINE)
def complete_retires_registration(b: Binding) -> None:
    """C1: the one registered worker is gone, and its registration becomes a tombstone."""
    require(b.command is Command.RETIRE, "complete is not at C1")
    if worker_may_live(b):
        because("the worker is alive, or this build refuses a registration from an earlier boot")
        end_command(b, Answer.IDENTITY_UNVERIFIED)
    else:
        b.retired = True
        b.command = Command.ATTEST if rules.attest_before_clear else Command.CLAIM


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE)
def complete_attests(b: Binding) -> None:
    """C2: the attestation is stored."""
    require(b.command is Command.ATTEST, "complete is not at C2")
    if b.attestation is Evidence.NONE and not lease_names(b):
        because("the exact holder is gone")
        end_command(b, Answer.RECOVERY_UNAVAILABLE)
        return
    if b.attestation is Evidence.NONE or not rules.attestation_immutable:
        b.attestation = b.evidence
    b.command = Command.CLAIM


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE, Is.ROUTINE)
def complete_claims(b: Binding) -> None:
    """C3: the command takes the binding's operation claim."""
    require(b.command is Command.CLAIM, "complete is not at C3")
    if b.claimed:
        because("the claim of an earlier complete has not expired")
        end_command(b, Answer.FENCE_CHANGED)
    else:
        b.claimed = True
        b.command = Command.MARK_LOST


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE)
def complete_marks_lost(b: Binding) -> None:
    """C4: the binding becomes LOST, with loss evidence and the operator's stop evidence."""
    require(b.command is Command.MARK_LOST, "complete is not at C4")
    if b.stop is StopEvidence.NONE and lease_names(b):
        mark_lost(b, Loss.PROCESS_EXIT)
        b.stop = StopEvidence.OPERATOR
    if b.stop is StopEvidence.OPERATOR:
        b.command = Command.ABANDON
    else:
        end_command(b, Answer.RECOVERY_UNAVAILABLE)


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE)
def complete_abandons(b: Binding) -> None:
    """C5: active executions become ABANDONED."""
    require(b.command is Command.ABANDON, "complete is not at C5")
    abandon_executions(b)
    b.command = Command.CLEAR


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE)
def complete_clears_holder(b: Binding) -> None:
    """C6: the lease is cleared, if it still names this generation."""
    require(b.command is Command.CLEAR, "complete is not at C6")
    if is_quiet(b):
        clear_lease_of_generation(b)
        b.command = Command.RELEASE
    else:
        end_command(b, Answer.RECOVERY_PENDING)


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE)
def complete_releases_generation(b: Binding) -> None:
    """C7: the Runtime Sessions and the binding become RELEASED, which lifts the placement fence."""
    require(b.command is Command.RELEASE, "complete is not at C7")
    if b.state is BindingState.LOST:
        release_generation(b)
    b.command = Command.CLOSE


@step(Actor.OPERATOR, Fair.WEAK, Is.PART_OF_COMPLETE)
def complete_closes_audit(b: Binding) -> None:
    """C8: the audit row is completed."""
    require(b.command is Command.CLOSE, "complete is not at C8")
    b.audit = Audit.COMPLETED
    b.claimed = False
    end_command(b, Answer.COMMAND_DONE)


@step(Actor.OPERATOR, Fair.NO)
def completes_in_vain(b: Binding, mistake: Mistake) -> None:
    """A complete that changes nothing: it is refused at once, or repeats one that has finished."""
    require(rules.operator_recovery, NO_OPERATOR)
    if mistake is Mistake.WRONG_RECOVERY or b.audit is Audit.NONE:
        answer = Answer.RECOVERY_UNAVAILABLE
    elif mistake is Mistake.BAD_FILE:
        answer = Answer.EVIDENCE_REFUSED
    elif b.audit is Audit.COMPLETED:
        answer = Answer.COMMAND_DONE
    else:
        require(worker_may_live(b), "the worker is gone, so complete would get past C1")
        answer = Answer.IDENTITY_UNVERIFIED
    show_command(completion, answer, b)


@step(Actor.HOST, Fair.NO)
def complete_dies(b: Binding) -> None:
    """The command dies between two steps. No scan finishes its work."""
    require(b.command is not Command.NONE, "complete is not running")
    fault(Fault.OPERATOR_DEATH)
    b.command = Command.NONE


@step(Actor.HOST)
def operation_claim_expires(b: Binding) -> None:
    """The operation claim of a complete, or of a provisioning Broker, that has died expires."""
    running = b.command in (Command.MARK_LOST, Command.ABANDON, Command.CLEAR, Command.RELEASE, Command.CLOSE)
    require(b.claimed and not running and b.provisioner is None, "no dead process has a claim")
    b.claimed = False
