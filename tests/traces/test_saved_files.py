"""Files as people and CI systems save them."""

import gzip
import json
import re
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest
from traces.logs import meaning

from quiesce.traces.document import CUT
from quiesce.traces.errors import TraceError
from quiesce.traces.reading import read_file, read_paths, read_text
from traces import logs


def prefixed(prefix):
    return lambda text: "".join(f"{prefix}{line}\n" for line in text.removesuffix("\n").split("\n"))


def in_another_zone(text):
    def moved(match):
        zone = timezone(timedelta(hours=-9, minutes=-30))
        return datetime.fromisoformat(match[0]).astimezone(zone).isoformat(timespec="milliseconds")

    return re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", moved, text)


def keys_reversed(text):
    def again(value, **layout):
        return json.dumps(json.loads(value, object_pairs_hook=lambda pairs: dict(reversed(pairs))), **layout)

    if text.startswith("{\n"):
        return again(text, indent="\t")
    return re.sub(r"(?m)^\{.*\}$", lambda match: again(match[0]), text)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no final newline": lambda text: text.removesuffix("\n"),
    "colour": lambda text: "\x1b[2m" + text.replace(" ", "\x1b[0;32m ").replace("\n", "\x1b[0m\n"),
    "title": lambda text: "Nightly run, second try\n=======\n" + text,
    "compose": prefixed("rig-harness-1  | "),
    "compose with times": prefixed("\x1b[36mrig_1  |\x1b[0m 2027-01-15T08:00:00.123456789Z "),
    "compose, numbered": prefixed("13083-harness-1  | "),
    "tagged": prefixed("[harness-B] "),
    "actions": prefixed("2027-01-15T08:00:00.1234567Z "),
    "gh run view": prefixed("e2e (linux)\tRun the rig\t2027-01-15T08:00:00.1234567Z "),
    "compose in actions": prefixed("2027-01-15T08:00:00.1234567Z rig-1  | "),
    "time zone": in_another_zone,
    "key order": keys_reversed,
}


@pytest.mark.parametrize("how", SAVED)
def test_generated_logs_mean_the_same(how):
    for name, text in logs.BY_FORMAT.items():
        assert meaning(read_text(SAVED[how](text))) == meaning(read_text(text)), name
        assert len(read_text(SAVED[how](text)).unjudged) == len(read_text(text).unjudged), name


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.slow
def test_recorded_logs_mean_the_same(rig, how):
    for trace in read_paths([rig]).traces:
        with open(trace.files[0], encoding="utf-8") as file:
            saved = read_text(SAVED[how](file.read()))
        assert (meaning(saved), len(saved.unjudged)) == (meaning(trace), len(trace.unjudged)), trace.files


@pytest.mark.parametrize("name", ["harness-log", "spring-log", "compact-tap", "native", "lease-bracketed"])
def test_a_cut_last_line_is_dropped_and_noted(name):
    text = logs.BY_FORMAT[name]
    trace = read_text(text[:-12])
    assert trace.events == read_text(text[: text.rindex("\n", 0, -1) + 1]).events
    assert [(each.source.line, each.reason) for each in trace.unjudged] == [(text.count("\n"), CUT)]


def test_a_last_line_that_is_whole_but_wrong_is_an_error():
    with pytest.raises(TraceError, match=":3: this line is not valid JSON"):
        read_text(logs.COMPACT + '{"t":1,}\n')


def test_a_cut_command_is_not_read_as_another_refusal():
    trace = read_text(logs.TIMED + "00:00:09.000 maint complete: exit=1 20 ms -> REFUSED: Local Runtime id")
    assert trace.events == read_text(logs.TIMED).events and trace.unjudged[0].reason == CUT


def test_a_folder_passes_over_what_is_no_trace_and_survives_what_is_broken(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "tap.gz").write_bytes(gzip.compress(logs.COMPACT.encode()))
    (tmp_path / "a-broken.json").write_text(logs.result()[:300])
    (tmp_path / "b-broken.gz").write_bytes(gzip.compress(logs.HARNESS.encode())[:-20])
    (tmp_path / "README.md").write_text(f"# Runs\n```\n{logs.HARNESS}```\n")
    (tmp_path / "index.json").write_text('[{"file": "x", "outcome": "see beforeCrash in it"}]')
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\0\0")
    (tmp_path / "spring.log").write_text(logs.lines(logs.spring_line(0, "Started ServerApplication in 2 s")))
    reading = read_paths([tmp_path, tmp_path / "deep" / "tap.gz", tmp_path / "missing"])
    assert [trace.formats for trace in reading.traces] == [("compact-tap",)]
    assert [skip.file.rsplit("/")[-1] for skip in reading.skipped] == [
        "README.md",
        "index.json",
        "picture.png",
        "spring.log",
    ]
    assert [error.file.rsplit("/")[-1] for error in reading.errors] == ["a-broken.json", "b-broken.gz", "missing"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "empty"), (b"noise\n", "no line is in a known"), (logs.HARNESS.encode("utf-16"), "UTF-8")],
    ids=["empty", "noise", "utf-16"],
)
def test_no_trace_is_an_error_when_named_or_alone_in_a_folder(tmp_path, content, reason):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(TraceError, match=reason):
        read_file(tmp_path / "log")
    assert len(read_paths([tmp_path / "log"]).errors) == 1
    assert len(read_paths([tmp_path]).errors) == 1


def test_a_missing_file_is_named():
    with pytest.raises(TraceError, match="^absent.log: cannot be read: No such file"):
        read_file("absent.log")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(pack):
    program = "from quiesce.traces.reading import *; t, = read_paths(['-']).traces; print(t.files[0], len(t.events))"
    done = subprocess.run([sys.executable, "-c", program], input=pack(logs.HARNESS.encode()), capture_output=True)
    assert done.stdout.split() == [b"<stdin>", b"4"]


def test_the_recorded_folder(rig):
    reading = read_paths([rig])
    assert reading.errors == ()
    assert all(re.search(r"/(README\.md|expected\.tsv|index[\w-]*\.json)$", skip.file) for skip in reading.skipped)
