"""What the model predicts for each scenario."""

from dataclasses import dataclass
from typing import Any

from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.failures import Distinct, distinct, example_in, failure_id, story_of
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.space import Tags
from quiesce.checker.results.story import Scenario, Story


@dataclass(frozen=True)
class Predicted:
    """One failure, in one scenario."""

    findings: Findings[Any]
    formatter: Formatter
    failure: Distinct[Any]
    tags: Tags

    @property
    def id(self) -> str:
        return failure_id(self.failure.cause.property, self.failure.signature)

    def story(self) -> Story:
        return story_of(self.findings, self.formatter, example_in(self.findings, self.failure, self.tags))


def predictions(
    findings: Findings[Any], narration: type[Narrator], max_faults: int | None = None
) -> dict[Scenario, list[Predicted]]:
    """Every scenario that can happen, the smallest first, with what can fail in exactly that scenario.

    The work grows with the number of scenarios, so give `max_faults` for a large scope. If `findings.shortfall` is
    set, a scenario with no failure may still have one.
    """
    reached, formatter = findings.scenarios.survey(max_faults), Formatter(findings.problem, narration)
    failures = (failure for name in findings.model.properties for failure in distinct(findings, formatter, name))
    failing = [(failure, findings.failing(failure.sites, reached)) for failure in failures]
    return {
        narration.scenario(tags): [
            Predicted(findings, formatter, each, tags) for each, where in failing if tags in where
        ]
        for tags in reached
    }
