"""JSON as logs hold it: whole, one object a line, or cut off in the middle."""

import json
import re
from collections.abc import Iterator
from typing import Any

from quiesce.traces.document import Document
from quiesce.traces.events import Source
from quiesce.traces.limits import MAX_NESTING

JsonPath = tuple[str | int, ...]
TOO_DEEP = f"JSON is nested more than {MAX_NESTING} deep, which is the limit"

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[{}\[\],]|[^\s"{}\[\],:]+')


def too_deep(text: str) -> bool:
    if text.count("{") + text.count("[") <= MAX_NESTING:
        return False
    return any(len(path) >= MAX_NESTING and token in "{[" for path, token, _ in values(text))


def values(text: str) -> Iterator[tuple[JsonPath, str, int]]:
    """The path, first token and offset of each value in the first JSON value of `text`, as far as it goes."""
    path: list[str | int] = []
    wants_key = False
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in "}]":
            if len(path) <= 1:
                return
            path.pop()
            wants_key = False
        elif token == ",":
            if path and isinstance(path[-1], int):
                path[-1] += 1
            else:
                wants_key = bool(path)
        elif wants_key:
            path[-1] = token.strip('"')
            wants_key = False
        else:
            yield tuple(path), token, match.start()
            if token in "{[":
                if len(path) >= MAX_NESTING:
                    return
                wants_key = token == "{"
                path.append("" if wants_key else 0)


def parse(text: str) -> Any:
    """The value of a JSON text, or `None` if it is not one."""
    try:
        return None if too_deep(text) else json.loads(text)
    except ValueError:
        return None


def as_fact(value: object) -> str:
    """A JSON scalar as a fact's value."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def object_lines(document: Document) -> Iterator[Source]:
    """The lines of a JSON Lines file that claim to be objects."""
    for source in document.sources():
        if source.text.lstrip().startswith("{"):
            yield source
        elif source.text.rstrip().endswith("}") and '":' in source.text and document.events:
            raise document.error(source, "this line has lost the start of its JSON object")
        else:
            document.unused.append(source)


def reject_broken(document: Document, source: Source) -> None:
    """Drop a last line that is not JSON. Anywhere else a lost line would falsify the log, so it is an error."""
    if too_deep(source.text):
        raise document.error(source, TOO_DEEP)
    if not document.is_last(source):
        raise document.error(source, "this line is not valid JSON")
    document.cut_short(source)
