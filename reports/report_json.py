"""The verdicts of `report` as one JSON object."""

import json

from quiesce.checker.results.report import ReportResult


def report_json(report: ReportResult, file: str) -> str:
    contracts = {
        contract.name: {
            name: {"strength": found.strength, "check": found.explored, "prove": found.proof and found.proof.verdict}
            for name, found in contract.standings.items()
        }
        for contract in report.contracts
    }
    checked = report.runs.checked.runs if report.runs else ()
    runs = [{"files": run.result.files, "verdict": run.result.verdict} for run in checked]
    return json.dumps({"format": 1, "file": file, "contracts": contracts, "runs": runs})
