"""The HTTP side of the fake Broker: one connection's next request is read whole, answered, and traced."""

import hmac
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import h11

from quiesce.traces.events import Delivery
from quiesce.traces.peer import Peer
from quiesce.traces.relay import header

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Answering:
    def __init__(self, fake: Any, token: str, answer: Callable[[Any], Any]) -> None:
        """`fake` is the model's module of that name."""
        self._fake, self._authorization, self._answer = fake, f"Bearer {token}".encode(), answer

    async def take_call(self, caller: Peer) -> bool:
        """Returns whether the connection can carry another."""
        request = None
        try:
            if not isinstance(request := await caller.event(), h11.Request):
                return False
            if hmac.compare_digest(header(request, b"authorization"), self._authorization):
                headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
                body = await self._body(caller, request)
                exchange = self._answer(
                    self._fake.HttpRequest(request.method.decode(), request.target.decode("latin-1"), body, headers)
                )
            else:
                exchange = self._fake.UNAUTHORIZED
        except h11.RemoteProtocolError:
            exchange = self._fake.MALFORMED
        if exchange.journey is not Delivery.ANSWERED:
            return False
        await _send(
            caller, exchange.status, exchange.body, isinstance(request, h11.Request) and request.method == b"HEAD"
        )
        if not caller.is_reusable():
            await caller.take_leave()
        return caller.is_reusable()

    async def _body(self, caller: Peer, request: h11.Request) -> bytes | None:
        """None as soon as it is known to be too large."""
        if int(header(request, b"content-length") or 0) > self._fake.MAX_BODY_BYTES:
            return None
        if caller.http.they_are_waiting_for_100_continue:
            await caller.write(caller.http.send(h11.InformationalResponse(status_code=100, headers=[])))
        body = bytearray()
        while isinstance(piece := await caller.event(), h11.Data):
            body += piece.data
            if len(body) > self._fake.MAX_BODY_BYTES:
                return None
        return bytes(body)


async def _send(caller: Peer, status: int, body: object, head_only: bool) -> None:
    data = json.dumps(body).encode()
    headers = [("Content-Type", "application/json; charset=utf-8"), ("Content-Length", str(len(data)))]
    headers += [("Connection", "close")] * (caller.http.their_state is not h11.DONE)
    head = caller.http.send(h11.Response(status_code=status, reason=_PHRASES.get(status, ""), headers=headers))
    await caller.write(head + caller.framed(b"" if head_only else data, last=True))
