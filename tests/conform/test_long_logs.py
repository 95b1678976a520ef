"""A log may hold any number of Turns, Sessions and Workspaces."""

import pytest
from conform.generated import compact_tap, native, records
from conform.runs import judged, written


def test_finished_turns_are_recycled():
    result = judged(written(native(records(turns=400))), "landed")
    assert (result.verdict, result.assumed) == ("ok", ())
    assert result.timelines[0].omitted > 0


@pytest.mark.parametrize(("sessions", "contract"), [(1, "landed"), (2, "2026-10")])
def test_a_tap_that_names_no_session(sessions, contract):
    assert judged(written(compact_tap(records(turns=30, sessions=sessions))), contract).verdict == "ok"


def test_concurrent_sessions_are_split_by_workspace():
    result = judged(written(native(records(turns=2, sessions=20, workspaces=10))), "2026-10")
    assert (result.verdict, len(result.timelines)) == ("ok", 10)


def test_many_sessions_wait_for_one_workspace():
    assert judged(written(native(records(turns=1, sessions=8))), "2026-10").verdict == "ok"


def test_polls_are_one_entry():
    entries = judged(written(native(records(turns=1, polls=2000))), "landed").timelines[0].entries
    assert max(entry.repeats for entry in entries) >= 1999 and len(entries) < 60


def without(found, path, *occurrences):
    lines = [at for at, record in enumerate(found) if record.get("path", "").endswith(path)]
    return [record for at, record in enumerate(found) if at not in {lines[n] for n in occurrences}]


@pytest.mark.slow
def test_deviations_far_apart_are_each_found_and_the_worst_workspace_decides():
    found = without(without(records(turns=100, sessions=2, workspaces=2), ":start", 30), ":acquire", 150)
    result = judged(written(native(found)), "landed")
    assert result.verdict == "deviation"
    lines = [deviation.line.line for deviation in result.deviations]
    assert max(lines) - min(lines) > 1000


@pytest.mark.slow
def test_faults_are_counted_for_each_turn():
    found = records(turns=60)
    streams = [at for at, record in enumerate(found) if record.get("path", "").endswith("/events")]
    for at in streams[::-10]:
        found.insert(at + 1, found[at] | {"start": found[at]["end"] + 1, "end": found[at]["end"] + 2})
    result = judged(written(native(found)), "landed")
    assert (result.verdict, result.assumed) == ("inconclusive", ("cut-stream",) * 6)
