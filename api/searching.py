"""The work behind `check`, and the options that every search takes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs
from quiesce.checker.baseline import Baseline
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.explore import checking
from quiesce.checker.explore.examining import Options
from quiesce.checker.results.check import CheckResult

Played = checking.Played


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
    """`show` names the failures that will be told, and `outputs` the files that will be written."""
    catalog, contract, scopes, asked = chosen
    for name in (wanted.partition("/")[0] for wanted in show):
        if name != "all" and name not in catalog.model.properties:
            raise unknown("property", name, catalog.model.properties, "--show")
    known = Baseline.read(baseline, catalog.model.properties) if baseline else None
    check_outputs(outputs, [catalog], [baseline])
    return checking.check(catalog, contract, scopes, asked, options, known, every_failure or bool(show))


def baseline_of(result: CheckResult) -> tuple[str, int]:
    """The text of a baseline that knows this result's failures, and their number."""
    baseline = checking.failures_of(result)
    return baseline.text(), len(baseline.scenarios)


def failure_named(chosen: Chosen, options: Options, id_: str) -> Played:
    """The one that `check --show` tells for this id, with the same options."""
    catalog, contract, scopes, asked = chosen
    name, slash, _ = id_.partition("/")
    if name not in catalog.model.properties:
        raise unknown("property", name, catalog.model.properties, "--failure")
    if not slash:
        raise QuiesceError(f"--failure takes an id that `quiesce check` lists, such as {name}/1")
    found = {each.failure.id: each for each in checking.played(catalog, contract, scopes, asked, options)}
    if id_ not in found:
        count = sum(each.failure.property == name for each in found.values())
        raise QuiesceError(f"there is no failure {id_}: this check finds {count or 'none'} of {name}")
    return found[id_]
