"""One run of the prover: what it is about, and what it can start from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.explore.findings import Findings
from quiesce.checker.language import Assumption, Value
from quiesce.checker.problem import Contract, Problem, Scope
from quiesce.checker.prove import notation, store
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import Progress
from quiesce.checker.prove.inference import Inference
from quiesce.checker.prove.solver import QUERY_SECONDS
from quiesce.checker.prove.store import Stored
from quiesce.checker.results.check import ScopeResult
from quiesce.checker.results.prove import Ranking

DISCOVERY_SECONDS = 300.0


@dataclass(frozen=True)
class Argument:
    """A proof that z3 has accepted."""

    clauses: tuple[Clause, ...]
    obligations: int
    framed: int
    scripts: Callable[[], Iterable[tuple[str, str]]]
    """Each obligation's name, and its SMT-LIB text."""
    ranking: Ranking | None = None
    rank: tuple[str, ...] = ()
    """What to store of a ranking argument, besides its clauses."""


@dataclass(frozen=True)
class Task:
    catalog: Catalog
    contract: Contract
    scope: Scope | None = None
    progress: Progress = lambda text: None
    seconds: float = DISCOVERY_SECONDS
    """How long discovery may take for one property."""
    triggered: set[str] = field(default_factory=set)
    """The properties that the searches so far have put to the test."""
    searched: set[str] = field(default_factory=set)
    """The scopes that they have covered whole."""
    options: Mapping[str, Value] | None = None
    """What a proof for any size leaves out."""

    @cached_property
    def inference(self) -> Inference:
        model, query_seconds = self.catalog.model, min(QUERY_SECONDS, self.seconds)
        return Inference(model, self.contract, self.scope, self.candidates, self.progress, query_seconds, self.options)

    @cached_property
    def library(self) -> list[Stored]:
        return store.library(self.catalog, self.contract)

    def examine(self, scope: Scope, graph: bool, max_states: int = Options.max_states) -> Findings[Any]:
        problem, options = Problem(self.catalog.model, self.contract, scope), Options(progress=self.progress)
        findings = examine(problem, narration_of(self.catalog), replace(options, max_states=max_states), graph)
        if findings.space.stopped == "interrupted":
            raise KeyboardInterrupt
        self.triggered.update(filter(findings.triggers, problem.model.properties.keys() - self.triggered))
        if not findings.shortfall:
            self.searched.add(scope.name)
        return findings

    def learn(self, search: ScopeResult) -> None:
        self.triggered.update(name for name, verdict in search.verdicts if verdict in ("holds", "violated"))
        if not search.stopped:
            self.searched.add(search.name)

    def stored(self, property: str) -> list[Stored]:
        """The stored proofs of a property, the likeliest to fit first."""
        proofs = [entry for entry in self.library if entry.property == property and not entry.violated_in]
        return sorted(proofs, key=lambda entry: entry.scope != (self.scope.name if self.scope else ""))

    def declared(self, stem: str, table: str) -> list[Any]:
        """A table from the model's file of that name, and from each file of an extension that has one."""
        modules = (self.catalog.part(stem), *self.catalog.model.definition.added)
        return [getattr(module, table) for module in modules if hasattr(module, table)]

    def limited(self, property: str) -> tuple["Task", tuple[Assumption, ...]]:
        """The task in which to prove a property, with what its proof then assumes beside the property's own."""
        limits = (each for table in self.declared("lemmas", "LIMITS") for each in table if each[0].name == property)
        if self.scope or (limit := next(limits, None)) is None:
            return self, ()
        return replace(self, options=limit[1]), (limit[2],)

    @cached_property
    def lemmas(self) -> dict[str, Clause]:
        functions = chain.from_iterable(self.declared("lemmas", "LEMMAS"))
        lifted = (Clause.lemma(self.catalog.model, function) for function in functions)
        return {clause.text: clause for clause in lifted}

    @property
    def usual(self) -> list[str]:
        """The properties to prove when none is asked for."""
        model = self.catalog.model
        named = [found.name for table in self.declared("lemmas", "PROVED") for found in table]
        return named or [name for name in model.properties if not model.is_liveness(name)]

    def clauses(self, texts: Iterable[str]) -> list[Clause]:
        """Those that still mean something in this model."""
        found = []
        for text in dict.fromkeys(texts):
            with suppress(notation.Unreadable):
                budgets = len(self.scope.budgets) if self.scope else 0
                found.append(self.lemmas.get(text) or Clause(text, *notation.read(self.catalog.model, text, budgets)))
        return found

    def candidates(self) -> Iterator[Clause]:
        yield from self.lemmas.values()
        usable = (entry for entry in self.library if self.scope or not entry.scope)
        yield from self.clauses(text for entry in usable for text in entry.clauses)
