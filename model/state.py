"""The state: six kinds of entity, and the questions that steps and properties ask about them."""

from __future__ import annotations

from typing import Annotated

from quiesce.checker.language import Entity, UpTo, ghost, volatile

from .values import (
    ENDED,
    INCOMPLETE,
    RUNNING,
    SENT,
    TERMINAL,
    UNCERTAIN,
    UNRECLAIMED,
    Action,
    Attachment,
    Attempt,
    Audit,
    BindingState,
    Boot,
    Capture,
    Checkpoint,
    Command,
    Count,
    Evidence,
    ExecutionState,
    FaultHistory,
    Handback,
    Idle,
    Item,
    Late,
    Loss,
    Memory,
    Parked,
    Payment,
    Phase,
    Process,
    Progress,
    Report,
    RuntimeState,
    Saved,
    Stop,
    StopEvidence,
    Storage,
    TerminalRecord,
    Tool,
    TurnStatus,
    Unit,
    WorkerCall,
)


class Owner(Entity):
    """A coordinator, Broker and Harness. A death wipes all that they knew, so the replacement reuses the entity."""

    replacement: bool = False
    """For the bounds: it has taken over from one that died."""


class Workspace(Entity):
    holder: Turn | None = None
    """The lease, where it is exclusive. It names a Runtime Session, never a process, and it never expires."""
    storage: Storage = Storage.OWN_PATH


class Session(Entity):
    workspace: Workspace
    owner: Owner
    first: bool = False
    """For the bounds: the others are its neighbours."""
    turn: Turn | None = None
    """Its latest Turn."""
    binding: Binding | None = None
    boot: Boot = Boot.NONE
    """The Session row's `harness_boot_id`."""
    revoked: bool = False
    """Its creator has lost the right to work in the Workspace."""
    closed: bool = False
    closing: bool = False
    """Its close has a job that pays its debts and drains its binding."""
    draining: bool = False
    """The Broker has the fence of its close."""

    cached: Boot = volatile(Boot.NONE, Memory.COORDINATOR)

    attachment: Attachment = volatile(Attachment.NONE, Memory.HARNESS)
    latched: bool = volatile(False, Memory.HARNESS)
    """An append has failed, so every later one fails until the Session is opened again."""

    turned_away: bool = ghost(False)
    """A Turn has failed over the stale attachment that the coordinator still has."""


