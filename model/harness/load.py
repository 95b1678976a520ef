"""POST /session/:id/load: a passive load for a cancelled Turn, and a drive load, which runs the tool, for any other."""

from quiesce.checker.language import Fair, because, require, step

from ..actors import Actor, Is
from ..broker.executions import start, status
from ..broker.sessions import acquire, release
from ..calls import call, heard
from ..coordinator.replies import deliver_late_answer, hear_load
from ..routes import OUTCOME_UNKNOWN, STILL_ACTIVE, Answer, Channel, Delivery, Reply, Watermark, route
from ..rules import FailedDriveLoad, FailedLoad, LostRuntime, Untakeable, rules
from ..state import Execution, Turn, has_open_call, has_open_shell_call, is_unsettled
from ..values import TAKEABLE, Attachment, Attempt, Idle, Load, LoadPhase, Progress, TerminalRecord
from .journal import append, commit_result, commit_terminal, read_journal
from .rounds import begin_calls, finish_call, is_at, leave_calls
from .session import attach, awaits_reopening, end_handler

REFUSED_FOR_GOOD = (
    Answer.RUNTIME_SESSION_NOT_ACQUIRABLE,
    Answer.RUNTIME_SESSION_NOT_READY,
    Answer.RUNTIME_SESSION_CONFLICT,
    Answer.RUNTIME_ADMISSION_CLOSED,
    Answer.RUNTIME_BROKER_RUNTIME_LOST,
    Answer.RUNTIME_BROKER_RECOVERY_BLOCKED,
    Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED,
)


def refuses_load(t: Turn) -> bool:
    attachment = t.session.attachment
    busy = t.phase is not Idle.IDLE  # Guess: a repeated load is not answered while work runs.
    return (
        isinstance(t.phase, LoadPhase)
        or attachment is Attachment.SOLE
        or (attachment is Attachment.RELOADABLE and busy)
    )


@route(Channel.HARNESS, "POST /session/{session}/load")
def load(t: Turn, passive: bool, store_fails: bool) -> Reply:
    """The request arrives. PENDING means that the steps below take it from here."""
    if refuses_load(t) or awaits_reopening(t):
        require(not store_fails, "a refused load reads nothing")
        if not refuses_load(t):
            return Answer.HOSTED_TURN_RECOVERY_REQUIRED
        because("the Session is attached, or still opening, and load is not idempotent")
        return Answer.HOSTED_SESSION_ALREADY_ATTACHED
    if not read_journal(t, store_fails):
        return Answer.MANAGED_SESSION_OPEN_FAILED
    if not is_unsettled(t):
        attach(t.session)
        return Answer.OK
    parked_shell = not passive and has_open_shell_call(t)
    if t.checkpoint in TAKEABLE and not parked_shell:
        acquires = rules.passive_load_acquires if passive else has_open_call(t) or rules.drive_load_always_acquires
        if acquires:
            t.phase = Load.ACQUIRE
        else:
            begin_calls(t, Load.CALLS, Progress.STATUS, Load.ANSWER)
    elif rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Load.SETTLE
    elif parked_shell:
        because("a drive load refuses a Shell call that is in progress")
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    else:
        because("only the checkpoints await_runtime and results_ready can be taken over")
        declines = rules.untakeable_turn is Untakeable.DECLINE and not passive
        return Answer.HOSTED_TURN_RECOVERY_DECLINED if declines else Answer.HOSTED_TURN_RECOVERY_REQUIRED
    t.passive = passive
    return Answer.PENDING


def fail_load(t: Turn) -> None:
    if t.passive:
        after_status = rules.failed_load_releases is FailedLoad.AFTER_STATUS and t.phase is Load.CALLS
        releases = after_status or rules.failed_load_releases is FailedLoad.ALWAYS
    else:
        releases = rules.failed_drive_load_releases is FailedDriveLoad.ALWAYS or not t.owed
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
    if answer is Answer.OK or (answer is Answer.RUNTIME_BROKER_RUNTIME_LOST and goes_on_without_runtime(t)):
        t.acquired = answer is Answer.OK
        begin_calls(t, Load.CALLS, Progress.STATUS if t.passive else Progress.START, Load.ANSWER)
    elif answer in REFUSED_FOR_GOOD and rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Load.SETTLE
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_reads_status(e: Execution, delivery: Delivery) -> None:
    """A passive load reads the state of the item in progress."""
    require(is_at(e, Load.CALLS, Progress.STATUS), "no passive load is about to read a status")
    t = e.turn
    answer = call(status, t, delivery, e)
    lost = rules.cancel_lost_runtime is not LostRuntime.NEVER and rules.passive_load_acquires and not t.acquired
    if lost and answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
        finish_call(e, Load.ANSWER)
    elif lost and not (answer is Answer.SETTLED and rules.cancel_lost_runtime is LostRuntime.TERMINAL):
        because("the Runtime is lost, and the load goes on only if its call is ABANDONED")
        fail_load(t)
    elif answer is Answer.SETTLED or answer in STILL_ACTIVE:
        finish_call(e, Load.ANSWER)
    elif answer in OUTCOME_UNKNOWN:
        leave_calls(t, Load.SETTLE if rules.untakeable_turn is Untakeable.SETTLE else Load.ANSWER_UNKNOWN)
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_starts(e: Execution, delivery: Delivery) -> None:
    """A drive load starts the item in progress."""
    require(is_at(e, Load.CALLS, Progress.START), "no drive load is about to start a call")
    call(start, e.turn, delivery, e)
    e.progress = Progress.POLL


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def load_polls(e: Execution, delivery: Delivery) -> None:
    """A drive load polls the call that it started."""
    require(is_at(e, Load.CALLS, Progress.POLL), "no drive load is polling")
    answer = call(status, e.turn, delivery, e)
    if answer is Answer.SETTLED:
        e.progress = Progress.RESOLVE
    elif answer in OUTCOME_UNKNOWN and rules.untakeable_turn is Untakeable.SETTLE:
        leave_calls(e.turn, Load.SETTLE)
    elif answer not in STILL_ACTIVE:
        fail_load(e.turn)


@step(Actor.HARNESS)
def load_resolves(e: Execution, store_fails: bool) -> None:
    """A drive load journals the result."""
    require(is_at(e, Load.CALLS, Progress.RESOLVE), "no drive load has a result to journal")
    if append(commit_result, e.turn, store_fails, e=e):
        finish_call(e, Load.ANSWER)
    else:
        fail_load(e.turn)


@step(Actor.HARNESS)
def load_settles(t: Turn, store_fails: bool) -> None:
    """The load ends a Turn that nobody can take over: cancelled if no call is in progress, else failed."""
    require(t.phase is Load.SETTLE, "no load is about to end the Turn")
    record = TerminalRecord.CANCELLED if t.passive and not has_open_call(t) else TerminalRecord.FAILED
    written = append(commit_terminal, t, store_fails, record=record)
    t.phase = Load.ANSWER if written else Load.REFUSE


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
        t.admitted = False
    elif t.session.attachment is Attachment.NONE:
        t.session.latched = False
    if awaited:
        hear_load(t, heard(answer, delivery), is_unsettled(t), t.phase is Load.ANSWER_UNKNOWN)
    end_handler(t)
