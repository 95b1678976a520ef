"""`quiesce report`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.conform import complain_of
from quiesce.cli.searching import MaxMemoryOption, MaxStatesOption, search_options


def report(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    contracts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONTRACT]...", help="Shipped contracts or TOML files. Default: the main ones."),
    ] = None,
    scopes: Annotated[
        list[str] | None,
        typer.Option("--scope", metavar="S", help="Only this scope. Repeatable. Default: all, and full for safety."),
    ] = None,
    assignments: shared.SetOption = None,
    faults: shared.FaultOption = None,
    no_proofs: Annotated[bool, typer.Option("--no-proofs", help="Leave out the proofs for any size.")] = False,
    traces: Annotated[
        list[str] | None, typer.Option("--traces", metavar="PATH", help="A log, or a folder of them. Repeatable.")
    ] = None,
    pinned: Annotated[
        str | None,
        typer.Option("--contract", metavar="C", help="Hold the logs against this contract. Default: any that ships."),
    ] = None,
    expect: Annotated[
        Path | None, typer.Option("--expect", metavar="FILE", help="A table of each run's contract and verdict.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", metavar="N", min=1, help="Searches at once. Default: one a core, up to 4.")
    ] = None,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """All of it, as one HTML file. It is no gate: it exits 0 whatever the verdicts are."""
    from quiesce.cli.gathering import Order, gather
    from quiesce.cli.progress import progress
    from quiesce.reports import report_json, text
    from quiesce.reports.html import report_page

    if not traces and (pinned is not None or expect):
        raise QuiesceError("--contract and --expect say how to judge logs; name the logs with --traces")
    if output.is_dir():
        raise QuiesceError(f"{output}: this is a folder; name a file")
    shared.spare_inputs([output], [*(contracts or ()), *(scopes or ()), *(traces or ()), pinned, expect])
    order = Order(
        contracts=tuple(dict.fromkeys(contracts or ())),
        scopes=tuple(dict.fromkeys(scopes or ())),
        assignments=tuple(assignments or ()),
        faults=tuple(faults or ()),
        proofs=not no_proofs,
        traces=tuple(traces or ()),
        pinned=pinned,
        expect=expect,
        model=model,
    )
    with progress() as show:
        result = gather(order, search_options("auto", max_states, max_memory, model, show), jobs)
    gate = result.runs.gate if result.runs else None
    if gate:
        shared.spare_inputs(
            [output], [*(f for run in gate.runs for f in run.result.files), *(e.file for e in gate.errors)]
        )
    result = replace(result, command=shlex.join(["quiesce", "report", *order.words(), "-o", str(output)]))
    shared.write_file(output, report_page(result))
    if as_json:
        print(report_json.report_json(result, str(output)))
    else:
        text.show([text.Line(f"Wrote {output.resolve()}")])
    if gate:
        complain_of(gate)
    raise typer.Exit(shared.Exit.USAGE if gate and gate.status == "error" else shared.Exit.GOOD)
