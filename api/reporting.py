"""The work behind `report`: runs all that a report shows, on several cores."""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from quiesce.api import choosing
from quiesce.api.conforming import Conformance
from quiesce.api.log_options import LogOptions
from quiesce.api.outputs import check_outputs
from quiesce.api.pool import FORKS, cores, process_pool
from quiesce.checker.catalog import Catalog
from quiesce.checker.conform.contracts import label
from quiesce.checker.design.listing import listing, rule_table
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.problem import Contract
from quiesce.checker.results.check import CheckResult, ScopeResult
from quiesce.checker.results.conform import Verdict
from quiesce.checker.results.gaps import GapsResult
from quiesce.checker.results.gate import CheckedRun
from quiesce.checker.results.listing import Named
from quiesce.checker.results.prove import ProveResult
from quiesce.checker.results.report import ContractReport, RecordedRuns, ReportResult

T = TypeVar("T")
MAIN_GROUP = "main"
MAX_DEFAULT_JOBS = 4
"""Each search may take gigabytes."""
PROOF_SECONDS = 20.0
"""Enough to check a stored proof on a busy machine. `quiesce prove` is the place to wait for a new one."""


@dataclass(frozen=True)
class Order:
    """What a user asked for, in plain names, so that another process can act on it."""

    contracts: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    proofs: bool = True
    traces: tuple[str, ...] = ()
    pinned: str | None = None
    expect: Path | None = None
    mappings: tuple[Path, ...] = ()
    model: Path | None = None
    whole_lines: bool = False

    def words(self) -> Iterator[str]:
        """The arguments that ask for the same."""
        yield from self.contracts
        for flag, values in (
            ("--scope", self.scopes),
            ("--set", self.assignments),
            ("--fault", self.faults),
            ("--traces", self.traces),
            ("--contract", [self.pinned]),
            ("--expect", [self.expect]),
            ("--mapping", self.mappings),
            ("--model", [self.model]),
        ):
            yield from (word for value in values if value for word in (flag, str(value)))
        if not self.proofs:
            yield "--no-proofs"
        if self.whole_lines:
            yield "--whole-lines"


def gather(order: Order, options: Options, jobs: int | None, output: Path) -> ReportResult:
    """Every name and the output are checked, and the logs are read, before the long searches start."""
    catalog = choosing.catalog_of(order.model)
    model, shipped = catalog.model, catalog.contracts()
    names = order.contracts or [c.name for c in shipped if c.group == MAIN_GROUP] or [c.name for c in shipped]
    contracts = [choosing.chosen_contract(catalog, name, order.assignments) for name in names]
    choosing.chosen_scopes(catalog, order.scopes, order.faults)
    logs = LogOptions(order.mappings)
    conformance = Conformance(order.pinned, order.assignments, order.expect, order.model, order.whole_lines, logs=logs)
    check_outputs([output], [catalog], [*order.traces, order.expect, *order.mappings])
    focus = next((c for c in contracts if c.name == catalog.contract().name), contracts[0])
    recorded = None
    if order.traces:
        runs = conformance.check(order.traces, jobs, options.progress, [output])
        recorded = RecordedRuns(
            runs, order.pinned or "", order.assignments, str(order.model or ""), tuple(logs.flags())
        )
    pinned = order.pinned not in (None, choosing.ANY)
    predicted = choosing.chosen_contract(catalog, order.pinned, order.assignments) if pinned else focus
    gaps = _gaps(catalog, predicted, recorded, options) if recorded else None
    # Later contracts have fewer wedges and so more states. Starting with them lets the cores finish together.
    done = _run_all(names[::-1], catalog, order, replace(options, pictures=True), jobs)
    columns = (
        ContractReport(
            _title(contract),
            contract.meaning,
            (done[name][0],),
            done[name][1],
            _violations(catalog, contract, order, recorded.checked.runs if recorded else ()),
            gaps.cells if gaps and predicted.rules == contract.rules else (),
        )
        for name, contract in zip(names, contracts, strict=True)
    )
    return ReportResult(
        command=shlex.join(["quiesce", "report", *order.words(), "-o", str(output)]),
        contracts=tuple(columns),
        focus=_title(focus),
        runs=recorded,
        gaps=gaps,
        rules=rule_table(model, [replace(contract, name=_title(contract)) for contract in contracts]),
        steps=tuple(Named(step.name, step.doc) for step in model.steps if step.actor.name != "property"),
        properties=listing(catalog).properties,
        model=hashlib.sha256(b"".join(path.read_bytes() for path in catalog.files())).hexdigest()[:12],
        shipped_scopes=tuple(catalog.names("scope")),
    )


