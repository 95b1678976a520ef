"""Which sets of rule changes make a property hold."""

import json
from itertools import combinations

import pytest
from support import ROOT, quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.design.repairing import repair
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.problem import Problem, spell, values_of

MODEL = Catalog("quiesce.model")
ACQUIRE_FIRST = {"passive_load_acquires": True}
BROKER_SIDE = {"status_without_adoption": True, "release_without_adoption": True, "cancel_without_adoption": True}


def repairs(contract, scope, property, *faults, rules=(), most=3):
    chosen = MODEL.contract(contract).setting(MODEL.model, *rules)
    result = repair(MODEL, chosen, [MODEL.scope(scope).adding(MODEL.model, *faults)], [property], max_changes=most)
    assert not result.limits
    return [{change.name: change.after for change in found.changes} for found in result.repairs]


def test_the_acquire_first_fix_and_a_complete_broker_side_one_are_found_unaided():
    run = quiesce("repair", "reported", "--scope", "parked-cancel", "--property", "cancel-settles", "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, result["format"]) == (0, 1)
    assert ACQUIRE_FIRST in result["repairs"] and BROKER_SIDE in result["repairs"]
    assert not any(a.items() < b.items() for a in result["repairs"] for b in result["repairs"])
    assert result["explored"] * 100 < result["candidates"]


def test_with_a_failed_status_call_no_answer_releases_on_a_failed_load():
    found = repairs("reported", "parked-cancel", "cancel-settles", "lost-request:status")
    assert ACQUIRE_FIRST in found
    assert not any("failed_load_releases" in changes for changes in found)


@pytest.mark.slow
def test_the_lease_returns_by_the_boundary_or_by_an_operator_and_never_by_an_unsafe_release():
    found = repairs("reported", "shell", "lease-returns")
    assert {"execution_boundary": True} in found
    assert {"operator_recovery": True, "open_pipe_label": "producer_lost"} in found
    unsafe = ("release_on_", "hold_on_incomplete_capture")
    assert not any(name.startswith(unsafe) for changes in found for name in changes)


@pytest.mark.slow
def test_an_assumption_about_the_world_is_never_offered():
    found = repairs("landed", "shell", "no-release-without-quiescence", rules=["operator_honest=false"], most=2)
    assert found and not any("operator_honest" in changes for changes in found)


@pytest.mark.parametrize(
    ("contract", "property", "fault", "most"),
    [
        ("landed", "lease-returns", "lost-request:release", 1),
        pytest.param("landed", "cancel-settles", "store-write:terminal", 2, marks=pytest.mark.slow),
        pytest.param("candidate", "cancel-settles", "lost-request:status", 2, marks=pytest.mark.slow),
    ],
)
def test_learning_misses_nothing_that_trying_every_set_finds(contract, property, fault, most):
    model, base = MODEL.model, MODEL.contract(contract)
    scope = MODEL.scope("parked-cancel").adding(model, fault)

    def verdicts(changes):
        changed = base.setting(model, *(f"{name}={value}" for name, value in changes.items()))
        findings = examine(Problem(model, changed, scope))
        return lambda name: findings.verdict(name)

    before = verdicts({})
    kept = [name for name in model.properties if before(name) != "violated"]
    found = repairs(contract, "parked-cancel", property, fault, most=most)
    # Every pair of all the rules would take minutes. These are the takeover's own, and those that were offered.
    tried = {name for name, spec in model.rules.items() if spec.about.switch}.union(*found)
    singles = [
        (name, spell(value))
        for name, spec in model.rules.items()
        for value in values_of(spec.type)
        if value != base.rules[name] and (most == 1 or name in tried) and not spec.about.assumption
    ]
    expected = []
    for changes in (dict(chosen) for size in range(1, most + 1) for chosen in combinations(singles, size)):
        if not any(found.items() <= changes.items() for found in expected):
            after = verdicts(changes)
            if after(property) == "holds" and all(after(name) != "violated" for name in kept):
                expected.append(changes)
    assert expected and sorted(sorted(c.items()) for c in found) == sorted(sorted(c.items()) for c in expected)


def test_nothing_to_repair_no_repair_and_a_cut_search_are_told_apart():
    toy = ("--model", ROOT / "tests" / "toy")
    assert quiesce("repair", "reaping", *toy).stdout.splitlines()[-1] == "There is nothing to repair."
    scopes = [MODEL.scope("parked-cancel")]
    stuck = MODEL.contract("reported").setting(MODEL.model, "durable_workers=false")
    assert repair(MODEL, stuck, scopes, ["lease-returns"], max_changes=0).outcome == "violated"
    assert repair(MODEL, stuck, scopes, None, Options(max_states=10)).outcome == "inconclusive"
    assert repair(MODEL, stuck, scopes, ["recovery-is-audited"]).outcome == "inconclusive"


@pytest.mark.slow
def test_with_no_small_repair_it_names_recommended_if_a_search_shows_that_it_helps():
    asked = ("repair", "landed", "--scope", "clean-up", "--property", "cancel-settles", "--max-changes", 1)
    done = quiesce(*asked)
    assert (
        done.returncode == 1 and "quiesce check recommended --scope clean-up --property cancel-settles" in done.stdout
    )
    lying = MODEL.contract("landed").setting(MODEL.model, "operator_honest=false")
    result = repair(MODEL, lying, [MODEL.scope("mount")], ["no-release-without-quiescence"], max_changes=0)
    assert (result.outcome, result.fallback) == ("violated", None)
