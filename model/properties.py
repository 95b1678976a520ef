"""What must be true. No property mentions a rule, and the claims about writes see every step that makes one."""

from quiesce.checker.language import Assumption, Claim, Property, always, eventually

from .harness.journal import status_after
from .state import (
    Binding,
    Execution,
    Turn,
    Workspace,
    can_run_another,
    has_active_execution,
    has_ended,
    has_live_writer,
    has_open_shell_call,
    has_running_process,
    holds_lease,
    is_blocked_by_design,
    is_cancelling,
    is_fenced,
    is_kept_by_process,
)
from .values import (
    ENDED,
    INCOMPLETE,
    RUNNING,
    TERMINAL,
    UNCERTAIN,
    Action,
    BindingState,
    CancelPhase,
    Capture,
    Checkpoint,
    Evidence,
    ExecutionState,
    FaultHistory,
    Item,
    Late,
    RuntimeState,
    Stop,
    StopEvidence,
    TerminalRecord,
    TurnStatus,
)

OPERATOR, REBOOT = "operator_recovery", "release_on_trusted_reboot"
A1 = Assumption("A1", "the operator has stopped every other process that can write to the Workspace", (OPERATOR,))
A2 = Assumption("A2", "none of those processes can be restarted", (OPERATOR,))
A3 = Assumption("A3", "the evidence file's method, actions and verifiedAt are true", (OPERATOR,))
A4 = Assumption("A4", "nobody edits the SQL rows or the registrations by hand")
A5 = Assumption("A5", "storage is local, and nothing recreates a writer after a reboot", (REBOOT,))
A6 = Assumption(
    "A6", "tools do not tamper with the state directory, or leave their unit", (OPERATOR, REBOOT, "execution_boundary")
)
A7 = Assumption("A7", "no other client detaches a Session while its Turn is being cancelled")

NO_RELEASE = Property(
    "no-release-without-quiescence",
    "A holder or member does not lose its lease while it has an active execution or a background process; nor, after "
    "an incomplete capture or an uncertain execution, while any of its writers is alive.",
    (A1, A2, A4, A5, A6),
    "No release without quiescence",
)
NO_REPLAY = Property(
    "no-replay-of-uncertain-work",
    "A call that may have run is never dispatched again, and a workflow's script never runs twice.",
    (A4,),
    "No replay of uncertain work",
)
CANCEL_SETTLES = Property("cancel-settles", "A CANCELLING Turn reaches a terminal state.", (A4, A7), "Cancel settles")
TURN_ENDS = Property(
    "turn-ends", "Every accepted Turn ends, unless its capture is incomplete or its execution uncertain.", (A4,)
)
LEASE_RETURNS = Property(
    "lease-returns",
    "Every holder or member lets go of the lease, unless a background process keeps it until the close.",
    (A4,),
)
WORKSPACE_USABLE = Property(
    "workspace-usable",
    "After a Turn ends or blocks, its Workspace eventually has no holder and no placement fence.",
    (A4,),
)
SESSION_CONTINUES = Property("session-continues", "After a Turn ends, its Session can run another.", (A4,))
TAKEOVER_COMPLETES = Property(
    "takeover-completes",
    "After one owner death at a parked point and no fault, a Turn that nobody cancels completes, unless it "
    "is a workflow or a Shell call was parked.",
    (A4,),
)
NO_DISPATCH_ON_CANCEL = Property(
    "no-dispatch-on-cancel",
    "A cancellation takeover starts nothing, and writes `cancelled` only after every journaled execution has ended.",
    (A4,),
)
REPLAY_AT_WATERMARK = Property(
    "replay-at-admission-watermark", "A replayed cancel or continue is answered at its admission's watermark."
)
LEASE_IDENTITY = Property(
    "lease-identity-preserved",
    "No crash, restart or takeover changes the lease, and only the exact holder or member is ever cleared.",
    (A4,),
)
RECOVERY_AUDITED = Property(
    "recovery-is-audited",
    "An operator's clear follows a stored attestation, which was made after the fence and never changes.",
    (A3, A4),
)
ACCURATE_REASON = Property("accurate-block-reason", "The stored reason for a blocked Turn is the true one.")
WORKSPACES_INDEPENDENT = Property("workspaces-independent", "A stuck Workspace never stops a Turn in another.", (A4,))
NO_WRITER_OUTLIVES = Property(
    "no-writer-outlives-lease",
    "No writer of an earlier holder or member is alive when a new one comes.",
    (A1, A2, A4, A5, A6),
)
ROW_MATCHES_JOURNAL = Property(
    "row-ends-as-journal", "Once the journal has a Turn's prompt, its row ends only as the terminal record says.", (A4,)
)
CANCEL_HITS_OWN_TURN = Property("cancel-hits-own-turn", "A cancel aborts only the Turn that was cancelled.")
CANCEL_REACHES_TOOL = Property(
    "cancel-reaches-tool", "When the Broker has taken a cancel for a cancelled Turn's running tool, the worker has it."
)
CANCEL_ACCEPTED = Property("cancel-is-accepted", "Whoever started a Turn can cancel it.")
ANSWER_ARRIVES = Property(
    "approval-answer-arrives", "A request for approval does not expire while its answer waits in the coordinator."
)
PROVISIONED_ONCE = Property("provisioned-once", "A binding's generation never gets a second worker.", (A4,))
CALLS_IN_ORDER = Property("calls-run-in-order", "A call is not dispatched while another of its Turn is still running.")
CLOSE_COMPLETES = Property(
    "close-completes", "The close of a Session ends, with its debts paid and its binding released.", (A4,)
)


