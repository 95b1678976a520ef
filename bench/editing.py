"""The loop of someone who changes the model: edit a step, then check the smallest scope."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import finish, quiesce, report

ROOT = Path(__file__).resolve().parent.parent
RUNS = 5


def after_edits(model: Path, file: str, guard: str) -> float:
    """The fastest run, each after a change to a step that no run has seen."""
    source, seconds = (model / file).read_text(encoding="utf-8"), []
    if guard not in source:
        raise SystemExit(f"{file} no longer has the guard that this benchmark edits")
    for number in range(RUNS):
        added = f'require(not t.wake or t.rounds < {1 + number % 2}, "edit {"+" * number}")\n    {guard}'
        (model / file).write_text(source.replace(guard, added, 1), encoding="utf-8")
        seconds.append(quiesce("check", "--scope", "parked-cancel", "--model", model).seconds)
    return min(seconds)


with TemporaryDirectory() as folder:
    whole = Path(shutil.copytree(ROOT / "model", Path(folder, "whole")))
    seconds = after_edits(whole, "harness/cancel.py", "require(t.phase is Cancel.RELEASE")
    report("edit a step of the model, then check --scope parked-cancel", seconds, "s", at_most=1)
    quiesce("init", extension := Path(folder, "extension"))
    seconds = after_edits(extension, "example.py", "require(t.blocked")
    report("edit a step of an extension, then check --scope parked-cancel", seconds, "s", at_most=1)
finish()
