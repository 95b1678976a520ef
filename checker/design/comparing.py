"""Compares two contracts scenario by scenario, so that a new wedge shows beside an old one of the same property."""

import shlex
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from quiesce.checker import ir
from quiesce.checker.catalog import Catalog
from quiesce.checker.explore import pictures
from quiesce.checker.explore.acceptance import check_entries
from quiesce.checker.explore.accepted import accepts
from quiesce.checker.explore.examining import Options, command, examine
from quiesce.checker.explore.failures import Distinct, distinct, story_of
from quiesce.checker.explore.space import Tags
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.wording import narration_of
from quiesce.checker.problem import Contract, Problem, Scope, spell
from quiesce.checker.results.check import Verdict, worst_verdict
from quiesce.checker.results.design import Compared, Difference, DiffResult, RuleChange, Status

SURVEY = 5_000_000
"""The nodes that each side may visit to list scenarios, besides ten visits for each state."""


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


class _Side:
    """One contract, explored in one scope."""

    def __init__(self, version: Version, scope: Scope, options: Options) -> None:
        problem, self.narration = Problem(version.catalog.model, version.contract, scope), narration_of(version.catalog)
        self.findings, self.teller = examine(problem, self.narration, options), Teller(problem, self.narration)
        if self.findings.space.stopped == "interrupted":
            raise KeyboardInterrupt
        self.name, self.scope, self.properties = version.contract.name, scope.name, problem.model.properties
        self._fails: dict[tuple[str, int, Tags], bool] = {}
        self.whole: int | None = None

    def fails(self, property: str, slot: int, scenario: Tags) -> bool:
        """For this very entity, or else one that is wedged anyway would hide a new wedge of its neighbour.

        A fault that has no chance to happen here, as when a wedge comes first, changes nothing.
        """
        if (property, slot, scenario) not in self._fails:
            known = self.findings.scenarios
            every = self.findings.sites(property) if property in self.properties else []
            sites = [site for site in every if site.slot == slot]
            fails = self.findings.fails_in(sites, scenario)
            if sites and not fails and not len(known.reached(scenario)):
                fewer = (s for s in known.smaller(scenario) if len(known.faults(s)) < len(known.faults(scenario)))
                fails = any(self.fails(property, slot, smaller) for smaller in fewer)
            self._fails[property, slot, scenario] = fails
        return self._fails[property, slot, scenario]

    def failures(self, property: str) -> Iterator[tuple[Distinct[Any], Tags, set[Tags]]]:
        """Each distinct failure of each entity, with its cheapest story's scenario and all its known ones."""
        for whole in distinct(self.findings, self.teller, property):
            reached, self.whole = self.findings.scenarios.survey(SURVEY + 10 * self.findings.space.states)
            for slot in dict.fromkeys(site.slot for site in whole.sites):
                sites = [site for site in whole.sites if site.slot == slot]
                example = whole.example if slot == whole.example.slot else self.findings.cheapest(sites)
                told = self.teller.tell(example.prefix).scenario
                assert told is not None
                own = tuple(sorted((*told.faults, *self.findings.scenarios.marks.intersection(told.marks))))
                yield Distinct(whole.signature, example, sites), own, {own} | self.findings.failing(sites, reached)


