"""Explores one problem, as a user's options say."""

import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from quiesce.checker import ir
from quiesce.checker.analysis.reduction import reduce
from quiesce.checker.errors import unknown
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore import engines
from quiesce.checker.explore.accepted import parse
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.space import Request
from quiesce.checker.explore.traits import machine_fields, observed
from quiesce.checker.problem import Contract, Problem, Scope, spell
from quiesce.checker.results.check import Bounds


@dataclass(frozen=True)
class Options:
    engine: str = "auto"
    max_states: int = Request.max_states
    max_memory: int = Request.max_memory
    symmetry: bool = True
    """Merge states that differ only in the naming of entities, as far as the chosen properties allow."""
    pictures: bool = False
    """Add the graph around each failure, and the state machines."""
    progress: Callable[[str], None] = lambda message: None
    model: str = ""
    """The folder of an edited model, for the command that reproduces a result."""
    reduce: bool = True
    """Search a smaller graph that gives the same answers, unless the scope is tiny."""

    def __post_init__(self) -> None:
        if self.engine not in engines.ENGINES:
            raise unknown("engine", self.engine, engines.ENGINES)


def examine(
    problem: Problem,
    narration: type[Narrator] = Narrator,
    options: Options | None = None,
    graph: bool = True,
    properties: Collection[str] | None = None,
    kept: Sequence[ir.Expr] = (),
) -> Findings[Any]:
    """Only the `properties` can be asked about, if any are given; and without `graph`, only for safety.

    The closed expressions `kept` can be read in any state too.
    """
    options = options or Options()
    progress = partial(_count, options.progress, f"{problem.contract.name} in {problem.scope.name}")
    small = (options.reduce or options.engine == "auto") and engines.is_small(problem)
    reduction, watched = None, tuple(machine_fields(problem.model, narration)) if options.pictures and graph else ()
    if options.reduce and not small:
        names = problem.model.properties if properties is None else properties
        # An accepted scenario is told apart from all others at once, and those have no count of their faults.
        lumped = any(name in names and scenario for name, scenario in map(parse, problem.contract.accepted))
        reduction = reduce(problem, names, [*observed(problem, narration, names, watched), *kept], not lumped)
    limits, marks = (options.max_states, options.max_memory), narration.marks
    request = Request(*limits, graph, options.symmetry, marks, progress, reduction, watched)
    compiles = not small if options.engine == "auto" else options.engine == "compiled"
    return Findings(engines.explore(problem, request, compiles), request)


def _count(report: Callable[[str], None], name: str, states: int, transitions: int) -> None:
    report(f"{name}: {states:,} states, {transitions:,} transitions")


def bounds(scope: Scope) -> Bounds:
    faults = tuple((budget.kinds, budget.count) for budget in scope.budgets if budget.count)
    options = tuple((name, spell(value)) for name, value in scope.options.items())
    return Bounds(tuple(scope.sizes.items()), faults, options, scope.fair)


def command(
    verb: str, contracts: Sequence[Contract], scopes: Sequence[Scope], properties: Sequence[str], options: Options
) -> str:
    """The command line that gives this result."""
    words = ["quiesce", verb, *(contract.name for contract in contracts)]
    for flag, values in (
        ("--scope", [scope.name for scope in scopes if not scope.by_default]),
        ("--set", contracts[-1].changes),
        ("--fault", scopes[0].added if scopes else ()),
        ("--property", properties),
        ("--model", [options.model] if options.model else []),
    ):
        words += [word for value in values for word in (flag, value)]
    return shlex.join(words + ["--no-reduce"] * (not options.reduce))
