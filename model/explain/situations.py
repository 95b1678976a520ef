"""Says in one clause where a Turn is stuck, or how a step breaks a property. Equal words mean the same failure."""

from collections.abc import Callable

from quiesce.checker.language import Entity
from quiesce.checker.language.explaining import TakenStep

from ..broker.adoption import is_adopted
from ..broker.bindings import clean_up_lost_generation
from ..broker.drain import drain_releases, drain_stops_worker
from ..broker.late import late_call_lands
from ..broker.mount import release_mount
from ..broker.processes import has_process_row
from ..coordinator.debts import close_fences_session, scan_finds_debt
from ..coordinator.giving_up import silent_stream_times_out
from ..coordinator.requests import claims_turn, consumes_terminal_event
from ..harness.cancel import cancel_releases
from ..harness.debt import harness_pays_debt
from ..harness.recovery import load_releases
from ..harness.session import close_failed_session, release_owed_lease
from ..harness.workflows import script_runs
from ..operator.complete import complete_clears_holder
from ..operator.prepare import operator_prepares
from ..properties import (
    ACCURATE_REASON,
    ANSWER_ARRIVES,
    CALLS_IN_ORDER,
    CANCEL_ACCEPTED,
    CANCEL_HITS_OWN_TURN,
    CANCEL_REACHES_TOOL,
    CLOSE_COMPLETES,
    LEASE_IDENTITY,
    LEASE_RETURNS,
    NO_DISPATCH_ON_CANCEL,
    NO_RELEASE,
    NO_REPLAY,
    NO_WRITER_OUTLIVES,
    PROVISIONED_ONCE,
    RECOVERY_AUDITED,
    REPLAY_AT_WATERMARK,
    ROW_MATCHES_JOURNAL,
    SESSION_CONTINUES,
    TAKEOVER_COMPLETES,
    TURN_ENDS,
    WORKSPACE_USABLE,
    WORKSPACES_INDEPENDENT,
)
from ..proposals.shortcuts import blocked_turn_releases, lease_expires
from ..proposals.sweep import sweep_ended_turn
from ..state import (
    Binding,
    Execution,
    Turn,
    awaits_clean_up,
    can_run_another,
    has_active_execution,
    has_ended,
    has_incomplete_capture,
    has_live_writer,
    has_open_shell_call,
    holds_lease,
    is_blocked_by_design,
    is_fenced,
    is_held_up,
    is_shut_out,
    is_unsettled,
    owes_release,
)
from ..values import (
    HAS_ITEMS,
    RUNNING,
    TAKEABLE,
    UNRECLAIMED,
    Attempt,
    Audit,
    BindingState,
    Boot,
    Checkpoint,
    Evidence,
    ExecutionState,
    Late,
    Parked,
    Process,
    Report,
    RuntimeState,
    StopEvidence,
    TurnStatus,
)

Awaited = tuple[Callable[..., None], Entity]

# The traits are lifted, and sort trapped states into groups. Of each group, only the cheapest state is put into words.


def standing(t: Turn) -> TurnStatus:
    return TurnStatus.COMPLETED if has_ended(t) else t.status


def is_blocked(t: Turn) -> bool:
    return t.blocked


def is_blocked_early(t: Turn) -> bool:
    return t.blocked and t.checkpoint not in HAS_ITEMS


def blocked_runtime(t: Turn) -> RuntimeState:
    released = t.runtime in (RuntimeState.RELEASING, RuntimeState.RELEASED) or t.checkpoint is Checkpoint.TURN_SETTLED
    return RuntimeState.RELEASED if t.blocked and released else RuntimeState.NONE


def is_latched(t: Turn) -> bool:
    return t.session.latched


def is_retrying(t: Turn) -> bool:
    unattached = t.session.cached is not Boot.CURRENT or t.report is not Report.NONE
    return not has_ended(t) and not is_half_open(t) and unattached


def is_locked_out(t: Turn) -> bool:
    return is_shut_out(t.session)


def is_half_open(t: Turn) -> bool:
    return t.attempt is Attempt.HALF_OPEN


def awaits_approval(t: Turn) -> bool:
    return is_unsettled(t) and t.checkpoint is Checkpoint.AWAIT_ACTION


def is_revoked(t: Turn) -> bool:
    return t.session.revoked


def is_stale_for_good(t: Turn) -> bool:
    return is_locked_out(t) and t.session.cached is Boot.STALE


