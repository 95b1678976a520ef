"""The Broker's HTTP API, without the sockets: a request in, a reply out."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from quiesce.checker.language.driving import Problem, is_switched_off
from quiesce.traces.events import Delivery as Journey

from ..broker import executions, mount, provisioning, sessions
from ..routes import BROKER_PREFIX, Delivery, Route
from . import call_routes, envelope, requests, session_routes
from .asking import Asking, Unanswered
from .envelope import HttpRequest, Refusal
from .ledger import Json
from .stage import Stage

MOST_UNANSWERED = 20
Envelope = Callable[[Asking], Json]
_ENVELOPES: dict[Route, Envelope] = {
    provisioning.warm: session_routes.warm,
    sessions.acquire: session_routes.acquire,
    sessions.control: session_routes.control,
    sessions.release: session_routes.release,
    mount.release_mount: session_routes.release_mount,
    executions.prepare: call_routes.prepare,
    executions.start: call_routes.start,
    executions.status: call_routes.status,
    executions.stop: call_routes.cancel,
    executions.acknowledge: call_routes.acknowledge,
}
_WITH_NO_STEP: dict[str, Envelope] = {
    "POST /runtimes:capabilities": session_routes.capabilities,
    "POST /runtimes:authorize-lifecycle": session_routes.authorize_lifecycle,
    "POST /tool-sessions:active-holds": session_routes.active_holds,
    "POST /executions": call_routes.execute,
    "POST /executions/{execution}:resolve": call_routes.resolve,
}


class Exchange(NamedTuple):
    status: int
    """0 if no answer was made."""
    body: Json
    journey: Journey = Journey.ANSWERED
    """With any other, the caller's connection is cut."""


def refused(refusal: Refusal) -> Exchange:
    return Exchange(refusal.status, refusal.body())


class Endpoint(NamedTuple):
    pattern: re.Pattern[str]
    verb: str
    route: Route | None
    answer: Envelope


def endpoints(problem: Problem) -> Iterator[Endpoint]:
    """Those of this contract's build."""
    routes = (each for each in requests.broker_routes(problem.model) if not is_switched_off(problem, each.function))
    ours = [(path, r, _ENVELOPES.get(r, partial(call_routes.added, r))) for r in routes for path in r.requests]
    for request, route, answer in (*ours, *((path, None, answer) for path, answer in _WITH_NO_STEP.items())):
        parts = re.split("[{}]", request.replace(" ", f" {BROKER_PREFIX}"))
        pattern = "".join(f"(?P<{part}>[^/]+)" if at % 2 else re.escape(part) for at, part in enumerate(parts))
        yield Endpoint(re.compile(pattern), re.split("[:/]", request)[-1], route, answer)


def exchange(stage: Stage, served: list[Endpoint], broker: str, request: HttpRequest) -> Exchange:
    stage.doing = f"{request.method} {request.target.partition('?')[0]}"
    asking = None
    with stage.acting():
        try:
            endpoint, asking = _read(stage, served, broker, request)
            if asking.fault and asking.fault.delivery is Delivery.LOST_REQUEST:
                return Exchange(0, {}, Journey.DROPPED)
            answered = Exchange(200, endpoint.answer(asking))
        except Unanswered:
            return Exchange(0, {}, Journey.UNKNOWN)
        except Refusal as refusal:
            answered = refused(refusal)
            if refusal.code == envelope.CANNOT_ANSWER and len(stage.unanswered) < MOST_UNANSWERED:
                stage.unanswered.append({"by": stage.doing, "error": str(refusal)})
    lost = asking and asking.fault and asking.fault.delivery is Delivery.LOST_REPLY
    return answered._replace(journey=Journey.REPLY_LOST) if lost else answered


def _read(stage: Stage, served: list[Endpoint], broker: str, request: HttpRequest) -> tuple[Endpoint, Asking]:
    found = next(((each, match) for each in served if (match := each.pattern.fullmatch(stage.doing))), None)
    ids = {name: unquote(value) for name, value in found[1].groupdict().items()} if found else {}
    if found is None or any("/" in value for value in ids.values()):
        raise envelope.no_route()
    endpoint, fields = found[0], {}
    if endpoint.answer is not call_routes.resolve:
        fields = envelope.fields_of(request)
        envelope.text(fields, "requestId")
        envelope.session_id(fields, "harnessSessionId")
        envelope.check_lifecycle(request.headers)
    fault = endpoint.route and stage.script.next_fault(endpoint.route, broker, fields["harnessSessionId"])
    return endpoint, Asking(stage, stage.ledger.broker(broker), fields, ids, endpoint.verb, fault)
