"""`quiesce report`."""

from pathlib import Path
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.conform import ContractOption, MappingOption, complain_of
from quiesce.cli.searching import MaxMemoryOption, MaxStatesOption, NoReduceOption, in_bytes


def report(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    contracts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONTRACT]...", help="Shipped contracts or TOML files. Default: the main ones."),
    ] = None,
    scopes: shared.ScopeOption = None,
    assignments: shared.SetOption = None,
    faults: shared.FaultOption = None,
    no_proofs: Annotated[bool, typer.Option("--no-proofs", help="Leave out the proofs for any size.")] = False,
    traces: Annotated[
        list[str] | None, typer.Option("--traces", metavar="PATH", help="A log, or a folder of them. Repeatable.")
    ] = None,
    pinned: ContractOption = None,
    expect: Annotated[
        Path | None, typer.Option("--expect", metavar="FILE", help="A table of each run's contract and verdict.")
    ] = None,
    mappings: MappingOption = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", metavar="N", min=1, help="Searches at once. Default: one a core, up to 4.")
    ] = None,
    no_reduce: NoReduceOption = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    whole_lines: shared.WholeLinesOption = False,
    as_json: shared.JsonOption = False,
) -> None:
    """All of it, as one HTML file. It exits 0 whatever it finds, and its last line says what fails."""
    from quiesce.api.outputs import write_file
    from quiesce.api.reporting import Order, gather
    from quiesce.api.searching import search_options
    from quiesce.cli.progress import progress
    from quiesce.reports import report_json, report_text, text
    from quiesce.reports.html import report_page

    if not traces and (pinned is not None or expect or mappings):
        raise QuiesceError("--contract, --expect and --mapping say how to judge logs; name the logs with --traces")
    order = Order(
        contracts=tuple(dict.fromkeys(contracts or ())),
        scopes=tuple(dict.fromkeys(scopes or ())),
        assignments=tuple(assignments or ()),
        faults=tuple(faults or ()),
        proofs=not no_proofs,
        traces=tuple(traces or ()),
        pinned=pinned,
        expect=expect,
        mappings=tuple(mappings or ()),
        model=model,
        whole_lines=whole_lines,
    )
    with progress() as show:
        options = search_options(model, show, "auto", max_states, in_bytes(max_memory), reduce=not no_reduce)
        result = gather(order, options, jobs, output)
    checked = result.runs.checked if result.runs else None
    write_file(output, report_page(result))
    if as_json:
        print(report_json.report_json(result, str(output)))
    else:
        text.show([text.Line(f"Wrote {output.resolve()}"), report_text.conclusion(result)])
    if checked:
        complain_of(checked)
    raise typer.Exit(shared.Exit.USAGE if checked and checked.status == "error" else shared.Exit.GOOD)
