"""The result of `check` as one JSON object."""

import json
from dataclasses import asdict

from quiesce.checker.results.check import CheckResult


def check_json(result: CheckResult) -> str:
    whole = asdict(result)
    for scope in whole["scopes"]:
        scope["verdicts"] = dict(scope["verdicts"])
        scope["bounds"] |= {key: dict(scope["bounds"][key]) for key in ("sizes", "options")}
        scope["bounds"]["faults"] = [{"kinds": kinds, "count": count} for kinds, count in scope["bounds"]["faults"]]
    head = {
        "format": 1,
        "states": sum(scope.states for scope in result.scopes),
        "transitions": sum(scope.transitions for scope in result.scopes),
    }
    properties = {found.pop("name"): found for found in whole["properties"]}
    return json.dumps(head | whole | {"rules": dict(result.rules), "properties": properties})
