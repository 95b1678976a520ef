"""The proxy, byte by byte. Each test plays both the caller and the server, so it sets the order of events."""

import contextlib
import select
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

import pytest
from traces.wire import WAIT, proxied

from quiesce.traces import relay
from quiesce.traces.events import Delivery

GET = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /session HTTP/1.1\r\nHost: localhost\r\n"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
STREAM = OK + b"Content-Type: text/event-stream\r\n" + CHUNKED
END = b"0\r\n\r\n"


def sized(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def chunk(body):
    return b"%x\r\n%b\r\n" % (len(body), body)


ANSWERS = {
    "sized": OK + sized(b"{}"),
    "chunked": OK + CHUNKED + chunk(b"{}") + END,
    "no body": b"HTTP/1.1 204 No Content\r\n\r\n",
    "stream": STREAM + chunk(b"data: 1\n\n") + END,
}
each_answer = pytest.mark.parametrize("answer", ANSWERS.values(), ids=ANSWERS)


def until(connection, ending):
    data = b""
    while not data.endswith(ending):
        byte = connection.recv(1)
        assert byte, f"closed after {data!r}"
        data += byte
    return data


def rest(connection):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while piece := connection.recv(2**16):
            data += piece
    return data


def is_readable(connection):
    return bool(select.select([connection], [], [], 0)[0])


def reply_on(caller):
    reply = HTTPResponse(caller)
    reply.begin()
    return reply


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Wire:
    def __init__(self, sockets, file):
        self.sockets = sockets
        self.listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=128))
        self.listener.settimeout(WAIT)
        self.upstream = f"127.0.0.1:{self.listener.getsockname()[1]}"
        proxy = sockets.enter_context(proxied(f"http://{self.upstream}", file))
        self.port, self.recorder = int(proxy.url.rpartition(":")[2]), proxy.recorder

    def call(self, request):
        caller = self.sockets.enter_context(socket.create_connection(("127.0.0.1", self.port), WAIT))
        caller.sendall(request)
        return caller

    def accept(self):
        """The server's end, and the head that it was sent."""
        server = self.sockets.enter_context(self.listener.accept()[0])
        server.settimeout(WAIT)
        return server, until(server, b"\r\n\r\n")

    def both(self, request=GET):
        return self.call(request), self.accept()[0]

    def deliveries(self):
        return [call.delivery for call in self.recorder.on_file()]


@pytest.fixture
def wire(tmp_path):
    with contextlib.ExitStack() as sockets:
        yield Wire(sockets, tmp_path / "run.jsonl")


@pytest.mark.parametrize("statuses", [[100], [102], [103], [102, 103, 199]])
def test_an_interim_reply_is_not_the_answer(wire, statuses):
    caller, server = wire.both()
    for status in statuses:
        server.sendall(b"HTTP/1.1 %d Wait\r\nLink: </a>\r\n\r\n" % status)
    server.sendall(answer := b"HTTP/1.1 409 Conflict\r\n" + sized(b'{"code":"workspace_busy"}'))
    assert until(caller, b"}") == answer
    assert [(call.status, call.code) for call in wire.recorder.on_file()] == [(409, "workspace_busy")]


def test_a_caller_that_expects_100_gets_the_servers(wire):
    caller, server = wire.both(POST + b"Expect: 100-continue\r\nContent-Length: 18\r\n\r\n")
    server.sendall(go_on := b"HTTP/1.1 100 Continue\r\n\r\n")
    assert until(caller, b"\r\n\r\n") == go_on
    caller.sendall(body := b'{"sessionId":"s1"}')
    assert until(server, b"}") == body
    server.sendall(ANSWERS["sized"])
    assert until(caller, b"}") == ANSWERS["sized"]
    assert [(call.status, call.facts) for call in wire.recorder.on_file()] == [(200, {"sessionId": "s1"})]


