"""POST /session/:id/load: a passive load for a cancelled Turn, and a drive load, which runs the tool, for any other."""

from enum import Enum

from quiesce.checker.language import Fair, Settings, because, require, rule, step

from ..actors import Actor, Is
from ..broker.executions import start, status
from ..broker.sessions import acquire, release
from ..calls import call, heard
from ..coordinator.replies import deliver_late_answer, hear_load
from ..routes import OUTCOME_UNKNOWN, STILL_ACTIVE, Answer, Channel, Delivery, Reply, Watermark, route
from ..rules import HARNESS, READ, FailedDriveLoad, FailedLoad, LostRuntime, Untakeable, cited, rules
from ..state import Execution, Turn, has_open_call, has_open_shell_call, is_unsettled
from ..values import (
    TAKEABLE,
    Action,
    Attachment,
    Attempt,
    Checkpoint,
    Idle,
    Load,
    LoadPhase,
    Payment,
    Progress,
    TerminalRecord,
    Work,
    WorkPhase,
)
from .debt import begin_payment
from .journal import Write, append, commit_result, commit_terminal, read_journal
from .resuming import can_resume_approval, can_resume_round, resume_approval, resume_round
from .rounds import begin_calls, finish_call, is_at, leave_calls
from .session import attach, awaits_reopening, end_handler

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


class LoadRules(Settings):
    busy_load_answered: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13163"),
        "A passive load of a Session that is working on the Turn, or has settled it, is answered 200, with no report.",
    )
    cancel_load_settles: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13174"),
        "A cancellation load writes `cancelled` itself, with no Broker call, if no call is unsettled or unconsumed "
        "and no approval is open.",
    )
    settled_turn_completes: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13174"),
        "A drive load that finds turn_settled answers 200, and then releases, with no acquire, and writes `completed`.",
    )
    open_approval_attaches: bool = rule(
        False, HARNESS, cited(READ, "#13174"), "A load that finds an open approval answers 200, and drives nothing."
    )
    drive_load_meets_unknown: UnknownCall = rule(
        UnknownCall.FAILS,
        HARNESS,
        cited(READ, "hosted-runtime-recovery.ts"),
        "What a drive load does about a call whose outcome is unknown: fail; start the later calls, and report it; or "
        "(proposed here) report it at once.",
    )


load_rules = LoadRules()


def refuses_load(t: Turn, passive: bool) -> bool:
    attachment = t.session.attachment
    if isinstance(t.phase, LoadPhase):
        return True
    nothing_to_recover = isinstance(t.phase, WorkPhase) or (t.phase is Idle.IDLE and not is_unsettled(t))
    if passive and load_rules.busy_load_answered and nothing_to_recover:
        return False
    return attachment is Attachment.SOLE or (attachment is Attachment.RELOADABLE and t.phase is not Idle.IDLE)


@route(Channel.HARNESS, "POST /session/{session}/load")
def load(t: Turn, passive: bool, store_fails: bool) -> Reply:
    """The request arrives. PENDING means that the steps below take it from here."""
    if refuses_load(t, passive) or awaits_reopening(t) or t.phase is not Idle.IDLE:
        require(not store_fails, "it reads nothing")
        if refuses_load(t, passive):
            because("the Session is attached, or still opening, and load is not idempotent")
            return Answer.HOSTED_SESSION_ALREADY_ATTACHED
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED if t.phase is Idle.IDLE else Answer.OK
    if not read_journal(t, store_fails):
        return Answer.MANAGED_SESSION_OPEN_FAILED
    answer = take_over(t, passive)
    if answer is Answer.OK:
        attach(t.session)
    elif answer is Answer.PENDING:
        t.passive = passive
    return answer


def take_over(t: Turn, passive: bool) -> Reply:
    if not is_unsettled(t):
        for each in Turn:
            if each.session is t.session:
                begin_payment(each, Payment.RELEASE)
        return Answer.OK
    if t.session.attachment is Attachment.NONE and any(e.turn is t and e.receipt for e in Execution):
        because("the journal has an incomplete capture")
        if rules.untakeable_turn is not Untakeable.SETTLE:
            return Answer.HOSTED_TURN_RECOVERY_REQUIRED
        t.phase = Load.SETTLE
        return Answer.PENDING
    if can_resume_approval(t):
        resume_approval(t, passive)
        return Answer.OK
    if can_resume_round(t) and not passive:
        resume_round(t)
        return Answer.OK
    return recover(t, passive)


def recover(t: Turn, passive: bool) -> Reply:
    open_approval = t.checkpoint is Checkpoint.AWAIT_ACTION and t.action is Action.REQUESTED
    needs_runtime = t.checkpoint in (Checkpoint.AWAIT_RUNTIME, Checkpoint.RESULTS_READY)
    if open_approval and load_rules.open_approval_attaches:
        because("the load leaves the approval open, and nothing waits for it")
        return Answer.OK
    elif passive and load_rules.cancel_load_settles and not (needs_runtime or open_approval):
        t.phase = Load.SETTLE
    elif t.checkpoint in TAKEABLE and (passive or not has_open_shell_call(t)):
        acquires = rules.passive_load_acquires if passive else has_open_call(t) or rules.drive_load_always_acquires
        if acquires:
            t.phase = Load.ACQUIRE
        else:
            begin_calls(t, Load.CALLS, Progress.STATUS, Load.ANSWER)
    elif t.checkpoint is Checkpoint.TURN_SETTLED and load_rules.settled_turn_completes and not (passive or t.blocked):
        t.phase = Work.SETTLE if t.debt else Work.RELEASE
        return Answer.OK
    elif rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Load.SETTLE
    else:
        return refuse_takeover(t, passive)
    return Answer.PENDING


def refuse_takeover(t: Turn, passive: bool) -> Reply:
    if t.checkpoint in TAKEABLE:
        because("a drive load refuses a Shell call that is in progress")
    else:
        because("only the checkpoints await_runtime and results_ready can be taken over")
    expired = t.checkpoint is Checkpoint.AWAIT_ACTION and t.action is Action.EXPIRED
    declines = rules.untakeable_turn is Untakeable.DECLINE and not (passive or expired)
    return Answer.HOSTED_TURN_RECOVERY_DECLINED if declines else Answer.HOSTED_TURN_RECOVERY_REQUIRED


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
    elif load_rules.drive_load_meets_unknown is UnknownCall.SKIPS:
        because("the load goes on to the round's next call")
        finish_call(e, Load.ANSWER_UNKNOWN)
    elif load_rules.drive_load_meets_unknown is UnknownCall.STOPS:
        leave_calls(e.turn, Load.ANSWER_UNKNOWN)
    else:
        fail_load(e.turn)


@step(Actor.HARNESS)
def load_resolves(e: Execution, write: Write) -> None:
    """A drive load journals the result."""
    require(is_at(e, Load.CALLS, Progress.RESOLVE), "no drive load has a result to journal")
    if append(commit_result, e.turn, write, e=e):
        skipped = load_rules.drive_load_meets_unknown is UnknownCall.SKIPS and has_open_call(e.turn)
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
