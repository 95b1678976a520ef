"""Holds what exploration found against a contract's `accepted` list."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Generic

from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.accepted import covering, parse
from quiesce.checker.explore.findings import Findings, Site
from quiesce.checker.explore.scenarios import OTHER, Scenarios
from quiesce.checker.explore.space import N, Tags
from quiesce.checker.results.story import parts_of


class Acceptance(Generic[N]):
    """Scenarios that no entry names are lumped together, so every behaviour is covered, however large the scope."""

    def __init__(self, findings: Findings[N], narration: type[Narrator]) -> None:
        self._findings, self._narration, self._entries = findings, narration, findings.problem.contract.accepted

    @cached_property
    def _scenarios(self) -> Scenarios[N]:
        named = (parts_of(parse(entry)[1]) for entry in self._entries)
        tags = [tuple(sorted(part for part, _ in parts if part != self._narration.unmarked)) for parts in named]
        return Scenarios(self._findings.space, self._narration.marks.values(), tags)

    def covers(self, property: str, scenarios: Iterable[Tags]) -> list[list[str]]:
        """For each scenario, the entries that cover it."""
        names = (None if tags == OTHER else self._narration.scenario(tags).name for tags in scenarios)
        return [covering(self._entries, property, name) for name in names]

    def failing(self, property: str, sites: Sequence[Site[N]]) -> set[Tags]:
        """The scenarios in which a failure happens, told apart as far as the entries do."""
        if not any(name == property and scenario for name, scenario in map(parse, self._entries)):
            return {OTHER}
        return self._findings.failing(sites, self._scenarios.survey(), self._scenarios)
