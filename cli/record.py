"""`quiesce record`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from quiesce.cli.streams import complain


class Server(StrEnum):
    HARNESS = "harness"
    BROKER = "broker"


def _print_resource(name: str) -> None:
    from importlib.resources import files

    sys.stdout.write(files("quiesce.traces").joinpath(name).read_text(encoding="utf-8"))
    raise typer.Exit


def _print_node_module(asked: bool) -> None:
    if asked:
        _print_resource("quiesce-trace.mjs")


def _print_schema(asked: bool) -> None:
    if asked:
        _print_resource("native.schema.json")


def record(
    server: Annotated[Server, typer.Argument(help="Which server's traffic this is.")],
    url: Annotated[str, typer.Argument(help="That server, such as http://127.0.0.1:4182.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The trace to create or append to.")],
    listen: Annotated[
        str, typer.Option(metavar="[HOST:]PORT", help="A loopback address. Port 0 takes a free one.")
    ] = "127.0.0.1:0",
    owner: Annotated[str, typer.Option(metavar="NAME", help="In a takeover, whose server it is: A, then B.")] = "",
    run: Annotated[str, typer.Option(metavar="NAME", help="Files with the same run name are judged as one.")] = "",
    mid_history: Annotated[bool, typer.Option("--mid-history", help="Turns ran before the recording began.")] = False,
    node_module: Annotated[
        bool,
        typer.Option(
            "--node-module", callback=_print_node_module, is_eager=True, help="Print the module for Node drivers."
        ),
    ] = False,
    schema: Annotated[
        bool, typer.Option("--schema", callback=_print_schema, is_eager=True, help="Print the trace's JSON Schema.")
    ] = False,
) -> None:
    """Record Harness or Broker traffic through a loopback proxy.

    Prints the proxy's URL; point the caller at it. Stop with Ctrl-C or SIGTERM.
    Tokens, prompts and tool payloads are never written.
    """
    from quiesce.api import recording

    def ready(proxy_url: str, appending: bool) -> None:
        print(proxy_url, flush=True)
        complain(f"{'appending' if appending else 'recording'} calls to {url} in {output}")

    calls = recording.record(server.value, url, output, listen, owner, run, mid_history, ready)
    complain(f"recorded {calls} call{'' if calls == 1 else 's'} in {output}")
