"""How fast long logs are read, before any judging."""

import json
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from io import StringIO

from measure import finish, report

from quiesce.traces.native import write_native
from quiesce.traces.reading import read_text

LINES = 100_000
START_MS = 1_800_000_000_000


def _requests() -> Iterator[tuple[int, str, str]]:
    for number in range(LINES):
        at = START_MS + 10 * number
        iso = datetime.fromtimestamp(at / 1000, UTC).isoformat(timespec="milliseconds")
        yield at, iso, str(uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))


def _logs() -> Iterator[tuple[str, str]]:
    release = "/internal/runtime-broker/v1/tool-sessions/{}:release".format
    requests = list(_requests())
    compact = (json.dumps({"t": at, "ms": 5, "m": "POST", "p": release(id_), "s": 200}) for at, _, id_ in requests)
    yield "compact tap", "\n".join(compact)
    paired = []
    for number, (_, iso, id_) in enumerate(requests[: LINES // 2]):
        body = json.dumps({"protocolVersion": 1, "harnessSessionId": id_, "runtimeSessionId": id_})
        paired.append({"at": iso, "id": number, "dir": "req", "method": "POST", "url": release(id_), "reqBody": body})
        paired.append({"at": iso, "id": number, "dir": "res", "status": 200, "ms": 0, "body": body})
    tap = "\n".join(map(json.dumps, paired))
    yield "paired tap", tap
    harness = "\n".join(
        f"{iso} [INFO] [DAEMON] route=POST /session/{id_}/prompt sessionId={id_} "
        "durationMs=5 status=202 request completed"
        for _, iso, id_ in requests
    )
    yield "Harness log", harness
    native = StringIO()
    write_native(read_text(harness), native)
    yield "native trace", native.getvalue()


def main() -> None:
    for name, text in _logs():
        started = time.process_time()
        trace = read_text(text)
        seconds = time.process_time() - started
        if len(trace.events) < LINES // 2:
            raise SystemExit(f"the {name} gave only {len(trace.events)} events")
        report(f"read a {name} of {LINES:,} lines", LINES / seconds, "lines/s")
    finish()


if __name__ == "__main__":
    main()
