"""Decides each property: from what is stored if that still stands, and otherwise by discovery or by search."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol

from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.assumed import of_liveness
from quiesce.checker.explore.examining import Options, command
from quiesce.checker.problem import Contract, Scope, assumptions
from quiesce.checker.prove import refuting, safety, showing, solver, store
from quiesce.checker.prove.discovery import Progress, Stuck
from quiesce.checker.prove.refuting import Refutation
from quiesce.checker.prove.store import Stored
from quiesce.checker.prove.stored_failures import BEYOND
from quiesce.checker.prove.task import DISCOVERY_SECONDS, Argument, Task
from quiesce.checker.results.check import Assumed, ScopeResult, vacuity
from quiesce.checker.results.prove import Invariant, Proof, ProveResult

FIRST_TRY_SECONDS = 20.0
"""A safety property that resists for this long is often false, which a search shows sooner."""


class Vacuous:
    """Nothing triggers the property, so a proof of it would say nothing."""


Decision = Argument | Refutation | Stuck | Vacuous


class Method(Protocol):
    """A module that proves one kind of property."""

    def recheck(self, task: Task, name: str) -> Argument | None: ...
    def discover(self, task: Task, name: str, seconds: float) -> Argument: ...


def prove(
    catalog: Catalog,
    contract: Contract,
    properties: Sequence[str] | None = None,
    scopes: Sequence[Scope] = (),
    progress: Progress | None = None,
    seconds: float = DISCOVERY_SECONDS,
    folder: str = "",
    searches: Sequence[ScopeResult] = (),
) -> ProveResult:
    """With no scope, for any size. `folder` is that of an edited model, for the command that gives this result.

    `searches` of shipped scopes, for every property under this contract, need not be repeated to see what is triggered.
    """
    runs = [Run(catalog, contract, scope, progress, seconds) for scope in [*scopes] or (None,)]
    for search in () if scopes else searches:
        runs[0].task.learn(search)
    results = [run.result(properties) for run in runs]
    return replace(
        results[0],
        scope=", ".join(scope.name for scope in scopes),
        proofs=tuple(map(_worst, zip(*(result.proofs for result in results), strict=True))),
        command=command("prove", [contract], scopes, properties or (), Options(model=folder)),
        vacuity=vacuity(properties or (), {r.scope: {p.name: p.verdict for p in r.proofs} for r in results}),
    )


def _worst(proofs: Sequence[Proof]) -> Proof:
    """Of one property in several scopes."""
    worst = max(proofs, key=lambda proof: ("vacuous", "proved", "unknown", "violated").index(proof.verdict))
    alike = ", ".join(proof.scope for proof in proofs if proof.verdict == worst.verdict)
    return worst if worst.verdict == "violated" else replace(worst, scope=alike)


class Run:
    def __init__(
        self,
        catalog: Catalog,
        contract: Contract,
        scope: Scope | None = None,
        progress: Progress | None = None,
        seconds: float = DISCOVERY_SECONDS,
    ) -> None:
        self._progress, self._subject = progress or (lambda text: None), ""
        self.task = Task(catalog, contract, scope, self._report, seconds)
        self._limited = cache(self.task.limited)
        self.decisions: dict[str, Decision] = {}

    def _report(self, text: str) -> None:
        self._progress(f"{self._subject}: {text}")

    def decide(self, name: str) -> Decision:
        self._subject = name
        self.decisions[name] = self._within(self.task.scope, name) if self.task.scope else self._for_any_size(name)
        return self.decisions[name]

    def _method(self, name: str) -> Method:
        if not self.task.catalog.model.is_liveness(name):
            return safety
        from quiesce.checker.prove import ranking

        return ranking

    def _discover(self, name: str, seconds: float) -> Argument | Stuck:
        try:
            return self._method(name).discover(self._limited(name)[0], name, seconds)
        except Stuck as stuck:
            return stuck

    def _within(self, scope: Scope, name: str) -> Decision:
        """The encoding leaves out a step that finds no free slot, so a search must first show that none does."""
        refutation, _, shortfall = refuting.search(self.task, name, [scope])
        if refutation or shortfall:
            return refutation or Stuck(shortfall)
        if name not in self.task.triggered:
            return Vacuous()
        return self._method(name).recheck(self.task, name) or self._discover(name, self.task.seconds)

    def _for_any_size(self, name: str) -> Decision:
        task, scopes = self.task, self.task.catalog.scopes()
        self._report("checking what is stored")
        if known := refuting.replay(task, name) or self._method(name).recheck(self._limited(name)[0], name):
            return known
        # Discovery soon meets a state that breaks a safety property. It is slower to give up on a wedge.
        liveness = task.catalog.model.is_liveness(name)
        early, started = refuting.glance(task, name, scopes if liveness else []), time.process_time()
        first_try = task.seconds if liveness else min(FIRST_TRY_SECONDS, task.seconds)
        found, spent = early.refutation or self._discover(name, first_try), time.process_time() - started
        if not isinstance(found, Stuck):
            return found
        late = refuting.search(task, name, [scope for scope in scopes if scope.name not in early.whole])
        if late.refutation:
            return late.refutation
        if not liveness and FIRST_TRY_SECONDS < spent < task.seconds:
            if not isinstance(found := self._discover(name, task.seconds), Stuck):
                return found
        found.holds_in = (*early.whole, *late.whole)
        if found.failure and found.failure.path is not None and found.failure.claim == name:
            return refuting.from_samples(task, found.failure)
        return found

    def _untriggered(self, name: str) -> Stuck | Vacuous | None:
        """A proof counts only if some behaviour puts the property to the test."""
        task, scopes = self.task, self.task.catalog.scopes()
        for most in (refuting.GLANCE, Options.max_states):
            for scope in scopes:
                if name not in task.triggered and scope.name not in task.searched:
                    task.examine(scope, graph=False, max_states=most)
        if name in task.triggered:
            return None
        if cut := [scope.name for scope in scopes if scope.name not in task.searched]:
            return Stuck(f"nothing was found that triggers it, and {', '.join(cut)} could not be searched whole")
        return Vacuous()

    def proof(self, name: str) -> Proof:
        task, started = self.task, time.perf_counter()
        model, declared = task.catalog.model, task.catalog.model.properties[name]
        decision = self.decide(name)
        if isinstance(decision, Argument):
            decision = self._untriggered(name) or decision
        proof = Proof(
            name,
            "liveness" if model.is_liveness(name) else "safety",
            declared.meaning,
            "unknown",
            task.scope is None,
            declared.headline,
            task.scope.name if task.scope else "",
            seconds=time.perf_counter() - started,
        )
        if isinstance(decision, Vacuous):
            return replace(proof, verdict="vacuous", unbounded=False)
        if isinstance(decision, Stuck):
            failure = showing.show(decision.failure) if decision.failure else None
            return replace(proof, why=decision.why, failure=failure, holds_in=decision.holds_in)
        if isinstance(decision, Refutation):
            scope = "" if decision.stored.violated_in == BEYOND else decision.stored.violated_in
            return replace(proof, verdict="violated", unbounded=False, scope=scope, story=decision.story)
        assumed = (*assumptions(model, task.contract, name), *self._limited(name)[1])
        helpful = decision.ranking.helpful if decision.ranking else ()
        relied_on = of_liveness(step for step in model.steps if step.name in helpful) if decision.ranking else []
        known = {text for entry in task.library for text in entry.clauses} | set(task.lemmas)
        return replace(
            proof,
            verdict="proved",
            invariants=tuple(Invariant(c.text, c.words, c.text in task.lemmas) for c in decision.clauses),
            discovered=sum(clause.text not in known for clause in decision.clauses),
            obligations=decision.obligations,
            framed=decision.framed,
            assumptions=(*(Assumed(a.name, a.text) for a in assumed), *relied_on),
            ranking=decision.ranking,
        )

    def result(self, properties: Sequence[str] | None = None, saving: bool = False) -> ProveResult:
        contract, scope = self.task.contract, self.task.scope
        proofs = []
        for name in properties or self.task.usual:
            proofs.append(self.proof(name))
            if saving:
                self.save()
        line = command("prove", [contract], [scope] if scope else [], properties or (), Options())
        where = scope.name if scope else ""
        return ProveResult(
            contract.name, contract.meaning, contract.changes, where, tuple(proofs), line, solver.VERSION
        )

    def save(self) -> None:
        """Store what was decided, under a shipped contract's name. An unknown verdict leaves its entry as it was."""
        path, scope = (
            store.path_of(self.task.catalog, self.task.contract.name),
            self.task.scope.name if self.task.scope else "",
        )
        entries = {(entry.scope, entry.property): entry for entry in store.read(path)}
        for name, decision in self.decisions.items():
            if isinstance(decision, Argument):
                texts = tuple(sorted(clause.text for clause in decision.clauses))
                entries[scope, name] = Stored(name, scope, texts, decision.rank)
            elif isinstance(decision, Refutation) and not scope:
                entries[scope, name] = decision.stored
        order = list(self.task.catalog.model.properties)
        kept = sorted((key for key in entries if key[1] in order), key=lambda key: (key[0], order.index(key[1])))
        store.write(path, (entries[key] for key in kept))
