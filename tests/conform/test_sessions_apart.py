"""Sessions that share a Workspace are searched apart. That must change no verdict."""

import random

import pytest
from conform.generated import FORMATS, records, without_one
from conform.runs import judged, written

from quiesce.checker.conform import independence


def changed(found, chance):
    """One line removed, repeated, moved or answered otherwise."""
    at, how = chance.randrange(len(found)), chance.randrange(4)
    record, rest = found[at], found[:at] + found[at + 1 :]
    if how == 1:
        rest[at:at] = [record, record]
    elif how == 2:
        rest.insert(max(0, at + chance.choice((-6, -2, 2, 6))), record)
    elif how == 3:
        busy = chance.choice([each for each in found if "code" in each] or [record])
        at = found.index(busy)
        rest = [*found[:at], {k: v for k, v in busy.items() if k != "code"} | {"status": 200}, *found[at + 1 :]]
    return [each | {"start": 10 * at, "end": 10 * at + 5} for at, each in enumerate(rest)]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 40))])
def test_the_verdict_is_that_of_one_search_of_all_sessions(monkeypatch, seed):
    chance = random.Random(seed)
    write = FORMATS[chance.choice(("native", "paired"))]
    run = written(write(changed(records(turns=1, sessions=2, seed=seed), chance)))
    stated = {"workspaces": "one", "started": "on-time", "clock_offset": 0}
    monkeypatch.setattr(independence, "FEW", 0)
    apart = judged(run, "2026-10", **stated)
    monkeypatch.setattr(independence, "_first_blocks", lambda *_: [None])
    together = judged(run, "2026-10", **stated)
    assert (apart.verdict, apart.breaks) == (together.verdict, together.breaks)


@pytest.mark.parametrize(
    ("sessions", "format", "route"),
    [
        (8, "native", ":start"),
        *(
            pytest.param(sessions, format, route, marks=pytest.mark.slow)
            for sessions, format, route in [
                (8, "paired", ":acquire"),
                (8, "compact", ":start"),
                (50, "native", ":release"),
            ]
        ),
    ],
)
def test_a_missing_line_is_found_where_it_is_needed(sessions, format, route):
    text, lines = without_one(records(turns=1, sessions=sessions), route, format)
    result = judged(written(text), "2026-10")
    assert result.verdict == "deviation" and result.deviations[0].line.line in lines


@pytest.mark.slow
def test_two_holders_at_once_deviate_though_each_session_is_sound_alone():
    first, second = records(turns=1, seed=1), records(turns=1, seed=2)
    crowd = [*records(turns=3, seed=3), *first[:5], *second, *first[5:]]
    timed = [each | {"start": 10 * at, "end": 10 * at + 5} for at, each in enumerate(crowd)]
    result = judged(written(FORMATS["native"](timed)), "2026-10")
    assert result.verdict == "deviation" and "acquire" in result.deviations[0].observed


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_no_beginning_or_end_of_a_healthy_crowd_fails(format):
    found = records(turns=1, sessions=4)
    for cut in range(6, len(found) - 6, 11):
        for piece in (found[:cut], found[cut:]):
            result = judged(written(FORMATS[format](piece)), "2026-10")
            assert result.verdict in ("ok", "inconclusive"), f"cut at {cut}: {result.summary}"
