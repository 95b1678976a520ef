"""The work behind `diff`, `repair` and `rules`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from quiesce.api.cache import Entry
from quiesce.api.choosing import Chosen, catalog_of, chosen_contract, chosen_scopes
from quiesce.api.outputs import check_outputs
from quiesce.checker.design import comparing, repairing
from quiesce.checker.design.listing import listing
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explore.examining import Options
from quiesce.checker.results.design import DiffResult, RepairResult
from quiesce.checker.results.listing import Listing


def diff(
    base: str,
    base_model: Path | None,
    head: Chosen,
    options: Options,
    outputs: Sequence[Path | None] = (),
    show: Sequence[str] = (),
) -> DiffResult:
    """BASE is searched in its own model's versions of HEAD's scopes, or in HEAD's where it has none.

    Only to tell the differences in `show` is an earlier result used.
    """
    old = head.catalog if base_model is None else catalog_of(base_model)
    # A fault that only the newer model has cannot happen in the older one.
    older = {part for fault in old.model.faults for part in (fault, fault.partition(":")[0])}
    faults = [fault for fault in head.scopes[0].added if fault in older]
    if head.scopes[0].by_default and (dropped := set(old.names("scope")) - set(head.catalog.names("scope"))):
        raise QuiesceError(f"only BASE's model has the scope {min(dropped)}; name those to compare with --scope")
    only_new = {name: str(path) for name, path in head.catalog.named("scope").items() if name not in old.names("scope")}
    old_scopes = [
        replace(found, name=scope.name, by_default=scope.by_default)
        for scope in head.scopes
        for found in chosen_scopes(old, [only_new.get(scope.name, scope.name)], faults)
    ]
    before = comparing.Version(old, chosen_contract(old, base), old_scopes, str(base_model or ""))
    check_outputs(outputs, [old, head.catalog])
    after = comparing.Version(head.catalog, head.contract, head.scopes)
    about = before.contract, before.scopes, before.folder, *head[1:]

    def usable(earlier: DiffResult) -> bool:
        return bool(show) and (not earlier.limits or all("/" in each and earlier.named(each) for each in show))

    entry = Entry(DiffResult, [old, head.catalog], options, about)
    return entry.get(lambda: comparing.diff(before, after, head.properties, options), usable)


def repair(chosen: Chosen, options: Options, max_changes: int) -> RepairResult:
    return repairing.repair(chosen.catalog, chosen.contract, chosen.scopes, chosen.properties, options, max_changes)


def rules(model: Path | None, names: Sequence[str]) -> Listing:
    return listing(catalog_of(model), names)
