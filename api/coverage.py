"""Holds the scenarios that recorded runs went through against all those of the model's grid."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from quiesce.api.choosing import ANY, Chosen
from quiesce.api.conforming import Conformance
from quiesce.api.log_options import LogOptions
from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.narrator import Narrator, narration_of
from quiesce.checker.explore.examining import Options, command, examine
from quiesce.checker.explore.outcomes import Predicted, predictions
from quiesce.checker.problem import Contract, Problem
from quiesce.checker.results.conform import RunResult, Verdict
from quiesce.checker.results.gaps import Cell, GapsResult, Pick
from quiesce.checker.results.gate import GateResult
from quiesce.checker.results.story import Scenario

FIRST = 10
"""How many scenarios are picked to be run first."""


def gaps(
    paths: Sequence[str],
    mappings: Sequence[Path],
    chosen: Chosen,
    model: Path | None,
    options: Options,
    jobs: int | None,
) -> tuple[GapsResult | None, GateResult]:
    """The gaps, unless no run could be read; and the runs, each under whichever contract fits."""
    checked = Conformance(ANY, model=model, logs=LogOptions(mappings)).check(paths, jobs, options.progress)
    runs = [run.result for run in checked.runs]
    return find_gaps(chosen.catalog, chosen.contract, runs, options) if runs else None, checked


def find_gaps(
    catalog: Catalog, contract: Contract, runs: Sequence[RunResult], options: Options | None = None
) -> GapsResult:
    """The contract decides the predictions. A run covers its scenario whichever contract explains it."""
    grid, narration = catalog.needed_part("grid"), narration_of(catalog)
    predicted: dict[Scenario, list[Predicted]] = {}
    shortfall = ""
    for scope in grid.grid_scopes(catalog.scope(grid.SCOPE)):
        findings = examine(Problem(catalog.model, contract, scope), narration, options)
        found = predictions(findings, narration, grid.MAX_FAULTS)
        predicted |= {scenario: failing for scenario, failing in found.items() if grid.belongs(scenario, scope)}
        shortfall = shortfall or findings.shortfall or ""
    covering: dict[Scenario, list[RunResult]] = {scenario: [] for scenario in predicted}
    outside = []
    for run in runs:
        scenarios = list(dict.fromkeys(_scenarios(run, narration)))
        covered = [scenario for scenario in scenarios if scenario in covering and not _doubt(run, scenario)]
        for scenario in covered:
            covering[scenario].append(run)
        if not covered:
            outside.append((run.files[0], _why_outside(run, scenarios, grid)))
    cells = []
    for scenario in sorted(predicted, key=lambda scenario: (grid.order(scenario), scenario.name)):
        ran, ids = covering[scenario], dict[str, str]()
        for each in predicted[scenario]:
            ids.setdefault(each.failure.cause.property, each.id)
        outcome: Literal["fails", "holds", "inconclusive"] = (
            "fails" if ids else "inconclusive" if shortfall else "holds"
        )
        mode, fault = grid.names(scenario)
        files, verdicts = tuple(run.files[0] for run in ran), tuple(str(run.verdict) for run in ran)
        contracts = tuple(run.contract for run in ran)
        cells.append(Cell(scenario, mode, fault, outcome, tuple(ids), files, verdicts, contracts, tuple(ids.values())))
    promises = {name for name, declared in catalog.model.properties.items() if declared.headline}
    cells.sort(key=lambda c: (bool(c.runs), not c.breaks, promises.isdisjoint(c.breaks), len(c.scenario.faults)))
    return GapsResult(
        " ".join((contract.name, *contract.changes)),
        grid.SCOPE,
        tuple(cells),
        len(runs),
        tuple(outside),
        shortfall,
        tuple(islice(_picks([cell for cell in cells if not cell.runs], predicted, promises), FIRST)),
        command("check", [contract], [catalog.scope(grid.SCOPE)], (), options or Options()),
    )


def _picks(
    gaps: Sequence[Cell], predicted: Mapping[Scenario, list[Predicted]], promises: Collection[str]
) -> Iterator[Pick]:
    """No scenario and no cause comes twice. The causes that break a promise come first."""
    causes, left = set[str](), list(gaps)
    for promised in (True, False):
        for cell in list(left):
            fresh = (each for each in predicted[cell.scenario] if each.failure.cause.text not in causes)
            if found := next((each for each in fresh if (each.failure.cause.property in promises) is promised), None):
                causes.add(cause := found.failure.cause.text)
                left.remove(cell)
                same = (each.failure.cause for each in predicted[cell.scenario] if each.failure.cause.text == cause)
                yield Pick(cell, found.id, tuple(dict.fromkeys(each.property for each in same)), found.story())


def _scenarios(run: RunResult, narration: type[Narrator]) -> Iterator[Scenario]:
    """A fault that is injected again and again is still that one fault."""
    for timeline in run.timelines:
        parts = [part for part in timeline.scenario.split("+") if part and part != narration.unmarked]
        yield narration.scenario(tuple(dict.fromkeys(parts)))


def _doubt(run: RunResult, scenario: Scenario) -> str:
    if run.verdict is Verdict.DEVIATION:
        return "it is a deviation"
    assumed = [fault for fault in scenario.faults if fault in run.assumed]
    return f"its {assumed[0]} is only assumed" if assumed else ""


def _why_outside(run: RunResult, scenarios: Sequence[Scenario], grid: Any) -> str:
    if not scenarios:
        return "it shows no scenario"
    first = scenarios[0]
    return grid.off_grid(first) or _doubt(run, first) or f"{first.name} is not in this contract's grid"
