"""Damaged and oversized input gives a trace or a `TraceError`: never a traceback, a hang or a full memory."""

import contextlib
import gzip
import io
import json
import math
import os
import subprocess
import sys

import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import RANDOMS

from quiesce.traces import limits
from quiesce.traces.errors import TraceError
from quiesce.traces.native import write_native
from quiesce.traces.reading import read_text
from quiesce.traces.runs import group_runs
from traces import logs

EXAMPLES = 1500 if os.environ.get("FULL") == "1" else 60
SPLINTERS = st.sampled_from(
    [*'{}[]",:\\\t\n\0 -#|9٣²', "9" * 5000, "null", "1e999", "NaN", "\\ud83d", "[" * 99, "\x1b["]
)
NUMBERS = st.sampled_from([0, -1, 2**53, 10**400, -0.0, 5e-324, 1e308, math.inf, -math.inf, math.nan]) | RANDOMS.map(
    lambda random: random.choice([1, -1, 0.37]) * random.getrandbits(random.randrange(1, 70))
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | strategies.text(8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strategies.text(4), inner, max_size=2),
    max_leaves=4,
)
OTHERS = [read_text(logs.BY_FORMAT[name], name) for name in ("rig-result", "harness-log", "lease-timed")]


def survive(text):
    with contextlib.suppress(TraceError):
        trace = read_text(text)
        numbers = range(1, text.count("\n") + text.count("\r") + 2)
        assert all(event.source.line in numbers for event in trace.events)
        assert all(type(value) is str for event in trace.events for value in event.facts.values())
        for run in group_runs([trace, *OTHERS]):
            write_native(run, io.StringIO())


@pytest.mark.parametrize("name", logs.BY_FORMAT)
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_damaged_text(name, data):
    text = logs.BY_FORMAT[name]
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(RANDOMS).randint(0, len(text))
        removed = data.draw(st.sampled_from([0, 1, 2, 9, 60, 5000]))
        text = text[:start] + data.draw(SPLINTERS | strategies.text(5)) + text[start + removed :]
    survive(text)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("name", ["rig-result", "compact-tap", "paired-tap", "native"])
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_json_values_of_the_wrong_type(name, data):
    text = logs.BY_FORMAT[name]
    records = [json.loads(text)] if name == "rig-result" else [json.loads(line) for line in text.splitlines()]
    holder, key = data.draw(RANDOMS).choice([place for record in records for place in places(record)])
    holder[key] = data.draw(JSON_VALUES)
    survive(logs.lines(*records))


def read_under_caps(file, seconds=20):
    program = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600 * 2**20, 600 * 2**20))
resource.setrlimit(resource.RLIMIT_CPU, ({seconds}, {seconds}))
from quiesce.traces.reading import read_paths
print(*read_paths([sys.argv[1]]).errors)
"""
    done = subprocess.run([sys.executable, "-c", program, file], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-500:]
    return done.stdout


@pytest.mark.parametrize(
    ("mebibyte", "reason"),
    [
        (b"x" * 2**20, ":1: the line is longer than the limit of 8 MiB"),
        (b"\n" * 2**20, "more lines than the limit of 2,000,000"),
        ((b"x" * 1023 + b"\n") * 1024, "larger than the limit of 256 MiB"),
    ],
    ids=["line", "lines", "size"],
)
@pytest.mark.slow
def test_a_gzip_bomb_is_refused(tmp_path, mebibyte, reason):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(mebibyte) * 4096)
    assert reason in read_under_caps(tmp_path / "bomb.gz")


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "huge").write_text(logs.COMPACT * 10)
    os.truncate(tmp_path / "huge", limits.MAX_FILE_BYTES + 1)
    assert "larger than the limit" in read_under_caps(tmp_path / "huge")


@pytest.mark.parametrize("head", ["", '{"beforeCrash":\n', logs.COMPACT + '{"t":', logs.NATIVE + '{"facts":'], ids=len)
def test_deep_nesting_is_refused(tmp_path, head):
    (tmp_path / "deep").write_text(head + "[" * 1_000_000 + "\n")
    assert f"nested more than {limits.MAX_NESTING} deep" in read_under_caps(tmp_path / "deep")


@pytest.mark.slow
@pytest.mark.parametrize("name", logs.BY_FORMAT)
def test_long_repetitive_lines_take_linear_time(tmp_path, name):
    starts = [
        "",
        "01:00:00.000 ",
        "[x] ",
        "[sql bindings] ",
        "[ws] shell: create 200 ",
        f"{logs.iso(0)} [INFO] [DAEMON] ",
    ]
    fillers = [" ", "a", "a ", "A", '"', "\\", "admit=202 {", "holder a ", "maint ", "route=A ", "ws-a ", logs.HELD]
    long_lines = (start + filler * (100_000 // len(filler)) for start in starts for filler in fillers)
    (tmp_path / "log").write_text(logs.BY_FORMAT[name] + logs.lines(*long_lines))
    assert "Traceback" not in read_under_caps(tmp_path / "log", seconds=30)
