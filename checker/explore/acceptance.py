"""Holds what exploration found against a contract's `accepted` list."""

from collections.abc import Iterable
from typing import Generic

from quiesce.checker.errors import unknown
from quiesce.checker.explore.accepted import covering, parse
from quiesce.checker.explore.findings import Findings, Site
from quiesce.checker.explore.scenarios import Scenarios
from quiesce.checker.explore.space import N
from quiesce.checker.explore.wording import Narrator
from quiesce.checker.ir import Model
from quiesce.checker.problem import Contract


def check_entries(model: Model, narration: type[Narrator], contract: Contract) -> None:
    """A misspelt scenario would accept nothing, and say nothing."""
    valid = [*model.faults, *narration.marks.values(), *filter(None, [narration.unmarked])]
    for entry in contract.accepted:
        for part in parse(entry)[1]:
            if part not in valid:
                raise unknown("part of a scenario", part, valid, f"{contract.name}: accepted entry {entry!r}")


class Acceptance(Generic[N]):
    """Only the faults that an entry names are told apart, so every behaviour is covered, however large the scope."""

    def __init__(self, findings: Findings[N], narration: type[Narrator]) -> None:
        self._findings, self._narration, self._entries = findings, narration, findings.problem.contract.accepted
        named = {part for entry in self._entries for part in parse(entry)[1]}
        self._scenarios = Scenarios(findings.space, narration.marks.values(), named)
        self.used: set[str] = set()

    def accepts(self, sites: Iterable[Site[N]]) -> bool:
        """Whether every scenario that fails at these sites is covered."""
        covered = True
        for site in sites:
            own = [entry for entry in self._entries if parse(entry)[0] == site.property]
            if not any(parse(entry)[1] for entry in own):
                matches = [own]
            else:
                failing = self._findings.failing([site], self._scenarios.survey()[0], self._scenarios)
                matches = [covering(own, site.property, self._narration.scenario(tags)) for tags in failing]
            self.used.update(*matches)
            covered &= all(matches)
        return covered
