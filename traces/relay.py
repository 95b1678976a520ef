"""Passes one call from the caller to the server and back, and tells the `Recorder` what became of it.

Each message is recorded just before its last byte is passed on, so neither side can act on the whole of it sooner.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

import h11

from quiesce.traces.events import Delivery
from quiesce.traces.peer import Peer
from quiesce.traces.recorder import Exchange, Recorder, now

MAX_REQUEST_BYTES = 64 * 2**20
_INSPECTED_BYTES = 2**20  # of a body; the rest is passed on unread
# A caller may act on the status alone, so a short answer that the server writes in parts is passed on as one.
_GATHER_SECONDS = 0.1
_GRACE_SECONDS = 0.25  # for the rest of a body that nobody needs, except for its ids
_HOP_BY_HOP = frozenset(
    b"connection proxy-connection keep-alive proxy-authenticate proxy-authorization"
    b" te trailer transfer-encoding upgrade".split()
)


class BadRequest(Exception):
    """The request's body is malformed, cut short or over the limit."""


class ServerFailed(Exception):
    """No answer is made up for this: the caller's socket is cut, as it would be without a proxy."""


class Relay:
    def __init__(self, caller: Peer, request: h11.Request, recorder: Recorder) -> None:
        self._caller, self._request, self._recorder = caller, request, recorder
        self._start = now()
        self._request_body, self._reply_body = bytearray(), bytearray()
        self._request_read = asyncio.Event()
        self._exchange: Exchange | None = None
        self._settled = False
        self._too_large = False

    async def run(self, host: str, connect: Callable[[], Awaitable[Peer]]) -> None:
        """Raises a group, which holds `BadRequest` or `ServerFailed` if the call was not carried through."""
        server = None
        try:
            with contextlib.suppress(OSError, UnicodeError):  # the second for a name that cannot be looked up
                server = await connect()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pass_request(server, host))
                tasks.create_task(self._pass_answer(server))
        except ExceptionGroup:
            never_a_call = self._too_large and self._caller.http.our_state is h11.SEND_RESPONSE
            if not self._settled and not never_a_call:
                self._recorder.no_reply(self._recorded(), Delivery.UNKNOWN if server else Delivery.DROPPED)
            raise
        except asyncio.CancelledError:
            self._recorded()
            raise
        finally:
            if server:
                server.close()

    def _recorded(self) -> Exchange:
        """The open call, which is written on first use."""
        if self._exchange is None:
            method, target = self._request.method.decode(), self._request.target.decode()
            self._exchange = self._recorder.request(self._start, method, target, bytes(self._request_body))
        return self._exchange

    async def _pass_request(self, server: Peer | None, host: str) -> None:
        """It is read to its end even if the server will not have it: a caller may not listen until it has sent all."""
        unsent = server.http.send(_for_server(self._request, host)) if server else b""
        size = 0
        try:
            async for piece, last in self._caller.body():
                size += len(piece)
                if size > MAX_REQUEST_BYTES:
                    self._too_large = True
                    raise BadRequest
                self._request_body += piece[: _INSPECTED_BYTES - len(self._request_body)]
                if last:
                    self._recorded()
                    self._request_read.set()
                if server:
                    await server.write(unsent + server.framed(piece, last))
                    unsent = b""
        except (OSError, h11.RemoteProtocolError):
            raise BadRequest from None

    async def _await_request(self) -> None:
        """A server may answer or fail before the request's body, with its ids, has come."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                await self._request_read.wait()

    async def _pass_answer(self, server: Peer | None) -> None:
        if server:
            with contextlib.suppress(OSError, h11.RemoteProtocolError):
                await self._pass_reply(server, await self._final_head(server))
                server.close()
                if self._caller.http.our_state is h11.MUST_CLOSE:
                    self._caller.hang_up()
                return
        await self._await_request()
        raise ServerFailed

    async def _final_head(self, server: Peer) -> h11.Response:
        """An interim reply that was not asked for is left out, because some clients take it for the answer."""
        while isinstance(head := await server.event(), h11.InformationalResponse):
            if head.status_code == 100 and self._caller.http.they_are_waiting_for_100_continue:
                interim = h11.InformationalResponse(status_code=100, reason=head.reason, headers=_end_to_end(head))
                await self._caller.write(self._caller.http.send(interim))
        if not isinstance(head, h11.Response):
            raise ConnectionResetError
        return head

    async def _pass_reply(self, server: Peer, head: h11.Response) -> None:
        caller, status = self._caller, head.status_code
        reply = h11.Response(status_code=status, reason=head.reason, headers=_end_to_end(head))
        media_type = header(head, b"content-type").partition(b";")[0].strip().lower()
        chunked = not header(reply, b"content-length") and self._request.http_version >= b"1.1"
        unsent = caller.http.send(reply)
        if is_stream := media_type == b"text/event-stream":
            await self._settle(status, unsent, "open")
            unsent = b""
        watching = None
        try:
            async with asyncio.timeout(None) as patience:
                async for piece, last in server.body(0 if is_stream else _GATHER_SECONDS):
                    if not is_stream:
                        self._reply_body += piece[: _INSPECTED_BYTES - len(self._reply_body)]
                    unsent += caller.framed(piece, last)
                    if not last:
                        await caller.write(unsent)
                        unsent = b""
                        watching = watching or asyncio.create_task(self._notice_leaving(patience, chunked))
        except TimeoutError:
            if not patience.expired():
                raise
        finally:
            if watching:
                watching.cancel()
        await self._settle(status, unsent, "end" if is_stream else "")

    async def _notice_leaving(self, patience: asyncio.Timeout, chunked: bool) -> None:
        """A quiet body would otherwise stay open at the server after its reader has gone."""
        await self._caller.hung_up.wait()
        # A leading zero for the next chunk's size is the one byte that can be sent without changing the body.
        await self._caller.probe(b"0" if chunked else b"")
        await self._caller.gone.wait()
        patience.reschedule(asyncio.get_running_loop().time() + _GRACE_SECONDS)

    async def _settle(self, status: int, ending: bytes, stream: str) -> None:
        """Record the answer, and write its last bytes."""
        caller = self._caller
        await self._await_request()
        if caller.hung_up.is_set():
            # A lone byte is spent on the probe: a late record is better than a wrong one.
            held = max(len(ending) - 1, 1)
            await caller.probe(ending[:held])
            ending = ending[held:]
        delivery = Delivery.REPLY_LOST if caller.gone.is_set() else Delivery.ANSWERED
        if stream != "end" or delivery is Delivery.ANSWERED:
            self._recorder.reply(self._recorded(), delivery, status, bytes(self._reply_body), stream)
        self._settled = True
        await caller.write(ending)


def header(message: h11.Request | h11.Response | h11.InformationalResponse, name: bytes) -> bytes:
    return b",".join(value for each, value in message.headers if each == name)


def _end_to_end(message: h11.Request | h11.Response | h11.InformationalResponse) -> list[tuple[bytes, bytes]]:
    named = {name.strip() for name in header(message, b"connection").lower().split(b",")}
    overridden = {b"content-length"} if header(message, b"transfer-encoding") else set()
    dropped = _HOP_BY_HOP | named | overridden
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


def _for_server(request: h11.Request, host: str) -> h11.Request:
    passed = _end_to_end(request)
    kept = {name.lower() for name, _ in passed}
    headers = [(b"Host", host.encode("idna"))]
    headers += [pair for pair in passed if pair[0].lower() not in (b"host", b"accept-encoding")]
    headers.append((b"Accept-Encoding", b"identity"))  # so that the reply's ids can be read
    if b"content-length" not in kept and (header(request, b"transfer-encoding") or header(request, b"content-length")):
        headers.append((b"Transfer-Encoding", b"chunked"))
    return h11.Request(method=request.method, target=request.target, headers=headers)
