"""A failure keeps its id, and `--show` tells it from the last search."""

import re

import pytest
from api.running import run
from extensions.writing import extension
from support import quiesce

from quiesce.api import cache
from quiesce.checker.design import comparing
from quiesce.checker.explore import checking

CHECK = "check", "reported", "--scope", "parked-cancel"
DIFF = "diff", "reported", "landed", "--scope", "parked-cancel"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "quiesce"


@pytest.fixture
def searches(monkeypatch):
    made = []
    for module in (checking, comparing):
        real = module.examine
        monkeypatch.setattr(module, "examine", lambda *a, real=real, **k: made.append(a) or real(*a, **k))
    return made


def ids(*arguments):
    failures = run(*arguments, "--json").json["properties"]["lease-returns"]["failures"]
    return {failure["cause"]: failure["id"] for failure in failures}


def test_an_id_is_the_same_with_other_scopes_faults_properties_and_rules():
    plain = ids(*CHECK)
    for more in (("--fault", "lost-reply:load"), ("--property", "lease-returns"), ("--set", "turn_deadline=true")):
        assert plain.items() <= ids(*CHECK, *more).items()
    larger = ids("check", "reported", "--scope", "clean-up")
    assert plain.items() & larger.items() and list(larger)[0] != list(plain)[0]
    letters = {each["id"].partition("/")[2] for each in run(*DIFF, "--json").json["differences"]}
    assert {name.partition("/")[2] for name in plain.values()} <= letters


@pytest.mark.parametrize("command", [CHECK, DIFF])
def test_the_hint_tells_a_story_with_no_search(searches, command):
    first = run(*command)
    made, hint = len(searches), re.search(r"Tell any.*: quiesce (.*)", first.out)[1].split()
    told = run(*hint)
    assert (told.status, len(searches)) == (first.status, made) and f"{hint[-1]}: The Turn stays" in told.out
    assert "There is no" in run(*hint[:-1], hint[-1][:-1] + "a").out and len(searches) == made
    run(*command)
    assert len(searches) == 2 * made


def test_a_place_in_the_list_still_names_a_failure():
    second = run(*CHECK, "--json").json["properties"]["cancel-settles"]["failures"][1]["id"]
    assert run(*CHECK, "--show", "cancel-settles/2").out == run(*CHECK, "--show", second).out
    second = run(*DIFF, "--json").json["differences"][1]["id"]
    assert f"{second}: " in run(*DIFF, "--show", "fixed/2").out


@pytest.mark.slow
def test_another_process_finds_what_was_kept(folder):
    quiesce(*CHECK)
    (kept,) = folder.iterdir()
    written = kept.stat().st_mtime_ns
    assert "Then, for ever" in quiesce(*CHECK, "--show", "cancel-settles/1").stdout
    assert [each.stat().st_mtime_ns for each in folder.iterdir()] == [written]


def test_an_edited_contract_is_searched_again(tmp_path):
    file = tmp_path / "mine.toml"
    for base, status in (("reported", 1), ("landed", 0)):
        file.write_text(f'extends = "{base}"')
        assert run("check", file, "--scope", "parked-cancel", "--show", "all").status == status


@pytest.mark.slow
def test_so_is_an_extension_whose_import_has_changed(tmp_path, monkeypatch):
    code = """
        from elsewhere import BAD

        @always(Property("mine", "The Turn is never so."))
        def never_so(t: Turn) -> Claim:
            return Claim(True, t.status is not BAD)
        """
    model = extension(tmp_path, code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for status, expected in (("FAILED", 0), ("CANCELLED", 1)):
        (tmp_path / "elsewhere.py").write_text(f"from quiesce.model.values import *\nBAD = TurnStatus.{status}\n")
        assert quiesce("check", "--model", model, "--scope", "parked-cancel", "--show", "all").returncode == expected


def test_a_search_that_was_cut_short_does_not_stand_for_a_whole_one():
    assert run(*CHECK, "--max-states", 5).status == 3
    assert run(*CHECK, "--show", "all").status == 1


def test_a_damaged_or_unwritable_cache_costs_only_a_search(folder, monkeypatch):
    whole = run(*CHECK, "--show", "all")
    (kept,) = folder.iterdir()
    kept.write_bytes(kept.read_bytes()[:100])
    assert run(*CHECK, "--show", "all").out == whole.out
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))
    assert run(*CHECK, "--show", "all")[:2] == whole[:2]


def test_the_cache_keeps_only_the_newest(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_FILES", 2)
    for name in ("cancel-settles", "turn-ends", "lease-returns"):
        run(*CHECK, "--property", name)
    assert len(list(folder.iterdir())) == 2
