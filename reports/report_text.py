"""The last line of `report`, which exits 0 whatever it has found."""

from quiesce.checker.results.report import ReportResult
from quiesce.reports.conform_text import runs_not_passing
from quiesce.reports.text import Line


def conclusion(report: ReportResult) -> Line:
    def listed(title: str, strength: str) -> list[str]:
        found = (
            (contract.name, [name for name, standing in contract.standings.items() if standing.strength == strength])
            for contract in report.contracts
        )
        parts = [f"{', '.join(names)} under {contract}" for contract, names in found if names]
        return [f"{title}: {'; '.join(parts)}."] if parts else []

    wanting = [*listed("Violated", "violated"), *listed("Unknown", "unknown")]
    wanting += runs_not_passing(report.runs.checked) if report.runs else []
    return Line(" ".join(wanting), "bad") if wanting else Line("Nothing fails within these bounds.", "good")