def is_quiescent(t: Turn) -> bool:
    in_doubt = any(e.turn is t and (e.capture in INCOMPLETE or e.state in UNCERTAIN) for e in Execution)
    writing = any(e.turn is t and has_live_writer(e) for e in Execution)
    return not (has_active_execution(t) or has_running_process(t) or (in_doubt and writing))


@always(NO_RELEASE, on_write=(Workspace, "holder"))
def cleared_only_when_quiet(w: Workspace, holder: Turn | None) -> Claim:
    old = w.holder
    if old is None or holder is old:
        return Claim(False, True)
    return Claim(True, is_quiescent(old))


@always(NO_RELEASE, on_write=(Turn, "member"))
def member_leaves_only_when_quiet(t: Turn, member: bool) -> Claim:
    """Each member answers for its own work. Sharing promises nothing about its neighbours'."""
    return Claim(t.member and not member, is_quiescent(t))


@always(NO_REPLAY, on_write=(Execution, "state"))
def dispatched_only_if_never_sent(e: Execution, state: ExecutionState) -> Claim:
    """This does not need the call to have run: that it may have is enough."""
    unsent = e.state in (ExecutionState.PREPARED, ExecutionState.DISPATCHING)
    return Claim(state is ExecutionState.DISPATCHING, unsent)


@always(NO_REPLAY, on_write=(Execution, "ran"))
def runs_once(e: Execution, ran: bool) -> Claim:
    return Claim(ran, not e.ran)


@always(NO_REPLAY, on_write=(Turn, "script_ran"))
def script_runs_once(t: Turn, ran: bool) -> Claim:
    return Claim(ran, not t.script_ran)


@eventually(CANCEL_SETTLES)
def cancelling_turn_ends(t: Turn) -> Claim:
    return Claim(t.status is TurnStatus.CANCELLING, has_ended(t))


@eventually(TURN_ENDS)
def accepted_turn_ends(t: Turn) -> Claim:
    return Claim(not has_ended(t), is_blocked_by_design(t))


@eventually(LEASE_RETURNS)
def holder_lets_go(t: Turn) -> Claim:
    return Claim(holds_lease(t), is_kept_by_process(t))


def is_stuck(w: Workspace) -> bool:
    return is_fenced(w) or (w.holder is not None and has_stopped(w.holder))


def has_stopped(t: Turn) -> bool:
    return has_ended(t) or t.blocked or is_blocked_by_design(t)


