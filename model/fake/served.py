"""All that one `quiesce serve` is, but for its sockets: the Brokers, and the control that a test drives them with."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol
from urllib.parse import parse_qsl

from quiesce.checker.language.driving import Problem

from ..state import Owner
from . import envelope, rows, tracing
from .control import Happening, impossible, malformed, takes
from .envelope import MAX_BODY_BYTES, HttpRequest, Refusal
from .failure import Counterexample
from .fake_broker import Exchange, endpoints, exchange, refused
from .ledger import FIRST_BROKER, Json
from .stage import Setup, Stage

__all__ = ["FIRST_BROKER", "MAX_BODY_BYTES", "Counterexample", "HttpRequest", "Served", "Setup"]
CONTROL = "/quiesce"
MOST_BROKERS = 16
UNAUTHORIZED = refused(Refusal(401, "runtime_broker_unauthorized", "The bearer token is missing or wrong."))
MALFORMED = refused(envelope.invalid("The request is not well-formed HTTP."))


class Surroundings(Protocol):
    """What the fake needs of the process that serves it."""

    def url_of(self, broker: str) -> str:
        """Listen for a Broker, unless that has been done already."""

    def log(self, event: tracing.Logged) -> None: ...

    def end_run(self, broken: list[Json]) -> None:
        """At a reset, and at the end."""


class Served:
    def __init__(
        self,
        problem: Problem,
        setup: Setup,
        failure: Counterexample | None = None,
        surroundings: Surroundings | None = None,
    ) -> None:
        self._problem, self._setup, self._failure = problem, setup, failure
        self._outside = surroundings
        self._endpoints = list(endpoints(problem))
        self._brokers = {FIRST_BROKER}
        self.stage = self._first_stage(setup)

    def _first_stage(self, setup: Setup) -> Stage:
        return self._failure.stage(setup) if self._failure else Stage(self._problem, setup)

    def close(self) -> None:
        if self._outside:
            with self.stage.acting():
                self._log(tracing.leases(self.stage))
            self._outside.end_run(list(self.stage.broken.values()))
        self.stage.world.close()

    def _log(self, events: Iterable[tracing.Logged]) -> None:
        if self._outside:
            for event in events:
                self._outside.log(event)

    def request(self, broker: str, request: HttpRequest) -> Exchange:
        return exchange(self.stage, self._endpoints, broker, request)

    def control(self, request: HttpRequest) -> Exchange:
        """The target starts after the control's own path."""
        path, _, query = request.target.partition("?")
        try:
            if (request.method, path) == ("GET", "/state"):
                return Exchange(200, self.state(dict(parse_qsl(query))))
            if (request.method, path) == ("POST", "/events"):
                return Exchange(200, self.happen(envelope.json_object(request.body)))
            raise envelope.no_route()
        except Refusal as refusal:
            return refused(refusal)

    def state(self, wanted: dict[str, str] | None = None) -> Json:
        with self.stage.acting():
            return rows.state_of(self.stage, wanted or {})

    def happen(self, event: Json) -> Json:
        if event.get("event") == "reset":
            return self._reset(event)
        if event.get("event") == "broker-starts":
            return self._start_broker(event)
        with self.stage.acting():
            brokers = self._brokers | {self.stage.ledger.id(each) for each in Owner}
            happening = Happening(self.stage, event, brokers)
            happening.take(("reset", "broker-starts"))
            self._log(tracing.marks(happening))
        return {}

    def _reset(self, event: Json) -> Json:
        takes(event, "manual", "tenantId", "workspaceId")
        if not isinstance(manual := event.get("manual", self._setup.manual), bool):
            raise malformed("manual must be true or false.")
        ids = {name: envelope.text(event, f"{name}Id") for name in ("tenant", "workspace") if f"{name}Id" in event}
        self.close()
        self.stage = self._first_stage(replace(self._setup, manual=manual, **ids))
        return {"manual": manual}

    def _start_broker(self, event: Json) -> Json:
        takes(event)
        if not envelope.matches("[A-Za-z0-9_-]{1,32}", name := event.get("broker", "")):
            raise malformed("broker must be a short name, such as B.")
        if len(self._brokers | {name}) > MOST_BROKERS:
            raise impossible(f"{MOST_BROKERS} Brokers have been started")
        self._brokers.add(name)
        return {"url": self._outside and self._outside.url_of(name)}
