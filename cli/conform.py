"""`quiesce conform`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.options import Exit
from quiesce.cli.outputs import save_baseline, write_report
from quiesce.cli.streams import complain

if TYPE_CHECKING:
    from quiesce.checker.results.gate import GateResult

EXITS = {"passed": Exit.GOOD, "failed": Exit.VIOLATION, "error": Exit.USAGE, "inconclusive": Exit.INCONCLUSIVE}

PathsArgument = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Logs; folders or zip archives of them; - for standard input.")
]
ContractOption = Annotated[
    str | None,
    typer.Option(
        "--contract",
        metavar="C",
        help="For the logs: a shipped contract, a TOML file, or any. Default: landed or a dated one.",
    ),
]
MappingOption = Annotated[
    list[Path] | None,
    typer.Option("--mapping", metavar="FILE", help="Patterns that read lines which no reader knows. Repeatable."),
]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", metavar="N", min=1, help="Runs to judge at once. Default: one for each core.")
]


def _fact(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="What the log does not say (default: guessed)")


def conform(
    paths: PathsArgument,
    contract: ContractOption = None,
    assignments: shared.SetOption = None,
    expect: Annotated[
        Path | None, typer.Option("--expect", metavar="FILE", help="A table of each run's contract and verdict.")
    ] = None,
    baseline: shared.BaselineOption = None,
    write_baseline: shared.WriteBaselineOption = None,
    mappings: MappingOption = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For each run. Default: 10, and one more for each 1,000 events."),
    ] = None,
    workspaces: Annotated[str | None, _fact("one|several", "Where the Sessions work, if the log does not say.")] = None,
    sessions: Annotated[
        str | None, _fact("one|each", "In prose: whether Turns whose labels name no Session share one.")
    ] = None,
    started: Annotated[str | None, _fact("on-time|late", "Whether a tap was there before the first Turn.")] = None,
    clock_offset: Annotated[
        float | None, _fact("MS", "How much later the Broker's calls are stamped than all else. 0: one clock.")
    ] = None,
    whole_lines: shared.WholeLinesOption = False,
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
    from quiesce.api.conforming import Conformance, baseline_of
    from quiesce.api.log_options import LogOptions
    from quiesce.cli.progress import progress
    from quiesce.reports import conform_json, conform_text, text

    logs = LogOptions(mappings or (), timeout, workspaces, sessions, started, clock_offset)
    conformance = Conformance(contract, assignments or (), expect, model, whole_lines, baseline, logs)
    outputs = [path for path in (junit, markdown, html, write_baseline) if path]
    with progress() as report:
        checked = conformance.check(paths, jobs, report, outputs)
    _write_reports(checked, junit, markdown)
    if html:
        from quiesce.reports.html import conform_page

        write_report(html, conform_page(checked, contract or "", assignments or (), str(model or ""), logs.flags()))
    if write_baseline:
        shortfall = "some input could not be judged" if checked.status == "error" else ""
        save_baseline(write_baseline, *baseline_of(checked), shortfall)
    if as_json:
        print(conform_json.conform_json(checked))
    else:
        text.show(conform_text.conform_lines(checked, verbose))
    complain_of(checked)
    _annotate(checked, as_json)
    raise typer.Exit(EXITS[checked.status])


def complain_of(checked: GateResult) -> None:
    """A line on standard error for each input that could not be judged."""
    from quiesce.reports.conform_text import error_lines

    sys.stdout.flush()
    for line in error_lines(checked):
        complain(line.text)


def _annotate(checked: GateResult, as_json: bool) -> None:
    """The runner reads both streams, and with --json standard output is taken."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from quiesce.reports.annotations import annotations

        for line in annotations(checked, os.environ.get("GITHUB_WORKSPACE", "")):
            print(line, file=sys.stderr if as_json else sys.stdout)


def _write_reports(checked: GateResult, junit: Path | None, markdown: Path | None) -> None:
    if junit:
        from quiesce.reports.conform_junit import conform_junit

        write_report(junit, conform_junit(checked))
    if markdown:
        from quiesce.reports.conform_markdown import conform_markdown

        write_report(markdown, conform_markdown(checked))
