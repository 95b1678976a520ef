"""The work of a load that has to reach the Broker or the journal before it can answer."""

from enum import Enum

from quiesce.checker.language import Fair, Settings, because, require, rule, step

from ..actors import Actor, Is
from ..broker.executions import start, status
from ..broker.sessions import acquire, release
from ..calls import call, heard
from ..coordinator.replies import deliver_late_answer, hear_load
from ..routes import OUTCOME_UNKNOWN, STILL_ACTIVE, Answer, Delivery, Watermark
from ..rules import HARNESS, READ, FailedDriveLoad, FailedLoad, LostRuntime, Untakeable, cited, rules
from ..state import Execution, Turn, has_open_call, is_unsettled
from ..values import (
    Attachment,
    Attempt,
    Load,
    Payment,
    Progress,
    TerminalRecord,
)
from .debt import begin_payment
from .journal import Write, append, commit_result, commit_terminal
from .load import load
from .rounds import begin_calls, finish_call, is_at, leave_calls
from .session import attach, end_handler

NO_EVIDENCE = Answer.RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE
REFUSED_FOR_GOOD = (
    Answer.RUNTIME_SESSION_NOT_ACQUIRABLE,
    Answer.RUNTIME_SESSION_NOT_READY,
    Answer.RUNTIME_SESSION_CONFLICT,
    Answer.RUNTIME_ADMISSION_CLOSED,
    Answer.RUNTIME_BINDING_UNAVAILABLE,
    Answer.RUNTIME_BROKER_RUNTIME_LOST,
    Answer.RUNTIME_BROKER_RECOVERY_BLOCKED,
    Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED,
    Answer.RUNTIME_PROVISIONING_IN_PROGRESS,  # That is a later generation than the Turn's.
    Answer.WORKSPACE_UNAVAILABLE,
)


class UnknownCall(Enum):
    FAILS = "fails"
    SKIPS = "skips"
    STOPS = "stops"


class RecoveryRules(Settings):
    drive_load_meets_unknown: UnknownCall = rule(
        UnknownCall.FAILS,
        HARNESS,
        cited(READ, "hosted-runtime-recovery.ts"),
        "What a drive load does about a call whose outcome is unknown: fail; start the later calls, and report it; or "
        "(proposed here) report it at once.",
    )


recovery_rules = RecoveryRules()


def fail_load(t: Turn) -> None:
    if t.passive:
        after_status = rules.failed_load_releases is FailedLoad.AFTER_STATUS and t.phase is Load.CALLS
        releases = after_status or rules.failed_load_releases is FailedLoad.ALWAYS
    else:
        unowed = rules.failed_drive_load_releases is FailedDriveLoad.UNLESS_OWED and not t.owed
        releases = unowed or rules.failed_drive_load_releases is FailedDriveLoad.ALWAYS
    leave_calls(t, Load.RELEASE if releases else Load.REFUSE)


def goes_on_without_runtime(t: Turn) -> bool:
    if rules.cancel_lost_runtime is LostRuntime.NEVER or not t.passive:
        return False
    return has_open_call(t) or rules.cancel_lost_runtime is LostRuntime.TERMINAL


@step(Actor.HARNESS)
def load_acquires(t: Turn, delivery: Delivery) -> None:
    """The load acquires the Turn's Runtime Session, which makes this Broker adopt it."""
    require(t.phase is Load.ACQUIRE, "no load is about to acquire")
    answer = call(acquire, t, delivery)
    if answer in REFUSED_FOR_GOOD and rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Load.SETTLE
    elif answer is Answer.OK or (answer is Answer.RUNTIME_BROKER_RUNTIME_LOST and goes_on_without_runtime(t)):
        t.acquired = answer is Answer.OK
        begin_calls(t, Load.CALLS, Progress.STATUS if t.passive else Progress.START, Load.ANSWER)
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_reads_status(e: Execution, delivery: Delivery) -> None:
    """A passive load reads the state of the item in progress."""
    require(is_at(e, Load.CALLS, Progress.STATUS), "no passive load is about to read a status")
    t = e.turn
    answer = call(status, t, delivery, e, reconcile=rules.load_reconciles)
    lost = rules.cancel_lost_runtime is not LostRuntime.NEVER and rules.passive_load_acquires and not t.acquired
    if lost and answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
        finish_call(e, Load.ANSWER)
    elif lost and not (answer is Answer.SETTLED and rules.cancel_lost_runtime is LostRuntime.TERMINAL):
        because("the Runtime is lost, and the load goes on only if its call is ABANDONED")
        fail_load(t)
    elif answer is Answer.SETTLED or answer in STILL_ACTIVE:
        finish_call(e, Load.ANSWER)
    elif answer in OUTCOME_UNKNOWN or (answer is NO_EVIDENCE and rules.load_reconciles):
        leave_calls(t, Load.SETTLE if rules.untakeable_turn is Untakeable.SETTLE else Load.ANSWER_UNKNOWN)
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_starts(e: Execution, delivery: Delivery) -> None:
    """A drive load starts the item in progress."""
    require(is_at(e, Load.CALLS, Progress.START), "no drive load is about to start a call")
    answer = call(start, e.turn, delivery, e)
    e.progress = Progress.RESOLVE if answer is Answer.SETTLED else Progress.POLL


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def load_polls(e: Execution, delivery: Delivery) -> None:
    """A drive load polls the call that it started."""
    require(is_at(e, Load.CALLS, Progress.POLL), "no drive load is polling")
    answer = call(status, e.turn, delivery, e)
    if answer is Answer.SETTLED:
        e.progress = Progress.RESOLVE
    elif answer is Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN and rules.load_reconciles:
        e.progress = Progress.RECONCILE
    elif answer in OUTCOME_UNKNOWN:
        leave_unknown_call(e)
    elif answer not in STILL_ACTIVE:
        fail_load(e.turn)


