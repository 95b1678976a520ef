"""What the commands share: their common options, exit statuses and output files."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.checker.errors import QuiesceError, unknown

if TYPE_CHECKING:
    from quiesce.checker.catalog import Catalog
    from quiesce.checker.problem import Contract, Scope


class Exit(IntEnum):
    GOOD = 0
    VIOLATION = 1
    USAGE = 2
    INCONCLUSIVE = 3


def worst(statuses: Iterable[Exit]) -> Exit:
    order = (Exit.GOOD, Exit.INCONCLUSIVE, Exit.VIOLATION, Exit.USAGE)
    return max(statuses, key=order.index, default=Exit.GOOD)


ContractArgument = Annotated[
    str | None, typer.Argument(metavar="[CONTRACT]", help="A shipped contract or a TOML file. Default: landed.")
]
ScopeOption = Annotated[
    str | None, typer.Option("--scope", metavar="S", help="A shipped scope or a TOML file. Default: all but full.")
]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="RULE=VALUE", help="Change a rule. Repeatable.")]
FaultOption = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="F", help="Add one fault to the scope, such as lost-reply:load. Repeatable."),
]
PropertyOption = Annotated[
    list[str] | None, typer.Option("--property", metavar="P", help="Only this property. Repeatable.")
]
ModelOption = Annotated[
    Path | None, typer.Option("--model", metavar="DIR", help="Use an edited copy of the model (see init).")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write an HTML page.")]
MarkdownOption = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Also write a summary for a pull request.")
]


def open_catalog(folder: Path | None) -> Catalog:
    from quiesce.checker.catalog import Catalog

    return Catalog("quiesce.model") if folder is None else Catalog.from_folder(folder)


def chosen_contract(catalog: Catalog, name: str | None, assignments: Sequence[str] | None) -> Contract:
    return catalog.contract(name).setting(catalog.model, *assignments or ())


def chosen_scopes(catalog: Catalog, name: str | None, faults: Sequence[str] | None) -> list[Scope]:
    scopes = [catalog.scope(name)] if name else [scope for scope in catalog.scopes() if scope.routine]
    return [scope.adding(catalog.model, *faults or ()) for scope in scopes]


def chosen_properties(catalog: Catalog, names: Sequence[str] | None) -> list[str]:
    for name in names or ():
        if name not in catalog.model.properties:
            raise unknown("property", name, catalog.model.properties)
    return list(dict.fromkeys(names or catalog.model.properties))


def spare_inputs(outputs: Iterable[Path | None], inputs: Sequence[str | Path | None]) -> None:
    """Refuse to write over a file that the command reads. An input may also be a shipped name, or absent."""
    for output in outputs:
        if output and os.path.isfile(output) and any(i and os.path.isfile(i) and output.samefile(i) for i in inputs):
            raise QuiesceError(f"{output}: this is an input; write the output elsewhere")


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise QuiesceError(f"{path}: cannot write: {error.strerror}") from error


def complain(message: str) -> None:
    """One line on standard error. A control character from a file name or a log must not reach the terminal."""
    print("quiesce:", "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message), file=sys.stderr)
