"""A socket on loopback that hands each connection to a coroutine."""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable

import h11

from quiesce.traces.peer import Peer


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
        raise ValueError(f"{host} is not a loopback address: tokens travel in the clear, so only loopback will do")
    return "127.0.0.1" if host == "localhost" else host, int(port)


class Listener:
    """It listens from the start, so that a port in use is found before any work."""

    def __init__(self, listen: str) -> None:
        host, port = listen_address(listen)
        self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.host = f"[{host}]" if ":" in host else host
        self.url = f"http://{self.host}:{self._socket.getsockname()[1]}"

    def close(self) -> None:
        self._socket.close()

    async def serve(self, take_call: Callable[[Peer], Awaitable[bool]], stop: asyncio.Event) -> None:
        """Until `stop` is set; calls under way are then cut. `take_call` says if a connection can carry another."""
        attending: set[asyncio.Task[None]] = set()

        async def attend(caller: Peer) -> None:
            try:
                while await take_call(caller):
                    caller.http.start_next_cycle()
            except* OSError:
                pass
            finally:
                caller.close()

        def accept(caller: Peer) -> None:
            attending.add(task := asyncio.create_task(attend(caller)))
            task.add_done_callback(attending.discard)

        listening = await asyncio.get_running_loop().create_server(
            lambda: Peer(h11.SERVER, accept), sock=self._socket, backlog=socket.SOMAXCONN
        )
        try:
            await stop.wait()
        finally:
            listening.close()
            for task in attending:
                task.cancel()
            await asyncio.gather(*attending, return_exceptions=True)
