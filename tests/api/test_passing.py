"""What a run needs to pass. Each case is a passing run with one change."""

import io
import json

import pytest
from api.running import HEALTHY, SAMPLES, WEDGE, conform, run
from conform.generated import native, records
from conform.runs import judged, written
from conform.test_harness_logs import request
from traces.logs import BROKER, HEADER, PROMPT, RECOVERY, SESSION, lines, spring_line

from quiesce.traces.native import write_native

RESULT = json.loads(HEALTHY.read_text())
BLOCKED = (SAMPLES / "blocked-shell-turn.log").read_text()
DONE = "admit=202 terminal=turn_complete(end_turn) recoveryBlocked=false 700ms"
STUCK = "admit=202 terminal=<none> recoveryBlocked=true 700ms"
TURNS = lines(f"[one] {DONE}", f"[two] {DONE}; bindings READY/1")
HARNESS = lines(
    "qwen serve listening on http://127.0.0.1:1",
    request(1000, 500, f"POST /session/{SESSION}/load", 200),
    request(2000, 50, f"POST /session/{SESSION}/managed-runtime/cancel", 200),
)
PATHS = ["runtimes:warm", "tool-sessions:acquire", "executions:prepare", f"executions/{RECOVERY}:start"]
PATHS += [f"executions/{RECOVERY}", f"tool-sessions/{PROMPT}:release"]


def tap(*paths, **last):
    calls = [
        {"t": 100 * at, "ms": 5, "m": "POST" if ":" in p else "GET", "p": f"{BROKER}/{p}", "s": 200}
        for at, p in enumerate(paths)
    ]
    return lines(*calls[:-1], calls[-1] | last)


def result(**changes):
    merged = {key: RESULT.get(key, {}) | value if isinstance(value, dict) else value for key, value in changes.items()}
    return json.dumps(RESULT | merged, indent=1)


def before_the_end(*added):
    return BLOCKED.replace("08:00:09.000", "".join(f"08:00:08.500 {line}\n" for line in added) + "08:00:09.000")


def with_last_call(**facts):
    calls = list(records(turns=1, sessions=1))
    last = max(at for at, call in enumerate(calls) if call.get("type") == "call")
    calls[last] = calls[last] | {"facts": calls[last]["facts"] | facts}
    return native(calls)


PASSING = {
    "a result": result(),
    "a tap": tap(*PATHS),
    "a tap in a code fence": f"```json\n{tap(*PATHS)}```\n",
    "a result in a code fence": f"```json\n{result()}\n```\n",
    "a lease log in a code fence": f"```\n{BLOCKED}```\n",
    "a native trace": with_last_call(released="true"),
    "Turns under a title": "Nightly, second try\n" + TURNS + "##[endgroup]\n",
    "a Turn that blocks for a cause": f"[bg] {STUCK}; manifest partial/producer_lost []\n",
    "the noise of the recovery rig": before_the_end(
        "-- next", "operator scan of /proc/*/cwd under /srv/a:", "waiting 30 s"
    ),
    "other components in a Harness log": HARNESS
    + lines(
        request(2100, 1, "GET /workspace/tools", 200),
        "(node:1) ExperimentalWarning: x",
        "2026-09-21T14:13:23.000Z [INFO] [DAEMON] daemon stopped",
    ),
}
NOT_PASSING = {
    "an unread line": (TURNS + "[fs] the file was written twice\n", "No reader knows this line"),
    "an unread end of a line": (TURNS.replace("READY/1", "READY/1; and the lease is stuck"), "Part of this line"),
    "an unread middle of a line": (
        before_the_end("worker 7 alive: true, though fenced; waiting 3 s"),
        "Part of this line",
    ),
    "more than a kill in a clause": (before_the_end("killed the worker but the lease vanished"), "No reader knows"),
    "a title that speaks of the protocol": ("release -> 503\n" + TURNS, "No reader knows this line"),
    "a note of the driver": (before_the_end("!! timed out"), "went wrong"),
    "a header with no footer": (BLOCKED.replace("08:00:09.000 == generated end\n", ""), "cut short"),
    "a cut last line": (tap(*PATHS) + '{"t":900,"ms', "cut short"),
    "a mark for missing lines": (HARNESS + "[... 12 lines omitted ...]\n", "leaves out lines"),
    "a skipped request number": (
        result(harnessBToBroker=[e.replace("release #0", "release #1") for e in RESULT["harnessBToBroker"]]),
        "leaves out lines",
    ),
    "a count of more requests than the ledger has": (result(counters={"loads": 3}), "does not agree"),
    "an unknown field of a result": (result(after={"orphans": 2}), "a field that no reader knows"),
    "an unknown counter": (result(counters={"secondStarts": 1}), "not compared"),
    "a counter that is no number": (result(counters={"leaks": "many"}), "a field that no reader knows"),
    "a count of faults outside `injected`": (result(counters={"acquireFails": 1}), "nothing like"),
    "an unknown field of a tap": (tap(*PATHS, note="replayed"), "a field that no reader knows"),
    "a probe that failed": (result(coldLoadByFreshHarness={"plainLoad": "503 {}"}), "nothing like"),
    "an unknown fault of the rig": (result(counters={"injected": {"diskFails": 1}}), "nothing like"),
    "an unknown diagnostic": (HARNESS + "qwen serve: Hosted Session was quarantined.\n", "No reader knows"),
    "an unknown line of the coordinator": (HARNESS + lines(spring_line(0, "Lease was stolen.")), "No reader knows"),
    "an unknown end of a request's line": (HARNESS.rstrip() + " (aborted)\n", "a field that no reader knows"),
    "a diagnostic whose cause is unknown": (
        HARNESS + "qwen serve: Hosted Harness could not hand back the recovered Runtime Session: Error: no.\n",
        "nothing like",
    ),
    "an unknown route": (tap(*PATHS, "runtimes:drain"), "does not know this route"),
    "an unknown route of the Harness": (
        HARNESS + lines(request(2100, 1, f"POST /session/{SESSION}/close", 200)),
        "this route",
    ),
    "a refusal that the model lacks": (tap(*PATHS, PATHS[0], s=409, code="workspace_unavailable"), "nothing like"),
    "a state that the model lacks": (TURNS.replace("READY", "DRAINING"), "nothing like"),
    "a release that says it did not": (with_last_call(released="false"), "nothing like"),
    "a fact that is never compared": (with_last_call(forced="true"), "not compared"),
    "nothing but failures": (tap(PATHS[0], s=500, code="internal_error"), "shows nothing"),
    "a block with no cause": (f"[bg] {STUCK}\n", "does not show why"),
    "a cause in another Workspace only": (
        f"[bg] {STUCK}; manifest partial/producer_lost []\n[ws-b] {STUCK}\n",
        "does not show why",
    ),
    "an assumed fault": (TURNS + f"[three] {DONE.replace('turn_complete(end_turn)', 'turn_error')}\n", "no line shows"),
}


