"""The work behind `conform`: reads the logs, forms runs, checks them, and applies what was expected or known."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from quiesce.api.choosing import ANY, check_name
from quiesce.api.expectations import mismatch, read_expectations
from quiesce.api.log_options import LogOptions
from quiesce.api.outputs import check_outputs
from quiesce.api.workers import RunChecker, Task, check_all
from quiesce.checker.baseline import Baseline, Cause
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.accepted import check_entries, covering
from quiesce.checker.results.conform import RunResult, Verdict
from quiesce.checker.results.gate import CheckedRun, Expectation, FileNote, GateResult, Status
from quiesce.traces.errors import TraceError
from quiesce.traces.reading import Reading, read_paths
from quiesce.traces.runs import group_runs, merge

STATUSES: dict[Verdict, Status] = {
    Verdict.OK: "passed",
    Verdict.BLOCKED: "passed",
    Verdict.INCONCLUSIVE: "inconclusive",
    Verdict.VIOLATION: "failed",
    Verdict.DEVIATION: "failed",
}


class Conformance:
    """Wrong usage raises QuiesceError here, before any log is read."""

    def __init__(
        self,
        contract: str | None = None,
        assignments: Sequence[str] = (),
        expect: Path | None = None,
        model: Path | None = None,
        whole_lines: bool = False,
        baseline: Path | None = None,
        logs: LogOptions | None = None,
    ) -> None:
        logs = logs or LogOptions()
        self._checker, self._contract = RunChecker(model, assignments, whole_lines, logs), contract
        self._mapping = logs.entries()
        self.catalog = catalog = self._checker.catalog
        if contract is not None:
            check_name(catalog, "contract", contract)
        self._check_contract(contract)
        names = (*catalog.names("contract"), ANY)
        self._rows = (
            [self._pinned(row) for row in read_expectations(expect, catalog.model.properties, names)] if expect else []
        )
        self._baseline = Baseline.read(baseline, catalog.model.properties) if baseline else None
        self._own = [path for path in (expect, baseline, *logs.mappings) if path]

    def check(
        self,
        paths: Sequence[str],
        jobs: int | None = None,
        progress: Callable[[str], None] = lambda message: None,
        outputs: Sequence[Path] = (),
    ) -> GateResult:
        """A log that cannot be read is among the `errors`. The `outputs` may lie among the logs, and are no runs."""
        if "" in paths:
            raise QuiesceError("a log's path is empty")
        check_outputs(outputs, [self.catalog], [*paths, *self._own])
        reading = read_paths(paths, [*self._own, *outputs], self._mapping)
        plan = _Plan(paths, reading, self._contract)
        for row in self._rows:
            plan.add(row)
        plan.add_unlisted()
        runs, unneeded = [], dict[str, set[str]]()
        for task, outcome in zip(plan.tasks, check_all(self._checker, plan.tasks, jobs, progress), strict=True):
            if isinstance(outcome, FileNote):
                plan.errors.append(outcome)
                continue
            contract = self._checker.pinned(task.contract)
            runs.append(with_status(outcome, contract.accepted if contract else (), task.expected, self._baseline))
            if contract:
                unneeded.setdefault(contract.name, set(contract.accepted)).difference_update(runs[-1].accepted)
        own = set(map(os.path.realpath, self._own))
        failures = [(cause, run.status == "passed") for run in runs for cause, _ in _failures(run.result)]
        sought = () if plan.errors else self.catalog.model.properties
        return GateResult(
            runs=tuple(runs),
            errors=tuple(plan.errors),
            skipped=tuple(_note(error) for error in reading.skipped if os.path.realpath(error.file) not in own),
            unneeded=tuple((name, entry) for name, entries in unneeded.items() for entry in sorted(entries)),
            unselected=plan.unselected,
            baseline=self._baseline.tally(failures, sought) if self._baseline else None,
        )

    def _check_contract(self, name: str | None) -> None:
        catalog = self.catalog
        contract = (self._checker.pinned(name) or catalog.contract()).setting(catalog.model, *self._checker.assignments)
        if contract.accepted:
            check_entries(catalog.model, narration_of(catalog), contract)

    def _pinned(self, row: Expectation) -> Expectation:
        """A contract's file is looked for beside the table first."""
        if row.contract is None:
            return row
        try:
            check_name(self.catalog, "contract", row.contract, folder := os.path.dirname(row.table))
            if os.path.isfile(beside := os.path.join(folder, row.contract)):
                row = replace(row, contract=beside)
            self._check_contract(row.contract)
        except QuiesceError as error:
            raise QuiesceError(f"{row.table}:{row.line}: {error}") from error
        return row


def baseline_of(checked: GateResult) -> tuple[str, int]:
    """The text of a baseline that knows these runs' failures, and their number."""
    failures = (failure for run in checked.runs for failure in _failures(run.result))
    baseline = Baseline((cause, scenario) for cause, scenario in failures if scenario)
    return baseline.text(), len(baseline.scenarios)


def _failures(result: RunResult) -> Iterator[tuple[Cause, str | None]]:
    """Each cause of a violation, with its Workspace's scenario if that is known."""
    scenarios = {timeline.workspace: timeline.scenario for timeline in result.timelines if timeline.scenario}
    for breach in result.breaches if result.verdict is Verdict.VIOLATION else ():
        yield from ((Cause(breach.property, text), scenarios.get(breach.workspace)) for text in breach.causes or ("",))


def with_status(
    result: RunResult,
    accepted: Sequence[str] = (),
    expected: Expectation | None = None,
    baseline: Baseline | None = None,
) -> CheckedRun:
    """A row of the table decides first. Without one, a violation passes if all of it is accepted or known."""
    entries: dict[str, None] = {}
    new: dict[str, None] = {}
    known = False
    for cause, scenario in _failures(result):
        if cover := covering(accepted, cause.property, scenario):
            entries |= dict.fromkeys(cover)
        elif baseline and scenario and baseline.knows(cause, scenario):
            known = True
        else:
            new[cause.property] = None
    if expected:
        remark = mismatch(expected, result)
        undecided = result.verdict is Verdict.INCONCLUSIVE
        status: Status = "passed" if not remark else "inconclusive" if undecided else "failed"
        return CheckedRun(result, status, remark or "as expected", expected, tuple(entries))
    if (entries or known) and not new:
        remark = "known to the baseline" if known else f"accepted by {', '.join(entries)}"
        if result.doubts:
            return CheckedRun(result, "inconclusive", f"{remark}, but the rest is not settled", None, tuple(entries))
        return CheckedRun(result, "passed", remark, None, tuple(entries))
    remark = f"{'new' if baseline else 'not accepted'}: {', '.join(new)}" if new and (accepted or baseline) else ""
    return CheckedRun(result, STATUSES[result.verdict], remark, None, tuple(entries))


class _Plan:
    """Which files are checked together, and under which contract."""

    def __init__(self, paths: Sequence[str], reading: Reading, contract: str | None) -> None:
        self.folders, self.contract = paths, contract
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
        """A file that no row names is checked as usual, with the rest of its run, so that a new run cannot slip by."""
        if self.traces.keys() - self.listed:
            for run in group_runs(self.traces.values()):
                if not self.listed.issuperset(map(os.path.realpath, run.files)):
                    self.tasks.append(Task(run, self.contract))

    def _locate(self, row: Expectation, name: str) -> str | None:
        """A row's path starts at a folder or archive given, at the table's folder, or at the working directory."""
        if "\0" in name:
            return None
        bases = (*self.folders, os.path.dirname(row.table), "")
        places = [os.path.realpath(os.path.join(base, name)) for base in bases]
        read = (file for file in places if file in self.traces or file in self.unread)
        return next(read, None) or next(filter(os.path.isfile, places), None)


def _note(error: TraceError) -> FileNote:
    return FileNote(error.file, error.reason, error.line)
