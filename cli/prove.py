"""`quiesce prove`."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.options import Exit
from quiesce.cli.outputs import check_outputs, write_report

if TYPE_CHECKING:
    from quiesce.checker.catalog import Catalog
    from quiesce.checker.problem import Contract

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
    ] = 100,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Rewrite the model's stored proofs: CONTRACT's, or every shipped one's.")
    ] = False,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
    html: shared.HtmlOption = None,
) -> None:
    """Does a contract hold for any number of owners, Sessions and executions?"""
    from quiesce.api import choosing
    from quiesce.checker.prove import proving
    from quiesce.cli.progress import progress
    from quiesce.reports import prove_json, prove_text, text

    catalog = choosing.catalog_of(model)
    chosen = choosing.chosen_contract(catalog, contract, assignments)
    asked = choosing.chosen_properties(catalog, properties)
    scopes = choosing.chosen_scopes(catalog, names) if names else []
    check_outputs([html], [catalog])
    if refresh:
        if assignments or as_json or html or chosen.name not in catalog.names("contract"):
            raise QuiesceError("--refresh takes a shipped contract, and no --set, --json or --html")
        if not set(names or ()) <= set(catalog.names("scope")):
            raise QuiesceError("--refresh takes only shipped scopes")
        with ended_by_ctrl_c():
            statuses = list(_refresh(catalog, [chosen] if contract else _distinct(catalog), names, asked, timeout))
        raise typer.Exit(shared.worst(statuses))
    with progress() as report, ended_by_ctrl_c():
        result = proving.prove(catalog, chosen, asked, scopes, report, timeout, str(model or ""))
    if as_json:
        print(prove_json.prove_json(result))
    else:
        text.show(prove_text.prove_lines(result, verbose))
    if html is not None:
        from quiesce.reports.html import prove_page

        write_report(html, prove_page(result))
    raise typer.Exit(EXITS[result.outcome])


def _distinct(catalog: Catalog) -> list[Contract]:
    """Proofs are looked up by a contract's rules, so a second name for the same rules needs no file."""
    shipped = catalog.contracts()
    return [each for at, each in enumerate(shipped) if all(each.rules != other.rules for other in shipped[:at])]


def _refresh(
    catalog: Catalog, contracts: Sequence[Contract], scopes: Sequence[str] | None, asked: Sequence[str], seconds: float
) -> Iterator[Exit]:
    """A violation is stored like a proof, so only an unknown verdict makes this fail."""
    from quiesce.checker.prove import proving, store
    from quiesce.cli.progress import progress
    from quiesce.reports import prove_text, text

    for contract in contracts:
        jobs = [(scope, asked) for scope in scopes or [""]]
        if not scopes:
            entries = store.read(store.path_of(catalog, contract.name))
            jobs += [
                (e.scope, [e.property])
                for e in entries
                if e.scope and e.property in (asked or catalog.model.properties)
            ]
        for name, properties in jobs:
            with progress() as report:
                run = proving.Run(catalog, contract, catalog.scope(name) if name else None, report, seconds)
                result = run.result(properties, saving=True)
            text.show([*prove_text.verdict_lines(result), text.Line()])
            yield shared.worst(Exit.INCONCLUSIVE for proof in result.proofs if proof.verdict == "unknown")