def is_behind_another(t: Turn) -> bool:
    return is_held_up(t.session) and not (is_unsettled(t) or t.blocked)


def retried_report(t: Turn) -> Report:
    return t.report


def retried_runtime(t: Turn) -> RuntimeState:
    return t.runtime if is_retrying(t) and not is_locked_out(t) else RuntimeState.NONE


def retried_item(t: Turn) -> ExecutionState:
    return t.item.state if t.item is not None and is_retrying(t) and not is_locked_out(t) else ExecutionState.ABANDONED


def retries_untakeable(t: Turn) -> bool:
    return is_retrying(t) and (t.checkpoint not in TAKEABLE or has_open_shell_call(t))


def retries_without_worker(t: Turn) -> bool:
    return is_retrying(t) and t.binding is not None and not t.binding.worker_alive


def retries_after_reboot(t: Turn) -> bool:
    return is_retrying(t) and t.binding is not None and t.binding.rebooted


def has_skipped_end(t: Turn) -> bool:
    return t.cursor_past_end


def fence(t: Turn) -> BindingState:
    b = t.session.binding
    return b.state if b is not None and b.state in UNRECLAIMED else BindingState.READY


def parking(t: Turn) -> Parked:
    return t.parked if t.parked is not Parked.GIVEN_UP else Parked.NO


def owes_unadopted(t: Turn) -> bool:
    return owes_release(t) and not is_adopted(t.session.owner, t)


def is_closing(t: Turn) -> bool:
    return t.session.closing


def has_open_audit(t: Turn) -> bool:
    return t.session.binding is not None and t.session.binding.audit is Audit.PREPARED


TRAITS = (
    standing,
    holds_lease,
    is_blocked,
    is_blocked_early,
    blocked_runtime,
    is_latched,
    is_unsettled,
    is_retrying,
    is_locked_out,
    is_half_open,
    awaits_approval,
    is_revoked,
    is_stale_for_good,
    is_behind_another,
    retried_report,
    retried_runtime,
    retried_item,
    retries_untakeable,
    retries_without_worker,
    retries_after_reboot,
    has_skipped_end,
    has_active_execution,
    has_incomplete_capture,
    is_blocked_by_design,
    fence,
    has_open_audit,
    parking,
    owes_release,
    owes_unadopted,
    is_closing,
    has_process_row,
)


def is_usable(t: Turn) -> bool:
    return t.session.workspace.holder is None and not is_fenced(t.session.workspace)


def can_go_on(t: Turn) -> bool:
    """Closing a Session is no way to make it continue."""
    return not t.session.closed and can_run_another(t.session)


RELIEF = {TURN_ENDS.name: has_ended, SESSION_CONTINUES.name: can_go_on, WORKSPACE_USABLE.name: is_usable}


def culprit(property: str, t: Turn) -> Turn:
    """A Workspace is unusable because of its holder or its fence, whichever Turn is waiting for it."""
    w = t.session.workspace
    if property != WORKSPACE_USABLE.name:
        return t
    fencing = (other for other in Turn if other.session.workspace is w and fence(other) is not BindingState.READY)
    return w.holder or next(fencing, t)


def situation(property: str, t: Turn) -> str:
    if property == SESSION_CONTINUES.name:
        return f"the Turn has ended, and its Session can run no other, because {_why_closed(t)}"
    if property == CLOSE_COMPLETES.name:
        return f"the close never ends, because {_why_not_closed(t)}"
    if property == WORKSPACE_USABLE.name and t.member and fence(t) is not BindingState.READY:
        return f"a {fence(t).value} binding fences the Workspace for good{_doubt(t) * has_open_audit(t)}"
    if property == WORKSPACE_USABLE.name and not holds_lease(t):
        if fence(t) is BindingState.READY:
            return "the Workspace is never free for long"
        return f"the lease is free, and a {fence(t).value} binding fences the Workspace for good"
    if property == WORKSPACES_INDEPENDENT.name and has_ended(t):
        return "a Turn that is alone on its Workspace fails while another Workspace is stuck"
    lease = "keeps the Workspace lease" if holds_lease(t) else "holds no lease"
    if has_ended(t):
        return f"the Turn has ended, and {lease}{_doubt(t)}"
    if t.parked is Parked.WORKFLOW:
        return f"the workflow Turn is parked until a user cancels it, and {lease}{_doubt(t, False)}"
    if is_half_open(t):
        return f"the Turn stays {t.status.value}, because the coordinator reads a stream whose Harness is gone"
    if awaits_approval(t) and not t.blocked:
        return f"the Turn stays {t.status.value} at an approval that nothing waits for, and {lease}"
    if is_retrying(t):
        return f"the Turn stays {t.status.value} and {lease}{_doubt(t) * has_open_audit(t)}"
    if t.blocked:
        return f"the Turn is recovery-blocked{_blocked_at(t)} and {lease}{_doubt(t)}"
    if t.cursor_past_end:
        return f"the Turn stays {t.status.value} after its terminal record, which the coordinator has skipped"
    return f"the Turn stays {t.status.value} and {lease}{_doubt(t)}"