@eventually(WORKSPACE_USABLE)
def workspace_frees_up(t: Turn) -> Claim:
    w = t.session.workspace
    return Claim(has_stopped(t), w.holder is None and not is_fenced(w))


@eventually(SESSION_CONTINUES)
def session_takes_next_turn(t: Turn) -> Claim:
    """A later Turn that fails for the same reason does not make up for it."""
    s = t.session
    wanted = has_ended(t) and s.turn is t and not (s.closed or s.revoked)
    return Claim(wanted, can_run_another(s))


@always(TAKEOVER_COMPLETES, on_write=(Turn, "status"))
def driven_turn_does_not_fail(t: Turn, status: TurnStatus) -> Claim:
    """A coordinator that gives up by a cancel fails it no less. By then a parked Shell call has its result."""
    driven = t.status is TurnStatus.RUNNING and not (t.wake or t.workflow or has_open_shell_call(t))
    had_shell = status is TurnStatus.CANCELLED and any(e.turn is t and e.shell for e in Execution)
    parked = t.fault_history is FaultHistory.PARKED_DEATH
    return Claim(status in ENDED and parked and driven, status is TurnStatus.COMPLETED or had_shell)


@always(NO_DISPATCH_ON_CANCEL, on_write=(Execution, "state"))
def cancellation_starts_nothing(e: Execution, state: ExecutionState) -> Claim:
    """A start that an earlier handler left in flight is not the takeover's."""
    cancelling = e.turn.passive or isinstance(e.turn.phase, CancelPhase)
    return Claim(state is ExecutionState.DISPATCHING and cancelling, e.turn.late is Late.START)


@always(NO_DISPATCH_ON_CANCEL, on_write=(Turn, "record"))
def cancelled_after_calls_end(t: Turn, record: TerminalRecord) -> Claim:
    over = all(e.state in TERMINAL for e in Execution if e.turn is t and e.item is not Item.NONE)
    return Claim(record is TerminalRecord.CANCELLED, over)


@always(REPLAY_AT_WATERMARK, on_write=(Turn, "replayed_late"))
def replay_keeps_its_watermark(t: Turn, late: bool) -> Claim:
    return Claim(True, not late)


def is_letting_go(t: Turn) -> bool:
    lost = t.binding is not None and t.binding.state is BindingState.LOST
    return t.runtime is RuntimeState.RELEASING or lost or t.giving_back


@always(LEASE_IDENTITY, on_write=(Workspace, "holder"))
def only_own_release_clears(w: Workspace, holder: Turn | None) -> Claim:
    old = w.holder
    if old is None or holder is old:
        return Claim(False, True)
    return Claim(True, holder is None and is_letting_go(old))


@always(LEASE_IDENTITY, on_write=(Turn, "member"))
def only_own_release_ends_membership(t: Turn, member: bool) -> Claim:
    return Claim(t.member and not member, is_letting_go(t))


@always(RECOVERY_AUDITED, on_write=(Workspace, "holder"))
def operator_clears_after_attesting(w: Workspace, holder: Turn | None) -> Claim:
    old = w.holder
    if old is None or holder is old or old.binding is None:
        return Claim(False, True)
    return Claim(old.binding.stop is StopEvidence.OPERATOR, old.binding.attestation is Evidence.AFTER_FENCE)


@always(RECOVERY_AUDITED, on_write=(Turn, "member"))
def operator_removes_member_after_attesting(t: Turn, member: bool) -> Claim:
    if member or not t.member or t.binding is None:
        return Claim(False, True)
    return Claim(t.binding.stop is StopEvidence.OPERATOR, t.binding.attestation is Evidence.AFTER_FENCE)


@always(RECOVERY_AUDITED, on_write=(Binding, "attestation"))
def attestation_never_changes(b: Binding, attestation: Evidence) -> Claim:
    return Claim(b.attestation is not Evidence.NONE, attestation is b.attestation)


@always(ACCURATE_REASON, on_write=(Execution, "capture"))
def reason_is_true(e: Execution, capture: Capture) -> Claim:
    return Claim(capture in INCOMPLETE, e.publisher_lost if capture is Capture.STORAGE_FAILED else e.child_holds_pipe)


