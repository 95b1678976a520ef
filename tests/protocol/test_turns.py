"""What an ordinary Turn does, as upstream's Harness and coordinator have it."""

import pytest
from protocol.asking import CATALOG, alone, calls, contract, explored, scope, steps, stories

from quiesce.checker.explore.witness import witness
from quiesce.model.state import Execution, Turn, has_ended, holds_lease, is_open
from quiesce.model.values import (
    RUNNING,
    Action,
    Attempt,
    BindingState,
    Boot,
    ExecutionState,
    Item,
    RuntimeState,
    TerminalRecord,
    TurnStatus,
)


def story_of(predicate, name, *faults, rules="landed", **changes):
    return witness(explored(rules, alone(name, only=faults, **changes)).space, predicate)


def run_together(e: Execution, other: Execution) -> bool:
    return e is not other and e.call in RUNNING and other.call in RUNNING


def overtakes(e: Execution) -> bool:
    return e.ran and e.after is not None


def second_ran(e: Execution, other: Execution) -> bool:
    return e is not other and e.ran and other.ran


def test_the_calls_of_a_round_run_in_order_through_a_takeover_and_never_twice():
    findings = explored("landed", alone("rounds", only=["owner-death"]))
    assert witness(findings.space, run_together) is None and witness(findings.space, overtakes) is None
    assert steps(witness(findings.space, second_ran)).count("turn_checkpoints") == 1
    assert {findings.verdict(name) for name in ("no-replay-of-uncertain-work", "no-dispatch-on-cancel")} == {"holds"}


def cancelled_midway(e: Execution, other: Execution) -> bool:
    return e.turn.status is TurnStatus.CANCELLED and e.ran and not other.ran and other.item is Item.RESOLVED


def test_a_cancel_in_the_middle_of_a_round_stops_the_later_calls():
    told = steps(story_of(cancelled_midway, "rounds"))
    assert (told.count("turn_starts"), told[-1]) == (1, "consumes_terminal_event")


def orphans_prepared_rows(e: Execution, other: Execution) -> bool:
    both = e is not other and e.state is ExecutionState.PREPARED and other.state is ExecutionState.PREPARED
    return both and has_ended(e.turn) and holds_lease(e.turn) and not is_open(e, e.turn)


def test_a_death_between_prepares_leaves_rows_that_no_checkpoint_names():
    story = story_of(orphans_prepared_rows, "rounds", "owner-death", rules="2026-10")
    assert steps(story).count("turn_prepares") == 2 and "turn_checkpoints" not in steps(story)


def blocked_with_a_prepared_call(e: Execution) -> bool:
    return e.turn.blocked and e.state is ExecutionState.PREPARED


@pytest.mark.parametrize("fault", ["lost-request:start", "store-write:checkpoint"])
@pytest.mark.slow
def test_m2_a_failed_round_cancels_its_calls_before_it_blocks(fault):
    assert story_of(blocked_with_a_prepared_call, "rounds", fault) is None
    assert story_of(blocked_with_a_prepared_call, "rounds", fault, "lost-request:stop") is not None


def test_m4_a_death_just_before_the_release_cannot_be_taken_over():
    (story,) = stories("landed", alone("takeover", only=["owner-death:before-release"], cancel="never"), "turn-ends")
    assert calls(story, loop_only=True) == ["load 409 hosted_turn_recovery_required"]
    assert "keeps the Workspace lease" in story.summary


def test_m5_one_lost_reply_to_a_cancel_wedges_a_live_turn():
    story = stories("landed", alone("takeover", only=["lost-reply:stop"]), "cancel-settles")[0]
    assert "recovery-blocked" in story.summary


def is_blocked(t: Turn) -> bool:
    return t.blocked


def blocked_over_a_running_file_call(e: Execution) -> bool:
    return not e.shell and e.state is ExecutionState.UNKNOWN and e.call in RUNNING and e.turn.blocked


def test_m6_an_unknown_outcome_blocks_a_live_file_call():
    space = explored("landed", alone("dispatch", only=["claim-lapse"], cancel="never")).space
    assert steps(witness(space, blocked_over_a_running_file_call))[-2:] == ["turn_polls", "failed_round_stops_tool"]


def loads_while_blocked(t: Turn) -> bool:
    return t.blocked and t.attempt is Attempt.AWAITING_LOAD


def test_m7_a_blocked_session_runs_its_recovery_again():
    story = story_of(loads_while_blocked, "takeover", "lost-request:status", rules="2026-10")
    assert "live_cancel_is_refused" in steps(story)
    assert story_of(loads_while_blocked, "takeover", "lost-request:status") is None


