"""Keeps docs/findings.md true: each command shows what the page says, and each fix removes that."""

import re
import shlex

import pytest
from api.running import run
from protocol.asking import CATALOG, contract, scope
from support import ROOT

from quiesce.checker.explore.checking import check

PAGE = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
SECTIONS = {section.partition("\n")[0]: section for section in PAGE.split("\n## ")[1:]}
FINDINGS = [title for title in SECTIONS if title[0].isdigit()]
NO_RELEASE = "no-release-without-quiescence"


def commands(section):
    """Each with the words that its comment promises."""
    return [(shlex.split(line), words) for line, words in re.findall(r"(?m)^quiesce (.*?)  # (.*)$", section)]


def failures_saying(words, *arguments):
    done = run(*arguments, "--json")
    assert done.status in (0, 1), done.err
    failures = (failure for each in done.json["properties"].values() for failure in each["failures"])
    return [failure for failure in failures if words in failure["story"]["summary"]]


def without_show(arguments):
    return arguments[: arguments.index("--show")] if "--show" in arguments else arguments


@pytest.mark.slow
@pytest.mark.parametrize("title", FINDINGS)
def test_a_finding_shows_and_its_fix_removes_it(title):
    section = SECTIONS[title]
    ((arguments, words),) = commands(section)
    told = run(*arguments)
    story = next(part for part in re.split(r"\n(?=[\w-]+/\w+: )", told.out) if "\n    1  " in part)
    assert told.status == 1 and words in " ".join(story.split()) and "Rig:" in story

    smallest = re.search(r"Smallest: `(.*?)`", section)[1]
    found = failures_saying(words, *without_show(arguments))
    assert smallest in [scenario["name"] for failure in found for scenario in failure["scenarios"]]

    fix = re.findall(r"`(\w+=\w+)`", re.search(r"- Fix: .*", section)[0])
    assert fix and not failures_saying(words, *without_show(arguments), *(f"--set={each}" for each in fix))


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "words"), commands(SECTIONS["Four suspicions"]))
def test_a_suspicion_is_true_only_with_its_settings(arguments, words):
    assert failures_saying(words, *arguments)
    for at in (at for at, word in enumerate(arguments) if word == "--set"):
        assert not failures_saying(words, *arguments[:at], *arguments[at + 2 :])


def test_a_journaled_capture_keeps_the_lease():
    blocked = scope("background", only=["owner-death:in-flight-settled"], background=False, closing=False)
    (result,) = check(CATALOG, contract("2026-11"), [blocked], [NO_RELEASE], every_failure=True).properties
    stories = [failure.story for failure in result.failures]
    assert stories and not any(beat.step == "turn_resolves" for story in stories for beat in story.beats)


@pytest.mark.slow
def test_the_page_accounts_for_every_property_that_fails():
    named = set(re.findall(r"(?m)^quiesce check .*--property ([\w-]+)", PAGE))
    told_in_words = {"turn-ends", "lease-returns", "close-completes", "workspaces-independent"}
    told_in_words |= {"row-ends-as-journal", "cancel-reaches-tool", "no-writer-outlives-lease"}
    result = check(CATALOG, contract("2026-11"), CATALOG.scopes())
    assert result.complete
    assert {each.name for each in result.properties if each.verdict != "holds"} == named | told_in_words
