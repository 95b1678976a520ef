"""Runs Spin on an exported problem. Spin exits 0 whatever it finds, so its text is all there is."""

import re
import subprocess
from typing import NamedTuple

from support import program

from quiesce.checker.compiled.promela import to_promela


class Found(NamedTuple):
    states: int
    failed: set[str]
    """The assertions, by property name."""
    cycle: bool


def run_file(folder, *, live=False):
    spin, compiler = program("spin", "apt-get install spin"), program("gcc", "apt-get install gcc")
    commands = (
        [spin, "-a", "model.pml"],
        [compiler, "-O0", "-w", "-DNOREDUCE", "-DMEMLIM=3000", *([] if live else ["-DSAFETY"]), "-o", "pan", "pan.c"],
        ["./pan", "-a" if live else "-c0", "-n", "-m200000", "-w20"],
    )
    for command in commands:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0 and "rror:" not in done.stdout + done.stderr, (done.stdout + done.stderr)[-2000:]
    text = done.stdout
    cycle = "acceptance cycle (at depth" in text
    failed = {name.removesuffix("_holds").replace("_", "-") for name in re.findall(r"assertion violated (\S+)", text)}
    assert "too small" not in text and "invalid end state (at" not in text, text[-2000:]
    assert cycle or failed or "Search not completed" not in text, text[-2000:]
    return Found(int(float(re.search(r"(\S+) states, stored", text)[1])), failed, cycle)


def run(problem, properties, folder):
    (folder / "model.pml").write_text(to_promela(problem, properties))
    return run_file(folder, live=any(map(problem.model.is_liveness, properties)))
