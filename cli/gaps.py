"""`quiesce gaps`."""

from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.conform import JobsOption, PathsArgument, complain_of
from quiesce.cli.options import Exit


def gaps(
    paths: PathsArgument,
    contract: Annotated[
        str | None, typer.Option("--contract", metavar="C", help="The contract to predict for. Default: landed.")
    ] = None,
    assignments: shared.SetOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Name every scenario and every file.")] = False,
    jobs: JobsOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Which scenarios has this rig never run?"""
    from quiesce.api import choosing
    from quiesce.api.coverage import find_gaps
    from quiesce.api.gate import Gate
    from quiesce.checker.explore.examining import Options
    from quiesce.cli.progress import progress
    from quiesce.reports import gaps_text, text

    catalog = choosing.catalog_of(model)
    chosen = choosing.chosen_contract(catalog, contract, assignments)
    with progress() as report:
        gate = Gate(choosing.ANY, model=model).judge(paths, jobs, report)
        runs = [run.result for run in gate.runs]
        result = find_gaps(catalog, chosen, runs, Options(progress=report)) if runs else None
    if result and as_json:
        print(gaps_text.gaps_json(result, gate))
    elif result:
        text.show(gaps_text.gaps_lines(result, gate, verbose))
    complain_of(gate)
    raise typer.Exit(Exit.USAGE if gate.errors or not result else Exit.INCONCLUSIVE if result.shortfall else Exit.GOOD)
