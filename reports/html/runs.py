"""Prepares recorded runs for the page: their order, their timelines, and what they exercised."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from quiesce.checker.results.conform import Line, RunResult, Timeline, Verdict
from quiesce.checker.results.gaps import Cell
from quiesce.checker.results.gate import GatedRun
from quiesce.checker.results.listing import Named
from quiesce.checker.results.report import Judged
from quiesce.reports.html.sequence import Diagram, lay_out


def worst_first(runs: Sequence[GatedRun]) -> list[GatedRun]:
    return sorted(runs, key=lambda run: (run.status == "passed", -run.result.verdict.rank))


def tally(runs: Sequence[GatedRun]) -> list[tuple[str, int]]:
    counts = Counter(run.result.verdict for run in runs)
    return [(verdict.value, counts[verdict]) for verdict in reversed(Verdict) if counts[verdict]]


def command(judged: Judged, run: GatedRun) -> str:
    contract = (run.expected and run.expected.contract) or judged.contract
    options = [("--contract", contract), *(("--set", each) for each in judged.assignments), ("--model", judged.model)]
    return shlex.join(
        ["quiesce", "conform", *run.result.files, *(word for pair in options if pair[1] for word in pair)]
    )


def short_name(file: str) -> str:
    """With its folder, since rigs give the files of different runs one name."""
    return "/".join(PurePath(file).parts[-2:]).lstrip("/")


def timeline(run: RunResult, found: Timeline) -> Diagram:
    """Each deviation and breach is marked at the entry that quotes its line."""
    marks = {at: "The contract does not allow this." for at, entry in enumerate(found.entries) if entry.deviates}
    breaches = [breach for breach in run.breaches if breach.workspace in ("", found.workspace)]
    if found.entries and (wedged := [breach.property for breach in breaches if breach.wedge]):
        marks[_last_logged(found)] = f"The log ends wedged: {', '.join(wedged)} can no longer be met."
    for breach in breaches:
        if not breach.wedge and (at := _place(found, breach.property, breach.line)) is not None:
            marks[at] = f"{marks.get(at, '')} This breaks {breach.property}.".strip()
    return lay_out(found.lanes, found.entries, marks, logged=True)


def _last_logged(found: Timeline) -> int:
    return max((at for at, entry in enumerate(found.entries) if entry.lines), default=len(found.entries) - 1)


def _place(found: Timeline, property: str, line: Line | None) -> int | None:
    entries = list(enumerate(found.entries))
    breaking = [at for at, entry in entries if entry.beat and property in entry.beat.breaks]
    return next(iter(breaking or [at for at, entry in entries if line in entry.lines]), None)


def start(found: Timeline) -> float | None:
    return min((entry.at for entry in found.entries if entry.at is not None), default=None)


def coverage(known: Sequence[Named], exercised: Iterable[Sequence[str]]) -> list[tuple[Named, int]]:
    """Each name with the number of runs that exercised it."""
    counts = Counter(name for names in exercised for name in set(names))
    named = {each.name: each for each in known}
    return [(named.get(name, Named(name, "")), counts[name]) for name in dict.fromkeys([*named, *sorted(counts)])]


def alike(cells: Iterable[Cell]) -> dict[tuple[str, str, tuple[str, ...]], list[str]]:
    """The faults that have one predicted outcome in one mode."""
    groups: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for cell in cells:
        groups.setdefault((cell.mode, cell.predicted, cell.breaks), []).append(cell.fault)
    return groups
