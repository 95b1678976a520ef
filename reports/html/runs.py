"""Prepares recorded runs for the page: their order, their timelines, and what they exercised."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import PurePath

from quiesce.checker.results.conform import Breach, Entry, Line, RunResult, Timeline, Verdict
from quiesce.checker.results.gate import CheckedRun
from quiesce.checker.results.listing import Named
from quiesce.checker.results.report import RecordedRuns
from quiesce.reports.html.sequence import Diagram, Row, lay_out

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


def title(run: RunResult) -> str:
    return short_name(run.files[0]) if run.files else "run"


def anchor_of(anchors: Sequence[tuple[RunResult, str]], file: str, contract: str) -> str:
    """A table of expectations may have a file judged under several contracts."""
    return next(anchor for run, anchor in anchors if run.files[:1] == (file,) and run.contract == contract)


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
    if found.entries and (wedged := [breach for breach in breaches if breach.wedge]):
        names = ", ".join(breach.property for breach in wedged)
        onset = _onset(found.entries, wedged)
        # A Turn can be blocked on a call that succeeds, and then its line alone explains nothing.
        why = f": {beat.reasons[0].text}" if (beat := found.entries[onset].beat) and beat.reasons else ""
        marks[onset] = f"It goes wrong here{why}. The log ends stuck. That breaks {names}."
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


def _onset(entries: Sequence[Entry], wedged: Sequence[Breach]) -> int:
    """Among the logged steps: the first refusal that the wedge repeats. For a silent wedge, the first step of an alarm
    that lasts; or else the last trouble, or the last step.
    """
    stories = [breach.wedge for breach in wedged if breach.wedge]
    looping = (beat for story in stories for beat in story.beats[story.loop or 0 :])
    repeated = {(arrow.route, arrow.status, arrow.code) for beat in looping for arrow in beat.arrows if arrow.refused}
    logged = [(at, entry.beat) for at, entry in enumerate(entries) if entry.lines and entry.beat]
    troubled = [at for at, beat in logged if beat.faults or beat.reasons or any(a.refused for a in beat.arrows)]
    refusals = [(at, a) for at, beat in logged for a in beat.arrows if (a.route, a.status, a.code) in repeated]
    # A line may be cut before its answer, and then tells a reader nothing.
    telling = (at for at, arrow in refusals if re.search(rf"\b{arrow.status}\b", entries[at].lines[0].text))
    again = chain(telling, (at for at, _ in refusals))
    calm = (at for at, entry in enumerate(entries) if entry.beat and not any(f.alarming for f in entry.beat.facts))
    last_calm = max(calm, default=len(entries))
    return next(
        chain(again, (at for at, _ in logged if at > last_calm), troubled[-1:], (at for at, _ in logged[-1:])),
        len(entries) - 1,
    )


def first_marked(drawn: Sequence[tuple[Timeline, Diagram | None]]) -> tuple[int, Row] | None:
    """The first row that goes wrong, with the number of its diagram."""
    diagrams = enumerate((diagram for _, diagram in drawn if diagram), 1)
    return next(((number, row) for number, diagram in diagrams for row in diagram.rows if row.mark), None)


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
