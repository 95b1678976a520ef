"""`quiesce record`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from quiesce.cli.options import ListenOption
from quiesce.cli.outputs import printing
from quiesce.cli.streams import complain


class Server(StrEnum):
    HARNESS = "harness"
    BROKER = "broker"


def record(
    server: Annotated[Server, typer.Argument(help="Which server's traffic this is.")],
    url: Annotated[str, typer.Argument(help="That server, such as http://127.0.0.1:4182.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The trace to create or append to.")],
    listen: ListenOption = "127.0.0.1:0",
    owner: Annotated[str, typer.Option(metavar="NAME", help="In a takeover, whose server it is: A, then B.")] = "",
    run: Annotated[str, typer.Option(metavar="NAME", help="Files with the same run name are judged as one.")] = "",
    mid_history: Annotated[bool, typer.Option("--mid-history", help="Turns ran before the recording began.")] = False,
    node_module: Annotated[
        bool, printing("--node-module", "quiesce.traces", "quiesce-trace.mjs", "Print the module for Node drivers.")
    ] = False,
    schema: Annotated[
        bool, printing("--schema", "quiesce.traces", "native.schema.json", "Print the trace's JSON Schema.")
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
