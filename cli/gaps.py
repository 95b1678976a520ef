"""`quiesce gaps`."""

from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.conform import JobsOption, MappingOption, PathsArgument, complain_of
from quiesce.cli.options import Exit
from quiesce.cli.searching import NoReduceOption


def gaps(
    paths: PathsArgument,
    contract: Annotated[
        str | None, typer.Option("--contract", metavar="C", help="The contract to predict for. Default: landed.")
    ] = None,
    assignments: shared.SetOption = None,
    mappings: MappingOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Name every scenario and every file.")] = False,
    no_reduce: NoReduceOption = False,
    jobs: JobsOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Which scenarios has this rig never run?"""
    from quiesce.api import coverage
    from quiesce.api.choosing import choose
    from quiesce.api.searching import search_options
    from quiesce.cli.progress import progress
    from quiesce.reports import gaps_text, text

    chosen = choose(model, contract, assignments, default_scopes=False)
    with progress() as report:
        options = search_options(model, report, reduce=not no_reduce)
        result, checked = coverage.gaps(paths, mappings or (), chosen, model, options, jobs)
    if result and as_json:
        print(gaps_text.gaps_json(result, checked))
    elif result:
        text.show(gaps_text.gaps_lines(result, checked, verbose))
    complain_of(checked)
    raise typer.Exit(
        Exit.USAGE if checked.errors or not result else Exit.INCONCLUSIVE if result.shortfall else Exit.GOOD
    )
