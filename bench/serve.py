"""The fake Broker: how soon it is ready, how long a call takes, and whether its memory stays flat."""

import hashlib
import json
import subprocess
import sys
import time
from http.client import HTTPConnection
from statistics import median, quantiles
from typing import Any
from urllib.parse import urlencode, urlsplit

from measure import finish, quiesce, report

PREFIX = "/internal/runtime-broker/v1"
PAYLOAD = json.dumps({"toolName": "glob", "input": {"pattern": "*"}})
DIGEST = "sha256:" + hashlib.sha256(PAYLOAD.encode()).hexdigest()
TURNS, WARM_UP = 10_000, 1000


class Served:
    def __init__(self, contract: str) -> None:
        started = time.perf_counter()
        command = [sys.executable, "-m", "quiesce.cli.main", "serve", contract]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        about = json.loads(self.process.stdout.readline())
        self.ready = time.perf_counter() - started
        self.connection, self.token = HTTPConnection(urlsplit(about["url"]).netloc), about["token"]
        self.seconds: list[float] = []

    def call(self, path: str, fields: dict[str, Any], get: bool = False) -> Any:
        started, headers = time.perf_counter(), {"Authorization": f"Bearer {self.token}"}
        if get:
            self.connection.request("GET", f"{PREFIX}{path}?{urlencode(fields)}", headers=headers)
        else:
            self.connection.request("POST", PREFIX + path, json.dumps(fields).encode(), headers)
        response = self.connection.getresponse()
        body = json.loads(response.read())
        self.seconds.append(time.perf_counter() - started)
        assert response.status == 200, body
        return body

    def turn(self, session: str, turn: str) -> None:
        ids = {"protocolVersion": 1, "requestId": "r", "harnessSessionId": session, "runtimeSessionId": turn}
        reference = {"sessionId": turn, "promptId": turn, "callId": "c", "argsDigest": DIGEST}
        call = {
            "idempotencyKey": turn,
            "turnId": turn,
            "toolCallId": "c",
            "requestDigest": DIGEST,
            "reference": reference,
        }
        self.call("/runtimes:warm", ids)
        self.call("/tool-sessions:acquire", ids | {"turnKind": "bootstrap"})
        path = "/executions/" + self.call("/executions:prepare", ids | call)["executionCallId"]
        self.call(f"{path}:start", ids | {"payloadJson": PAYLOAD})
        assert self.call(path, ids, get=True)["status"]["state"] == "settled"
        self.call(f"/tool-sessions/{turn}:release", ids)

    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) * 1024 / 1e6

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


for contract, sessions, name in (("landed", 1, "one Session"), ("latest", TURNS, "a Session for each")):
    served = Served(contract)
    report(f"serve {contract}: ready", served.ready, "s", at_most=1.5)
    for number in range(TURNS):
        served.turn(f"session-{number % sessions}", f"turn-{number}")
        if number == WARM_UP:
            early = served.megabytes()
    report(f"{TURNS:,} Turns, {name}: a call, median", median(served.seconds) * 1000, "ms", at_most=5)
    report("  99th percentile", quantiles(served.seconds, n=100)[-1] * 1000, "ms", at_most=5)
    report(f"  memory after {WARM_UP:,} Turns", early, "MB")
    report("  its growth from there", served.megabytes() - early, "MB", at_most=3)
    served.stop()
for contract in ("landed", "latest"):
    report(f"fixtures {contract}", quiesce("fixtures", contract).seconds, "s")
finish()
