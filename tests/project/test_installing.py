"""The package runs outside the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, program


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree's files, so that a build sees neither stale output nor only old commits."""
    git, folder = program("git", "install git"), tmp_path_factory.mktemp("source") / "quiesce"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__"))
    run(git, "init", "-q", cwd=folder)
    run(git, "add", ".", cwd=folder)
    run(git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "test", cwd=folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works_alone(clone, tmp_path, source):
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, clone)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--quiet", requirement)
    outside = {"cwd": tmp_path, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}

    def quiesce(*arguments):
        return run(tmp_path / "venv/bin/quiesce", *arguments, **outside)

    checked = quiesce("check", "--scope", "parked-cancel", "--engine", "compiled", "--json", "--html", "page.html")
    assert json.loads(checked)["properties"]["cancel-settles"]["verdict"] == "holds"
    assert "cancel-settles" in (tmp_path / "page.html").read_text(encoding="utf-8")
    proved = quiesce("prove", "guarded", "--property", "no-replay-of-uncertain-work", "--json")
    assert json.loads(proved)["properties"]["no-replay-of-uncertain-work"]["verdict"] == "proved"
    (sample,) = (tmp_path / "venv").rglob("healthy-takeover.json")
    quiesce("init", "mine")
    judged = quiesce("conform", sample, "--contract", "landed", "--model", "mine", "--json")
    assert json.loads(judged)["runs"][0]["verdict"] == "ok"
    assert "export" in quiesce("record", "--node-module")
    assert "startBroker(" in quiesce("serve", "--node-module") and "startBroker(" in quiesce("serve", "--node-types")
    run(tmp_path / "venv/bin/python", "-c", "import quiesce.api.against, quiesce.api.serving", **outside)
    assert "$schema" in quiesce("record", "--schema")
