"""What the coordinator does with each of the Harness's answers."""

from enum import Enum

from quiesce.checker.language import Settings, because, bookkeeping, extensible, require, rule

from ..calls import send, show
from ..routes import Answer, Delivery, Reply, Route, Watermark
from ..rules import COORDINATOR, READ, cited, rules
from ..state import Session, Turn
from ..values import Attempt, Boot, FaultHistory, Parked, Report, TerminalRecord, TurnStatus


class DirectCancel(Enum):
    ALWAYS = "always"
    IN_RACE = "in-race"
    NEVER = "never"


class GivingUp(Enum):
    FAILS = "fails"
    CANCELS = "cancels"


class UnknownOutcome(Enum):
    FAILS = "fails"
    PARKS = "parks"


class WorkflowTakeover(Enum):
    CONTINUES = "continues"
    PARKS = "parks"
    CANCELS = "cancels"


class ReplyRules(Settings):
    cancel_trusts_missing_epoch: DirectCancel = rule(
        DirectCancel.NEVER,
        COORDINATOR,
        cited(READ, "#13174"),
        "When a cancelled Turn whose prompt got no reply is written CANCELLED on meeting a new Harness, whatever the "
        "journal says: always, only if the cancel lands after the attempt's claim, or never.",
    )
    load_moves_cursor: bool = rule(
        False, COORDINATOR, cited(READ, "#13174"), "A load with no report moves the cursor to its watermark."
    )
    coordinator_gives_up: GivingUp = rule(
        GivingUp.FAILS,
        COORDINATOR,
        cited(READ, "design 2026-10-22-managed-recovery-continuation"),
        "What the coordinator does when it gives up on a submitted Turn, or its load is declined: write FAILED, or "
        "cancel it, with no user, and wait for the journal's terminal record.",
    )
    unknown_outcome: UnknownOutcome = rule(
        UnknownOutcome.FAILS,
        COORDINATOR,
        cited(READ, "#14681, #14694"),
        "What a report with an unknown outcome does to the Turn: fail it; or park it, and send a new cancellation "
        "load on each attempt until every outcome is known.",
    )
    workflow_takeover: WorkflowTakeover = rule(
        WorkflowTakeover.CONTINUES,
        COORDINATOR,
        cited(READ, "#14387"),
        "What becomes of a workflow Turn that has lost its handler: it is treated like any other; it is parked until "
        "a user cancels it; or (proposed here) it is cancelled.",
    )


reply_rules = ReplyRules()


def back_off(t: Turn) -> None:
    """A public cancel's own attempt leaves the stream as it was, and its report is not kept."""
    t.attempt = Attempt.STREAMING if t.beside_stream else Attempt.BACKING_OFF
    if t.beside_stream:
        t.report = Report.NONE
    t.cancel_path = False
    t.beside_stream = False


@bookkeeping
def note_turned_away(s: Session, turned_away: bool) -> None:
    s.turned_away = turned_away


@bookkeeping
def close_fault_history(t: Turn) -> None:
    """After its end, all that matters about a Turn's troubles is whether it failed without any."""
    if t.status is not TurnStatus.FAILED or t.fault_history is not FaultHistory.NONE:
        t.fault_history = FaultHistory.MORE


def end_turn(t: Turn, status: TurnStatus) -> None:
    """The Turn row becomes terminal. Nothing is sent to the Harness or the Broker."""
    t.status = status
    t.parked = Parked.NO
    t.report = Report.NONE
    t.admitted = False  # Nothing will replay it, and equal states should not stay apart.
    t.beside_stream = False
    back_off(t)
    close_fault_history(t)
    if not rules.reuse_cached_attachment:
        t.session.cached = Boot.NONE


def park(t: Turn, mark: Parked) -> None:
    """A user's cancel comes first."""
    if t.status is not TurnStatus.CANCELLING:
        t.parked = mark
    back_off(t)