class Turn(Entity):
    """A Turn, with the one Runtime Session that it can ever have."""

    session: Session
    wake: bool = False
    """The Harness started it, and no coordinator drives it."""
    workflow: bool = False
    """It runs a script inside the Harness, of which the Broker knows nothing."""

    # The Turn row.
    status: TurnStatus = TurnStatus.ACCEPTED
    marked: bool = False
    """`submission_attempted`, stored before the prompt is sent."""
    has_epoch: bool = False
    """Stored once the coordinator has heard that the Harness has the prompt."""
    cursor_past_end: bool = False
    parked: Parked = Parked.NO
    decision: Action = Action.NONE
    """The user's answer to an approval, while it waits in the coordinator's queue."""

    # The journal.
    checkpoint: Checkpoint = Checkpoint.NONE
    action: Action = Action.NONE
    record: TerminalRecord = TerminalRecord.NONE
    debt: bool = False
    """The clean-up is journaled as `owed`, and not yet as `confirmed`."""
    saved: Saved = Saved.NOTHING
    planned: Execution | None = None
    """The call of the latest prepare under the saved plan, which its key finds again."""

    # The Runtime Session row, and the Brokers' memory of it.
    runtime: RuntimeState = RuntimeState.NONE
    binding: Binding | None = None
    member: bool = False
    """It has a share of the lease, where that is not exclusive."""
    unit: Unit = Unit.EMPTY
    adopted_by: Owner | None = None
    also_adopted_by: Owner | None = None
    """The adopter before the latest, if it still lives."""
    late: Late = Late.NONE
    late_at: Owner | None = None

    attempt: Attempt = volatile(Attempt.BACKING_OFF, Memory.COORDINATOR)
    cancel_path: bool = volatile(False, Memory.COORDINATOR)
    """This attempt found the Turn CANCELLING when it claimed it."""
    beside_stream: bool = volatile(False, Memory.COORDINATOR)
    """This attempt is the public cancel's own, and the Turn's stream stays open beside it."""
    report: Report = volatile(Report.NONE, Memory.COORDINATOR)

    phase: Phase = volatile(Idle.IDLE, Memory.HANDLER)
    passive: bool = volatile(False, Memory.HANDLER)
    """The running load is a passive one."""
    resumed: bool = volatile(False, Memory.HANDLER)
    """The running work was started by `continue`."""
    cold: bool = volatile(False, Memory.HANDLER)
    """Its warm has failed, which only a tool call will notice."""
    tool: Tool = volatile(Tool.NONE, Memory.HANDLER)
    asked: bool = volatile(False, Memory.HANDLER)
    """This round has had its approval."""
    previous: Execution | None = volatile(None, Memory.HANDLER)
    """The call of this round that was prepared before the one that is being prepared."""
    prepared: Execution | None = volatile(None, Memory.HANDLER)
    """The call of the latest prepare, until it is journaled. It stands for the idempotency key."""
    prepare_retries: Annotated[int, UpTo(1)] = volatile(0, Memory.HANDLER)
    acquired: bool = volatile(False, Memory.HANDLER)
    """The running handler has acquired."""
    scripted: bool = volatile(False, Memory.HANDLER)
    """The running handler has run the workflow's script."""
    ending: TerminalRecord = volatile(TerminalRecord.NONE, Memory.HANDLER)
    """How the work will end, once it has been aborted or has failed."""
    blocked: bool = volatile(False, Memory.HARNESS)
    admitted: bool = volatile(False, Memory.HARNESS)
    owed: bool = volatile(False, Memory.HARNESS)
    handing_back: bool = volatile(False, Memory.HARNESS)
    payment: Payment = volatile(Payment.NONE, Memory.HARNESS)
    handback: Handback = volatile(Handback.NONE, Memory.HARNESS)
    late_cancel: bool = volatile(False, Memory.HARNESS)
    """A live cancel for it is still on its way to this Harness."""

    rounds: Count = 0
    """For the bounds: tool rounds so far, while the Turn is unsettled."""

    item: Execution | None = ghost(None)
    """The last call of the round that the journal has in progress, by which stories and proofs describe it."""
    fault_history: FaultHistory = ghost(FaultHistory.NONE)
    replayed_late: bool = ghost(False)
    cancel_refused: bool = ghost(False)
    script_ran: bool = ghost(False)
    giving_back: bool = ghost(False)
    """True only inside a :release-mount that no acquire has followed."""


class Execution(Entity):
    """One tool call, with at most one descendant process."""

    turn: Turn
    shell: bool
    background: bool = False
    state: ExecutionState = ExecutionState.PREPARED
    generation: Count = 0
    claimed: bool = False
    """It has a dispatch claim that has not expired."""
    claimant: Owner | None = None
    """The Broker of that claim, unless it has died."""
    dispatcher: Owner | None = None
    """The Broker that is sending the call or awaiting its result, whatever has become of its claim."""
    stalled_dispatcher: Owner | None = None
    stop: Stop = Stop.NONE
    process_row: bool = False
    """The row `<id>:process` of a background call is open."""
    item: Item = Item.NONE
    planned: bool = False
    """It was prepared under the plan that the journal has saved."""
    receipt: bool = False
    """The journal has its incomplete capture."""
    after: Execution | None = None
    """The call before it in its round, until that one's result is journaled."""
    progress: Progress = volatile(Progress.NONE, Memory.HANDLER)

    # The worker's side.
    call: WorkerCall = WorkerCall.NONE
    process: Process = Process.NONE
    publisher_lost: bool = False
    """The Harness can no longer store this call's output."""
    capture: Capture = Capture.NONE
    group_killed: bool = False
    eof_seen: bool = False

    ran: bool = ghost(False)
    child_alive: bool = ghost(False)
    child_in_group: bool = ghost(False)
    child_holds_pipe: bool = ghost(False)
    child_writes: bool = ghost(False)


class Binding(Entity):
    """One generation of a Session's worker, with its evidence and its audit row."""

    session: Session
    started_by: Owner | None = None
    """Only the default provisioner cares: it knows no worker that it did not start."""
    state: BindingState = BindingState.PROVISIONING
    provisioner: Owner | None = None
    """The live Broker that is provisioning it."""
    stale_caller: bool = False
    """Another caller has read PROVISIONING, and has yet to act on that."""
    attested_by: Owner | None = None
    also_attested_by: Owner | None = None
    """The Broker that reached the worker before the latest did, if it still lives."""
    claimed: bool = False
    """A provisioner or a `complete`, running or dead, has an operation claim that has not expired."""
    provisioned: bool = ghost(False)
    worker_alive: bool = True
    rebooted: bool = False
    """The worker's registration is from an earlier boot of the host."""
    loss: Loss = Loss.NONE
    stop: StopEvidence = StopEvidence.NONE

    # Operator recovery.
    audit: Audit = Audit.NONE
    evidence: Evidence = Evidence.NONE
    """The file."""
    attestation: Evidence = Evidence.NONE
    """The file, as the audit row has stored it."""
    command: Command = Command.NONE
    retired: bool = False


