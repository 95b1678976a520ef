"""`quiesce diff`."""

from pathlib import Path
from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.outputs import write_report
from quiesce.cli.searching import EXITS, EngineOption, MaxMemoryOption, MaxStatesOption, NoReduceOption, in_bytes


def diff(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The contract before: a shipped one or a TOML file.")],
    head: Annotated[str, typer.Argument(metavar="HEAD", help="The contract after.")],
    names: shared.ScopeOption = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="RULE=VALUE", help="Change a rule of HEAD. Repeatable.")
    ] = None,
    faults: shared.FaultOption = None,
    properties: shared.PropertyOption = None,
    show: Annotated[
        list[str] | None,
        typer.Option("--show", metavar="ID", help="Tell in full: an id, a status such as fixed, or all."),
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="List every rule and every difference.")] = False,
    engine: EngineOption = "auto",
    no_reduce: NoReduceOption = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    base_model: Annotated[
        Path | None,
        typer.Option("--base-model", metavar="DIR", help="The model for BASE, or `shipped`. Default: that of HEAD."),
    ] = None,
    as_json: shared.JsonOption = False,
    markdown: shared.MarkdownOption = None,
    html: shared.HtmlOption = None,
) -> None:
    """What does a change of contract fix, and what does it break? Exits 1 only if something is newly broken."""
    from quiesce.api import designing
    from quiesce.api.choosing import choose
    from quiesce.api.searching import search_options
    from quiesce.cli.progress import progress
    from quiesce.reports import design_json, diff_markdown, diff_text, text

    chosen = choose(model, head, assignments, names, faults, properties)
    with progress() as report:
        options = search_options(
            model, report, engine, max_states, in_bytes(max_memory), reduce=not no_reduce, pictures=html is not None
        )
        result = designing.diff(base, base_model, chosen, options, [markdown, html], show or ())
    if as_json:
        print(design_json.diff_json(result))
    else:
        text.show(diff_text.diff_lines(result, show or (), verbose, text.width()))
    if markdown is not None:
        write_report(markdown, diff_markdown.diff_markdown(result))
    if html is not None:
        from quiesce.reports.html import diff_page

        write_report(html, diff_page(result))
    raise typer.Exit(EXITS[result.outcome])
