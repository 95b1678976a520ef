"""The diagnostic lines of the Harness and of the coordinator."""

import hashlib
import re

from quiesce.traces.events import Message, Source

_TURN, _SESSION, _RUNTIME = r"turn (?P<promptId>\S+)", r"(?P<sessionId>\S+)", r"Runtime (?P<runtimeSessionId>\S+)"
_HARNESS = [
    (kind, re.compile(f"(?:qwen serve: )?(?:Hosted|Monitor) {words}(?:: ?(?P<cause>.*)|\\.?$)"))
    for kind, words in [
        ("recovery-failed", f"Harness recovery (?:re-answer )?of session {_SESSION} failed"),
        ("recovery-release-failed", "Harness recovery could not release the Runtime Session"),
        (
            "cancel-failed",
            f"Harness {_TURN} (?:could not settle the cancellation|settled the cancellation but [a-z ]+)",
        ),
        ("hand-back-failed", "Harness could not hand back the recovered Runtime Session"),
        (
            "hand-back-failed",
            rf"Harness could not hand back the recovered Runtime (?P<promptId>\S+) for session {_SESSION}",
        ),
        ("hand-back-failed", f"Harness release of recovered {_RUNTIME} failed after the cancellation settled"),
        ("background-release-failed", f"Harness release of recovered {_RUNTIME} failed"),
        (
            "turn-blocked",
            f"(?:Harness|(?P<wake>wake)) {_TURN} (?:is recovery blocked|could not answer its committed calls)",
        ),
        ("turn-blocked", "Harness (?:recovery|final settlement) remained blocked"),
        ("turn-failed", f"Harness {_TURN} (?:failed|could not finish after admission; retrying settlement)"),
        ("settle-failed", f"Harness {_TURN} could not settle"),
        ("turn-waits", f"Harness {_TURN} (?P<busy>waits) for the Workspace mount held by another Session"),
        ("open-failed", "Session open failed"),
        ("load-refused", rf"Session {_SESSION} (?:load|redrive) refused \(\w+\)"),
        ("load-refused", rf"Harness takeover of session {_SESSION} adopted Runtime Session \S+ but refuses the load"),
        ("settled-on-load", f"Session {_SESSION} settles the cancelled park on (?:the redriven )?load"),
        (
            "clean-up-failed",
            f"(?P<wake>wake) {_TURN} (?:aftermath could not be settled|needs recovery, not a re-drive)",
        ),
        ("clean-up-done", rf"(?P<wake>wake) {_TURN} crash aftermath settled(?:; continuation \S+ is durable)?"),
    ]
]
_ORIGINS = {
    "latch": re.compile("writes stopped|writer grant is stale|writer is (?:not active|locally stopped)"),
    "broker": re.compile(r"Runtime Broker returned HTTP|Runtime execution outcome (?:is|remains) unknown"),
    "store": re.compile("Session Store|ManagedSessionRecordError"),
    "capture": re.compile("Complete Shell output was not admitted|Incomplete Shell capture"),
    "transport": re.compile("fetch failed|socket hang up|TimeoutError|ECONNRESET|ECONNREFUSED"),
}
_QUOTED_ANSWER = re.compile(r"HTTP (\d{3})(?: \((\w+)(\))?)?")
_UNKNOWN = {"status": "409", "code": "runtime_broker_execution_unknown"}
_PLAIN_ID = re.compile(r"[\w.-]{1,512}", re.ASCII)
COORDINATOR = re.compile(
    r"Managed Turn (?:(failed terminally)|coordination (?:will retry|exhausted retries)"
    r"|cancellation awaits lease renewal) (?=tenant=|session=)"
)
_COORDINATOR_KEYS = {"session": "sessionId", "turn": "turnId"}
_COORDINATOR_FIELD = re.compile(r"\b(session|turn|retry|delayMs|failure|code)=(\S+)")


def message(source: Source, kind: str, facts: dict[str, str], owner: str = "") -> Message:
    """With what its `cause` tells of where the failure came from."""
    cut = set()
    if "cause" in facts:
        facts["origin"] = next((origin for origin, words in _ORIGINS.items() if words.search(facts["cause"])), "other")
        if answer := _QUOTED_ANSWER.search(facts["cause"]):
            facts |= {"status": answer[1]} | ({"code": answer[2]} if answer[2] else {})
            cut = {"code"} if answer[2] and not answer[3] else set()
        elif facts["origin"] == "broker":
            facts |= _UNKNOWN
    if not _PLAIN_ID.fullmatch(facts.get("promptId", "-")):  # The name by which its Broker knows a wake Turn.
        facts["promptId"] = "wake-" + hashlib.sha256(facts["promptId"].encode(errors="replace")).hexdigest()
    return Message(source, None, kind, facts, frozenset(cut), owner)


def harness_message(source: Source, text: str, owner: str = "") -> Message | None:
    for kind, pattern in _HARNESS:
        if found := pattern.match(text.lstrip()):
            facts = {
                key: "true" if key == "wake" else text for key, text in found.groupdict().items() if text is not None
            }
            if facts.pop("busy", None):
                facts |= {"origin": "broker", "status": "409", "code": "workspace_busy"}
            if kind in ("load-refused", "settled-on-load"):
                facts.pop("cause", None)
            return message(source, kind, facts, owner)
    return None


def coordinator_message(source: Source, at: float | None, owner: str) -> Message | None:
    if not (found := COORDINATOR.search(source.text)):
        return None
    fields = _COORDINATOR_FIELD.findall(source.text[found.end() :].partition(" message=")[0])
    facts = {_COORDINATOR_KEYS.get(key, key): value for key, value in fields}
    return Message(source, at, "failed-terminally" if found[1] else "retry", facts, owner=owner, after=at)
