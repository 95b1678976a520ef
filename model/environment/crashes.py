"""Processes die and are replaced. That can happen in any state: a crash point is only a label for it."""

from enum import Enum

from quiesce.checker.language import Fair, extensible, fault, forget, new, present, require, step

from ..actors import Actor
from ..broker.claims import end_dispatch
from ..broker.lease import clear_lease, leave_members
from ..calls import Fault, leave_in_flight, note_trouble, strike
from ..harness.session import close_session, forget_attachment, forget_execution, forget_turn, lose_publisher
from ..harness.turn import is_about_to_acquire
from ..rules import rules
from ..state import Binding, Execution, Owner, Session, Turn, Workspace, has_ended, holds_lease, is_open, is_unsettled
from ..values import (
    HAS_RESULTS,
    PAYING,
    Attachment,
    Attempt,
    BindingState,
    Boot,
    Cancel,
    Checkpoint,
    Command,
    ExecutionState,
    FaultHistory,
    Handback,
    Late,
    Load,
    LoadPhase,
    Memory,
    Progress,
    RuntimeState,
    TerminalRecord,
    Unit,
    Work,
)
from .shell import end_descendant, end_process, end_worker, forget_call


class CrashPoint(Enum):
    BETWEEN_TURNS = "between-turns"
    FIRST_ROUND = "first-round"
    BEFORE_CHECKPOINT = "before-checkpoint"
    AWAITING_APPROVAL = "awaiting-approval"
    IN_FLIGHT = "in-flight"
    TOOL_RUNNING = "tool-running"
    IN_FLIGHT_SETTLED = "in-flight-settled"
    CONTINUATION = "continuation"
    BETWEEN_ROUNDS = "between-rounds"
    BEFORE_RELEASE = "before-release"
    AFTER_RELEASE = "after-release"
    AFTER_TERMINAL = "after-terminal"
    ADDED_STEP = "added-step"


NOT_LATEST = "a crash is named by the Session's latest Turn"
PARKED = (CrashPoint.IN_FLIGHT, CrashPoint.IN_FLIGHT_SETTLED, CrashPoint.CONTINUATION)


def crash_point(t: Turn) -> CrashPoint:
    """Named by what is durable, which is all that a replacement finds."""
    if has_ended(t) or t.checkpoint is Checkpoint.NONE:
        return CrashPoint.BETWEEN_TURNS
    if t.record is not TerminalRecord.NONE:
        return CrashPoint.AFTER_TERMINAL
    if t.runtime in (RuntimeState.RELEASING, RuntimeState.RELEASED):
        return CrashPoint.AFTER_RELEASE
    if t.checkpoint is Checkpoint.TURN_SETTLED:
        return CrashPoint.BEFORE_RELEASE
    if t.checkpoint is Checkpoint.AWAIT_ACTION:
        return CrashPoint.AWAITING_APPROVAL
    if t.checkpoint is Checkpoint.AWAIT_RUNTIME:
        if any(is_open(e, t) and e.state not in (ExecutionState.PREPARED, ExecutionState.SETTLED) for e in Execution):
            return CrashPoint.TOOL_RUNNING
        settled = any(is_open(e, t) and e.state is ExecutionState.SETTLED for e in Execution)
        return CrashPoint.IN_FLIGHT_SETTLED if settled else CrashPoint.IN_FLIGHT
    if t.checkpoint in HAS_RESULTS:
        return CrashPoint.BETWEEN_ROUNDS if t.checkpoint is Checkpoint.CONSUMED else CrashPoint.CONTINUATION
    return CrashPoint.BEFORE_CHECKPOINT if holds_lease(t) else CrashPoint.FIRST_ROUND


def is_hit(owner: Owner | None, o: Owner | None) -> bool:
    """In the wipes below, None stands for every owner."""
    return owner is not None and (o is None or owner is o)


def make_boot_stale(s: Session) -> None:
    if s.boot is Boot.CURRENT:
        s.boot = Boot.STALE


