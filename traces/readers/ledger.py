"""The lines of a result file's request ledgers, which the rig cuts to a fixed length."""

import re

from quiesce.traces.bodies import reply_facts, url_facts
from quiesce.traces.events import Call, Channel, Delivery, Mark, Source

_REQUEST = re.compile(r"(\d{1,15})ms ([A-Z]+) (/\S*)(?: (?:#(\d{0,9})( ?-?>? ?)(.*))?)?", re.DOTALL)
_STREAM_CUT = re.compile(r"(\d{1,15})ms cut (\d{1,9}) open SSE stream")
_REPLY = re.compile(r"(upstream )?(\d{3})(?: (.*))?", re.DOTALL)
_STORE = re.compile(r"(\d{1,15})ms ([A-Z]+) (/\S*)(.*?)(?:-> INJECTED (\d{3}))?", re.DOTALL)
_DELAY = re.compile(r' ?\[\{"delayMs":\d+\}\]$')
_NEVER_FORWARDED = {"held (never forwarded)": Delivery.HELD, "drop-request": Delivery.DROPPED}
_INJECTED_CODE = "runtime_broker_unavailable"


def ledger_event(source: Source, channel: Channel, owner: str) -> Call | Mark | None:
    """The event of one entry, or `None` if it is no request. An outcome in unknown words is kept as a fact."""
    if found := _STREAM_CUT.match(source.text):
        return Mark(source, int(found[1]), "cut-stream", "harness", {"count": found[2]}, owner=owner)
    if not (found := _REQUEST.fullmatch(source.text)):
        return None
    time, method, url, arrival, arrow, outcome = found.groups()
    facts: dict[str, str] = {}
    cut: set[str] = set()
    path = url_facts(url, facts, cut if found.end(3) == len(source.text) else None)
    if not (result := _outcome(_DELAY.sub("", outcome or ""), owner, facts, cut)):
        facts["outcome"] = outcome
    status, code, delivery = result or (None, None, Delivery.UNSEEN)
    # A request that was never forwarded is stamped on arrival; all others when the reply ends.
    start = int(time) if delivery in (Delivery.HELD, Delivery.DROPPED, Delivery.INJECTED) else None
    number = int(arrival) if arrival and arrow else None
    return Call(
        source, start, int(time), channel, method, path, status, code, delivery, facts, frozenset(cut), owner, number
    )


def _outcome(
    text: str, owner: str, facts: dict[str, str], cut: set[str]
) -> tuple[int | None, str | None, Delivery] | None:
    if reply := _REPLY.fullmatch(text):
        status = int(reply[2])
        body, _, suffix = (reply[3] or "").partition(" ::")
        if body.startswith("(sse"):
            facts["stream"] = "end" if body.startswith("(sse e") else "open"
            return status, "" if status < 400 else None, Delivery.ANSWERED
        code = reply_facts(status, body.rstrip(), facts, cut)
        if not reply[1]:
            return status, code, Delivery.ANSWERED
        # Where the suffix is cut off: the rig holds replies to park owner A, and drops them to fault owner B.
        held = "reply h" in suffix or ("reply D" not in suffix and owner == "A")
        return status, code, Delivery.REPLY_HELD if held else Delivery.REPLY_LOST
    if text.startswith("upstream e"):
        facts["error"] = text[len("upstream error ") :]
        return None, None, Delivery.UNKNOWN
    if found := re.fullmatch(r"injected (\d{3})", text):
        return int(found[1]), _INJECTED_CODE, Delivery.INJECTED
    if re.fullmatch(r"(?:upstream )?\d{0,2}", text) or "upstream".startswith(text):
        return None, None, Delivery.UNSEEN
    if "injected".startswith(text.rstrip(" 0123456789")):
        return None, _INJECTED_CODE, Delivery.INJECTED
    return next(((None, None, how) for words, how in _NEVER_FORWARDED.items() if words.startswith(text)), None)


def store_call(source: Source) -> Call | None:
    if not (found := _STORE.fullmatch(source.text)):
        return None
    time, method, path, detail, injected = found.groups()
    facts = {}
    if commit := re.match(r" op=(\S+) ?(\S*)", detail):
        facts = {"op": commit[1], "kinds": commit[2]}
    status, delivery = (int(injected), Delivery.INJECTED) if injected else (None, Delivery.UNSEEN)
    return Call(source, int(time), int(time), Channel.STORE, method, path, status, None, delivery, facts, owner="B")