class _Comparison:
    def __init__(self, base: Version, head: Version, names: Sequence[str], options: Options) -> None:
        self.base, self.head, self.names, self.options = base, head, names, options
        self.found: dict[tuple[Status, str, bool, Hashable], Difference] = {}
        self.verdicts: dict[tuple[bool, str], list[Verdict]] = {}
        self.limits: list[str] = []
        self.complete = True

    def cover(self, base_scope: Scope, head_scope: Scope) -> None:
        base, head = _Side(self.base, base_scope, self.options), _Side(self.head, head_scope, self.options)
        for name in self.names:
            self.options.progress(f"{head.scope}: comparing {name}")
            for side, other in ((head, base), (base, head)):
                if name in side.properties:
                    self.verdicts.setdefault((side is head, name), []).append(side.findings.verdict(name))
                    self._compare(name, side, other, side is head)
        for side in (base, head):
            if side.findings.shortfall:
                self.complete = False
                self.limits.append(f"For {side.name} in {side.scope}, {side.findings.shortfall}.")
        if depths := [side.whole for side in (base, head) if side.whole is not None]:
            self.limits.append(
                f"In {head.scope}, every scenario with up to {min(depths)} faults was compared. "
                "With more, each distinct failure was compared in its cheapest scenario only."
            )

    def _compare(self, name: str, side: _Side, other: _Side, is_head: bool) -> None:
        if not is_head and name not in other.properties:
            return
        for found, own, scenarios in side.failures(name):
            groups: dict[tuple[Status, bool], list[Tags]] = {}
            for scenario in scenarios:
                status: Status = "unknown" if other.findings.shortfall else "broken" if is_head else "fixed"
                if other.fails(name, found.example.slot, scenario):
                    status = "still-broken"
                if is_head or status != "still-broken":
                    known = is_head and accepts(self.head.contract.accepted, name, side.narration.scenario(scenario))
                    groups.setdefault((status, known), []).append(scenario)
            for (status, known), group in groups.items():
                self._enter(side, found, own, side.findings.scenarios.minimal(group), status, known)

    def _enter(
        self, side: _Side, found: Distinct[Any], own: Tags, smallest: list[Tags], status: Status, known: bool
    ) -> None:
        example, key = found.example, (status, found.example.property, known, found.signature)
        scenarios = tuple(map(side.narration.scenario, sorted(smallest, key=own.__ne__)))
        if earlier := self.found.get(key):
            self.found[key] = replace(earlier, scenarios=tuple(dict.fromkeys(earlier.scenarios + scenarios)))
            return
        if own not in smallest:
            example = side.findings.counterexample_in(found.sites, smallest[0])
        story = story_of(side.findings, side.teller, example)
        if self.options.pictures:
            story = replace(story, graph=pictures.picture(side.findings, side.teller, example))
        self.found[key] = Difference("", status, example.property, side.scope, scenarios, story, known)

    def differences(self) -> Iterator[Difference]:
        for status in get_args(Status):
            firsts: dict[Hashable, str] = {}
            entries = [(key, found) for key, found in self.found.items() if key[0] == status]
            entries.sort(key=lambda entry: (entry[1].accepted, len(entry[1].scenarios[0].faults)))
            for number, (key, found) in enumerate(entries, 1):
                first = firsts.setdefault(key[2:], id := f"{status}/{number}")
                yield replace(found, id=id, same_as=first if first != id else "")

    def verdict(self, is_head: bool, name: str) -> Verdict | None:
        if name not in (self.head if is_head else self.base).catalog.model.properties:
            return None
        verdicts = self.verdicts.get((is_head, name), [])
        return worst_verdict(verdicts + ["inconclusive"] * (len(self.head.scopes) - len(verdicts)))


def diff(
    base: Version, head: Version, properties: Sequence[str] | None = None, options: Options | None = None
) -> DiffResult:
    options = options or Options()
    check_entries(head.catalog.model, narration_of(head.catalog), head.contract)
    names = properties or list({**head.catalog.model.properties, **base.catalog.model.properties})
    comparison = _Comparison(base, head, names, options)
    try:
        for scopes in zip(base.scopes, head.scopes, strict=True):
            comparison.cover(*scopes)
    except KeyboardInterrupt:
        comparison.complete = False
        comparison.limits.append("The comparison was interrupted.")
    differences = tuple(comparison.differences())
    compared = tuple(Compared(name, comparison.verdict(False, name), comparison.verdict(True, name)) for name in names)
    broken = tuple(
        n for n in names if any((d.property, d.status, d.accepted) == (n, "broken", False) for d in differences)
    )
    outcome: Literal["good", "violated", "inconclusive"] = "good" if comparison.complete else "inconclusive"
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
        limits=tuple(comparison.limits),
        command=line + (f" --base-model {shlex.quote(base.folder)}" if base.folder else ""),
        outcome="violated" if broken else outcome,
    )
