"""The coordinator's loop: claim the Turn, attach, send a prompt, cancel or continue, and stream to the end."""

from quiesce.checker.language import Fair, because, bookkeeping, require, step

from ..actors import Actor, Is
from ..calls import call, show_answer
from ..harness.admission import can_abort, cancel_takeover, continue_takeover, live_cancel, prompt, watermark_for
from ..harness.journal import status_after
from ..harness.load import load, refuses_load
from ..harness.session import create, events
from ..routes import Answer, Delivery, Watermark
from ..rules import Untakeable, rules
from ..state import Session, Turn, has_ended, has_open_shell_call, is_unsettled
from ..values import TAKEABLE, Attachment, Attempt, Boot, Checkpoint, Report, TerminalRecord, TurnStatus
from .replies import back_off, end_turn, go_on_to_stream, hear_admission, hear_load

NOT_CLAIMED = "the coordinator is not about to send anything"
NOT_ATTACHED = "the coordinator has no attachment to this Harness"


def is_cancelling(t: Turn) -> bool:
    return t.status is TurnStatus.CANCELLING


@step(Actor.COORDINATOR, Fair.WEAK, Is.ROUTINE, Is.SLOW, Is.UNLOGGED, starts_retry=True)
def claims_turn(t: Turn) -> None:
    """The back-off ends and the coordinator claims the Turn. The status that it reads now picks the path."""
    require(t.attempt is Attempt.BACKING_OFF and not has_ended(t) and not t.wake, "the Turn needs no attempt")
    if is_cancelling(t) and t.checkpoint is Checkpoint.NONE:
        end_turn(t, TurnStatus.CANCELLED)
    else:
        t.attempt = Attempt.CLAIMED
        t.cancel_path = is_cancelling(t)


@step(Actor.COORDINATOR, Fair.WEAK, Is.ROUTINE, Is.UNLOGGED)
def creates_session(t: Turn) -> None:
    """POST /session"""
    require(t.attempt is Attempt.CLAIMED, NOT_CLAIMED)
    require(t.session.boot is Boot.NONE, "the Session exists")
    call(create, t)
    t.session.boot = Boot.CURRENT
    t.session.cached = Boot.CURRENT


@step(Actor.COORDINATOR)
def sends_load(t: Turn, delivery: Delivery, store_fails: bool) -> None:
    """POST /session/:id/load: passive on the cancel path, else drive."""
    require(t.attempt is Attempt.CLAIMED and t.session.boot is not Boot.NONE, NOT_CLAIMED)
    require(t.session.cached is Boot.NONE, "with a cached attachment the coordinator sends no load")
    require(delivery is Delivery.DELIVERED or not store_fails, "one fault at a time")
    answer = call(load, t, delivery, mark=Watermark.HEAD, passive=t.cancel_path, store_fails=store_fails)
    if answer is Answer.PENDING:
        t.attempt = Attempt.AWAITING_LOAD
    else:
        hear_load(t, answer, False, False)


@bookkeeping
def note_turned_away(s: Session) -> None:
    s.turned_away = True


@step(Actor.COORDINATOR)
def gives_up_before_submission(t: Turn) -> None:
    """After five refused loads, a Turn that was never submitted fails with hosted_harness_unavailable."""
    require(t.status is TurnStatus.ACCEPTED and t.checkpoint is Checkpoint.NONE, "a submitted Turn has no retry limit")
    require(t.session.cached is Boot.NONE and refuses_load(t), "its next load can succeed")
    note_turned_away(t.session)
    end_turn(t, TurnStatus.FAILED)


@step(Actor.COORDINATOR, Fair.WEAK, Is.REACTION)
def meets_new_harness(t: Turn) -> None:
    """A request on the cached attachment reaches a Harness that does not know it.

    Guess: a Turn that has not been submitted is loaded again under every contract.
    """
    require(t.attempt is Attempt.CLAIMED, NOT_CLAIMED)
    require(t.session.cached is Boot.STALE, "the attachment is not stale")
    submitted = t.checkpoint is not Checkpoint.NONE
    if submitted and t.report is Report.NONE:  # Guess: both codes. A recorded run shows only the 409.
        show_answer(events, Answer.HOSTED_EVENT_EPOCH_MISMATCH, t)
    else:
        route = prompt if not submitted else cancel_takeover if t.cancel_path else continue_takeover
        show_answer(route, Answer.HOSTED_HARNESS_GENERATION_MISMATCH, t)
    t.session.cached = Boot.NONE
    t.report = Report.NONE
    back_off(t)
    if submitted and not rules.harness_restart_retried:
        because("the Harness has restarted under a live coordinator: hosted_harness_generation_mismatch")
        end_turn(t, TurnStatus.FAILED)


