"""`recommended` has no failure, does not get there by giving up, and has no change to spare."""

import pytest
from protocol.asking import CATALOG, alone, contract, explored, scope

from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import spell
from quiesce.model.state import Turn
from quiesce.model.values import FaultHistory, TurnStatus

NEEDED_FOR = {
    "untakeable_turn": ("takeover", "cancel-settles"),
    "reopen_failed_session": ("takeover", "cancel-settles"),
    "harness_restart_retried": ("takeover", "session-continues"),
    "repeated_load_answered": ("takeover", "cancel-settles"),
    "failed_release_blocks": ("takeover", "turn-ends"),
    "sweep_ended_turns": ("takeover", "lease-returns"),
    "execution_boundary": ("shell-faults", "no-release-without-quiescence"),
    "release_on_trusted_reboot": ("shell-faults", "lease-returns"),
}
STATES = {
    "parked-cancel": 76,
    "shell": 1_003_927,
    "takeover": 18_934_538,
    "shell-faults": 3_543_783,
    "full": 11_611_987,
}


def test_every_change_is_accounted_for():
    landed, recommended = contract("landed").rules, contract("recommended").rules
    assert {name for name in landed if landed[name] is not recommended[name]} == set(NEEDED_FOR)
    assert not any(CATALOG.model.rules[name].about.assumption for name in NEEDED_FOR)


@pytest.mark.slow
@pytest.mark.parametrize("rule", NEEDED_FOR)
def test_each_change_is_needed(rule):
    name, broken = NEEDED_FOR[rule]
    old = spell(contract("landed").rules[rule])
    assert explored(f"recommended {rule}={old}", alone(name)).verdict(broken) == "violated"


@pytest.mark.slow
def test_nothing_fails_in_any_scope_and_every_property_holds_in_one():
    held, states = set(), {}
    for name in CATALOG.names("scope"):
        findings = explored("recommended", scope(name))
        found = {property: findings.verdict(property) for property in CATALOG.model.properties}
        assert set(found.values()) <= {"holds", "vacuous"}, (name, found)
        held |= {property for property, verdict in found.items() if verdict == "holds"}
        states[name] = findings.space.states
        del findings
    assert held == set(CATALOG.model.properties)
    assert states == STATES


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
