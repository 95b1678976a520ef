"""`quiesce init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="DIR", help="Start from a copy of this extension or model.")
    ] = None,
) -> None:
    """Start an extension, which adds your own routes, rules and properties to the model. Use it with --model DIR."""
    from quiesce.api.starting import start_extension
    from quiesce.reports.text import Line, show

    names = start_extension(folder, model)
    command = shlex.join(["quiesce", "check", "--scope", "parked-cancel", "--model", str(folder)])
    written = f"Copied {model} to {folder}." if model else f"Wrote {', '.join(names)} in {folder}."
    show([Line(f"{written} Every .py file there is part of the model. To check it:"), Line(f"  {command}")])
