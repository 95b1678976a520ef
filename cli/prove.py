"""`quiesce prove`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.options import Exit
from quiesce.cli.outputs import write_report

EXITS = {"proved": Exit.GOOD, "violated": Exit.VIOLATION, "vacuous": Exit.INCONCLUSIVE, "unknown": Exit.INCONCLUSIVE}


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    """Python would act on it only once z3 returns, and lose it if that is inside one of z3's destructors."""
    before = signal.getsignal(signal.SIGINT)
    if before is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def prove(
    contract: shared.ContractArgument = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--scope", metavar="S", help="Only within this scope. Repeatable. Default: any size."),
    ] = None,
    assignments: shared.SetOption = None,
    properties: shared.PropertyOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Also show each proof's clauses.")] = False,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", min=0.001, max=1e6, help="CPU time to look for each proof.")
    ] = 300,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Rewrite the model's stored proofs: CONTRACT's, or every shipped one's.")
    ] = False,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
    html: shared.HtmlOption = None,
) -> None:
    """Does a contract hold for any number of owners, Sessions and executions?"""
    from quiesce.api import proving
    from quiesce.api.choosing import choose
    from quiesce.cli.progress import progress
    from quiesce.reports import prove_json, prove_text, text

    chosen = choose(model, contract, assignments, names, None, properties, default_scopes=False)
    if refresh:
        if as_json or html:
            raise QuiesceError("--refresh takes no --json or --html")
        unknown = False
        with ended_by_ctrl_c():
            for run in proving.refreshes(chosen, contract is None, timeout):
                with progress() as report:
                    result = run(report)
                text.show([*prove_text.verdict_lines(result), text.Line()])
                unknown |= any(proof.verdict == "unknown" for proof in result.proofs)
        # A violation is stored like a proof, so it does not make this fail.
        raise typer.Exit(Exit.INCONCLUSIVE if unknown else Exit.GOOD)
    with progress() as report, ended_by_ctrl_c():
        result = proving.prove(chosen, timeout, model, report, [html])
    if as_json:
        print(prove_json.prove_json(result))
    else:
        text.show(prove_text.prove_lines(result, verbose))
    if html is not None:
        from quiesce.reports.html import prove_page

        write_report(html, prove_page(result))
    raise typer.Exit(EXITS[result.outcome])
