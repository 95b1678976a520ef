"""Checks a contract in some scopes, and gathers all that was found into one result."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal

from quiesce.checker.catalog import Catalog
from quiesce.checker.explore import pictures
from quiesce.checker.explore.acceptance import Acceptance, check_entries
from quiesce.checker.explore.accepted import parse
from quiesce.checker.explore.examining import Options, bounds, command, examine
from quiesce.checker.explore.failures import Distinct, distinct, story_of
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.wording import narration_of
from quiesce.checker.problem import Contract, Problem, Scope, assumptions, spell
from quiesce.checker.results.check import (
    Assumed,
    CheckResult,
    Failure,
    PropertyResult,
    ScopeResult,
    Verdict,
    worst_verdict,
)
from quiesce.checker.results.story import Scenario, Story

__all__ = ["Options", "check"]
SURVEY = 400_000
"""The nodes that may be visited to list each failure's scenarios. In a larger scope, those of two faults are listed."""


def check(
    catalog: Catalog,
    contract: Contract,
    scopes: Sequence[Scope],
    properties: Sequence[str] | None = None,
    options: Options | None = None,
) -> CheckResult:
    """With `properties`, only those are checked, and one that is vacuous makes the outcome inconclusive."""
    run = _Run(catalog, contract, list(properties or ()), options or Options())
    for scope in scopes:
        run.cover(scope)
    return run.result(scopes)


