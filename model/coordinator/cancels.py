"""The public cancel's own path, which runs beside the coordinator's loop."""

from quiesce.checker.language import Fair, Settings, because, fault, present, require, rule, step

from ..actors import Actor, Is
from ..calls import Fault, call, show, show_answer, strike
from ..harness.admission import can_abort, is_parked, live_cancel
from ..harness.load import load, refuses_load
from ..harness.session import awaits_reopening
from ..routes import Answer, Delivery, Watermark
from ..rules import HARNESS, READ, cited, rules
from ..state import Turn, is_cancelling
from ..values import Attachment, Attempt, Boot, TurnStatus


class CancelRules(Settings):
    cancel_names_turn: bool = rule(
        False,
        HARNESS,
        cited(READ, "design 2026-10-22-managed-recovery-continuation"),
        "A live cancel carries its promptId. Without it, it aborts whatever the Session is doing.",
    )


cancel_rules = CancelRules()
NOTHING_TO_CANCEL = "the coordinator has nothing to cancel"


def owes_live_cancel(t: Turn) -> bool:
    return is_cancelling(t) and t.has_epoch and t.session.cached is Boot.CURRENT


@step(Actor.COORDINATOR, Fair.WEAK, Is.REACTION)
def sends_live_cancel(t: Turn, delivery: Delivery) -> None:
    """POST /session/:id/cancel aborts running work. It is sent on each attempt and renewal, until it has."""
    require(owes_live_cancel(t), NOTHING_TO_CANCEL)
    require(can_abort(t), "a live cancel does nothing for a parked or blocked Turn")
    call(live_cancel, t, delivery)


@step(Actor.COORDINATOR, Fair.WEAK, Is.REACTION, Is.SLOW, starts_retry=True)
def live_cancel_is_refused(t: Turn) -> None:
    """POST /session/:id/cancel finds no handler, so the coordinator will load although it is attached."""
    require(rules.parked_live_cancel, "a live cancel of a parked or blocked Turn is answered 204, and does nothing")
    require(owes_live_cancel(t) and t.attempt is Attempt.STREAMING, NOTHING_TO_CANCEL)
    require(is_parked(t) and not awaits_reopening(t), "a handler is running, or the Turn is settled")
    call(live_cancel, t)
    t.attempt = Attempt.FORCING_LOAD
    t.cancel_path = True
    t.beside_stream = True


@step(Actor.HOST, Fair.NO)
def live_cancel_is_delayed(t: Turn) -> None:
    """A live cancel is held up on its way, and the coordinator stops waiting for it."""
    require(owes_live_cancel(t) and not t.late_cancel, NOTHING_TO_CANCEL)
    fault(Fault.TIME_OUT, live_cancel)
    strike(t)
    show(live_cancel, Answer.NONE, Delivery.TIMED_OUT, t, None, Watermark.NONE)
    t.late_cancel = True


@step(Actor.HARNESS, Fair.NO)
def late_cancel_lands(t: Turn) -> None:
    """The live cancel that was held up arrives."""
    require(t.late_cancel, "no live cancel is on its way")
    t.late_cancel = False
    latest = present(t.session.turn, "the Session has no Turn")
    if cancel_rules.cancel_names_turn or latest is t:
        live_cancel(t)
    else:
        because("it names only the Session, which has gone on to another Turn")
        live_cancel(latest)


@step(Actor.COORDINATOR, Fair.NO)
def public_cancel_calls(t: Turn, loads: bool) -> None:
    """The public cancel sends further loads and live cancels, which change nothing."""
    s = t.session
    require(is_cancelling(t) or t.status is TurnStatus.CANCELLED, "nobody has cancelled")
    if loads:
        require(refuses_load(t, True), "this load would not be refused")
        show_answer(load, Answer.HOSTED_SESSION_ALREADY_ATTACHED, t)
    elif s.cached is Boot.STALE:
        show_answer(live_cancel, Answer.HOSTED_HARNESS_GENERATION_MISMATCH, t)
    else:
        require(s.attachment is not Attachment.NONE and not can_abort(t), "this cancel would change something")
        call(live_cancel, t)
