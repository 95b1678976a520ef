"""Long, healthy logs, written without the model: Sessions take turns at random, and wait for a busy Workspace."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

BROKER = "/internal/runtime-broker/v1"
EPOCH = 1_790_000_000_000
Record = dict[str, Any]


def _call(channel: str, request: str, facts: dict[str, str], status: int = 200, code: str = "") -> Record:
    method, path = request.split()
    path = BROKER + path if channel == "broker" else path
    record = {"type": "call", "channel": channel, "method": method, "path": path, "status": status, "facts": facts}
    return record | ({"code": code} if code else {})


def _turn(chance: random.Random, session: str, workspace: str, held: set[str], polls: int) -> Iterator[Record]:
    turn = str(uuid.UUID(int=chance.getrandbits(128)))
    ids = {"harnessSessionId": session, "runtimeSessionId": turn}
    yield _call("harness", f"POST /session/{session}/prompt", {"promptId": turn, "workspace": workspace}, 202)
    yield _call("harness", f"GET /session/{session}/events", {"stream": "open"})
    yield _call("broker", "POST /runtimes:warm", ids)
    while workspace in held:
        yield _call("broker", "POST /tool-sessions:acquire", ids, 409, "workspace_busy")
    held.add(workspace)
    yield _call("broker", "POST /tool-sessions:acquire", ids | {"scope.workspaceId": workspace})
    for _ in range(chance.choice((1, 1, 2, 3))):
        execution = str(uuid.UUID(int=chance.getrandbits(128)))
        yield _call("broker", f"POST /tool-sessions/{turn}/control", ids)
        yield _call(
            "broker", "POST /executions:prepare", ids | {"executionCallId": execution, "status.state": "prepared"}
        )
        yield _call("broker", f"POST /executions/{execution}:start", ids | {"status.state": "executing"})
        for state in ["executing"] * (polls or chance.randrange(3)) + ["settled"]:
            yield _call("broker", f"GET /executions/{execution}", ids | {"status.state": state})
    held.remove(workspace)
    yield _call("broker", f"POST /tool-sessions/{turn}:release", ids)
    yield {"type": "turn", "outcome": "completed", "whole": False, "facts": {"sessionId": session, "promptId": turn}}


def _lane(chance: random.Random, workspace: str, held: set[str], turns: int, polls: int) -> Iterator[Record]:
    """One Session after another, each with a few Turns."""
    for number in range(turns):
        if number == 0 or chance.random() < 0.5:
            session = str(uuid.UUID(int=chance.getrandbits(128)))
        yield from _turn(chance, session, workspace, held, polls)


def records(turns: int, sessions: int = 1, workspaces: int = 1, polls: int = 0, seed: int = 1) -> list[Record]:
    """`sessions` run at once, and each of them, with its successors, runs `turns` Turns. Waiting needs `2026-10`."""
    chance, held, found = random.Random(seed), set[str](), list[Record]()
    lanes = [_lane(chance, f"ws-{number % workspaces}", held, turns, polls) for number in range(sessions)]
    while lanes:
        lane = chance.choice(lanes)
        if record := next(lane, None):
            found.append(record | {"start": 10 * len(found), "end": 10 * len(found) + 5})
        else:
            lanes.remove(lane)
    return found


def native(found: list[Record]) -> str:
    header = {"type": "header", "format": "quiesce-trace", "version": 1, "records": ["harness", "broker"]}
    return "".join(json.dumps(record) + "\n" for record in (header, *found))


def _to_the_broker(found: list[Record]) -> Iterator[Record]:
    return (record for record in found if record.get("channel") == "broker")


def compact_tap(found: list[Record]) -> str:
    def path(call: Record) -> str:
        ids = {key: call["facts"][key] for key in ("harnessSessionId", "runtimeSessionId")}
        return call["path"] + (f"?{urlencode(ids)}" if call["method"] == "GET" else "")

    lines = (
        {"t": EPOCH + call["start"], "ms": 5, "m": call["method"], "p": path(call), "s": call["status"]}
        | ({"code": call["code"]} if "code" in call else {})
        for call in _to_the_broker(found)
    )
    return "".join(json.dumps(line) + "\n" for line in lines)


def paired_tap(found: list[Record]) -> str:
    lines = []
    for number, call in enumerate(_to_the_broker(found), 1):
        start, end = (datetime.fromtimestamp((EPOCH + call[key]) / 1000, UTC).isoformat() for key in ("start", "end"))
        ids, body = {key: call["facts"][key] for key in ("harnessSessionId", "runtimeSessionId")}, {}
        for key, text in ({"code": call["code"]} if "code" in call else call["facts"]).items():
            outer, _, inner = key.partition(".")
            body[outer] = {inner: text} if inner else text
        request = {"method": call["method"], "url": call["path"], "reqBody": json.dumps(ids)}
        lines.append({"at": start, "id": number, "dir": "req", **request})
        lines.append(
            {"at": end, "id": number, "dir": "res", "status": call["status"], "ms": 5, "body": json.dumps(body)}
        )
    return "".join(json.dumps(line) + "\n" for line in lines)


FORMATS = {"native": native, "compact": compact_tap, "paired": paired_tap}


def without_one(found: list[Record], route: str, format: str) -> tuple[str, set[int]]:
    """The log without a granted call from its middle, and the lines that show it.

    Those are its Turn's next line and, for a release, the next acquire that is granted.
    """
    granted = [at for at, each in enumerate(found) if each.get("path", "").endswith(route) and each["status"] < 300]
    at, write = granted[len(granted) // 2], FORMATS[format]
    turn, rest = found[at]["facts"]["runtimeSessionId"], found[:at] + found[at + 1 :]
    later = [n for n in range(at, len(rest)) if format == "native" or rest[n].get("channel") == "broker"]
    showing = [n for n in later if turn in rest[n]["facts"].values()][:1]
    showing += [n for n in later if route == ":release" and "scope.workspaceId" in rest[n]["facts"]][:1]
    spans = ([write(rest[:end]).count("\n") + 1 for end in (n, n + 1)] for n in showing)
    return write(rest), {line for span in spans for line in range(*span)}
