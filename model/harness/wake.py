"""Wake Turns, and their clean-up after a crash or a block."""

from quiesce.checker.language import Fair, new, require, step

from ..actors import Actor, Is
from ..broker.executions import status, stop
from ..broker.sessions import acquire, release
from ..calls import call
from ..environment.users import is_between_turns
from ..routes import STILL_ACTIVE, Answer, Delivery
from ..rules import rules
from ..state import Execution, Session, Turn, is_unsettled
from ..values import HAS_ITEMS, Checkpoint, CleanUp, Idle, Progress, TerminalRecord, TurnStatus, Work
from .journal import append, commit_terminal
from .rounds import begin_calls, finish_call, is_at, leave_calls
from .session import end_handler


@step(Actor.HOST, Fair.NO, Is.ARRIVAL)
def harness_wakes(s: Session) -> None:
    """The Harness starts a Turn of its own."""
    require(rules.wake_turns, "this build has no wake Turns")
    require(is_between_turns(s), "the Session's last Turn has not ended")
    t = new(Turn, session=s, wake=True, checkpoint=Checkpoint.BEFORE_MODEL, phase=Work.WARM)
    t.status = TurnStatus.RUNNING
    s.turn = t


@step(Actor.HARNESS)
def clean_up_begins(t: Turn) -> None:
    """The Harness finds an unsettled wake Turn: one that has blocked, or that an earlier Harness left."""
    require(rules.wake_turns and t.wake, "it is not a wake Turn")
    require(is_unsettled(t) and t.phase is Idle.IDLE, "it needs no clean-up")
    t.phase = CleanUp.ADOPT if t.checkpoint in HAS_ITEMS else CleanUp.SETTLE


@step(Actor.HARNESS)
def clean_up_acquires(t: Turn, delivery: Delivery) -> None:
    """The clean-up acquires: before it reads the status, and again before each release."""
    require(rules.wake_turns and t.phase in (CleanUp.ADOPT, CleanUp.ACQUIRE), "no clean-up is about to acquire")
    answer = call(acquire, t, delivery)
    refused = answer in (Answer.RUNTIME_SESSION_NOT_READY, Answer.RUNTIME_SESSION_NOT_ACQUIRABLE)
    if answer is Answer.OK and t.phase is CleanUp.ADOPT:
        begin_calls(t, CleanUp.CALLS, Progress.STATUS, CleanUp.ACQUIRE)
    elif answer is Answer.OK or (refused and rules.release_after_refused_acquire):
        t.phase = CleanUp.RELEASE
    elif answer is Answer.RUNTIME_SESSION_NOT_ACQUIRABLE:
        t.phase = CleanUp.SETTLE


@step(Actor.HARNESS)
def clean_up_reads_status(e: Execution, delivery: Delivery) -> None:
    """The clean-up reads the item's state. It cancels an active call, and starts over after an error."""
    require(rules.wake_turns and is_at(e, CleanUp.CALLS, Progress.STATUS), "no clean-up is about to read a status")
    answer = call(status, e.turn, delivery, e)
    if answer is Answer.SETTLED:
        finish_call(e, CleanUp.ACQUIRE)
    elif answer in STILL_ACTIVE:
        e.progress = Progress.STOP
    else:
        leave_calls(e.turn, CleanUp.ADOPT)


@step(Actor.HARNESS)
def clean_up_stops_tool(e: Execution, delivery: Delivery) -> None:
    """The clean-up cancels the item."""
    require(rules.wake_turns and is_at(e, CleanUp.CALLS, Progress.STOP), "no clean-up is about to stop a call")
    call(stop, e.turn, delivery, e)
    e.progress = Progress.STATUS


@step(Actor.HARNESS)
def clean_up_releases(t: Turn, delivery: Delivery) -> None:
    """The clean-up releases, and acquires again if that fails."""
    require(rules.wake_turns and t.phase is CleanUp.RELEASE, "no clean-up is about to release")
    answer = call(release, t, delivery)
    t.phase = CleanUp.SETTLE if answer is Answer.OK else CleanUp.ACQUIRE


@step(Actor.HARNESS)
def clean_up_settles(t: Turn) -> None:
    """The clean-up ends the Turn, as failed."""
    require(rules.wake_turns and t.phase is CleanUp.SETTLE, "no clean-up is about to end the Turn")
    written = append(commit_terminal, t, record=TerminalRecord.FAILED)
    t.blocked = not written
    end_handler(t)
