"""Wake Turns, and their clean-up after a crash. All of this is deduced from two recorded runs, not read in source."""

from quiesce.checker.language import Fair, new, require, room, step

from .actors import Actor
from .broker_client import call_acquire, call_release, call_status, call_stop
from .harness import end_handler, item_of
from .journal import write_terminal_record
from .routes import STILL_ACTIVE, Answer, Delivery
from .rules import rules
from .state import Session, Turn, is_unsettled
from .users import is_between_turns
from .values import TAKEABLE, Checkpoint, Phase, Record, TurnStatus
from .world import world


@step(Actor.HOST, Fair.NO)
def harness_wakes(s: Session) -> None:
    """The Harness starts a Turn of its own."""
    require(rules.wake_turns and world.wakes, "this build has no wake Turns")
    require(s.main and room(Turn), "the scope has no more Turns")
    require(is_between_turns(s), "the Session's last Turn has not ended")
    t = new(Turn, session=s, wake=True, checkpoint=Checkpoint.BEFORE_MODEL, phase=Phase.WARM)
    t.status = TurnStatus.RUNNING
    s.turn = t


@step(Actor.HARNESS)
def clean_up_begins(t: Turn) -> None:
    """A new Harness finds an unsettled wake Turn."""
    require(rules.wake_turns and t.wake, "it is not a wake Turn")
    require(is_unsettled(t) and t.phase is Phase.IDLE and not t.blocked, "it needs no clean-up")
    t.phase = Phase.WAKE_ADOPT if t.checkpoint in TAKEABLE else Phase.WAKE_SETTLE


@step(Actor.HARNESS)
def clean_up_acquires(t: Turn, delivery: Delivery) -> None:
    """The clean-up acquires: before it reads the status, and again before each release."""
    require(rules.wake_turns and t.phase in (Phase.WAKE_ADOPT, Phase.WAKE_ACQUIRE), "no clean-up is about to acquire")
    answer = call_acquire(t, delivery)
    refused = answer in (Answer.RUNTIME_SESSION_NOT_READY, Answer.RUNTIME_SESSION_NOT_ACQUIRABLE)
    if answer is Answer.OK and t.phase is Phase.WAKE_ADOPT:
        t.phase = Phase.WAKE_ACQUIRE if t.item is None else Phase.WAKE_STATUS
    elif answer is Answer.OK or (refused and rules.release_after_refused_acquire):
        t.phase = Phase.WAKE_RELEASE
    elif answer is Answer.RUNTIME_SESSION_NOT_ACQUIRABLE:
        t.phase = Phase.WAKE_SETTLE


@step(Actor.HARNESS)
def clean_up_reads_status(t: Turn, delivery: Delivery) -> None:
    """The clean-up reads the item's state. Guess: it cancels an active call, and starts over after an error."""
    require(rules.wake_turns and t.phase is Phase.WAKE_STATUS, "no clean-up is about to read a status")
    e = item_of(t)
    answer = call_status(t, e, False, delivery)
    t.phase = (
        Phase.WAKE_ACQUIRE
        if answer is Answer.SETTLED
        else Phase.WAKE_STOP
        if answer in STILL_ACTIVE
        else Phase.WAKE_ADOPT
    )


@step(Actor.HARNESS)
def clean_up_stops_tool(t: Turn, delivery: Delivery) -> None:
    """The clean-up cancels the item."""
    require(rules.wake_turns and t.phase is Phase.WAKE_STOP, "no clean-up is about to stop a call")
    e = item_of(t)
    call_stop(t, e, delivery)
    t.phase = Phase.WAKE_STATUS


@step(Actor.HARNESS)
def clean_up_releases(t: Turn, delivery: Delivery) -> None:
    """The clean-up releases, and acquires again if that fails."""
    require(rules.wake_turns and t.phase is Phase.WAKE_RELEASE, "no clean-up is about to release")
    answer = call_release(t, delivery)
    t.phase = Phase.WAKE_SETTLE if answer is Answer.OK else Phase.WAKE_ACQUIRE


@step(Actor.HARNESS)
def clean_up_settles(t: Turn) -> None:
    """The clean-up ends the Turn. Guess: as failed."""
    require(rules.wake_turns and t.phase is Phase.WAKE_SETTLE, "no clean-up is about to end the Turn")
    written = write_terminal_record(t, Record.FAILED, False)
    t.blocked = not written
    end_handler(t)
