"""`--mapping`: a user's patterns read what no reader knows."""

import re
from pathlib import Path

import pytest
from api.running import conform, run
from support import ROOT

from quiesce.traces import mapping

MAPPINGS = Path(__file__).parent / "mappings"
LEDGER, READS = re.findall(r"```(?:text|toml)\n(.*?)```", (ROOT / "docs/logs.md").read_text(), re.DOTALL)


def mapped(folder, log, patterns, *options):
    (folder / "run.log").write_text(log)
    (folder / "map.toml").write_text(patterns, encoding="utf-8")
    return conform(folder / "run.log", "--mapping", folder / "map.toml", *options)


@pytest.mark.parametrize(
    ("log", "patterns", "pinned", "verdict"),
    [
        ("12977-s4-watch.log", "watch.toml", (), "blocked"),
        (
            "13163-c14-cold-cache-revoke.log",
            "cancel-after-restart.toml",
            (),
            "inconclusive under landed It ends with work",
        ),
        (
            "13110-s15-settle-worker-lost.log",
            "harness-killed.toml",
            ("--contract", "2026-10"),
            "violation of lease-returns",
        ),
    ],
)
@pytest.mark.slow
def test_one_off_scripts_are_read_in_under_thirty_lines(rig, log, patterns, pinned, verdict):
    log = rig.parent / "field" / "unmapped" / log
    assert conform(log).status == 2
    words = conform(log, "--mapping", MAPPINGS / patterns, *pinned).words
    assert words.startswith(f"{log} {verdict}") and "--mapping" not in words
    assert len((MAPPINGS / patterns).read_text().splitlines()) < 30


def test_the_model_judges_what_a_mapping_reads(tmp_path):
    assert mapped(tmp_path, LEDGER, READS).status == 0
    assert mapped(tmp_path, LEDGER, "\ufeff" + READS.replace("\n", "\r\n")).status == 0
    assert mapped(tmp_path, LEDGER.rstrip(), READS).status == 0
    assert "cut short" in mapped(tmp_path, LEDGER[:-3], READS).words
    unleased = mapped(tmp_path, LEDGER.replace("acquire, got 200", "acquire, got 400"), READS)
    assert unleased.status == 1 and "does not allow line 2" in unleased.words


@pytest.mark.slow
def test_gaps_and_report_take_a_mapping(tmp_path):
    mapped(tmp_path, LEDGER, READS)
    log, given = tmp_path / "run.log", ("--mapping", tmp_path / "map.toml")
    assert (run("gaps", log).status, run("gaps", log, *given).status) == (2, 0)
    small = ("landed", "--scope", "parked-cancel", "--no-proofs", "--traces", log, *given)
    assert run("report", *small, "-o", tmp_path / "page.html").status == 0
    assert "--mapping" in (tmp_path / "page.html").read_text()
    assert run("report", *small, "-o", tmp_path / "map.toml").status == 2


@pytest.mark.parametrize("added", ["tea", "asked after e1, got 200, and then some"])
def test_what_a_mapping_leaves_unread_withholds_the_pass(tmp_path, added):
    done = mapped(tmp_path, LEDGER.replace("12:00:06", f"12:00:05 {added}\n12:00:06"), READS)
    assert done.status == 3 and "run.log:6" in done.words and "format = 1" in done.words


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("POST /runtimes:warm gave 200", "1 event"),
        ("it says turn_complete", "1 event"),
        ("row RUNNING", "1 event"),
        ("row OPERATOR_RECOVERY", "1 event"),
    ],
)
def test_the_mapping_that_a_refusal_offers_reads_its_line(tmp_path, line, read):
    (tmp_path / "run.log").write_text(f"nightly\n{line}\n")
    refusal = conform(tmp_path / "run.log").err
    assert "run.log:2" in refusal and "noise" not in refusal
    assert read in mapped(tmp_path, f"nightly\n{line}\n", "format = 1\n" + re.search("read = .*", refusal)[0]).words


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ("format = 1\nnoise = [\n  'a(b',\n]", "map.toml:3: this pattern is not valid"),
        ("format = 1\nnoise = ['(a{999}){999}']", "map.toml:2: this pattern is not valid"),
        ("format = 1\n[[read]]\nmatch = 'a'\ncal = 'GET /x'", "map.toml:4: read 1 cal: there is no such key"),
        ("format = 1\n[[read]]\nmatch = 'a'\ncall = 'GET /{id}'", "map.toml:3: the pattern has no group named id"),
        ("format = 1\n[[read]]\nmatch = 'a'\nsample = 'leese'", "map.toml:3: a sample is one of lease"),
        ("format = 1\n[[read]]\nmatch = '(?P<stat>a)'\nsample = 'binding'", "try state"),
        ("format = 1\n[[read]]\nmatch = '(?P<status>a)'", "map.toml:3: this entry captures facts and gives no event"),
        ("noise = []", "map.toml: format"),
        ("format = ", "not TOML"),
    ],
)
def test_a_bad_mapping_is_a_clear_error(tmp_path, patterns, message):
    done = mapped(tmp_path, LEDGER, patterns)
    assert done.status == 2 and message in done.err


def test_a_slow_pattern_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "SPARE_SECONDS", 0.1)
    done = mapped(tmp_path, LEDGER + "a" * 200 + "\n", READS.replace("'^coffee$'", r"'^(a|aa)+\1b'"))
    assert done.status == 2 and "run.log:7" in done.err and "map.toml:3 is too slow" in done.err
