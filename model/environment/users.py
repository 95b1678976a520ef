"""What users and other clients do. Nothing may rely on any of it."""

from quiesce.checker.language import Fair, because, bookkeeping, fault, new, require, step

from ..actors import Actor, Is
from ..broker.drain import drain_rules
from ..calls import Fault, call, show_answer, strike
from ..harness.admission import prompt
from ..harness.load import load
from ..harness.session import attach, detach
from ..routes import Answer
from ..rules import rules
from ..state import (
    Owner,
    Session,
    Turn,
    Workspace,
    awaits_clean_up,
    has_ended,
    is_blocked_by_design,
    is_debt_due,
    is_unsettled,
)
from ..values import Action, Attachment, Boot, Idle, LoadPhase, Parked, Report, TurnStatus

CANCEL = "cancel"
"""Its word in the name of a scenario."""


@step(Actor.USER, Fair.NO, Is.ARRIVAL)
def opens_session(w: Workspace | None, o: Owner | None) -> None:
    """A user opens a Session and sends its first Turn.

    None stands for a new Workspace or a new owner.
    """
    workspace = w
    if workspace is None:
        workspace = new(Workspace)
    owner = o
    if owner is None:
        owner = new(Owner)
    s = new(Session, workspace=workspace, owner=owner)
    s.turn = new(Turn, session=s)


def is_between_turns(s: Session) -> bool:
    """Guess: no Turn is accepted while a clean-up debt blocks the Session. Upstream's own client sends none."""
    last = s.turn
    if s.closed or awaits_clean_up(s):
        return False
    return last is None or (has_ended(last) and not is_unsettled(last) and last.phase is Idle.IDLE)


@step(Actor.USER, Fair.NO, Is.ARRIVAL)
def sends_next_turn(s: Session) -> None:
    """A user sends the Session another Turn."""
    require(is_between_turns(s), "the Session's last Turn has not ended")
    s.turn = new(Turn, session=s)


def can_be_cancelled(t: Turn) -> bool:
    return t.status in (TurnStatus.ACCEPTED, TurnStatus.RUNNING) and not t.wake


@bookkeeping
def note_cancel(t: Turn, refused: bool) -> None:
    t.cancel_refused = refused


def cancel(t: Turn) -> None:
    require(can_be_cancelled(t), "the Turn cannot be cancelled")
    refused = t.session.revoked and rules.cancel_needs_grant
    note_cancel(t, refused)
    if refused:
        because("the cancel is answered 409, because it needs the right to start work")
    else:
        t.status = TurnStatus.CANCELLING
        t.parked = Parked.NO


@step(Actor.USER, Fair.NO, tag=CANCEL)
def cancels_turn(t: Turn) -> None:
    """A user cancels the Turn."""
    cancel(t)


@step(Actor.USER, Fair.NO)
def answers_approval(t: Turn, allows: bool) -> None:
    """A user answers the request for approval."""
    require(t.action is Action.REQUESTED and t.decision is Action.NONE, "no request is waiting for an answer")
    require(not has_ended(t), "the Turn has ended")
    t.decision = Action.ALLOWED if allows else Action.DENIED


@step(Actor.HOST, Fair.NO)
def grant_is_revoked(t: Turn) -> None:
    """The creator's grant on the Workspace is revoked. That aborts nothing."""
    require(t.session.turn is t and not t.session.revoked, "the Session has no grant")
    fault(Fault.REVOKED_GRANT)
    strike(t)
    t.session.revoked = True


@step(Actor.USER, Fair.NO)
def closes_session(t: Turn) -> None:
    """A user closes the Session, and the Harness tries an owed release once."""
    s = t.session
    require(s.turn is t and not s.closed, "it is not the latest Turn of an open Session")
    require(has_ended(t), "close and delete answer 409 turn_active until the Turn has ended")
    require(t.phase is Idle.IDLE, "the Session is busy")
    require(s.attachment is not Attachment.NONE or drain_rules.session_drain, "the Session is detached")
    require(not s.latched, "a latched Session answers close with 503")
    if s.attachment is not Attachment.NONE:
        call(detach, t)
    s.closed = True
    s.closing = drain_rules.session_drain
    s.cached = Boot.NONE


@step(Actor.USER, Fair.NO)
def prompts_in_vain(t: Turn) -> None:
    """A prompt is refused, because the Session's last Turn is unsettled, or its clean-up is owed."""
    require(is_unsettled(t) or is_debt_due(t), "the journal has no unsettled Turn")
    show_answer(prompt, Answer.HOSTED_TURN_RECOVERY_REQUIRED if t.phase is Idle.IDLE else Answer.HOSTED_TURN_ACTIVE, t)


@step(Actor.USER, Fair.NO, Is.CLIENT_REQUEST, Is.RIG_ONLY)
def detaches_session(t: Turn) -> None:
    """A client of the Harness detaches the Session, and it tries an owed release once. Guess: never during a retry."""
    require(t.session.turn is t, "it is not the Session's latest Turn")
    require(t.session.attachment is not Attachment.NONE and t.phase is Idle.IDLE, "the Session is busy or detached")
    require(has_ended(t) or t.blocked or is_blocked_by_design(t), "nobody detaches a Session during a retry")
    require(t.status is not TurnStatus.CANCELLING, "nobody detaches a Session while its Turn is being cancelled")
    call(detach, t)
    t.session.cached = Boot.NONE
    t.report = Report.NONE


@step(Actor.USER, Fair.NO, Is.CLIENT_REQUEST, Is.RIG_ONLY)
def loads_without_recovery(t: Turn) -> None:
    """A client loads the Session with neither recovery flag. An unsettled wake Turn is left to its clean-up."""
    require(t.session.turn is t, "it is not the Session's latest Turn")
    require(has_ended(t) or is_blocked_by_design(t) or t.wake, "only the coordinator loads a Session during a retry")
    if t.session.attachment is not Attachment.NONE or isinstance(t.phase, LoadPhase):
        show_answer(load, Answer.HOSTED_SESSION_ALREADY_ATTACHED, t)
    elif is_unsettled(t) and not t.wake:  # Guess: wherever the wake Turn stopped.
        show_answer(load, Answer.HOSTED_TURN_RECOVERY_REQUIRED, t)
    else:
        require(t.session.boot is not Boot.NONE, "the Session has not been created")
        show_answer(load, Answer.OK, t)
        attach(t.session)
        t.session.boot = Boot.CURRENT
        t.session.cached = Boot.CURRENT
        t.report = Report.NONE