def has_ended(t: Turn) -> bool:
    return t.status in ENDED


def is_cancelling(t: Turn) -> bool:
    """A user has cancelled it, or its coordinator has given up."""
    return t.status is TurnStatus.CANCELLING or t.parked is Parked.GIVEN_UP


def is_unsettled(t: Turn) -> bool:
    """The journal has admitted its prompt, and has no terminal record for it."""
    return t.checkpoint is not Checkpoint.NONE and t.record is TerminalRecord.NONE


def is_held_up(s: Session) -> bool:
    return any(t.session is s and (is_unsettled(t) or t.blocked) for t in Turn)


def has_running_process(t: Turn) -> bool:
    return any(e.turn is t and e.process is Process.RUNNING for e in Execution)


def is_kept_by_process(t: Turn) -> bool:
    """A background process may keep the lease for as long as it runs, until the Session closes."""
    return has_running_process(t) and not t.session.closing


def has_unproven_receipt(t: Turn) -> bool:
    return any(e.turn is t and e.receipt for e in Execution)


def has_ended_in_debt(t: Turn) -> bool:
    return t.debt and t.record is not TerminalRecord.NONE


def is_debt_due(t: Turn) -> bool:
    return has_ended_in_debt(t) and not has_running_process(t)


def owes_release(t: Turn) -> bool:
    return is_debt_due(t) and t.runtime is not RuntimeState.RELEASED


def awaits_clean_up(s: Session) -> bool:
    return any(t.session is s and owes_release(t) for t in Turn)


def is_shut_out(s: Session) -> bool:
    """The coordinator cannot attach to the Harness that has the Session."""
    unknown_to_it = s.attachment is not Attachment.NONE and s.boot is Boot.NONE
    refused = s.attachment is Attachment.SOLE and s.cached is Boot.NONE
    return unknown_to_it or refused or (s.turned_away and s.cached is Boot.STALE)


def can_run_another(s: Session) -> bool:
    return not (is_held_up(s) or s.latched or is_shut_out(s) or awaits_clean_up(s))


def is_open(e: Execution, t: Turn) -> bool:
    """The Turn's journal has this call in progress."""
    return e.turn is t and e.item is Item.IN_PROGRESS


def has_open_call(t: Turn) -> bool:
    return any(is_open(e, t) for e in Execution)


def has_open_shell_call(t: Turn) -> bool:
    return any(is_open(e, t) and e.shell for e in Execution)


def holds_lease(t: Turn) -> bool:
    return t.session.workspace.holder is t or t.member


def lease_names(b: Binding) -> bool:
    holder = b.session.workspace.holder
    return (holder is not None and holder.binding is b) or any(t.member and t.binding is b for t in Turn)


def is_fenced(w: Workspace) -> bool:
    """The placement fence: no new binding while another on the Workspace is unreclaimed."""
    return any(b.state in UNRECLAIMED and b.session.workspace is w for b in Binding)


def has_active_execution(t: Turn) -> bool:
    return any(e.turn is t and e.state not in TERMINAL for e in Execution)


def has_incomplete_capture(t: Turn) -> bool:
    return any(e.turn is t and e.capture in INCOMPLETE for e in Execution)


def is_open_ended(e: Execution) -> bool:
    """Its stored result has an incomplete capture."""
    return e.state is ExecutionState.SETTLED and e.capture in INCOMPLETE


def is_uncertain(e: Execution) -> bool:
    """It may have run, and nobody is left to store its result."""
    return e.state in UNCERTAIN or (e.state in SENT and (e.dispatcher is None or not e.claimed))


def is_blocked_by_design(t: Turn) -> bool:
    in_doubt = any(e.turn is t and (e.capture in INCOMPLETE or is_uncertain(e)) for e in Execution)
    return in_doubt or t.parked is Parked.WORKFLOW


def has_live_writer(e: Execution) -> bool:
    return e.call in RUNNING or e.child_writes or e.process is Process.RUNNING
