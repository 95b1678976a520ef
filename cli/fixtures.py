"""`quiesce fixtures`."""

from pathlib import Path
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.outputs import write_report
from quiesce.cli.searching import EXITS

SEQUENCES = 200


def fixtures(
    contract: shared.ContractArgument = None,
    assignments: shared.SetOption = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Default: standard output.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="URL", help="Send them to this Broker or stub, on loopback, and compare.")
    ] = None,
    token: Annotated[str | None, typer.Option(metavar="T", help="Its bearer token.")] = None,
    control: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Its control, which is reset. Default: URL/quiesce, if that is one."),
    ] = None,
    sessions: Annotated[
        list[str] | None,
        typer.Option("--session", metavar="ID", help="A Session that it knows. Give two, or none to make them up."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Draw the sequences of an earlier run.")] = None,
    sequences: Annotated[
        int | None, typer.Option(metavar="N", min=0, help=f"How many to draw. Default: {SEQUENCES}.")
    ] = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """Call sequences with the Broker's answers, as JSON for unit tests, or held against a running Broker."""
    from quiesce.api.choosing import choose

    if against is None and any(each is not None for each in (token, control, sessions or None, seed, sequences)):
        raise QuiesceError("--token, --control, --session, --seed and --sequences need --against")
    if against and output:
        raise QuiesceError("--against writes no fixtures, so it takes no --output; for its result, add --json")
    chosen = choose(model, contract, assignments, default_scopes=False)
    if against is None:
        from quiesce.api.fixtures import fixtures_json

        document = fixtures_json(chosen, output)
        if output:
            write_report(output, f"{document}\n")
        if as_json or not output:
            print(document)
        return

    from secrets import randbelow

    from quiesce.api import against as comparing
    from quiesce.cli.progress import progress
    from quiesce.reports import against_text, text

    drawn = randbelow(10**6) if seed is None else seed, SEQUENCES if sequences is None else sequences
    options = comparing.AgainstOptions(against, token or "none", control, sessions or (), *drawn)
    with progress() as report:
        result = comparing.against(chosen, options, report)
    if as_json:
        print(against_text.against_json(result))
    else:
        text.show(against_text.against_lines(result))
    raise typer.Exit(EXITS[result.outcome])
