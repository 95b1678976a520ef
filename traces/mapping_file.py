"""Reads a user's mapping strictly, so that a slip in it is an error and not a fact unseen."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Source
from quiesce.traces.kinds import ENTITY_FACTS, SAMPLE_FACTS
from quiesce.traces.mapped_events import BUILDERS
from quiesce.traces.mapping import PLACEHOLDER, Entry, entries_of

MAX_BYTES = 2**18


class _Read(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    match: str
    after: str = ""
    facts: dict[str, str] = {}
    call: str = ""
    turn: str = ""
    sample: str = ""
    mark: str = ""
    message: str = ""
    command: str = ""


class _Mapping(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    format: Literal[1]
    records: list[Literal["harness", "broker"]] = []
    read: list[_Read] = []
    noise: list[str] = []


def read_mapping(path: Path) -> list[Entry]:
    """Raises TraceError."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TraceError(str(path), f"a mapping is larger than the limit of {MAX_BYTES >> 10} KiB")
        table = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
        _Mapping.model_validate(table)
    except OSError as error:
        raise TraceError(str(path), f"cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        line = next((at for at, line in enumerate(text.splitlines(), 1) if f"{first['loc'][-1]} =" in line), None)
        reason = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        raise TraceError(str(path), f"{where}: {reason}", line) from None
    except (ValueError, RecursionError) as error:
        raise TraceError(str(path), f"not TOML in UTF-8: {error}") from None
    entries = entries_of(table, str(path), text)
    for entry, given in zip(entries, table.get("read", ()), strict=False):
        if fault := _fault(entry, [key for key in BUILDERS if key in given]):
            raise TraceError(str(path), fault, entry.line)
    return entries


def _fault(entry: Entry, types: list[str]) -> str:
    groups = {*entry.match.groupindex, *(entry.after.groupindex if entry.after else ())}
    if types[1:]:
        return f"an entry gives one event, and this has {' and '.join(types)}. Repeat the entry for each"
    if not types and (groups or entry.facts):
        return f"this entry captures facts and gives no event. Add one of {', '.join(BUILDERS)}"
    if missing := sorted(entry.placeholders - groups):
        return f"the pattern has no group named {missing[0]}. Write one as (?P<{missing[0]}>...)"
    if entry.type and not PLACEHOLDER.search(entry.name):
        try:
            BUILDERS[entry.type](Source("", 0, ""), entry.name, {})
        except ValueError as error:
            return str(error)
    known = [*SAMPLE_FACTS.get(entry.name, "").split(), *ENTITY_FACTS]
    unknown = sorted((groups - entry.placeholders).union(entry.facts).difference(known))
    if entry.type == "sample" and SAMPLE_FACTS.get(entry.name) and unknown:
        nearest = ", ".join(get_close_matches(unknown[0], known, 1) or known)
        return f'a {entry.name} sample has no fact "{unknown[0]}"; try {nearest}'
    return ""
