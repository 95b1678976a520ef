"""The other end of one HTTP/1.1 connection: h11, which parses and frames, on an asyncio socket."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable

import h11

_MAX_HEAD_BYTES = 2**20
_READ_BYTES = 2**16
_LINGER_SECONDS = 5
_RESET_SECONDS = 0.05  # far more than a round trip on loopback


class Peer(asyncio.StreamReaderProtocol):
    def __init__(
        self, our_role: type[h11.CLIENT] | type[h11.SERVER], connected: Callable[["Peer"], None] | None = None
    ) -> None:
        self.http = h11.Connection(our_role, _MAX_HEAD_BYTES)
        self.hung_up = asyncio.Event()
        """It will send no more, but may still be reading."""
        self.gone = asyncio.Event()
        self._reader = asyncio.StreamReader()
        self._error: Exception | None = None
        self._on_connection = connected
        super().__init__(self._reader, self._connected)

    def _connected(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        if self.http.our_role is h11.SERVER:
            writer.transport.set_write_buffer_limits(0)  # so that closing loses nothing of an answer
        if self._on_connection:
            self._on_connection(self)

    def eof_received(self) -> bool | None:
        self.hung_up.set()
        return super().eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self.hung_up.set()
        self.gone.set()
        self._error = error
        super().connection_lost(None)  # Given the error, the reader would discard what came before it.

    async def event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            await self._receive()
        return event

    async def body(self, gather_seconds: float = 0) -> AsyncIterator[tuple[bytes, bool]]:
        """Each piece, and whether it is the last. The first, which may be empty, is what comes in `gather_seconds`."""
        clock = asyncio.get_running_loop().time
        deadline, piece = clock() + gather_seconds, bytearray()
        while not isinstance(event := self.http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                piece += event.data
            elif clock() < deadline and len(piece) < _READ_BYTES:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await self._receive()
            else:
                yield bytes(piece), False
                deadline, piece = 0, bytearray()
                await self._receive()
        yield bytes(piece), True

    async def _receive(self) -> None:
        data = await self._reader.read(_READ_BYTES)
        if self._error and not data:
            raise self._error
        self.http.receive_data(data)

    def framed(self, piece: bytes, last: bool) -> bytes:
        data = self.http.send(h11.Data(piece)) if piece else b""
        return data + self.http.send(h11.EndOfMessage()) if last else data

    async def write(self, data: bytes) -> None:
        """A failure sets `gone`."""
        if not self._writer.is_closing():
            self._writer.write(data)
        if self._writer.is_closing():
            self.gone.set()
        with contextlib.suppress(OSError):
            await self._writer.drain()

    async def probe(self, data: bytes) -> None:
        """Write, and learn if it is `gone`. Closing and half-closing look alike until a write meets a reset."""
        await self.write(data)
        await asyncio.sleep(_RESET_SECONDS)
        connection = self._writer.get_extra_info("socket")
        if self._writer.is_closing() or connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.close()

    def is_reusable(self) -> bool:
        return self.http.our_state is self.http.their_state is h11.DONE and not self.gone.is_set()

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.write_eof()

    async def take_leave(self) -> None:
        """Closing with input unread would reset the connection, and the other end might never see its answer."""
        self.hang_up()
        async with asyncio.timeout(_LINGER_SECONDS):
            await self.discard_input()

    async def discard_input(self) -> None:
        while await self._reader.read(_READ_BYTES):
            pass

    def close(self) -> None:
        self.gone.set()
        self._writer.transport.abort()
