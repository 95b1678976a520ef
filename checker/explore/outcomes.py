"""What the model predicts for each scenario."""

from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.space import N
from quiesce.checker.results.story import Scenario


def outcomes(
    findings: Findings[N], narration: type[Narrator], max_faults: int | None = None
) -> dict[Scenario, tuple[str, ...]]:
    """Every scenario that can happen, the smallest first, with the properties that can fail in exactly that scenario.

    The work grows with the number of scenarios, so give `max_faults` for a large scope. If `findings.shortfall` is
    set, a scenario with no failure may still have one.
    """
    reached = findings.scenarios.survey(max_faults)
    failing = {name: findings.failing(findings.sites(name), reached) for name in findings.model.properties}
    return {narration.scenario(s): tuple(name for name in failing if s in failing[name]) for s in reached}
