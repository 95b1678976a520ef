"""From the names that a user gives to contracts, scopes and properties. None is dropped or replaced in silence."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from quiesce.checker.catalog import SHIPPED, Catalog
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.problem import Contract, Scope

ANY = "any"
"""In place of a contract for logs: whichever fits."""
NO_EXTENSION = Path("shipped")
"""In place of a model's folder: the model as it ships."""

_catalog = lru_cache(maxsize=4)(Catalog)


class Chosen(NamedTuple):
    catalog: Catalog
    contract: Contract
    scopes: list[Scope]
    properties: list[str]
    """Those that were asked for by name."""


def choose(
    model: Path | None,
    contract: str | None,
    assignments: Sequence[str] | None = None,
    scopes: Sequence[str] | None = None,
    faults: Sequence[str] | None = None,
    properties: Sequence[str] | None = None,
    *,
    default_scopes: bool = True,
) -> Chosen:
    """With no scope named, `default_scopes` gives every shipped one. Work that needs none turns it off."""
    catalog = catalog_of(model)
    return Chosen(
        catalog,
        chosen_contract(catalog, contract, assignments),
        chosen_scopes(catalog, scopes, faults) if scopes or default_scopes else [],
        chosen_properties(catalog, properties),
    )


def catalog_of(model: Path | None) -> Catalog:
    """The matcher's caches hang on the catalog, so calls share one. An edited folder gets a new package name."""
    shipped = model == NO_EXTENSION and not NO_EXTENSION.exists()
    found = Catalog(SHIPPED) if model is None or shipped else Catalog.from_folder(model)
    return _catalog(found.package, found.extension)


def check_name(catalog: Catalog, kind: str, name: str, folder: str = "") -> None:
    """Refuse a name that is empty, or that means both something shipped and a file in `folder`."""
    if not name.strip():
        raise QuiesceError(f"the {kind}'s name is empty; name one, or leave it out")
    reserved = name in catalog.names(kind) or (kind, name) == ("contract", ANY)
    if reserved and os.path.isfile(file := os.path.join(folder or os.curdir, name)):
        raise QuiesceError(f"{name} is both a built-in {kind} and the file {file}; write ./{name}, or rename the file")


def chosen_contract(catalog: Catalog, name: str | None, assignments: Sequence[str] | None = None) -> Contract:
    if name is not None:
        check_name(catalog, "contract", name)
    return catalog.contract(name).setting(catalog.model, *assignments or ())


def chosen_scopes(catalog: Catalog, names: Sequence[str] | None, faults: Sequence[str] | None = None) -> list[Scope]:
    """With no name, every shipped scope."""
    for name in names or ():
        check_name(catalog, "scope", name)
    named = [catalog.scope(name) for name in dict.fromkeys(names or ())]
    if not (scopes := named or [replace(scope, by_default=True) for scope in catalog.scopes()]):
        raise QuiesceError("this model ships no scope; name a file with --scope")
    return [scope.adding(catalog.model, *faults or ()) for scope in scopes]


def chosen_properties(catalog: Catalog, names: Sequence[str] | None) -> list[str]:
    for name in names or ():
        if name not in catalog.model.properties:
            raise unknown("property", name, catalog.model.properties)
    return list(dict.fromkeys(names or ()))
