"""A fixture's steps as the requests that upstream's client would send, and a reply as that client would read it."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, urlencode

from ..routes import BROKER_PREFIX
from .envelope import GENERATION, camel_case, digest_of, matches

Json = dict[str, Any]
_OF_EVERY_CALL = ("call", "method", "path", "session")
_NOT_FIELDS = (*_OF_EVERY_CALL, "broker", "execution", "tool", "workerFails", "worker", "cleanup", "superseded")
_PAYLOADS = {
    "file": {"toolName": "glob", "input": {"pattern": "*.md"}},
    "shell": {"toolName": "run_shell_command", "input": {"command": "true"}},
    "background": {"toolName": "run_shell_command", "input": {"command": "sleep 600", "is_background": True}},
}
AS_IN_THE_CONTROL: dict[str, Json] = {
    "broker-replaced": {"event": "broker-dies"},
    "tool-finishes": {"event": "worker-finishes"},
    "tool-finishes-with-open-pipe": {"event": "worker-finishes", "capture": "partial"},
    "tool-finishes-with-reply-held": {"event": "worker-finishes", "reply": "held"},
}
_CONFIRMED = {"acquire": "acquired", "acknowledge": "acknowledged", "release-mount": "mountReleased"}
_ABOUT_A_CALL = ("prepare", "start", "status", "stop")
_NO_BINDING = {"bindingId": "no-binding", "generation": "1"}


class Wire(NamedTuple):
    method: str
    target: str
    body: Json | None


class Target(Protocol):
    """A Broker's API. It raises if it cannot do what is asked."""

    def send(self, broker: str, request: Wire) -> tuple[int, object]: ...

    def happen(self, event: Json) -> None: ...

    def rows(self) -> Json | None:
        """The control's state, if there is one."""


class Conversation:
    """One sequence. It makes up the ids that a Harness would, and remembers those that the Broker gives."""

    def __init__(self, target: Target, sessions: dict[str, str], run: str = "") -> None:
        self._target, self._sessions = target, sessions
        self._turns = {name: f"turn-{name}{run}" for name in sessions}
        self._calls: dict[str, str] = {}
        self._tools: dict[str, str] = {}
        self._bindings: dict[str, Json] = {}
        self._claims: dict[tuple[str, str], list[str]] = {}
        self._sent, self._run = 0, run

    def happen(self, step: Json, about: tuple[str, ...]) -> Json:
        """`about` has the sorts of the event's subjects. Returns what the control was sent."""
        event = {"event": step["event"]} | AS_IN_THE_CONTROL.get(step["event"], {})
        event |= {"broker": step.get("broker", "A")} if "Owner" in about else {}
        if "Execution" in about:
            event["execution"] = self._calls[step.get("execution", "e1")]
        elif set(about) - {"Owner"}:
            event["session"] = self._sessions[step.get("session", "a")]
        self._target.happen(event)
        return event

    def call(self, step: Json) -> tuple[Json, Json]:
        """What was heard, as a fixture expects it; and the request and the response in full."""
        full: Json = {}
        if "workerFails" in step or "worker" in step:
            full["before"] = {"event": "worker-call", "route": step["call"], "worker": step.get("worker", "fails")}
            self._target.happen(full["before"])
        request = self._request(step)
        status, body = self._target.send(step.get("broker", "A"), request)
        full["request"] = {"url": request.target} | ({"body": request.body} if request.body else {})
        full["response"] = body
        if not isinstance(body, dict):
            return {"status": status, "objection": "the body is not a JSON object"}, full
        objection = next(self._objections(step, body), None) if status == 200 else None
        heard = _heard(status, body) | ({"objection": objection} if objection else {})
        if not objection:
            self._remember(step, request, heard, body)
        return heard | self._lease(), full

    def knows_call(self, step: Json) -> bool:
        return step.get("execution", "e1") in self._calls

    def _request(self, step: Json) -> Wire:
        self._sent += 1
        session, call = step["session"], step.get("execution", "e1")
        ids = {"runtimeSessionId": self._turns[session], "executionCallId": self._calls.get(call, "")}
        path = step["path"].replace("{session}", self._sessions[session])
        for name, id_ in ids.items():
            path = path.replace(f"{{{name}}}", quote(id_, safe=""))
        fields: Json = {"protocolVersion": 1, "requestId": f"request-{self._sent}{self._run}"}
        fields["harnessSessionId"] = self._sessions[session]
        fields |= {} if step["call"] == "warm" else {"runtimeSessionId": self._turns[session]}
        fields |= {camel_case(name): value for name, value in step.items() if name not in _NOT_FIELDS}
        fields |= self._own_fields(step, session, call)
        if step["method"] != "GET":
            return Wire(step["method"], BROKER_PREFIX + path, fields)
        query = {name: str(value).lower() if isinstance(value, bool) else value for name, value in fields.items()}
        return Wire("GET", f"{BROKER_PREFIX}{path}?{urlencode(query)}", None)

    def _own_fields(self, step: Json, session: str, call: str) -> Json:
        match step["call"]:
            case "acquire":
                return {"turnKind": "bootstrap", "mountClaimId": f"claim-{self._sent}"}
            case "control":
                return {"operation": {"kind": "raw-file-history", "action": "snapshot"}}
            case "prepare":
                self._tools[call] = step["tool"]
                return self._reservation(self._turns[session], call)
            case "start":
                return {"payloadJson": self._payload(call)}
            case "acknowledge":
                receipt = {"manifest": None, "deliveryStatus": "blocked", "historyRevision": None}
                return {"receipt": {"executionCallId": self._calls[call], **receipt}}
            case "release" if "cleanup" in step:
                binding = self._bindings.get(session, _NO_BINDING)
                return {"cleanupBindingId": binding["bindingId"], "cleanupGeneration": binding["generation"]}
            case "release-mount":
                claims = ["claim-0", "claim-0", *self._claims.get((step.get("broker", "A"), session), ())]
                return {"mountClaimId": claims[-2 if "superseded" in step else -1]}
        return {}

    def _payload(self, call: str) -> str:
        """Each call has its own, or the second would be a replay of the first."""
        payload = _PAYLOADS[self._tools[call]]
        given: Any = payload["input"]
        own = {"pattern": f"{call}.md"} if "pattern" in given else {"description": call}
        return json.dumps(payload | {"input": given | own}, separators=(",", ":"))

    def _reservation(self, turn: str, call: str) -> Json:
        digest, call_id = digest_of(self._payload(call)), f"call-{call[1:]}"
        reference: Json = {"sessionId": turn, "promptId": turn, "callId": call_id, "argsDigest": digest}
        if self._tools[call] != "file":
            reference |= {"runtimeProtocol": 3, "inputDigest": digest.removeprefix("sha256:")}
        head = {"idempotencyKey": f"{turn}:{call_id}", "turnId": turn, "toolCallId": call_id}
        return head | {"requestDigest": digest, "reference": reference}

    def _remember(self, step: Json, request: Wire, heard: Json, body: Json) -> None:
        session, accepted = step["session"], heard["status"] == 200
        if step["call"] == "acquire" and request.body and (accepted or heard.get("code") == "workspace_busy"):
            self._claims.setdefault((step.get("broker", "A"), session), []).append(request.body["mountClaimId"])
        if accepted and step["call"] == "prepare":
            self._calls[step.get("execution", "e1")] = body["executionCallId"]
        if accepted and step["call"] in ("warm", "acquire") and "runtime" in body:
            self._bindings.setdefault(session, body["runtime"])

    def _lease(self) -> Json:
        """Its holder, if the control tells."""
        if not isinstance((rows := self._target.rows() or {}).get("lease"), list):
            return {}
        holders = [each.get("runtimeSessionId") for each in rows["lease"] if isinstance(each, dict)]
        return {"lease": next((name for name, turn in self._turns.items() if turn in holders), None)}

    def _objections(self, step: Json, body: Json) -> Iterator[str]:
        """What the client would throw on, in a 200."""
        name, session = step["call"], step["session"]
        echoed: Json = {"protocolVersion": 1, "harnessSessionId": self._sessions[session]}
        echoed |= {} if name == "warm" else {"runtimeSessionId": self._turns[session]}
        echoed |= {_CONFIRMED[name]: True} if name in _CONFIRMED else {}
        if name in (*_ABOUT_A_CALL, "acknowledge") and (id_ := self._calls.get(step.get("execution", "e1"))):
            echoed["executionCallId"] = id_
        for key, value in echoed.items():
            if body.get(key) != value or type(body[key]) is not type(value):
                yield f"{key} must be {json.dumps(value)}"
        if name == "release" and not isinstance(body.get("released"), bool):
            yield "released must be true or false"
        if name == "acquire" or (name == "warm" and "runtime" in body):
            yield from _placement_objections(body)
        if name in _ABOUT_A_CALL:
            yield from _execution_objections(body)
        if name == "control" and _at(body, "result", "ownerSessionId") != self._sessions[session]:
            yield "result.ownerSessionId must be the harnessSessionId"


