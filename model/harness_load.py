"""POST /session/:id/load: a passive load for a cancelled Turn, and a drive load, which runs the tool, for any other."""

from quiesce.checker.language import because, require, step

from .actors import Actor
from .broker_client import call_acquire, call_release, call_start, call_status
from .harness import attach, awaits_reopening, end_handler, item_of
from .journal import append, read_journal, resolve_item, write_terminal_record
from .replies import deliver_late_answer, hear_load
from .routes import OUTCOME_UNKNOWN, STILL_ACTIVE, Answer, Delivery, Route, Watermark
from .rules import FailedDriveLoad, FailedLoad, LostRuntime, Untakeable, rules
from .state import Turn, is_unsettled
from .values import LOAD_PHASES, TAKEABLE, Attachment, Attempt, Phase, Record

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
    busy = t.phase is not Phase.IDLE  # Guess: a repeated load is not answered while work runs.
    return t.phase in LOAD_PHASES or attachment is Attachment.SOLE or (attachment is Attachment.RELOADABLE and busy)


def load(t: Turn, passive: bool, store_fails: bool) -> Answer:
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
    parked_shell = not passive and t.item is not None and t.item.shell
    if t.checkpoint in TAKEABLE and not parked_shell:
        acquires = rules.passive_load_acquires if passive else t.item is not None or rules.drive_load_always_acquires
        t.phase = Phase.LOAD_ACQUIRE if acquires else Phase.LOAD_ANSWER if t.item is None else Phase.LOAD_STATUS
    elif rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Phase.LOAD_SETTLE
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
        after_status = rules.failed_load_releases is FailedLoad.AFTER_STATUS and t.phase is Phase.LOAD_STATUS
        releases = after_status or rules.failed_load_releases is FailedLoad.ALWAYS
    else:
        releases = rules.failed_drive_load_releases is FailedDriveLoad.ALWAYS or not t.owed
    t.phase = Phase.LOAD_RELEASE if releases else Phase.LOAD_REFUSE


def goes_on_without_runtime(t: Turn) -> bool:
    if rules.cancel_lost_runtime is LostRuntime.NEVER or not t.passive:
        return False
    return t.item is not None or rules.cancel_lost_runtime is LostRuntime.TERMINAL


@step(Actor.HARNESS)
def load_acquires(t: Turn, delivery: Delivery) -> None:
    """The load acquires the Turn's Runtime Session, which makes this Broker adopt it."""
    require(t.phase is Phase.LOAD_ACQUIRE, "no load is about to acquire")
    answer = call_acquire(t, delivery)
    if answer is Answer.OK or (answer is Answer.RUNTIME_BROKER_RUNTIME_LOST and goes_on_without_runtime(t)):
        t.acquired = answer is Answer.OK
        t.phase = Phase.LOAD_ANSWER if t.item is None else Phase.LOAD_STATUS if t.passive else Phase.LOAD_START
    elif answer in REFUSED_FOR_GOOD and rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Phase.LOAD_SETTLE
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_reads_status(t: Turn, delivery: Delivery) -> None:
    """A passive load reads the state of the item in progress."""
    require(t.phase is Phase.LOAD_STATUS, "no passive load is about to read a status")
    e = item_of(t)
    answer = call_status(t, e, False, delivery)
    lost = rules.cancel_lost_runtime is not LostRuntime.NEVER and rules.passive_load_acquires and not t.acquired
    if lost and answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
        t.phase = Phase.LOAD_ANSWER
    elif lost and not (answer is Answer.SETTLED and rules.cancel_lost_runtime is LostRuntime.TERMINAL):
        because("the Runtime is lost, and the load goes on only if its call is ABANDONED")
        fail_load(t)
    elif answer is Answer.SETTLED or answer in STILL_ACTIVE:
        t.phase = Phase.LOAD_ANSWER
    elif answer in OUTCOME_UNKNOWN:
        t.phase = Phase.LOAD_SETTLE if rules.untakeable_turn is Untakeable.SETTLE else Phase.LOAD_ANSWER_UNKNOWN
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_starts(t: Turn, delivery: Delivery) -> None:
    """A drive load starts the item in progress."""
    require(t.phase is Phase.LOAD_START, "no drive load is about to start a call")
    e = item_of(t)
    call_start(t, e, delivery)
    t.phase = Phase.LOAD_POLL


@step(Actor.HARNESS)
def load_polls(t: Turn, delivery: Delivery) -> None:
    """A drive load polls the call that it started."""
    require(t.phase is Phase.LOAD_POLL, "no drive load is polling")
    e = item_of(t)
    answer = call_status(t, e, False, delivery)
    if answer is Answer.SETTLED:
        t.phase = Phase.LOAD_RESOLVE
    elif answer in OUTCOME_UNKNOWN and rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Phase.LOAD_SETTLE
    elif answer not in STILL_ACTIVE:
        fail_load(t)


@step(Actor.HARNESS)
def load_resolves(t: Turn, store_fails: bool) -> None:
    """A drive load journals the result."""
    require(t.phase is Phase.LOAD_RESOLVE, "no drive load has a result to journal")
    e = item_of(t)
    if append(t, Route.COMMIT_RESULT, store_fails):
        resolve_item(t, e)
        t.phase = Phase.LOAD_ANSWER
    else:
        fail_load(t)


@step(Actor.HARNESS)
def load_settles(t: Turn, store_fails: bool) -> None:
    """The load ends a Turn that nobody can take over: cancelled if no call is in progress, else failed."""
    require(t.phase is Phase.LOAD_SETTLE, "no load is about to end the Turn")
    written = write_terminal_record(t, Record.CANCELLED if t.passive and t.item is None else Record.FAILED, store_fails)
    t.phase = Phase.LOAD_ANSWER if written else Phase.LOAD_REFUSE


@step(Actor.HARNESS)
def load_releases(t: Turn, delivery: Delivery) -> None:
    """A load that has failed releases the Runtime Session. An error here is only logged."""
    require(t.phase is Phase.LOAD_RELEASE, "no failed load is about to release")
    call_release(t, delivery)
    t.phase = Phase.LOAD_REFUSE


@step(Actor.HARNESS)
def load_answers(t: Turn, delivery: Delivery) -> None:
    """The load answers. On success the Session is attached, and what it acquired is owed."""
    require(t.phase in (Phase.LOAD_ANSWER, Phase.LOAD_ANSWER_UNKNOWN, Phase.LOAD_REFUSE), "no load is ready to answer")
    refused = t.phase is Phase.LOAD_REFUSE
    answer = Answer.HOSTED_TURN_RECOVERY_REQUIRED if refused else Answer.OK
    awaited = t.attempt is Attempt.AWAITING_LOAD
    deliver_late_answer(t, Route.LOAD, answer, delivery, awaited, Watermark.NONE if refused else Watermark.HEAD)
    if not refused:
        attach(t.session)
        t.owed = t.owed or t.acquired
        t.admitted = False
    elif t.session.attachment is Attachment.NONE:
        t.session.latched = False
    if awaited:
        hear_load(t, answer, delivery, is_unsettled(t), t.phase is Phase.LOAD_ANSWER_UNKNOWN)
    end_handler(t)