class _Run:
    """One scope's space is let go before the next is explored."""

    def __init__(self, catalog: Catalog, contract: Contract, asked: list[str], options: Options) -> None:
        self.model, self.narration = catalog.model, narration_of(catalog)
        self.contract, self.asked, self.options = contract, asked, options
        check_entries(self.model, self.narration, contract)
        self.names = asked or list(self.model.properties)
        self.scopes: list[ScopeResult] = []
        self.failures: dict[str, dict[Hashable, Failure]] = {name: {} for name in self.names}
        self.unaccepted: set[str] = set()
        self.used: set[str] = set()
        self.interrupted = False

    def cover(self, scope: Scope) -> None:
        started, verdicts = time.perf_counter(), dict.fromkeys(self.names, _UNKNOWN)
        line = command("check", [self.contract], [scope], self.asked, self.options)
        result = ScopeResult(scope.name, scope.meaning, bounds(scope), "", 0, 0, 0, (), line, _INTERRUPTED)
        try:
            if not self.interrupted:
                findings = examine(
                    Problem(self.model, self.contract, scope), self.narration, self.options, self._graph()
                )
                space = findings.space
                self.interrupted = space.stopped == "interrupted"
                result = replace(result, engine=space.engine, states=space.states, transitions=space.transitions)
                self._judge(findings, verdicts)
                steps = (step for at, step in enumerate(self.model.steps) if at not in space.taken)
                result = replace(
                    result,
                    stopped=findings.shortfall,
                    symmetry=space.symmetry,
                    never_taken=() if space.stopped else tuple(s.name for s in steps if s.actor.name != "property"),
                    machines=pictures.machines(findings, self.narration)
                    if self.options.pictures and findings.has_graph
                    else (),
                )
        except KeyboardInterrupt:
            self.interrupted = True
        self.scopes.append(replace(result, verdicts=tuple(verdicts.items()), seconds=time.perf_counter() - started))

    def _graph(self) -> bool:
        by_scenario = {property for property, parts in map(parse, self.contract.accepted) if parts}
        return any(self.model.is_liveness(name) or name in by_scenario for name in self.names)

    def _judge(self, findings: Findings[Any], verdicts: dict[str, Verdict]) -> None:
        """A verdict is entered only with its stories, so an interruption leaves none without."""
        teller, acceptance = Teller(findings.problem, self.narration), Acceptance(findings, self.narration)
        for name in self.names:
            self.options.progress(f"{self.contract.name} in {findings.problem.scope.name}: judging {name}")
            verdict = findings.verdict(name)
            if verdict == "violated":
                if not acceptance.accepts(findings.sites(name)):
                    self.unaccepted.add(name)
                for found in distinct(findings, teller, name):
                    self._enter(findings, teller, found, acceptance.accepts(found.sites))
            verdicts[name] = verdict
        self.used |= acceptance.used

    def _enter(self, findings: Findings[Any], teller: Teller, found: Distinct[Any], accepted: bool) -> None:
        example, known = found.example, self.failures[found.example.property]
        earlier = known.get(found.signature)
        own = teller.tell(example.prefix).scenario
        assert own is not None
        if earlier is None or len(own.faults) < len(earlier.scenarios[0].faults) or earlier.accepted > accepted:
            story = story_of(findings, teller, example)
            if self.options.pictures:
                story = replace(story, graph=pictures.picture(findings, teller, example))
            failure = Failure("", example.property, findings.problem.scope.name, story, (own,), accepted)
        else:
            failure = earlier
        scenarios = (*failure.scenarios, *(earlier.scenarios if earlier else ()), *self._scenarios(findings, found))
        known[found.signature] = replace(failure, scenarios=tuple(dict.fromkeys(scenarios)))

    def _scenarios(self, findings: Findings[Any], found: Distinct[Any]) -> list[Scenario]:
        if not findings.has_graph:
            return []
        reached, _ = findings.scenarios.survey(*((None, 2) if findings.space.states > SURVEY else (SURVEY, None)))
        failing = findings.failing([site for site in found.sites if site.slot == found.example.slot], reached)
        return [self.narration.scenario(tags) for tags in findings.scenarios.minimal(failing)]

    def result(self, scopes: Sequence[Scope]) -> CheckResult:
        firsts: dict[Hashable, str] = {}
        properties = tuple(self._property(name, firsts) for name in self.names)
        outcome: Literal["good", "violated", "inconclusive"] = "good"
        if any(found.verdict == "violated" and not found.accepted for found in properties):
            outcome = "violated"
        elif any(scope.stopped for scope in self.scopes) or (
            self.asked and any(p.verdict == "vacuous" for p in properties)
        ):
            outcome = "inconclusive"
        judged = () if any(scope.stopped for scope in self.scopes) else self.contract.accepted
        return CheckResult(
            contract=self.contract.name,
            meaning=self.contract.meaning,
            rules=tuple((name, spell(value)) for name, value in self.contract.rules.items()),
            changes=self.contract.changes,
            scopes=tuple(self.scopes),
            properties=properties,
            command=command("check", [self.contract], scopes, self.asked, self.options),
            outcome=outcome,
            unneeded=tuple(entry for entry in judged if entry not in self.used and parse(entry)[0] in self.names),
        )

    def _property(self, name: str, firsts: dict[Hashable, str]) -> PropertyResult:
        verdict = worst_verdict(dict(scope.verdicts)[name] for scope in self.scopes)
        deciding = [scope for scope in self.scopes if dict(scope.verdicts)[name] == verdict]
        scope = max(deciding, key=lambda scope: scope.states) if verdict == "holds" else deciding[0]
        found = sorted(self.failures[name].items(), key=lambda item: _cost(item[1])) if verdict == "violated" else []
        failures = []
        for number, (signature, failure) in enumerate(found, 1):
            first = firsts.setdefault(signature, id := f"{name}/{number}")
            failures.append(replace(failure, id=id, same_as=first if first != id else ""))
        declared = self.model.properties[name]
        return PropertyResult(
            name=name,
            kind="liveness" if self.model.is_liveness(name) else "safety",
            meaning=declared.meaning,
            verdict=verdict,
            scope=failures[0].scope if failures else scope.name,
            headline=declared.headline,
            why=scope.stopped if verdict == "inconclusive" else "",
            failures=tuple(failures),
            accepted=verdict == "violated" and name not in self.unaccepted,
            assumptions=tuple(Assumed(a.name, a.text) for a in assumptions(self.model, self.contract, name)),
        )


_UNKNOWN: Verdict = "inconclusive"
_INTERRUPTED = "the search was interrupted"


def _cost(failure: Failure) -> tuple[bool, int, int]:
    story: Story = failure.story
    return failure.accepted, len(failure.scenarios[0].faults), len(story.beats) if story.loop is None else story.loop
