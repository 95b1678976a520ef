"""`quiesce fixtures`."""

from pathlib import Path
from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.outputs import write_report


def fixtures(
    contract: shared.ContractArgument = None,
    assignments: shared.SetOption = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Default: standard output.")
    ] = None,
    model: shared.ModelOption = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Call sequences with the Broker's expected answers, as JSON, for unit tests."""
    from quiesce.api.choosing import choose
    from quiesce.api.fixtures import fixtures_json

    text = fixtures_json(choose(model, contract, assignments, default_scopes=False), output)
    if output:
        write_report(output, f"{text}\n")
    if as_json or not output:
        print(text)
