"""The fields of a result file that give no event. Each is noise, or must agree with those that do."""

from collections import Counter
from collections.abc import Iterator, Sequence

from quiesce.traces.document import UNREAD_FIELD, Document
from quiesce.traces.events import Call, Event
from quiesce.traces.readers.located import Located
from quiesce.traces.readers.snapshots import EVENTS_PER_WRITE, LATER_TURNS

_SECOND, _HISTORY = "secondSessionOnSameWorkspace", "fileHistoryAfterTakeover"
_NOISE = {
    # Times, and ids that nothing else shows.
    *("msReplacementReadyToTerminal", "msCrashToTerminal", f"{_SECOND}.ms", "beforeCrash.checkpoint"),
    # What the model and the tools wrote.
    *("beforeCrash.publicText", "after.publicText", "after.publicTextDeltas", f"{_SECOND}.text"),
    *("after.sideEffect", "after.secondRoundFile", "terminalData.message", f"{_SECOND}.terminalData.message"),
    *(f"{_HISTORY}.{name}" for name in ("snapshotPrompts", "trackedFiles", "fileBeforeUndo", "fileAfterUndo")),
    # A reply whose status is read; and later Turns, of which only the end is.
    *("cancelPost.body", *LATER_TURNS),
}
_GARBLED = {
    f"after.{name}"
    for name in """turn publicEventTypes terminalEventsInStore harnessBoot journalHead modelRequestsInitial
    modelRequestsWithToolResult""".split()
}
"""A later Turn in the same Session writes over these."""
_COUNTED = {
    "loads": "/load",
    "continues": "/managed-runtime/continue",
    "cancels": "/managed-runtime/cancel",
    "replacementStarts": ":start",
}
_DISAGREES = "This field does not agree with the rest of the result. Find out from the rig which is right"


def check_fields(document: Document, result: Located, ledgers: Sequence[Event]) -> None:
    """Call it last. `ledgers` are those of owner B."""
    for field, expected in _expectations(result, ledgers):
        if field.present and field.value != expected:
            document.doubt(field.source, _DISAGREES)
    garbled = _GARBLED if any(result[name].present for name in LATER_TURNS) else set()
    for field in result.overlooked(_NOISE | garbled):
        failed = field.name.endswith(".error")
        document.doubt(field.source, "This probe failed in the driver. Run it again" if failed else UNREAD_FIELD)


def _expectations(result: Located, ledgers: Sequence[Event]) -> Iterator[tuple[Located, object]]:
    """Each field that repeats what others say, with the value that they give it."""
    before, after, second = result["beforeCrash"], result["after"], result[_SECOND]
    old, new = ([row.value[0] for row in state["executions"]] for state in (before, after))
    yield after["sameExecutionCallId"], len(new) == 1 and new == old[:1]
    yield before["sideEffectExists"], bool(before["sideEffectStat"].text)
    if before["sideEffectStat"].text:
        yield after["sideEffectStat"], before["sideEffectStat"].value  # A file that is written again gets a new one.
    earlier, total = (_count(field) for field in (before["fsEvents"], after["fsEventsTotal"]))
    yield before["fsEvents"], earlier - earlier % EVENTS_PER_WRITE
    yield after["fsEventsTotal"], total - total % EVENTS_PER_WRITE
    yield after["fsEventsAfterCrash"], total - earlier
    if after["fsLedger"].present:
        yield after["fsEventsTotal"], len(list(after["fsLedger"]))
    for name, expected in (("clientIdFound", True), ("pendingTurn", None), ("pendingUndo", None)):
        yield result[_HISTORY][name], expected
    ending = second["terminal"].text
    yield second["fileWritten"], ending == "turn.completed"
    for status in list(second["turn"])[:1] if ending.startswith("turn.") else ():
        yield status, ending.removeprefix("turn.").upper()
    paths = Counter(call.path for call in ledgers if isinstance(call, Call))
    for name, suffix in _COUNTED.items():
        yield result["counters"][name], sum(count for path, count in paths.items() if path.endswith(suffix))


def _count(field: Located) -> int:
    return field.value if isinstance(field.value, int) else 0
