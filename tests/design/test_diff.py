"""What a change of contract fixes and breaks."""

import json
import shutil
from dataclasses import replace

import pytest
from support import ROOT, quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.design.comparing import Version, diff
from quiesce.checker.explore.examining import Options
from quiesce.checker.problem import Budget
from quiesce.model.bounds import Victim
from quiesce.reports.diff_markdown import diff_markdown

MODEL = Catalog("quiesce.model")


def compare(base, head, *faults, accepted=(), **options):
    scopes = [MODEL.scope("parked-cancel").adding(MODEL.model, *faults)]
    after = replace(MODEL.contract(head), accepted=accepted)
    before = Version(MODEL, MODEL.contract(base), scopes)
    return diff(before, Version(MODEL, after, scopes), ["cancel-settles"], Options(**options))


def scenarios(result, status):
    return {s.name for found in result.differences if found.status == status for s in found.scenarios}


def test_the_candidate_fixes_cancel_settles_and_breaks_nothing():
    run = quiesce("diff", "reported", "candidate", "--scope", "parked-cancel", "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, result["format"], result["broken"]) == (0, 1, [])
    assert "cancel-settles" in result["fixed"]
    assert {entry["status"] for entry in result["scenarios"]} == {"fixed"}
    assert "passive_load_acquires" in [change["name"] for change in result["rules"]]


def test_one_failed_status_call_shows_the_candidate_breaking_what_landed_keeps(tmp_path):
    arguments = ["--scope", "parked-cancel", "--fault", "lost-request:status", "--markdown", tmp_path / "diff.md"]
    run = quiesce("diff", "landed", "candidate", *arguments)
    assert run.returncode == 1
    assert run.stdout.splitlines()[-1].startswith("Newly broken: cancel-settles")
    for text in (run.stdout, (tmp_path / "diff.md").read_text()):
        assert "409 runtime_session_not_acquirable" in text and "db-cancel-load-status-fail" in text


def test_a_new_wedge_shows_beside_an_old_one_of_the_same_property():
    result = compare("landed", "candidate", "lost-request:status", "lost-reply:load")
    assert [(found.base, found.head) for found in result.properties] == [("violated", "violated")]
    assert (result.broken, result.still_broken, result.fixed) == (("cancel-settles",), ("cancel-settles",), ())
    assert scenarios(result, "broken") == {"cancel+owner-death:in-flight-settled+lost-request:status"}
    assert all("lost-reply:load" in name for name in scenarios(result, "still-broken"))
    assert all(found.story.scenario == found.scenarios[0] for found in result.differences)


def test_a_wedge_that_an_earlier_one_hid_is_newly_broken():
    result = compare("reported", "landed", "store-write:terminal")
    assert (result.outcome, result.broken, result.still_broken) == ("violated", ("cancel-settles",), ())
    assert "cancel+owner-death:in-flight" in scenarios(result, "fixed")


def test_a_new_cause_in_a_scenario_that_failed_already_is_newly_broken():
    result = compare("reported", "broker-side")
    (new,) = (found for found in result.differences if found.status == "broken")
    assert result.outcome == "violated" and "stop answers 404" in new.cause and "cancel answers 503" in new.cause
    assert new.scenarios[0].name == "cancel+owner-death:in-flight"


def test_a_vacuous_comparison_is_inconclusive():
    sides = [Version(MODEL, MODEL.contract(name), [MODEL.scope("parked-cancel")]) for name in ("landed", "guarded")]
    assert diff(*sides).outcome == "good"
    result = diff(*sides, ["recovery-is-audited"])
    assert result.outcome == "inconclusive" and "nothing triggers recovery-is-audited" in result.limits[0]


@pytest.mark.slow
def test_with_no_scope_every_shipped_one_is_compared():
    run = quiesce("diff", "guarded", "landed", "--property", "no-release-without-quiescence", "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, result["broken"], "full" in result["scopes"]) == (
        1,
        ["no-release-without-quiescence"],
        True,
    )


def test_a_contract_does_not_differ_from_itself():
    result = compare("reported", "reported")
    assert (result.rules, result.outcome, {d.status for d in result.differences}) == ((), "good", {"still-broken"})


def test_nothing_that_head_accepts_excuses_a_failure_that_base_lacks():
    result = compare("landed", "candidate", "lost-request:status", accepted=("cancel-settles",))
    assert (result.outcome, [d.status for d in result.differences]) == ("violated", ["broken"])


def test_a_cut_search_calls_nothing_fixed():
    result = compare("reported", "landed", max_states=45)
    assert (result.outcome, result.fixed, scenarios(result, "fixed")) == ("inconclusive", (), set())


def test_two_versions_of_the_model_are_compared(tmp_path):
    toy = ROOT / "tests" / "toy"
    edited = shutil.copytree(toy, tmp_path / "edited")
    source = (toy / "protocol.py").read_text()
    (edited / "protocol.py").write_text(source.replace("    c.lock.holder = None\n", "", 1))
    run = quiesce("diff", "reaping", "reaping", "--base-model", toy, "--model", edited, "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, result["broken"], result["rules"]) == (1, ["served"], [])


@pytest.mark.slow
def test_a_neighbour_that_was_wedged_anyway_does_not_hide_a_new_wedge():
    parked = MODEL.scope("parked-cancel")
    sizes = {**parked.sizes, "Session": 2, "Turn": 2, "Execution": 2, "Binding": 3}
    deaths = Budget(("owner-death:in-flight-settled",), 1)
    options = {**parked.options, "busy_neighbours": False, "faults_hit": Victim.ANYONE}
    scope = replace(parked, sizes=sizes, options=options, budgets=(deaths,))
    scopes = [scope.adding(MODEL.model, "lost-request:status")]
    result = diff(*(Version(MODEL, MODEL.contract(name), scopes) for name in ("landed", "candidate")), ["turn-ends"])
    assert "cancel+owner-death:in-flight-settled" in scenarios(result, "still-broken")
    assert "cancel+owner-death:in-flight-settled+lost-request:status" in scenarios(result, "broken")


def test_markup_in_a_contracts_name_stays_text():
    text = diff_markdown(replace(compare("landed", "landed"), head="<img src=x>|`", command="quiesce ``` x"))
    assert "\\<img src=x\\>\\|\\`" in text and "````text\nquiesce ``` x\n````" in text
