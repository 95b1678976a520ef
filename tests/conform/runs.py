"""Judges recorded runs, as they are or edited."""

import json
import re
from dataclasses import replace

from support import SHARED

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform.checking import judge
from quiesce.traces.events import Stated
from quiesce.traces.reading import read_paths, read_text
from quiesce.traces.runs import group_runs, merge

CATALOG = Catalog("quiesce.model")
DUE = ("now", "defaults", "logs", "model")
BROKER = "/internal/runtime-broker/v1"
_HARNESS_PATHS = {
    "load": "POST /session/{session}/load",
    "cancel": "POST /session/{session}/managed-runtime/cancel",
    "continue": "POST /session/{session}/managed-runtime/continue",
    "live-cancel": "POST /session/{session}/cancel",
    "events": "GET /session/{session}/events",
}
_BROKER_PATHS = {
    "warm": "POST {broker}/runtimes:warm",
    "acquire": "POST {broker}/tool-sessions:acquire",
    "control": "POST {broker}/tool-sessions/{turn}/control",
    "start": "POST {broker}/executions/{execution}:start",
    "stop": "POST {broker}/executions/{execution}:cancel",
    "release": "POST {broker}/tool-sessions/{turn}:release",
    "status": "GET {broker}/executions/{execution}?protocolVersion=1&requestId={turn}&harnessSessionId={session}&r",
}


def expected_rows(*due):
    """The rows that must hold: file, contract, verdict and breaks. Paths start at the rig's folder."""
    if not SHARED.is_dir():
        return [["", "", "", ""]]
    rows = (row.split("\t") for row in (SHARED / "expected.tsv").read_text().splitlines()[1:])
    return [
        [re.sub(r"(^|\+)(?=rig/|field/)", r"\1../", row[0]).replace("../rig/", ""), *row[1:4]]
        for row in rows
        if row[4] in (due or DUE)
    ]


def judged(run, contract="any", *assignments, **stated):
    """With time to spare, so that a busy machine changes no verdict."""
    run = replace(run, stated=Stated(**stated))
    pinned = None if contract in (None, "any") else CATALOG.contract(contract)
    return judge(CATALOG, run, pinned, assignments, any_contract=contract == "any", timeout=100)


def recorded(rig, files):
    (run,) = group_runs(read_paths([str(rig / file) for file in files.split("+")]).traces)
    return run


def written(*texts):
    return merge([read_text(text, f"edited-{number}") for number, text in enumerate(texts)])


def result_file(rig, name):
    return json.loads((rig / "takeover" / f"{name}-result.json").read_text())


def text_of(result):
    return json.dumps(result, indent=2)


def with_new_ids(text):
    """Every hexadecimal digit of every id moves on by one, so that a cut id is still a prefix of the whole one."""
    shift = str.maketrans("0123456789abcdef", "123456789abcdef0")
    ids = r'(?:\b|(?<=\\t))(?:[0-9a-f]{8}[-_][0-9a-f_-]*|[0-9a-f]{64})|(?<=Id\\":\\")[0-9a-f]{1,8}(?=")'
    return re.sub(ids, lambda found: found[0].translate(shift), text)


def replaced(result, calls):
    """The result with other ledgers for owner B. A call is `route [outcome]`, and `@n` gives a watermark."""
    ids = {"broker": BROKER, "turn": result["beforeCrash"]["lease"].split()[1]}
    ids["execution"] = result["beforeCrash"]["executions"][0][0]
    ids["session"] = re.search(r"/session/([^/]+)", result["coordinatorToHarnessB"][0])[1]
    result = {
        key: value for key, value in result.items() if key not in ("storeLedgerFromFirstCancel", "harnessBStderr")
    }
    result |= {"coordinatorToHarnessB": [], "harnessBToBroker": []}
    counts = {}
    for number, call in enumerate(filter(None, map(str.strip, calls.split(",")))):
        route, _, outcome = call.partition(" ")
        counts[route] = counts.get(route, -1) + 1
        if found := re.fullmatch(r"(\d{3}) (\w+)", outcome):
            outcome = f"{found[1]} {json.dumps({'error': 'no', 'code': found[2]}, separators=',:')}"
        elif outcome.startswith("@"):
            outcome = f'200 {{"lastEventId":{outcome[1:]}}}'
        outcome = outcome or {"events": "200 (sse open)", "live-cancel": "204 "}.get(route, "200 {}")
        line = f"{(_HARNESS_PATHS | _BROKER_PATHS)[route].format(**ids)} #{counts[route]} -> {outcome}"
        ledger = "coordinatorToHarnessB" if route in _HARNESS_PATHS else "harnessBToBroker"
        result[ledger].append(f"{200_000 + 50 * number}ms {line[: 330 if route in _HARNESS_PATHS else 200]}")
    counted = {"loads": "load", "continues": "continue", "cancels": "cancel", "replacementStarts": "start"}
    return result | {
        "counters": result["counters"] | {name: counts.get(route, -1) + 1 for name, route in counted.items()}
    }


def unended(result, status, *, lease, execution=None, rebound=True):
    """The result of a run in which no terminal event came."""
    probes = ("fileHistoryAfterTakeover", "secondSessionOnSameWorkspace", "terminalData", "leaseTimelineAfterTurn")
    result = {key: value for key, value in result.items() if key not in probes}
    before, old_boot = result["beforeCrash"], result["after"]["harnessBoot"].split()[0]
    after = {key: before[key] for key in ("executions", "publicEventTypes", "sideEffectStat")}
    after |= {"turn": [status, "-", "5", "1"], "terminalEventsInStore": "0", "fsEventsTotal": before["fsEvents"]}
    after |= {"lease": before["lease"] if lease else "NULL\tNULL", "journalHead": "2\t90\t90"}
    after["harnessBoot"] = result["after"]["harnessBoot"] if rebound else f"{old_boot} -> {old_boot}"
    if execution:
        after["executions"] = [[before["executions"][0][0], *execution]]
    return result | {"terminal": "NONE within 90000 ms", "after": after}


def settled_variant(result):
    """Owner A's start was forwarded and its reply withheld."""
    row = [result["beforeCrash"]["executions"][0][0], "SETTLED", "1", "1"]
    ran = {"executions": [row], "sideEffectStat": "1/2/3"}
    start = result["harnessAToBroker"][-1].replace(
        "held (never forwarded)", 'upstream 200 {"protocolVersion":1,"harnessSe'
    )
    return result | {
        "harnessAToBroker": [*result["harnessAToBroker"][:-1], start],
        "beforeCrash": result["beforeCrash"] | ran | {"fsEvents": 4, "sideEffectExists": True},
        "after": result["after"] | ran | {"fsEventsTotal": 4, "fsLedger": ["1ms change file"] * 4},
    }


def injecting(result, **counts):
    injected = dict.fromkeys(("statusFails", "releaseFails", "terminalFails", "historyFails"), 0) | counts
    return result | {"counters": result["counters"] | {"injected": injected}}
