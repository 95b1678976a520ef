"""The results of `diff`, `repair` and `rules`, each as one JSON object."""

import json
from dataclasses import asdict

from quiesce.checker.results.design import DiffResult, RepairResult
from quiesce.checker.results.listing import Listing


def diff_json(result: DiffResult) -> str:
    scenarios = [
        {"property": d.property, "scenario": s.name, "status": d.status, "scope": d.scope, "difference": d.id}
        for d in result.differences
        for s in d.scenarios
    ]
    head = {"format": 1, "fixed": result.fixed, "broken": result.broken, "scenarios": scenarios}
    return json.dumps(head | asdict(result))


def repair_json(result: RepairResult) -> str:
    whole = asdict(result)
    repairs = [{change.name: change.after for change in repair.changes} for repair in result.repairs]
    return json.dumps({"format": 1, "repairs": repairs, "details": whole.pop("repairs"), **whole})


def listing_json(listing: Listing) -> str:
    whole = asdict(listing)
    del whole["describes"]
    for rule in whole["rules"]:
        rule["contracts"] = dict(rule.pop("by_contract"))
    for key in ("rules", "contracts", "scopes", "properties"):
        whole[key] = {item.pop("name"): {k: v for k, v in item.items() if v is not None} for item in whole[key]}
    return json.dumps({"format": 1, **whole})
