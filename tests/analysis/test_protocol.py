"""On the protocol, `check` and `diff` say the same with and without the reductions."""

from dataclasses import replace

import pytest
from protocol.asking import CATALOG, alone, contract, scope

from quiesce.checker.design.comparing import Version, diff
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.problem import Budget


def takeover(deaths, others, **changes):
    whole = scope("takeover", **changes)
    budgets = (Budget(budget.kinds, count) for budget, count in zip(whole.budgets, (deaths, others), strict=True))
    return replace(whole, budgets=tuple(budgets))


def said(result):
    """All but the counts, and the choice among equally short stories."""
    failures = {}
    for found in result.properties:
        for failure in found.failures:
            failures.setdefault((found.name, failure.cause, failure.accepted), set()).update(failure.scenarios)
    scopes = [(each.verdicts, each.stopped, each.never_taken, each.machines) for each in result.scopes]
    return result.outcome, scopes, failures


def assert_same(rules, in_scope, properties=None, pictures=False):
    """`check` replays each story on the plain functions. Returns the share of the states that is left."""
    options = (Options(reduce=reduce, pictures=pictures, symmetry=reduce) for reduce in (True, False))
    reduced, whole = (check(CATALOG, rules, [in_scope], properties, each, every_failure=True) for each in options)
    assert said(reduced) == said(whole)
    return reduced.scopes[0].states / whole.scopes[0].states


@pytest.mark.slow
def test_a_takeover_with_two_faults_fails_in_the_same_ways():
    assert assert_same(contract("landed"), takeover(1, 2, Session=1, Turn=1)) < 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "in_scope"),
    [
        ("landed", takeover(2, 1)),
        *(("2026-10", scope(name)) for name in ("rounds", "approvals", "dispatch")),
        ("landed", scope("coordinator")),
        ("landed", scope("shell-faults")),
        ("landed", alone("full")),
        ("reported", takeover(1, 1)),
        ("latest", takeover(1, 0, busy_neighbours=True, tool_rounds="one")),
        ("landed", takeover(0, 1, busy_neighbours=True, Execution=4)),
        ("recommended", takeover(1, 1)),
        ("lease-draft-unpatched", alone("shell-faults", "time-out")),
        ("wake-draft", alone("takeover", wakes=True, later_turns=True, Turn=2, only=["owner-death", "lost-reply"])),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_every_verdict_failure_and_state_machine_is_kept(rules, in_scope):
    assert assert_same(contract(rules), in_scope, pictures=True) < 1


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOG.model.properties)
def test_a_property_asked_alone_is_judged_alike(name):
    assert assert_same(contract("reported"), alone("full"), [name]) < 1


@pytest.mark.slow
def test_an_accepted_scenario_covers_the_same_failures():
    rules, in_scope = contract("landed"), takeover(1, 1, Session=1, Turn=1)
    (found,) = check(CATALOG, rules, [in_scope], ["cancel-settles"]).properties
    entries = tuple(f"cancel-settles@{scenario.name}" for scenario in found.failures[0].scenarios)
    assert assert_same(replace(rules, accepted=entries), in_scope, ["cancel-settles"]) < 1


@pytest.mark.slow
def test_diff_finds_the_same_differences():
    sides = [Version(CATALOG, contract(name), [takeover(1, 1)]) for name in ("landed", "latest")]
    found = []
    for result in (diff(*sides, options=Options(reduce=reduce)) for reduce in (True, False)):
        differences = {(d.status, d.property, d.cause, each) for d in result.differences for each in d.scenarios}
        found.append((result.outcome, result.properties, differences))
    assert found[0] == found[1] and found[0][2]
