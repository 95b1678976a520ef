"""The work behind `serve`: the model's Broker on loopback, until a signal comes or its parent process ends."""

import asyncio
import os
import secrets
import signal
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quiesce.api.answering import Answering
from quiesce.api.choosing import Chosen
from quiesce.api.listening import opening
from quiesce.api.served_traces import Traces
from quiesce.api.target import check_token
from quiesce.checker.errors import QuiesceError
from quiesce.checker.problem import Problem, Scope
from quiesce.traces.errors import TraceError
from quiesce.traces.events import Command, Delivery, Mark, Sample
from quiesce.traces.listener import Listener
from quiesce.traces.recorder import now

if TYPE_CHECKING:
    from quiesce.checker.explore.checking import Played

Json = dict[str, Any]
_PARENT_SECONDS = 0.2


@dataclass(frozen=True)
class ServeOptions:
    listen: str
    token: str | None
    manual: bool
    tenant: str
    workspace: str
    output: Path | None
    parent: int
    """The process with which it ends."""


def serve(chosen: Chosen, options: ServeOptions, found: "Played | None", ready: Callable[[Json], None]) -> list[Json]:
    """Returns each property that the calls broke, resets notwithstanding."""
    fake, model = chosen.catalog.needed_part("served"), chosen.catalog.model
    token = check_token(options.token or secrets.token_urlsafe(24))
    with opening(options.listen):
        listener = Listener(options.listen)
    with closing(listener):
        about: Json = {"url": listener.url, "token": token, "control": listener.url + fake.CONTROL}
        failure = None
        if found:
            story = found.failure.story
            failure = fake.Counterexample(found.steps, story.loop)
            about["failure"] = {"id": found.failure.id, "summary": story.summary, "steps": failure.steps()}
        problem = Problem(model, chosen.contract, Scope("served", model.sizes({})))
        setup = fake.Setup(options.manual, options.tenant, options.workspace)
        try:
            process = _Process(fake, token, listener, Traces(options.output, mid_history=failure is not None))
            asyncio.run(
                process.run(fake.Served(problem, setup, failure, process), options.parent, partial(ready, about))
            )
        except TraceError as error:
            raise QuiesceError(str(error)) from None
    return process.broken


class _Process:
    """Requests take turns: each is one step of the model, as each is one transaction of the real Broker."""

    def __init__(self, fake: Any, token: str, first: Listener, traces: Traces) -> None:
        self._fake, self._token, self._traces, self._first = fake, token, traces, first
        self._urls: dict[str, str] = {}
        self._failure: Exception | None = None
        self.broken: list[Json] = []

    async def run(self, served: Any, parent: int, ready: Callable[[], None]) -> None:
        self._served, self._stop, loop = served, asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._stop.set)
        async with asyncio.TaskGroup() as self._tasks:
            self._listen(self._fake.FIRST_BROKER, self._first)
            ready()
            while not self._stop.is_set() and os.getppid() == parent:
                await asyncio.wait([waiting := loop.create_task(self._stop.wait())], timeout=_PARENT_SECONDS)
                waiting.cancel()
            self._stop.set()
        if self._failure:
            raise self._failure
        served.close()

    def _listen(self, broker: str, listener: Listener) -> None:
        answering = Answering(self._fake, self._token, partial(self._answer, broker))
        self._tasks.create_task(listener.serve(answering.take_call, self._stop))
        self._urls[broker] = listener.url

    def _answer(self, broker: str, request: Any) -> Any:
        """If the model or the trace fails, nothing more can be trusted."""
        began, control = now(), self._fake.CONTROL
        try:
            if request.target.startswith(f"{control}/"):
                return self._served.control(request._replace(target=request.target.removeprefix(control)))
            exchange = self._served.request(broker, request)
            self._traces.call(began, request, exchange)
            return exchange
        except Exception as error:
            self._failure = error
            self._stop.set()
            return self._fake.MALFORMED._replace(journey=Delivery.UNKNOWN)

    def url_of(self, broker: str) -> str:
        if broker not in self._urls:
            self._listen(broker, Listener(f"{self._first.host}:0"))
        return self._urls[broker]

    def log(self, event: Command | Mark | Sample) -> None:
        self._traces.note(event)

    def end_run(self, broken: list[Json]) -> None:
        self.broken += (each for each in broken if all(each["property"] != old["property"] for old in self.broken))
        self._traces.end_run()
