"""Helpers that several test folders share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
RIG = SHARED / "rig"
FULL = os.environ.get("FULL") == "1"


def absent(reason):
    """Skip for want of something outside the project; a full run fails instead."""
    if FULL:
        pytest.fail(reason)
    pytest.skip(reason)


def program(name, how_to_get_it):
    """The path of a program that a test needs."""
    return shutil.which(name) or absent(f"{name} is not on PATH: {how_to_get_it}")


def quiesce(*arguments, **options):
    """Run the command as a user would."""
    command = [sys.executable, "-m", "quiesce.cli.main", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **{"timeout": 900, **options})
