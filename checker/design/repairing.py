"""Finds every smallest set of rule changes that makes some properties hold, and breaks no other.

A set that fails has a counterexample, and any repair that contains the set must also change a rule that the
counterexample read. So the search grows sets only by such rules, and misses no repair.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal

from quiesce.checker.catalog import Catalog
from quiesce.checker.design.comparing import rule_changes
from quiesce.checker.design.retrying import CachedExample, Retrier
from quiesce.checker.explore.examining import Options, command, examine
from quiesce.checker.explore.replay import ReplayError
from quiesce.checker.problem import Contract, Problem, Scope, assignment, values_of
from quiesce.checker.results.check import Verdict, vacuity, worst_verdict
from quiesce.checker.results.design import Fallback, Repair, RepairResult

Changes = frozenset[tuple[str, int]]
"""Rules, each with the code of its new value."""
ADAPTED = 4
"""How many counterexamples from searches are adapted to a set before it gets a search of its own."""


def repair(
    catalog: Catalog,
    contract: Contract,
    scopes: Sequence[Scope],
    properties: Sequence[str] | None = None,
    options: Options | None = None,
    max_changes: int = 3,
) -> RepairResult:
    """Without `properties`, those that the contract violates and does not wholly accept must hold."""
    search = _Search(catalog, contract, scopes, properties or (), options or Options())
    fallback = None
    try:
        search.run(max_changes)
        if search.needed and not (search.repairs or search.limits) and (recommended := catalog.recommended()):
            fallback = search.fallback(recommended)
    except KeyboardInterrupt:
        search.limits.append("The search was interrupted.")
    outcome: Literal["good", "violated", "inconclusive"] = "good" if search.repairs or not search.needed else "violated"
    return RepairResult(
        contract=" ".join((contract.name, *contract.changes)),
        scopes=tuple(scope.name for scope in scopes),
        properties=tuple(search.wanted),
        needed=search.needed,
        max_changes=max_changes,
        repairs=tuple(search.repairs.values()),
        candidates=search.candidates(max_changes),
        tried=search.tried,
        explored=search.explored,
        limits=tuple(dict.fromkeys(search.limits)),
        outcome="inconclusive" if search.limits else outcome,
        fallback=fallback,
    )


class _Search:
    def __init__(
        self, catalog: Catalog, contract: Contract, scopes: Sequence[Scope], asked: Sequence[str], options: Options
    ) -> None:
        self.model, self.contract, self.scopes, self.options = catalog.model, contract, scopes, options
        self.asked, self.wanted, self.needed = asked, list(asked), True
        problems = [Problem(self.model, contract, scope) for scope in scopes]
        self.retriers = [Retrier(problem, index) for index, problem in enumerate(problems)]
        self.codes = {name: problems[0].settings[name] for name in self.model.rules}
        self.others = {
            name: [code for code in range(len(values_of(spec.type))) if code != self.codes[name]]
            for name, spec in self.model.rules.items()
            if not spec.about.assumption
        }
        self.engines = [options.engine] * len(scopes)
        self.before: dict[str, Verdict] = {}
        self.tolerated: list[set[str]] = []
        """For each scope, what was violated there before and need not be repaired."""
        self.examples: list[CachedExample] = []
        """From searches, the one that last ruled out a set first."""
        self.repairs: dict[Changes, Repair] = {}
        self.limits: list[str] = []
        self.tried = self.explored = 0

    def candidates(self, most: int) -> int:
        sets = [1] + [0] * most
        for codes in self.others.values():
            sets = [1, *(sets[size] + sets[size - 1] * len(codes) for size in range(1, most + 1))]
        return sum(sets) - 1

    def run(self, most: int) -> None:
        if not self._survey():
            return
        failed: dict[Changes, CachedExample | None] = {frozenset(): min(self.examples, key=_breadth)}
        for size in range(1, most + 1):
            level = sorted(
                {grown for changes, cached in failed.items() for grown in self._grown(changes, cached)}, key=sorted
            )
            parents, failed = failed, {}
            for at, changes in enumerate(level):
                if not any(found <= changes for found in self.repairs):
                    counts = f"{len(self.repairs)} found, {self.explored} explored"
                    self.options.progress(f"sets of {size}: {at:,} of {len(level):,} tried, {counts}")
                    near = (parents.get(frozenset(part)) for part in combinations(sorted(changes), size - 1))
                    cached = self._refute(changes, [cached for cached in near if cached]) or self._explore(changes)
                    if changes not in self.repairs:
                        failed[changes] = cached

    def fallback(self, recommended: Contract) -> Fallback | None:
        """It is offered only if a search shows that it helps, with the same assumptions about the world."""
        assumed = (name for name in self.model.rules if name not in self.others)
        kept = (name for name in assumed if self.contract.rules[name] != recommended.rules[name])
        contract = recommended.setting(self.model, *(assignment(name, self.contract.rules[name]) for name in kept))
        verdicts = []
        for scope in self.scopes:
            findings = examine(Problem(self.model, contract, scope), options=self.options, properties=self.wanted)
            verdicts.append([findings.verdict(name) for name in self.wanted])
        if any(worst_verdict(found) != "holds" for found in zip(*verdicts, strict=True)):
            return None
        changes = rule_changes(self.model, self.contract, self.model, contract)
        return Fallback(
            contract.name, len(changes), command("check", [contract], self.scopes, self.asked, self.options)
        )

    def _survey(self) -> bool:
        """Explore the contract as it stands, and say whether there is something to repair."""
        verdicts: list[dict[str, Verdict]] = []
        for index, scope in enumerate(self.scopes):
            findings = examine(Problem(self.model, self.contract, scope), options=self.options)
            if findings.shortfall:
                self.limits.append(f"In {scope.name}, {findings.shortfall}.")
                return False
            self.engines[index] = findings.space.engine if findings.space.engine == "compiled" else self.options.engine
            verdicts.append({name: findings.verdict(name) for name in self.model.properties})
            violated = {name for name, verdict in verdicts[-1].items() if verdict == "violated"}
            self.tolerated.append(violated - set(self.asked) if self.asked else violated & set(self.contract.accepted))
            self.retriers[index].use(self.codes)
            for name in sorted(violated - self.tolerated[-1]):
                self._learn(self.retriers[index].exact(findings.first(name)))
        self.before = {name: worst_verdict(found[name] for found in verdicts) for name in self.model.properties}
        failing = (name for name, verdict in self.before.items() if verdict == "violated")
        self.wanted = self.wanted or [name for name in failing if name not in self.contract.accepted]
        if idle := vacuity(self.asked, dict(zip((scope.name for scope in self.scopes), verdicts, strict=True))):
            self.limits.append(f"{idle[0].upper()}{idle[1:]}.")
        self.needed = bool(self.examples)
        return self.needed and not idle

    def _learn(self, cached: CachedExample | None) -> CachedExample:
        if cached is None:
            raise ReplayError("a counterexample does not replay under its own contract")
        self.examples.insert(0, cached)
        return cached

    def _grown(self, changes: Changes, cached: CachedExample | None) -> Iterator[Changes]:
        """A set that failed without a counterexample teaches nothing, so any rule may help it."""
        for name in (self.others.keys() if cached is None else cached.rules.keys()) - dict(changes).keys():
            yield from (changes | {(name, code)} for code in self.others.get(name, ()))

    def _refute(self, changes: Changes, near: list[CachedExample]) -> CachedExample | None:
        """`near` holds the counterexamples of the sets with one change fewer."""
        codes, known = self.codes | dict(changes), [*sorted(near, key=_breadth), *self.examples]
        if agreeing := [cached for cached in known if cached.rules.items() <= codes.items()]:
            return min(agreeing, key=_breadth)
        self.tried += 1
        for retrier in self.retriers:
            retrier.use(codes)
        distinct = list({(cached.scope, id(cached.example)): cached for cached in known}.values())
        for attempt, examples in ((Retrier.exact, distinct), (Retrier.adapted, distinct[: len(near) + ADAPTED])):
            for cached in examples:
                if found := attempt(self.retriers[cached.scope], cached.example):
                    self.examples.sort(key=lambda other: other.example is not cached.example)
                    return found
        return None

    def _explore(self, changes: Changes) -> CachedExample | None:
        """A counterexample if there is one. A set that has none, and triggers what is wanted, is a repair."""
        self.explored += 1
        assignments = [assignment(name, values_of(self.model.rules[name].type)[code]) for name, code in sorted(changes)]
        contract, verdicts = self.contract.setting(self.model, *assignments), list[dict[str, Verdict]]()
        for index, scope in enumerate(self.scopes):
            options = replace(self.options, engine=self.engines[index])
            findings = examine(Problem(self.model, contract, scope), options=options)
            if findings.space.stopped == "interrupted":
                raise KeyboardInterrupt
            for name in dict.fromkeys((*self.wanted, *self.model.properties)):
                if name not in self.tolerated[index] and findings.verdict(name) == "violated":
                    return self._learn(self.retriers[index].exact(findings.first(name)))
            if findings.shortfall:
                self.limits.append(f"With {', '.join(assignments)} in {scope.name}, {findings.shortfall}.")
                return None
            verdicts.append({name: findings.verdict(name) for name in self.model.properties})
        after = {name: worst_verdict(found[name] for found in verdicts) for name in self.model.properties}
        if all(after[name] == "holds" for name in self.wanted):
            failed = [
                name for name, verdict in self.before.items() if verdict == "violated" and name not in self.wanted
            ]
            self.repairs[changes] = Repair(
                rule_changes(self.model, self.contract, self.model, contract),
                tuple(name for name in failed if after[name] == "holds"),
                tuple(name for name in failed if after[name] == "violated"),
                command("check", [contract], self.scopes, self.asked, self.options),
            )
        return None


def _breadth(cached: CachedExample) -> int:
    return len(cached.rules)
