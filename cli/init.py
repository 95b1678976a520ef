"""`quiesce init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="DIR", help="Copy this model, not the shipped one.")
    ] = None,
) -> None:
    """Copy the model, to edit it and use it with --model DIR."""
    from quiesce.api import choosing
    from quiesce.reports.text import Line, show

    source = choosing.catalog_of(model).folder
    files = [path for path in sorted(source.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise QuiesceError(f"{folder}: it is there already, and is not an empty folder; nothing was copied")
        if folder.resolve().is_relative_to(source.resolve()):
            raise QuiesceError(f"{folder}: it is inside the model that would be copied")
        for path in files:
            # Not copytree, which would keep a read-only installation's permissions.
            (target := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    except OSError as error:
        raise QuiesceError(f"{folder}: cannot write: {error.strerror}") from error
    command = shlex.join(["quiesce", "check", "--scope", "parked-cancel", "--model", str(folder)])
    advice = f"Copied the model to {folder}. Start at protocol.py and rules.py. To check your copy:"
    show([Line(advice), Line(f"  {command}")])
