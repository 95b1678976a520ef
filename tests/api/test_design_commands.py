"""`quiesce gaps` and `fixtures`."""

import json
import os
import re
import subprocess

import pytest
from api.running import HEALTHY, SAMPLES, WEDGE, run
from support import ROOT, program

from quiesce.model.routes import Answer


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


@pytest.fixture(scope="module")
def landed(tmp_path_factory):
    path = tmp_path_factory.mktemp("fixtures") / "fixtures.json"
    assert run("fixtures", "-o", path) == (0, "", "")
    return path


NEEDS_ANOTHER_EVENT = ["runtime_provisioning_in_progress", "workspace_unavailable"]
"""Fixtures stage neither a slow provision nor a revoked grant."""


def last_answers(document):
    return {fixture["name"]: fixture["steps"][-1]["expect"] for fixture in document["fixtures"]}


def test_fixtures_hold_the_cancel_wedge_and_its_fix(landed):
    document = json.loads(landed.read_text())
    answers = last_answers(document)
    assert (document["format"], document["contract"]) == (1, "landed") and len(answers) == len(document["fixtures"])
    assert answers["acquire, broker-replaced, release -> 503 runtime_reconciliation_required"]["lease"] == "a"
    assert answers["acquire, broker-replaced, acquire, release -> 200"]["lease"] is None
    assert "acquire, prepare, broker-replaced, status -> 404 runtime_session_not_found" in answers
    assert {fixture["broker"] for fixture in document["fixtures"]} == {"warm", "replacement"}
    assert document["neverGiven"] == sorted([*NEEDS_ANOTHER_EVENT, "runtime_session_held", "workspace_writer_unproven"])


@pytest.mark.slow
def test_fixtures_follow_the_contract_and_cover_every_refusal():
    answers = last_answers(run("fixtures", "guarded", "--set", "release_without_adoption=true").json)
    assert "acquire, broker-replaced, release -> 200" in answers
    background = last_answers(run("fixtures", "landed", "--set", "background_holds=true").json)
    last = (*answers.values(), *background.values())
    given = {(each["status"], each.get("code"), each.get("terminal", False)) for each in last}
    refusals = [answer for answer in Answer if answer.name.startswith(("RUNTIME_", "WORKSPACE_", "WORKER_"))]
    staged = (answer for answer in refusals if answer.code not in NEEDS_ANOTHER_EVENT)
    assert {(answer.status, answer.code, "terminal" in answer.value) for answer in staged} <= given
    source = "".join(file.read_text() for file in (ROOT / "model" / "broker").glob("*.py"))
    named = set(re.findall(r"Answer\.(\w+)", source)) - {answer.name for answer in Answer if answer.status == 200}
    assert named == {answer.name for answer in refusals}


@pytest.mark.parametrize("stub", ["faithful", "naive"])
def test_only_the_faithful_stub_passes_in_node(landed, stub):
    done = subprocess.run(
        [program("node", "install Node 18 or later"), "--test-reporter=tap", "broker.test.mjs"],
        cwd=ROOT / "examples" / "broker-stub",
        env=os.environ | {"STUB": stub, "FIXTURES": str(landed)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    failed = re.findall(r"(?m)^not ok \d+ - (.*)", done.stdout)
    assert done.stdout.count("\nok ") > 100 and (done.returncode == 0) == (not failed) == (stub == "faithful"), failed
    assert stub == "faithful" or any("replacement Broker: acquire, broker-replaced, release" in each for each in failed)
