"""Runs the proxy in a thread, and lets a test wait for what it records."""

import asyncio
import contextlib
import queue
from concurrent.futures import ThreadPoolExecutor

from quiesce.traces.events import Channel
from quiesce.traces.proxy import Proxy
from quiesce.traces.reading import read_file
from quiesce.traces.recorder import Recorder

WAIT = 30


class Watched(Recorder):
    def __init__(self, file):
        super().__init__(file, Channel.BROKER)
        self.file, self.outcomes = file, queue.Queue()

    def reply(self, *arguments):
        super().reply(*arguments)
        self.outcomes.put(None)

    def no_reply(self, *arguments):
        super().no_reply(*arguments)
        self.outcomes.put(None)

    def on_file(self):
        return read_file(self.file).events

    def next_outcome(self):
        self.outcomes.get(timeout=WAIT)
        return self.on_file()[-1]


@contextlib.contextmanager
def proxied(upstream, file):
    stop, errors = asyncio.Event(), []
    with (
        contextlib.closing(Proxy("0", upstream)) as proxy,
        contextlib.closing(Watched(file)) as proxy.recorder,
        contextlib.closing(asyncio.new_event_loop()) as loop,
        ThreadPoolExecutor(1) as thread,
    ):
        loop.set_exception_handler(lambda _, error: errors.append(error))
        serving = thread.submit(loop.run_until_complete, proxy.serve(proxy.recorder, stop))
        try:
            yield proxy
        finally:
            loop.call_soon_threadsafe(stop.set)
            serving.result(WAIT)
            thread.submit(loop.run_until_complete, loop.shutdown_asyncgens()).result(WAIT)
    assert errors == []
