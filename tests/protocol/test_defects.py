"""The protocol's past defects: each fails under its old rule, for its own reason, and passes under its new one."""

import re
from typing import NamedTuple

import pytest
from protocol.asking import alone, calls, explored, scope, spelled, steps, stories

from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import Scope
from quiesce.model.state import Binding, Turn
from quiesce.model.values import BindingState, RuntimeState, Storage, TerminalRecord, TurnStatus, Work


class Defect(NamedTuple):
    base: str
    old: str
    new: str
    scope: Scope
    breaks: str
    shows: tuple[str, ...]
    """Calls or steps that some story must have, in this order."""


def parked(*faults):
    return scope("parked-cancel", *faults)


def driven(*faults, **changes):
    return alone("takeover", only=faults, **{"cancel": "never", "tool_rounds": "one", **changes})


def shell(*faults):
    return alone("shell-faults", only=faults)


def within(name, *faults, **changes):
    return scope(name, only=faults, **{"model_errors": False, **changes})


def dispatching(*faults, **changes):
    return within("dispatch", *faults, **{"cancel": "never", "shell_calls": False, **changes})


def coordinating(*faults, **changes):
    return within("coordinator", *faults, **{"cancel": "never", "later_turns": False, **changes})


ROW, TOLD = "row-ends-as-journal", "cancel-reaches-tool"
NO_RELEASE = "no-release-without-quiescence"
CONTINUATION, IN_FLIGHT = "owner-death:continuation", "owner-death:in-flight"
REOPEN = "reopen_failed_session=true harness_restart_retried=true"
EXCLUSIVE = "2026-11 lease_is_exclusive=true"
UNBLOCKED = "2026-11 reopen_failed_session=true"
"""For a defect whose fault would otherwise also leave a blocked Turn, fix or no fix."""
WOKEN = driven(
    "owner-death:in-flight-settled",
    "time-out:release",
    Turn=2,
    wakes=True,
    tool_rounds="one-if-woken",
    faults_hit="replacement",
)
LOST_WORKER = scope("parked-cancel", only=[IN_FLIGHT, "worker-crash"])

