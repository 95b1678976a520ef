"""`quiesce record` and the Node module, on real sockets, against a server that the test starts."""

import contextlib
import json
import os
import resource
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import program, quiesce
from traces.logs import SESSION, of_type
from traces.wire import WAIT, proxied

from quiesce.traces.events import Call, Delivery
from quiesce.traces.listener import listen_address
from quiesce.traces.proxy import upstream_address
from quiesce.traces.reading import read_file

LARGE = b"0123456789" * 300_000


class Server(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers and (
            chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
        ):
            body += chunk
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
            "/health": (204, b""),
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
        if self.server.go_on.wait(WAIT):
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
        started.asked, started.go_on = threading.Event(), threading.Event()
        yield started
        started.go_on.set()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.fixture
def caller(server, file):
    with proxied(server.url, file) as proxy, connect(proxy.url) as connection:
        yield connection


def connect(url):
    return contextlib.closing(HTTPConnection(url.removeprefix("http://"), timeout=WAIT))


def ask(connection, path, body=None, **headers):
    connection.request("POST", path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


@contextlib.contextmanager
def recording(server, file, *options, **popen):
    command = [sys.executable, "-m", "quiesce.cli.main", "record", "broker", server.url, "-o", file, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_traffic_passes_unchanged_and_no_secret_is_written(server, caller, file):
    body = json.dumps({"harnessSessionId": SESSION, "payloadJson": "SECRET-input", "turnKind": "SECRET in words"})
    status, reply = ask(
        caller, "/session/SECRET.txt/SECRET?token=SECRET-query&runtimeSessionId=r", body, Authorization="Bearer SECRET"
    )
    assert status == 200 and b"SECRET-output" in reply
    path, headers, received = server.seen[0]
    assert ("SECRET-query" in path, headers["Authorization"], received) == (True, "Bearer SECRET", body.encode())
    assert [ask(caller, path)[0] for path in ("/busy", "/health", "/busy")] == [409, 204, 409]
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


@pytest.mark.parametrize("path", ["/die", "/short"])
def test_a_server_that_dies_leaves_the_outcome_unknown(caller, file, path):
    with pytest.raises((HTTPException, ConnectionError)):
        ask(caller, path)
    assert [call.delivery for call in read_file(file).events] == [Delivery.UNKNOWN]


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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cuts_the_calls_under_way_and_exits_0(server, file, stop):
    with recording(server, file) as (process, url), connect(url) as caller:
        caller.request("POST", "/slow")
        assert server.asked.wait(WAIT)
        process.send_signal(stop)
        assert process.wait(WAIT) == 0
        assert [line.partition(" call")[0].split()[-1] for line in process.stderr] == ["recording", "1"]
        with pytest.raises(ConnectionError):
            caller.getresponse()
    assert [call.delivery for call in read_file(file).events] == [Delivery.OPEN]


def test_a_call_that_cannot_be_written_is_not_forwarded_and_exits_2(server, file):
    def room_for_the_header_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    quiet = {"preexec_fn": room_for_the_header_only, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}}
    with recording(server, file, **quiet) as (process, url), connect(url) as caller:
        with pytest.raises(ConnectionError):
            ask(caller, "/session")
        assert process.wait(WAIT) == 2
        assert "the trace is incomplete" in process.stderr.readlines()[-1]
    assert server.seen == []


def test_an_https_server_must_have_a_trusted_certificate(file, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [program("openssl", "install OpenSSL"), *making.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    secure = ThreadingHTTPServer(("127.0.0.1", 0), Server)
    secure.socket, secure.seen, secure.asked = tls.wrap_socket(secure.socket, server_side=True), [], threading.Event()
    url = f"https://127.0.0.1:{secure.server_port}"
    with serving(secure):
        with proxied(url, file) as proxy, connect(proxy.url) as caller, pytest.raises(ConnectionError):
            ask(caller, "/large")
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        with proxied(url, file) as proxy, connect(proxy.url) as caller:
            assert ask(caller, "/large", LARGE) == (200, LARGE)
    assert [call.delivery for call in read_file(file).events] == [Delivery.DROPPED, Delivery.ANSWERED]


def test_help_imports_no_networking():
    imported = quiesce("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "typer" in imported and not {"h11", "asyncio"} & set(imported)


DRIVER = """
import assert from 'node:assert';
import { openTrace } from './quiesce-trace.mjs';
const [file, url] = process.argv.slice(2);
const trace = openTrace(file, { durable: true, label: 'drill' });
const post = async (path) => (await fetch(url + path, { method: 'POST', body: '{}' })).text();
trace.placement('s', 'w');
await post('/session');
trace.crash('owner', 'A');
trace.cancel({ sessionId: 's' });
trace.restart('owner', 'B');
await post('/load');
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
        == "placement /session crash cancel restart /load cancelled kill worker writer complete reboot execution lease"
    )
    assert (trace.settings, trace.coverage[0].channel, of_type(trace, Call)[0].status) == (
        {"durable": True},
        "broker",
        200,
    )
    assert trace.events[-2].facts == {"state": "SETTLED", "dispatchGeneration": "1"}
    assert trace.events[-1].waited and trace.events[-1].facts == {"holderKey": "", "runtimeSessionId": ""}
