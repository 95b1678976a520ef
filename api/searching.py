"""The work behind `check`, and the options that every search takes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from quiesce.api.cache import Entry
from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs
from quiesce.checker.baseline import Baseline
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.explore import checking
from quiesce.checker.explore.examining import Options
from quiesce.checker.results.check import CheckResult

Played = checking.Played
Searched = checking.Searched


def search_options(
    model: Path | None,
    progress: Callable[[str], None] = lambda message: None,
    engine: str = Options.engine,
    max_states: int | None = None,
    max_memory: int | None = None,
    *,
    reduce: bool = True,
    symmetry: bool = True,
    pictures: bool = False,
) -> Options:
    return Options(
        engine=engine,
        max_states=max_states or Options.max_states,
        max_memory=max_memory or Options.max_memory,
        reduce=reduce,
        symmetry=symmetry,
        pictures=pictures,
        progress=progress,
        model=str(model or ""),
    )


def check(
    chosen: Chosen,
    options: Options,
    baseline: Path | None = None,
    show: Sequence[str] = (),
    every_failure: bool = False,
    outputs: Sequence[Path | None] = (),
) -> CheckResult:
    """`show` names the failures that will be told, and `outputs` the files that will be written.

    Only to tell failures is an earlier result used.
    """
    catalog = chosen.catalog
    for name in (wanted.partition("/")[0] for wanted in show):
        if name != "all" and name not in catalog.model.properties:
            raise unknown("property", name, catalog.model.properties, "--show")
    known = Baseline.read(baseline, catalog.model.properties) if baseline else None
    check_outputs(outputs, [catalog], [baseline])

    def usable(earlier: Searched) -> bool:
        return bool(show) and not every_failure and all(_tells(earlier, wanted) for wanted in show)

    return searched(chosen, options, usable, known, every_failure or bool(show)).result


def searched(
    chosen: Chosen,
    options: Options,
    usable: Callable[[Searched], bool],
    baseline: Baseline | None = None,
    every_failure: bool = True,
) -> Searched:
    catalog, contract, scopes, asked = chosen
    entry = Entry(Searched, [catalog], options, contract, scopes, asked, baseline and baseline.text())
    return entry.get(lambda: checking.search(*chosen, options, baseline, every_failure), usable)


def _tells(earlier: Searched, wanted: str) -> bool:
    return earlier.thorough or ("/" in wanted and bool(earlier.result.named(wanted)))


def baseline_of(result: CheckResult) -> tuple[str, int]:
    """The text of a baseline that knows this result's failures, and their number."""
    baseline = checking.failures_of(result)
    return baseline.text(), len(baseline.scenarios)


def failure_named(chosen: Chosen, options: Options, id_: str) -> Played:
    """The one that `check --show` tells for this id, with the same options."""
    catalog, contract, scopes = chosen[:3]
    name, slash, _ = id_.partition("/")
    if name not in catalog.model.properties:
        raise unknown("property", name, catalog.model.properties, "--failure")
    if not slash:
        raise QuiesceError(f"--failure takes an id that `quiesce check` lists, or a place such as {name}/1")
    found = searched(chosen, options, lambda earlier: _tells(earlier, id_))
    if found.interrupted:
        raise KeyboardInterrupt
    if not (failures := found.result.named(id_)):
        raise QuiesceError(
            f"there is no failure {id_}: this check finds {len(found.result.named(name)) or 'none'} of {name}"
        )
    return found.played(catalog, contract, scopes, failures[0])
