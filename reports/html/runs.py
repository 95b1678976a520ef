"""Prepares recorded runs for the page: their order, their timelines, and what they exercised."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import PurePath

from quiesce.checker.results.conform import Entry, Line, RunResult, Timeline, Verdict
from quiesce.checker.results.gaps import Cell
from quiesce.checker.results.gate import CheckedRun
from quiesce.checker.results.listing import Named
from quiesce.checker.results.report import RecordedRuns
from quiesce.reports.html.sequence import Diagram, lay_out

LONGEST_ROUND = 12
TIMELINE_STEPS = 2500


def tally(runs: Sequence[CheckedRun]) -> list[tuple[str, int]]:
    counts = Counter(run.result.verdict for run in runs)
    return [(verdict.value, counts[verdict]) for verdict in reversed(Verdict) if counts[verdict]]


def command(recorded: RecordedRuns, run: CheckedRun) -> str:
    contract = (run.expected and run.expected.contract) or recorded.contract
    options = [
        ("--contract", contract),
        *(("--set", each) for each in recorded.assignments),
        ("--model", recorded.model),
    ]
    return shlex.join(
        [
            "quiesce",
            "conform",
            *run.result.files,
            *(word for pair in options if pair[1] for word in pair),
            *recorded.flags,
        ]
    )


def short_name(file: str) -> str:
    """With its folder, since rigs give the files of different runs one name."""
    return "/".join(PurePath(file).parts[-2:]).lstrip("/")


def timelines(runs: Sequence[CheckedRun]) -> list[tuple[CheckedRun, list[tuple[Timeline, Diagram | None]]]]:
    """The worst first. Short of room, bookkeeping steps go, and then the timelines of runs that are ok."""
    ordered = sorted(runs, key=lambda run: (run.status == "passed", -run.result.verdict.rank))
    whole = [
        [(found, timeline(run.result, found)) for found in sorted(run.result.timelines, key=lambda t: -t.verdict.rank)]
        for run in ordered
    ]
    crowded = sum(len(diagram.rows) for drawn in whole for _, diagram in drawn) > TIMELINE_STEPS
    room = TIMELINE_STEPS

    def fitted(found: Timeline, diagram: Diagram) -> Diagram | None:
        nonlocal room
        diagram = replace(diagram, rows=diagram.numbered) if crowded else diagram
        room -= len(diagram.rows)
        return None if room < 0 and found.verdict is Verdict.OK else diagram

    return [(run, [(pair[0], fitted(*pair)) for pair in drawn]) for run, drawn in zip(ordered, whole, strict=True)]


def timeline(run: RunResult, found: Timeline) -> Diagram:
    """Each deviation and breach is marked at the entry that quotes its line."""
    found = replace(found, entries=tuple(_joined(found.entries, {b.line for b in run.breaches if not b.wedge})))
    marks = {at: "The contract does not allow this." for at, entry in enumerate(found.entries) if entry.deviates}
    breaches = [breach for breach in run.breaches if breach.workspace in ("", found.workspace)]
    if found.entries and (wedged := [breach.property for breach in breaches if breach.wedge]):
        marks[_last_logged(found)] = f"The log ends wedged: {', '.join(wedged)} can no longer be met."
    for breach in breaches:
        if not breach.wedge and (at := _place(found, breach.property, breach.line)) is not None:
            marks[at] = f"{marks.get(at, '')} This breaks {breach.property}.".strip()
    rows = list(_folded([(entry, marks.get(at, "")) for at, entry in enumerate(found.entries)]))
    marks = {at: mark for at, (_, mark) in enumerate(rows) if mark}
    return lay_out(found.lanes, [entry for entry, _ in rows], marks, logged=True)


def _joined(entries: Sequence[Entry], breaking: set[Line | None]) -> Iterator[Entry]:
    """Samples that follow one another are one look at the state, unless one of them shows something wrong."""

    def is_plain_sample(entry: Entry) -> bool:
        return not entry.beat and not entry.deviates and breaking.isdisjoint(entry.lines)

    for plain, group in groupby(entries, is_plain_sample):
        some = list(group)
        if plain:
            lines = tuple(dict.fromkeys(line for entry in some for line in entry.lines))
            some = [replace(some[0], text="; ".join(dict.fromkeys(entry.text for entry in some)), lines=lines)]
        yield from some


def _folded(rows: Sequence[tuple[Entry, str]]) -> Iterator[tuple[Entry, str]]:
    """A round of steps that a retry loop takes again and again is shown once, with its count."""
    keys = [(entry.text, entry.beat, bool(entry.lines), entry.assumed, mark) for entry, mark in rows]

    def rounds(start: int, size: int) -> int:
        count = 1
        while keys[start + count * size : start + (count + 1) * size] == keys[start : start + size]:
            count += 1
        return count

    at = 0
    while at < len(rows):
        size = next((size for size in range(1, LONGEST_ROUND + 1) if rounds(at, size) > 1), 1)
        end = at + size * rounds(at, size)
        for place in range(at, at + size):
            entry, mark = rows[place]
            yield replace(entry, repeats=sum(other.repeats for other, _ in rows[place:end:size])), mark
        at = end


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
