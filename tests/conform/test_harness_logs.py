"""Harness logs of the builds and faults for which only a result file was recorded, alone and beside that file."""

import re
from datetime import UTC, datetime

import pytest
from conform.runs import judged, result_file, text_of, written

STARTED = 1_790_000_000_000
SECOND = "5e5e5e5e-1111-4222-8333-444444444444"


def stamp(ms):
    return datetime.fromtimestamp((STARTED + ms) / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def request(ms, duration, route, status):
    session = re.search(r"/session/([^/]+)", route)
    ids = f" sessionId={session[1]}" if session else ""
    return f"{stamp(ms)} [INFO] [DAEMON] route={route}{ids} durationMs={duration} status={status} request completed"


def harness_log(result):
    """What Harness B would have written: its requests, each failure's message, and the second Session."""
    ledger = [
        re.match(r"(\d+)ms (POST \S+) #\d+ -> (?:upstream )?(\d+)", line) for line in result["coordinatorToHarnessB"]
    ]
    answered = [(int(found[1]), found[2], int(found[3])) for found in ledger if found]
    messages = list(result.get("harnessBStderr", ()))
    lines, previous = ["qwen serve listening on http://127.0.0.1:1"], answered[0][0] - 2000
    lines.append(request(previous - 100, 2, "GET /capabilities", 200))
    for ms, route, status in answered:
        if messages and (status >= 400 or ("hand back" in messages[0] and route.endswith("cancel"))):
            lines.append(messages.pop(0))
        lines.append(request(ms, min(1500, ms - previous - 1), route, status))
        previous = ms
    if second := result.get("secondSessionOnSameWorkspace"):
        later = previous + 70_000
        lines += [
            request(later, 20, "POST /session", 200),
            request(later + 50, 20, f"POST /session/{SECOND}/prompt", 202),
        ]
        if second["terminal"] == "turn.failed":
            cause = "Error: Runtime Broker returned HTTP 409 (workspace_busy)."
            lines.append(f"qwen serve: Hosted Harness turn {SECOND[::-1]} failed: {cause}")
    return "\n".join(lines) + "\n"


CASES = [
    ("h9-inflight-db-cancel-release-fail", "landed", "violation", "violation"),
    ("h9-inflight-db-cancel-terminal-write-fail", "landed", "violation", "violation"),
    ("h9-inflight-db-cancel-load-status-fail", "landed", "inconclusive", "ok"),
    ("h8-inflight-none", "reported", "inconclusive", "ok"),
    ("h8-first-round-none", "reported", "violation", "violation"),
    ("h8-inflight-drop-continue-reply", "reported", "inconclusive", "ok"),
    ("pr13350-head-inflight-drop-load-reply", "2026-10", "inconclusive", "ok"),
    ("r1-h5-continuation-none", "round1", "violation|inconclusive", "violation"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "contract", "alone", "together"), CASES)
def test_alone_and_beside_the_result_file(rig, name, contract, alone, together):
    result = result_file(rig, name)
    log = harness_log(result)
    by_itself, both = judged(written(log), contract), judged(written(text_of(result), log), contract)
    assert by_itself.verdict in alone.split("|"), by_itself.summary
    assert (both.verdict, both.assumed) == (together, ()), both.summary


def test_turns_whose_ends_are_not_logged_are_never_ok():
    sessions = [f"{number:08}-1111-4222-8333-444444444444" for number in range(30)]
    prompts = [request(1000 * at, 20, f"POST /session/{session}/prompt", 202) for at, session in enumerate(sessions)]
    result = judged(written("\n".join(prompts) + "\n"), "landed")
    assert result.verdict == "inconclusive" and "work pending" in result.summary


def test_a_second_harness_log_may_mean_that_the_whole_owner_died(rig):
    second = (rig / "takeover/logs/h8-inflight-db-cancel-harness-B.log").read_text()
    session = re.search(r"sessionId=(\S+)", second)[1]
    first = [request(0, 20, "POST /session", 200), request(50, 20, f"POST /session/{session}/prompt", 202)]
    result = judged(written("\n".join(first) + "\n", second), "reported")
    assert (result.verdict, result.assumed) == ("violation", ("cancel",)) and "cancel-settles" in result.breaks


def test_a_session_whose_wake_turn_is_unsettled_loads_after_each_restart():
    def life(ms):
        return [
            "qwen serve listening on http://127.0.0.1:1",
            request(ms, 500, f"POST /session/{SECOND}/load", 200),
            "qwen serve: Monitor wake turn arun_0123456789:input needs recovery, not a re-drive.",
        ]

    result = judged(written("\n".join([*life(1000), *life(60_000), ""])), "2026-10")
    assert result.verdict == "inconclusive" and "pending" in result.summary
