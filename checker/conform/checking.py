"""Checks one run: chooses the contracts that it is held against, and says which of them explain it."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform import passing
from quiesce.checker.conform.budget import EVENTS_A_SECOND, SECONDS, Budget
from quiesce.checker.conform.contracts import Family, Fit, fit, label
from quiesce.checker.conform.independence import fit_groups
from quiesce.checker.conform.observations import MAX_ASSUMED, Reading
from quiesce.checker.conform.suggestions import suggested_rules
from quiesce.checker.conform.verdicts import concluded
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract
from quiesce.checker.results.conform import Doubt, Line, RunResult, Verdict
from quiesce.traces.events import Trace

DATED = "dated"
"""The group of the contracts that describe today's builds, as the default does."""
SEARCHING, DIAGNOSING = 0.85, 0.15
"""The shares of the time that the verdict may take, and each optional part of a diagnosis."""


def judge(
    catalog: Catalog,
    run: Trace,
    contract: Contract | None = None,
    assignments: Sequence[str] = (),
    any_contract: bool = False,
    timeout: float | None = None,
) -> RunResult:
    """With no contract, the default or a dated one must explain the run; with `any_contract`, whichever ships."""
    collecting = gc.isenabled()
    gc.disable()  # A search makes millions of objects that all stay alive, and the collector would go over them often.
    try:
        narration_of(catalog)  # If the model cannot tell a story, that is said before any search.
        reading: Reading = catalog.module("logs.reading").read(run, catalog.model)
        budget = Budget(timeout or SECONDS + len(run.events) / EVENTS_A_SECOND)
        result = _Check(catalog, run, reading, contract, tuple(assignments), any_contract, budget).result()
        doubts = passing.of_lines((*run.unjudged, *reading.unjudged))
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


@lru_cache(maxsize=8)
def _shipped(
    catalog: Catalog, assignments: tuple[str, ...], fixed: tuple[tuple[str, Value], ...], every: bool
) -> Family:
    """The default first; then the dated ones, or `every` one that describes a build."""
    default, unbuilt = catalog.contract().name, catalog.module("logs.reading").UNBUILT
    built = sorted((c for c in catalog.contracts() if c.name not in unbuilt), key=lambda c: c.name != default)
    shipped = [c for c in built if every or c.name == default or c.group == DATED]
    return Family(catalog.model, [c.setting(catalog.model, *assignments) for c in shipped], dict(fixed))


