"""Makes an event of what a pattern captured. Each builder raises ValueError for a name that its type lacks."""

import re
from collections.abc import Callable, Collection

from quiesce.traces.bodies import url_facts
from quiesce.traces.events import Call, Channel, Command, Delivery, Event, Mark, Sample, Source, TurnOutcome
from quiesce.traces.kinds import MARK_SUBJECTS, MESSAGE_KINDS, SAMPLE_FACTS
from quiesce.traces.messages import harness_message, message
from quiesce.traces.printed import command_result

DETAIL = "detail"
"""The outcome of an event that only adds facts to the Turn before it."""
_Facts = dict[str, str]
_SHORTENED = ("bindingId", "holderKey", "runtimeSessionId", "recoveryId", "executionCallId", "bootId")
_OUTCOMES = {
    **{word: word for word in ("completed", "failed", "cancelled", "blocked", "refused", "none", DETAIL)},
    **{"turn_complete": "completed", "turn_error": "failed", "<none>": "none", "": "none"},
}
_ID_IN_PATH = re.compile(r"(?<=/)(?::id|<id>|\{\w+\})")
_TRUTHS = {"set": "true", "yes": "true", "no": "false", "": "false"}


def _known(what: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        raise ValueError(f"{what} is one of {', '.join(filter(None, names))}")
    return name


def _began(facts: _Facts) -> float | None:
    """Until the reader knows an event's time, its start is counted from its end."""
    return -float(ms) if re.fullmatch("[0-9]{1,12}", ms := facts.pop("ms", "")) else None


def _call(source: Source, request: str, facts: _Facts) -> Event:
    if not (found := re.fullmatch(r"([A-Z]+) /?(\S+)", request)):
        raise ValueError('a call is a method and a path, such as "POST /tool-sessions:acquire"')
    status = int(text) if re.fullmatch("[0-9]{3}", text := facts.pop("status", "")) else None
    delivery = _known("a delivery", facts.pop("delivery", "answered" if status else "unknown"), list(Delivery))
    code = facts.pop("code", "" if status and status < 400 else None)
    facts |= {"status.state": facts.pop("state").lower()} if "state" in facts else {}
    path = url_facts("/" + _ID_IN_PATH.sub("_", found[2]), facts)
    channel, cut = Channel.HARNESS if path.startswith("/session") else Channel.BROKER, frozenset({"path"})
    return Call(source, _began(facts), 0, channel, found[1], path, status, code, Delivery(delivery), facts, cut)


def _turn(source: Source, ending: str, facts: _Facts) -> Event:
    word, _, reason = ending.lower().removeprefix("turn.").removesuffix(")").partition("(")
    outcome = _OUTCOMES[_known("a Turn's outcome", word, _OUTCOMES)]
    facts |= {"stopReason": reason} if reason and outcome == "completed" else {}
    blocked = facts.pop("recoveryBlocked", "") == "true"
    if facts.get("admit", "") >= "400":
        outcome = "refused"
    elif blocked and outcome == "none":
        outcome = "blocked"
    elif blocked:
        facts["recoveryBlocked"] = "true"
    return TurnOutcome(source, _began(facts), 0, "cancelled" if reason == "cancelled" else outcome, facts)


def _sample(source: Source, kind: str, facts: _Facts) -> Event:
    facts |= {key: _TRUTHS.get(facts[key], facts[key]) for key in ("attested", "completed", "alive") if key in facts}
    cut = frozenset(key for key in _SHORTENED if 0 < len(facts.get(key, "")) < 32)
    return Sample(source, 0, _known("a sample", kind, SAMPLE_FACTS), facts, cut)


def _mark(source: Source, words: str, facts: _Facts) -> Event:
    kind, _, subject = words.lower().replace("server", "service").partition(" ")
    subjects = MARK_SUBJECTS[_known("a mark's first word", kind, MARK_SUBJECTS)]
    return Mark(source, 0, kind, _known(f"the word after {kind}", subject or subjects[0], subjects), facts)


def _message(source: Source, kind: str, facts: _Facts) -> Event | None:
    if kind == "quoted":
        return harness_message(source, facts.get("text", "")) if "text" in facts else None
    return message(source, _known("a message", kind, (*MESSAGE_KINDS, "quoted")), facts)


def _command(source: Source, label: str, facts: _Facts) -> Event | None:
    verb = found[0] if (found := re.search("inspect|prepare|complete", label)) else ""
    status, output = facts.pop("exit", "0"), facts.pop("output", "")
    printed, said = command_result(output) if status == "0" else ("", {})
    if output.startswith("REFUSED:") and status != "0":
        said = {"refusal": output.removeprefix("REFUSED:").strip()}
    elif output and not (printed and verb in ("", printed)):
        return None
    return Command(source, _began(facts), 0, verb, {"0": True, "1": False}.get(status), facts | said | {"label": label})


BUILDERS: dict[str, Callable[[Source, str, _Facts], Event | None]] = {
    "call": _call,
    "turn": _turn,
    "sample": _sample,
    "mark": _mark,
    "message": _message,
    "command": _command,
}


def timed(event: Event, at: float | None) -> Event:
    if isinstance(event, Call | Command | TurnOutcome):
        return event._replace(start=None if at is None or event.start is None else at + event.start, end=at)
    return event._replace(at=at)
