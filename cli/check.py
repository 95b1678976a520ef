"""`quiesce check`."""

import shlex
from dataclasses import replace
from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.outputs import save_baseline, write_report
from quiesce.cli.searching import EXITS, EngineOption, MaxMemoryOption, MaxStatesOption, NoReduceOption, in_bytes

ShowOption = Annotated[
    list[str] | None,
    typer.Option("--show", metavar="ID", help="Tell in full, from the last search: an id, a property, or all."),
]


def check(
    contract: shared.ContractArgument = None,
    names: shared.ScopeOption = None,
    assignments: shared.SetOption = None,
    faults: shared.FaultOption = None,
    properties: shared.PropertyOption = None,
    baseline: shared.BaselineOption = None,
    write_baseline: shared.WriteBaselineOption = None,
    show: ShowOption = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="List every scope, property and failure, and tell every step.")
    ] = False,
    engine: EngineOption = "auto",
    no_symmetry: Annotated[bool, typer.Option("--no-symmetry", help="Keep states that differ only in names.")] = False,
    no_reduce: NoReduceOption = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
    html: shared.HtmlOption = None,
) -> None:
    """Does a contract hold in every scope? If not: the root causes, their fixes, and a story."""
    from quiesce.api import searching
    from quiesce.api.choosing import choose
    from quiesce.cli.progress import progress
    from quiesce.reports import check_json, check_text, text

    chosen = choose(model, contract, assignments, names, faults, properties)
    with progress() as report:
        options = searching.search_options(
            model,
            report,
            engine,
            max_states,
            in_bytes(max_memory),
            reduce=not no_reduce,
            symmetry=not no_symmetry,
            pictures=html is not None,
        )
        result = searching.check(chosen, options, baseline, show or (), bool(write_baseline), [html, write_baseline])
    if write_baseline:
        shortfall = "" if result.complete else "the search is incomplete"
        save_baseline(write_baseline, *searching.baseline_of(result), shortfall)
    if as_json:
        print(check_json.check_json(result))
    else:
        again = f"{result.command} --baseline {shlex.quote(str(baseline))}" if baseline else result.command
        text.show(check_text.check_lines(replace(result, command=again), show or (), verbose, text.width()))
    if html is not None:
        from quiesce.reports.html import check_page

        write_report(html, check_page(result))
    raise typer.Exit(EXITS[result.outcome])
