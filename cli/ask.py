"""`quiesce ask`."""

from typing import Annotated

import typer

from quiesce.cli import options as shared
from quiesce.cli.options import Exit
from quiesce.cli.searching import MaxMemoryOption, MaxStatesOption, in_bytes

FIELDS = "turn, execution, runtime-session, binding, or lease (held or free)"


def ask(
    contract: shared.ContractArgument = None,
    given: Annotated[
        list[str] | None,
        typer.Option("--given", metavar="FIELD=VALUE", help=f"A row of one Turn: {FIELDS}. Repeatable."),
    ] = None,
    after: Annotated[
        list[str] | None,
        typer.Option("--after", metavar="FAULT", help="A fault that then strikes, such as broker-crash. Repeatable."),
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--scope", metavar="S", help="Search only this scope. Repeatable.")
    ] = None,
    assignments: shared.SetOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="List every step and every ending.")] = False,
    max_states: MaxStatesOption = None,
    max_memory: MaxMemoryOption = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Can a Turn's rows be so? What does each route then answer, and how can it end?"""
    from quiesce.api import questions
    from quiesce.api.choosing import choose
    from quiesce.api.searching import search_options
    from quiesce.cli.progress import progress
    from quiesce.reports import questions_text, text

    chosen = choose(model, contract, assignments, names)
    with progress() as report:
        options = search_options(model, report, "auto", max_states, in_bytes(max_memory))
        result = questions.ask(chosen, given or (), after or (), options)
    if as_json:
        print(questions_text.question_json(result))
    else:
        text.show(questions_text.ask_lines(result, verbose))
    raise typer.Exit(Exit.INCONCLUSIVE if result.limits else Exit.GOOD)
