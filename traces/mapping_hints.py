"""The entry of a mapping that would read some text, for the user to start from."""

import re

from quiesce.traces.quoting import fragments_of

_REQUEST, _STATUS = r"(?P<method>GET|POST|DELETE) (?P<path>/\S+)", r"\b(?P<status>[1-5]\d\d)\b"
_ENTRIES = {
    f"{_REQUEST}.*?{_STATUS}": 'call = "{method} {path}"',
    _REQUEST: 'call = "{method} {path}"',
    r"(?P<end>turn_error|turn_complete)": 'turn = "{end}"',
    r"\b(?P<state>READY|LOST|OPERATOR_RECOVERY)\b": 'sample = "binding"',
    r"\b(?P<state>PREPARED|DISPATCHING|EXECUTING|SETTLED|UNKNOWN|ABANDONED)\b": 'sample = "execution"',
    r"\b(?P<state>RELEASING|RELEASED)\b": 'sample = "runtime-session"',
    r"\b(?P<status>RUNNING|CANCELLING|CANCELLED|COMPLETED|FAILED)\b": 'sample = "turn"',
    r"(?:(?P<status>\d{3}) )?(?P<code>(?:hosted|managed|runtime|workspace)_\w+)": 'call = "POST /ITS/ROUTE"',
    _STATUS: 'call = "POST /ITS/ROUTE"',
}


def mapping_for(text: str) -> str:
    """It repeats none of the text. Noise is offered only for text that shows nothing of the protocol."""
    shown = fragments_of(text)
    entries = (
        f"read = [{{ match = '{match}', {event} }}]" for match, event in _ENTRIES.items() if re.search(match, shown)
    )
    return next(entries, "noise = ['ITS WORDS.*']")
