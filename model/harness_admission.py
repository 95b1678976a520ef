"""The guards that POST /session/:id/managed-runtime/cancel and /continue share, in their real order."""

from quiesce.checker.language import because, bookkeeping

from .harness import awaits_reopening, hand_back
from .routes import Answer, Watermark
from .rules import rules
from .state import Turn
from .values import Checkpoint, Phase, Record, Report


def watermark_for(t: Turn) -> Watermark:
    """The watermark that a 200 would carry if the request arrived now."""
    if t.admitted:
        return Watermark.REPLAY if rules.replay_keeps_watermark else Watermark.HEAD
    return Watermark.ADMISSION if t.record is Record.NONE else Watermark.HEAD


@bookkeeping
def note_replay(t: Turn, mark: Watermark) -> None:
    t.replayed_late = mark is not Watermark.REPLAY


def admit(t: Turn, cancel: bool) -> Answer:
    """Both routes share one admission, so a cancel that follows an admitted continue is answered as a replay."""
    if awaits_reopening(t):
        because("the Session is recovery-blocked")
        if not cancel:
            hand_back(t)
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    if t.admitted:
        note_replay(t, watermark_for(t))
        if t.phase is Phase.IDLE:
            hand_back(t)
        return Answer.OK
    if t.phase is not Phase.IDLE:
        return Answer.HOSTED_TURN_ACTIVE
    if t.record is not Record.NONE:
        hand_back(t)
        return Answer.OK
    if t.report is Report.STALE and (rules.cancel_checks_checkpoint or not cancel):
        because("the request names the checkpoint from the load, and an earlier try has moved it")
        if not cancel:
            hand_back(t)
        return Answer.HOSTED_RECOVERY_IDENTITY_MISMATCH
    if not cancel and t.checkpoint is not Checkpoint.RESULTS_READY:
        hand_back(t)
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    t.admitted = True
    if cancel:  # Cancel works first and answers last; continue answers first.
        t.phase = Phase.CANCEL_CLEAR if t.item is None else Phase.CANCEL_STATUS
        return Answer.PENDING
    t.resumed = True
    t.phase = Phase.WARM
    return Answer.OK
