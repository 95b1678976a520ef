"""`quiesce repair`."""

from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.searching import EXITS, EngineOption, MaxMemoryOption, MaxStatesOption, NoReduceOption, in_bytes


def repair(
    contract: shared.ContractArgument = None,
    names: shared.ScopeOption = None,
    assignments: shared.SetOption = None,
    faults: shared.FaultOption = None,
    properties: Annotated[
        list[str] | None,
        typer.Option("--property", metavar="P", help="Make this hold. Repeatable. Default: all that are violated."),
    ] = None,
    max_changes: Annotated[
        int, typer.Option("--max-changes", metavar="N", min=1, max=6, help="The most rules that a repair may change.")
    ] = 3,
    engine: EngineOption = "auto",
    no_reduce: NoReduceOption = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Which sets of rule changes make it hold, with no change to spare? Exits 1 if there is none."""
    from quiesce.api import designing
    from quiesce.api.choosing import choose
    from quiesce.api.searching import search_options
    from quiesce.cli.progress import progress
    from quiesce.reports import design_json, repair_text, text

    chosen = choose(model, contract, assignments, names, faults, properties)
    with progress() as report:
        options = search_options(model, report, engine, max_states, in_bytes(max_memory), reduce=not no_reduce)
        result = designing.repair(chosen, options, max_changes)
    if as_json:
        print(design_json.repair_json(result))
    else:
        text.show(repair_text.repair_lines(result))
    raise typer.Exit(EXITS[result.outcome])
