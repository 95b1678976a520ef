"""Checks a contract in some scopes, and gathers all that was found into one result."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from quiesce.checker.baseline import Baseline, Cause
from quiesce.checker.catalog import Catalog
from quiesce.checker.design.root_causes import root_causes, told_once, ungrouped
from quiesce.checker.explain import pictures
from quiesce.checker.explain.assumed import of_liveness
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explain.ordering import tidied
from quiesce.checker.explore.acceptance import Acceptance
from quiesce.checker.explore.accepted import check_entries, parse
from quiesce.checker.explore.examining import Options, bounds, command, examine
from quiesce.checker.explore.failures import (
    Distinct,
    distinct,
    example_in,
    failure_id,
    scenario_of,
    smallest_scenarios,
    story_in,
)
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import Counterexample, TakenStep, replay
from quiesce.checker.explore.space import Action, Tags
from quiesce.checker.problem import Contract, Problem, Scope, assumptions, spell
from quiesce.checker.prove.stored_failures import Confirmed, beyond, stored_failures
from quiesce.checker.results.check import (
    Assumed,
    CheckResult,
    Failure,
    PropertyResult,
    RootCause,
    ScopeResult,
    Verdict,
    vacuity,
    worst_verdict,
)
from quiesce.checker.results.story import Story

__all__ = ["Options", "Played", "Searched", "check", "failures_of", "search"]
_UNKNOWN: Verdict = "inconclusive"
_INTERRUPTED = "the search was interrupted"
_REFUTED = "it was not searched"
_NOT_SEARCHED = "A stored counterexample settles this, so no scope was searched. To list every failure, add --show all."
_EXACTLY = (
    "An accepted scenario covers only itself, with no further fault. To accept failures by cause, use --write-baseline."
)


def check(
    catalog: Catalog,
    contract: Contract,
    scopes: Sequence[Scope],
    properties: Sequence[str] | None = None,
    options: Options | None = None,
    baseline: Baseline | None = None,
    every_failure: bool = False,
) -> CheckResult:
    """Unless `every_failure` is wanted, there is no search where stored counterexamples refute all that is asked."""
    return search(catalog, contract, scopes, properties or (), options or Options(), baseline, every_failure).result


class Played(NamedTuple):
    failure: Failure
    steps: list[TakenStep]
    """Those of its story."""


@dataclass(frozen=True)
class Searched:
    """A result, with what it takes to play its stories again. It holds nothing of the model, so it can be saved."""

    result: CheckResult
    actions: Mapping[str, tuple[Action, ...]]
    """By id, those of each failure's story."""
    thorough: bool
    """It lists every failure of the scopes."""
    interrupted: bool

    def played(self, catalog: Catalog, contract: Contract, scopes: Sequence[Scope], failure: Failure) -> Played:
        scope = next((scope for scope in scopes if scope.name == failure.scope), beyond(catalog.model))
        return Played(failure, replay(Problem(catalog.model, contract, scope), self.actions[failure.id]))


def search(
    catalog: Catalog,
    contract: Contract,
    scopes: Sequence[Scope],
    properties: Sequence[str],
    options: Options,
    baseline: Baseline | None = None,
    every_failure: bool = False,
) -> Searched:
    run = _Run(catalog, contract, list(properties), options, baseline)
    stored = stored_failures(catalog, contract, run.names, scopes) if scopes[0].by_default else {}
    wanted = every_failure or baseline is not None or contract.accepted or options.pictures
    if not wanted and stored.keys() == set(run.names):
        run.stopped = _REFUTED
    # Wedges and scenarios are found on the transitions.
    graph = any(catalog.model.is_liveness(name) or name in run.by_scenario for name in run.names)
    graph = graph or every_failure or baseline is not None
    for scope in scopes:
        run.cover(scope, graph)
    for found in stored.values():
        run.add_stored(found)
    result = run.result(scopes)
    result = replace(result, root_causes=run.root_causes(result, catalog.guides()))
    examples = {name: run.examples[id(failure.story)][1] for name, failure in result.failures.items()}
    actions = {name: example.prefix + example.loop for name, example in examples.items()}
    return Searched(result, actions, graph and result.complete, run.stopped == _INTERRUPTED)


