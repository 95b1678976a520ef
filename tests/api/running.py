"""Runs the command in this process, so that the tests share the matcher's caches."""

import io
import json
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest
from support import ROOT

from quiesce.cli.main import main

SAMPLES = ROOT / "traces" / "samples"
HEALTHY, WEDGE = SAMPLES / "healthy-takeover.json", SAMPLES / "cancel-wedge.json"


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """The output, however it was wrapped."""
        return " ".join(self.out.split())


def run(*arguments, actions=False):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.object(sys, "argv", ["quiesce", *map(str, arguments)]),
        mock.patch.dict("os.environ", GITHUB_ACTIONS=str(actions).lower()),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return Done(int(ended.value.code or 0), out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def conform(*arguments, **options):
    return run("conform", *arguments, "--jobs", 1, **options)


def folder_of(tmp_path, *samples):
    (folder := tmp_path / "runs").mkdir()
    for sample in samples:
        shutil.copy(sample, folder)
    return folder
