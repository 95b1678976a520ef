"""A healthy run with one fact made false is caught, and no beginning of a healthy run is."""

import json
import re
from dataclasses import replace

import pytest
from conform import falsified
from conform.runs import BROKER, expected_rows, judged, recorded, result_file, text_of, written

from quiesce.checker.conform import checking
from quiesce.traces.reading import read_text


def without_the_acquire(result):
    del result["harnessBToBroker"][0]
    return result["harnessBToBroker"][0]


def with_a_start(result):
    start = result["harnessBToBroker"][3].replace(":cancel", ":start")
    result["harnessBToBroker"].insert(3, start)
    return start


def with_a_second_dispatch(result):
    result["after"]["executions"][0][2] = "2"
    return "SETTLED"


def with_a_moved_watermark(result):
    ledger = result["coordinatorToHarnessB"]
    ledger[2] = re.sub(r'(?<="lastEventId":)\d+', "30", ledger[2])
    return ledger[2]


def with_the_lease_held(result):
    result["after"]["lease"] = result["beforeCrash"]["lease"]
    return result["after"]["lease"]


@pytest.mark.parametrize(
    ("falsify", "name", "contract", "allowed", "guard"),
    [
        (
            without_the_acquire,
            "h9-inflight-db-cancel",
            "landed",
            "acquire",
            "no passive load is about to read a status",
        ),
        (with_a_start, "h9-inflight-db-cancel", "landed", ":cancel", "no drive load is about to start a call"),
        (with_a_second_dispatch, "h8-inflight-none", "reported", "generation 1", "never dispatched again"),
        (
            with_a_moved_watermark,
            "h8-inflight-drop-continue-reply",
            "reported",
            "stored admission",
            "not with this result",
        ),
        (with_the_lease_held, "h9-inflight-db-cancel", "landed", "not held", "nothing unlogged can undo"),
    ],
)
def test_the_message_gives_the_line_and_the_guard(rig, falsify, name, contract, allowed, guard):
    result = result_file(rig, name)
    false_line = falsify(result)
    lines = text_of(result).splitlines()
    deviation = judged(written("\n".join(lines)), contract).deviations[0]
    assert json.dumps(false_line)[1:-1] in "".join(lines[deviation.line.line - 1 :][:3])
    assert any(allowed in each for each in deviation.allowed)
    assert any(guard in candidate.guard.text for candidate in deviation.candidates)
    assert all(candidate.guard.file and candidate.guard.line for candidate in deviation.candidates)


def test_a_moved_watermark_is_a_violation_where_the_contract_moves_it(rig):
    result = result_file(rig, "h8c-inflight-db-cancel-drop-reply")
    with_a_moved_watermark(result)
    moving = judged(written(text_of(result)), "candidate", "replay_keeps_watermark=false")
    assert "replay-at-admission-watermark" in moving.breaks


@pytest.mark.slow
@pytest.mark.parametrize(("files", "contract"), falsified.RUNS)
def test_a_falsified_run_passes_only_if_it_is_still_a_legal_run(rig, monkeypatch, files, contract):
    monkeypatch.setattr(checking, "DIAGNOSING", 0)
    verdicts = [(what, judged(run, contract).verdict) for what, run in falsified.falsifications(recorded(rig, files))]
    assert {what for what, verdict in verdicts if verdict in ("ok", "blocked")} <= falsified.LEGAL.keys()
    assert any(verdict == "deviation" for _, verdict in verdicts)


HEALTHY = [row[:2] for row in expected_rows() if row[2] in ("ok", "") and row[1] != "any"]


@pytest.mark.parametrize(
    ("files", "contract"),
    [
        pytest.param(
            *row, marks=() if "h9-inflight-db-cancel-result" in row[0] or "core-" in row[0] else pytest.mark.slow
        )
        for row in [*HEALTHY, ["taps/e7f-broker-tap-head.jsonl", "2026-10"]]
    ],
)
def test_no_prefix_of_a_healthy_run_is_a_violation_or_a_deviation(rig, files, contract):
    run = recorded(rig, files)
    for length, event in enumerate(run.events):
        if getattr(event, "channel", "") != "store":
            result = judged(replace(run, events=run.events[:length]), contract)
            assert result.verdict in ("ok", "blocked", "inconclusive"), f"after {length} events: {result.summary}"


def takeover_tap(log, calls):
    """A compact tap for the Harness log's Session: owner A up to its prepare, then `calls` at their times."""
    load, cancel = (event for event in read_text(log, "log").events if "/session/" in getattr(event, "path", ""))
    turn, execution = "7" * 8 + "-turn", "8" * 8 + "-execution"
    paths = {
        "warm": "POST /runtimes:warm",
        "acquire": "POST /tool-sessions:acquire",
        "prepare": "POST /executions:prepare",
        "start": f"POST /executions/{execution}:start",
        "stop": f"POST /executions/{execution}:cancel",
        "status": f"GET /executions/{execution}?harnessSessionId={load.facts['sessionId']}&runtimeSessionId={turn}",
        "release": f"POST /tool-sessions/{turn}:release",
    }
    groups = zip((load.start - 20_000, load.start, cancel.start), ("warm acquire prepare", *calls), strict=True)
    timed = [
        (start + 20 * at, *paths[name].split()) for start, names in groups for at, name in enumerate(names.split(), 1)
    ]
    return "".join(json.dumps({"t": t, "ms": 5, "m": m, "p": BROKER + p, "s": 200}) + "\n" for t, m, p in timed)


def test_a_harness_log_and_a_broker_tap_catch_what_neither_shows_alone(rig):
    whole = (rig / "takeover/logs/h8c-inflight-db-cancel-harness-B.log").read_text()
    log = "".join(whole.splitlines(keepends=True)[:11])
    stopped = takeover_tap(log, ("acquire status", "status stop status release"))
    started = takeover_tap(log, ("acquire start status", "warm acquire release"))
    assert judged(written(log), "landed").verdict == "ok"
    alone = judged(written(started), "landed")
    assert alone.verdict == "inconclusive" and alone.assumed[0].startswith("owner-death")
    together = judged(written(log, stopped), "landed")
    assert (together.verdict, together.assumed) == ("ok", ())
    assert judged(written(log, started), "landed").verdict == "deviation"
