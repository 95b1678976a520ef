"""Logs that show only a part of the system, generated here."""

import json
import re

import pytest
from conform.generated import compact_tap, native, records
from conform.runs import judged, recorded, written
from traces.logs import PROMPT, SESSION, lines, reply, request, request_line, spring_line

from traces import logs

DONE = "admit=202 terminal=turn_complete(end_turn) recoveryBlocked=false 700ms"


def test_an_event_stream_that_stays_open_is_a_call():
    stream = request(20, 3, f"/session/{SESSION}/events") | {"method": "GET"}
    prompt = request(10, 2, f"/session/{SESSION}/prompt")
    run = written(lines(request(0, 1, "/session"), reply(5, 1), prompt, reply(15, 2, 202), stream))
    assert [event.delivery for event in run.events if event.path.endswith("/events")] == ["open"]
    result = judged(run, "2026-10")
    assert (result.verdict, result.assumed) == ("inconclusive", ()) and "work pending" in result.summary


def test_a_harness_log_with_no_times_gets_the_same_verdict():
    timed = lines(request_line(5000, "load", 200), request_line(6100, "managed-runtime/cancel", 200))
    untimed = re.sub(r"(?m)^\S+ ", "", timed)
    assert judged(written(timed), "landed").verdict == judged(written(untimed), "landed").verdict == "ok"


def test_a_restart_is_seen_in_a_log_that_lacks_the_first_start():
    loads = [request_line(1000 * at, "load", status) for at, status in enumerate((200, 409, 200), 1)]
    result = judged(written(lines(loads[0], logs.LISTENING, *loads[1:], request_line(9000, "prompt", 202))), "2026-10")
    assert result.verdict == "inconclusive" and not any("fault" in doubt.reason for doubt in result.doubts)
    assert result.timelines[0].scenario.count("owner-death") == 2


def test_a_diagnostic_with_no_request_beside_it_is_judged():
    said = f"qwen serve: Hosted Harness turn {PROMPT} could not settle: Error: Managed Session writes stopped."
    result = judged(written(lines(said)), "round1")
    assert result.verdict == "violation" and "turn-ends" in result.breaks


@pytest.mark.parametrize("timed", [True, False])
def test_coordinator_lines_alone(timed):
    said = (
        f"Managed Turn failed terminally tenant=t session={SESSION} turn=turn_%s code=managed_runtime_recovery_blocked"
    )
    texts = [spring_line(1000 * at, said % at) if timed else said % at for at in range(1, 4)]
    result = judged(written(lines(*texts)), "2026-10")
    assert "session-continues" in result.breaks and "stays RUNNING" not in result.summary
    assert [(storm.count, storm.code, storm.first.line) for storm in result.storms] == [
        (3, "managed_runtime_recovery_blocked", 1)
    ]


def test_a_ledger_is_held_against_the_summary_before_it():
    calls = ["POST /runtimes:warm", "POST /tool-sessions:acquire", "POST /executions:prepare"]
    calls += ["POST /executions/:id:start", "GET /executions/:id", "POST /tool-sessions/:id:release"]

    def verdict(shown):
        return judged(written(lines(f"[one] {DONE}", *(f"[broker] {call} -> 200" for call in shown))), "landed").verdict

    assert (verdict(calls), verdict(calls[:3] + calls[4:])) == ("ok", "deviation")
    assert verdict([*calls[:-1], "released tool-sessions/t1"]) == "inconclusive"


def test_a_ledger_with_no_methods_gives_each_call_once():
    calls = "runtimes:warm tool-sessions:acquire executions:prepare executions/:id:start executions/:id"
    ledger = "  ".join(f"{path}→200" for path in f"{calls} tool-sessions/:id:release".split())
    result = judged(written(lines(f"[one] {DONE}", f"broker: {ledger}")), "landed")
    assert (result.verdict, result.unknown_routes) == ("ok", ())


@pytest.mark.parametrize(("status", "deviates"), [(400, True), (403, True), (502, False)])
def test_a_refusal_that_no_contract_gives_is_no_lost_request(status, deviates):
    warm, acquire = map(json.loads, compact_tap(records(turns=1)).splitlines()[:2])
    assert (judged(written(lines(warm, acquire | {"s": status})), "2026-10").verdict == "deviation") is deviates


def test_times_in_seconds_are_named_as_the_cause():
    found = [each | {key: 1_790_000_000 + each[key] / 1000 for key in ("start", "end")} for each in records(turns=1)]
    result = judged(written(native(found)), "landed")
    assert result.verdict == "inconclusive" and "seconds" in result.summary


def test_a_log_that_was_pasted_twice_is_read_once():
    assert logs.meaning(written(logs.HARNESS * 2)) == logs.meaning(written(logs.HARNESS))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("qwen serve: Hosted Hook {n} failed: 409 hosted_hook_recovery_required", "hosted_hook_recovery_required"),
        (
            request_line(0, "hooks/run", 409).replace("status=409", "status=409 code=hosted_hook_busy"),
            "hosted_hook_busy",
        ),
    ],
    ids=["unread", "unknown route"],
)
def test_a_failure_that_repeats_is_reported_though_it_is_not_judged(line, code):
    result = judged(written(lines(logs.LISTENING, *(line.format(n=n) for n in range(5)))), "landed")
    assert result.verdict == "inconclusive"
    assert [(storm.count, storm.code, storm.first.line) for storm in result.storms] == [(5, code, 2)]


def test_a_story_holds_only_what_the_log_shows(rig):
    result = judged(recorded(rig, "../field/real/13174-lx-model-round-run1.log"), "2026-10")
    assert result.breaks == ("session-continues", "row-ends-as-journal") and "stays RUNNING" not in result.summary
    assert result.timelines[0].scenario == "drive+harness-crash" and result.storms[0].count == 3
    shown = judged(recorded(rig, "../field/real/13598-r8-c8-harness.log"), "2026-10")
    assert shown.inferred and not any("cancel" in timeline.scenario for timeline in shown.timelines)


def test_a_failed_turn_passes_only_with_a_line_that_says_why(rig):
    text = (rig.parent / "field/small/ordinary-failed-turn.log").read_text()
    explained = judged(written(text), "landed")
    assert (explained.verdict, explained.assumed) == ("ok", ())
    silent = "".join(line for line in text.splitlines(keepends=True) if "[harness]" not in line)
    assert judged(written(silent), "landed").verdict == "inconclusive"


def test_a_leak_that_only_the_model_predicts_is_inconclusive(rig):
    result = judged(recorded(rig, "../field/real/13174-r11-allow-cancel-harness.log"), "2026-10")
    assert result.verdict == "inconclusive" and "kept the lease" in result.summary
