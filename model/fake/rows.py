"""What no route shows: the rows, the lease, the worker's counts, and what the calls so far have broken."""

from collections.abc import Mapping

from quiesce.checker.language import Entity

from ..properties import LEASE_RETURNS, holder_lets_go
from ..state import Binding, Execution, Session, Turn, holds_lease
from ..values import RuntimeState
from .ledger import Json, Ledger
from .requests import tool_name
from .stage import Stage

FORMAT = 1
_NAMED: Mapping[str, type[Entity]] = {"session": Session, "runtimeSession": Turn, "execution": Execution}


def state_of(stage: Stage, wanted: Mapping[str, str]) -> Json:
    """`wanted` names rows to list even if they have been shelved."""
    ledger = stage.ledger
    for key in _NAMED.keys() & wanted.keys():
        ledger.find(_NAMED[key], wanted[key])
    owing = [claim for claim in (holder_lets_go(t) for t in Turn) if claim.when and not claim.holds]
    return {
        "format": FORMAT,
        "manual": stage.setup.manual,
        "lease": [_ids(ledger, t) | {"workspaceId": ledger.id(t.session.workspace)} for t in Turn if holds_lease(t)],
        "bindings": [_binding(ledger, b) for b in Binding],
        "runtimeSessions": [_runtime_session(ledger, t) for t in Turn if t.runtime is not RuntimeState.NONE],
        "executions": [_execution(ledger, e) for e in Execution],
        "unlisted": stage.world.shelved(Turn),
        "worker": dict(ledger.worker),
        "scripted": [fault.spelled() for fault in stage.script.faults],
        "broken": list(stage.broken.values()),
        "unanswered": stage.unanswered,
        "unmet": [LEASE_RETURNS.name] * bool(owing),
    }


def _ids(ledger: Ledger, t: Turn) -> Json:
    return {"harnessSessionId": ledger.id(t.session), "runtimeSessionId": ledger.id(t)}


def _binding(ledger: Ledger, b: Binding) -> Json:
    ids = {"bindingId": ledger.id(b), "generation": str(ledger.row(b).generation)}
    return ids | {"harnessSessionId": ledger.id(b.session), "state": b.state.value, "workerAlive": b.worker_alive}


def _runtime_session(ledger: Ledger, t: Turn) -> Json:
    adopters = {ledger.id(each) for each in (t.adopted_by, t.also_adopted_by) if each} | ledger.row(t).further_brokers
    binding = t.binding and ledger.id(t.binding)
    return _ids(ledger, t) | {"state": t.runtime.value, "bindingId": binding, "adoptedBy": sorted(adopters)}


def _execution(ledger: Ledger, e: Execution) -> Json:
    row = ledger.row(e)
    ids = {"executionCallId": row.id, **_ids(ledger, e.turn), "idempotencyKey": row.request.get("key")}
    tool = tool_name(e.shell, e.background)
    return ids | {"state": e.state.value, "tool": tool, "cancelRequested": row.cancel_requested, "ran": e.ran}
