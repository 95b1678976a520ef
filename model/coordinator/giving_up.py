"""How the coordinator stops waiting for a submitted Turn, or fails to."""

from quiesce.checker.language import Fair, Settings, fault, require, rule, step

from ..actors import Actor, Is
from ..broker.bindings import can_reach
from ..calls import Fault, strike
from ..harness.resuming import is_spent
from ..harness.session import awaits_reopening
from ..rules import COORDINATOR, READ, cited
from ..state import Execution, Turn, has_ended, has_unproven_receipt, is_cancelling, is_unsettled
from ..values import (
    TAKEABLE,
    Action,
    Attempt,
    Checkpoint,
    Idle,
    Parked,
    Report,
    RuntimeState,
    Saved,
    TurnStatus,
)
from .replies import back_off, give_up, park


class GivingUpRules(Settings):
    post_admission_retries: bool = rule(
        False,
        COORDINATOR,
        cited(READ, "#13219"),
        "A submitted Turn has a budget of ten failures without progress. Without this, only the fault give-up ends it.",
    )
    blocked_turn_noticed: bool = rule(
        False,
        COORDINATOR,
        cited(READ, "#15094"),
        "The coordinator notices a blocked Turn, and from then on only watches it, until a user cancels.",
    )
    stream_idle_limit: bool = rule(
        False, COORDINATOR, cited(READ, "#14135"), "A stream that has been silent for 45 s is opened again."
    )


giving_up_rules = GivingUpRules()


@step(Actor.HOST, Fair.NO)
def coordinator_gives_up(t: Turn) -> None:
    """The coordinator gives up on a submitted Turn: a reply is malformed or a 4xx, or its retries have run out."""
    require(t.marked and not has_ended(t), "the Turn has not been submitted, or has ended")
    require(t.attempt in (Attempt.CLAIMED, Attempt.STREAMING) and not t.beside_stream, "no attempt can fail now")
    fault(Fault.GIVE_UP)
    strike(t)
    give_up(t)


def has_lost_runtime(t: Turn) -> bool:
    released = t.runtime in (RuntimeState.RELEASING, RuntimeState.RELEASED)
    return released or (t.binding is not None and not can_reach(t.session.owner, t.binding))


def is_refused_for_good(t: Turn) -> bool:
    """Every attempt to drive it fails, with no fault."""
    if t.session.revoked:
        return True
    needs_runtime = t.checkpoint in TAKEABLE or t.saved is Saved.PLAN
    spent_plan = any(is_spent(e, t) for e in Execution)
    expired = t.checkpoint is Checkpoint.AWAIT_ACTION and t.action is Action.EXPIRED and t.saved is Saved.NOTHING
    refused = spent_plan or expired or has_unproven_receipt(t) or (t.blocked and t.report is not Report.NONE)
    return is_unsettled(t) and t.phase is Idle.IDLE and (refused or (needs_runtime and has_lost_runtime(t)))


@step(Actor.COORDINATOR, Fair.STRONG, Is.SLOW, Is.UNLOGGED)
def retries_run_out(t: Turn) -> None:
    """Ten attempts to drive the Turn fail in the same way, and the coordinator's budget is spent."""
    require(giving_up_rules.post_admission_retries, "a submitted Turn is tried again without limit")
    require(t.attempt is Attempt.BACKING_OFF and t.marked and t.parked is Parked.NO, "no retry is waiting")
    require(t.status in (TurnStatus.ACCEPTED, TurnStatus.RUNNING), "a cancel has no budget")
    require(is_refused_for_good(t), "its next try can succeed")
    give_up(t)


@step(Actor.COORDINATOR, Fair.WEAK, Is.SLOW, Is.UNLOGGED)
def notices_blocked_turn(t: Turn) -> None:
    """The coordinator hears that the Turn is blocked, and marks it hosted_harness_recovery_blocked.

    Guess: a restart of either side does not end its watch.
    """
    require(giving_up_rules.blocked_turn_noticed, "the coordinator only reads its stream, which stays silent")
    require(t.attempt is Attempt.STREAMING and t.blocked and not awaits_reopening(t), "no blocked Turn is streamed")
    require(is_unsettled(t) and not is_cancelling(t), "the Turn is settled, or is being cancelled")
    park(t, Parked.WATCHED)


@step(Actor.COORDINATOR, Fair.WEAK, Is.SLOW)
def silent_stream_times_out(t: Turn) -> None:
    """The coordinator has heard nothing on its stream for 45 s, and tries again."""
    require(giving_up_rules.stream_idle_limit, "the coordinator waits until the stream closes, and no reset comes")
    require(t.attempt is Attempt.HALF_OPEN, "no stream has outlived its Harness")
    back_off(t)
