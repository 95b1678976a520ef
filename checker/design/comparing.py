"""Compares two contracts cause by cause: BASE is the baseline, and any failure that it lacks is newly broken."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from quiesce.checker import ir
from quiesce.checker.baseline import Baseline, Cause
from quiesce.checker.catalog import Catalog
from quiesce.checker.design.root_causes import root_causes, told_once, ungrouped
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.accepted import check_entries
from quiesce.checker.explore.examining import Options, command, examine
from quiesce.checker.explore.failures import (
    Distinct,
    distinct,
    example_in,
    scenario_of,
    short_id,
    smallest_scenarios,
    story_in,
)
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import Counterexample
from quiesce.checker.explore.space import Tags
from quiesce.checker.problem import Contract, Problem, Scope, spell
from quiesce.checker.prove.stored_failures import stored_failures
from quiesce.checker.results.check import RootCause, Verdict, vacuity, worst_verdict
from quiesce.checker.results.design import Compared, Difference, DiffResult, RuleChange, Status
from quiesce.checker.results.story import Scenario


@dataclass(frozen=True)
class Version:
    """One side of a comparison. Its scopes are its own model's, in the same order as the other side's."""

    catalog: Catalog
    contract: Contract
    scopes: Sequence[Scope]
    folder: str = ""


def rule_changes(base: ir.Model, before: Contract, head: ir.Model, after: Contract) -> tuple[RuleChange, ...]:
    changes = []
    for name, spec in {**base.rules, **head.rules}.items():
        old, new = (spell(side.rules[name]) if name in side.rules else None for side in (before, after))
        if old != new:
            changes.append(RuleChange(name, old, new, spec.about.component, spec.about.basis, spec.about.meaning))
    return tuple(changes)


class _Failing(NamedTuple):
    """One distinct failure of one entity, in its smallest scenarios."""

    findings: Findings[Any]
    formatter: Formatter
    failure: Distinct[Any]
    scenarios: dict[Tags, Scenario]

    @property
    def key(self) -> Cause:
        """With the entity, or else one that is wedged anyway would hide the same wedge in its neighbour."""
        return self.failure.cause._replace(text=f"{self.failure.example.slot}: {self.failure.cause.text}")


def _failing(findings: Findings[Any], formatter: Formatter, failure: Distinct[Any], smallest: list[Tags]) -> _Failing:
    return _Failing(findings, formatter, failure, {tags: formatter.narration.scenario(tags) for tags in smallest})


def _by_entity(findings: Findings[Any], whole: Distinct[Any]) -> Iterator[Distinct[Any]]:
    for slot in dict.fromkeys(site.slot for site in whole.sites):
        sites = [site for site in whole.sites if site.slot == slot]
        yield replace(
            whole, sites=sites, example=whole.example if slot == whole.example.slot else findings.cheapest(sites)
        )


class _Comparison:
    def __init__(self, base: Version, head: Version, names: Sequence[str], options: Options) -> None:
        self.base, self.head, self.names, self.options = base, head, names, options
        self.found: dict[tuple[Status, str, str], Difference] = {}
        self.examples: dict[int, tuple[Problem, Counterexample]] = {}
        """By the identity of the story that tells each."""
        self.verdicts: dict[bool, dict[str, dict[str, Verdict]]] = {False: {}, True: {}}
        """For BASE and for HEAD, by scope and property."""
        self.causes: dict[bool, set[Cause]] = {False: set(), True: set()}
        self.refuted: dict[bool, set[str]] = {False: set(), True: set()}
        """The properties that only a stored counterexample may show to fail."""
        self.limits: list[str] = []
        self.interrupted = False

    def _own(self, version: Version) -> list[str]:
        return [name for name in self.names if name in version.catalog.model.properties]

    def _explore(self, is_head: bool, scope: Scope) -> tuple[list[_Failing], bool]:
        """The failures of one side, and whether they are all that it has."""
        version = self.head if is_head else self.base
        problem, names = Problem(version.catalog.model, version.contract, scope), self._own(version)
        formatter = Formatter(problem, narration_of(version.catalog))
        # Failures are compared entity by entity, so each must keep its name.
        findings = examine(problem, formatter.narration, replace(self.options, symmetry=False), properties=names)
        if findings.space.stopped == "interrupted":
            raise KeyboardInterrupt
        self.options.progress(f"{version.contract.name} in {scope.name}: listing the failures")
        every = (whole for name in names for whole in distinct(findings, formatter, name))
        failures = [failure for whole in every for failure in _by_entity(findings, whole)]
        pairs = zip(failures, smallest_scenarios(findings, failures), strict=True)
        self.verdicts[is_head][scope.name] = {name: findings.verdict(name) for name in names}
        if findings.shortfall:
            self.limits.append(f"For {version.contract.name} in {scope.name}, {findings.shortfall}.")
        return [_failing(findings, formatter, *pair) for pair in pairs], not findings.shortfall

    def cover(self, base_scope: Scope, head_scope: Scope) -> None:
        self._compare(*self._explore(False, base_scope), *self._explore(True, head_scope))

    def cover_stored(self) -> None:
        """A stored counterexample may need more than any scope allows. That BASE has none like it proves nothing."""
        stored = {}
        for is_head, version in ((False, self.base), (True, self.head)):
            found = stored_failures(version.catalog, version.contract, self._own(version), version.scopes).values()
            stored[is_head] = [
                _failing(findings, formatter, failure, [scenario_of(findings, failure.example)])
                for findings, formatter, failure in found
                if failure.cause not in self.causes[is_head]
            ]
        for failing in stored[True]:
            cause = failing.failure.cause
            old = cause in self.causes[False] or any(cause == other.failure.cause for other in stored[False])
            self._enter(failing, list(failing.scenarios), "still-broken" if old else "unknown")
            if not old:
                self.limits.append(
                    f"{cause.property} fails under HEAD beyond what was searched, and may not under BASE."
                )
        self.refuted = {is_head: {failing.failure.cause.property for failing in stored[is_head]} for is_head in stored}

    def _compare(self, base: list[_Failing], all_of_base: bool, head: list[_Failing], all_of_head: bool) -> None:
        before, after = (Baseline.of((each.key, each.scenarios.values()) for each in side) for side in (base, head))
        for is_head, failures, other, whole in ((True, head, before, all_of_base), (False, base, after, all_of_head)):
            for failing in failures:
                self.causes[is_head].add(failing.failure.cause)
                shared = [tags for tags, named in failing.scenarios.items() if other.knows(failing.key, named.name)]
                own = [tags for tags in failing.scenarios if tags not in shared]
                if is_head and shared:
                    self._enter(failing, shared, "still-broken")
                if own and failing.key.property in self.head.catalog.model.properties:
                    self._enter(failing, own, "unknown" if not whole else "broken" if is_head else "fixed")

    def _enter(self, failing: _Failing, smallest: list[Tags], status: Status) -> None:
        findings, formatter, failure, named = failing
        key, scenarios = (status, failure.cause.property, failure.signature), tuple(named[tags] for tags in smallest)
        if earlier := self.found.get(key):
            self.found[key] = replace(earlier, scenarios=tuple(dict.fromkeys(earlier.scenarios + scenarios)))
            return
        self.options.progress(f"{findings.problem.scope.name}: telling how {failure.cause.property} differs")
        example = example_in(findings, failure, smallest[0])
        story = story_in(findings, formatter, example, self.options.pictures)
        self.examples[id(story)] = findings.problem, example
        self.found[key] = Difference(
            "", status, key[1], findings.problem.scope.name, scenarios, story, failure.cause.text
        )

    def differences(self) -> Iterator[Difference]:
        for status in get_args(Status):
            firsts: dict[str, str] = {}
            entries = [(key, found) for key, found in self.found.items() if key[0] == status]
            entries.sort(key=lambda entry: len(entry[1].scenarios[0].faults))
            for key, found in entries:
                first = firsts.setdefault(key[2], id := f"{status}/{short_id(*key[1:])}")
                yield replace(found, id=id, same_as=first if first != id else "")

    def root_causes(self, differences: Sequence[Difference]) -> Iterator[RootCause]:
        """What HEAD breaks is first looked for among the rules that it changes."""
        recommended = self.head.catalog.guides()
        guides = {"broken": [self.base.contract, *recommended], "fixed": [self.head.contract]}
        for status in get_args(Status):
            told = told_once([each for each in differences if each.status == status], self.examples)
            if status == "unknown" or self.interrupted:
                yield from ungrouped(told)
            else:
                yield from root_causes(told, guides.get(status, recommended), self.options.progress)

    def verdict(self, is_head: bool, name: str) -> Verdict | None:
        if name not in (self.head if is_head else self.base).catalog.model.properties:
            return None
        verdicts = [found[name] for found in self.verdicts[is_head].values()]
        unsearched = len(self.head.scopes) - len(verdicts)
        return "violated" if name in self.refuted[is_head] else worst_verdict(verdicts + ["inconclusive"] * unsearched)


def diff(
    base: Version, head: Version, properties: Sequence[str] | None = None, options: Options | None = None
) -> DiffResult:
    options = options or Options()
    check_entries(head.catalog.model, narration_of(head.catalog), head.contract)
    declared = {**head.catalog.model.properties, **base.catalog.model.properties}
    names = properties or list(declared)
    comparison = _Comparison(base, head, names, options)
    try:
        for scopes in zip(base.scopes, head.scopes, strict=True):
            comparison.cover(*scopes)
        if head.scopes[0].by_default:
            comparison.cover_stored()
    except KeyboardInterrupt:
        comparison.interrupted = True
        comparison.limits.append("The comparison was interrupted.")
    differences = tuple(comparison.differences())
    compared = tuple(
        Compared(name, comparison.verdict(False, name), comparison.verdict(True, name), declared[name].headline)
        for name in names
    )
    broken = tuple(n for n in names if any((d.property, d.status) == (n, "broken") for d in differences))
    limits = comparison.limits
    if not limits and (idle := vacuity(properties or (), comparison.verdicts[True])):
        limits.append(f"Under {head.contract.name}, {idle}.")
    if dropped := [each.name for each in compared if each.head is None]:
        limits.append(f"The model of HEAD no longer checks {', '.join(dropped)}.")
    outcome: Literal["good", "violated", "inconclusive"] = "inconclusive" if limits else "good"
    line = command("diff", [base.contract, head.contract], head.scopes, properties or (), options)
    return DiffResult(
        base=base.contract.name,
        head=" ".join((head.contract.name, *head.contract.changes)),
        scopes=tuple(scope.name for scope in head.scopes),
        rules=rule_changes(base.catalog.model, base.contract, head.catalog.model, head.contract),
        properties=compared,
        differences=differences,
        fixed=tuple(c.name for c in compared if c.base == "violated" and c.head in ("holds", "vacuous")),
        broken=broken,
        still_broken=tuple(n for n in names if any((d.property, d.status) == (n, "still-broken") for d in differences)),
        limits=tuple(limits),
        command=line + (f" --base-model {shlex.quote(base.folder)}" if base.folder else ""),
        outcome="violated" if broken else outcome,
        root_causes=tuple(comparison.root_causes(differences)),
    )
