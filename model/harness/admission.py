"""The routes that start a Turn's work, take it over or abort it, with their guards in the real order."""

from quiesce.checker.language import because, bookkeeping

from ..routes import Answer, Channel, Reply, Watermark, route
from ..rules import OwedRetry, rules
from ..state import Turn, is_unsettled
from ..values import HAS_RESULTS, Cancel, Checkpoint, Idle, LoadPhase, Progress, Report, TerminalRecord, Work, WorkPhase
from .rounds import begin_calls
from .session import awaits_reopening, hand_back


@route(Channel.HARNESS, "POST /session/{session}/prompt")
def prompt(t: Turn) -> Reply:
    if is_parked(t) and not t.blocked:
        because("an earlier Harness admitted this prompt, and did not settle it")
        return Answer.HOSTED_PROMPT_RECOVERY_REQUIRED
    if t.checkpoint is not Checkpoint.NONE:
        return Answer.ADMITTED
    if any(earlier.session is t.session and earlier.blocked for earlier in Turn):
        because("the Session is recovery-blocked")
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    if t.session.latched:
        because("an earlier append failed, and the write latch stays set until the Session is opened again")
        return Answer.HOSTED_PROMPT_ADMISSION_FAILED
    for earlier in Turn:
        if rules.owed_release_retry is OwedRetry.NEXT_PROMPT and earlier.session is t.session:
            hand_back(earlier)
    t.checkpoint = Checkpoint.BEFORE_MODEL
    t.phase = Work.WARM
    return Answer.ADMITTED


def is_parked(t: Turn) -> bool:
    """It is unsettled, and neither its own work nor a cancel is running."""
    return is_unsettled(t) and (t.phase is Idle.IDLE or isinstance(t.phase, LoadPhase))


def can_abort(t: Turn) -> bool:
    working = isinstance(t.phase, WorkPhase) and t.phase not in (Work.GIVE_UP, Work.RELEASE, Work.SETTLE)
    return working and t.ending is TerminalRecord.NONE


@route(Channel.HARNESS, "POST /session/{session}/cancel")
def live_cancel(t: Turn) -> Reply:
    if can_abort(t):
        t.ending = TerminalRecord.CANCELLED
    elif rules.parked_live_cancel and is_parked(t):
        because("no handler runs the Turn, so there is nothing to abort")
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    return Answer.NO_CONTENT


def watermark_for(t: Turn) -> Watermark:
    """The watermark that a 200 would carry if the request arrived now."""
    if t.admitted:
        return Watermark.REPLAY if rules.replay_keeps_watermark else Watermark.HEAD
    return Watermark.ADMISSION if t.record is TerminalRecord.NONE else Watermark.HEAD


@bookkeeping
def note_replay(t: Turn, mark: Watermark) -> None:
    t.replayed_late = mark is not Watermark.REPLAY


def admit(t: Turn, cancel: bool) -> Reply:
    """Both routes share one admission, so a cancel that follows an admitted continue is answered as a replay."""
    if t.blocked or awaits_reopening(t):
        because("the Session is recovery-blocked")
        if not cancel:
            hand_back(t)
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    if t.admitted:
        note_replay(t, watermark_for(t))
        if t.phase is Idle.IDLE:
            hand_back(t)
        return Answer.OK
    if t.phase is not Idle.IDLE:
        return Answer.HOSTED_TURN_ACTIVE
    if t.record is not TerminalRecord.NONE:
        hand_back(t)
        return Answer.OK
    if t.report is Report.STALE and (rules.cancel_checks_checkpoint or not cancel):
        because("the request names the checkpoint from the load, and an earlier try has moved it")
        if not cancel:
            hand_back(t)
        return Answer.HOSTED_RECOVERY_IDENTITY_MISMATCH
    if not cancel and t.checkpoint not in HAS_RESULTS:
        hand_back(t)
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    t.admitted = True
    if cancel:  # Cancel works first and answers last; continue answers first.
        begin_calls(t, Cancel.CALLS, Progress.STATUS, Cancel.CLEAR)
        return Answer.PENDING
    t.resumed = True
    t.phase = Work.WARM
    return Answer.OK


@route(Channel.HARNESS, "POST /session/{session}/managed-runtime/cancel", name="cancel")
def cancel_takeover(t: Turn) -> Reply:
    return admit(t, cancel=True)


@route(Channel.HARNESS, "POST /session/{session}/managed-runtime/continue", name="continue")
def continue_takeover(t: Turn) -> Reply:
    return admit(t, cancel=False)
