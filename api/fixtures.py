"""Call sequences for a Broker's unit tests.

A search tries every order of the driver's requests and events, and keeps the shortest that ends in each answer.
"""

import json
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs
from quiesce.checker.problem import Problem, Scope

FORMAT = 1
Json = dict[str, Any]
_OF_EVERY_CALL = ("call", "method", "path", "session", "expect")


def fixtures_json(chosen: Chosen, output: Path | None) -> str:
    catalog, contract = chosen.catalog, chosen.contract
    module = catalog.needed_part("driver")
    check_outputs([output], [catalog])
    driver = module.Driver(Problem(catalog.model, contract, Scope("fixtures", catalog.model.sizes(module.SIZES))))
    found = sorted(_search(driver), key=lambda fixture: fixture["broker"] != "warm")
    document = {
        "format": FORMAT,
        "contract": contract.name,
        "changes": contract.changes,
        "prefix": module.PREFIX,
        "events": {name: event.__doc__ for name, event in driver.events.items()},
        "neverGiven": sorted(driver.refusals() - {fixture["steps"][-1]["expect"].get("code") for fixture in found}),
        "fixtures": found,
    }
    return json.dumps(document, indent=1)


def _search(driver: Any) -> Iterator[Json]:
    """A request of Session b ends a sequence."""
    queue, seen, kept = deque([(driver.initial, list[Json]())]), {driver.initial}, set()
    requests = list(driver.requests())
    while queue:
        state, before = queue.popleft()
        standing, onward = driver.standing(state), []
        for request in requests:
            if (sent := driver.send(state, request)) is None:
                continue
            answer, outcome = sent
            if request.failure and not driver.fails_at_worker(request, outcome):
                continue
            step, why = request.spelled() | {"expect": answer}, [note.text for note in outcome.notes]
            key = (standing, request.route, step["session"], *answer.items(), *why, bool(outcome.changes))
            if key not in kept:
                kept.add(key)
                yield _fixture("replacement" if standing.replaced else "warm", [*before, step], why)
            onward += [(outcome.target, step)] * (step["session"] != "b")
        onward += ((driver.happen(state, event).target, {"event": event}) for event in driver.events)
        for target, step in onward:
            if target is not None and target not in seen:
                seen.add(target)
                queue.append((target, [*before, step]))


def _fixture(kind: str, steps: list[Json], why: list[str]) -> Json:
    expect = steps[-1]["expect"]
    answer = f"{expect['status']} {expect.get('code') or expect.get('state') or ''}".strip()
    return {"name": f"{', '.join(map(_brief, steps))} -> {answer}", "broker": kind, "why": why, "steps": steps}


def _brief(step: Json) -> str:
    if "event" in step:
        return str(step["event"])
    fields = ((name, value) for name, value in step.items() if name not in _OF_EVERY_CALL and value != "file")
    marks = [name if value is True else str(value) for name, value in fields] + ["Session b"] * (step["session"] == "b")
    return str(step["call"]) + (f" ({', '.join(marks)})" if marks else "")