@extensible
def wipe_harness(o: Owner | None) -> None:
    for s in Session:
        if is_hit(s.owner, o):
            forget_attachment(s)
            make_boot_stale(s)
    for t in Turn:
        if is_hit(t.session.owner, o):
            forget_turn(t)
    for e in Execution:
        if is_hit(e.turn.session.owner, o):
            forget_execution(e)


def wipe(o: Owner | None, memory: Memory) -> None:
    for s in Session:
        if is_hit(s.owner, o):
            forget(s, memory)
    for t in Turn:
        if is_hit(t.session.owner, o):
            forget(t, memory)
    for e in Execution:
        if is_hit(e.turn.session.owner, o):
            forget(e, memory)


@extensible
def wipe_broker(o: Owner | None) -> None:
    wipe(o, Memory.BROKER)
    for t in Turn:
        if is_hit(t.adopted_by, o):
            t.adopted_by = None
        if is_hit(t.also_adopted_by, o):
            t.also_adopted_by = None
        if is_hit(t.late_at, o):
            t.late = Late.NONE
            t.late_at = None
    for e in Execution:
        if is_hit(e.claimant, o):
            e.claimant = None
        if is_hit(e.dispatcher, o):
            end_dispatch(e)
        if is_hit(e.stalled_dispatcher, o):
            e.stalled_dispatcher = None
    for b in Binding:
        if is_hit(b.started_by, o):
            b.started_by = None
        if is_hit(b.provisioner, o):
            b.provisioner = None
            b.stale_caller = False
        if is_hit(b.attested_by, o):
            b.attested_by = None
        if is_hit(b.also_attested_by, o):
            b.also_attested_by = None


def free_leases_on_restart(o: Owner | None) -> None:
    for w in Workspace:
        if rules.release_on_restart and w.holder is not None and is_hit(w.holder.session.owner, o):
            w.holder = None
    for t in Turn:
        if rules.release_on_restart and is_hit(t.session.owner, o):
            leave_members(t)


def trouble_turns(o: Owner | None) -> None:
    for t in Turn:
        if is_hit(t.session.owner, o) and not has_ended(t):
            note_trouble(t)


@extensible
def replace_owner(o: Owner | None) -> None:
    wipe_harness(o)
    wipe(o, Memory.COORDINATOR)
    wipe_broker(o)
    free_leases_on_restart(o)


def kill_owner(o: Owner) -> None:
    for t in Turn:
        if t.session.owner is o and not has_ended(t):
            first = t.fault_history is FaultHistory.NONE and crash_point(t) in PARKED
            t.fault_history = FaultHistory.PARKED_DEATH if first else FaultHistory.MORE
    replace_owner(o)


@step(Actor.HOST, Fair.NO)
def owner_dies(t: Turn) -> None:
    """The owner dies: its JVM and its Harness. The workers survive, and a replacement starts."""
    require(t.session.turn is t, NOT_LATEST)
    point = crash_point(t)
    fault(Fault.OWNER_DEATH, point)
    kill_owner(t.session.owner)


@step(Actor.HOST, Fair.NO)
def service_restarts(t: Turn) -> None:
    """The whole service restarts. The workers survive."""
    require(t.session.turn is t, NOT_LATEST)
    fault(Fault.RESTART)
    trouble_turns(None)
    replace_owner(None)


@step(Actor.HOST, Fair.NO)
def host_reboots(t: Turn) -> None:
    """The host reboots: every owner, worker, descendant and operator command dies."""
    require(t.session.turn is t, NOT_LATEST)
    fault(Fault.REBOOT)
    trouble_turns(None)
    for e in Execution:
        end_descendant(e)
        end_process(e)
        forget_call(e)
    for b in Binding:
        b.command = Command.NONE
        if b.state is not BindingState.RELEASED:
            b.worker_alive = False
            b.rebooted = True
    for each in Turn:
        each.unit = Unit.EMPTY
    replace_owner(None)


@step(Actor.HOST, Fair.NO)
def harness_crashes(t: Turn) -> None:
    """The Harness alone crashes and restarts. Its Broker keeps what it had adopted."""
    require(t.session.turn is t, NOT_LATEST)
    fault(Fault.HARNESS_CRASH)
    strike(t)
    trouble_turns(t.session.owner)
    wipe_harness(t.session.owner)
    free_leases_on_restart(t.session.owner)