def _why_closed(t: Turn) -> str:
    if is_unsettled(t):
        return "the journal has no terminal record"
    if t.blocked or t.session.latched:
        return "it is recovery-blocked" if t.blocked else "its write latch is set"
    if awaits_clean_up(t.session):
        return "its clean-up debt is never paid"
    if is_behind_another(t):
        return "an earlier Turn is unsettled or has left it recovery-blocked"
    if is_stale_for_good(t):
        return "the coordinator keeps its attachment to a Harness that is gone"
    return "the Harness has it attached and the coordinator does not"


def _why_not_closed(t: Turn) -> str:
    if not t.session.draining:
        return "a clean-up debt is never paid"
    return f"its binding stays {t.session.binding.state.value}" if t.session.binding else "it is never drained"


def _blocked_at(t: Turn) -> str:
    """What a restart would find."""
    if blocked_runtime(t) is not RuntimeState.NONE:
        return " at or after its release"
    return " before its first checkpoint" * is_blocked_early(t)


def _doubt(t: Turn, by_design: bool = True) -> str:
    if not holds_lease(t):
        return ""
    if has_open_audit(t):
        return ", with an operator's recovery prepared and never completed"
    if has_incomplete_capture(t):
        return ", after an incomplete capture"
    if by_design and is_blocked_by_design(t):
        return ", with an execution whose outcome is uncertain"
    if fence(t) is BindingState.LOST:
        return ", with its binding LOST"
    if has_active_execution(t):
        return ", with an execution still active"
    if has_process_row(t):
        return ", with a background process's row still open"
    return ", with a clean-up debt that is never paid" if owes_release(t) else ""


def awaited(property: str, t: Turn) -> list[Awaited]:
    """The steps that a reader would expect next, whose failed guards say why they do not come."""
    b = t.binding or t.session.binding
    steps: list[Awaited] = []
    scan: list[Awaited] = [(scan_finds_debt, t)] * (owes_release(t) and t.session.revoked)
    if property == SESSION_CONTINUES.name:
        return [(close_failed_session, t)] if t.blocked or t.session.latched else scan
    if property == CLOSE_COMPLETES.name:
        return [(drain_stops_worker, b)] if t.session.draining and b is not None else [(close_fences_session, t)]
    if b is not None and b.state is BindingState.LOST:
        steps.append((clean_up_lost_generation, b))
    if b is not None and b.audit is Audit.NONE and (steps or (holds_lease(t) and is_blocked_by_design(t))):
        steps.append((operator_prepares, b))
    if has_ended(t):
        return [
            *steps,
            *scan,
            *[(release_owed_lease, t)] * (t.owed and not t.debt),
            *[(sweep_ended_turn, t)] * holds_lease(t),
        ]
    if is_half_open(t):
        return [(silent_stream_times_out, t)]
    if parking(t) is not Parked.NO or (t.session.revoked and t.attempt is Attempt.BACKING_OFF):
        return [(claims_turn, t)]
    if steps and property in (LEASE_RETURNS.name, WORKSPACE_USABLE.name):
        return steps
    return [(close_failed_session if t.blocked else consumes_terminal_event, t)]


