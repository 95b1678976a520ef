"""Walks of the model, written in every log format and read back; and the samples, which are made the same way."""

from random import Random

import pytest
from api.round_trip import (
    FORMATS,
    TAKEOVER_CONTRACTS,
    broker_records,
    disagreement,
    falsified,
    judged,
    untrue,
    written,
)
from api.running import SAMPLES, WEDGE, conform
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from strategies import RANDOMS
from traces.test_saved_files import SAVED

from api import samples
from quiesce.traces.events import Format

"""Hypothesis picks the seed. Its own choices favour zeros, which would make every walk short. Seeds do not shrink."""


def holds_its_own_walk(format, random):
    walk, text = written(random, format)
    assume(text)
    result = judged(text, walk.contract)
    assert result.formats == (format,)
    assert not untrue(result, walk, format), text


def test_every_format_has_a_writer():
    assert set(FORMATS) == set(Format) - {Format.MAPPED}


@pytest.mark.parametrize("format", ["rig-result", "paired-tap", "harness-log", "lease-timed"])
@settings(phases=[Phase.generate], max_examples=2)
@given(random=RANDOMS)
def test_a_few_walks_are_no_deviation(format, random):
    holds_its_own_walk(format, random)


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
@settings(phases=[Phase.generate], max_examples=15)
@given(random=RANDOMS)
def test_no_walk_is_a_deviation_in_any_format(format, random):
    holds_its_own_walk(format, random)


@pytest.mark.slow
def test_with_one_fact_falsified_the_checker_agrees_with_brute_force():
    caught = []

    @settings(phases=[Phase.generate], max_examples=25)
    @given(random=RANDOMS, contract=st.sampled_from(TAKEOVER_CONTRACTS))
    def agree(random, contract):
        true = broker_records(random, contract)
        assume(false := falsified(random, true))
        for records in (true, false):
            verdict, difference = disagreement(records, contract)
            assert not difference, records
            caught.append(verdict == "deviation")

    agree()
    assert any(caught[1::2]) and not any(caught[::2])


def test_the_samples_are_current_and_labelled():
    generated = samples.generated()
    assert {path.name for path in SAMPLES.iterdir()} == {*generated, "README.md", "expected.tsv"}
    for name, text in generated.items():
        assert (SAMPLES / name).read_text(encoding="utf-8") == text, "run make samples"
        assert "generated-from-the-Quiesce-model" in text


WAYS = ["crlf", "bom", "blank lines", "colour", "compose", "actions", "time zone", "key order"]


@pytest.mark.parametrize("how", WAYS)
def test_how_a_sample_was_saved_changes_no_verdict(tmp_path, how):
    (saved := tmp_path / "run.json").write_text(SAVED[how](WEDGE.read_text()), encoding="utf-8", newline="")
    clean, again = (conform(path, "--contract", "reported", "--json").json["runs"][0] for path in (WEDGE, saved))
    assert again["verdict"] == "violation" and all(again[key] == clean[key] for key in ("breaks", "assumed", "events"))


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_how_a_log_of_any_format_was_saved_changes_no_verdict(format):
    walk, text = next(case for seed in range(20) if (case := written(Random(seed), format))[1])
    clean = judged(text, walk.contract)
    for how in WAYS:
        saved = judged(SAVED[how](text), walk.contract)
        assert (saved.verdict, saved.breaks, saved.assumed) == (clean.verdict, clean.breaks, clean.assumed), how


def test_a_last_line_cut_short_withholds_the_pass(tmp_path):
    (tmp_path / "run.jsonl").write_text((SAMPLES / "native-takeover.jsonl").read_text()[:-20])
    done = conform(tmp_path, "--contract", "landed")
    assert done.status == 3 and "cut short" in done.words
