"""The work behind `export`. Each function writes one format, and returns what it holds, in words."""

from collections.abc import Callable
from pathlib import Path

from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs, write_file
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.problem import Problem

WHOLE_GRAPH_STATES = 20_000
"""Beyond this, a GraphML file runs to hundreds of megabytes."""


def write_smtlib(chosen: Chosen, folder: Path) -> str:
    from quiesce.checker.prove.smtlib import obligations

    catalog, contract, scopes, asked = chosen
    files = [
        (folder / (Path(scope.name).stem if scope and scopes[1:] else "") / name, text)
        for scope in scopes or (None,)
        for name, text in obligations(catalog, contract, asked or None, scope)
    ]
    check_outputs([path for path, _ in files], [catalog])
    for path, text in files:
        write_file(path, text)
    return f"the obligations of {contract.name}, in {len(files)} files"


def write_promela(chosen: Chosen, output: Path) -> str:
    from quiesce.checker.compiled.promela import to_promela

    (problem, place), model = _one_problem(chosen, "promela", output), chosen.catalog.model
    names = chosen.properties or [name for name in model.properties if not model.is_liveness(name)]
    write_file(output, to_promela(problem, names))
    checked = ", ".join(chosen.properties) or "every safety property"
    return f"{place}, with {checked}. Its first lines say how to run Spin"


def write_graphml(chosen: Chosen, output: Path, progress: Callable[[str], None]) -> str:
    from quiesce.checker.explore import graphs

    (problem, place), asked = _one_problem(chosen, "graphml", output), chosen.properties
    if len(asked) > 1:
        raise QuiesceError("graphml draws one counterexample; give one --property")
    # Another tool gets the model's own states and steps, and knows nothing of a reduction.
    options = Options(max_states=Options.max_states if asked else WHOLE_GRAPH_STATES, progress=progress, reduce=False)
    findings = examine(problem, narration_of(chosen.catalog), options)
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
    write_file(output, graphs.graphml(graph))
    return f"{place}, {len(graph):,} states and {graph.number_of_edges():,} transitions"


def _one_problem(chosen: Chosen, format: str, output: Path) -> tuple[Problem, str]:
    """In the scope that was named, or else the smallest; with its description."""
    scope, *others = chosen.scopes
    if others and not scope.by_default:
        raise QuiesceError(f"a {format} file holds one scope; export each --scope to its own")
    check_outputs([output], [chosen.catalog])
    return Problem(chosen.catalog.model, chosen.contract, scope), f"{chosen.contract.name} in {scope.name}"
