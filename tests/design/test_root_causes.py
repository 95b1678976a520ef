"""Failures are grouped by the rule that removes them, and told within 80 lines."""

import re
from dataclasses import replace

import pytest
from api.running import run
from extensions.writing import extension, scope_file
from protocol.asking import CATALOG, contract, scope
from support import ROOT

from quiesce.checker.explore.checking import check
from quiesce.checker.results.check import RootCause
from quiesce.reports.check_text import check_lines
from quiesce.reports.text import render

PROMISES = ["no-release-without-quiescence", "no-replay-of-uncertain-work", "cancel-settles"]


@pytest.fixture(scope="module")
def crowded():
    return check(CATALOG, contract("landed"), [scope("resuming"), scope("clean-up"), scope("unknown-outcome")])


def test_the_reported_wedges_have_the_fix_that_landed():
    result = check(CATALOG, contract("reported"), [scope("parked-cancel")])
    ((cause),) = result.root_causes
    assert cause.fix == ("passive_load_acquires=true",) and len(cause.failures) == 3
    assert cause.properties == ("cancel-settles", "turn-ends", "lease-returns")


def test_each_failure_has_one_root_cause_and_the_cheapest_leads(crowded):
    listed = [name for cause in crowded.root_causes for name in cause.failures]
    assert sorted(listed) == sorted(name for name, failure in crowded.failures.items() if not failure.same_as)
    assert len(crowded.root_causes) * 3 < len(listed)
    for cause in crowded.root_causes:
        faults = [len(crowded.failures[name].scenarios[0].faults) for name in cause.failures]
        assert faults[0] == min(faults)
    promised = [not set(PROMISES).isdisjoint(cause.properties) for cause in crowded.root_causes]
    assert promised == sorted(promised, reverse=True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "where"), [("landed", "resuming"), ("latest", "clean-up"), ("latest", "resuming")])
def test_a_search_under_each_fix_no_longer_finds_its_cheapest_failure_in_that_scenario(name, where):
    before = check(CATALOG, contract(name), [scope(where)])
    assert len(before.root_causes) > 1
    for cause in before.root_causes:
        first = before.failures[cause.failures[0]]
        left = check(CATALOG, contract(" ".join((name, *cause.fix))), [scope(where)]).failures.get(first.id)
        assert cause.fix and not (left and first.scenarios[0] in left.scenarios), cause


def test_a_harmful_shortcut_is_undone_and_never_offered():
    result = check(CATALOG, contract("recommended release_on_restart=true"), [scope("parked-cancel")])
    assert {cause.fix for cause in result.root_causes} == {("release_on_restart=false",)}


def test_a_diff_blames_the_rule_that_it_changes():
    arguments = "diff", "landed", "candidate", "--scope", "parked-cancel", "--fault", "lost-request:status"
    done = run(*arguments)
    assert "Fix: failed_load_releases=never" in done.out and done.out.count("Then, for ever:") == 1
    assert re.findall(r"(?m)^  ([a-z-]+) +holds", done.out)[:3] == PROMISES
    assert "By: passive_load_acquires=true" in run("diff", "reported", "landed", "--scope", "parked-cancel").out


def test_a_model_with_no_recommended_contract_looks_in_its_others():
    done = run("check", "plain", "--model", ROOT / "tests" / "toy", "--json")
    assert [cause["fix"] for cause in done.json["root_causes"]] == [["reaps=true"]]


@pytest.mark.slow
def test_an_extensions_rule_is_a_fix_and_with_none_that_is_said(tmp_path):
    code = """
        class Mine(Settings):
            polite: bool = rule(False, HARNESS, PROPOSED, "It never forgets the lease.")

        mine = Mine()

        @step(Actor.HARNESS, Fair.NO)
        def drops_lease(t: Turn) -> None:
            require({} t.status is TurnStatus.ACCEPTED and t.session.boot is Boot.NONE, "it has begun")
            t.cancel_refused = True
        """
    for at, (guard, fix) in enumerate((("not mine.polite and", "polite=true"), ("", "none found among the rules"))):
        (folder := tmp_path / str(at)).mkdir()
        model, where = extension(folder, code.format(guard)), scope_file(folder, "faults = []")
        assert f"Fix: {fix}" in run("check", "--model", model, "--scope", where).out


@pytest.mark.parametrize("width", [120, 80])
def test_a_check_fits_and_cuts_no_sentence(crowded, width):
    lines = list(render(check_lines(crowded, width=width), width))
    words = " ".join(" ".join(lines).split())
    assert len(lines) <= 80 and "..." not in words and words.count("When:") == 1
    assert [line.split()[0] for line in lines[lines.index("") + 1 :][:3]] == PROMISES
    for cause in crowded.root_causes:
        first = crowded.failures[cause.failures[0]]
        assert re.search(rf"{len(cause.failures)} failures?; [^(]*{re.escape(first.scenarios[0].name)}", words)
        assert f"({first.id})" in words and cause.fix[0] in words


def test_root_causes_that_do_not_fit_are_counted_and_verbose_lists_every_failure(crowded):
    each = replace(crowded, root_causes=tuple(RootCause((name,), ()) for name in crowded.failures))
    lines = list(render(check_lines(each)))
    listed = sum(bool(re.match(r" ?\d+\. ", line)) for line in lines)
    assert (
        len(lines) <= 80 and f"{len(each.root_causes) - listed} more root causes did not fit: add --verbose." in lines
    )
    verbose = " ".join(render(check_lines(crowded, verbose=True)))
    assert all(name in verbose for cause in crowded.root_causes for name in cause.failures)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [("check",), ("diff", "guarded", "landed")])
def test_a_plain_command_fits_in_80_lines(arguments):
    done = run(*arguments)
    assert done.status == 1 and len(done.out.splitlines()) <= 80 and done.out.count("When:") == 1
    assert "did not fit" not in done.out.partition("Still broken:")[0]


@pytest.mark.slow
def test_abandoned_and_unknown_read_differently():
    told = run("check", "latest", "--scope", "dispatch", "--property", "cancel-settles", "--show", "all").words
    assert "409 runtime_broker_execution_unknown (UNKNOWN)" in told
    assert "409 runtime_broker_execution_unknown (ABANDONED, terminal: true)" in told and "-> ABANDONED" in told
