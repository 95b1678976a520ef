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
