"""The `quiesce` command. Each subcommand's module imports what is heavy only when it runs."""

import importlib
import sys
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli.options import Exit, complain

COMMANDS = (
    "check",
    "prove",
    "conform",
    "diff",
    "repair",
    "gaps",
    "report",
    "rules",
    "fixtures",
    "export",
    "record",
    "init",
)

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Exit status: 0 good; 1 a violation or deviation; 2 wrong usage or unreadable input; 3 inconclusive.",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"quiesce {version('quiesce')}")
        raise typer.Exit


@app.callback()
def quiesce(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Check the managed-agent protocol, and hold real logs against it."""


for _name in COMMANDS:
    app.command(_name)(getattr(importlib.import_module(f"quiesce.cli.{_name}"), _name))


def main() -> None:
    try:
        app(prog_name="quiesce")
    except QuiesceError as error:
        complain(str(error))
        sys.exit(Exit.USAGE)


if __name__ == "__main__":
    main()
