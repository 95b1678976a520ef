"""What `check`, `diff` and `prove` must not pass with no options: baselines, vacuity, scopes and arguments."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from api.running import run
from support import ROOT

import quiesce

PARKED, TOY = ("--scope", "parked-cancel"), ("--model", ROOT / "tests" / "toy")
NO_RELEASE = "no-release-without-quiescence"
D5 = ("--set", "failed_load_releases=after-status")
FAULTS = ("--fault", "lost-request:status", "--fault", "lost-reply:load")


@pytest.mark.parametrize(("contract", "scope"), [("landed", "full"), ("round3", "larger-than-shipped")])
def test_a_stored_counterexample_answers_without_a_search(contract, scope):
    result = quiesce.check(contract, properties=[NO_RELEASE])
    (found,) = result.properties
    assert (result.outcome, found.verdict, found.scope) == ("violated", "violated", scope)
    assert {each.states for each in result.scopes} == {0} and NO_RELEASE in found.failures[0].story.beats[-1].breaks


@pytest.mark.slow
def test_with_nothing_stored_every_shipped_scope_is_searched(tmp_path):
    model = shutil.copytree(ROOT / "model", tmp_path / "model", ignore=shutil.ignore_patterns("proofs"))
    result = quiesce.check("landed", properties=[NO_RELEASE], model=model)
    assert (result.outcome, result.properties[0].scope, result.complete) == ("violated", "background", True)


def test_a_named_scope_is_answered_for_itself():
    assert run("check", "landed", *PARKED, "--property", NO_RELEASE).status == 0


def test_a_baseline_excuses_what_it_knows_and_not_a_regression(tmp_path):
    baseline = tmp_path / "known.toml"
    assert run("check", *PARKED, *FAULTS, "--write-baseline", baseline).status == 1
    known = run("check", *PARKED, *FAULTS, "--baseline", baseline)
    assert known.status == 0 and "0 new, 3 known, 0 fixed" in known.words
    worse = run("check", *PARKED, *FAULTS, *D5, "--baseline", baseline)
    assert worse.status == 1 and "runtime_session_not_acquirable" in worse.out and "already_attached" not in worse.out
    better = run("check", *PARKED, "--baseline", baseline, "--json")
    assert (better.status, better.json["baseline"]) == (0, {"new": 0, "known": 0, "fixed": 3})
    assert ".py" not in baseline.read_text()


def test_a_known_cause_in_a_new_scenario_is_new_and_is_told_there(tmp_path):
    baseline, arguments = tmp_path / "known.toml", ("check", *PARKED, *FAULTS, "--property", "cancel-settles")
    run(*arguments, "--write-baseline", baseline)
    scenario = "cancel+owner-death:continuation+lost-reply:load"
    baseline.write_text(baseline.read_text().replace(f'    "{scenario}",\n', ""))
    done = run(*arguments, "--baseline", baseline, "--json")
    (failure,) = done.json["properties"]["cancel-settles"]["failures"]
    assert (done.status, failure["known"], failure["story"]["scenario"]["name"]) == (1, False, scenario)


def test_an_accepted_scenario_does_not_excuse_a_regression_with_more_faults(tmp_path):
    names = ("cancel-settles", "turn-ends")
    (ours := tmp_path / "ours.toml").write_text(
        f"accepted = {[f'{name}@cancel+lost-request:status' for name in names]}"
    )
    assert run("check", ours, *PARKED, *FAULTS[:2], *D5).status == 1
    assert run("diff", "landed", ours, *PARKED, *FAULTS[:2], *D5).status == 1


def test_stale_entries_take_one_line(tmp_path):
    entries = [f"cancel-settles@cancel+lost-reply:{route}" for route in ("load", "start", "status", "stop", "release")]
    (ours := tmp_path / "ours.toml").write_text(f"accepted = {entries}")
    done = run("check", ours, *PARKED)
    assert done.status == 0 and ["5 accepted" in line for line in done.out.splitlines() if "@" in line] == [True]


def test_a_search_that_was_cut_writes_no_baseline(tmp_path):
    done = run("check", "reported", *PARKED, "--max-states", 45, "--write-baseline", tmp_path / "known.toml")
    assert done.status != 0 and "not written" in done.err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not a baseline"),
        ('format = 1\nextends = "landed"', "not a baseline"),
        ("format = 2", "this version reads 1"),
        ('format = 1\n[[failures]]\ncause = "x"\nproperties = ["served"]\nscenarios = [""]', ":3: a failure needs"),
        ('format = 1\n[[failures]]\ncause = "x"\nproperties = ["servd"]\nscenarios = ["a"]', ":4: unknown property"),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, text, said):
    (tmp_path / "known.toml").write_text(text)
    done = run("check", *TOY, "--baseline", tmp_path / "known.toml")
    assert done.status == 2 and said in done.err


@pytest.mark.parametrize("command", [["check"], ["diff", "landed"], ["prove"], ["repair"]], ids=str)
def test_a_property_that_nothing_triggers_is_inconclusive_in_every_command(command):
    done = run(*command, "landed", *PARKED, "--property", "recovery-is-audited")
    assert done.status == 3 and "othing triggers recovery-is-audited" in done.words


@pytest.fixture
def lockless(tmp_path):
    """A model in which clients come, and no step or property is about anything else."""
    model = shutil.copytree(TOY[1], tmp_path / "model")
    source = (model / "protocol.py").read_text()
    (model / "protocol.py").write_text(source.replace("return Claim(", "return Claim(False and "))
    return "--model", model


@pytest.mark.parametrize("command", [["check"], ["diff", "plain"], ["prove"], ["prove", "--scope", "small"]], ids=str)
def test_a_search_in_which_nothing_is_triggered_is_inconclusive(lockless, command):
    done = run(*command, "plain", *lockless)
    assert done.status == 3 and "nothing triggers any property" in done.words


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[sizes]\nSession = 0", "scope.toml:3: nothing can happen in a scope with no Session"),
        ("[sizes]\nOwner = 0", "no Owner"),
        ("faults = [{ count = 2 }]", "scope.toml:2: a budget of faults needs `kinds`"),
        ("faults = [{ kinds = [], count = 2 }]", "needs `kinds`"),
    ],
)
def test_a_senseless_scope_is_refused(tmp_path, text, said):
    (tmp_path / "scope.toml").write_text(f'extends = "parked-cancel"\n{text}\n')
    done = run("check", "--scope", tmp_path / "scope.toml")
    assert done.status == 2 and said in done.err


@pytest.mark.parametrize("command", [["check"], ["diff", "reaping"], ["prove"], ["repair"]], ids=str)
def test_every_scope_that_is_named_counts(tmp_path, command):
    (calm := tmp_path / "calm.toml").write_text('extends = "small"\nfaults = []\n')
    for scopes in ((calm, "small"), ("small", calm)):
        done = run(
            *command, "plain", *TOY, "--property", "served", "--scope", scopes[0], "--scope", scopes[1], "--json"
        )
        assert done.json["needed"] if command == ["repair"] else done.status == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["check", ""], "CONTRACT is empty"),
        (["diff", "", "landed"], "BASE is empty"),
        (["check", "--scope", ""], "--scope is empty"),
        (["check", "--model="], "--model is empty"),
        (["report", "landed", "", "-o", "page.html"], "CONTRACT is empty"),
        (["conform", "run.json", "--contract", "reported", "--contract", "landed"], "--contract is given twice"),
        (["check", "--max-states", "9", "--max-states", "99"], "--max-states is given twice"),
        (["check", "--set", "wake_turns=true", "--set", "wake_turns=false"], "wake_turns is set twice"),
        (["export", "promela", *PARKED, "--scope", "shell", "-o", "model.pml"], "holds one scope"),
        (["check", "guarded"], "write ./guarded"),
        (["conform", "run.json", "--contract", "guarded"], "write ./guarded"),
        (["check", "--scope", "full"], "write ./full"),
    ],
)
def test_no_argument_is_dropped_or_defaulted_in_silence(tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    for name in ("guarded", "full"):
        (tmp_path / name).write_text('extends = "reported"')
    done = run(*arguments)
    assert (done.status, done.out) == (2, "") and said in done.err


def test_a_file_with_a_shipped_name_is_read_by_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "landed").write_text('extends = "reported"')
    assert (run("check", "./landed", *PARKED).status, run("check", *PARKED).status) == (1, 0)


def test_the_api_refuses_an_empty_name():
    for arguments in ({"contract": ""}, {"scope": ""}, {"model": ""}):
        with pytest.raises(quiesce.QuiesceError, match="empty"):
            quiesce.check(**arguments)


def test_latest_is_the_newest_dated_contract():
    listed = json.loads(run("rules", "--json").out)
    newest = max(name for name, contract in listed["contracts"].items() if contract["group"] == "dated")
    assert all(rule["contracts"]["latest"] == rule["contracts"][newest] for rule in listed["rules"].values())


@pytest.mark.parametrize("name", ["2026-11", "latest", "recommended"])
def test_rules_says_how_little_is_known_of_november(name):
    said = " ".join(run("rules", name).out.split())
    assert all(words in said for words in ("No recorded run", "known to be merged", "#13800", "routes not modelled"))
    assert json.loads(run("rules", name, "--json").out)["contracts"][name]["notes"]
    assert "No recorded run" not in run("rules", "2026-10").out


@pytest.mark.slow
def test_ctrl_c_ends_prove():
    command = [sys.executable, "-m", "quiesce.cli.main", "prove", "recommended", "--set", "wake_turns=true"]

    def listen():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background inherits that it is ignored.

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read()) == (-signal.SIGINT, b"")
