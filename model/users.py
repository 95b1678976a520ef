"""What users and other clients do. Nothing may rely on any of it."""

from quiesce.checker.language import Fair, new, require, room, step

from .actors import Actor
from .broker_client import call_release
from .calls import show_answer
from .harness import attach, close_session
from .harness_load import refuses_load
from .routes import Answer, Delivery, Route
from .state import Owner, Session, Turn, Workspace, has_ended, is_blocked_by_design, is_unsettled
from .values import Attachment, Boot, Phase, Report, RuntimeState, TurnStatus
from .world import Arrival, Cancel, world


def may_arrive(arrival: Arrival) -> bool:
    if arrival is Arrival.AFTER_STOP:
        return any(t.session.main and (has_ended(t) or t.blocked) for t in Turn)
    return arrival is Arrival.ANY_TIME or any(t.session.main and t.runtime is not RuntimeState.NONE for t in Turn)


def fits_scope(w: Workspace | None, o: Owner | None) -> bool:
    if not any(s.main for s in Session):
        return True
    if not may_arrive(world.stranger_arrives if w is None else world.neighbour_arrives):
        return False
    crowded = room(Workspace) and any(not s.main and s.workspace is w for s in Session)
    beside_first = any(s.main and s.owner is o and (w is None or s.workspace is w) for s in Session)
    return world.busy_neighbours or (beside_first and not crowded)


@step(Actor.USER, Fair.NO)
def opens_session(w: Workspace | None, o: Owner | None) -> None:
    """A user opens a Session and sends its first Turn.

    None stands for a new Workspace or a new owner.
    """
    require(room(Session) and room(Turn), "the scope has no more Sessions")
    require((w is not None or room(Workspace)) and (o is not None or room(Owner)), "the scope has no room")
    require(fits_scope(w, o), "the scope has no such Session")
    main = world.busy_neighbours or not any(other.main for other in Session)
    workspace = w
    if workspace is None:
        workspace = new(Workspace)
    owner = o
    if owner is None:
        owner = new(Owner)
    s = new(Session, workspace=workspace, owner=owner, main=main)
    s.turn = new(Turn, session=s)


def is_between_turns(s: Session) -> bool:
    last = s.turn
    return last is None or (has_ended(last) and not is_unsettled(last) and last.phase is Phase.IDLE)


@step(Actor.USER, Fair.NO)
def sends_next_turn(s: Session) -> None:
    """A user sends the Session another Turn."""
    require(world.later_turns and s.main and room(Turn), "the scope has no more Turns")
    require(is_between_turns(s), "the Session's last Turn has not ended")
    s.turn = new(Turn, session=s)


@step(Actor.USER, Fair.NO)
def cancels_turn(t: Turn) -> None:
    """A user cancels the Turn."""
    require(world.cancel is Cancel.ANY_TIME and t.session.main, "nobody cancels now in this scope")
    require(t.status in (TurnStatus.ACCEPTED, TurnStatus.RUNNING) and not t.wake, "the Turn cannot be cancelled")
    t.status = TurnStatus.CANCELLING


@step(Actor.HOST)
def cancel_arrives_before_replacement(t: Turn) -> None:
    """The Turn is cancelled while it has no owner."""
    require(world.cancel is Cancel.BEFORE_REPLACEMENT and t.session.owner.replacement, "the scope has no such cancel")
    require(t.status in (TurnStatus.ACCEPTED, TurnStatus.RUNNING) and not t.wake, "the Turn cannot be cancelled")
    t.status = TurnStatus.CANCELLING


@step(Actor.USER, Fair.NO)
def prompts_in_vain(t: Turn) -> None:
    """A prompt is refused, because the Session's last Turn is unsettled."""
    require(world.side_calls and is_unsettled(t), "the journal has no unsettled Turn")
    show_answer(
        Route.PROMPT, Answer.HOSTED_TURN_RECOVERY_REQUIRED if t.phase is Phase.IDLE else Answer.HOSTED_TURN_ACTIVE, t
    )


@step(Actor.USER, Fair.NO)
def detaches_session(t: Turn) -> None:
    """A client detaches the Session, and the Harness tries an owed release once. Guess: never during a retry."""
    require(world.clients and t.session.turn is t, "the scope has no other clients")
    require(t.session.attachment is not Attachment.NONE and t.phase is Phase.IDLE, "the Session is busy or detached")
    require(has_ended(t) or t.blocked or is_blocked_by_design(t), "nobody detaches a Session during a retry")
    require(t.status is not TurnStatus.CANCELLING, "nobody detaches a Session while its Turn is being cancelled")
    if t.owed:
        call_release(t, Delivery.DELIVERED)
    show_answer(Route.DETACH, Answer.NO_CONTENT, t)
    close_session(t.session)
    t.session.cached = Boot.NONE
    t.report = Report.NONE


@step(Actor.USER, Fair.NO)
def loads_without_recovery(t: Turn) -> None:
    """A client loads the Session with neither recovery flag."""
    require(world.clients and t.session.turn is t, "the scope has no other clients")
    require(has_ended(t) or is_blocked_by_design(t), "only the coordinator loads a Session during a retry")
    if refuses_load(t):
        show_answer(Route.LOAD, Answer.HOSTED_SESSION_ALREADY_ATTACHED, t)
    elif is_unsettled(t):
        show_answer(Route.LOAD, Answer.HOSTED_TURN_RECOVERY_REQUIRED, t)
    else:
        require(t.session.boot is not Boot.NONE, "the Session has not been created")
        show_answer(Route.LOAD, Answer.OK, t)
        attach(t.session)
        t.session.boot = Boot.CURRENT
        t.session.cached = Boot.CURRENT
        t.report = Report.NONE