class _Check:
    def __init__(
        self,
        catalog: Catalog,
        run: Trace,
        reading: Reading,
        contract: Contract | None,
        assignments: tuple[str, ...],
        any_contract: bool,
        budget: Budget,
    ) -> None:
        self.catalog, self.groups, self.any_contract, self.budget = catalog, reading.groups, any_contract, budget
        self.gaps = (*run.unjudged, *reading.unjudged)
        fixed = tuple(reading.rules.items())
        if contract:
            self.family = self.every = Family(
                catalog.model, [contract.setting(catalog.model, *assignments)], dict(fixed)
            )
        else:
            self.family, self.every = (_shipped(catalog, assignments, fixed, every) for every in (any_contract, True))
        self.blank = RunResult(
            files=run.files,
            verdict=Verdict.INCONCLUSIVE,
            summary="No line of it shows a Session, a Turn or the lease.",
            events=len(run.events),
            contract=label(self.family.contracts[0]),
            pinned=contract is not None,
            storms=reading.storms,
            unknown_routes=reading.unknown_routes,
            unused_lines=len(run.unused),
            formats=tuple(map(str, run.formats)),
            display=tuple(run.display.items()),
        )

    def result(self) -> RunResult:
        if not self.groups:
            return self.blank
        with self.budget.share(SEARCHING):
            found, doubts = self._cheapest()
        if self.family is self.every or doubts or (found.contracts and not found.faults):
            return passing.guessed(self._concluded(found), doubts)
        # A run that another build's rules explain outright is not this build's with a fault assumed.
        other = self._fit(self.every, 0)
        instead = self._concluded(other) if other.contracts else self.blank
        if instead.verdict in passing.PASSING or (instead.contracts and found.exhausted):
            found = self._fit(self.family, 0)
        result = self._concluded(found)
        return replace(result, fits_instead=instead.contracts) if result.verdict is Verdict.DEVIATION else result

    def _fit(self, family: Family, faults: int) -> Fit:
        return fit_groups(family, self.groups, faults, self.budget)

    def _cheapest(self) -> tuple[Fit, list[Doubt]]:
        """A guess is cheaper than a fault. A contract one rule away is taken only if it needs fewer faults."""
        found = self._fit(self.family, 0)
        if found.contracts or found.exhausted:
            return found, []
        if guessed := self._guess(found, False):
            return guessed
        if self.any_contract and (near := self._fit(self.family.neighbours, 0)).contracts:
            return near, []
        found = self._fit(self.family, MAX_ASSUMED)
        if self.any_contract and not found.exhausted and not (found.contracts and found.faults <= 1):
            near = self._fit(self.family.neighbours, min(found.faults, MAX_ASSUMED) - 1 if found.contracts else 1)
            found = near if near.contracts and (not found.contracts or near.faults < found.faults) else found
        return (None if found.contracts or found.exhausted else self._guess(found, True)) or (found, [])

    def _guess(self, failed: Fit, after_faults: bool) -> tuple[Fit, list[Doubt]] | None:
        """Once faults alone have failed, a guess that gets past the line may assume one for a later line."""
        if not (line := failed.missed):
            return None
        for guess in failed.searches[-1].part.guesses(line):
            if guess.trial and (after_faults or not fit(self.family, [guess.trial], 0, self.budget).contracts):
                continue
            if after_faults or not guess.far_fetched:
                found = fit_groups(self.family, guess.reading().groups, 0, self.budget)
                if after_faults and found.missed and found.missed > line:
                    found = fit_groups(self.family, guess.reading().groups, 1, self.budget)
                if found.contracts or found.exhausted:
                    return found, [Doubt(guess.doubt, (Line(*line),), 1)]
        return None

    def _concluded(self, found: Fit) -> RunResult:
        if found.contracts:
            names = tuple(dict.fromkeys(map(label, found.family.named(found.contracts))))
            return concluded(self.catalog, replace(self.blank, contracts=names), found, self.budget)
        if found.exhausted:
            return concluded(self.catalog, self.blank, replace(found, searches=found.searches[-1:]), self.budget)
        return self._deviating(found)

    def _deviating(self, found: Fit) -> RunResult:
        """Under the first of the contracts that get furthest, with as many later deviations as time allows."""
        first = found.searches[-1]
        mask = min(held.contracts & -held.contracts for held in first.misses[0].frontier.held) if first.misses else 1
        nearest = Family(found.family.model, found.family.named(mask)[:1], found.family.fixed)
        nearest = found.family if len(found.family.contracts) == 1 else nearest
        resumed = []
        with self.budget.share(DIAGNOSING):
            for part in sorted(found.parts, key=lambda part: part is not first.part):
                resumed.append(
                    nearest.explain(part, 1, min(found.allowed, part.limit.faults), self.budget, resume=True)
                )
        cut = ("The search for further deviations ran out of time.",) * any(each.exhausted for each in resumed)
        told = replace(found, searches=[first], contracts=mask)
        if any(each.misses for each in resumed):
            told = replace(found, family=nearest, searches=[e for e in resumed if e.misses or e.complete], contracts=1)
        result = concluded(self.catalog, self.blank, told, self.budget, self.gaps)
        if result.verdict is not Verdict.DEVIATION:
            return result
        rules: tuple[str, ...] = ()
        with self.budget.share(DIAGNOSING):
            rules = suggested_rules(nearest, self.groups, first, self.budget) if first.misses else ()
        return replace(result, assumed=(), explained_by=rules, warnings=cut)
