"""`quiesce conform`: exit statuses, and what it prints."""

import gzip
import os
import random
import subprocess
import sys

import pytest
from api.running import HEALTHY, SAMPLES, WEDGE, conform, folder_of, run
from support import quiesce as process

import quiesce
from quiesce.api import workers

UNFINISHED = '{"t":1,"ms":1,"m":"POST","p":"/internal/runtime-broker/v1/tool-sessions:acquire","s":200}\n'
WARM = UNFINISHED.replace("tool-sessions:acquire", "runtimes:warm").replace('"t":1', '"t":-9')


def test_a_healthy_run_passes_with_the_fixed_json_keys():
    done = conform(HEALTHY, "--contract", "landed", "--json")
    (only,) = done.json["runs"]
    assert (done.status, done.json["format"], only["files"], only["verdict"]) == (0, 1, [str(HEALTHY)], "ok")
    assert (only["breaks"], only["contracts"], only["assumed"]) == ([], ["landed"], [])
    assert only["events"] > 10 and "cancel-settles" in only["exercised"]


def test_a_wedge_is_told_with_its_loop_its_guard_and_its_storm():
    done = conform(WEDGE, "--contract", "reported")
    assert done.status == 1
    for said in ("Breaks cancel-settles", "for ever", "404 runtime_session_not_found", "has not adopted", "Way out:"):
        assert said in done.words
    assert "hosted_turn_recovery_required, 6 times" in done.words and "Exercised: cancel-settles" in done.words


def test_a_deviation_gives_the_line_the_guard_and_the_rule():
    done = conform(WEDGE, "--contract", "landed")
    line = next(n for n, text in enumerate(WEDGE.read_text().splitlines(), 1) if "GET /internal" in text)
    assert done.status == 1
    for said in (f"{WEDGE}:{line}", "Allowed:", "Guard:", "(harness/recovery.py:", "--set passive_load_acquires=false"):
        assert said in done.words
    changed = conform(WEDGE, "--contract", "landed", "--set", "passive_load_acquires=false", "--json")
    assert changed.json["runs"][0]["verdict"] == "violation"


def test_a_blocked_run_passes_and_names_its_way_out():
    done = conform(SAMPLES / "blocked-shell-turn.log", "--contract", "landed", "--verbose")
    assert done.status == 0 and "operator" in done.words and "inferred step" in done.words


@pytest.mark.parametrize("content", [b"", b"\n\n", b"lorem ipsum\n" * 50, random.Random(0).randbytes(4000), b"{}"])
def test_nothing_and_noise_never_pass(tmp_path, content):
    (tmp_path / "run.log").write_bytes(content)
    for path in (tmp_path / "run.log", tmp_path):
        done = conform(path)
        assert done.status == 2 and str(path) in done.err and "Passed" not in done.out


def test_a_known_format_with_no_event_is_inconclusive(tmp_path):
    (tmp_path / "run.jsonl").write_text('{"type":"header","format":"quiesce-trace","version":1}\n')
    assert conform(tmp_path / "run.jsonl").status in (2, 3)
    (tmp_path / "run.jsonl").write_text(UNFINISHED.replace("tool-sessions:acquire", "novelty"))
    done = conform(tmp_path / "run.jsonl")
    assert done.status == 3 and "novelty" in done.out


def test_unreadable_wins_over_failed_and_failed_over_inconclusive(tmp_path):
    folder = folder_of(tmp_path)
    (folder / "tap.jsonl").write_text(WARM + UNFINISHED)
    (folder / "notes.txt").write_text("nothing to see\n")
    assert conform(folder, "--contract", "reported").status == 3
    assert conform(folder, WEDGE, "--contract", "reported").status == 1
    (folder / "cut.json").write_text(HEALTHY.read_text()[:700])
    done = conform(folder, WEDGE, tmp_path / "absent", "--contract", "reported")
    assert done.status == 2 and "cut.json" in done.err and "absent" in done.err
    assert "1 inconclusive, 1 violation" in done.out and f"Skipped {folder / 'notes.txt'}" in done.out


@pytest.mark.parametrize(
    "arguments, hint",
    [
        (["--contract", "landid"], "landed"),
        (["--contract", ""], "empty"),
        (["--set", "busy_turn_wait=true"], "busy_turn_waits"),
        (["--expect", "absent.tsv"], "absent.tsv"),
        (["--model", "absent"], "init"),
    ],
)
def test_wrong_usage_is_one_line(arguments, hint):
    done = conform(HEALTHY, *arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and hint in done.err


@pytest.mark.parametrize("option", ["--junit", "--markdown", "--html"])
def test_a_report_never_overwrites_a_log(tmp_path, option):
    folder = folder_of(tmp_path, HEALTHY)
    for given in (folder, folder / HEALTHY.name):
        assert conform(given, "--contract", "landed", option, folder / HEALTHY.name).status == 2
    assert (folder / HEALTHY.name).read_bytes() == HEALTHY.read_bytes()


def test_reports_left_in_the_folder_are_not_taken_for_runs(tmp_path):
    folder = folder_of(tmp_path, WEDGE)
    outputs = ["--junit", folder / "a.xml", "--markdown", folder / "a.md", "--html", folder / "a.html"]
    first, second = (conform(folder, "--contract", "landed", "--json", *outputs) for _ in range(2))
    assert first.json["runs"] == second.json["runs"] and (second.status, len(second.json["skipped"])) == (1, 3)


def test_gzip_on_standard_input():
    command = [sys.executable, "-m", "quiesce.cli.main", "conform", "-", "--contract", "landed"]
    done = subprocess.run(command, input=gzip.compress(HEALTHY.read_bytes()), capture_output=True, timeout=300)
    assert done.returncode == 0 and b"<stdin>" in done.stdout


@pytest.mark.slow
def test_several_workers_give_what_one_does():
    arguments = ("conform", SAMPLES, "--expect", SAMPLES / "expected.tsv", "--json", "--jobs")
    alone, shared = run(*arguments, 1), process(*arguments, 2)
    assert (shared.returncode, shared.stdout) == (0, alone.out)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_worker_that_dies_is_an_error_and_no_pass(monkeypatch):
    monkeypatch.setattr(workers, "judge", lambda *arguments: os._exit(9))
    gate = quiesce.conform(HEALTHY, WEDGE, jobs=2)
    assert gate.status == "error" and len(gate.errors) == 2


def test_a_defect_in_judging_one_run_does_not_stop_the_others(monkeypatch):
    judge = workers.judge
    monkeypatch.setattr(workers, "judge", lambda *given: 1 / 0 if str(WEDGE) in given[1].files else judge(*given))
    done = conform(WEDGE, HEALTHY, "--contract", "landed")
    assert done.status == 2 and "1 ok" in done.out and "ZeroDivisionError" in done.err


def test_assert_conforms_raises_with_the_report(tmp_path):
    assert quiesce.assert_conforms(HEALTHY, contract="landed").runs[0].result.verdict == "ok"
    with pytest.raises(AssertionError, match="Breaks cancel-settles"):
        quiesce.assert_conforms(WEDGE, contract="landed", rules={"passive_load_acquires": False})
    with pytest.raises(AssertionError, match="holds no trace"):
        quiesce.assert_conforms(tmp_path)
    with pytest.raises(quiesce.QuiesceError):
        quiesce.assert_conforms()


def test_the_command_line_and_the_api_import_nothing_heavy():
    code = "import sys, quiesce.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"networkx", "numpy", "z3", "jinja2", "pydantic", "quiesce.model", "quiesce.traces.reading"} & set(
        loaded
    )