def test_an_answer_that_comes_before_the_requests_body(wire):
    caller, server = wire.both(POST + b"Content-Length: 2\r\n\r\n")
    server.sendall(refusal := b"HTTP/1.1 401 No\r\n" + sized(b"{}"))
    reset(server)
    assert until(caller, b"}") == refusal
    assert wire.deliveries() == [Delivery.ANSWERED]
    caller.sendall(b"{}" + GET)
    assert wire.accept()[1].startswith(b"GET /health ")


@pytest.mark.parametrize(
    "framing, frame, end",
    [(CHUNKED, chunk, END), (b"Content-Length: 29\r\n\r\n", bytes, b"")],
    ids=["chunked", "sized"],
)
def test_bodies_pass_as_they_arrive_and_their_ids_are_recorded(wire, framing, frame, end):
    caller, server = wire.both(POST + framing + frame(b'{"harnessSes'))
    assert until(server, frame(b'{"harnessSes'))
    caller.sendall(frame(b'sionId":"sess-1"}') + end)
    until(server, frame(b'sionId":"sess-1"}') + end)
    assert [(c.delivery, c.facts) for c in wire.recorder.on_file()] == [("open", {"harnessSessionId": "sess-1"})]
    server.sendall(OK + framing)
    reply = reply_on(caller)
    server.sendall(frame(b'{"executionC'))
    assert reply.read(12) == b'{"executionC'
    server.sendall(frame(b'allId":"exec-12"}') + end)
    assert reply.read() == b'allId":"exec-12"}'
    assert [(c.delivery, c.facts["executionCallId"]) for c in wire.recorder.on_file()] == [("answered", "exec-12")]


def test_ids_are_read_from_the_first_mebibyte_only(wire):
    body = b'{"sessionId":"s1","padding":"%b","promptId":"p1"}' % (b"x" * 2**20)
    caller, server = wire.both()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(server.sendall, OK + sized(body))
        assert reply_on(caller).read() == body
    assert [call.facts for call in wire.recorder.on_file()] == [{"sessionId": "s1"}]


@pytest.mark.parametrize("half_closed", [False, True])
@each_answer
def test_the_caller_lacks_the_end_of_an_answer_until_it_is_on_file(wire, answer, half_closed):
    caller, server = wire.both()
    if half_closed:
        caller.shutdown(socket.SHUT_WR)
    record, had = wire.recorder.reply, []

    def peek_then_record(*arguments):
        had.append(caller.recv(2**16, socket.MSG_PEEK) if is_readable(caller) else b"")
        record(*arguments)

    wire.recorder.reply = peek_then_record
    server.sendall(answer)
    for _ in range(1 + answer.startswith(STREAM)):
        assert wire.recorder.next_outcome().delivery is Delivery.ANSWERED
    assert until(caller, answer) != had[-1]


def test_a_short_answer_written_in_parts_is_on_file_before_its_status_is_seen(wire, monkeypatch):
    monkeypatch.setattr(relay, "_GATHER_SECONDS", WAIT)
    caller, server = wire.both()
    server.sendall(OK + CHUNKED + chunk(b"{}"))
    other_caller, other_server = wire.both()  # Once this call is through, the proxy has read the above.
    other_server.sendall(ANSWERS["sized"])
    until(other_caller, b"}")
    assert not is_readable(caller)
    server.sendall(END)
    assert caller.recv(1) and wire.deliveries() == [Delivery.ANSWERED] * 2


