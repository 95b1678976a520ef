"""Writes a history of the takeover rig as its `*-result.json`, with the ledgers cut as the rig cuts them."""

import json
from collections import Counter

from api.call_logs import LABEL, compact, diagnostics, is_injected, reply_body, url
from api.history import rows

from quiesce.model.logs import wire
from quiesce.model.routes import Answer, Channel

LEDGERS = {
    "coordinatorToHarnessB": (Channel.HARNESS, "B", 330),
    "harnessBToBroker": (Channel.BROKER, "B", 200),
    "harnessAToBroker": (Channel.BROKER, "A", 160),
}
TERMINALS = {"COMPLETED": "turn.completed", "CANCELLED": "turn.cancelled", "FAILED": "turn.failed"}


def result_file(history):
    died, death = next((now, moment) for now, _, moment in history.timed() if moment.step.name == "owner_dies")
    world = history.walk.world()
    status = rows(world, "Turn")[0].status.name
    arrived = Counter(call.route for call in history.exchanges if call.owner == "B")
    counters = {
        "loads": arrived[wire.load],
        "continues": arrived[wire.continue_takeover],
        "cancels": arrived[wire.cancel_takeover],
    }
    counters["replacementStarts"] = arrived[wire.start]
    if any(moment.step.name == "cancel_arrives_before_replacement" for moment in history.walk.moments):
        counters["cancelTransition"] = "CANCELLING"
    said = (f"qwen serve: Hosted {text}"[:300] for _, text in diagnostics(history, "B"))
    result = {
        "label": LABEL,
        "beforeCrash": _snapshot(history, death.before),
        "terminal": TERMINALS.get(status, "NONE within 90000 ms"),
        "msCrashToTerminal": history.end - died if status in TERMINALS else None,
        "after": _snapshot(history, world),
        "harnessBStderr": [line for line in said if any(word in line for word in ("could not", "recovery"))][:30],
        "counters": counters,
    }
    return json.dumps(result | {name: _ledger(history, *about) for name, about in LEDGERS.items()}, indent=2) + "\n"


def _snapshot(history, world):
    ids, turn = history.ids, rows(world, "Turn")[0]
    executions = rows(world, "Execution")
    return {
        "executions": [
            [ids.of(world, e), e.state.name, str(int(e.generation)), str(int(e.state.name == "SETTLED"))]
            for e in executions
        ],
        "lease": "\t".join(ids.lease(world) or ("NULL", "NULL")),
        "turn": [turn.status.name],
    }


def _ledger(history, channel, owner, width):
    calls, arrivals, numbers = history.calls(channel, owner=owner), Counter(), {}
    for call in sorted(calls, key=lambda call: call.start):
        numbers[id(call)] = arrivals[call.method, call.path]
        arrivals[call.method, call.path] += 1
    timed = [
        (call.heard_at, f"{call.method} {url(history, call)} #{numbers[id(call)]} -> {_outcome(history, call)}"[:width])
        for call in calls
        if call.end or call.lost
    ]
    if channel is Channel.HARNESS:
        timed += [(now, "cut 1 open SSE stream(s)") for now, _, m in history.timed() if m.step.name == "stream_is_cut"]
    return [f"{at}ms {text}" for at, text in sorted(timed, key=lambda pair: pair[0])]


def _outcome(history, call):
    if call.lost == "request":
        return "injected 503" if is_injected(call) else "drop-request"
    if call.lost == "late":
        return "upstream error socket hang up"
    if call.route is wire.events and call.answer is Answer.OK:
        return "200 (sse open)"
    reply = f"{call.answer.status} {'' if call.answer is Answer.NO_CONTENT else compact(reply_body(history, call))}"
    return f"upstream {reply} :: reply DROPPED" if call.lost else reply
