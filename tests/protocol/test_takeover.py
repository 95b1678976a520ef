"""The known outcomes of a takeover, found from the rules alone."""

import pytest
from protocol.asking import CATALOG, alone, calls, contract, explored, scope, steps, stories, verdicts

from quiesce.checker.explore.checking import check
from quiesce.checker.explore.witness import witness
from quiesce.model.state import Turn, holds_lease
from quiesce.model.values import RuntimeState, TurnStatus

GOALS = ("cancel-settles", "lease-returns", "no-dispatch-on-cancel", "replay-at-admission-watermark")
ALL_HOLD = dict.fromkeys(GOALS, "holds")
WEDGED, SETTLES = {"cancel-settles": "violated"}, {"cancel-settles": "holds"}


@pytest.mark.parametrize(
    ("contract", "faults", "states", "expected"),
    [
        ("reported", [], 60, WEDGED),
        ("broker-side", [], 72, WEDGED),
        ("broker-side cancel_without_adoption=true", [], 75, SETTLES),
        ("candidate", [], 92, ALL_HOLD),
        ("landed", [], 78, ALL_HOLD),
        ("candidate", ["lost-request:status"], 229, WEDGED | {"lease-returns": "holds"}),
        ("landed", ["lost-request:status"], 147, ALL_HOLD),
        ("landed", ["store-write:terminal"], 102, WEDGED),
        ("landed", ["lost-request:release"], 99, SETTLES | {"lease-returns": "violated"}),
        ("landed", ["lost-reply:load"], 84, WEDGED),
        ("2026-10", ["lost-reply:load"], 127, ALL_HOLD),
        ("landed", ["store-read"], 153, ALL_HOLD),
        ("landed cancel_checks_checkpoint=true", ["store-read"], 145, WEDGED),
        ("landed durable_workers=false", [], 41, WEDGED),
        ("landed failed_release_fails_cancel=true", ["lost-request:release"], 121, ALL_HOLD),
    ],
)
def test_parked_cancel(contract, faults, states, expected):
    findings = explored(contract, scope("parked-cancel", *faults))
    assert (findings.space.states, verdicts(findings, *expected)) == (states, expected)


def loops_by_crash_point(contract, in_scope, name="cancel-settles"):
    found = {}
    for story in stories(contract, in_scope, name):
        found.setdefault(story.scenario.name.partition("owner-death:")[2], calls(story, loop_only=True))
    return found


def test_the_reported_build_wedges_in_three_ways():
    loops = loops_by_crash_point("reported", scope("parked-cancel"))
    assert "status 404 runtime_session_not_found" in loops["in-flight"]
    assert "load 409 hosted_turn_recovery_required" in loops["in-flight"]
    assert "release 503 runtime_reconciliation_required" in loops["continuation"]
    assert "cancel 503 managed_runtime_cancel_failed" in loops["continuation"]
    assert loops["in-flight-settled"] == ["cancel 409 hosted_recovery_identity_mismatch"]


def test_the_broker_side_fix_wedges_because_stop_is_refused():
    (loop,) = loops_by_crash_point("broker-side", scope("parked-cancel")).values()
    assert {"stop 404 runtime_session_not_found", "cancel 503 managed_runtime_cancel_failed"} <= set(loop)


def cancelling_with_released_runtime(t: Turn) -> bool:
    return t.status is TurnStatus.CANCELLING and t.runtime is RuntimeState.RELEASED and not holds_lease(t)


def test_the_candidate_wedges_on_its_own_release():
    in_scope = scope("parked-cancel", "lost-request:status")
    (story,) = stories("candidate", in_scope, "cancel-settles")
    assert "acquire 409 runtime_session_not_acquirable" in calls(story, loop_only=True)
    assert witness(explored("candidate", in_scope).space, cancelling_with_released_runtime) is not None


def dying_at(point):
    return alone("takeover", only=[f"owner-death:{point}"])


def test_a_cancel_that_adopts_a_running_tool_wedges():
    (story,) = stories("landed", dying_at("tool-running"), "cancel-settles")
    assert "stop 409 runtime_broker_execution_unknown" in calls(story)
    assert "cancel 503 managed_runtime_cancel_failed" in calls(story, loop_only=True)


@pytest.mark.parametrize("name", ["cancel-settles", "turn-ends"])
def test_a_death_between_release_and_terminal_record_wedges(name):
    """The load acquires only if the results were never consumed, as when the Turn was cancelled in a model round."""
    told = stories("landed", dying_at("after-release"), name)
    for story in told:
        assert ("acquire 409 runtime_session_not_acquirable" in calls(story)) == ("turn_consumes" not in steps(story))
    assert {"turn_consumes" in steps(story) for story in told} == {True, False}


def test_a_death_between_a_cancels_terminal_record_and_its_release_leaks_the_lease():
    in_scope = scope("parked-cancel", "owner-death:after-terminal")
    (story,) = stories("landed", in_scope, "lease-returns")
    assert steps(story).count("owner_dies") == 2
    assert "cancel_releases" not in steps(story)
    assert any(change.after == "FAILED" for beat in story.beats for change in beat.changes)


@pytest.mark.slow
def test_the_takeover_scope():
    result = check(CATALOG, contract("landed"), [scope("takeover")])
    found = {each.name: each.verdict for each in result.properties}
    assert result.complete and found["takeover-completes"] == "holds"
    assert {name for name, verdict in found.items() if verdict == "violated"} == {
        *("cancel-settles", "turn-ends", "lease-returns", "workspace-usable", "session-continues"),
        *("row-ends-as-journal", "cancel-reaches-tool"),
    }
