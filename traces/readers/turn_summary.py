"""The one-line summary of a Turn that both families of lease logs print."""

import re

from quiesce.traces.events import Source, TurnOutcome

TURN = re.compile(
    r"admit=(?P<admit>\d{3}) (?P<body>\{.{0,2000}?\} )?"
    r"terminal=(?P<terminal><none>|turn_error(?:\(\w+\))?|turn_complete(?:\(\w+\))?) "
    r"recoveryBlocked=(?P<blocked>true|false|undefined|null) (?P<ms>\d{1,12}|\?) ?ms"
)
_CODE = re.compile(r'"code":\s*"([\w.-]+)"')


def refusal_code(body: str) -> dict[str, str]:
    return {"code": found[1]} if (found := _CODE.search(body)) else {}


def terminal_outcome(terminal: str, facts: dict[str, str]) -> str | None:
    """The outcome that a terminal event's name stands for, adding its stop reason to `facts`."""
    if found := re.match(r"turn_complete(?:\((\w+)\))?", terminal):
        if found[1]:
            facts["stopReason"] = found[1]
        return "cancelled" if found[1] == "cancelled" else "completed"
    return "failed" if terminal.startswith("turn_error") else None


def turn_outcome(source: Source, found: re.Match[str], end: float, facts: dict[str, str]) -> TurnOutcome:
    facts = facts | {"admit": found["admit"]}
    if found["admit"] >= "400":
        outcome = "refused"
        facts |= refusal_code(found["body"] or "")
    else:
        outcome = terminal_outcome(found["terminal"], facts) or ("blocked" if found["blocked"] == "true" else "none")
        if found["blocked"] == "true" and outcome != "blocked":
            facts["recoveryBlocked"] = "true"
    return TurnOutcome(source, end if found["ms"] == "?" else end - int(found["ms"]), end, outcome, facts)
