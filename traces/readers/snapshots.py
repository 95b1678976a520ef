"""The state samples and probes of a result file."""

import re
from collections.abc import Iterator

from quiesce.traces.bodies import reply_facts
from quiesce.traces.events import Event, Facts, Sample, TurnOutcome
from quiesce.traces.readers.located import Located

_TURN_COLUMNS = ("status", "errorCode", "retryCount", "submissionAttempted")
_EXECUTION_COLUMNS = ("executionCallId", "state", "dispatchGeneration", "hasResult")
EVENTS_PER_WRITE = 4
_WATCH = re.compile(r"\+(\d{1,9})s ?(.*)")
LATER_TURNS = ("nextTurnAfterHarnessRestart", "nextTurnOnNextOwner")

_Found = Iterator[tuple[Located, str, Facts]]


def before_crash(state: Located) -> Iterator[Sample]:
    for node, kind, facts in (*_rows(state), *_effects(state, "fsEvents"), *_public(state)):
        yield Sample(node.source, None, kind, facts, moment="beforeCrash")


def after_wait(result: Located, at: float) -> Iterator[Event]:
    """What the rig read when it stopped waiting for the Turn, and its watch on the lease."""
    if result["terminal"].present:
        yield _turn_outcome(result, {})._replace(end=at, whole=False)
    state = result["after"]
    for node, kind, facts in (*_rows(state), *_effects(state, "fsEventsTotal"), *_counters(result["counters"])):
        yield Sample(node.source, at, kind, facts, waited=True, moment="after")
    for entry in result["leaseTimelineAfterTurn"]:
        if not (found := _WATCH.fullmatch(entry.text)):
            raise entry.wrong("'+<n>s <holder> <Runtime Session>'")
        yield Sample(
            entry.source, at + 1000 * int(found[1]), "lease", _lease(entry, found[2]), waited=True, moment="watch"
        )


def probes(result: Located) -> Iterator[Event]:
    history = result["fileHistoryAfterTakeover"]
    for name in ("history", "undo"):
        if (status := history[f"{name}Status"]).text:
            body = history[f"{name}Body"].value
            yield _probe(status, name, status.text, body if isinstance(body, str) else "")
    second = result["secondSessionOnSameWorkspace"]
    if second["terminal"].present:
        yield _turn_outcome(second, {"session": "second", "tools": "files"})
    if (lease := second["leaseAfter"]).value is not None:
        yield Sample(lease.source, None, "lease", _lease(lease, lease.text), moment="probe")
    for name in ("plainLoad", "takeoverLoad"):
        if (load := result["coldLoadByFreshHarness"][name]).text:
            status_text, _, body = load.text.partition(" ")
            yield _probe(load, name, status_text, body)
    for name in LATER_TURNS:
        if result[name].present:
            terminal = result[name]["terminal"]
            yield Sample(result[name].source, None, "probe", {"name": name, "code": terminal.text}, moment="probe")


def at_end(result: Located) -> Iterator[Sample]:
    """What the rig read after its probes. A later Turn in the same Session garbles all of it."""
    if not any(result[name].present for name in LATER_TURNS):
        for node, kind, facts in (*_public(result["after"]), *_owner(result["after"])):
            yield Sample(node.source, None, kind, facts, waited=True, moment="end")


def _turn_outcome(holder: Located, facts: dict[str, str]) -> TurnOutcome:
    terminal = holder["terminal"]
    outcome = "none" if terminal.text.startswith("NONE") else terminal.text.removeprefix("turn.")
    if outcome not in ("completed", "failed", "cancelled", "none"):
        raise terminal.wrong("turn.completed, turn.failed, turn.cancelled or 'NONE within <n> ms'")
    return TurnOutcome(
        terminal.source, None, None, outcome, facts | _fields(holder["terminalData"], "code", "stopReason")
    )


def _probe(node: Located, name: str, status: str, body: str) -> Sample:
    if not re.fullmatch("[0-9]{3}", status):
        raise node.wrong("an HTTP status")
    cut: set[str] = set()
    code = reply_facts(int(status), body, {}, cut)
    facts = {"name": name, "status": status} | ({} if code is None else {"code": code})
    return Sample(node.source, None, "probe", facts, frozenset(cut & {"code"}), moment="probe")


def _fields(node: Located, *names: str) -> dict[str, str]:
    return {name: node[name].text for name in names if node[name].present}


def _lease(node: Located, text: str) -> Facts:
    columns = text.split() or ["NULL", "NULL"]
    if len(columns) != 2:
        raise node.wrong("a holder key and a Runtime Session id")
    holder, runtime_session = ("" if column == "NULL" else column for column in columns)
    return {"holderKey": holder, "runtimeSessionId": runtime_session}


def _rows(state: Located) -> _Found:
    executions = state["executions"]
    if executions.value is not None:
        yield executions, "executions", {"count": str(len(list(executions)))}
    for row in executions:
        facts = dict(zip(_EXECUTION_COLUMNS, (column.text for column in row), strict=False))
        if len(facts) != len(_EXECUTION_COLUMNS):
            raise row.wrong("[id, state, dispatch generation, has a result]")
        yield row, "execution", facts | {"hasResult": "false" if facts["hasResult"] == "0" else "true"}
    if (lease := state["lease"]).value is not None:
        yield lease, "lease", _lease(lease, lease.text)


def _effects(state: Located, count_name: str) -> _Found:
    stat, count = state["sideEffectStat"], state[count_name]
    if stat.present:
        facts = {"ran": "true" if stat.text else "false"}
        if isinstance(count.value, int) and count.value % EVENTS_PER_WRITE == 0:
            facts["writes"] = str(count.value // EVENTS_PER_WRITE)
        yield count if count.present else stat, "effects", facts


def _counters(counters: Located) -> _Found:
    facts = {name: counters[name].text for name in counters.names() if isinstance(counters.value[name], int)}
    injected = counters["injected"]
    facts |= {f"injected.{name}": injected[name].text for name in injected.names()}
    if facts:
        yield counters, "counters", facts


def _public(state: Located) -> _Found:
    if (turn := state["turn"]).value:
        facts = dict(zip(_TURN_COLUMNS, (column.text for column in turn), strict=False))
        if facts.get("errorCode") == "-":
            facts["errorCode"] = ""
        if "submissionAttempted" in facts:
            facts["submissionAttempted"] = "false" if facts["submissionAttempted"] == "0" else "true"
        yield turn, "turn", facts
    if (types := state["publicEventTypes"]).present:
        facts = {"types": ",".join(item.text for item in types)}
        if terminals := state["terminalEventsInStore"].text:
            facts["terminals"] = terminals
        yield types, "events", facts


def _owner(state: Located) -> _Found:
    if (boot := state["harnessBoot"]).text:
        old, _, new = boot.text.partition(" -> ")
        yield boot, "session", {"bootId": new, "bootChanged": "false" if old == new else "true"}
    if (head := state["journalHead"]).text:
        yield head, "journal", dict(zip(("writerGeneration", "revision", "sequence"), head.text.split(), strict=False))
    initial, with_result = state["modelRequestsInitial"], state["modelRequestsWithToolResult"]
    if initial.present and with_result.present:
        yield with_result, "model", {"initial": initial.text, "withToolResult": with_result.text}