@step(Actor.HOST, Fair.NO)
def harness_is_cut_off(t: Turn) -> None:
    """The Harness dies behind a partition, and another starts. No reset reaches the coordinator's stream.

    Guess: nor does a public cancel's own path find the new Harness.
    """
    require(t.session.turn is t and t.attempt is Attempt.STREAMING, "no stream is open")
    fault(Fault.HALF_OPEN_STREAM)
    strike(t)
    trouble_turns(t.session.owner)
    wipe_harness(t.session.owner)
    t.attempt = Attempt.HALF_OPEN


@step(Actor.HOST, Fair.NO)
def service_crashes(t: Turn) -> None:
    """The JVM crashes and restarts, with the coordinator and the Broker in it. The Harness lives on."""
    require(t.session.turn is t, NOT_LATEST)
    fault(Fault.SERVICE_CRASH)
    strike(t)
    trouble_turns(t.session.owner)
    wipe(t.session.owner, Memory.COORDINATOR)
    wipe_broker(t.session.owner)
    free_leases_on_restart(t.session.owner)


@step(Actor.HOST, Fair.NO)
def broker_crashes(t: Turn) -> None:
    """The Broker alone crashes and restarts. That is a rig's case, where a script plays the coordinator."""
    require(t.session.turn is t, NOT_LATEST)
    fault(Fault.BROKER_CRASH)
    strike(t)
    trouble_turns(t.session.owner)
    wipe_broker(t.session.owner)
    free_leases_on_restart(t.session.owner)


@step(Actor.HOST, Fair.NO)
def worker_crashes(t: Turn) -> None:
    """The Session's worker dies. Its descendants do not."""
    require(t.session.turn is t, NOT_LATEST)
    b = present(t.session.binding, "the Session has no worker")
    require(b.worker_alive, "the worker is dead")
    fault(Fault.WORKER_CRASH)
    strike(t)
    end_worker(b)


def free_lease_of(t: Turn) -> None:
    if rules.release_on_restart and holds_lease(t):
        clear_lease(t)


@step(Actor.HOST, Fair.NO)
def writer_lease_is_lost(t: Turn) -> None:
    """The Harness's writer lease on the journal lapses. No other writer has taken it."""
    s = t.session
    require(
        s.turn is t and (s.attachment is not Attachment.NONE or isinstance(t.phase, LoadPhase)),
        "the journal is not open",
    )
    require(not s.latched, "the Session cannot write as it is")
    fault(Fault.WRITER_LOSS)
    strike(t)
    s.latched = rules.failed_append_latches
    for e in Execution:
        if e.turn is t:
            lose_publisher(e)
    free_lease_of(t)


@step(Actor.HOST, Fair.NO)
def activation_is_replaced(t: Turn, o: Owner | None) -> None:
    """Another owner takes the Session. The first lives on: it can commit nothing, but may still call its Broker."""
    s = t.session
    require(s.turn is t and is_unsettled(t), "the Session has no Turn to take over")
    require(o is not s.owner, "it is the Session's owner already")
    fault(Fault.ACTIVATION_REPLACEMENT)
    strike(t)
    if t.phase is Load.ACQUIRE or is_about_to_acquire(t):
        leave_in_flight(t, Late.ACQUIRE)
    elif any(e.turn is t and e.progress is Progress.START for e in Execution):
        leave_in_flight(t, Late.START)
    elif t.phase in (Work.RELEASE, Load.RELEASE, Cancel.RELEASE) or t.handing_back or t.payment in PAYING:
        leave_in_flight(t, Late.RELEASE)
    elif t.handback is Handback.CURRENT:
        leave_in_flight(t, Late.MOUNT)
    close_session(s)
    make_boot_stale(s)
    forget(s, Memory.COORDINATOR)
    forget(t, Memory.COORDINATOR)
    free_lease_of(t)
    if o is None:
        s.owner = new(Owner, replacement=s.owner.replacement)
    else:
        s.owner = o
