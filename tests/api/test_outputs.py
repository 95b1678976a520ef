"""Nothing is lost to an output, and nothing leaks into one."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest
from api.running import HEALTHY, SAMPLES, WEDGE, conform, folder_of, run
from support import absent

import quiesce
from quiesce.checker.explore import checking
from traces import logs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_that_a_glob_hands_to_an_option_is_spared(tmp_path, encoding):
    (log := tmp_path / "a.json").write_text(WEDGE.read_text(), encoding=encoding)
    done = conform("--junit", log, HEALTHY)
    assert (done.status, done.out, log.read_text(encoding)) == (2, "", WEDGE.read_text()) and "like a log" in done.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "ours.toml", "--html"],
        ["check", "ours.toml", "--write-baseline"],
        ["diff", "ours.toml", "landed", "--markdown"],
        ["prove", "ours.toml", "--html"],
        ["report", "ours.toml", "-o"],
        ["fixtures", "ours.toml", "-o"],
        ["export", "promela", "ours.toml", "-o"],
        ["conform", HEALTHY, "--expect", "table.tsv", "--html"],
    ],
    ids=lambda arguments: f"{arguments[0]} {arguments[-1]}",
)
def test_a_contract_that_is_only_extended_is_spared(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.toml").write_text('extends = "landed"')
    (tmp_path / "ours.toml").write_text('extends = "base.toml"')
    (tmp_path / "table.tsv").write_text(f"file\tcontract\tverdict\n{HEALTHY}\tours.toml\tok\n")
    done = run(*arguments, "base.toml")
    assert (done.status, done.out, (tmp_path / "base.toml").read_text()) == (2, "", 'extends = "landed"')


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "reported", "--scope", "parked-cancel", "--write-baseline"],
        ["diff", "reported", "landed", "--scope", "parked-cancel", "--markdown"],
        ["export", "promela", "-o"],
        ["export", "graphml", "-o"],
        ["fixtures", "-o"],
        *(["conform", WEDGE, option] for option in ("--junit", "--markdown", "--html")),
        pytest.param(["export", "smtlib", "--property", "no-dispatch-on-cancel", "-o"], marks=pytest.mark.slow),
    ],
    ids=lambda arguments: f"{arguments[0]} {arguments[-1] if arguments[0] != 'export' else arguments[1]}",
)
@pytest.mark.slow
def test_an_earlier_output_is_replaced_whatever_its_name(tmp_path, arguments):
    first, second = (run(*arguments, tmp_path / "out") for _ in range(2))
    assert first.status == second.status != 2 and (tmp_path / "out").exists()


def test_two_outputs_cannot_share_a_name(tmp_path):
    done = conform(HEALTHY, "--junit", tmp_path / "out", "--html", tmp_path / "new/../out")
    assert (done.status, done.out, list(tmp_path.iterdir())) == (2, "", [])


def test_only_the_step_summary_is_appended_to(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary"))
    for file in (summary, tmp_path / "other"):
        file.write_text("POST /runtimes:warm -> 200" if file == summary else "earlier")
        assert conform(HEALTHY, "--markdown", file).status == 0
    assert summary.read_text().startswith("POST /runtimes:warm -> 200\n## Quiesce")
    assert (tmp_path / "other").read_text().startswith("## Quiesce")


def full_disk():
    return "/dev/full" if os.path.exists("/dev/full") else absent("this system has no /dev/full")


@pytest.mark.parametrize("sink", ["closed pipe", "full disk"])
@pytest.mark.parametrize("stream", ["stdout", "both"])
@pytest.mark.slow
def test_lost_output_is_no_verdict_and_costs_no_report(tmp_path, sink, stream):
    if sink == "closed pipe":
        reader, out = os.pipe()
        os.close(reader)
    else:
        out = os.open(full_disk(), os.O_WRONLY)
    command = [sys.executable, "-m", "quiesce.cli.main", "conform", HEALTHY, "--junit", tmp_path / "out.xml"]
    done = subprocess.run(command, stdout=out, stderr=out if stream == "both" else subprocess.PIPE, timeout=300)
    os.close(out)
    assert done.returncode == 2 and b"Traceback" not in (done.stderr or b"")
    assert HEALTHY.name in (tmp_path / "out.xml").read_text()


def test_a_report_that_cannot_be_written_does_not_cost_the_others(tmp_path):
    done = conform(HEALTHY, "--junit", full_disk(), "--markdown", tmp_path / "out.md")
    assert done.status == 2 and "cannot write" in done.err and "Passed" in (tmp_path / "out.md").read_text()


def test_a_defect_is_no_verdict(monkeypatch):
    monkeypatch.setattr(checking, "search", lambda *arguments, **options: 1 / 0)
    assert run("check").status == 2


SECRETS = ("rob the bank", "cat /etc/shadow", "hunter2", "%2Fhome%2Fdana", "dana")
PROSE = "rob the bank; cat /etc/shadow DB_PASS=hunter2 %2Fhome%2Fdana"
WORDS = PROSE.replace(";", "")


def leaky_logs():
    result = json.loads(WEDGE.read_text()) | {"label": PROSE, "DB_PASS": "hunter2"}
    result["coordinatorToHarnessB"] = [
        line.replace('"error":"hosted_turn_recovery_required"', f'"error":"{PROSE}"')
        for line in result["coordinatorToHarnessB"]
    ]
    timed = (SAMPLES / "blocked-shell-turn.log").read_text().replace("A turn:", f'A turn "{WORDS}":')
    body = json.dumps({"harnessSessionId": PROSE, "prompt": PROSE, "DB_PASS": "hunter2"})
    return {
        "result.json": json.dumps(result, indent=1),
        "timed.log": timed.replace(
            "08:00:09.000",
            f"08:00:08.5 x\n08:00:08.600 !! {PROSE}\n"
            f"08:00:08.700 maint complete: exit=1 9 ms -> REFUSED: Evidence must be {PROSE}\n08:00:09.000",
        ),
        "bracketed.log": f"[{PROSE}] admit=202 terminal=<none> recoveryBlocked=true 9ms; "
        f"manifest unavailable/storage_failed []\n[x] {PROSE}\n",
        "tap.jsonl": logs.lines(
            logs.request(0, 1, f"{logs.BROKER}/executions:prepare?cwd=%2Fhome%2Fdana", reqBody=body),
            logs.reply(5, 1, 409, json.dumps({"code": PROSE, "error": PROSE})),
            logs.request(9, 2, "/workspace/%2Fhome%2Fdana/hunter2"),
        ),
        "harness.log": logs.HARNESS.replace(logs.BUSY, f"Error: {PROSE}") + f"qwen serve: {PROSE}.\n",
        "native.jsonl": logs.lines(
            logs.HEADER | {"display": {"DB_PASS": "hunter2"}}, logs.CALL | {"facts": {"DB_PASS": "hunter2"}}
        ),
    }


@pytest.mark.parametrize("name", leaky_logs())
def test_only_the_protocols_own_fields_are_quoted(tmp_path, name):
    (log := folder_of(tmp_path) / name).write_text(leaky_logs()[name])
    files = {"--junit": tmp_path / "a.xml", "--markdown": tmp_path / "a.md", "--html": tmp_path / "a.html"}
    told = conform(
        log, "--contract", "landed", "--verbose", *(word for pair in files.items() for word in pair), actions=True
    )
    outputs = [told.out, told.err, *(file.read_text() for file in files.values())]
    outputs += [
        conform(log, "--contract", "landed", "--json").out,
        repr(dataclasses.asdict(quiesce.conform(log, contract="landed"))),
    ]
    assert told.status in (1, 3) and [secret for secret in SECRETS for text in outputs if secret in text] == []
    assert "hunter2" in repr(quiesce.conform(log, contract="landed", whole_lines=True))


def test_an_unread_line_is_quoted_by_its_routes_and_codes(tmp_path):
    turn = "[one] admit=202 terminal=turn_complete(end_turn) recoveryBlocked=false 700ms"
    (tmp_path / "log").write_text(f"{turn}\n[proxy] {PROSE} POST /runtimes:warm gave 503 runtime_gone\n")
    assert "log:2 | … POST /runtimes:warm … runtime_gone" in conform(tmp_path / "log").words
    assert "rob the bank" in conform(tmp_path / "log", "--whole-lines").words
