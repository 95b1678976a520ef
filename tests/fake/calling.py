"""A client written from the wire contract alone. It shares no code with the fake, or with the fixtures' client."""

import hashlib
import json
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from quiesce.api.choosing import choose
from quiesce.checker.problem import Problem, Scope
from quiesce.model.fake.served import HttpRequest, Served, Setup
from quiesce.traces.events import Delivery

PREFIX = "/internal/runtime-broker/v1"
COMMAND = [sys.executable, "-m", "quiesce.cli.main"]
PAYLOADS = {
    "file": {"toolName": "read_file", "input": {"path": "a"}},
    "shell": {"toolName": "run_shell_command", "input": {"command": "make"}},
    "background": {"toolName": "run_shell_command", "input": {"command": "make", "is_background": True}},
}


class Reply(NamedTuple):
    status: int
    """0 if the connection was cut."""
    body: dict

    def __str__(self):
        said = self.body.get("code") or self.body.get("status", {}).get("state", "")
        return f"{self.status} {said}".strip()


def digest(text):
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


class Fake:
    def event(self, event, **fields):
        return self.control("POST", "/events", {"event": event, **fields})

    def happen(self, event, **fields):
        reply = self.event(event, **fields)
        assert reply.status == 200, reply.body
        return reply.body

    def state(self, **rows):
        return self.control("GET", f"/state?{urlencode(rows)}", None).body

    def broken(self):
        return [each["property"] for each in self.state()["broken"]]

    def turn(self, session="s1", runtime="", broker="A"):
        return Turn(self, session, runtime or f"{session}-turn", broker)


class InProcess(Fake):
    def __init__(self, settings="landed", manual=True, model=None, failure=None):
        self.served = Served(problem_of(settings, model), Setup(manual), failure)
        self.happen("broker-starts", broker="B")
        self.happen("broker-starts", broker="C")

    def send(self, broker, method, target, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        exchange = self.served.request(broker, HttpRequest(method, target, data, headers or {}))
        heard = exchange.journey is Delivery.ANSWERED
        return Reply(exchange.status, json.loads(json.dumps(exchange.body))) if heard else Reply(0, {})

    def control(self, method, path, body):
        return Reply(*self.served.control(HttpRequest(method, path, json.dumps(body).encode()))[:2])


@cache
def problem_of(settings, model=None):
    name, *assignments = settings.split()
    chosen = choose(model, name, assignments, default_scopes=False)
    return Problem(chosen.catalog.model, chosen.contract, Scope("served", chosen.catalog.model.sizes({})))


class OverHttp(Fake):
    def __init__(self, process):
        self.process = process
        line = process.stdout.readline()
        assert line, process.stderr.read()
        self.about = json.loads(line)
        self.urls = {"A": self.about["url"]}

    def send(self, broker, method, target, body, headers=None):
        if broker not in self.urls:
            self.urls[broker] = self.happen("broker-starts", broker=broker)["url"]
        return self.exchange(method, self.urls[broker] + target, body, headers)

    def control(self, method, path, body):
        return self.exchange(method, self.about["control"] + path, body)

    def exchange(self, method, url, body, headers=None):
        parts = urlsplit(url)
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
            try:
                sent = {"Authorization": f"Bearer {self.about['token']}"} | (headers or {})
                connection.request(method, url.partition(parts.netloc)[2], data, sent)
                response = connection.getresponse()
            except (ConnectionResetError, HTTPException):
                return Reply(0, {})
            return Reply(response.status, json.loads(response.read()))

    def stop(self):
        self.process.terminate()
        return self.process.wait(60), self.process.stderr.read()


@contextmanager
def serving(*arguments):
    command = [*COMMAND, "serve", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield OverHttp(process)
        finally:
            process.kill()


class Turn:
    """One Runtime Session, through one Broker. Calls are known by names such as e1."""

    def __init__(self, fake, session, runtime, broker):
        self.fake, self.session, self.runtime, self.broker = fake, session, runtime, broker
        self.ids, self.payloads = {}, {}

    def on(self, broker):
        other = Turn(self.fake, self.session, self.runtime, broker)
        other.ids, other.payloads = self.ids, self.payloads
        return other

    def envelope(self):
        return {
            "protocolVersion": 1,
            "requestId": "r",
            "harnessSessionId": self.session,
            "runtimeSessionId": self.runtime,
        }

    def post(self, path, **fields):
        """A field that is ... is left out."""
        body = {name: value for name, value in (self.envelope() | fields).items() if value is not ...}
        return self.fake.send(self.broker, "POST", PREFIX + path, body)

    def warm(self):
        return self.post("/runtimes:warm", runtimeSessionId=...)

    def acquire(self, **fields):
        return self.post("/tool-sessions:acquire", **{"turnKind": "bootstrap"} | fields)

    def control(self, kind="workspace-context", **fields):
        return self.post(f"/tool-sessions/{self.runtime}/control", operation={"kind": kind, **fields})

    def publisher(self):
        return self.post(
            f"/tool-sessions/{self.runtime}:publisher", publisher={"url": "http://127.0.0.1:1", "token": "t"}
        )

    def reservation(self, call="e1", tool="file", payload=None):
        usual = PAYLOADS.get(tool, PAYLOADS["file"])
        payload = self.payloads[call] = payload or json.dumps(usual | {"input": usual["input"] | {"for": call}})
        reference = {"sessionId": self.runtime, "promptId": self.runtime, "callId": call, "argsDigest": digest(payload)}
        if tool == "provider":
            reference |= {"capabilityDigest": "c", "policyRevision": "1", "invocationId": call}
            self.payloads[call] = ...
        elif tool != "file":
            reference |= {"runtimeProtocol": 3, "inputDigest": "0" * 64}
        head = {"idempotencyKey": f"{self.runtime}:{call}", "turnId": self.runtime, "toolCallId": call}
        return head | {"requestDigest": digest(payload), "reference": reference}

    def prepare(self, call="e1", tool="file", payload=None, **fields):
        reply = self.post("/executions:prepare", **self.reservation(call, tool, payload) | fields)
        if reply.status == 200:
            self.ids[call] = reply.body["executionCallId"]
        return reply

    def path(self, call):
        return f"/executions/{quote(self.ids.get(call, call), safe='')}"

    def start(self, call="e1", **fields):
        return self.post(f"{self.path(call)}:start", **{"payloadJson": self.payloads.get(call, "{}")} | fields)

    def status(self, call="e1", **fields):
        return self.fake.send(
            self.broker, "GET", f"{PREFIX}{self.path(call)}?{urlencode(self.envelope() | fields)}", None
        )

    def cancel(self, call="e1"):
        return self.post(f"{self.path(call)}:cancel")

    def acknowledge(self, call="e1", **fields):
        receipt = {"executionCallId": self.ids.get(call), "manifest": None, "deliveryStatus": "committed"}
        return self.post(f"{self.path(call)}:acknowledge", receipt=receipt | {"historyRevision": 1} | fields)

    def release(self, **fields):
        return self.post(f"/tool-sessions/{self.runtime}:release", **fields)

    def release_mount(self, claim):
        return self.post(f"/tool-sessions/{self.runtime}:release-mount", mountClaimId=claim)

    def running(self, tool="file"):
        assert [str(each) for each in (self.acquire(), self.prepare(tool=tool), self.start())][-1] == "200 executing"
        return self

    def whole(self):
        """Without --manual."""
        replies = self.warm(), self.acquire(), self.prepare(), self.start(), self.status(), self.release()
        return [str(each) for each in replies]


WHOLE = ["200", "200", "200 prepared", "200 executing", "200 settled", "200"]
