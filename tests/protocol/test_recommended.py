"""`recommended` keeps the three promises, does not get there by giving up, and has no change to spare."""

from dataclasses import replace

import pytest
from protocol.asking import CATALOG, alone, contract, explored, scope

from quiesce.checker.explore.checking import check
from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import Budget, spell
from quiesce.model.state import Turn
from quiesce.model.values import FaultHistory, TurnStatus

NEEDED_FOR = {
    "untakeable_turn": ("takeover", "cancel-settles"),
    "reopen_failed_session": ("takeover", "cancel-settles"),
    "harness_restart_retried": ("takeover", "session-continues"),
    "repeated_load_answered": ("takeover", "cancel-settles"),
    "sweep_ended_turns": ("takeover", "lease-returns"),
    "execution_boundary": ("shell-faults", "no-release-without-quiescence"),
    "release_on_trusted_reboot": ("shell-faults", "lease-returns"),
    "coordinator_gives_up": ("coordinator", "row-ends-as-journal"),
    "cancel_names_turn": ("coordinator", "cancel-hits-own-turn"),
    "stream_idle_limit": ("coordinator", "cancel-settles"),
    "cancel_needs_grant": ("grants", "cancel-is-accepted"),
}
NEEDED_BY_THE_PROOF = {"busy_load_answered"}
"""Without it a Turn cannot be aborted after a restart of the JVM. In a scope its rounds run out, so it ends anyway."""
STILL_FAILS = {
    "session-continues": {"lost-reply:create"},
    "cancel-reaches-tool": None,
    "approval-answer-arrives": {"service-crash"},
    **dict.fromkeys(("turn-ends", "lease-returns", "workspace-usable"), {"revoked-grant"}),
}
"""As docs/recommended.md lists them, each with a fault that all of its scenarios have."""


def test_every_change_is_accounted_for():
    landed, recommended = contract("landed").rules, contract("recommended").rules
    assert {name for name in landed if landed[name] is not recommended[name]} == {
        *NEEDED_FOR,
        *NEEDED_BY_THE_PROOF,
        "failed_release_blocks",
    }
    assert not any(CATALOG.model.rules[name].about.assumption for name in NEEDED_FOR)


@pytest.mark.slow
@pytest.mark.parametrize("rule", NEEDED_FOR)
def test_each_change_is_needed(rule):
    name, broken = NEEDED_FOR[rule]
    old = spell(contract("landed").rules[rule])
    in_scope = scope(name) if name == "coordinator" else alone(name)
    if name == "takeover":
        deaths, others = in_scope.budgets
        kinds = [kind for kind in others.kinds if kind != "lost-reply"] + ["lost-reply:load", "lost-reply:release"]
        in_scope = replace(in_scope, budgets=(deaths, Budget(tuple(kinds), 1)))
    for text, verdict in ((f"recommended {rule}={old}", "violated"), ("recommended", "holds")):
        assert check(CATALOG, contract(text), [in_scope], [broken]).properties[0].verdict == verdict


@pytest.mark.slow
def test_it_fails_only_where_its_page_says():
    result = check(CATALOG, contract("recommended"), CATALOG.scopes(), every_failure=True)
    assert result.complete
    assert {each.name for each in result.properties if each.verdict != "holds"} == set(STILL_FAILS)
    for each in result.properties:
        scenarios = [scenario for failure in each.failures for scenario in failure.scenarios]
        assert all((STILL_FAILS[each.name] or set()) <= set(scenario.faults) for scenario in scenarios)


def blocked_for_now(t: Turn) -> bool:
    return t.blocked


def failed_with_no_trouble(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED and t.fault_history is FaultHistory.NONE


def test_it_does_not_give_up():
    parked = "owner-death:in-flight|owner-death:in-flight-settled|owner-death:continuation"
    findings = explored("recommended", alone("takeover", only=[parked]))
    assert findings.verdict("takeover-completes") == "holds"
    assert witness(findings.space, failed_with_no_trouble) is None
    assert witness(findings.space, blocked_for_now) is None


def failed(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED


def test_a_turn_whose_release_fails_still_completes():
    in_scope = alone("takeover", only=["lost-request:release"])
    assert witness(explored("recommended", in_scope).space, failed) is None
    assert witness(explored("recommended failed_release_blocks=true", in_scope).space, failed) is not None
