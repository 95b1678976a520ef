"""`quiesce diff`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.outputs import check_outputs, write_report
from quiesce.cli.searching import EXITS, EngineOption, MaxMemoryOption, MaxStatesOption, search_options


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
        list[str] | None, typer.Option("--show", metavar="ID", help="Tell a story in full: fixed/2, fixed, or all.")
    ] = None,
    engine: EngineOption = "auto",
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    base_model: Annotated[
        Path | None, typer.Option("--base-model", metavar="DIR", help="The model for BASE. Default: that of HEAD.")
    ] = None,
    as_json: shared.JsonOption = False,
    markdown: shared.MarkdownOption = None,
    html: shared.HtmlOption = None,
) -> None:
    """What does a change of contract fix, and what does it break? Exits 1 only if something is newly broken."""
    from quiesce.api import choosing
    from quiesce.checker.design import comparing
    from quiesce.cli.progress import progress
    from quiesce.reports import design_json, diff_markdown, diff_text, text

    new = choosing.catalog_of(model)
    old = new if base_model is None else choosing.catalog_of(base_model)
    scopes = choosing.chosen_scopes(new, names, faults)
    # A fault that only the newer model has cannot happen in the older one.
    older = {part for fault in old.model.faults for part in (fault, fault.partition(":")[0])}
    old_scopes = choosing.chosen_scopes(old, names, [f for f in faults or () if f in older])
    if [scope.name for scope in old_scopes] != [scope.name for scope in scopes]:
        raise QuiesceError("the two models ship different scopes; name those to compare with --scope")
    before = comparing.Version(old, choosing.chosen_contract(old, base), old_scopes, str(base_model or ""))
    after = comparing.Version(new, choosing.chosen_contract(new, head, assignments), scopes)
    asked = choosing.chosen_properties(new, properties)
    check_outputs([markdown, html], [old, new])
    with progress() as report:
        options = replace(search_options(engine, max_states, max_memory, model, report), pictures=html is not None)
        result = comparing.diff(before, after, asked, options)
    if as_json:
        print(design_json.diff_json(result))
    else:
        text.show(diff_text.diff_lines(result, show or ()))
    if markdown is not None:
        write_report(markdown, diff_markdown.diff_markdown(result))
    if html is not None:
        from quiesce.reports.html import diff_page

        write_report(html, diff_page(result))
    raise typer.Exit(EXITS[result.outcome])
