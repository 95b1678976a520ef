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

_decode = json.JSONDecoder().raw_decode  # half the cost of json.loads on short lines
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
    if too_deep(text := text.strip()):
        return None
    try:
        value, end = _decode(text)
    except ValueError:
        return None
    return value if end == len(text) else None


def as_fact(value: object) -> str:
    """A JSON scalar as a fact's value."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def object_lines(document: Document) -> Iterator[Source]:
    """The lines of a JSON Lines file that claim to be objects."""
    begun = False
    for source in document.sources():
        if source.text.lstrip()[0] == "{":
            begun = True
            yield source
        elif source.text.rstrip().endswith("}") and '":' in source.text and begun:
            raise document.error(source, "this line has lost the start of its JSON object")
        else:
            document.stray(source, above=not begun)


def reject_broken(document: Document, source: Source) -> None:
    """Drop a last line that stops inside its object. Any other lost line would falsify the log, so it is an error."""
    if too_deep(source.text):
        raise document.error(source, TOO_DEEP)
    tokens = _TOKEN.findall(source.text)
    if not document.is_last(source) or tokens.count("{") <= tokens.count("}"):
        raise document.error(source, "this line is not valid JSON")
    document.cut_short(source)
