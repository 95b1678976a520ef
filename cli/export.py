"""`quiesce export`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli import options as shared
from quiesce.cli.outputs import check_outputs, write_file
from quiesce.cli.prove import ended_by_ctrl_c

if TYPE_CHECKING:
    from quiesce.checker.catalog import Catalog
    from quiesce.checker.problem import Problem

WHOLE_GRAPH_STATES = 20_000
"""Beyond this, a GraphML file runs to hundreds of megabytes."""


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
    from quiesce.api import choosing
    from quiesce.checker.problem import Problem

    catalog = choosing.catalog_of(model)
    chosen = choosing.chosen_contract(catalog, contract, assignments)
    asked = choosing.chosen_properties(catalog, properties)
    if format is Format.SMTLIB:
        from quiesce.checker.prove.smtlib import obligations

        if faults:
            raise QuiesceError("--fault does not apply to smtlib: a proof allows any number of faults")
        scopes = choosing.chosen_scopes(catalog, names) if names else []
        with ended_by_ctrl_c():
            files = [
                (output / (Path(scope.name).stem if scope and scopes[1:] else "") / name, text)
                for scope in scopes or (None,)
                for name, text in obligations(catalog, chosen, asked or None, scope)
            ]
        check_outputs([path for path, _ in files], [catalog])
        for path, text in files:
            write_file(path, text)
        _announce(output, f"the obligations of {chosen.name}, in {len(files)} files")
        return
    scopes = choosing.chosen_scopes(catalog, names, faults)
    if names and scopes[1:]:
        raise QuiesceError(f"a {format.value} file holds one scope; export each --scope to its own")
    check_outputs([output], [catalog])
    problem = Problem(catalog.model, chosen, scopes[0])
    text, contents = _promela(problem, asked) if format is Format.PROMELA else _graphml(catalog, problem, asked)
    write_file(output, text)
    _announce(output, f"{chosen.name} in {problem.scope.name}, {contents}")


def _announce(output: Path, contents: str) -> None:
    from quiesce.reports.text import printable

    print(printable(f"Wrote {output}: {contents}."))


def _promela(problem: Problem, asked: list[str]) -> tuple[str, str]:
    from quiesce.checker.compiled.promela import to_promela

    names = asked or [name for name in problem.model.properties if not problem.model.is_liveness(name)]
    checked = ", ".join(asked) or "every safety property"
    return to_promela(problem, names), f"with {checked}. Its first lines say how to run Spin"


def _graphml(catalog: Catalog, problem: Problem, asked: list[str]) -> tuple[str, str]:
    from quiesce.checker.explain.narrator import narration_of
    from quiesce.checker.explore import graphs
    from quiesce.checker.explore.examining import Options, examine
    from quiesce.cli.progress import progress

    if len(asked) > 1:
        raise QuiesceError("graphml draws one counterexample; give one --property")
    with progress() as report:
        options = Options(max_states=Options.max_states if asked else WHOLE_GRAPH_STATES, progress=report)
        findings = examine(problem, narration_of(catalog), options)
    place = f"{problem.contract.name} in {problem.scope.name}"
    if asked:
        if (verdict := findings.verdict(asked[0])) != "violated":
            raise QuiesceError(f"{asked[0]} has no counterexample to draw for {place}: its verdict is {verdict}")
        graph = graphs.graph_around(findings, findings.first(asked[0]))
    elif findings.space.stopped == "interrupted":
        raise KeyboardInterrupt
    elif findings.space.stopped:
        raise QuiesceError(f"{place} has over {WHOLE_GRAPH_STATES:,} states; give --property, or a smaller --scope")
    else:
        graph = graphs.whole_graph(findings)
    return graphs.graphml(graph), f"{len(graph):,} states and {graph.number_of_edges():,} transitions"
