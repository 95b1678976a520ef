"""The recorded runs get the verdicts that their table gives them."""

import pytest
from conform.runs import expected_rows, judged, recorded, result_file, text_of, with_new_ids, written

ROWS = expected_rows()


def is_quick(files, contract, verdict):
    """Showing that no three faults explain a log takes seconds, and so does trying every contract on every file."""
    return not ("deviation" in verdict or contract == "any" or files.startswith(("takeover/h7", "takeover/logs/h7")))


def cases(rows, quick):
    return [
        pytest.param(*row[:4], id=f"{row[0]} {row[1]}", marks=() if quick(*row[:3]) else pytest.mark.slow)
        for row in rows
    ]


def assert_as_expected(result, verdict, breaks):
    assert result.verdict in verdict.split("|"), result.summary
    assert result.verdict != "violation" or breaks in ("-", *result.breaks)


@pytest.mark.parametrize(("files", "contract", "verdict", "breaks"), cases(ROWS, is_quick))
def test_every_row(rig, files, contract, verdict, breaks):
    assert_as_expected(judged(recorded(rig, files), contract), verdict, breaks)


RESULT_ROWS = [row for row in ROWS if row[0].startswith("takeover/") and row[0].endswith("-result.json")] or ROWS


@pytest.mark.parametrize(
    ("files", "contract", "verdict", "breaks"),
    cases(RESULT_ROWS, lambda files, *rest: "/h9-" in files and is_quick(files, *rest)),
)
def test_no_name_label_or_id_reaches_the_verdict(rig, files, contract, verdict, breaks):
    result = result_file(rig, files.removeprefix("takeover/").removesuffix("-result.json"))
    bare = text_of({key: value for key, value in result.items() if key not in ("label", "mode", "fault")})
    assert result["after"]["harnessBoot"][:8] not in with_new_ids(bare)
    assert_as_expected(judged(written(with_new_ids(bare)), contract), verdict, breaks)


def test_a_wedge_shows_the_loop_that_the_log_repeats(rig):
    result = judged(recorded(rig, "takeover/h8-inflight-db-cancel-result.json"), "reported")
    wedge = next(breach.wedge for breach in result.breaches if breach.property == "cancel-settles")
    assert "runtime_session_not_found" in {arrow.code for beat in wedge.beats[wedge.loop :] for arrow in beat.arrows}
    assert any("has not adopted" in guard.text for guard in wedge.guards)
    assert result.timelines[0].scenario == "cancel+owner-death:in-flight"
    assert [storm.count for storm in result.storms] == [6]
    assert "cancel-settles" in result.exercised and "no-replay-of-uncertain-work" not in result.exercised


def test_a_restart_is_named_as_the_way_out_of_the_write_latch(rig):
    result = judged(recorded(rig, "takeover/h9-inflight-db-cancel-terminal-write-fail-result.json"), "landed")
    assert (result.assumed, result.timelines[0].scenario) == ((), "cancel+owner-death:in-flight+store-write:terminal")
    assert result.breaches[0].wedge.way_out.kind == "restart"


@pytest.mark.parametrize(
    ("files", "contract", "who"),
    [("lease/s6-base.log", "landed", "operator"), ("lease/s27-worker-kill-r9.log", "landed-trusted", "reboot")],
)
def test_blocked_names_what_frees_the_lease(rig, files, contract, who):
    assert who in judged(recorded(rig, files), contract).summary


@pytest.mark.parametrize(
    ("files", "contract", "rule"),
    [
        ("takeover/h8-inflight-db-cancel-result.json", "landed", "passive_load_acquires=false"),
        ("takeover/h9C1-inflight-db-cancel-release-fail-result.json", "landed", "owed_release_retry=timer"),
        pytest.param("lease/s6-base.log", "reported", "open_pipe_label=producer_lost", marks=pytest.mark.slow),
        pytest.param("taps/core-head-1-broker-tap.jsonl", "landed", "busy_turn_waits=true", marks=pytest.mark.slow),
        pytest.param(
            "taps/e7-broker-tap-excerpt.jsonl", "2026-10", "release_after_refused_acquire=false", marks=pytest.mark.slow
        ),
    ],
)
def test_a_deviation_names_the_rule_that_would_explain_it(rig, files, contract, rule):
    assert rule in judged(recorded(rig, files), contract).explained_by
    assert judged(recorded(rig, files), contract, rule).verdict != "deviation"


def test_under_any_contract_those_that_explain_the_run_are_named(rig):
    shipped = judged(recorded(rig, "takeover/h9-inflight-db-cancel-result.json")).contracts
    assert "landed" in shipped and not {"reported", "candidate", "recommended"} & set(shipped)
    near = judged(recorded(rig, "takeover/h9C1-inflight-db-cancel-release-fail-result.json")).contracts
    assert "landed with owed_release_retry=timer" in near and all(" with " in name for name in near)
