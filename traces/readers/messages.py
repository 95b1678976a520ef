"""The diagnostic lines of the Harness and of the coordinator."""

import re

from quiesce.traces.events import Message, Source

_HARNESS = [
    (kind, re.compile(f"qwen serve: Hosted {words}: ?(?P<cause>.*)"))
    for kind, words in [
        ("recovery-failed", r"Harness recovery of session (?P<sessionId>\S+) failed"),
        ("recovery-release-failed", r"Harness recovery could not release the Runtime Session"),
        ("cancel-failed", r"Harness turn (?P<promptId>\S+) could not settle the cancellation"),
        ("hand-back-failed", r"Harness could not hand back the recovered Runtime Session"),
        (
            "hand-back-failed",
            r"Harness could not hand back the recovered Runtime (?P<promptId>\S+) for session (?P<sessionId>\S+)",
        ),
        ("background-release-failed", r"Harness release of recovered Runtime (?P<runtimeSessionId>\S+) failed"),
        ("turn-blocked", r"Harness turn (?P<promptId>\S+) is recovery blocked"),
        ("turn-failed", r"Harness turn (?P<promptId>\S+) failed"),
        ("settle-failed", r"Harness turn (?P<promptId>\S+) could not settle"),
        ("open-failed", r"Session open failed"),
    ]
]
_ORIGINS = {"writes stopped": "latch", "Runtime Broker returned": "broker", "Session Store": "store"}
QUOTED_ANSWER = re.compile(r"HTTP (\d{3})(?: \((\w+)(\))?)?")

_COORDINATOR = {
    "Managed Turn coordination will retry ": "retry",
    "Managed Turn failed terminally ": "failed-terminally",
}
_COORDINATOR_KEYS = {"session": "sessionId", "turn": "turnId"}
_COORDINATOR_FIELD = re.compile(r"\b(session|turn|retry|delayMs|failure|code)=(\S+)")


def harness_message(source: Source, owner: str = "") -> Message | None:
    for kind, pattern in _HARNESS:
        if found := pattern.match(source.text.lstrip()):
            facts = found.groupdict()
            cause = facts["cause"]
            facts["origin"] = next((origin for words, origin in _ORIGINS.items() if words in cause), "other")
            cut = set()
            if answer := QUOTED_ANSWER.search(cause):
                facts["status"] = answer[1]
                if answer[2]:
                    facts["code"] = answer[2]
                    if not answer[3]:
                        cut.add("code")
            return Message(source, None, kind, facts, frozenset(cut), owner)
    return None


def coordinator_message(source: Source, at: float, text: str, owner: str) -> Message | None:
    for words, kind in _COORDINATOR.items():
        if text.startswith(words):
            fields = _COORDINATOR_FIELD.findall(text.partition(" message=")[0])
            facts = {_COORDINATOR_KEYS.get(key, key): value for key, value in fields}
            return Message(source, at, kind, facts, owner=owner, after=at)
    return None
