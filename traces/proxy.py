"""A loopback HTTP/1.1 proxy in front of one server. It listens, and decides which requests are relayed."""

import asyncio
import contextlib
import ssl
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from quiesce.traces.errors import TraceError
from quiesce.traces.listener import Listener, is_loopback
from quiesce.traces.peer import Peer
from quiesce.traces.recorder import Recorder
from quiesce.traces.relay import MAX_REQUEST_BYTES, BadRequest, Relay, ServerFailed, header

_METHODS = frozenset(b"GET HEAD POST PUT PATCH DELETE OPTIONS".split())
_MALFORMED = HTTPStatus.BAD_REQUEST, "The request is malformed, or its body is over 64 MiB"
_CONNECT_SECONDS = 10


def upstream_address(url: str) -> tuple[str, str]:
    """The scheme and the `host:port` of a server's URL."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and "@" not in parts.netloc and " " not in url
        if plain and parts.scheme in ("http", "https") and not (parts.path.strip("/") or parts.query):
            return parts.scheme, parts.netloc
    raise ValueError("the upstream should be like http://127.0.0.1:4170, with no path, query or password")


class Proxy:
    def __init__(self, listen: str, upstream: str) -> None:
        scheme, self._upstream = upstream_address(upstream)
        self._tls = ssl.create_default_context() if scheme == "https" else None
        self._listener = Listener(listen)
        self.url = self._listener.url
        if self._upstream.replace("localhost", "127.0.0.1") == self.url.removeprefix("http://"):
            self.close()
            raise ValueError("the upstream is the proxy's own address")

    def close(self) -> None:
        self._listener.close()

    async def serve(self, recorder: Recorder, stop: asyncio.Event) -> None:
        """Until `stop` is set, or the trace cannot be written. Calls that are under way are then cut."""

        async def take_call(caller: Peer) -> bool:
            try:
                return await self._take_call(caller, recorder)
            except* ServerFailed:
                pass
            except* TraceError:
                stop.set()
            return False

        await self._listener.serve(take_call, stop)
        if recorder.failure:
            raise recorder.failure

    async def _take_call(self, caller: Peer, recorder: Recorder) -> bool:
        """Returns whether the connection can carry another."""
        refusal = None
        try:
            request = await caller.event()
            if isinstance(request, h11.Request) and not (refusal := _refusal(request)):
                await Relay(caller, request, recorder).run(self._upstream, self._connect)
        except* (h11.RemoteProtocolError, BadRequest):
            refusal = _MALFORMED
        if refusal:
            await _refuse(caller, *refusal)
            return False
        return caller.is_reusable()

    async def _connect(self) -> Peer:
        """Anew for each call: on a reused connection, a failure would not show whether the server got the request."""
        address = urlsplit(f"//{self._upstream}")
        async with asyncio.timeout(_CONNECT_SECONDS):
            _, server = await asyncio.get_running_loop().create_connection(
                lambda: Peer(h11.CLIENT),
                address.hostname or "",
                address.port or (443 if self._tls else 80),
                ssl=self._tls,
            )
        return server


def _refusal(request: h11.Request) -> tuple[HTTPStatus, str] | None:
    # The server may trust its Host header against DNS rebinding, and this proxy rewrites it.
    host = header(request, b"host").decode("latin-1").lower() or "localhost"
    if not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
        return HTTPStatus.FORBIDDEN, "The Host is not a loopback address"
    if request.method not in _METHODS:
        return HTTPStatus.NOT_IMPLEMENTED, "The method is not supported"
    if not request.target.startswith(b"/") or int(header(request, b"content-length") or 0) > MAX_REQUEST_BYTES:
        return _MALFORMED
    return None


async def _refuse(caller: Peer, status: HTTPStatus, reason: str) -> None:
    if caller.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        return
    head = h11.Response(status_code=status, reason=reason, headers=[("Content-Length", "0"), ("Connection", "close")])
    await caller.write(caller.http.send(head))
    await caller.take_leave()