def failed_and_released(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED and t.runtime is RuntimeState.RELEASED


def failed_without_a_row(t: Turn) -> bool:
    return t.record is TerminalRecord.FAILED and t.runtime is RuntimeState.NONE


def test_m8_two_refusals_fail_a_turn_cleanly():
    refused_bind = story_of(failed_and_released, "takeover", "worker-call:control")
    assert "turn_controls" in steps(refused_bind) and "turn_prepares" not in steps(refused_bind)
    assert story_of(is_blocked, "grants", "revoked-grant", tool_rounds="one-if-woken") is None
    assert story_of(failed_without_a_row, "grants", "revoked-grant") is not None


def completed_without_a_worker(t: Turn) -> bool:
    return t.status is TurnStatus.COMPLETED and t.session.binding is None


def test_m9_only_a_tool_call_notices_a_failed_warm():
    assert story_of(completed_without_a_worker, "takeover", "lost-request:warm") is not None
    assert "model_answers" in steps(story_of(failed_without_a_row, "takeover", "lost-request:warm"))


def test_m10_a_way_out_is_never_a_detach():
    in_scope = alone("takeover", only=["lost-request:acquire"], cancel="never", clients=True, closing=True)
    for story in stories("landed", in_scope, "turn-ends"):
        assert story.way_out.kind == "none"


def test_closing_an_ended_session_is_a_way_to_pay_its_owed_release():
    (story,) = stories("landed", scope("parked-cancel", "lost-request:release"), "lease-returns")
    assert (story.way_out.kind, story.way_out.beats[0].step) == ("person", "closes_session")


@pytest.mark.parametrize(("rules", "named"), [("landed", True), ("landed durable_workers=false", False)])
def test_an_opt_in_rule_is_named_only_if_it_would_help(rules, named):
    in_scope = alone(
        "takeover", only=["worker-crash"], cancel="never", tool_rounds="one-if-woken", Turn=2, later_turns=True
    )
    (story,) = stories(rules, in_scope, "workspace-usable")
    assert ("release_on_trusted_reboot=true, a reboot" in story.way_out.text) == named


def stranded_by_the_fence(e: Execution) -> bool:
    fenced = e.turn.binding is not None and e.turn.binding.state is BindingState.LOST
    return fenced and e.state is ExecutionState.DISPATCHING and e.claimant is not None and e.dispatcher is None


def test_m12_a_call_on_a_fenced_binding_stays_dispatching():
    for rules, stays in (("2026-10", True), ("landed", False)):
        text = f"{rules} release_on_trusted_reboot=true"
        assert bool(story_of(stranded_by_the_fence, "dispatch", "worker-crash", rules=text)) == stays


def failed(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED


def failed_by_deadline(e: Execution) -> bool:
    return e.turn.status is TurnStatus.FAILED and e.item is Item.RESOLVED and not e.ran


def test_a_model_error_or_a_deadline_fails_a_turn_with_no_fault():
    findings = explored("2026-10", alone("rounds", only=[], cancel="never", descendants=False))
    assert "deadline_passes" in steps(witness(findings.space, failed_by_deadline))
    assert {findings.verdict(name) for name in ("turn-ends", "lease-returns", "row-ends-as-journal")} == {"holds"}
    assert "model_fails" in steps(story_of(failed, "rounds", cancel="never"))
    assert story_of(failed_by_deadline, "rounds", cancel="never") is None


def ran_after_allow(e: Execution) -> bool:
    return e.ran and e.turn.action is Action.ALLOWED


def ran_unapproved(e: Execution) -> bool:
    return e.turn.action in (Action.REQUESTED, Action.DENIED, Action.EXPIRED, Action.CANCELLED)


def completed_after_expiry(t: Turn) -> bool:
    return t.status is TurnStatus.COMPLETED and t.action is Action.EXPIRED


def completed_after_denial(t: Turn) -> bool:
    return t.status is TurnStatus.COMPLETED and t.action is Action.DENIED


def cancelled_while_asking(t: Turn) -> bool:
    return t.status is TurnStatus.CANCELLED and t.action is Action.CANCELLED and t.runtime is RuntimeState.RELEASED


def test_an_approval_can_end_in_four_ways_and_only_one_prepares_the_call():
    findings = explored("landed", alone("approvals", only=[], tool_rounds="one"))
    for ending in (ran_after_allow, completed_after_expiry, completed_after_denial, cancelled_while_asking):
        assert witness(findings.space, ending) is not None
    assert witness(findings.space, ran_unapproved) is None
    assert {findings.verdict(name) for name in ("turn-ends", "lease-returns", "approval-answer-arrives")} == {"holds"}


def failed_unsent(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED and not t.marked and t.session.cached is Boot.STALE


def test_a_session_whose_every_later_turn_fails_does_not_continue():
    in_scope = scope("coordinator", only=["harness-crash"], cancel="never", model_errors=False)
    assert witness(explored("landed", in_scope).space, failed_unsent) is not None
    causes = [story.summary for story in stories("landed", in_scope, "session-continues")]
    assert any("keeps its attachment to a Harness that is gone" in cause for cause in causes)
    assert witness(explored("2026-10", in_scope).space, failed_unsent) is None


def test_every_rule_that_october_changes_cites_its_basis():
    landed, october = contract("landed").rules, contract("2026-10").rules
    changed = [name for name in october if october[name] is not landed[name]]
    assert changed and [name for name in changed if "#" not in CATALOG.model.rules[name].about.basis] == []


def test_a_cancellation_load_that_settles_the_turn_leaks_its_lease():
    in_scope = alone("takeover", only=["owner-death:before-checkpoint"], cancel="before-replacement")
    story = stories("2026-10", in_scope, "lease-returns")[0]
    assert "load_settles" in steps(story) and story.summary.startswith("The Turn has ended, and keeps")
