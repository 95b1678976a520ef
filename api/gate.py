"""From paths to a gate's result: reads the logs, forms runs, judges them, and applies what was expected or accepted."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from quiesce.checker.errors import QuiesceError
from quiesce.checker.explore.acceptance import check_entries
from quiesce.checker.explore.accepted import covering
from quiesce.checker.explore.wording import narration_of
from quiesce.checker.results.conform import Breach, RunResult, Verdict
from quiesce.checker.results.gate import Expectation, FileNote, GatedRun, GateResult, Status
from quiesce.checker.results.story import Scenario
from quiesce.expectations import mismatch, read_expectations
from quiesce.traces.errors import TraceError
from quiesce.traces.reading import Reading, read_paths
from quiesce.traces.runs import group_runs, merge
from quiesce.workers import Judge, Task, judge_all

STATUSES: dict[Verdict, Status] = {
    Verdict.OK: "passed",
    Verdict.BLOCKED: "passed",
    Verdict.INCONCLUSIVE: "inconclusive",
    Verdict.VIOLATION: "failed",
    Verdict.DEVIATION: "failed",
}


def judge_paths(
    paths: Iterable[str | Path],
    contract: str | None = None,
    assignments: Sequence[str] = (),
    expect: Path | None = None,
    model: Path | None = None,
    jobs: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> GateResult:
    """Wrong usage raises QuiesceError before any log is read. A log that cannot be read is among the `errors`."""
    given, judge = [str(path) for path in paths], Judge(model, assignments)
    _check_contract(judge, contract)
    rows = [_pinned(judge, row) for row in read_expectations(expect, judge.catalog.model.properties)] if expect else []
    reading = read_paths(given)
    plan = _Plan(given, reading, contract)
    for row in rows:
        plan.add(row)
    plan.add_unlisted()
    runs, used = [], dict[str, set[str]]()
    outcomes = judge_all(judge, plan.tasks, jobs, progress or (lambda message: None))
    for task, outcome in zip(plan.tasks, outcomes, strict=True):
        if isinstance(outcome, FileNote):
            plan.errors.append(outcome)
            continue
        runs.append(gated(outcome, judge.contract(task.contract).accepted if task.contract else (), task.expected))
        if task.contract:
            used.setdefault(task.contract, set()).update(runs[-1].accepted)
    unneeded = [(name, entry) for name in used for entry in judge.contract(name).accepted if entry not in used[name]]
    skipped = [_note(error) for error in reading.skipped if not (expect and _same(error.file, expect))]
    return GateResult(tuple(runs), tuple(plan.errors), tuple(skipped), tuple(unneeded), plan.unselected)


def gated(result: RunResult, accepted: Sequence[str] = (), expected: Expectation | None = None) -> GatedRun:
    """A row of the table decides first. Without one, a violation passes if the contract accepts all of it."""
    covers = [covering(accepted, breach.property, _scenario(result, breach)) for breach in result.breaches]
    entries = tuple(dict.fromkeys(entry for cover in covers for entry in cover))
    if expected:
        remark = mismatch(expected, result)
        undecided = result.verdict is Verdict.INCONCLUSIVE
        status: Status = "passed" if not remark else "inconclusive" if undecided else "failed"
        return GatedRun(result, status, remark or "as expected", expected, entries)
    if result.verdict is Verdict.VIOLATION and covers and all(covers):
        remark = f"accepted by {', '.join(entries)}"
        if any(timeline.verdict is Verdict.INCONCLUSIVE for timeline in result.timelines):
            return GatedRun(result, "inconclusive", f"{remark}, but another Workspace is inconclusive", None, entries)
        return GatedRun(result, "passed", remark, None, entries)
    uncovered = dict.fromkeys(b.property for b, cover in zip(result.breaches, covers, strict=True) if not cover)
    remark = f"not accepted: {', '.join(uncovered)}" if accepted and uncovered else ""
    return GatedRun(result, STATUSES[result.verdict], remark, None, entries)


def _scenario(result: RunResult, breach: Breach) -> Scenario | None:
    names = (timeline.scenario for timeline in result.timelines if timeline.workspace == breach.workspace)
    return next((Scenario(name, tuple(name.split("+"))) for name in names if name), None)


def _check_contract(judge: Judge, name: str | None) -> None:
    contract = judge.contract(name).setting(judge.catalog.model, *judge.assignments)
    if contract.accepted:
        check_entries(judge.catalog.model, narration_of(judge.catalog), contract)


def _pinned(judge: Judge, row: Expectation) -> Expectation:
    """A contract's file is looked for beside the table first."""
    if row.contract is None:
        return row
    beside = os.path.join(os.path.dirname(row.table), row.contract)
    if row.contract not in judge.catalog.names("contract") and os.path.isfile(beside):
        row = replace(row, contract=beside)
    try:
        _check_contract(judge, row.contract)
    except QuiesceError as error:
        raise QuiesceError(f"{row.table}:{row.line}: {error}") from error
    return row


class _Plan:
    """Which files are judged together, and under which contract."""

    def __init__(self, paths: Sequence[str], reading: Reading, contract: str | None) -> None:
        self.folders, self.contract = [path for path in paths if os.path.isdir(path)], contract
        self.traces = {os.path.realpath(trace.files[0]): trace for trace in reading.traces}
        self.unread = {os.path.realpath(error.file): error for error in (*reading.skipped, *reading.errors)}
        self.errors = [_note(error) for error in reading.errors]
        self.tasks: list[Task] = []
        self.listed: set[str] = set()
        self.unselected = 0

    def add(self, row: Expectation) -> None:
        files = [self._locate(row, name) for name in row.files]
        for name, file in zip(row.files, files, strict=True):
            if file is None or file in self.unread:
                reason = self.unread[file].reason if file else "there is no such file"
                self.errors.append(FileNote(row.table, f"{name}: {reason}", row.line))
                return
        chosen = [file for file in dict.fromkeys(files) if file in self.traces]
        if len(chosen) < len(set(files)):
            self.unselected += 1
            return
        try:
            self.tasks.append(Task(merge([self.traces[file] for file in chosen]), row.contract or self.contract, row))
            self.listed.update(chosen)
        except TraceError as error:
            self.errors.append(FileNote(row.table, str(error), row.line))

    def add_unlisted(self) -> None:
        """A file that no row names is gated as usual, with the rest of its run, so that a new run cannot slip by."""
        if self.traces.keys() - self.listed:
            for run in group_runs(self.traces.values()):
                if not self.listed.issuperset(map(os.path.realpath, run.files)):
                    self.tasks.append(Task(run, self.contract))

    def _locate(self, row: Expectation, name: str) -> str | None:
        """A row's path starts at one of the folders given, at the table's folder, or at the working directory."""
        if "\0" in name:
            return None
        bases = (*self.folders, os.path.dirname(row.table), "")
        found = [os.path.realpath(path) for base in bases if os.path.isfile(path := os.path.join(base, name))]
        return next((file for file in found if file in self.traces or file in self.unread), next(iter(found), None))


def _note(error: TraceError) -> FileNote:
    return FileNote(error.file, error.reason, error.line)


def _same(one: str, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
