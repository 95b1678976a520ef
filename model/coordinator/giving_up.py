"""How the coordinator stops waiting for a submitted Turn, or fails to."""

from enum import Enum

from quiesce.checker.language import Fair, Settings, because, fault, require, rule, step

from ..actors import Actor, Is
from ..calls import Fault, strike
from ..rules import COORDINATOR, READ, cited
from ..state import Turn, has_ended
from ..values import Attempt, TurnStatus
from .replies import back_off, end_turn


class GivingUp(Enum):
    FAILS = "fails"
    CANCELS = "cancels"


class GivingUpRules(Settings):
    coordinator_gives_up: GivingUp = rule(
        GivingUp.FAILS,
        COORDINATOR,
        cited(READ, "design 2026-10-22-managed-recovery-continuation"),
        "What the coordinator does when it gives up on a submitted Turn: write FAILED, or cancel it and wait for the "
        "journal's terminal record.",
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
    if giving_up_rules.coordinator_gives_up is GivingUp.FAILS:
        because("the Turn row is failed, and nothing drives a row that has ended")
        end_turn(t, TurnStatus.FAILED)
    else:
        t.status = TurnStatus.CANCELLING
        back_off(t)


@step(Actor.COORDINATOR, Fair.WEAK, Is.SLOW)
def silent_stream_times_out(t: Turn) -> None:
    """The coordinator has heard nothing on its stream for 45 s, and tries again."""
    require(giving_up_rules.stream_idle_limit, "the coordinator waits until the stream closes, and no reset comes")
    require(t.attempt is Attempt.HALF_OPEN, "no stream has outlived its Harness")
    back_off(t)
