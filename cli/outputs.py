"""The files that a command writes. They are checked before any work, so that none replaces an input or another."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from quiesce.checker.errors import QuiesceError
from quiesce.cli.streams import complain, note_loss

if TYPE_CHECKING:
    from quiesce.checker.baseline import Baseline
    from quiesce.checker.catalog import Catalog


def check_outputs(
    outputs: Iterable[Path | None], catalogs: Iterable[Catalog], inputs: Iterable[str | Path | None] = ()
) -> None:
    """Call it once the contracts and scopes have been read. An input may be absent."""
    read = {_identity(path) for path in filter(None, inputs)}
    for catalog in catalogs:
        own = (path for pattern in ("*.py", "*.toml") for path in catalog.folder.rglob(pattern))
        read.update(map(_identity, (*catalog.opened, *own)))
    written: set[object] = set()
    for output in filter(None, outputs):
        if os.path.isdir(output):
            raise QuiesceError(f"{output}: this is a folder; name a file")
        if os.path.exists(output) and not os.path.isfile(output):
            continue  # A device or a pipe holds nothing to lose.
        if _identity(output) in written:
            raise QuiesceError(f"{output}: two outputs have this name; give each its own")
        written.add(_identity(output))
        if _identity(output) in read:
            raise QuiesceError(f"{output}: this is an input; write the output elsewhere")
        if os.path.isfile(output) and os.path.getsize(output) and not _is_step_summary(output):
            from quiesce.traces.reading import may_hold_a_run

            # `--junit runs/*.json` hands the first log to the option.
            if may_hold_a_run(output):
                raise QuiesceError(f"{output}: this looks like a log, and would be lost; write the output elsewhere")


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a" if _is_step_summary(path) else "w", encoding="utf-8", errors="backslashreplace") as stream:
            stream.write("\n" + text if _is_step_summary(path) and stream.tell() else text)
    except OSError as error:
        raise QuiesceError(f"{path}: cannot write: {error.strerror}") from error


def write_report(path: Path, text: str) -> bool:
    """A report that cannot be written costs the exit status, and not the other reports."""
    try:
        write_file(path, text)
    except QuiesceError as error:
        complain(str(error))
        note_loss()
        return False
    return True


def save_baseline(path: Path, baseline: Baseline, shortfall: str) -> None:
    """Part of a baseline would replace a whole one."""
    if shortfall:
        complain(f"{path} was not written: {shortfall}")
    elif write_report(path, baseline.text()):
        count = len(baseline.scenarios)
        complain(f"saved {count} failure{'s' * (count != 1)}; to pass on them, give --baseline {path}")


def _is_step_summary(path: Path) -> bool:
    """GitHub's file holds what the step has already written."""
    return bool(summary := os.environ.get("GITHUB_STEP_SUMMARY", "")) and _identity(summary) == _identity(path)


def _identity(path: str | Path) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino
