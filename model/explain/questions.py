"""What `quiesce ask` and `quiesce why` speak of: a Turn's rows, the requests about it, and the error codes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from functools import cache, partial
from typing import Any

from quiesce.checker.language.explaining import Budget, Model, Scope, choices_of

from ..actors import Actor
from ..calls import show
from ..fake.requests import broker_routes, default_of, is_about_a_call
from ..harness.admission import cancel_takeover, continue_takeover, live_cancel, prompt
from ..harness.approvals import resolve
from ..harness.load import load
from ..harness.session import create, detach, events
from ..routes import Channel, Delivery, Reply, Route, Watermark
from ..state import Execution, Turn, holds_lease, is_cancelling
from ..values import Attachment, BindingState, ExecutionState, Report, RuntimeState, TurnStatus

SUBJECT = Turn
ANSWERS = Reply
CALLER = Actor.COORDINATOR
"""While a request waits for its answer, this party sends no other."""
_UNASKED = (create, events, prompt, resolve, detach)
"""Their answers are about the request, and not about the Turn's rows."""


class Lease(Enum):
    HELD = "held"
    FREE = "free"


def has_status(t: Turn, status: TurnStatus) -> bool:
    return t.status is status


def has_execution(t: Turn, state: ExecutionState) -> bool:
    return any(e.turn is t and e.state is state for e in Execution)


def has_runtime_session(t: Turn, state: RuntimeState) -> bool:
    return t.runtime is state


def has_binding(t: Turn, state: BindingState) -> bool:
    """Its Runtime Session's; or, before it has one, its Session's."""
    if t.binding is not None:
        return t.binding.state is state
    return t.session.binding is not None and t.session.binding.state is state


def has_lease(t: Turn, lease: Lease) -> bool:
    return holds_lease(t) if lease is Lease.HELD else not holds_lease(t)


ROWS = {
    "turn": has_status,
    "execution": has_execution,
    "runtime-session": has_runtime_session,
    "binding": has_binding,
    "lease": has_lease,
}


def scopes(model: Model, named: Callable[[str], Scope]) -> list[Scope]:
    """One Turn, small enough to search for each question. `named` gives a shipped scope."""
    base = named("resuming")
    sizes = model.sizes({"Owner": 2, "Workspace": 1, "Session": 1, "Turn": 1, "Execution": 2, "Binding": 6})
    options = {**base.options, "operator": True, "unread_details": False}
    features = ("descendants", "background", "approvals", "model_errors", "workflows", "closing", "slow_provisioning")
    return [
        replace(
            base,
            name=name,
            meaning=meaning,
            sizes=sizes,
            options=options | dict.fromkeys(features, faults == 1),
            budgets=(Budget(model.faults, faults),),
            fair=(Actor.OPERATOR.name,),
        )
        for faults, name, meaning in (
            (1, "one-fault", "One Turn with one call of any kind, every feature, and any one fault."),
            (2, "two-faults", "One Turn with one file or Shell call, and any two faults."),
        )
    ]


def code_of(answer: Reply) -> str:
    """Empty unless it is an error with a code."""
    is_error = answer.status == 1 or (answer.status or 0) >= 400
    return answer.code if is_error else ""


def routes(model: Model) -> list[Route]:
    harness = (route for route in model.members(Route) if route.channel is Channel.HARNESS and route not in _UNASKED)
    return [*broker_routes(model), *dict.fromkeys((load, live_cancel, *harness))]


def requests(model: Model, route: Route, t: Turn, given: dict[str, Any]) -> Iterator[Callable[[], None]]:
    """Each sends the route's plainest request, to the Session's present owner. One about a call names each `given`."""
    if route.channel is Channel.HARNESS and route is not load and t.session.attachment is Attachment.NONE:
        return
    if route in (cancel_takeover, continue_takeover) and t.report is Report.NONE:
        return
    fields = _defaults(model, route) | ({"passive": is_cancelling(t)} if route is load else {})

    def send(e: Execution | None) -> None:
        if route.names_new_call:
            t.prepared = None
        answer = route.serve(broker=t.session.owner, t=t, e=e, **fields)
        show(route, answer, Delivery.DELIVERED, t, e, Watermark.NONE)

    if not is_about_a_call(route):
        yield partial(send, None)
        return
    yield from (partial(send, e) for e in Execution if e.turn is t and given.get("execution", e.state) is e.state)


@cache
def _defaults(model: Model, route: Route) -> dict[str, Any]:
    return {name: default_of(route, name, values) for name, values in choices_of(model, route.function).items()}


def about(shown: dict[str, Any]) -> tuple[str, str, Any]:
    """Of an emitted answer: its route, its error code, and its Turn if it has one."""
    return shown["route"].value, code_of(shown["answer"]), shown["turn"]
