"""The `quiesce` command. Each subcommand's module imports what is heavy only when it runs."""

import atexit
import gc
import importlib
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from quiesce.checker.errors import QuiesceError
from quiesce.cli.options import Exit
from quiesce.cli.streams import complain, guarded_streams

COMMANDS = (
    "check",
    "prove",
    "conform",
    "diff",
    "repair",
    "ask",
    "why",
    "gaps",
    "report",
    "rules",
    "serve",
    "fixtures",
    "export",
    "record",
    "init",
)

YOUNG_OBJECTS = 100_000

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Exit status: 0 good; 1 a violation or deviation; 2 wrong usage, or failed input or output; 3 inconclusive.",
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


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would keep only the last of a repeated option, and take an empty path for the working folder."""
        values, _, order = self.make_parser(ctx).parse_args(list(args))
        for parameter in order:
            is_option, value = parameter.param_type_name == "option", values.get(parameter.name or "")
            name = parameter.opts[0] if is_option else (parameter.metavar or "an argument").strip("[].")
            if isinstance(value, str) and order.count(parameter) > 1:
                raise QuiesceError(f"{name} is given twice, and takes one value")
            if "" in (value if isinstance(value, list | tuple) else [value]):
                raise QuiesceError(f"{name} is empty, perhaps from an unset variable; give a value, or leave it out")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Some versions of typer exit 1 on Ctrl-C."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise typer.Exit(Exit.INTERRUPTED) from None


for _name in COMMANDS:
    app.command(_name, cls=_Command)(getattr(importlib.import_module(f"quiesce.cli.{_name}"), _name))


def _spare_the_collector() -> None:
    """Nearly all that a command builds lives until it exits, and the collector would walk it again and again."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)


def main() -> None:
    """Exit 1 is for verdicts alone, so nothing else may end the process with it."""
    _spare_the_collector()
    with guarded_streams() as lost:
        status: object = Exit.USAGE
        try:
            app(prog_name="quiesce")
        except SystemExit as ended:
            status = ended.code
        except QuiesceError as error:
            complain(str(error))
        except OSError as error:
            complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except MemoryError:
            complain("memory ran out")
        except Exception:
            traceback.print_exc()
            complain("there is no verdict, because of a defect in the checker or the model")
        raise SystemExit(Exit.USAGE if lost() else status)


if __name__ == "__main__":
    main()
