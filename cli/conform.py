"""`quiesce conform`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.options import Exit

if TYPE_CHECKING:
    from quiesce.checker.results.gate import GateResult

EXITS = {"passed": Exit.GOOD, "failed": Exit.VIOLATION, "error": Exit.USAGE, "inconclusive": Exit.INCONCLUSIVE}

PathsArgument = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Logs, gzipped or not; folders of them; - for standard input.")
]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", metavar="N", min=1, help="Runs to judge at once. Default: one for each core.")
]


def conform(
    paths: PathsArgument,
    contract: Annotated[
        str | None,
        typer.Option("--contract", metavar="C", help="A shipped contract or a TOML file. Default: any that ships."),
    ] = None,
    assignments: shared.SetOption = None,
    expect: Annotated[
        Path | None, typer.Option("--expect", metavar="FILE", help="A table of each run's contract and verdict.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Tell every run in full, with its timeline and every failed guard.")
    ] = False,
    jobs: JobsOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
    junit: Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML.")] = None,
    markdown: shared.MarkdownOption = None,
    html: shared.HtmlOption = None,
) -> None:
    """Did these runs follow the contract, and did they end well?"""
    from quiesce.cli.progress import progress
    from quiesce.gate import judge_paths
    from quiesce.reports import conform_json, conform_text, text

    if contract == "":
        raise QuiesceError("--contract is empty; name a contract, or leave the option out")
    outputs = (junit, markdown, html)
    shared.spare_inputs(outputs, [*paths, expect, contract])
    with progress() as report:
        gate = judge_paths(paths, contract, assignments or (), expect, model, jobs, report)
    shared.spare_inputs(
        outputs, [file for run in gate.runs for file in run.result.files] + [e.file for e in gate.errors]
    )
    if as_json:
        print(conform_json.conform_json(gate))
    else:
        text.show(conform_text.conform_lines(gate, verbose))
    complain_of(gate)
    _annotate(gate, as_json)
    _write_reports(gate, junit, markdown)
    if html:
        from quiesce.reports.html import conform_page

        shared.write_file(html, conform_page(gate, contract or "", assignments or (), str(model or "")))
    raise typer.Exit(EXITS[gate.status])


def complain_of(gate: GateResult) -> None:
    """A line on standard error for each input that could not be judged."""
    from quiesce.reports.conform_text import error_lines

    sys.stdout.flush()
    for line in error_lines(gate):
        shared.complain(line.text)


def _annotate(gate: GateResult, as_json: bool) -> None:
    """The runner reads both streams, and with --json standard output is taken."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from quiesce.reports.annotations import annotations

        for line in annotations(gate, os.environ.get("GITHUB_WORKSPACE", "")):
            print(line, file=sys.stderr if as_json else sys.stdout)


def _write_reports(gate: GateResult, junit: Path | None, markdown: Path | None) -> None:
    if junit:
        from quiesce.reports.conform_junit import conform_junit

        shared.write_file(junit, conform_junit(gate))
    if markdown:
        from quiesce.reports.conform_markdown import conform_markdown

        shared.write_file(markdown, conform_markdown(gate))