def _title(contract: Contract) -> str:
    return " ".join((contract.name, *contract.changes))


def _violations(
    catalog: Catalog, contract: Contract, order: Order, runs: Sequence[CheckedRun]
) -> tuple[CheckedRun, ...]:
    """A contract may go by several names, as `latest` does."""
    shipped = (each.setting(catalog.model, *order.assignments) for each in catalog.contracts())
    names = {label(each) for each in (contract, *shipped) if each.rules == contract.rules}
    return tuple(
        run for run in runs if run.result.verdict is Verdict.VIOLATION and not names.isdisjoint(run.result.contracts)
    )


def _gaps(catalog: Catalog, contract: Contract, recorded: RecordedRuns, options: Options) -> GapsResult | None:
    from quiesce.api.coverage import find_gaps

    if not recorded.checked.runs or catalog.part("grid") is None:
        return None
    return find_gaps(catalog, contract, [run.result for run in recorded.checked.runs], options)


def _run_all(
    names: Sequence[str], catalog: Catalog, order: Order, options: Options, workers: int | None
) -> dict[str, tuple[CheckResult, ProveResult | None]]:
    workers = min(workers or min(cores(), MAX_DEFAULT_JOBS), len(names))
    pool, quiet = process_pool(workers, _start, order, catalog if FORKS else None), replace(options, progress=_silent)
    jobs: dict[Future[Any], str] = {}

    def started(label: str, work: Callable[..., T], *arguments: object) -> Future[T]:
        jobs[future := pool.submit(work, *arguments)] = label
        return future

    def finished(future: Future[T]) -> T:
        while wait([future], timeout=0.2).not_done:
            waiting, total = [jobs[each] for each in jobs if not each.done()], len(set(names)) * (1 + order.proofs)
            options.progress(f"{len(jobs) - len(waiting)} of {total} done; {', '.join(waiting[:workers])}")
        return future.result()

    try:
        searches = {name: started(f"exploring {name}", _explore, name, quiet) for name in dict.fromkeys(names)}
        # A proof starts from what the search found. Proofs are short, and fill the time at the end.
        proofs = {
            name: started(f"proving {name}", _prove, name, quiet, finished(search).scopes)
            for name, search in searches.items()
            if order.proofs
        }
        return {name: (finished(searches[name]), finished(proofs[name]) if proofs else None) for name in searches}
    except BrokenProcessPool as error:
        raise QuiesceError("a search was killed, perhaps for want of memory; try --jobs 1 or --max-memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


_assigned: tuple[Catalog, Order]


def _start(order: Order, catalog: Catalog | None) -> None:
    global _assigned
    _assigned = catalog or choosing.catalog_of(order.model), order


def _explore(name: str, options: Options) -> CheckResult:
    catalog, order = _assigned
    contract = choosing.chosen_contract(catalog, name, order.assignments)
    return check(catalog, contract, choosing.chosen_scopes(catalog, order.scopes, order.faults), None, options)


def _prove(name: str, options: Options, searches: Sequence[ScopeResult]) -> ProveResult:
    from quiesce.checker.prove.proving import prove

    catalog, order = _assigned
    contract = choosing.chosen_contract(catalog, name, order.assignments)
    shipped = () if order.scopes or order.faults else searches
    return prove(catalog, contract, seconds=PROOF_SECONDS, folder=options.model, searches=shipped)


def _silent(message: str) -> None:
    """A worker's own progress would garble the line that counts the jobs."""