def test_only_hop_by_hop_headers_are_dropped_and_none_is_added(wire):
    hops = (
        b"Connection: X-One , close\r\nconnection: x-two\r\nX-ONE: 1\r\nX-Two: 2\r\nKeep-Alive: 5\r\nUpgrade: h2c\r\n"
    )
    kept = b"Set-Cookie: a=1\r\nx-Odd: caf\xe9\r\nSet-Cookie: b=2\r\nLocation: /session\r\nContent-Encoding: gzip\r\n"
    line = b"PUT //a/../%7e%2f%zz{}?q=a+b&&%41 HTTP/1.1\r\n"
    caller = wire.call(line + b"Host: localhost\r\nAccept-Encoding: gzip\r\n" + hops + kept + sized(b"{}"))
    server, head = wire.accept()
    host = f"Host: {wire.upstream}\r\n".encode()
    assert head == line + host + kept + b"Content-Length: 2\r\nAccept-Encoding: identity\r\n\r\n"
    server.sendall(b"HTTP/1.1 307 Over There\r\n" + hops + kept + sized(b"{}"))
    assert rest(caller) == b"HTTP/1.1 307 Over There\r\n" + kept + b"Content-Length: 2\r\nConnection: close\r\n\r\n{}"


@pytest.mark.parametrize(
    "message",
    [b"Connection: content-length\r\n" + sized(b"{}"), b"Content-Length: 1\r\n" + CHUNKED + chunk(b"{}") + END],
)
def test_a_body_is_framed_anew_when_its_length_is_dropped(wire, message):
    caller = wire.call(POST + message)
    server, head = wire.accept()
    assert b"Content-Length" not in head and head.endswith(CHUNKED) and until(server, END) == chunk(b"{}") + END
    server.sendall(OK + message)
    assert until(caller, END) == ANSWERS["chunked"]


def test_a_head_request_and_a_pipelined_http_1_0_one(wire):
    caller, server = wire.both(GET.replace(b"GET", b"HEAD") + b"GET /health HTTP/1.0\r\n\r\n")
    server.sendall(first := OK + b"Content-Length: 9\r\n\r\n")
    wire.accept()[0].sendall(ANSWERS["chunked"])
    assert rest(caller) == first + OK + b"Connection: close\r\n\r\n{}"
    assert wire.deliveries() == [Delivery.ANSWERED] * 2


@each_answer
def test_a_half_closed_caller_is_answered(wire, answer):
    caller, server = wire.both()
    caller.shutdown(socket.SHUT_WR)
    server.sendall(answer)
    assert rest(caller) == answer
    assert set(wire.deliveries()) == {Delivery.ANSWERED}


def test_a_caller_that_half_closes_during_a_stream_gets_all_of_it(wire):
    caller, server = wire.both()
    server.sendall(STREAM)
    reply = reply_on(caller)
    caller.shutdown(socket.SHUT_WR)
    assert caller.recv(1, socket.MSG_PEEK) == b"0"
    server.sendall(chunk(b"data: 1\n\n") + END)
    assert reply.read() == b"data: 1\n\n"
    assert [(call.delivery, call.facts["stream"]) for call in wire.recorder.on_file()] == [
        ("answered", "open"),
        ("answered", "end"),
    ]


@pytest.mark.parametrize("leave", [socket.socket.close, reset])
@each_answer
def test_a_caller_that_has_gone_loses_the_reply(wire, answer, leave):
    caller, server = wire.both()
    leave(caller)
    server.sendall(answer)
    assert rest(server) == b""
    assert [(call.delivery, call.status) for call in wire.recorder.on_file()] == [("reply-lost", int(answer[9:12]))]


@pytest.mark.parametrize("missing", [1, 2])
def test_a_caller_that_leaves_during_the_body_loses_the_reply(wire, missing):
    caller, server = wire.both()
    answer = OK + sized(b'{"sessionId":"s1"  }')
    server.sendall(answer[:-missing])
    until(caller, answer[:-missing])
    caller.close()
    server.sendall(answer[-missing:])
    call = wire.recorder.next_outcome()
    assert (call.delivery, call.facts) == (Delivery.REPLY_LOST, {"sessionId": "s1"})


@pytest.mark.parametrize("head, delivery", [(STREAM, Delivery.ANSWERED), (OK + CHUNKED, Delivery.REPLY_LOST)])
def test_the_server_sees_the_reader_of_a_quiet_body_leave(wire, head, delivery):
    caller, server = wire.both()
    server.sendall(head)
    until(caller, head)
    caller.close()
    assert rest(server) == b""
    assert wire.deliveries() == [delivery]


