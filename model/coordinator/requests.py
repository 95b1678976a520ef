"""The coordinator's loop: claim the Turn, attach, send a prompt, cancel or continue, and stream to the end."""

from quiesce.checker.language import Fair, Settings, because, require, rule, step

from ..actors import Actor, Is
from ..calls import call, show_answer
from ..harness.admission import cancel_takeover, continue_takeover, prompt, watermark_for
from ..harness.approvals import can_attach_to_answer, refuses_answers, resolve
from ..harness.journal import status_after
from ..harness.load import load, refuses_load
from ..harness.session import create, events
from ..routes import Answer, Delivery, Watermark
from ..rules import COORDINATOR, PROPOSED, Untakeable, rules
from ..state import Turn, has_ended, has_open_shell_call, is_cancelling, is_unsettled
from ..values import TAKEABLE, Action, Attachment, Attempt, Boot, Parked, Report, TerminalRecord, TurnStatus
from .replies import (
    back_off,
    end_turn,
    go_on_to_stream,
    hear_admission,
    hear_load,
    must_not_drive,
    note_turned_away,
    park_workflow,
    store_epoch,
)


class RequestRules(Settings):
    lost_create_loads: bool = rule(
        False,
        COORDINATOR,
        PROPOSED,
        "A create that finds the Session attached is followed by a recovery load, not by a load with no flag.",
    )


request_rules = RequestRules()
NOT_CLAIMED = "the coordinator is not about to send anything"
NOT_ATTACHED = "the coordinator has no attachment to this Harness"


@step(Actor.COORDINATOR, Fair.WEAK, Is.ROUTINE, Is.SLOW, Is.UNLOGGED, starts_retry=True)
def claims_turn(t: Turn) -> None:
    """The back-off ends and the coordinator claims the Turn. The status that it reads now picks the path."""
    require(t.attempt is Attempt.BACKING_OFF and not has_ended(t) and not t.wake, "the Turn needs no attempt")
    require(t.parked in (Parked.NO, Parked.GIVEN_UP), "the Turn is parked, and only a user's cancel moves it")
    if is_cancelling(t) and not t.marked:
        end_turn(t, TurnStatus.CANCELLED)
    elif t.session.revoked and (rules.cancel_needs_grant or not is_cancelling(t)):
        require(not t.marked, "the grant is revoked, so the coordinator refuses to attach")
        because("the grant is revoked, so no new work starts")
        end_turn(t, TurnStatus.FAILED)
    else:
        t.attempt = Attempt.CLAIMED
        t.cancel_path = is_cancelling(t)


@step(Actor.COORDINATOR, Fair.WEAK, Is.ROUTINE, Is.UNLOGGED)
def creates_session(t: Turn, delivery: Delivery) -> None:
    """POST /session"""
    require(t.attempt is Attempt.CLAIMED, NOT_CLAIMED)
    require(t.session.boot is Boot.NONE, "the Session exists")
    answer = call(create, t, delivery)
    if answer is Answer.OK:
        t.session.boot = Boot.CURRENT
        t.session.cached = Boot.CURRENT
    else:
        if request_rules.lost_create_loads and t.session.attachment is not Attachment.NONE:
            because("the next attempt finds the Session attached, and loads it as after a restart")
            t.session.boot = Boot.CURRENT
        back_off(t)


@step(Actor.COORDINATOR)
def sends_load(t: Turn, delivery: Delivery, store_fails: bool) -> None:
    """POST /session/:id/load: passive on the cancel path, else drive."""
    forced = t.attempt is Attempt.FORCING_LOAD
    require(forced or (t.attempt is Attempt.CLAIMED and t.session.boot is not Boot.NONE), NOT_CLAIMED)
    require(forced or t.session.cached is Boot.NONE, "with a cached attachment the coordinator sends no load")
    require(delivery is Delivery.DELIVERED or not store_fails, "one fault at a time")
    answer = call(load, t, delivery, mark=Watermark.HEAD, passive=t.cancel_path, store_fails=store_fails)
    if answer is Answer.PENDING:
        t.attempt = Attempt.AWAITING_LOAD
    else:
        hear_load(t, answer, False, False)


@step(Actor.COORDINATOR)
def gives_up_before_submission(t: Turn) -> None:
    """After five refusals, a Turn that was never submitted fails with hosted_harness_unavailable."""
    s = t.session
    require(t.status is TurnStatus.ACCEPTED and not t.marked, "the Turn has been submitted")
    uncreated = s.boot is Boot.NONE and s.attachment is not Attachment.NONE
    require(uncreated or (s.cached is Boot.NONE and refuses_load(t, False)), "its next try can succeed")
    end_turn(t, TurnStatus.FAILED)


@step(Actor.COORDINATOR, Fair.WEAK, Is.REACTION)
def meets_new_harness(t: Turn) -> None:
    """A request on the cached attachment reaches a Harness that does not know it."""
    s = t.session
    require(t.attempt is Attempt.CLAIMED, NOT_CLAIMED)
    require(s.cached is Boot.STALE, "the attachment is not stale")
    if not t.has_epoch:
        show_answer(prompt, Answer.HOSTED_HARNESS_GENERATION_MISMATCH, t)
    else:
        route = events if t.report is Report.NONE else cancel_takeover if t.cancel_path else continue_takeover
        show_answer(route, Answer.HOSTED_HARNESS_GENERATION_MISMATCH, t)
    t.report = Report.NONE
    back_off(t)
    if rules.harness_restart_retried:
        s.cached = Boot.NONE
    else:
        because("the Harness has restarted under a live coordinator: hosted_harness_generation_mismatch")
        note_turned_away(s, True)
        end_turn(t, TurnStatus.FAILED)


