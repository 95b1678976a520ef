"""A loopback HTTP/1.1 proxy in front of one server. It shows a `Recorder` each request and what became of it."""

import contextlib
import ipaddress
import socket
import socketserver
import threading
from collections.abc import Iterable
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from quiesce.traces.events import Delivery
from quiesce.traces.recorder import Exchange, Recorder

MAX_REQUEST_BYTES = 64 * 2**20
_INSPECTED_BYTES = 2**20  # of a body; the rest is passed on unread
_CHUNK_BYTES = 2**16
_CONNECT_SECONDS = 10
_HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade".split()
)
# Set anew for the server. Replies are asked for uncompressed, so that their ids can be read.
_REWRITTEN = frozenset({"host", "content-length", "accept-encoding", "expect"})


def is_loopback(host: str) -> bool:
    """Only addresses count, and `localhost`: any other name could resolve to anything."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def listen_address(text: str) -> tuple[str, int]:
    """`PORT`, `HOST:PORT` or `[::1]:PORT`, if it is on loopback."""
    host, _, port = text.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        raise ValueError(f"{text!r} is not PORT or HOST:PORT")
    if not is_loopback(host):
        raise ValueError(f"{host} is not a loopback address: the proxy carries tokens, so it listens only on loopback")
    return "127.0.0.1" if host == "localhost" else host, int(port)


def upstream_address(url: str) -> tuple[str, str]:
    """The scheme and the `host:port` of a server's URL."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and "@" not in parts.netloc and " " not in url
        if plain and parts.scheme in ("http", "https") and not (parts.path.strip("/") or parts.query):
            return parts.scheme, parts.netloc
    raise ValueError("the upstream should be like http://127.0.0.1:4170, with no path, query or password")


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 256
    recorder: Recorder  # set before serving, so that a port in use leaves no file behind

    def __init__(self, listen: str, upstream: str) -> None:
        host, port = listen_address(listen)
        self.scheme, self.upstream = upstream_address(upstream)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"
        if self.upstream.replace("localhost", "127.0.0.1") == self.url.removeprefix("http://"):
            self.server_close()
            raise ValueError("the upstream is the proxy's own address")

    def service_actions(self) -> None:
        if self.recorder.failure:
            raise self.recorder.failure


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def log_message(self, format: str, *args: Any) -> None:
        """Say nothing: a URL may hold a token."""

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the caller hung up
            super().handle()

    def _forward(self) -> None:
        # The server may trust its Host header against DNS rebinding, and this proxy rewrites it.
        host = self.headers.get("Host", "localhost").lower()
        if not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
            return self.send_error(HTTPStatus.FORBIDDEN, "The Host is not a loopback address")
        if not self.path.startswith("/") or (body := self._request_body()) is None:
            return self.send_error(HTTPStatus.BAD_REQUEST, "The request is malformed, or its body is over 64 MiB")
        recorder = self.server.recorder
        exchange = recorder.request(self.command, self.path, body[:_INSPECTED_BYTES])
        kind = HTTPSConnection if self.server.scheme == "https" else HTTPConnection
        with contextlib.closing(kind(self.server.upstream, timeout=_CONNECT_SECONDS)) as upstream:
            # On a failure the caller's socket is cut, as it would be without a proxy: no answer is made up.
            delivery = Delivery.DROPPED
            try:
                upstream.connect()
                server_socket = upstream.sock
                server_socket.settimeout(None)
                delivery = Delivery.UNKNOWN
                reply = self._ask(upstream, body)
                is_stream = reply.headers.get_content_type() == "text/event-stream"
                head = b"" if is_stream else _read_head(reply)
            except (OSError, HTTPException, ValueError):
                recorder.no_reply(exchange, delivery)
                self.close_connection = True
                return
            with reply:
                delivery = Delivery.REPLY_LOST if self._caller_left() else Delivery.ANSWERED
                recorder.reply(exchange, delivery, reply.status, head, "open" if is_stream else "")
                self._answer(exchange, reply, head, server_socket if is_stream else None)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _forward

    def _request_body(self) -> bytes | None:
        try:
            if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
                size = int(self.headers.get("Content-Length", 0))
                return body if 0 <= size <= MAX_REQUEST_BYTES and len(body := self.rfile.read(size)) == size else None
            chunks = bytearray()
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                if not 0 < size <= MAX_REQUEST_BYTES - len(chunks):
                    return None
                chunks += self.rfile.read(size)
                self.rfile.readline(2)
            while self.rfile.readline(_CHUNK_BYTES).strip():
                pass
            return bytes(chunks)
        except ValueError:
            return None

    def _ask(self, upstream: HTTPConnection, body: bytes) -> HTTPResponse:
        upstream.putrequest(self.command, self.path)
        for name, value in _end_to_end(self.headers.items()):
            if name.lower() not in _REWRITTEN:
                upstream.putheader(name, value)
        if body or "Content-Length" in self.headers or "Transfer-Encoding" in self.headers:
            upstream.putheader("Content-Length", str(len(body)))
        upstream.endheaders(body)
        return upstream.getresponse()

    def _caller_left(self) -> bool:
        try:
            self.connection.setblocking(False)
            return not self.connection.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        finally:
            self.connection.setblocking(True)

    def _answer(self, exchange: Exchange, reply: HTTPResponse, head: bytes, stream: socket.socket | None) -> None:
        has_body = self.command != "HEAD" and reply.status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
        unsized = has_body and reply.length is None
        chunked = unsized and self.request_version != "HTTP/1.0"
        self.send_response_only(reply.status, reply.reason)
        for name, value in _end_to_end(reply.getheaders()):
            self.send_header(name, value)
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
        if stream or (unsized and not chunked):
            self.send_header("Connection", "close")
        self.end_headers()
        caller_left = threading.Event()
        if stream:
            threading.Thread(target=self._end_stream_with_caller, args=(stream, caller_left), daemon=True).start()
        try:
            while has_body and (chunk := head or reply.read1(_CHUNK_BYTES)):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunked else chunk)
                head = b""
        except HTTPException:
            self.close_connection = True
            return
        if has_body and reply.length:
            self.close_connection = True
        elif not caller_left.is_set():
            if stream:
                self.server.recorder.reply(exchange, Delivery.ANSWERED, reply.status, stream="end")
            if chunked:
                self.wfile.write(b"0\r\n\r\n")

    def _end_stream_with_caller(self, stream: socket.socket, caller_left: threading.Event) -> None:
        """A quiet stream would otherwise stay open at the server after its reader has gone."""
        with contextlib.suppress(OSError):
            while self.connection.recv(_CHUNK_BYTES):
                pass
        caller_left.set()
        with contextlib.suppress(OSError):
            stream.shutdown(socket.SHUT_RDWR)


def _read_head(reply: HTTPResponse) -> bytes:
    head = reply.read(_INSPECTED_BYTES)
    if reply.length and len(head) < _INSPECTED_BYTES:
        raise ConnectionError("the reply was cut short")
    return head


def _end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]
