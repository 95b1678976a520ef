"""What a log leaves open is no deviation. The report names the option that settles it, and the option does."""

import json

import pytest
from api.running import conform
from conform.generated import FORMATS, native, records
from conform.runs import judged, written
from traces.logs import lines

DONE = "admit=202 terminal=turn_complete(end_turn) recoveryBlocked=false 700ms"
STUCK = "admit=202 terminal=<none> recoveryBlocked=true 700ms"


def diagnostic(turn, how, code):
    cause = f"Error: Runtime Broker returned HTTP 409 ({code})."
    return f"qwen serve: Hosted Harness turn 0000000{turn}-993e-4c55-bcfa-3b7c97a59b91 {how}: {cause}"


def retimed(found):
    return [each | {"start": 10 * at, "end": 10 * at + 5} for at, each in enumerate(found)]


def two_holders():
    first, second = records(turns=1, seed=1), records(turns=1, seed=2)
    unnamed = ({key: text for key, text in each["facts"].items() if "orkspace" not in key} for each in first + second)
    both = [each | {"facts": facts} for each, facts in zip(first + second, unnamed, strict=True)]
    return FORMATS["paired"](retimed([*both[:5], *both[len(first) :], *both[5 : len(first)]]))


def skewed(ms):
    return native(
        [
            each | {"start": each["start"] + ms, "end": each["end"] + ms} if each.get("channel") == "broker" else each
            for each in records(turns=1)
        ]
    )


GUESSES = {
    "several Workspaces on one tap": (two_holders(), {"workspaces": "several"}, {"workspaces": "one"}),
    "a late start": (FORMATS["paired"](records(turns=2)[6:]), {"started": "late"}, {"started": "on-time"}),
    "skewed clocks": (skewed(300), {"clock_offset": 300}, {"clock_offset": 0}),
}


@pytest.mark.parametrize("guess", GUESSES)
def test_a_guess_is_inconclusive_until_its_option_is_given(guess):
    text, true, false = GUESSES[guess]
    result, option = judged(written(text), "2026-10"), "--" + next(iter(true)).replace("_", "-")
    assert result.verdict == "inconclusive" and option in result.summary
    assert judged(written(text), "2026-10", **true).verdict == "ok"
    denied = {"workspaces": "one", "started": "on-time"} | false
    result = judged(written(text), "2026-10", **denied)
    assert result.verdict == "deviation" or result.assumed


def test_a_log_that_began_on_time_has_every_prompt():
    run = written(native(records(turns=1)[1:]))
    assert (judged(run, "landed").verdict, judged(run, "landed", started="on-time").verdict) == ("ok", "deviation")


def test_who_is_who_in_prose_is_a_guess():
    run = written(lines(f"[first] {STUCK}", f"[second] {DONE}"))
    result = judged(run, "landed")
    assert result.verdict != "deviation" and any("--workspaces several" in doubt.reason for doubt in result.doubts)
    assert judged(run, "landed", workspaces="one", sessions="one").verdict == "deviation"


