"""The work behind `record`: a loopback proxy that writes the calls that pass through it as a native trace."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from quiesce.api.listening import opening
from quiesce.checker.errors import QuiesceError
from quiesce.traces.errors import TraceError
from quiesce.traces.events import Channel
from quiesce.traces.proxy import Proxy
from quiesce.traces.recorder import Recorder


def record(
    server: str,
    url: str,
    output: Path,
    listen: str,
    owner: str,
    run: str,
    mid_history: bool,
    ready: Callable[[str, bool], None],
) -> int:
    """Serves until Ctrl-C or SIGTERM, and returns the number of calls.

    `ready` gets the proxy's URL, and whether the output already held a trace.
    """
    with opening(listen):
        proxy = Proxy(listen, url)

    async def serve(recorder: Recorder) -> None:
        stop = asyncio.Event()
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        ready(proxy.url, recorder.appending)
        await proxy.serve(recorder, stop)

    try:
        with closing(proxy), closing(Recorder(output, Channel(server), owner, run, mid_history)) as recorder:
            asyncio.run(serve(recorder))
    except TraceError as error:
        raise QuiesceError(str(error)) from None
    return recorder.calls