@eventually(WORKSPACES_INDEPENDENT)
def untouched_turn_succeeds(t: Turn) -> Claim:
    """About a Turn that is alone on its Workspace, and that no fault has hit."""
    w = t.session.workspace
    alone = all(other is t for other in Turn if other.session.workspace is w)
    untouched = alone and t.fault_history is FaultHistory.NONE and not is_blocked_by_design(t)
    beside_stuck = any(other is not w and is_stuck(other) for other in Workspace)
    return Claim(untouched and beside_stuck, t.status in (TurnStatus.COMPLETED, TurnStatus.CANCELLED))


@always(NO_WRITER_OUTLIVES, on_write=(Workspace, "holder"))
def new_holder_finds_no_writer(w: Workspace, holder: Turn | None) -> Claim:
    used = any(e.turn is not holder and e.turn.session.workspace is w for e in Execution)
    writing = any(e.turn is not holder and e.turn.session.workspace is w and has_live_writer(e) for e in Execution)
    return Claim(holder is not None and used, not writing)


@always(NO_WRITER_OUTLIVES, on_write=(Turn, "member"))
def new_member_finds_no_stray_writer(t: Turn, member: bool) -> Claim:
    w = t.session.workspace
    used = any(e.turn is not t and e.turn.session.workspace is w for e in Execution)
    writing = any(
        e.turn is not t and not e.turn.member and e.turn.session.workspace is w and has_live_writer(e)
        for e in Execution
    )
    return Claim(member and not t.member and used, not writing)


@always(ROW_MATCHES_JOURNAL, on_write=(Turn, "status"))
def row_follows_terminal_record(t: Turn, status: TurnStatus) -> Claim:
    recorded = t.record is not TerminalRecord.NONE and status is status_after(t.record)
    return Claim(status in ENDED and t.checkpoint is not Checkpoint.NONE, recorded)


@always(CANCEL_HITS_OWN_TURN, on_write=(Turn, "ending"))
def only_cancelled_turn_is_aborted(t: Turn, ending: TerminalRecord) -> Claim:
    """An approval that expires after a takeover ends its Turn in the same way, and is no cancel."""
    expired = t.action is Action.EXPIRED and not t.acquired
    return Claim(ending is TerminalRecord.CANCELLED, is_cancelling(t) or has_ended(t) or expired)


@always(CANCEL_REACHES_TOOL, on_write=(Execution, "stop"))
def running_tool_is_told(e: Execution, stop: Stop) -> Claim:
    return Claim(is_cancelling(e.turn) and e.call in RUNNING and stop is not Stop.NONE, stop is Stop.TOLD)


@always(CANCEL_ACCEPTED, on_write=(Turn, "cancel_refused"))
def cancel_is_not_refused(t: Turn, refused: bool) -> Claim:
    return Claim(True, not refused)


@always(ANSWER_ARRIVES, on_write=(Turn, "action"))
def answered_action_does_not_expire(t: Turn, action: Action) -> Claim:
    """An answer is meant to wait while the grant is away."""
    return Claim(t.decision is not Action.NONE and not t.session.revoked, action is not Action.EXPIRED)


@always(PROVISIONED_ONCE, on_write=(Binding, "provisioned"))
def binding_gets_one_worker(b: Binding, provisioned: bool) -> Claim:
    return Claim(provisioned, not b.provisioned)


@always(CALLS_IN_ORDER, on_write=(Execution, "state"))
def dispatched_only_after_earlier_calls(e: Execution, state: ExecutionState) -> Claim:
    several = any(other is not e and other.turn is e.turn for other in Execution)
    running = any(other is not e and other.turn is e.turn and other.call in RUNNING for other in Execution)
    return Claim(state is ExecutionState.EXECUTING and several, not running)


@eventually(CLOSE_COMPLETES)
def close_ends(t: Turn) -> Claim:
    return Claim(t.session.closing and t.session.turn is t, t.session.draining and t.session.binding is None)
