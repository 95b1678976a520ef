"""`quiesce gaps`."""

import json
import re

import pytest
from api.running import HEALTHY, SAMPLES, WEDGE, run


def cells(listed):
    return {(cell["mode"], cell["fault"]): cell for cell in listed}


def test_gaps_names_what_was_never_run_with_failures_first(tmp_path):
    mislabelled = json.loads(HEALTHY.read_text()) | {"mode": "continuation", "fault": "drop-load-reply"}
    (tmp_path / "run.json").write_text(json.dumps(mislabelled, indent=1))
    done = run("gaps", tmp_path, SAMPLES / "blocked-shell-turn.log", "--json")
    gaps, covered = cells(done.json["gaps"]), cells(done.json["covered"])
    assert done.status == 0 and list(covered) == [("inflight", "db-cancel")] and len(done.json["outside"]) == 1
    assert ("inflight", "db-cancel") not in gaps and len(gaps) == len(done.json["gaps"])
    assert "cancel-settles" in gaps["inflight", "db-cancel-terminal-write-fail"]["breaks"]
    assert "turn-ends" in gaps["continuation", "drop-load-reply"]["breaks"]
    assert gaps["continuation", "db-cancel"]["predicted"] == gaps["inflight", "none"]["predicted"] == "holds"
    predictions = [cell["predicted"] for cell in done.json["gaps"]]
    assert predictions == sorted(predictions)


@pytest.mark.slow
def test_gaps_predicts_for_the_contract_that_is_named():
    done = run("gaps", WEDGE, "--contract", "reported")
    assert done.status == 0 and re.search(r"inflight +db-cancel +fails +1 +violation", done.out)
    assert done.out.index("predicted to fail") < done.out.index("predicted to hold")


def test_gaps_of_no_trace_is_an_error(tmp_path):
    done = run("gaps", tmp_path)
    assert (done.status, done.out) == (2, "") and "no trace" in done.err


def test_gaps_leads_with_ten_scenarios_each_for_a_cause_of_its_own():
    found = run("gaps", HEALTHY, "--json").json
    first, gaps = found["first"], {cell["scenario"]: cell for cell in found["gaps"]}
    assert len({pick["scenario"] for pick in first}) == len({pick["failure"] for pick in first}) == 10
    costs = [("cancel-settles" not in pick["breaks"], pick["scenario"].count("+")) for pick in first]
    assert costs == sorted(costs) and costs[0] == (False, 1)
    for pick in first:
        assert set(pick["breaks"]) <= set(gaps[pick["scenario"]]["breaks"])
        assert pick["story"]["scenario"]["name"] == pick["scenario"]
        assert f"mode {pick['mode']}, fault {pick['fault']}" in pick["recipe"][-1]


@pytest.mark.slow
def test_a_scenario_that_was_run_is_not_picked_and_a_pick_can_be_told(rig):
    done = run("gaps", rig / "takeover")
    picks, ran = re.findall(r"\d+\. mode (\S+), fault (\S+)", done.out), done.out.partition("\nRun (")[2]
    assert len(picks) == 10 and not any(re.search(rf" {mode} +{fault} ", ran) for mode, fault in picks)
    assert re.search(r"inflight +db-cancel +holds .*violation under reported", ran)
    command = re.search(r"Tell any of them: quiesce (.*)", done.out)[1].split()
    assert f"{command[-1]}: The Turn stays CANCELLING" in run(*command).out