DEFECTS = {
    # D1: A passive takeover never adopts.
    "D1": Defect(
        "reported",
        "passive_load_acquires=false",
        "passive_load_acquires=true",
        parked(),
        "cancel-settles",
        ("status 404 runtime_session_not_found",),
    ),
    # D2: A continuation takeover leaks the lease.
    "D2": Defect(
        "round3",
        "drive_load_always_acquires=false",
        "drive_load_always_acquires=true",
        driven(CONTINUATION),
        "lease-returns",
        ("owner_dies", "continue 200", "consumes_terminal_event"),
    ),
    # D3: A replayed continue answers a later watermark.
    "D3": Defect(
        "landed",
        "replay_keeps_watermark=false",
        "replay_keeps_watermark=true",
        driven(IN_FLIGHT, "lost-reply:continue"),
        "turn-ends",
        ("continue 200", "turn_settles", "continue 200"),
    ),
    # D4: A load's reply is lost.
    "D4": Defect(
        "landed",
        "repeated_load_answered=false",
        "repeated_load_answered=true",
        driven(IN_FLIGHT, "lost-reply:load"),
        "turn-ends",
        ("load 200", "load 409 hosted_session_already_attached"),
    ),
    # D5: A failed load's release poisons the retry.
    "D5": Defect(
        "landed",
        "failed_load_releases=after-status",
        "failed_load_releases=never",
        parked("lost-request:status"),
        "cancel-settles",
        ("release 200", "acquire 409 runtime_session_not_acquirable"),
    ),
    # D6: A failed handback is never retried.
    "D6": Defect(
        "landed",
        "owed_release_retry=replay",
        "owed_release_retry=timer",
        parked("lost-request:release"),
        "lease-returns",
        ("cancel_releases", "cancel 200"),
    ),
    # D7: The write latch.
    "D7": Defect(
        "landed",
        "",
        REOPEN,
        parked("store-write:terminal"),
        "cancel-settles",
        ("settleTurn 503", "commitFileHistory None session log writes stopped"),
    ),
    # D8: A retried cancel is fenced by its own progress.
    "D8": Defect(
        "landed",
        "cancel_checks_checkpoint=true",
        "cancel_checks_checkpoint=false",
        parked("store-read"),
        "cancel-settles",
        ("cancel_resolves", "cancel 409 hosted_recovery_identity_mismatch"),
    ),
    # D9: A second tool round after a takeover is refused.
    "D9": Defect(
        "landed",
        "takeover_adopts_turn=false",
        "takeover_adopts_turn=true",
        driven(IN_FLIGHT, tool_rounds="two"),
        "turn-ends",
        ("continue 200", "model_answers"),
    ),
    # D10: A takeover load is sent to a healthy owner.
    "D10": Defect(
        "landed",
        "reuse_cached_attachment=false",
        "reuse_cached_attachment=true",
        driven(Turn=2, later_turns=True),
        "session-continues",
        ("consumes_terminal_event",),
    ),
    # D11: A declined takeover leaves the journal unsettled.
    "D11": Defect(
        "2026-10",
        "untakeable_turn=decline",
        "untakeable_turn=settle",
        driven("owner-death:first-round"),
        "session-continues",
        ("load 409 hosted_turn_recovery_declined",),
    ),
    # D12: The owner dies while an approval is pending.
    "D12": Defect(
        "2026-10",
        "approval_takeover=false",
        "approval_takeover=true",
        within("approvals", "owner-death:awaiting-approval", tool_rounds="one"),
        "cancel-settles",
        ("turn_asks_approval", "owner_dies", "live-cancel 409 hosted_turn_recovery_required", "load 200"),
    ),
    # D14: RELEASING is read as released.
    "D14": Defect(
        "2026-10",
        "release_after_refused_acquire=false",
        "release_after_refused_acquire=true",
        WOKEN,
        "lease-returns",
        ("clean_up_releases", "acquire 409 runtime_session_not_ready"),
    ),
    # D16: A release races an admission across two Brokers.
    "D16": Defect(
        "landed",
        "release_checks_in_transaction=false",
        "release_checks_in_transaction=true",
        driven("activation-replacement", Owner=2, tool_rounds="two", model_errors=True),
        NO_RELEASE,
        ("late_call_lands", "prepare 200 prepared", "late_call_lands"),
    ),
    # D17: A stale dispatcher rewinds a record.
    "D17": Defect(
        "landed",
        "execution_writes_fenced=false",
        "execution_writes_fenced=true",
        driven("claim-lapse", "activation-replacement", Owner=2),
        "no-replay-of-uncertain-work",
        ("dispatcher_stalls", "store_executing", "stalled_dispatcher_writes"),
    ),
    # D18: One generation is provisioned twice.
    "D18": Defect(
        "landed",
        "provision_rechecks_binding=false",
        "provision_rechecks_binding=true",
        dispatching(),
        "provisioned-once",
        ("provisioning_begins", "second_caller_reads_binding", "second_caller_provisions"),
    ),
    # D19: An execution sticks in DISPATCHING.
    # Under `landed` the Turn blocks either way. `recommended` takes it over, and then only the row is in the way.
    "D19": Defect(
        "recommended",
        "unsent_claim_granted_again=false",
        "unsent_claim_granted_again=true",
        dispatching("claim-lapse"),
        "turn-ends",
        ("dispatcher_stalls", "start 200 executing", "polling_ends"),
    ),
    # D20: A cancel is swallowed after a lapse.
    "D20": Defect(
        "landed",
        "lapsed_cancel_reaches_worker=false",
        "lapsed_cancel_reaches_worker=true",
        dispatching("claim-lapse", cancel="any-time"),
        TOLD,
        ("dispatcher_stalls", "stop 200 cancel_requested"),
    ),
    # D21: A lost generation is pinned for ever.
    "D21": Defect(
        "landed-trusted",
        "abandon_on_loss=false",
        "abandon_on_loss=true",
        shell("reboot"),
        "lease-returns",
        ("prepare 200 prepared", "host_reboots"),
    ),
    # D22: Reuse after a worker dies; a stale admission.
    "D22": Defect(
        "landed",
        "release_on_worker_death=true",
        "release_on_worker_death=false",
        shell("worker-crash"),
        NO_RELEASE,
        ("shell_forks", "worker_crashes", "clean_up_lost_generation"),
    ),
    "D22, the stale admission": Defect(
        "recommended",
        "claim_rechecks_binding=false",
        "claim_rechecks_binding=true",
        driven("activation-replacement", "worker-crash", IN_FLIGHT, Owner=2),
        "lease-returns",
        ("activation_is_replaced", "late_call_lands"),
    ),
    # D23: An incomplete capture pins the Workspace.
    "D23": Defect(
        "landed",
        "operator_recovery=false",
        "operator_recovery=true",
        shell(),
        "lease-returns",
        ("shell_forks", "turn_resolves"),
    ),
    # D24: Acquire-first cannot settle a lost Runtime.
    "D24": Defect(
        "landed",
        "cancel_lost_runtime=never",
        "cancel_lost_runtime=abandoned",
        LOST_WORKER,
        "cancel-settles",
        ("worker_crashes", "acquire 503 runtime_broker_runtime_lost"),
    ),
    "D24, the open case": Defect(
        "landed",
        "cancel_lost_runtime=abandoned",
        "cancel_lost_runtime=terminal",
        parked("worker-crash"),
        "cancel-settles",
        ("store_result", "worker_crashes", "acquire 503 runtime_broker_runtime_lost"),
    ),
    # D25: A definite refusal is recorded as UNKNOWN.
    "D25": Defect(
        "2026-10",
        "",
        "refusal_settles=true",
        dispatching("worker-refusal"),
        "lease-returns",
        ("worker_refuses", "status 409 runtime_broker_execution_unknown"),
    ),
    # H1: A restart of the JVM cuts off a live Harness.
    "H1": Defect(
        "landed",
        "busy_load_answered=false",
        "busy_load_answered=true",
        coordinating("service-crash", cancel="any-time", tool_rounds="one-if-woken"),
        "cancel-settles",
        ("service_crashes", "load 409 hosted_session_already_attached"),
    ),
    # H4: A cancel in a model round never settles.
    "H4": Defect(
        "2026-10",
        "cancel_load_settles=false",
        "cancel_load_settles=true",
        driven("owner-death:first-round", cancel="before-replacement"),
        "cancel-settles",
        ("owner_dies", "load 409 hosted_turn_recovery_required"),
    ),
    # H5: A cancel ends a Turn that the Harness has run.
    "H5": Defect(
        "2026-10",
        "cancel_trusts_missing_epoch=always",
        "cancel_trusts_missing_epoch=in-race",
        coordinating("lost-reply:prompt", "owner-death:after-terminal", cancel="before-replacement"),
        ROW,
        ("prompt 202", "turn_settles", "owner_dies", "load 200"),
    ),
    # H6: A load moves the cursor past the terminal event.
    "H6": Defect(
        "2026-10",
        "load_moves_cursor=true",
        "load_moves_cursor=false",
        coordinating("owner-death:after-terminal"),
        "turn-ends",
        ("turn_settles", "owner_dies", "load 200"),
    ),
    # H7: An outage kills the journal writer for good.
    "H7": Defect(
        "2026-10",
        "failed_append_latches=true",
        "failed_append_latches=false",
        driven("writer-loss"),
        "session-continues",
        ("turn_settles", "writer_lease_is_lost"),
    ),
    # H8: An unacknowledged append blocks the Turn.
    "H8": Defect(
        "2026-10",
        "",
        "append_settles=true",
        driven("store-reply"),
        "turn-ends",
        ("commitCheckpoint 503",),
    ),
    # H10: The coordinator fails a Turn that is still unsettled.
    "H10": Defect(
        "2026-10",
        "",
        "coordinator_gives_up=cancels",
        coordinating("owner-death:in-flight", "give-up"),
        "session-continues",
        ("owner_dies", "coordinator_gives_up"),
    ),
    # H11: A late cancel hits the next Turn.
    "H11": Defect(
        "2026-10",
        "",
        "cancel_names_turn=true",
        coordinating("time-out:live-cancel", cancel="any-time", later_turns=True),
        "cancel-hits-own-turn",
        ("live_cancel_is_delayed", "sends_next_turn", "late_cancel_lands"),
    ),
    # H12: A half-open stream is read for ever.
    "H12": Defect(
        "2026-10",
        "",
        "stream_idle_limit=true",
        coordinating("half-open-stream", tool_rounds="one-if-woken"),
        "turn-ends",
        ("harness_is_cut_off",),
    ),
    # H18: A revoked grant takes away cancel.
    "H18": Defect(
        "2026-10",
        "cancel_needs_grant=true",
        "cancel_needs_grant=false",
        within("grants", "revoked-grant"),
        "cancel-is-accepted",
        ("grant_is_revoked", "cancels_turn"),
    ),
    # H2: An approval's answer is never delivered after a restart of the JVM.
    "H2": Defect(
        "2026-10",
        "",
        "answer_attaches_passively=true",
        within("approvals", "service-crash"),
        "approval-answer-arrives",
        ("service_crashes", "action_expires"),
    ),
    # H3: A blocked Turn keeps an exclusive lease.
    "H3 and B7": Defect(
        EXCLUSIVE,
        "blocked_returns_mount=false",
        "blocked_returns_mount=true",
        driven("lost-reply:acquire"),
        "workspace-usable",
        ("acquire 200", "notices_blocked_turn"),
    ),
    # H9: UNKNOWN is never asked about again.
    "H9": Defect(
        UNBLOCKED,
        "load_reconciles=false",
        "load_reconciles=true",
        driven("claim-lapse"),
        "lease-returns",
        ("tool_finishes", "dispatcher_stalls", "status 409 runtime_broker_execution_unknown", "load 200"),
    ),
    # H14: A takeover runs a workflow twice.
    "H14": Defect(
        "2026-11",
        "workflow_takeover=continues",
        "workflow_takeover=parks",
        within("resuming", IN_FLIGHT),
        "no-replay-of-uncertain-work",
        ("script_runs", "owner_dies", "continue 200", "script_runs"),
    ),
    # H15: A failed drive load releases an unsettled Turn.
    "H15": Defect(
        UNBLOCKED,
        "",
        "failed_drive_load_releases=never",
        driven("owner-death:in-flight-settled", "lost-reply:acquire", faults_hit="replacement"),
        "turn-ends",
        ("owner_dies", "load_releases", "acquire 409 runtime_session_not_acquirable"),
    ),
    # B5: A lost scratch Pod fences its tenant.
    "B5": Defect(
        "2026-11",
        "",
        "fence_by_path_or_tenant=false",
        scope("placement", closing=False),
        "workspaces-independent",
        ("workspace_is_on_kubernetes", "worker_crashes", "warm 409 runtime_placement_recovery_required"),
    ),
    # B8: The handback frees too much: when late; after an incomplete capture.
    "B8, a late handback": Defect(
        "2026-11",
        "mount_release_checks_claim=false",
        "mount_release_checks_claim=true",
        driven("lost-request:status", cancel="any-time"),
        "lease-identity-preserved",
        ("failed_round_stops_tool", "load_acquires", "release-mount 200"),
    ),
    "B8, an incomplete capture": Defect(
        "2026-11",
        "mount_release_checks_capture=false",
        "mount_release_checks_capture=true",
        shell(),
        NO_RELEASE,
        ("shell_forks", "turn_resolves", "release-mount 200"),
    ),
    # B9: A background process without a row; a row without a process.
    "B9, a process without a row": Defect(
        "2026-11",
        "process_rows_by_tool_name=false",
        "process_rows_by_tool_name=true",
        within("background", cancel="never"),
        NO_RELEASE,
        ("tool_starts", "release 200"),
    ),
    "B9, a row without a process": Defect(
        "2026-11",
        "not_started_settles_process_row=false",
        "not_started_settles_process_row=true",
        within("background", descendants=False),
        "lease-returns",
        ("start 200 executing", "turn_stops_tool", "release 409 runtime_session_held"),
    ),
    # B3: A file call under a lapsed claim cannot be cancelled.
    "B3": Defect(
        "2026-10",
        "",
        "cancel_reaches_unknown_call=true",
        dispatching("owner-death:tool-running", cancel="before-replacement"),
        TOLD,
        ("owner_dies", "claim_expires", "stop 409 runtime_broker_execution_unknown"),
    ),
}
OPEN = {
    # D13: A Session that a revoked grant has blocked cannot be cancelled.
    "D13": (
        within("grants", "revoked-grant"),
        "cancel-settles",
        ("grant_is_revoked", "control 409 workspace_unavailable"),
    ),
    "H5, in its race": (
        coordinating("lost-reply:prompt", "owner-death", cancel="any-time"),
        ROW,
        ("prompt 202", "claims_turn", "cancels_turn", "load 200"),
    ),
    # B4: An idle worker's death fences its Workspace.
    "B4": (
        driven("worker-crash", tool_rounds="one-if-woken"),
        "workspace-usable",
        ("warm 200", "worker_crashes"),
    ),
    # B1: A failed result write is never retried.
    "B1": (dispatching("result-write"), "lease-returns", ("result_write_fails", "polling_ends")),
    # B2: Polling never settles an orphaned call.
    "B2": (
        dispatching("owner-death:tool-running", cancel="before-replacement"),
        "cancel-settles",
        ("owner_dies", "acquire 200", "status 200 executing", "status 409 runtime_broker_execution_unknown"),
    ),
}
"""Upstream has no fix for these. B10, which is about an answer and breaks no property, is in test_broker_cases.py."""


