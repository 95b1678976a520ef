"""`quiesce record` and the Node module, on real sockets, against a server that the test starts."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import program, quiesce
from traces.logs import SESSION, of_type

from quiesce.traces.events import Call, Channel, Delivery
from quiesce.traces.proxy import Proxy, listen_address, upstream_address
from quiesce.traces.reading import read_file
from quiesce.traces.recorder import Recorder

WAIT = 30
LARGE = b"0123456789" * 300_000


class Server(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        self.server.asked.set()
        route = self.path.partition("?")[0]
        if route == "/events":
            return self.stream()
        if route == "/die":
            self.close_connection = True
            return
        if route == "/slow":
            self.server.go_on.wait(WAIT)
        done = {"status": {"state": "settled", "result": {"responseParts": ["SECRET-output"]}}, "token": "SECRET-reply"}
        status, reply = {
            "/busy": (409, b'{"error":"SECRET-message","code":"workspace_busy"}'),
            "/empty": (204, b""),
            "/large": (200, LARGE),
        }.get(route, (200, json.dumps(done).encode()))
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply) + (route == "/short")))
        self.end_headers()
        self.wfile.write(reply)
        self.close_connection = route == "/short"

    do_GET = do_POST

    def stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"e\r\ndata: SECRET\n\n\r\n")
        if "forever" in self.path:
            self.rfile.read(1)
            self.server.reader_left.set()
        elif self.server.go_on.wait(WAIT):
            self.wfile.write(b"0\r\n\r\n")


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Server)) as started:
        started.seen, started.url = [], f"http://127.0.0.1:{started.server_port}"
        started.asked, started.go_on, started.reader_left = (threading.Event() for _ in range(3))
        yield started
        started.go_on.set()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.jsonl"


@contextlib.contextmanager
def proxied(upstream, file):
    proxy = Proxy("0", upstream)
    proxy.recorder = Recorder(file, Channel.BROKER)
    with serving(proxy), contextlib.closing(proxy.recorder), connect(proxy.url) as connection:
        yield connection


@pytest.fixture
def caller(server, file):
    with proxied(server.url, file) as connection:
        yield connection


def connect(url):
    return contextlib.closing(HTTPConnection(url.removeprefix("http://"), timeout=WAIT))


def ask(connection, path, body=None, **headers):
    connection.request("POST", path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


@contextlib.contextmanager
def recording(server, file, *options):
    command = [sys.executable, "-m", "quiesce.cli.main", "record", "broker", server.url, "-o", file, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_traffic_passes_unchanged_and_no_secret_is_written(server, caller, file):
    body = json.dumps({"harnessSessionId": SESSION, "payloadJson": "SECRET-input", "turnKind": "SECRET in words"})
    status, reply = ask(caller, "/start?token=SECRET-query&runtimeSessionId=r", body, Authorization="Bearer SECRET")
    assert status == 200 and b"SECRET-output" in reply
    path, headers, received = server.seen[0]
    assert ("SECRET-query" in path, headers["Authorization"], received) == (True, "Bearer SECRET", body.encode())
    assert [ask(caller, path)[0] for path in ("/busy", "/empty", "/busy")] == [409, 204, 409]
    assert "SECRET" not in file.read_text()
    start, busy, _, again = read_file(file).events
    assert start.facts == {"harnessSessionId": SESSION, "runtimeSessionId": "r", "status.state": "settled"}
    assert (busy.code, busy.arrival, again.arrival) == ("workspace_busy", 0, 1) and start.end <= busy.start


def test_chunked_requests_and_large_replies(server, caller):
    assert ask(caller, "/large", iter([b"one", b"two"])) == (200, LARGE)
    assert server.seen[0][2] == b"onetwo"


def test_an_event_arrives_while_its_stream_is_still_open(server, caller, file):
    caller.request("GET", "/events")
    stream = caller.getresponse()
    assert stream.readline() == b"data: SECRET\n"
    assert [call.facts["stream"] for call in read_file(file).events] == ["open"]
    server.go_on.set()
    assert stream.read() == b"\n"
    assert [call.facts["stream"] for call in read_file(file).events] == ["open", "end"]
    assert "SECRET" not in file.read_text()


def test_the_server_sees_a_streams_reader_leave(server, caller):
    caller.request("GET", "/events?forever")
    with caller.getresponse() as stream:
        stream.readline()
    assert server.reader_left.wait(WAIT)


@pytest.mark.parametrize("path", ["/die", "/short"])
def test_a_server_that_dies_leaves_the_outcome_unknown(caller, file, path):
    with pytest.raises((HTTPException, ConnectionError)):
        ask(caller, path)
    assert [call.delivery for call in read_file(file).events] == [Delivery.UNKNOWN]


def test_a_server_that_is_down_never_got_the_request(file):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with proxied(f"http://127.0.0.1:{unused.getsockname()[1]}", file) as caller, pytest.raises(ConnectionError):
            ask(caller, "/x")
    assert [call.delivery for call in read_file(file).events] == [Delivery.DROPPED]


def test_a_caller_that_gives_up_loses_the_reply(server, caller, file):
    caller.request("POST", "/slow")
    assert server.asked.wait(WAIT)
    caller.close()
    server.go_on.set()
    deadline = time.monotonic() + WAIT
    while read_file(file).events[0].delivery is Delivery.OPEN and time.monotonic() < deadline:
        time.sleep(0.01)
    assert [(call.delivery, call.status) for call in read_file(file).events] == [(Delivery.REPLY_LOST, 200)]


def test_concurrent_calls_are_all_written(caller, file):
    def one(number):
        with connect(f"{caller.host}:{caller.port}") as connection:
            return ask(connection, f"/x?promptId={number}")[0]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(one, range(40))) == {200}
    assert sorted(int(call.facts["promptId"]) for call in read_file(file).events) == list(range(40))


def test_requests_that_are_not_forwarded(server, caller):
    assert ask(caller, "/x", Host="rebound.invalid")[0] == 403
    assert ask(caller, "/x", **{"Content-Length": str(2**40)})[0] == 400
    assert server.seen == []


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "host.invalid:0"])
def test_only_loopback_may_be_listened_on(listen):
    with pytest.raises(ValueError, match="not a loopback address"):
        listen_address(listen)


def test_addresses():
    assert [listen_address(text) for text in ("8", "localhost:8", "[::1]:8")] == [("127.0.0.1", 8)] * 2 + [("::1", 8)]
    for url in ("127.0.0.1:1", "ftp://localhost", "http://a:b@localhost", "http://localhost/x", "http://localhost:x"):
        with pytest.raises(ValueError, match="should be like"):
            upstream_address(url)


def test_the_command_refuses_a_used_port_and_a_file_that_is_no_trace(server, file):
    used = quiesce("record", "broker", server.url, "-o", file, "--listen", server.server_port)
    assert (used.returncode, "cannot listen" in used.stderr, file.exists()) == (2, True, False)
    file.write_text("notes\n")
    other = quiesce("record", "broker", server.url, "-o", file)
    assert (other.returncode, "not a native trace" in other.stderr, file.read_text()) == (2, True, "notes\n")


def test_a_killed_recorder_leaves_its_open_call(server, file):
    with recording(server, file, "--owner", "A") as (_, url), connect(url) as caller:
        caller.request("POST", "/slow")
        assert server.asked.wait(WAIT)
    assert [(call.delivery, call.owner) for call in read_file(file).events] == [(Delivery.OPEN, "A")]


DRIVER = """
import assert from 'node:assert';
import { openTrace } from './quiesce-trace.mjs';
const [file, url] = process.argv.slice(2);
const trace = openTrace(file, { durable: true, label: 'drill' });
trace.placement('s', 'w');
await fetch(`${url}/one`, { method: 'POST', body: '{}' });
trace.crash('owner', 'A');
trace.cancel({ sessionId: 's' });
trace.restart('owner', 'B');
await fetch(`${url}/two`, { method: 'POST', body: '{}' });
trace.turn('cancelled', { sessionId: 's' });
trace.kill('worker');
trace.workerAlive(false);
trace.writerAlive(true);
trace.command('complete')(false, { refusal: 'No.' });
trace.reboot();
trace.sample('execution', { state: 'SETTLED', dispatchGeneration: 1n, toolName: undefined });
trace.lease({ holderKey: null, runtimeSessionId: null }, { waited: true });
assert.throws(() => trace.crash('worker'), /subject must be one of/);
assert.throws(() => trace.lease({ holderKey: {} }), /holderKey must be/);
assert.throws(() => openTrace('driver.mjs'), /not a Quiesce trace/);
"""


def test_a_node_driver_and_the_command_share_one_trace(server, file, tmp_path):
    node = program("node", "install Node 18 or later")
    (tmp_path / "quiesce-trace.mjs").write_text(quiesce("record", "--node-module").stdout)
    (tmp_path / "driver.mjs").write_text(DRIVER)
    with recording(server, file) as (process, url):
        subprocess.run([node, "driver.mjs", file, url], cwd=tmp_path, check=True, timeout=120)
        process.terminate()
        assert process.wait(WAIT) == 0 and "recorded 2 calls" in process.stderr.read()
    trace = read_file(file)
    told = [
        next(filter(None, (getattr(e, name, "") for name in ("path", "kind", "outcome", "verb")))) for e in trace.events
    ]
    assert (
        " ".join(told)
        == "placement /one crash cancel restart /two cancelled kill worker writer complete reboot execution lease"
    )
    assert (trace.settings, trace.coverage[0].channel, of_type(trace, Call)[0].status) == (
        {"durable": True},
        "broker",
        200,
    )
    assert trace.events[-2].facts == {"state": "SETTLED", "dispatchGeneration": "1"}
    assert trace.events[-1].waited and trace.events[-1].facts == {"holderKey": "", "runtimeSessionId": ""}
