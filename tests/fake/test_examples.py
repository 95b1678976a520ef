"""The examples in vitest and in JUnit 5, run as their READMEs say."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, absent, program

pytestmark = pytest.mark.slow
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "NO_COLOR": "1"}


def ran(folder, *command):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def copy_of(name, tmp_path):
    return shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=shutil.ignore_patterns("node_modules"))


def test_vitest(tmp_path):
    npm, folder = program("npm", "install Node 18 or later, with npm"), copy_of("vitest", tmp_path)
    ran(folder, npm, "install", "--no-audit", "--no-fund")
    assert "Tests 6 passed (6)" in ran(folder, npm, "test")


def test_junit(tmp_path):
    program("javac", "install a JDK, 17 or later")
    if "JUNIT" not in os.environ and not Path("/usr/share/java/junit-jupiter-api.jar").exists():
        absent("JUnit 5 is not installed: install Debian's junit5, or set JUNIT to its class path")
    assert "2 tests successful" in ran(copy_of("junit", tmp_path), "./run.sh")


def test_every_method_of_the_node_module_is_declared_and_works(tmp_path):
    for flag, file in (("--node-module", "quiesce-broker.mjs"), ("--node-types", "quiesce-broker.d.mts")):
        (tmp_path / file).write_text(subprocess.check_output(["quiesce", "serve", flag], env=ENVIRONMENT, text=True))
    shutil.copy(Path(__file__).with_name("module.mjs"), tmp_path)
    assert ran(tmp_path, program("node", "install Node 18 or later"), "module.mjs") == "done"
