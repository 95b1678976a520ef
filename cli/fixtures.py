"""`quiesce fixtures`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.outputs import check_outputs, write_report

FORMAT = 1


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
    from quiesce.api import choosing
    from quiesce.checker.problem import Problem, Scope

    catalog = choosing.catalog_of(model)
    chosen, source = choosing.chosen_contract(catalog, contract, assignments), catalog.module("fixtures")
    check_outputs([output], [catalog])
    scope = Scope("fixtures", {sort: source.SIZES.get(sort, 1) for sort in catalog.model.sorts})
    derived = source.fixtures(Problem(catalog.model, chosen, scope))
    text = json.dumps({"format": FORMAT, "contract": chosen.name, "changes": chosen.changes, **derived}, indent=1)
    if output:
        write_report(output, f"{text}\n")
    if as_json or not output:
        print(text)