@pytest.mark.parametrize(
    "sent, die",
    [
        (b"", socket.socket.close),
        (b"HTTP/1.1 102 Processing\r\n\r\n", socket.socket.close),
        (b"not HTTP\r\n\r\n", socket.socket.close),
        (b"HTTP/1.1 101 Switching\r\n\r\n", socket.socket.close),
        (OK + CHUNKED + chunk(b"{}"), socket.socket.close),
        (OK + b"\r\n{}", reset),
    ],
)
def test_a_broken_answer_is_cut_short_and_not_asked_for_again(wire, sent, die):
    caller, server = wire.both()
    server.sendall(sent)
    die(server)
    assert not rest(caller).endswith(END)
    assert wire.deliveries() == [Delivery.UNKNOWN]
    assert not is_readable(wire.listener)


def test_a_body_that_ends_when_the_server_closes(wire):
    caller, server = wire.both()
    server.sendall(b"HTTP/1.0 200 OK\r\n\r\n{}")
    server.close()
    assert reply_on(caller).read() == b"{}"
    assert wire.deliveries() == [Delivery.ANSWERED]


@pytest.mark.parametrize(
    "ending, facts",
    [(sized(b'{"sessionId":"s1"}'), {"sessionId": "s1"}), (b"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n", {})],
)
def test_a_server_that_is_down_never_got_the_request(wire, ending, facts):
    wire.listener.shutdown(socket.SHUT_RDWR)  # It stops listening, and keeps its port from other tests.
    assert rest(wire.call(POST + ending)) == b""
    assert [(call.delivery, call.facts) for call in wire.recorder.on_file()] == [(Delivery.DROPPED, facts)]


def test_a_request_that_breaks_off_is_cut_at_the_server_too(wire):
    caller, server = wire.both(POST + CHUNKED)
    caller.close()
    assert rest(server) == b""
    assert wire.deliveries() == [Delivery.UNKNOWN]


def test_a_chunked_body_over_the_limit_is_refused_and_never_completed(wire, monkeypatch):
    monkeypatch.setattr(relay, "MAX_REQUEST_BYTES", 4)
    caller, server = wire.both(POST + CHUNKED + chunk(b"1234"))
    caller.sendall(chunk(b"5") + END)
    assert rest(caller).startswith(b"HTTP/1.1 400 ")
    assert (rest(server), wire.deliveries()) == (chunk(b"1234"), [])


@pytest.mark.parametrize(
    "sent, status",
    [
        (b"not HTTP\r\n\r\n", 400),
        (POST + b"Host: rebound.invalid\r\n\r\n", 400),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (POST + b"Content-Length: %d\r\n\r\n" % (64 * 2**20 + 1), 400),
        (GET.replace(b"/health", b"http://localhost/health"), 400),
        (GET.replace(b"localhost", b"localhost.invalid"), 403),
        (GET.replace(b"GET", b"CONNECT"), 501),
    ],
)
def test_a_refused_request_is_neither_forwarded_nor_recorded(wire, sent, status):
    assert rest(wire.call(sent)).startswith(b"HTTP/1.1 %d " % status)
    assert (is_readable(wire.listener), wire.deliveries()) == (False, [])


def test_open_calls_do_not_hold_up_others(wire):
    caller, server = [wire.both() for _ in range(120)][-1]
    server.sendall(ANSWERS["sized"])
    assert until(caller, b"}") == ANSWERS["sized"]


def test_an_odd_id_is_masked_alike_in_a_path_and_a_body(wire):
    wire.both(POST.replace(b"/session", b"/session/Odd.Name/load") + sized(b'{"sessionId":"Odd.Name"}'))
    (call,) = wire.recorder.on_file()
    assert call.path == f"/session/{call.facts['sessionId']}/load" and "Odd" not in wire.recorder.file.read_text()
