"""An implementation of the Broker's API on loopback, with its control if it has one."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from quiesce.checker.errors import QuiesceError
from quiesce.traces.listener import is_loopback

Json = dict[str, Any]
SECONDS = 30
MAX_REPLY_BYTES = 2 * 2**20
"""Both are those of upstream's client."""


class Unsupported(Exception):
    """The control has no such event."""


class EventRefused(Exception):
    """The control says that the event cannot happen."""


def check_token(token: str) -> str:
    if not (token.isascii() and token.isprintable() and token == token.strip()):
        raise QuiesceError("--token must be printable ASCII with no space at either end, to fit in a header")
    return token


def loopback_url(url: object, what: str) -> str:
    """Without its last slash."""
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        plain = (
            parts.scheme == "http" and parts.port != 0 and not (parts.query or parts.fragment or "@" in parts.netloc)
        )
        if plain and is_loopback(parts.hostname or "") and parts.geturl().isascii() and " " not in parts.path:
            return parts.geturl().rstrip("/")
    except ValueError:
        pass
    raise QuiesceError(f"{what} must be like http://127.0.0.1:4182: plain HTTP, on loopback, with no query or password")


class HttpTarget:
    def __init__(self, url: str, token: str, control: str | None, own_control: str) -> None:
        """With no `control`, it looks for one at the path where `serve` has its own."""
        self._token, self._urls = token, {"A": url}
        self._control = control or url + own_control
        status, body = self._exchange("POST", f"{self._control}/events", {"event": "reset", "manual": True})
        rows = self._exchange("GET", f"{self._control}/state", None)[1] if status == 200 else None
        self.has_control = isinstance(rows, dict) and "lease" in rows  # A stub may answer 200 to anything.
        self.manual = self.has_control and isinstance(body, dict) and body.get("manual") is True
        """Whether its tools run until an event ends them."""
        if control and not self.has_control:
            raise QuiesceError(
                f"{control}: this is no control: it answers {status} to a reset, or its state has no lease"
            )

    def reset(self) -> None:
        self._urls = {"A": self._urls["A"]}
        self.happen({"event": "reset", "manual": True})

    def send(self, broker: str, request: Any) -> tuple[int, object]:
        return self._exchange(request.method, self._url(broker) + request.target, request.body)

    def _url(self, broker: str) -> str:
        if broker not in self._urls:
            started = self._post({"event": "broker-starts", "broker": broker})
            url = started.get("url") if isinstance(started, dict) else None
            self._urls[broker] = loopback_url(url, f"the url that the control gives for Broker {broker}")
        return self._urls[broker]

    def happen(self, event: Json) -> object:
        if "broker" in event:
            self._url(event["broker"])
        return self._post(event)

    def _post(self, event: Json) -> object:
        status, body = self._exchange("POST", f"{self._control}/events", event)
        if status == 409:
            raise EventRefused(str(body.get("error", ""))[:200] if isinstance(body, dict) else "")
        if status != 200:
            raise Unsupported(event["event"])
        return body

    def rows(self) -> Json | None:
        body = self._exchange("GET", f"{self._control}/state", None)[1] if self.has_control else None
        return body if isinstance(body, dict) else None

    def _exchange(self, method: str, url: str, body: Json | None) -> tuple[int, object]:
        """The status is 0 if no answer came."""
        parts = urlsplit(url)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(parts.hostname or "", parts.port, timeout=SECONDS)) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise QuiesceError(f"cannot reach {parts.netloc}: {error.strerror or error}") from None
            try:
                target = parts.path + f"?{parts.query}" * bool(parts.query)
                connection.request(method, target, json.dumps(body).encode() if body else None, headers)
                reply = connection.getresponse()
                data = reply.read(MAX_REPLY_BYTES)
            except TimeoutError:
                raise QuiesceError(f"{parts.netloc} gave no answer to {method} {parts.path} in {SECONDS} s") from None
            except (OSError, HTTPException):
                return 0, None
        if reply.status == 401:
            raise QuiesceError(f"{parts.netloc} answers 401; give its bearer token with --token")
        try:
            return reply.status, json.loads(data)
        except (ValueError, RecursionError):
            return reply.status, None
