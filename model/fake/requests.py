"""One request, from its arrival to its answer. The functions that serve it are in the model's language."""

import inspect
from typing import Any, cast

from quiesce.checker.language import Value, emit
from quiesce.checker.language.driving import Model, choices_of, parameters_of

from ..broker import dispatch
from ..broker.executions import acknowledge, prepare, start, status, stop
from ..broker.provisioning import warm
from ..broker.sessions import acquire, control, release
from ..routes import Answer, Channel, Reply, Route, WorkerFailure
from ..state import Execution, Owner, Turn
from ..values import WorkerCall

HELD = "request-held"
"""Beside the worker's failures: the Broker's own request is held up before it reaches the worker."""
_OF_A_TURN = (warm, acquire, control, prepare, start, status, stop, acknowledge, release)


def broker_routes(model: Model) -> list[Route]:
    """In the order in which a Turn sends them, and then any others."""
    return list(dict.fromkeys((*_OF_A_TURN, *(r for r in model.members(Route) if r.channel is Channel.BROKER))))


def fields_of(model: Model, route: Route) -> dict[str, tuple[Value, ...]]:
    """The values of each field of its request."""
    choices = choices_of(model, route.function)
    return {name: values for name, values in choices.items() if name not in ("worker_fails", "failure")}


def spellings(values: tuple[Value, ...]) -> dict[str, Value]:
    """By their text, in lower case."""
    return {str(getattr(value, "value", value)).lower(): value for value in values}


def default_of(route: Route, field: str, values: tuple[Value, ...]) -> Value:
    """For a request that leaves the field out."""
    default = inspect.signature(route.function).parameters[field].default
    return values[0] if default is inspect.Parameter.empty else cast(Value, default)


def is_about_a_call(route: Route) -> bool:
    return "e" in parameters_of(route.function)


def failures_of(route: Route) -> list[WorkerFailure]:
    """Those of its own call to the worker that a route can tell apart."""
    taken = parameters_of(route.function)
    return (
        list(WorkerFailure)
        if route is start or "failure" in taken
        else [WorkerFailure.ERROR] * ("worker_fails" in taken)
    )


def tool_name(shell: bool, background: bool) -> str:
    return "background" if background else "shell" if shell else "file"


def spell_fields(route: Route, fields: dict[str, Any]) -> dict[str, Any]:
    """As a fixture has them."""
    if route is prepare:
        return {"tool": tool_name(**fields)}
    return {name: getattr(value, "value", value) for name, value in fields.items() if value is not False}


def spell(answer: Reply) -> dict[str, Any]:
    """As a fixture expects it."""
    spelled: dict[str, Any] = {"status": answer.status}
    if answer.code:
        spelled["state" if answer.status == 200 else "code"] = answer.code
    if answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
        spelled["terminal"] = True
    if answer is Answer.NOT_RELEASED:
        spelled["released"] = False
    return spelled


def serve(route: Route, broker: Owner, t: Turn, worker_fails: bool, failure: WorkerFailure, **fields: object) -> None:
    """A request about a Session or a Runtime Session. `worker_fails` is about the Broker's own call to the worker."""
    answer = route.serve(broker=broker, t=t, worker_fails=worker_fails, failure=failure, **fields)
    if route is acquire and answer is Answer.OK:
        t.session.owner = broker
    emit(answer=answer)


def serve_prepare(broker: Owner, t: Turn, e: Execution | None, shell: bool, background: bool) -> None:
    """`e` is the call that the idempotency key names already."""
    t.prepared = e
    answer = prepare(broker, t, shell, background)
    t.prepared = None
    emit(answer=answer)


def serve_call(
    route: Route, broker: Owner, e: Execution, worker_fails: bool, failure: WorkerFailure, held: bool, **fields: object
) -> None:
    """A request about a call. The dispatcher then gets as far as it can, unless its own request is `held` up."""
    answer = route.serve(broker=broker, t=e.turn, e=e, worker_fails=worker_fails, failure=failure, **fields)
    if dispatch.is_dispatching(e):
        dispatch.store_executing(e)
        if e.call is WorkerCall.SENDING and not held:
            send_to_worker(e, worker_fails, failure)
    emit(answer=answer)


def send_to_worker(e: Execution, worker_fails: bool, failure: WorkerFailure) -> None:
    if not worker_fails or failure is WorkerFailure.REPLY_LOST:
        dispatch.tool_starts(e)
    if worker_fails and failure is WorkerFailure.DECLINED:
        dispatch.worker_refuses(e)
    elif worker_fails:
        dispatch.worker_call_fails(e)
