"""`quiesce export`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.prove import ended_by_ctrl_c


class Format(Enum):
    PROMELA = "promela"
    GRAPHML = "graphml"
    SMTLIB = "smtlib"


def export(
    format: Annotated[Format, typer.Argument(metavar="FORMAT", help="promela, graphml or smtlib.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write. For smtlib, a folder.")
    ],
    contract: shared.ContractArgument = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--scope", metavar="S", help="A shipped scope or a TOML file. Default: the smallest; for smtlib, any size."
        ),
    ] = None,
    assignments: shared.SetOption = None,
    faults: shared.FaultOption = None,
    properties: shared.PropertyOption = None,
    model: shared.ModelOption = None,
) -> None:
    """Write the model, its state graph or its proofs for another tool.

    promela is for Spin. It asserts every safety property, or checks those that --property names.

    graphml is every state of a small scope. With --property, it is the states around that property's counterexample.

    smtlib is one file for each step of each proof, with that step's obligations. Several scopes get a folder each.
    """
    from quiesce.api import exporting
    from quiesce.api.choosing import choose
    from quiesce.cli.progress import progress
    from quiesce.reports.text import printable

    if format is Format.SMTLIB and faults:
        raise QuiesceError("--fault does not apply to smtlib: a proof allows any number of faults")
    chosen = choose(model, contract, assignments, names, faults, properties, default_scopes=format is not Format.SMTLIB)
    if format is Format.SMTLIB:
        with ended_by_ctrl_c():
            contents = exporting.write_smtlib(chosen, output)
    elif format is Format.PROMELA:
        contents = exporting.write_promela(chosen, output)
    else:
        with progress() as report:
            contents = exporting.write_graphml(chosen, output, report)
    print(printable(f"Wrote {output}: {contents}."))
