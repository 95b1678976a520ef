"""The work behind `fixtures`."""

import json
from pathlib import Path

from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs
from quiesce.checker.problem import Problem, Scope

FORMAT = 1


def fixtures_json(chosen: Chosen, output: Path | None) -> str:
    catalog, contract = chosen.catalog, chosen.contract
    source = catalog.module("fixtures")
    check_outputs([output], [catalog])
    scope = Scope("fixtures", {sort: source.SIZES.get(sort, 1) for sort in catalog.model.sorts})
    derived = source.fixtures(Problem(catalog.model, contract, scope))
    return json.dumps({"format": FORMAT, "contract": contract.name, "changes": contract.changes, **derived}, indent=1)
