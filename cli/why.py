"""`quiesce why`."""

from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.options import Exit
from quiesce.cli.searching import MaxMemoryOption, MaxStatesOption, in_bytes


def why(
    code: Annotated[str, typer.Argument(metavar="CODE", help="An error code, such as runtime_session_busy.")],
    contract: Annotated[
        str | None, typer.Option("--contract", metavar="C", help="A shipped contract or a TOML file. Default: landed.")
    ] = None,
    names: shared.ScopeOption = None,
    assignments: shared.SetOption = None,
    faults: shared.FaultOption = None,
    show: Annotated[
        list[int] | None, typer.Option("--show", metavar="N", min=1, help="Tell this history's story. Repeatable.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="List every history, and tell every step.")] = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Which histories lead to an error code? The stuck ones first, each with its rows and its remedy."""
    from quiesce.api import questions
    from quiesce.api.choosing import choose
    from quiesce.api.searching import search_options
    from quiesce.cli.progress import progress
    from quiesce.reports import questions_text, text

    chosen = choose(model, contract, assignments, names, faults)
    with progress() as report:
        result = questions.why(chosen, code, search_options(model, report, "auto", max_states, in_bytes(max_memory)))
    if show and max(show) > len(result.causes):
        raise QuiesceError(f"--show {max(show)}: the histories number {len(result.causes)}")
    if as_json:
        print(questions_text.question_json(result))
    else:
        text.show(questions_text.why_lines(result, show or (), verbose))
    raise typer.Exit(Exit.INCONCLUSIVE if result.limits else Exit.GOOD)
