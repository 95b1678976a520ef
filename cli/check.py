"""`quiesce check`."""

from dataclasses import replace
from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.outputs import check_outputs, save_baseline, write_report
from quiesce.cli.searching import EXITS, EngineOption, MaxMemoryOption, MaxStatesOption, search_options

ShowOption = Annotated[
    list[str] | None,
    typer.Option("--show", metavar="ID", help="Tell a failure in full: cancel-settles/2, a property, or all."),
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
        bool, typer.Option("--verbose", help="Also show bookkeeping steps, and steps never taken.")
    ] = False,
    engine: EngineOption = "auto",
    no_symmetry: Annotated[bool, typer.Option("--no-symmetry", help="Keep states that differ only in names.")] = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
    html: shared.HtmlOption = None,
) -> None:
    """Does a contract hold in every scope? If not, the shortest story of how it fails."""
    from quiesce.api import choosing
    from quiesce.checker.baseline import Baseline
    from quiesce.checker.errors import unknown
    from quiesce.checker.explore import checking
    from quiesce.cli.progress import progress
    from quiesce.reports import check_json, check_text, text

    catalog = choosing.catalog_of(model)
    chosen = choosing.chosen_contract(catalog, contract, assignments)
    scopes = choosing.chosen_scopes(catalog, names, faults)
    asked = choosing.chosen_properties(catalog, properties)
    for name in (wanted.partition("/")[0] for wanted in show or ()):
        if name != "all" and name not in catalog.model.properties:
            raise unknown("property", name, catalog.model.properties, "--show")
    known = Baseline.read(baseline, catalog.model.properties) if baseline else None
    check_outputs([html, write_baseline], [catalog], [baseline])
    with progress() as report:
        options = search_options(engine, max_states, max_memory, model, report)
        options = replace(options, symmetry=not no_symmetry, pictures=html is not None)
        result = checking.check(
            catalog, chosen, scopes, asked, options, known, every_failure=bool(show or write_baseline)
        )
    if write_baseline:
        save_baseline(
            write_baseline, checking.failures_of(result), "" if result.complete else "the search is incomplete"
        )
    if as_json:
        print(check_json.check_json(result))
    else:
        text.show(check_text.check_lines(result, show or (), verbose))
    if html is not None:
        from quiesce.reports.html import check_page

        write_report(html, check_page(result))
    raise typer.Exit(EXITS[result.outcome])