@step(Actor.COORDINATOR)
def sends_prompt(t: Turn) -> None:
    """POST /session/:id/prompt"""
    require(t.attempt is Attempt.CLAIMED and t.checkpoint is Checkpoint.NONE, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT, NOT_ATTACHED)
    answer = call(prompt, t)
    if answer is not Answer.ADMITTED:
        back_off(t)
        return
    if t.status is TurnStatus.ACCEPTED:
        t.status = TurnStatus.RUNNING
    go_on_to_stream(t)


@step(Actor.COORDINATOR)
def sends_cancel(t: Turn, delivery: Delivery) -> None:
    """POST /session/:id/managed-runtime/cancel"""
    require(t.attempt is Attempt.CLAIMED and t.cancel_path, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT and t.report is not Report.NONE, "no recovery report is pending")
    answer = call(cancel_takeover, t, delivery, mark=watermark_for(t))
    if answer is Answer.PENDING:
        t.attempt = Attempt.AWAITING_CANCEL
    else:
        hear_admission(t, answer)


@step(Actor.COORDINATOR)
def sends_continue(t: Turn, delivery: Delivery) -> None:
    """POST /session/:id/managed-runtime/continue"""
    require(t.attempt is Attempt.CLAIMED and not t.cancel_path, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT and t.report is not Report.NONE, "no recovery report is pending")
    mark = watermark_for(t)
    answer = call(continue_takeover, t, delivery, mark=mark)
    if answer is Answer.OK and mark is Watermark.HEAD and t.record is not TerminalRecord.NONE:
        because("the cursor moves to the reply's watermark, which is past the terminal event")
        t.cursor_past_end = True
    hear_admission(t, answer)


@step(Actor.COORDINATOR, Fair.WEAK, Is.ROUTINE, Is.UNLOGGED, Is.STREAM_OPENING)
def opens_stream(t: Turn) -> None:
    """GET /session/:id/events"""
    require(t.attempt is Attempt.CLAIMED and t.checkpoint is not Checkpoint.NONE, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT, NOT_ATTACHED)
    require(t.report is Report.NONE, "the cancel or continue has not been answered 200")
    call(events, t)
    t.attempt = Attempt.STREAMING
    t.cancel_path = False


@step(Actor.COORDINATOR, Fair.WEAK, Is.UNLOGGED)
def consumes_terminal_event(t: Turn) -> None:
    """The terminal event arrives on the stream, and the Turn row ends as it says."""
    require(t.attempt is Attempt.STREAMING, "no stream is open")
    require(t.record is not TerminalRecord.NONE, "the journal has no terminal record, so the stream stays silent")
    require(not t.cursor_past_end, "the cursor is already past the terminal event")
    end_turn(t, status_after(t.record))


@step(Actor.COORDINATOR, Fair.WEAK, Is.REACTION)
def sends_live_cancel(t: Turn) -> None:
    """POST /session/:id/cancel aborts running work. Guess: it is sent until it has."""
    require(is_cancelling(t) and t.session.cached is Boot.CURRENT, "the coordinator has nothing to cancel")
    require(can_abort(t), "a live cancel does nothing for a parked or blocked Turn")
    call(live_cancel, t)


@step(Actor.COORDINATOR, Fair.NO)
def load_meets_earlier_writer(t: Turn) -> None:
    """A load is refused until the dead Harness's lease on the journal has lapsed."""
    s = t.session
    require(s.turn is t and s.boot is Boot.STALE, "no earlier Harness has had the Session")
    require(s.attachment is Attachment.NONE and not refuses_load(t), "this Harness has opened the journal")
    show_answer(load, Answer.MANAGED_SESSION_WRITER_CONFLICT, t)


@step(Actor.COORDINATOR, Fair.NO)
def later_turn_is_declined(t: Turn) -> None:
    """A later Turn fails at once: its load meets the Turn that the journal still has open, and is declined again."""
    require(rules.untakeable_turn is Untakeable.DECLINE, "this build declines no load")
    require(has_ended(t) and is_unsettled(t) and t.session.cached is Boot.NONE, "no declined Turn is in the way")
    require(t.checkpoint not in TAKEABLE or has_open_shell_call(t), "the open Turn can be taken over")
    show_answer(load, Answer.HOSTED_TURN_RECOVERY_DECLINED, t)


@step(Actor.COORDINATOR, Fair.NO)
def public_cancel_calls(t: Turn, loads: bool) -> None:
    """A public cancel's own path sends loads and live cancels beside the loop. Guess: they change nothing."""
    require(t.status in (TurnStatus.CANCELLING, TurnStatus.CANCELLED), "nobody has cancelled")
    if loads:
        require(refuses_load(t), "this load would not be refused")
        show_answer(load, Answer.HOSTED_SESSION_ALREADY_ATTACHED, t)
    else:
        require(t.session.attachment is not Attachment.NONE and not can_abort(t), "this cancel would change something")
        show_answer(live_cancel, Answer.NO_CONTENT, t)
