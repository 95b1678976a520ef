"""The result of `conform` as one JSON object."""

import json
from dataclasses import asdict, replace
from typing import Any

from quiesce.checker.results.gate import CheckedRun, GateResult
from quiesce.reports.masking import mask

PATH_KEYS = {"file", "files", "table", "contract", "contracts"}
"""A program must be able to open these, so they are not masked."""


def conform_json(checked: GateResult) -> str:
    whole = {
        "format": 1,
        "status": checked.status,
        "runs": [_run(run) for run in checked.runs],
        "errors": [asdict(note) for note in checked.errors],
        "skipped": [asdict(note) for note in checked.skipped],
        "unneeded": [{"contract": contract, "entry": entry} for contract, entry in checked.unneeded],
        "unselected": checked.unselected,
        "baseline": checked.baseline and asdict(checked.baseline),
    }
    return inert_json(_masked(whole))


def inert_json(value: object) -> str:
    """A CI runner obeys `##[name]` anywhere in a line. The escape reads back as the same text."""
    return json.dumps(value).replace("##", "#\\u0023")


def _run(run: CheckedRun) -> dict[str, Any]:
    whole = asdict(replace(run.result, timelines=()))
    del whole["timelines"]
    workspaces = [
        {"workspace": timeline.workspace, "verdict": timeline.verdict, "scenario": timeline.scenario}
        for timeline in run.result.timelines
    ]
    gating = {"status": run.status, "remark": run.remark, "accepted": run.accepted}
    extra = {"expected": run.expected and asdict(run.expected), "display": dict(run.result.display)}
    return whole | gating | extra | {"workspaces": workspaces}


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {key: item if key in PATH_KEYS else _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return mask(value) if isinstance(value, str) else value