def failures_of(result: CheckResult) -> Baseline:
    failures = (failure for found in result.properties for failure in found.failures)
    return Baseline.of((Cause(failure.property, failure.cause), failure.scenarios) for failure in failures)


class _Run:
    """One scope's space is let go before the next is explored."""

    def __init__(
        self, catalog: Catalog, contract: Contract, asked: list[str], options: Options, baseline: Baseline | None
    ) -> None:
        self.model, self.narration = catalog.model, narration_of(catalog)
        self.contract, self.asked, self.options, self.baseline = contract, asked, options, baseline
        check_entries(self.model, self.narration, contract)
        self.names = asked or list(self.model.properties)
        self.by_scenario = {name for name, scenario in map(parse, contract.accepted) if scenario}
        self.scopes: list[ScopeResult] = []
        self.failures: dict[str, dict[str, Failure]] = {name: {} for name in self.names}
        self.examples: dict[int, tuple[Problem, Counterexample]] = {}
        """By the identity of the story that tells each."""
        self.used: set[str] = set()
        self.stopped = ""
        """Why the scopes that remain are not searched."""

    def cover(self, scope: Scope, graph: bool) -> None:
        started, verdicts = time.perf_counter(), dict.fromkeys(self.names, _UNKNOWN)
        line = command("check", [self.contract], [replace(scope, by_default=False)], self.asked, self.options)
        result = ScopeResult(scope.name, scope.meaning, bounds(scope), "", 0, 0, 0, (), line, self.stopped)
        try:
            if not self.stopped:
                problem = Problem(self.model, self.contract, scope)
                findings = examine(problem, self.narration, self.options, graph, self.names)
                space = findings.space
                self.stopped = _INTERRUPTED if space.stopped == "interrupted" else ""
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
            self.stopped = _INTERRUPTED
            result = replace(result, stopped=_INTERRUPTED)
        self.scopes.append(replace(result, verdicts=tuple(verdicts.items()), seconds=time.perf_counter() - started))

    def _judge(self, findings: Findings[Any], verdicts: dict[str, Verdict]) -> None:
        """A verdict is entered only with its stories, so an interruption leaves none without."""
        formatter, acceptance = Formatter(findings.problem, self.narration), Acceptance(findings, self.narration)
        place, failures = f"{self.contract.name} in {findings.problem.scope.name}", list[Distinct[Any]]()
        try:
            for name in self.names:
                self.options.progress(f"{place}: judging {name}")
                failures += distinct(findings, formatter, name)
                if not findings.sites(name):
                    verdicts[name] = findings.verdict(name)
            smallest = smallest_scenarios(findings, failures)
        except KeyboardInterrupt:
            self.stopped = findings.shortfall = _INTERRUPTED
            smallest = [[scenario_of(findings, failure.example)] for failure in failures]
        for found, scenarios in zip(failures, smallest, strict=True):
            self.options.progress(f"{place}: telling how {found.cause.property} fails")
            covers = acceptance.covers(found.cause.property, acceptance.failing(found.cause.property, found.sites))
            self._enter(findings, formatter, found, scenarios, covers)
            verdicts[found.cause.property] = "violated"

    def add_stored(self, stored: Confirmed) -> None:
        """It adds something only where the searches did not reach its cause."""
        findings, formatter, found = stored
        if all(failure.cause != found.cause.text for failure in self.failures[found.cause.property].values()):
            own = [scenario_of(findings, found.example)]
            covers = Acceptance(findings, self.narration).covers(found.cause.property, own)
            self._enter(findings, formatter, found, own, covers)

    def _enter(
        self,
        findings: Findings[Any],
        formatter: Formatter,
        found: Distinct[Any],
        smallest: list[Tags],
        covers: list[list[str]],
    ) -> None:
        """`covers` holds the accepted entries for each scenario in which it happens."""
        self.used.update(*covers)
        named = {tags: self.narration.scenario(tags) for tags in smallest}
        new = [t for t in smallest if self.baseline is None or not self.baseline.knows(found.cause, named[t].name)]
        told, name, accepted = (new or smallest)[0], found.cause.property, all(covers)
        failure = earlier = self.failures[name].get(found.signature)
        cost = (accepted or not new, len(named[told].faults))
        if failure is None or cost < _cost(failure)[:2]:
            example, scope = example_in(findings, found, told), findings.problem.scope.name
            story = story_in(findings, formatter, example, self.options.pictures)
            self.examples[id(story)] = findings.problem, tidied(findings.moves, self.narration, example)
            failure = Failure("", name, scope, story, (named[told],), accepted, cause=found.cause.text, known=not new)
        scenarios = (
            *failure.scenarios,
            *(earlier.scenarios if earlier else ()),
            *map(named.__getitem__, new + smallest),
        )
        self.failures[name][found.signature] = replace(failure, scenarios=tuple(dict.fromkeys(scenarios)))

    def result(self, scopes: Sequence[Scope]) -> CheckResult:
        firsts: dict[tuple[str, bool], str] = {}
        properties = tuple(self._property(name, firsts) for name in self.names)
        failing = {found.name for found in properties if found.verdict == "violated" and not found.is_excused()}
        complete = not any(scope.stopped for scope in self.scopes)
        idle = vacuity(self.asked, {scope.name: dict(scope.verdicts) for scope in self.scopes})
        outcome: Literal["good", "violated", "inconclusive"] = "good" if complete and not idle else "inconclusive"
        judged = self.contract.accepted if complete else ()
        failures = [(Cause(f.property, f.cause), f.is_excused()) for found in properties for f in found.failures]
        return CheckResult(
            contract=self.contract.name,
            meaning=self.contract.meaning,
            rules=tuple((name, spell(value)) for name, value in self.contract.rules.items()),
            changes=self.contract.changes,
            scopes=tuple(self.scopes),
            properties=properties,
            command=command("check", [self.contract], scopes, self.asked, self.options),
            outcome="violated" if failing else outcome,
            unneeded=tuple(entry for entry in judged if entry not in self.used and parse(entry)[0] in self.names),
            vacuity=idle,
            baseline=self.baseline.tally(failures, self.names if complete else ()) if self.baseline else None,
            notes=(_NOT_SEARCHED,) * (self.stopped == _REFUTED) + (_EXACTLY,) * bool(failing & self.by_scenario),
        )

    def root_causes(self, result: CheckResult, guides: Sequence[Contract]) -> tuple[RootCause, ...]:
        told = told_once([each for each in result.failures.values() if not each.is_excused()], self.examples)
        try:
            if self.stopped != _INTERRUPTED:
                return root_causes(told, guides, self.options.progress)
        except KeyboardInterrupt:
            self.stopped = _INTERRUPTED
        return ungrouped(told)

    def _property(self, name: str, firsts: dict[tuple[str, bool], str]) -> PropertyResult:
        found = sorted(self.failures[name].items(), key=lambda item: _cost(item[1]))
        verdict = "violated" if found else worst_verdict(dict(scope.verdicts)[name] for scope in self.scopes)
        deciding = [scope for scope in self.scopes if dict(scope.verdicts)[name] == verdict] or self.scopes
        scope = max(deciding, key=lambda scope: scope.states) if verdict == "holds" else deciding[0]
        failures = []
        for signature, failure in found:
            first = firsts.setdefault((signature, failure.is_excused()), id := failure_id(name, signature))
            failures.append(replace(failure, id=id, same_as=first if first != id else ""))
        declared = self.model.properties[name]
        assumed = (Assumed(a.name, a.text) for a in assumptions(self.model, self.contract, name))
        return PropertyResult(
            name=name,
            kind="liveness" if self.model.is_liveness(name) else "safety",
            meaning=declared.meaning,
            verdict=verdict,
            scope=failures[0].scope if failures else scope.name,
            headline=declared.headline,
            why=scope.stopped if verdict == "inconclusive" else "",
            failures=tuple(failures),
            accepted=bool(failures) and all(failure.accepted for failure in failures),
            assumptions=(*assumed, *(of_liveness() if self.model.is_liveness(name) else ())),
        )


def _cost(failure: Failure) -> tuple[bool, int, int]:
    story: Story = failure.story
    length = len(story.beats) if story.loop is None else story.loop
    return failure.is_excused(), len(failure.scenarios[0].faults), length