@step(Actor.HARNESS)
def load_asks_worker(e: Execution, delivery: Delivery) -> None:
    """A drive load asks once, with reconcile, about a call that is UNKNOWN. It does not wait for a running one."""
    require(rules.load_reconciles and is_at(e, Load.CALLS, Progress.RECONCILE), "no drive load has met an UNKNOWN call")
    answer = call(status, e.turn, delivery, e, reconcile=True)
    if answer is Answer.SETTLED:
        e.progress = Progress.RESOLVE
    elif answer in STILL_ACTIVE or answer in OUTCOME_UNKNOWN or answer is NO_EVIDENCE:
        leave_unknown_call(e)
    else:
        fail_load(e.turn)


def leave_unknown_call(e: Execution) -> None:
    if rules.untakeable_turn is Untakeable.SETTLE:
        leave_calls(e.turn, Load.SETTLE)
    elif recovery_rules.drive_load_meets_unknown is UnknownCall.SKIPS:
        because("the load goes on to the round's next call")
        finish_call(e, Load.ANSWER_UNKNOWN)
    elif recovery_rules.drive_load_meets_unknown is UnknownCall.STOPS:
        leave_calls(e.turn, Load.ANSWER_UNKNOWN)
    else:
        fail_load(e.turn)


@step(Actor.HARNESS)
def load_resolves(e: Execution, write: Write) -> None:
    """A drive load journals the result."""
    require(is_at(e, Load.CALLS, Progress.RESOLVE), "no drive load has a result to journal")
    if append(commit_result, e.turn, write, e=e):
        skipped = recovery_rules.drive_load_meets_unknown is UnknownCall.SKIPS and has_open_call(e.turn)
        finish_call(e, Load.ANSWER_UNKNOWN if skipped else Load.ANSWER)
    else:
        fail_load(e.turn)


@step(Actor.HARNESS)
def load_settles(t: Turn, write: Write) -> None:
    """The load ends the Turn itself: cancelled if it is passive and no call is in progress, else failed."""
    require(t.phase is Load.SETTLE, "no load is about to end the Turn")
    record = TerminalRecord.CANCELLED if t.passive and not has_open_call(t) else TerminalRecord.FAILED
    written = append(commit_terminal, t, write, record=record)
    t.phase = Load.ANSWER if written else Load.REFUSE
    if written and t.session.attachment is Attachment.NONE:
        begin_payment(t, Payment.RELEASE)


@step(Actor.HARNESS)
def load_releases(t: Turn, delivery: Delivery) -> None:
    """A load that has failed releases the Runtime Session. An error here is only logged."""
    require(t.phase is Load.RELEASE, "no failed load is about to release")
    call(release, t, delivery)
    t.phase = Load.REFUSE


@step(Actor.HARNESS, Fair.WEAK, Is.END_OF_REQUEST)
def load_answers(t: Turn, delivery: Delivery) -> None:
    """The load answers. On success the Session is attached, and what it acquired is owed."""
    require(t.phase in (Load.ANSWER, Load.ANSWER_UNKNOWN, Load.REFUSE), "no load is ready to answer")
    refused = t.phase is Load.REFUSE
    answer = Answer.HOSTED_TURN_RECOVERY_REQUIRED if refused else Answer.OK
    awaited = t.attempt is Attempt.AWAITING_LOAD
    deliver_late_answer(t, load, answer, delivery, awaited, Watermark.NONE if refused else Watermark.HEAD)
    if not refused:
        attach(t.session)
        t.owed = t.owed or t.acquired
    elif t.session.attachment is Attachment.NONE:
        t.session.latched = False
    if awaited:
        hear_load(t, heard(answer, delivery), is_unsettled(t), t.phase is Load.ANSWER_UNKNOWN)
    end_handler(t)
