"""What a trace of the fake has beside its calls: the events that a rig would log, and the rows at its end."""

from collections.abc import Iterator

from quiesce.traces.events import Command, Mark, Sample, Source

from ..state import Turn, Workspace, holds_lease
from .control import Happening
from .stage import Stage

Logged = Command | Mark | Sample
_NOWHERE = Source("", 0, "")
_DEATHS = {"broker-dies": "broker", "owner-dies": "owner", "broker-replaced": "owner"}


def marks(happened: Happening) -> Iterator[Logged]:
    name, ledger = happened.event["event"], happened.ledger
    if name in _DEATHS:
        yield from (Mark(_NOWHERE, None, kind, _DEATHS[name]) for kind in ("crash", "restart"))
    elif name == "host-reboots":
        yield Mark(_NOWHERE, None, "reboot", "host")
    elif name == "worker-dies":
        yield Mark(_NOWHERE, None, "kill", "worker", {"sessionId": ledger.id(happened.turn.session)})
    elif name == "descendant-exits":
        yield Mark(_NOWHERE, None, "kill", "writer")
    elif name == "operator-prepares":
        yield Command(_NOWHERE, None, None, "prepare", True)
    elif name == "operator-completes":
        yield Mark(_NOWHERE, None, "kill", "worker", {"sessionId": ledger.id(happened.turn.session)})
        yield Command(_NOWHERE, None, None, "complete", True)
    elif name == "user-cancels":
        facts = {"via": "public", "accepted": "true", "sessionId": ledger.id(happened.turn.session)}
        yield Mark(_NOWHERE, None, "cancel", "turn", facts)
    elif name == "session-opens":
        s = happened.turn.session
        yield Sample(_NOWHERE, None, "placement", {"sessionId": ledger.id(s), "workspace": ledger.id(s.workspace)})


def leases(stage: Stage) -> Iterator[Sample]:
    ledger = stage.ledger
    for w in Workspace:
        holder = next((ledger.id(t) for t in Turn if t.session.workspace is w and holds_lease(t)), "")
        yield Sample(_NOWHERE, None, "lease", {"workspace": ledger.id(w), "runtimeSessionId": holder})
