"""`quiesce serve`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.outputs import printing
from quiesce.cli.streams import complain

if TYPE_CHECKING:
    from quiesce.api.choosing import Chosen
    from quiesce.api.searching import Played

_NEEDS_A_FAILURE = "--scope, --fault and --property say which check a failure is from, so they need --failure"


def serve(
    contract: shared.ContractArgument = None,
    assignments: shared.SetOption = None,
    manual: Annotated[bool, typer.Option("--manual", help="A tool runs until the event worker-finishes.")] = False,
    failure: Annotated[
        str | None, typer.Option(metavar="ID", help="Start from a failure that check lists, by its id.")
    ] = None,
    names: shared.ScopeOption = None,
    faults: shared.FaultOption = None,
    properties: shared.PropertyOption = None,
    listen: shared.ListenOption = "127.0.0.1:0",
    token: Annotated[str | None, typer.Option(metavar="T", help="The bearer token. Default: a random one.")] = None,
    tenant: Annotated[str, typer.Option(metavar="ID", help="The tenantId in a reply's scope.")] = "tenant",
    workspace: Annotated[str, typer.Option(metavar="ID", help="The workspaceId in a reply's scope.")] = "workspace",
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="TRACE", help="Write the calls as a trace, for conform.")
    ] = None,
    model: shared.ModelOption = None,
    node_module: Annotated[
        bool, printing("--node-module", "quiesce.api", "quiesce-broker.mjs", "Print the module for Node tests.")
    ] = False,
    node_types: Annotated[
        bool, printing("--node-types", "quiesce.api", "quiesce-broker.d.mts", "Print its type declarations.")
    ] = False,
) -> None:
    """Serve a fake Broker from the model, for unit tests.

    Prints one line of JSON with its url, token and control. Stops on Ctrl-C or SIGTERM, or when its parent does,
    and exits 1 if the calls broke a property.
    """
    parent = os.getppid()
    from quiesce.api import serving
    from quiesce.api.choosing import choose
    from quiesce.checker.errors import QuiesceError

    if not failure and (names or faults or properties):
        raise QuiesceError(_NEEDS_A_FAILURE)
    chosen = choose(model, contract, assignments, names, faults, properties, default_scopes=bool(failure))
    found = _find(chosen, failure, model) if failure else None
    options = serving.ServeOptions(listen, token, manual, tenant, workspace, output, parent)
    broken = serving.serve(chosen, options, found, lambda about: print(json.dumps(about), flush=True))
    for each in broken:
        complain(f"{each['by']} broke {each['property']}: {each['meaning']}")
    raise typer.Exit(shared.Exit.VIOLATION if broken else shared.Exit.GOOD)


def _find(chosen: "Chosen", id_: str, model: Path | None) -> "Played":
    from quiesce.api import searching
    from quiesce.cli.progress import progress

    with progress() as report:
        return searching.failure_named(chosen, searching.search_options(model, report), id_)
