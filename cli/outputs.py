"""Writes the files that go with a verdict, and says on standard error what became of them."""

from pathlib import Path
from typing import Any

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli.streams import complain, note_loss


def write_report(path: Path, text: str) -> bool:
    """A report that cannot be written costs the exit status, and not the other reports."""
    from quiesce.api.outputs import write_file

    try:
        write_file(path, text)
    except QuiesceError as error:
        complain(str(error))
        note_loss()
        return False
    return True


def save_baseline(path: Path, text: str, count: int, shortfall: str) -> None:
    """Part of a baseline would replace a whole one."""
    if shortfall:
        complain(f"{path} was not written: {shortfall}")
    elif write_report(path, text):
        complain(f"saved {count} failure{'s' * (count != 1)}; to pass on them, give --baseline {path}")


def printing(flag: str, package: str, file: str, help_: str) -> Any:
    """An option that prints one of the package's files, and ends the command."""

    def print_file(asked: bool) -> None:
        if asked:
            from importlib.resources import files

            print(files(package).joinpath(file).read_text(encoding="utf-8"), end="")
            raise typer.Exit

    return typer.Option(flag, callback=print_file, is_eager=True, help=help_)