@pytest.mark.parametrize("case", PASSING)
def test_these_pass(case):
    found = judged(written(PASSING[case]), None)
    assert found.verdict in ("ok", "blocked") and not found.doubts, found.summary


@pytest.mark.parametrize("case", NOT_PASSING)
def test_these_do_not(case):
    text, said = NOT_PASSING[case]
    found = judged(written(text), "landed")
    assert found.verdict == "inconclusive", found.summary
    assert said in " ".join([found.summary, *(doubt.reason for doubt in found.doubts)])
    assert all(timeline.verdict == "inconclusive" for timeline in found.timelines)


def test_a_turn_that_completes_and_stays_blocked_is_no_pass():
    assert judged(written(TURNS.replace("false", "true")), "landed").verdict not in ("ok", "blocked")


def test_a_release_after_a_reply_with_an_incomplete_capture_is_no_pass():
    calls = list(records(turns=1, sessions=1))
    capture = {"status.result.capture.captureStatus": "partial", "status.result.capture.captureReason": "producer_lost"}
    for call in calls:
        if call.get("method") == "GET":
            call["facts"] |= capture
    assert judged(written(native(calls)), "landed").verdict not in ("ok", "blocked")


@pytest.mark.parametrize(
    ("verified", "verdict"), [("08:00:10", "ok"), ("08:00:05", "inconclusive"), ("09:00:00", "inconclusive")]
)
def test_evidence_must_be_younger_than_the_fence(verified, verdict):
    recovery = lines(
        f"08:00:09.000   maint prepare: exit=0 500 ms -> {RECOVERY}",
        f'08:00:10.500 evidence: /e.json mode=600 {{"version":1,"verifiedAt":"2026-09-29T{verified}Z"}}',
        "08:00:12.000   maint complete: exit=0 500 ms -> completed",
    )
    assert judged(written(BLOCKED.replace("08:00:09.000", recovery + "08:00:13.000")), "landed").verdict == verdict


def test_a_conversion_to_the_native_format_keeps_the_doubt():
    write_native(written(tap(*PATHS) + "lost\n"), stream := io.StringIO())
    assert judged(written(stream.getvalue()), "landed").verdict == "inconclusive"
    assert not written(lines(HEADER)).unjudged


@pytest.mark.parametrize(("label", "status"), [("one", 0), ("other", 3)])
def test_logs_of_one_run_that_have_no_common_order_pass_only_as_copies(tmp_path, label, status):
    for name, first in (("a.jsonl", "one"), ("b.jsonl", label)):
        turn = {"type": "turn", "outcome": "completed", "facts": {"sessionId": first}}
        (tmp_path / name).write_text(lines(HEADER | {"run": "r"}, turn))
        assert conform(tmp_path / name).status == 0
    assert conform(tmp_path).status == status


def test_a_header_does_not_overrule_set_in_silence():
    assert judged(written(BLOCKED), "landed", "release_on_trusted_reboot=true").verdict == "inconclusive"


def test_with_no_contract_an_old_build_is_a_deviation_that_names_it():
    done = conform(WEDGE, "--json")
    assert (done.json["runs"][0]["verdict"], "reported" in done.json["runs"][0]["fits_instead"]) == ("deviation", True)
    assert conform(WEDGE, "--contract", "any", "--json").json["runs"][0]["verdict"] == "violation"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("h8c-inflight-db-cancel", "It follows candidate"),
        ("h9C1-inflight-db-cancel-release-fail", "owed_release_retry=timer"),
    ],
)
@pytest.mark.slow
def test_a_run_that_only_other_rules_let_pass_fails(rig, name, said):
    file = rig / "takeover" / f"{name}-result.json"
    done = conform(file)
    assert (done.status, conform(file, "--contract", "any").status) == (1, 0) and said in done.words


def test_with_no_contract_a_dated_build_passes(rig):
    (found,) = conform(rig / "takeover/pr13350-head-inflight-drop-load-reply-result.json", "--json").json["runs"]
    assert (found["verdict"], found["contracts"]) == ("ok", ["2026-10"])


def test_the_last_line_of_gaps_says_what_fails():
    done = run("gaps", WEDGE)
    assert done.status == 0 and all(said in done.out.splitlines()[-1] for said in ("cancel-settles", "1 violation"))
