"""`quiesce init`, and what becomes of a whole copy that the release's `init` made."""

import re
import shlex

import pytest
from api.running import HEALTHY, run
from extensions.writing import edited_copy
from support import ROOT

UPGRADE = "Carry a copied model into an extension"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("init") / "my model"
    assert run("init", folder).status == 0
    return folder


def test_init_writes_few_files_and_changes_no_verdict(started):
    assert 0 < sum(path.is_file() and path.suffix != ".pyc" for path in started.rglob("*")) <= 5
    shipped, extended = (
        run("check", "--scope", "parked-cancel", "--json", *more).json for more in ([], ["--model", started])
    )
    assert (extended["states"], extended["properties"]) == (shipped["states"], shipped["properties"])


def test_the_commands_in_its_readme_work(started, monkeypatch):
    monkeypatch.chdir(started)
    commands = re.findall("(?m)^quiesce (.*)# exit (.)", (started / "README.md").read_text())
    assert [run(*shlex.split(line)).status for line, _ in commands] == [int(status) for _, status in commands] == [1, 0]


def test_the_shipped_model_is_searched_in_a_scope_of_the_extension(started):
    against = "--base-model", "shipped", "--model", started, "--scope", "lost-release"
    done = run("diff", "landed", "landed", *against, "--set", "retry_release=true")
    assert "Fixed: lease-returns" in done.words


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "rules.py").write_text("mine")
    for target in (tmp_path, tmp_path / "rules.py", tmp_path / "rules.py" / "below", ROOT / "model" / "inside"):
        assert run("init", target).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_copy_that_imports_what_has_moved_points_to_the_upgrade_step(tmp_path):
    released = "from quiesce.checker.explore.replay import Moment\nfrom quiesce.checker.language.explaining import ("
    copy = edited_copy(tmp_path, ("from quiesce.checker.language.explaining import (", released))
    (copy / "driver.py").unlink()
    for command in (["check", "--scope", "parked-cancel"], ["conform", HEALTHY], ["fixtures"]):
        done = run(*command, "--model", copy)
        assert (done.status, UPGRADE in done.err) == (2, True), command
    assert f"## {UPGRADE}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(("text", "said"), [(None, "quiesce init"), ("format = 2", "format"), ("name = 1", "name")])
def test_a_folder_that_is_no_extension_is_refused(tmp_path, text, said):
    if text:
        (tmp_path / "extension.toml").write_text(text)
    done = run("rules", "--model", tmp_path)
    assert done.status == 2 and said in done.err
