"""Appends the calls that a proxy sees to a native trace. It writes ids, states and codes, and nothing else."""

import os
import re
import time
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quiesce.traces.bodies import body_facts, reply_facts, url_facts
from quiesce.traces.errors import TraceError
from quiesce.traces.events import Call, Channel, Clock, Command, Coverage, Delivery, Format, Mark, Sample, Source, Trace
from quiesce.traces.native import FORMAT_NAME, as_line, event_record, header_record
from quiesce.traces.paths import plain_id, plain_path

# Even a listed field is written only if it looks like an id, a state or a code.
_PLAIN = re.compile(r"[\w.:-]{0,200}", re.ASCII)
# These are also seen in paths, and the checker can match the two only if they are masked alike.
_PATH_IDS = frozenset({"sessionId", "harnessSessionId", "promptId", "runtimeSessionId", "executionCallId"})


@dataclass(frozen=True, slots=True)
class Exchange:
    id: str
    call: Call


class Recorder:
    """Several recorders and a driver may append to one file: each line is a single write."""

    def __init__(
        self, path: Path, channel: Channel, owner: str = "", run: str = "", mid_history: bool = False, label: str = ""
    ) -> None:
        self._file, self._channel, self._owner = str(path), channel, owner
        self._arrivals: Counter[tuple[str, str]] = Counter()
        self.failure: TraceError | None = None
        try:
            self.appending = path.is_file() and path.stat().st_size > 0
            if self.appending and not header_has(path, FORMAT_NAME):
                raise TraceError(self._file, "this file exists and is not a native trace, so nothing is added to it")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        except OSError as error:
            raise TraceError(self._file, f"cannot write: {error.strerror}") from None
        trace = Trace((), (Format.NATIVE,), (), Clock.EPOCH, (Coverage(channel, owner),), mid_history, run=run)
        self._write(header_record(replace(trace, display={"label": label} if label else {})))

    @property
    def calls(self) -> int:
        return self._arrivals.total()

    def request(self, start: float, method: str, url: str, body: bytes) -> Exchange:
        """Write the request as an open call, so that it is on file even if this process is killed."""
        facts: dict[str, str] = {}
        cut: set[str] = set()
        path = plain_path(url_facts(url, facts))
        body_facts(body.decode(errors="replace"), facts, cut)
        facts.pop("code", None)
        arrival = self._arrivals[method, path]
        self._arrivals[method, path] += 1
        call = Call(Source(self._file, 0, ""), start, None, self._channel, method, path, None, None, Delivery.OPEN)
        exchange = Exchange(uuid.uuid4().hex[:16], call._replace(owner=self._owner, arrival=arrival))
        return self._record(exchange, facts, cut)

    def reply(self, exchange: Exchange, delivery: Delivery, status: int, body: bytes = b"", stream: str = "") -> None:
        facts, cut = dict(exchange.call.facts), set(exchange.call.cut)
        code = reply_facts(status, body.decode(errors="replace"), facts, cut)
        if stream:
            facts["stream"] = stream
        code = code if _PLAIN.fullmatch(code or "") else None
        self._record(exchange, facts, cut, status=status, code=code, delivery=delivery, end=_after(exchange))

    def no_reply(self, exchange: Exchange, delivery: Delivery) -> None:
        self._record(
            exchange, dict(exchange.call.facts), set(exchange.call.cut), delivery=delivery, end=_after(exchange)
        )

    def note(self, event: Command | Mark | Sample) -> None:
        """As of now."""
        facts = {key: plain_id(value) if key in _PATH_IDS else value for key, value in event.facts.items()}
        timed = event._replace(start=now(), end=now()) if isinstance(event, Command) else event._replace(at=now())
        self._write(event_record(timed._replace(facts=facts)))

    def close(self) -> None:
        os.close(self._descriptor)

    def _record(self, exchange: Exchange, facts: dict[str, str], cut: set[str], **outcome: Any) -> Exchange:
        plain = {key: value for key, value in facts.items() if _PLAIN.fullmatch(value)}
        plain |= {key: plain_id(plain[key]) for key in _PATH_IDS & plain.keys() - cut}
        call = exchange.call._replace(facts=plain, cut=frozenset(cut & {*plain, "code"}), **outcome)
        self._write(event_record(call) | {"id": exchange.id})
        return Exchange(exchange.id, call)

    def _write(self, record: dict[str, Any]) -> None:
        line = as_line(record).encode()
        try:
            while line and not self.failure:
                line = line[os.write(self._descriptor, line) :]
        except OSError as error:
            self.failure = TraceError(self._file, f"cannot write, so the trace is incomplete: {error.strerror}")
        if self.failure:
            raise self.failure


def header_has(path: Path, text: str) -> bool:
    with path.open("rb") as stream:
        return f'"{text}"'.encode() in stream.readline(2**16)


def now() -> float:
    return round(time.time() * 1000, 3)


def _after(exchange: Exchange) -> float:
    """Now, unless the wall clock has been set back since the request."""
    return max(now(), exchange.call.start or 0)