@step(Actor.COORDINATOR)
def sends_prompt(t: Turn, delivery: Delivery) -> None:
    """POST /session/:id/prompt. Guess: without an epoch it is sent again, even for a Turn that is being cancelled."""
    require(t.attempt is Attempt.CLAIMED and not t.has_epoch, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT, NOT_ATTACHED)
    t.marked = True
    answer = call(prompt, t, delivery)
    if answer in (Answer.ADMITTED, Answer.HOSTED_PROMPT_RECOVERY_REQUIRED):
        store_epoch(t)
        go_on_to_stream(t)
    else:
        back_off(t)


@step(Actor.COORDINATOR)
def delivers_answer(t: Turn, delivery: Delivery) -> None:
    """POST /session/:id/actions/:id/resolve, from a queue of its own that shares the cached attachment."""
    require(t.decision is not Action.NONE, "no answer is queued")
    require(not t.session.revoked, "the answer waits while the grant is away")
    require(t.session.cached is Boot.CURRENT or can_attach_to_answer(t.session), NOT_ATTACHED)
    require(not refuses_answers(t), "the Session is blocked or latched")
    answer = call(resolve, t, delivery, decision=t.decision)
    if answer is not Answer.NONE:
        t.decision = Action.NONE


@step(Actor.COORDINATOR, Fair.NO)
def delivers_answer_in_vain(t: Turn) -> None:
    """The answer queue is refused. With no attachment, it first sends a load with no flag."""
    s = t.session
    require(t.decision is not Action.NONE, "no answer is queued")
    if s.cached is Boot.CURRENT:
        require(refuses_answers(t), "this try would be taken")
        call(resolve, t, decision=t.decision)
    elif s.cached is Boot.STALE:
        show_answer(resolve, Answer.HOSTED_HARNESS_GENERATION_MISMATCH, t)
    elif s.attachment is not Attachment.NONE:
        show_answer(load, Answer.HOSTED_SESSION_ALREADY_ATTACHED, t)
    else:
        require(is_unsettled(t), "this load would attach the Session")
        show_answer(load, Answer.HOSTED_TURN_RECOVERY_REQUIRED, t)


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
    """POST /session/:id/managed-runtime/continue, unless the Turn is a workflow"""
    require(t.attempt is Attempt.CLAIMED and not t.cancel_path, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT and t.report is not Report.NONE, "no recovery report is pending")
    if must_not_drive(t):
        require(delivery is Delivery.DELIVERED, "nothing is sent")
        park_workflow(t)
        return
    mark = watermark_for(t)
    answer = call(continue_takeover, t, delivery, mark=mark)
    if answer is Answer.OK and mark is Watermark.HEAD and t.record is not TerminalRecord.NONE:
        because("the cursor moves to the reply's watermark, which is past the terminal event")
        t.cursor_past_end = True
    hear_admission(t, answer)


@step(Actor.COORDINATOR, Fair.WEAK, Is.ROUTINE, Is.UNLOGGED, Is.STREAM_OPENING)
def opens_stream(t: Turn) -> None:
    """GET /session/:id/events"""
    require(t.attempt is Attempt.CLAIMED and t.has_epoch, NOT_CLAIMED)
    require(t.session.cached is Boot.CURRENT, NOT_ATTACHED)
    require(t.report is Report.NONE, "the cancel or continue has not been answered 200")
    call(events, t)
    t.attempt = Attempt.STREAMING
    t.cancel_path = False


@step(Actor.COORDINATOR, Fair.WEAK, Is.UNLOGGED)
def consumes_terminal_event(t: Turn) -> None:
    """The terminal event arrives on the stream, and the Turn row ends as it says. Guess: acknowledged or not."""
    require(t.attempt is Attempt.STREAMING, "no stream is open")
    require(t.record is not TerminalRecord.NONE, "the journal has no terminal record, so the stream stays silent")
    require(not t.cursor_past_end, "the cursor is already past the terminal event")
    end_turn(t, status_after(t.record))


@step(Actor.COORDINATOR, Fair.NO)
def load_meets_earlier_writer(t: Turn) -> None:
    """A load is refused until the dead Harness's lease on the journal has lapsed."""
    s = t.session
    require(s.turn is t and s.boot is Boot.STALE, "no earlier Harness has had the Session")
    require(s.attachment is Attachment.NONE and not refuses_load(t, False), "this Harness has opened the journal")
    show_answer(load, Answer.MANAGED_SESSION_WRITER_CONFLICT, t)


@step(Actor.COORDINATOR, Fair.NO)
def later_turn_is_declined(t: Turn) -> None:
    """A later Turn fails at once: its load meets the Turn that the journal still has open, and is declined again."""
    require(rules.untakeable_turn is Untakeable.DECLINE, "this build declines no load")
    require(has_ended(t) and is_unsettled(t) and t.session.cached is Boot.NONE, "no declined Turn is in the way")
    require(t.checkpoint not in TAKEABLE or has_open_shell_call(t), "the open Turn can be taken over")
    show_answer(load, Answer.HOSTED_TURN_RECOVERY_DECLINED, t)
