"""Under `recommended` no property fails. It does not get there by giving up, and has no change to spare."""

import pytest
from protocol.asking import CATALOG, alone, contract, explored, scope

from quiesce.checker.explore.checking import check
from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import assignment
from quiesce.model.state import Execution, Turn, has_ended
from quiesce.model.values import FaultHistory, Process, TurnStatus

NEEDED_FOR = {
    "untakeable_turn": ("clean-up", "cancel-settles"),
    "reopen_failed_session": ("clean-up", "cancel-settles"),
    "open_approval_attaches": ("resuming", "cancel-settles"),
    "sweep_ended_turns": ("clean-up", "lease-returns"),
    "execution_boundary": ("mount", "no-release-without-quiescence"),
    "blocked_returns_mount": ("mount", "lease-identity-preserved"),
    "workflow_takeover": ("resuming", "lease-returns"),
    "cancel_reaches_unknown_call": ("clean-up", "cancel-reaches-tool"),
    "cancel_trusts_missing_epoch": ("approvals", "row-ends-as-journal"),
    "lost_create_loads": ("approvals", "session-continues"),
}


def test_every_change_is_accounted_for():
    today, recommended = contract("2026-11").rules, contract("recommended").rules
    assert {name for name in today if today[name] is not recommended[name]} == set(NEEDED_FOR)
    assert not any(CATALOG.model.rules[name].about.assumption for name in NEEDED_FOR)


@pytest.mark.slow
@pytest.mark.parametrize("rule", NEEDED_FOR)
def test_each_change_is_needed(rule):
    name, broken = NEEDED_FOR[rule]
    without = contract(f"recommended {assignment(rule, contract('2026-11').rules[rule])}")
    assert check(CATALOG, without, [scope(name)], [broken]).properties[0].verdict == "violated"


@pytest.mark.slow
def test_every_property_holds_in_every_scope():
    result = check(CATALOG, contract("recommended"), CATALOG.scopes(), every_failure=True)
    assert result.complete
    assert {each.name: each.verdict for each in result.properties if each.verdict != "holds"} == {}


def blocked_for_now(t: Turn) -> bool:
    return t.blocked


def did_not_complete(t: Turn) -> bool:
    return has_ended(t) and t.status is not TurnStatus.COMPLETED


def failed_with_no_trouble(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED and t.fault_history is FaultHistory.NONE


def test_it_does_not_give_up():
    parked = "owner-death:in-flight|owner-death:in-flight-settled|owner-death:continuation"
    findings = explored("recommended", alone("takeover", only=[parked], cancel="never"))
    assert findings.verdict("takeover-completes") == "holds"
    for trouble in (did_not_complete, failed_with_no_trouble, blocked_for_now):
        assert witness(findings.space, trouble) is None


def test_a_turn_whose_release_fails_still_completes():
    in_scope = alone("takeover", only=["lost-request:release"], cancel="never")
    assert witness(explored("recommended", in_scope).space, did_not_complete) is None


def outlives_its_turn(e: Execution) -> bool:
    return e.process is Process.RUNNING and has_ended(e.turn)


def test_a_background_process_outlives_its_turn():
    space = explored("recommended", scope("background", only=[], descendants=False, cancel="never")).space
    assert witness(space, outlives_its_turn) is not None
