"""What the coordinator does with each of the Harness's answers."""

from quiesce.checker.language import because, bookkeeping, extensible, require

from ..calls import send, show
from ..routes import Answer, Delivery, Reply, Route, Watermark
from ..rules import rules
from ..state import Turn
from ..values import Attempt, Boot, Checkpoint, FaultHistory, Report, TurnStatus


def back_off(t: Turn) -> None:
    """A submitted Turn is retried without limit."""
    t.attempt = Attempt.BACKING_OFF
    t.cancel_path = False


@bookkeeping
def close_fault_history(t: Turn) -> None:
    """After its end, all that matters about a Turn's troubles is whether it failed without any."""
    if t.status is not TurnStatus.FAILED or t.fault_history is not FaultHistory.NONE:
        t.fault_history = FaultHistory.MORE


def end_turn(t: Turn, status: TurnStatus) -> None:
    """The Turn row becomes terminal. Nothing is sent to the Harness or the Broker."""
    t.status = status
    t.report = Report.NONE
    t.admitted = False  # Nothing will replay it, and equal states should not stay apart.
    back_off(t)
    close_fault_history(t)
    if not rules.reuse_cached_attachment:
        t.session.cached = Boot.NONE


@extensible
def go_on_to_stream(t: Turn) -> None:
    t.attempt = Attempt.CLAIMED
    t.cancel_path = False


def deliver_late_answer(
    t: Turn, route: Route, answer: Reply, delivery: Delivery, awaited: bool, mark: Watermark
) -> None:
    """A handler that took several steps answers. It has gone on even if its caller has not."""
    require(
        delivery is Delivery.DELIVERED or (awaited and delivery is Delivery.LOST_REPLY),
        "only an awaited reply can be lost",
    )
    send(t, route, delivery)
    show(route, answer, delivery if awaited else Delivery.TIMED_OUT, t, None, mark)


def hear_load(t: Turn, answer: Reply, reported: bool, unknown: bool) -> None:
    s = t.session
    if answer is Answer.HOSTED_TURN_RECOVERY_DECLINED:
        because("a declined takeover fails the Turn row, and leaves the journal unsettled")
        end_turn(t, TurnStatus.FAILED)
    elif answer is not Answer.OK:
        back_off(t)
    elif unknown:
        because("the report has an unknown outcome: managed_runtime_recovery_blocked")
        s.cached = Boot.CURRENT
        end_turn(t, TurnStatus.FAILED)
    elif (
        not reported
        and s.boot is Boot.STALE
        and t.checkpoint is not Checkpoint.NONE
        and not rules.harness_restart_retried
    ):
        because("the load has no report and the boot id has changed: hosted_harness_generation_mismatch")
        s.cached = Boot.CURRENT
        end_turn(t, TurnStatus.FAILED)
    else:
        s.cached = Boot.CURRENT
        s.boot = Boot.CURRENT
        t.attempt = Attempt.CLAIMED
        t.report = Report.CURRENT if reported else Report.NONE


def hear_admission(t: Turn, answer: Reply) -> None:
    """Only a 200 that arrives clears the pending report."""
    if answer is Answer.OK:
        t.report = Report.NONE
        go_on_to_stream(t)
    else:
        back_off(t)