@pytest.mark.parametrize("seed", [4, pytest.param(57, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_each_prepare_of_a_compact_tap_goes_to_its_own_workspace(seed):
    tap = FORMATS["compact"](records(turns=2, sessions=3, workspaces=2, seed=seed)).splitlines(keepends=True)
    assert judged(written("".join(tap)), "2026-10", workspaces="several").verdict == "ok"
    # Just after a start, no poll has yet said whose the call is.
    for end in (at for at, line in enumerate(tap, 1) if ":start" in line):
        assert judged(written("".join(tap[:end])), "2026-10", workspaces="several").verdict == "inconclusive"


def test_a_turn_that_is_refused_on_the_first_line_is_not_the_holder():
    said = diagnostic(1, "failed", "workspace_busy")
    alone = judged(written(lines(said)), "landed")
    assert (alone.verdict, alone.explained_by) == ("inconclusive", ())
    tap = FORMATS["paired"]([each for each in records(turns=1, sessions=2) if "code" in each][:1])
    assert judged(written(tap), "2026-10", started="late").verdict == "inconclusive"


def test_diagnostics_that_share_a_line_keep_their_order():
    said = [diagnostic(1, "is recovery blocked", "runtime_session_busy"), diagnostic(2, "failed", "workspace_busy")]
    run = written(lines(f"[one] {DONE}", f"[harness] {json.dumps(said)}"))
    assert [event.kind for event in run.events[1:]] == ["turn-blocked", "turn-failed"]


def test_calls_from_before_the_log_are_no_replay():
    refused = '[A] next prompt -> 409 {"code":"hosted_turn_recovery_required"}'
    calls = '[files] shell calls: ["call first 1.0","call second 2.0"]'
    whole, late = written(lines(f"[one] {DONE}", calls)), written(lines(refused, f"[new Session] {DONE}", calls))
    assert judged(whole, "landed", workspaces="one", sessions="one").verdict == "deviation"
    assert judged(late, "landed", workspaces="one", sessions="one").verdict != "deviation"


def test_a_health_probe_is_no_part_of_the_run():
    probe = {"t": 1_790_000_000_001, "ms": 1, "m": "GET", "p": "/actuator/health", "s": 200}
    assert judged(written(lines(probe) + FORMATS["compact"](records(turns=1))), "landed").verdict == "ok"


def test_an_unknown_route_is_no_deviation_and_brings_no_rule():
    tap = FORMATS["compact"](records(turns=2)).replace(":release", ":relinquish", 1)
    result = judged(written(tap), "landed")
    assert (result.verdict, result.explained_by) == ("inconclusive", ()) and "relinquish" in result.unknown_routes[0]


@pytest.mark.parametrize(("kind", "fact"), [("turn", "status"), ("execution", "state"), ("runtime-session", "state")])
def test_a_state_that_the_model_lacks_is_no_deviation(kind, fact):
    found = records(turns=1)
    sample = {"type": "sample", "at": found[-1]["end"] + 1, "kind": kind, "facts": {fact: "PARKED"}}
    result = judged(written(native([*found, sample])), "landed")
    assert result.verdict == "inconclusive" and result.doubts[0].lines[0].line == len(found) + 2


def test_a_line_that_was_read_in_part_is_no_deviation():
    line = f"[one] {DONE} | POST /tool-sessions/:id:release -> 400"
    assert judged(written(lines(line)), "landed").verdict == "deviation"
    assert judged(written(lines(f"{line} but that was a drill")), "landed").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("option", "value"),
    [("--workspaces", "two"), ("--started", "early"), ("--timeout", "0"), ("--clock-offset", "nan")],
)
def test_a_wrong_value_names_its_option(tmp_path, option, value):
    (tmp_path / "log").write_text(native(records(turns=1)))
    done = conform(tmp_path / "log", option, value)
    assert done.status == 2 and option in done.err


def test_out_of_time_is_inconclusive(tmp_path):
    (tmp_path / "log").write_text(native(records(turns=1, sessions=3, seed=77)))
    done = conform(
        tmp_path / "log", "--timeout", "1e-9", "--set", "busy_turn_waits=true", "--set", "durable_workers=false"
    )
    assert done.status == 3 and "--timeout" in done.words


@pytest.mark.parametrize(
    "ending",
    [[], [f"[job] {STUCK}"], ['[job next] submit -> 409 {"code":"hosted_turn_recovery_required"}']],
    ids=["no summary", "a summary after it", "a refused prompt after it"],
)
def test_what_follows_a_ledger_is_of_its_turn(ending):
    ledger = ["POST /tool-sessions:acquire -> 200", *["POST /executions:prepare -> 200-reply-dropped"] * 2]
    said = "Hosted Harness turn 00000001-993e-4c55-bcfa-3b7c97a59b91 is recovery blocked: TypeError: fetch failed"
    text = lines(*(f"[job broker] {call}" for call in ledger), f'[job harness] ["{said}"]', *ending)
    result = judged(written(text), "landed")
    assert result.verdict == "violation" and "lease-returns" in result.breaks