def breach(property: str, taken: TakenStep) -> str:
    """It is asked in the state before the step."""
    cleared = [c.before for c in taken.outcome.changes if c.field == "holder" and c.before is not None]
    cleared += (c.entity for c in taken.outcome.changes if c.field == "member" and c.before)
    holders = [entity for ref, entity in taken.before.entities.items() if ref in cleared]
    own = [e for e in Execution if e.turn in holders]
    by = CLEARERS.get(taken.step.function, "a restart" if taken.outcome.faults and not taken.outcome.emissions else "")
    if any(shown["route"] is release_mount for shown in taken.outcome.emissions):
        by = ":release-mount"
    elif taken.step.function is late_call_lands and any(
        isinstance(t, Turn) and t.late is Late.STALE_MOUNT for t in holders
    ):
        by = "a replaced owner's :release-mount"
    by = by or (f"the step {taken.step.name}" if taken.step.added else "a release")
    if property == NO_RELEASE.name:
        return f"{by} clears the lease while {_writer(own) or 'an execution is still active'}"
    if property == NO_WRITER_OUTLIVES.name:
        leased = [taken.before.entities[c.entity] for c in taken.outcome.changes if c.field in ("holder", "member")]
        places = [each.session.workspace if isinstance(each, Turn) else each for each in leased]
        earlier = [e for e in Execution if e.turn.session.workspace in places and not e.turn.member]
        return f"another Turn takes the lease while {_writer(earlier)}"
    if property == NO_REPLAY.name and taken.step.function is script_runs:
        return "a workflow's script runs a second time"
    if property == LEASE_IDENTITY.name and by.endswith(":release-mount"):
        return f"{by} clears the lease that a later acquire has claimed"
    if property == LEASE_IDENTITY.name:
        return f"{by} clears the lease of a holder that is neither releasing nor LOST"
    if property == RECOVERY_AUDITED.name and holders:
        stored = any(b.stop is StopEvidence.OPERATOR and b.attestation is not Evidence.NONE for b in Binding)
        return f"{by} clears the lease with {'an attestation from before the fence' if stored else 'no attestation'}"
    if property == NO_DISPATCH_ON_CANCEL.name:
        settles = any(change.field == "record" for change in taken.outcome.changes)
        return (
            "the Turn is journaled as cancelled while a call is active" if settles else "a cancellation starts a call"
        )
    if property == ROW_MATCHES_JOURNAL.name:
        return _row_and_journal(taken)
    return _BREACHES.get(property, "")


def _row_and_journal(taken: TakenStep) -> str:
    ended = next(change for change in taken.outcome.changes if change.field == "status")
    t = taken.before.entities[ended.entity]
    assert isinstance(t, Turn) and isinstance(ended.after, TurnStatus)
    journal = "has no terminal record" if is_unsettled(t) else "has another terminal record"
    return f"the Turn's row ends {ended.after.value} while its journal {journal}"


CLEARERS: dict[object, str] = {
    cancel_releases: "a cancellation takeover's release",
    load_releases: "a failed load's release",
    blocked_turn_releases: "a blocked Turn's release",
    late_call_lands: "a late release",
    lease_expires: "a time-out",
    sweep_ended_turn: "the sweep",
    clean_up_lost_generation: "the clean-up of a LOST binding",
    drain_releases: "the drain of a closed Session",
    harness_pays_debt: "the payment of a clean-up debt",
    complete_clears_holder: "the operator's complete",
}
_BREACHES = {
    CANCEL_HITS_OWN_TURN.name: "a late cancel for an earlier Turn aborts the Session's next one",
    CANCEL_REACHES_TOOL.name: "the Broker takes a cancel for a running tool, and does not tell the worker",
    CANCEL_ACCEPTED.name: "the creator's cancel is refused, because their grant has been revoked",
    ANSWER_ARRIVES.name: "a request for approval expires although the user has answered it",
    CALLS_IN_ORDER.name: "a call is sent to the worker while an earlier one of its Turn is still running",
    PROVISIONED_ONCE.name: "a second worker is provisioned for a binding that is READY",
    NO_REPLAY.name: "a call that may already have run is dispatched again",
    TAKEOVER_COMPLETES.name: "a driven Turn does not complete after one parked owner death, and no other fault",
    REPLAY_AT_WATERMARK.name: "a replayed request is answered at the journal head, not at its admission",
    RECOVERY_AUDITED.name: "a stored attestation is changed",
    ACCURATE_REASON.name: "the capture is stored as storage_failed, when a descendant's open pipe was the cause",
}


def _writer(executions: list[Execution]) -> str:
    for e in filter(has_live_writer, executions):
        if e.call in RUNNING:
            return "a tool is still running"
        if e.process is Process.RUNNING:
            return "a background process is still running"
        return f"a {'' if e.child_in_group else 'detached '}descendant of a Shell call can still write"
    return ""