def _at(body: object, *keys: str) -> Any:
    for key in keys:
        body = body.get(key) if isinstance(body, dict) else None
    return body


def _placement_objections(body: Json) -> Iterator[str]:
    wanted = {("scope", "tenantId"): ".+", ("scope", "workspaceId"): ".+", ("scope", "capabilityDigest"): "sha256:.+"}
    yield from (
        f"{'.'.join(keys)} is missing" for keys, shape in wanted.items() if not matches(shape, _at(body, *keys))
    )
    if "runtime" in body:
        generations = (_at(body, "runtime", "generation"), _at(body, "scope", "workspaceGeneration"))
        if not (
            matches(".+", _at(body, "runtime", "bindingId")) and all(matches(GENERATION, str(g)) for g in generations)
        ):
            yield "runtime needs a bindingId and a generation, and scope a workspaceGeneration"


def _execution_objections(body: Json) -> Iterator[str]:
    if not matches("[A-Za-z0-9._:-]{1,128}", body.get("executionCallId")):
        yield "executionCallId must be 1 to 128 letters, digits or ._:-"
    if _at(body, "status", "state") == "settled":
        ended, parts = (_at(body, "status", "result", key) for key in ("executionStatus", "responseParts"))
        if ended not in ("success", "error", "cancelled", "not_started"):
            yield "a settled call needs status.result.executionStatus"
        if not isinstance(parts, list) and (parts is not None or ended == "success"):
            yield "status.result.responseParts must be a list"


def _heard(status: int, body: Json) -> Json:
    heard: Json = {"status": status}
    if status != 200:
        heard |= {"code": body.get("code")} | ({"terminal": True} if _at(body, "details", "terminal") is True else {})
    elif state := (None if body.get("acknowledged") else _at(body, "status", "state") or body.get("state")):
        heard["state"] = state
    return heard | ({"released": False} if body.get("released") is False else {})
