"""Writes a contract's proof obligations as SMT-LIB, for another solver to check."""

from collections.abc import Iterator, Sequence

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError
from quiesce.checker.problem import Contract, Scope
from quiesce.checker.prove.proving import Run
from quiesce.checker.prove.task import Argument


def obligations(
    catalog: Catalog, contract: Contract, properties: Sequence[str] | None = None, scope: Scope | None = None
) -> Iterator[tuple[str, str]]:
    """Each file's relative name and text. With no `properties`, those of the usual ones that are proved."""
    run = Run(catalog, contract, scope)
    decisions = {name: run.decide(name) for name in properties or run.task.usual}
    arguments = {name: decision for name, decision in decisions.items() if isinstance(decision, Argument)}
    unproved = [name for name in decisions if name not in arguments]
    if unproved and (properties or not arguments):
        raise QuiesceError(f"there is no proof of {', '.join(unproved)} to export; `quiesce prove` says why")
    for name, argument in arguments.items():
        yield from ((f"{name}/{part}.smt2", text) for part, text in argument.scripts())