def tells(story, expected):
    told = (word for beat in story.beats for word in (beat.step, *map(spelled, beat.arrows)))
    return all(word in told for word in expected)


@pytest.mark.parametrize("name", DEFECTS)
@pytest.mark.slow
def test_a_past_defect(name):
    defect = DEFECTS[name]
    told = stories(f"{defect.base} {defect.old}", defect.scope, defect.breaks)
    assert any(tells(story, defect.shows) for story in told), [calls(story) + steps(story) for story in told]
    assert explored(f"{defect.base} {defect.new}", defect.scope).verdict(defect.breaks) == "holds"


@pytest.mark.parametrize("name", OPEN)
def test_an_open_defect(name):
    in_scope, breaks, shows = OPEN[name]
    told = stories("2026-11", in_scope, breaks)
    assert any(tells(story, shows) for story in told), [calls(story) + steps(story) for story in told]


def refused_and_failed(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED and t.runtime is RuntimeState.ACQUIRING


def test_d15_a_busy_workspace_fails_an_accepted_turn():
    """The Turn does end, so no property breaks: the defect is that it can fail with no fault at all."""
    two_sessions = scope("takeover", only=[], cancel="never", tool_rounds="one", side_calls=False)
    story = witness(explored("landed", two_sessions).space, refused_and_failed)
    assert "turn_acquires" in steps(story)
    waiting = explored("landed busy_turn_waits=true", two_sessions)
    assert witness(waiting.space, refused_and_failed) is None
    assert waiting.verdict("turn-ends") == "holds"


@pytest.mark.slow
def test_h13_journaled_results_are_stranded_with_a_retired_worker():
    """The fix covers a reboot only while the model's request is saved, so other stories stay under both rules."""
    in_scope = driven("reboot", Binding=3)
    told = stories("2026-11 continue_without_runtime=false", in_scope, "turn-ends")
    assert any(tells(story, ("host_reboots", "acquire 409 runtime_session_conflict")) for story in told)
    for rule, completes in (("false", False), ("true", True)):
        space = explored(f"2026-11 continue_without_runtime={rule}", in_scope).space
        assert (witness(space, ends_without_its_runtime) is not None) is completes


def ends_without_its_runtime(t: Turn) -> bool:
    replaced = t.binding is not None and t.binding is not t.session.binding
    return t.resumed and t.phase is Work.SETTLE and t.ending is TerminalRecord.NONE and replaced


def fails_beside_a_drain(t: Turn) -> bool:
    draining = any(b.state is BindingState.DRAINING and b.session.workspace is not t.session.workspace for b in Binding)
    return t.cold and draining and t.session.workspace.storage is Storage.SAME_PATH


@pytest.mark.slow
def test_b6_a_draining_binding_fences_unrelated_workspaces():
    """The drain ends, so no property breaks: the defect is that the other Workspace's warm is refused for good."""
    in_scope = scope("placement", only=[])
    story = witness(explored("2026-11", in_scope).space, fails_beside_a_drain)
    assert tells(story, ("closes_session", "drain_begins"))
    assert witness(explored("2026-11 fence_by_path_or_tenant=false", in_scope).space, fails_beside_a_drain) is None


def test_at_least_fifty_of_the_55_are_shown():
    """The four need undo, hooks, registrations of storage and shared workers.

    Six more are shown only in part. The model lacks the file-history marker's value (D9), a Broker that compares only
    the version (D17), a checkpoint that names an earlier Turn (H4), late appends (H8), an owed lease that belongs to
    the Session (H11), and the Broker's memory of process rows (B9).
    """
    elsewhere = ("D15", "H13", "B6", "B10")
    shown = {number for name in (*DEFECTS, *OPEN, *elsewhere) for number in re.findall(r"[DHB]\d+", name)}
    every = {f"{letter}{n + 1}" for letter, count in (("D", 25), ("H", 18), ("B", 12)) for n in range(count)}
    assert every - shown == {"H16", "H17", "B11", "B12"}