def give_up(t: Turn) -> None:
    if reply_rules.coordinator_gives_up is GivingUp.FAILS:
        because("the Turn row is failed, and nothing drives a row that has ended")
        end_turn(t, TurnStatus.FAILED)
    else:
        because("the coordinator gives up, and will cancel the Turn itself")
        park(t, Parked.GIVEN_UP)


def drop_report(t: Turn) -> None:
    """So that the next attempt loads again. One that runs beside the stream always does."""
    t.report = Report.NONE
    if not t.beside_stream:
        t.session.cached = Boot.NONE


def must_not_drive(t: Turn) -> bool:
    return t.workflow and not t.cancel_path and reply_rules.workflow_takeover is not WorkflowTakeover.CONTINUES


def park_workflow(t: Turn) -> None:
    because("the workflow's script may have run, so the Turn is not driven again")
    drop_report(t)
    park(t, Parked.WORKFLOW if reply_rules.workflow_takeover is WorkflowTakeover.PARKS else Parked.GIVEN_UP)


@extensible
def go_on_to_stream(t: Turn) -> None:
    t.attempt = Attempt.STREAMING if t.beside_stream else Attempt.CLAIMED
    t.cancel_path = False
    t.beside_stream = False


def store_epoch(t: Turn) -> None:
    t.has_epoch = True
    if t.status is TurnStatus.ACCEPTED:
        t.status = TurnStatus.RUNNING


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


def cancels_directly(t: Turn) -> bool:
    """On a new Harness the mark is withdrawn, and a Turn without one counts as never sent."""
    trusts = reply_rules.cancel_trusts_missing_epoch
    when = trusts is DirectCancel.ALWAYS or (trusts is DirectCancel.IN_RACE and not t.cancel_path)
    return when and t.status is TurnStatus.CANCELLING and not t.has_epoch


def hear_load(t: Turn, answer: Reply, reported: bool, unknown: bool) -> None:
    s = t.session
    new_harness = not reported and s.boot is Boot.STALE and t.marked
    if answer is Answer.HOSTED_TURN_RECOVERY_DECLINED:
        if must_not_drive(t):
            park_workflow(t)
        else:
            give_up(t)
        return
    if answer is not Answer.OK:
        back_off(t)
        return
    s.cached = Boot.CURRENT
    note_turned_away(s, False)
    if unknown and reply_rules.unknown_outcome is UnknownOutcome.PARKS:
        because("the report has an unknown outcome, so neither cancel nor continue is sent")
        drop_report(t)
        park(t, Parked.GIVEN_UP)
    elif unknown and not t.beside_stream:
        because("the report has an unknown outcome: managed_runtime_recovery_blocked")
        end_turn(t, TurnStatus.FAILED)
    elif new_harness and not rules.harness_restart_retried:
        because("the load has no report and the boot id has changed: hosted_harness_generation_mismatch")
        end_turn(t, TurnStatus.FAILED)
    elif new_harness and cancels_directly(t):
        because("the Turn has no epoch, which is taken to mean that its prompt was never admitted")
        end_turn(t, TurnStatus.CANCELLED)
    else:
        attach_turn(t, reported)


def attach_turn(t: Turn, reported: bool) -> None:
    t.session.boot = Boot.CURRENT
    t.attempt = Attempt.CLAIMED
    t.report = Report.CURRENT if reported else Report.NONE
    if reported:
        store_epoch(t)
    elif t.beside_stream:
        back_off(t)
    elif reply_rules.load_moves_cursor and t.has_epoch and t.record is not TerminalRecord.NONE:
        because("the cursor moves to the load's watermark, which is past the terminal event")
        t.cursor_past_end = True


def hear_admission(t: Turn, answer: Reply) -> None:
    """Only a 200 that arrives clears the pending report."""
    if answer is Answer.OK:
        t.report = Report.NONE
        go_on_to_stream(t)
    else:
        if t.cancel_path and reply_rules.unknown_outcome is UnknownOutcome.PARKS:
            drop_report(t)
        back_off(t)
