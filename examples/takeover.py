"""A client meets the fake Broker: after a takeover, it must acquire before anything else. `make demo` runs this."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit
from uuid import uuid4

IDS = {"protocolVersion": 1, "harnessSessionId": "session-1", "runtimeSessionId": "turn-1"}


def send(method: str, url: str, body: object = None) -> tuple[int, dict[str, object]]:
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    headers = {"Authorization": f"Bearer {about['token']}", "Content-Type": "application/json"}
    connection.request(method, urlsplit(url).path, None if body is None else json.dumps(body), headers)
    with connection.getresponse() as reply:
        return reply.status, json.load(reply)


def post(path: str, **fields: object) -> None:
    body = IDS | {"requestId": str(uuid4())} | fields
    status, reply = send("POST", f"{about['url']}/internal/runtime-broker/v1{path}", body)
    print(f"POST {path} -> {status} {reply.get('code', '')}".strip())


serve = [sys.executable, "-m", "quiesce.cli.main", "serve", "landed"]
with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as broker:
    try:
        assert broker.stdout
        about = json.loads(broker.stdout.readline())
        post("/tool-sessions:acquire", turnKind="bootstrap")
        send("POST", f"{about['control']}/events", {"event": "broker-dies"})
        print("The Broker dies, and another starts.")
        post("/tool-sessions/turn-1/control", operation={"kind": "workspace-context"})
        post("/tool-sessions/turn-1:release")
        post("/tool-sessions:acquire", turnKind="bootstrap")
        post("/tool-sessions/turn-1:release")
        print(f"The lease is {'held' if send('GET', about['control'] + '/state')[1]['lease'] else 'free'}.")
    finally:
        broker.terminate()
