"""The work behind `prove`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs
from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError
from quiesce.checker.problem import Contract
from quiesce.checker.prove import proving, store
from quiesce.checker.results.prove import ProveResult

Progress = Callable[[str], None]


def prove(
    chosen: Chosen, seconds: float, model: Path | None, progress: Progress, outputs: Sequence[Path | None] = ()
) -> ProveResult:
    catalog, contract, scopes, asked = chosen
    check_outputs(outputs, [catalog])
    return proving.prove(catalog, contract, asked, scopes, progress, seconds, str(model or ""))


def refreshes(chosen: Chosen, every_contract: bool, seconds: float) -> Iterator[Callable[[Progress], ProveResult]]:
    """Each proves one contract, for any size or in one scope, and stores what it finds."""
    catalog, asked = chosen.catalog, chosen.properties
    if chosen.contract.changes or chosen.contract.name not in catalog.names("contract"):
        raise QuiesceError("--refresh takes a shipped contract, and no --set")
    if not {scope.name for scope in chosen.scopes} <= set(catalog.names("scope")):
        raise QuiesceError("--refresh takes only shipped scopes")

    def refresh(contract: Contract, scope: str, properties: Sequence[str], progress: Progress) -> ProveResult:
        run = proving.Run(catalog, contract, catalog.scope(scope) if scope else None, progress, seconds)
        return run.result(properties, saving=True)

    for contract in _distinct(catalog) if every_contract else [chosen.contract]:
        if chosen.scopes:
            yield from (partial(refresh, contract, scope.name, asked) for scope in chosen.scopes)
            continue
        entries = store.read(store.path_of(catalog, contract.name))
        yield partial(refresh, contract, "", asked)
        for entry in entries:
            if entry.scope and entry.property in (asked or catalog.model.properties):
                yield partial(refresh, contract, entry.scope, [entry.property])


def _distinct(catalog: Catalog) -> list[Contract]:
    """Proofs are looked up by a contract's rules, so a second name for the same rules needs no file."""
    shipped = catalog.contracts()
    return [each for at, each in enumerate(shipped) if all(each.rules != other.rules for other in shipped[:at])]
