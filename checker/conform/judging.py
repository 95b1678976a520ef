"""Judges one run: chooses the contracts that it is held against, and says which of them explain it."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform import passing
from quiesce.checker.conform.clues import MAX_ASSUMED, Part, Reading
from quiesce.checker.conform.contracts import Family, Fit, fit, label
from quiesce.checker.conform.verdicts import OUT_OF_BUDGET, concluded, sentence
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract
from quiesce.checker.results.conform import Doubt, RunResult, Verdict
from quiesce.traces.events import Trace

DATED = "dated"
"""The group of the contracts that describe today's builds, as the default does."""


def judge(
    catalog: Catalog,
    run: Trace,
    contract: Contract | None = None,
    assignments: Sequence[str] = (),
    any_contract: bool = False,
) -> RunResult:
    """With no contract, the default or a dated one must explain the run; with `any_contract`, whichever ships."""
    collecting = gc.isenabled()
    gc.disable()  # A search makes millions of objects that all stay alive, and the collector would go over them often.
    try:
        narration_of(catalog)  # If the model cannot tell a story, that is said before any search.
        reading: Reading = catalog.module("logs.reading").read(run, catalog.model)
        result = _judge(catalog, run, reading, contract, tuple(assignments), any_contract)
        doubts = passing.of_lines((*run.unjudged, *reading.unjudged))
        doubts += [Doubt("It has routes that the model does not know.")] * bool(reading.unknown_routes and not doubts)
        return passing.doubted(result, doubts + _overruled(catalog, reading, assignments))
    finally:
        if collecting:
            gc.enable()


def _overruled(catalog: Catalog, reading: Reading, assignments: Sequence[str]) -> list[Doubt]:
    named = {assignment.partition("=")[0].strip() for assignment in assignments}.intersection(reading.rules)
    asked = catalog.contract().setting(catalog.model, *assignments).rules if named else {}
    return [
        Doubt(f"Its header gives {name} another value than --set does. Leave out one of the two.")
        for name in sorted(named)
        if asked[name] is not reading.rules[name]
    ]


def _judge(
    catalog: Catalog,
    run: Trace,
    reading: Reading,
    contract: Contract | None,
    assignments: tuple[str, ...],
    any_contract: bool,
) -> RunResult:
    shipped = partial(_shipped, catalog, assignments, tuple(reading.rules.items()))
    if contract:
        family = Family(catalog.model, [contract.setting(catalog.model, *assignments)], reading.rules)
    else:
        family = shipped(any_contract)
    result = RunResult(
        files=run.files,
        verdict=Verdict.INCONCLUSIVE,
        summary="Nothing in it says anything about the protocol.",
        events=len(run.events),
        contract=label(family.contracts[0]),
        pinned=contract is not None,
        storms=reading.storms,
        unknown_routes=reading.unknown_routes,
        warnings=reading.warnings,
        unused_lines=len(run.unused),
        formats=tuple(map(str, run.formats)),
        display=tuple(run.display.items()),
    )
    if not reading.parts:
        return result
    parts = reading.parts
    found = _cheapest(family, parts) if any_contract else fit(family, parts, MAX_ASSUMED)
    if contract or any_contract or (found.contracts and not found.faults):
        return _fitting(catalog, result, found) if found.contracts else _deviating(catalog, result, family, parts)
    # A run that another build's rules explain outright is not this build's with a fault assumed.
    other = fit(shipped(True), parts, 0)
    instead = _fitting(catalog, result, other) if other.contracts else result
    if found.contracts and instead.verdict not in passing.PASSING:
        return _fitting(catalog, result, found)
    if found.contracts or (instead.contracts and found.exhausted):
        parts = [replace(part, limit=part.limit._replace(faults=0)) for part in parts]
    result = _deviating(catalog, result, family, parts)
    return replace(result, fits_instead=instead.contracts) if result.verdict is Verdict.DEVIATION else result


def _fitting(catalog: Catalog, result: RunResult, found: Fit) -> RunResult:
    names = tuple(dict.fromkeys(map(label, found.family.named(found.contracts))))
    return concluded(catalog, replace(result, contracts=names), found.family, found.searches, found.contracts)


@lru_cache(maxsize=8)
def _shipped(
    catalog: Catalog, assignments: tuple[str, ...], fixed: tuple[tuple[str, Value], ...], every: bool
) -> Family:
    """The default first; then the dated ones, or `every` one that describes a build."""
    default, unbuilt = catalog.contract().name, catalog.module("logs.reading").UNBUILT
    built = sorted((c for c in catalog.contracts() if c.name not in unbuilt), key=lambda c: c.name != default)
    shipped = [c for c in built if every or c.name == default or c.group == DATED]
    return Family(catalog.model, [c.setting(catalog.model, *assignments) for c in shipped], dict(fixed))


def _cheapest(shipped: Family, parts: Sequence[Part]) -> Fit:
    """A contract one rule away is taken only if it needs fewer assumed faults than any that ships."""
    found = fit(shipped, parts, 0)
    if found.contracts or (found := fit(shipped.neighbours, parts, 0)).contracts:
        return found
    found = fit(shipped, parts, MAX_ASSUMED)
    if found.exhausted or (found.contracts and found.faults <= 1):
        return found
    near = fit(shipped.neighbours, parts, min(found.faults, MAX_ASSUMED) - 1 if found.contracts else 1)
    return near if near.contracts and (not found.contracts or near.faults < found.faults) else found


def _deviating(catalog: Catalog, result: RunResult, family: Family, parts: Sequence[Part]) -> RunResult:
    """Under the first of the contracts that get furthest."""
    nearest = family
    if len(family.contracts) > 1:
        misses = fit(family, parts, MAX_ASSUMED).searches[-1].misses
        mask = min(held.contracts & -held.contracts for held in misses[0].frontier.held) if misses else 1
        nearest = Family(family.model, family.named(mask)[:1], family.fixed)
    searches = [nearest.explain(part, 1, part.limit.faults, resume=True) for part in parts]
    result = concluded(catalog, result, nearest, searches, 1)
    if result.verdict is not Verdict.DEVIATION:
        return result
    if not result.pinned and fit(family, parts, MAX_ASSUMED).exhausted:
        return replace(result, verdict=Verdict.INCONCLUSIVE, summary=sentence(OUT_OF_BUDGET), deviations=())
    cut = ("The search for further deviations ran out of budget.",) * any(search.exhausted for search in searches)
    near = fit(nearest.neighbours, parts, 0)
    first = next(search for search in searches if search.misses)
    if not near.contracts and first.misses[0].assumed and (likely := nearest.neighbours.getting_past(first)):
        few = Family(family.model, nearest.neighbours.named(likely), family.fixed)
        near = fit(few, parts, len(first.misses[0].assumed))
    changes = tuple(contract.changes[-1] for contract in near.family.named(near.contracts))
    return replace(result, assumed=(), explained_by=changes, warnings=result.warnings + cut)
