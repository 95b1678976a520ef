"""Extensions and edited copies of the shipped model, as a user would write them."""

import shutil
import textwrap

from support import ROOT

IMPORTS = """\
from typing import Annotated
from quiesce.checker.language import *
from quiesce.model.actors import Actor
from quiesce.model.broker.sessions import *
from quiesce.model.broker.executions import status
from quiesce.model.calls import call
from quiesce.model.harness.turn import *
from quiesce.model.routes import *
from quiesce.model.rules import HARNESS, PROPOSED
from quiesce.model.state import *
from quiesce.model.values import *
"""


def extension(folder, code):
    (folder := folder / "mine").mkdir()
    (folder / "extension.toml").write_text("format = 1\n")
    (folder / "added.py").write_text(IMPORTS + textwrap.dedent(code))
    return folder


def edited_copy(folder, *replacements):
    """The whole model, with each (old, new) applied to all of its source."""
    copy = shutil.copytree(ROOT / "model", folder / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    for old, new in replacements:
        files = [file for file in copy.rglob("*.py") if old in file.read_text()]
        assert files, f"the model has no {old}"
        for file in files:
            file.write_text(file.read_text().replace(old, new))
    return copy


def scope_file(folder, text):
    (file := folder / "scope.toml").write_text('format = 1\nextends = "parked-cancel"\n' + textwrap.dedent(text))
    return file
