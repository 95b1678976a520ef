"""`quiesce prove`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.options import Exit

if TYPE_CHECKING:
    from quiesce.checker.catalog import Catalog
    from quiesce.checker.problem import Contract

EXITS = {"proved": Exit.GOOD, "violated": Exit.VIOLATION, "unknown": Exit.INCONCLUSIVE}


def prove(
    contract: shared.ContractArgument = None,
    scope: Annotated[
        str | None, typer.Option("--scope", metavar="S", help="Prove it only within this scope. Default: any size.")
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
    from quiesce.checker.prove import proving
    from quiesce.cli.progress import progress
    from quiesce.reports import prove_json, prove_text, text

    shared.spare_inputs([html], [contract, scope])
    catalog = shared.open_catalog(model)
    chosen = shared.chosen_contract(catalog, contract, assignments)
    asked = shared.chosen_properties(catalog, properties) if properties else None
    if refresh:
        if assignments or as_json or html or chosen.name not in catalog.names("contract"):
            raise QuiesceError("--refresh takes a shipped contract, and no --set, --json or --html")
        if scope and scope not in catalog.names("scope"):
            raise QuiesceError("--refresh takes only a shipped scope")
        statuses = _refresh(catalog, [chosen] if contract else catalog.contracts(), scope, asked, timeout)
        raise typer.Exit(shared.worst(statuses))
    with progress() as report:
        within = catalog.scope(scope) if scope else None
        result = proving.prove(catalog, chosen, asked, within, report, timeout, str(model or ""))
    if as_json:
        print(prove_json.prove_json(result))
    else:
        text.show(prove_text.prove_lines(result, verbose))
    if html is not None:
        from quiesce.reports.html import prove_page

        shared.write_file(html, prove_page(result))
    raise typer.Exit(EXITS[result.outcome])


def _refresh(
    catalog: Catalog, contracts: Sequence[Contract], scope: str | None, asked: Sequence[str] | None, seconds: float
) -> Iterator[Exit]:
    """A violation is stored like a proof, so only an unknown verdict makes this fail."""
    from quiesce.checker.prove import proving, store
    from quiesce.checker.prove.task import Task
    from quiesce.cli.progress import progress
    from quiesce.reports import prove_text, text

    for contract in contracts:
        jobs = [(scope, asked)]
        if scope is None:
            entries = store.read(Task(catalog, contract).path(contract.name))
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
