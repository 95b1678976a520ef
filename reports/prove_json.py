"""The result of `prove` as one JSON object."""

import json
from dataclasses import asdict

from quiesce.checker.results.prove import ProveResult


def prove_json(result: ProveResult) -> str:
    whole = asdict(result)
    properties = {proof.pop("name"): proof for proof in whole.pop("proofs")}
    return json.dumps({"format": 1, "outcome": result.outcome, **whole, "properties": properties})
