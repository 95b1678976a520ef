"""The files that a command writes. They are checked before any work, so that none replaces an input or another."""

import os
from collections.abc import Iterable
from pathlib import Path

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError


def check_outputs(
    outputs: Iterable[Path | None], catalogs: Iterable[Catalog], inputs: Iterable[str | Path | None] = ()
) -> None:
    """Call it once the contracts and scopes have been read. An input may be absent."""
    if not (named := list(filter(None, outputs))):
        return
    read = {_identity(path) for path in filter(None, inputs)}
    for catalog in catalogs:
        read.update(map(_identity, (*catalog.opened, *catalog.files())))
    written: set[object] = set()
    for output in named:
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


def _is_step_summary(path: Path) -> bool:
    """GitHub's file holds what the step has already written."""
    return bool(summary := os.environ.get("GITHUB_STEP_SUMMARY", "")) and _identity(summary) == _identity(path)


def _identity(path: str | Path) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino
