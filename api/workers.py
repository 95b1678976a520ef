"""Checks many runs, on several cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from quiesce.api.choosing import ANY, catalog_of
from quiesce.api.log_options import LogOptions
from quiesce.api.pool import cores, process_pool
from quiesce.api.quoting import with_fields_only, with_mappings
from quiesce.checker.conform.checking import judge
from quiesce.checker.errors import QuiesceError
from quiesce.checker.problem import Contract
from quiesce.checker.results.conform import RunResult
from quiesce.checker.results.gate import Expectation, FileNote
from quiesce.traces.events import Trace

MAX_DEFAULT_JOBS = 8
RUNS_PER_WORKER = 3
"""With fewer, a worker spends longer warming its caches than it saves."""


@dataclass(frozen=True)
class Task:
    run: Trace
    contract: str | None
    expected: Expectation | None = None


class RunChecker:
    """Made from plain names, so that another process can make its own."""

    def __init__(self, model: Path | None, assignments: Sequence[str], whole_lines: bool, logs: LogOptions) -> None:
        self.model, self.assignments, self.whole_lines, self.logs = model, tuple(assignments), whole_lines, logs
        self.catalog = catalog_of(model)
        self._contract = cache(self.catalog.contract)

    def __reduce__(self) -> tuple[type["RunChecker"], tuple[Path | None, tuple[str, ...], bool, LogOptions]]:
        return RunChecker, (self.model, self.assignments, self.whole_lines, self.logs)

    def pinned(self, name: str | None) -> Contract | None:
        return None if name in (None, ANY) else self._contract(name)

    def __call__(self, task: Task) -> RunResult:
        run, contract = replace(task.run, stated=self.logs.stated()), self.pinned(task.contract)
        result = judge(self.catalog, run, contract, self.assignments, task.contract == ANY, self.logs.timeout)
        result = with_mappings(result, run)
        return result if self.whole_lines else with_fields_only(result, task.run)


def check_all(
    checker: RunChecker, tasks: Sequence[Task], jobs: int | None, progress: Callable[[str], None]
) -> list[RunResult | FileNote]:
    """In the order of the tasks. A run that cannot be checked does not take the others' results with it."""
    jobs = min(jobs or min(cores(), MAX_DEFAULT_JOBS, len(tasks) // RUNS_PER_WORKER), len(tasks))
    done: dict[int, RunResult | FileNote] = {}

    def collect(number: int, result: Callable[[], RunResult]) -> None:
        try:
            done[number] = result()
        except (MemoryError, BrokenProcessPool):
            done[number] = FileNote(tasks[number].run.files[0], "not judged: memory ran out, or a worker was killed")
        except QuiesceError:
            raise
        except Exception as error:  # A traceback would exit 1, which means a violation.
            reason = f"not judged, because of a defect in the checker or the model: {type(error).__name__}"
            reason += f": {error}" * checker.whole_lines  # Its message may quote the log.
            done[number] = FileNote(tasks[number].run.files[0], reason)
        progress(f"checked {len(done)} of {len(tasks)} runs")

    # Runs under one contract share caches, so they go together.
    order = sorted(range(len(tasks)), key=lambda number: tasks[number].contract or "")
    if jobs < 2:
        for number in order:
            collect(number, partial(checker, tasks[number]))
    else:
        pool = process_pool(jobs, _start, checker, tasks)
        try:
            futures = {pool.submit(_work, number): number for number in order}
            for future in as_completed(futures):
                collect(futures[future], future.result)
        finally:
            pool.shutdown(cancel_futures=True)
    return [done[number] for number in range(len(tasks))]


_assigned: tuple[RunChecker, Sequence[Task]]


def _start(checker: RunChecker, tasks: Sequence[Task]) -> None:
    global _assigned
    _assigned = checker, tasks


def _work(number: int) -> RunResult:
    checker, tasks = _assigned
    return checker(tasks[number])
