"""A JSON document whose values know their lines, and refuse to be read as the wrong type."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from quiesce.traces.document import Document
from quiesce.traces.errors import TraceError
from quiesce.traces.events import Source
from quiesce.traces.jsontext import TOO_DEEP, JsonPath, as_fact, too_deep, values


class _File(NamedTuple):
    name: str
    lines: dict[JsonPath, int]
    asked: set[JsonPath]
    """The fields that a reader has looked at."""


class Located:
    """One value. A missing field is a `Located` too: it is not `present`, and has no fields or items."""

    def __init__(self, file: _File, path: JsonPath, value: Any, present: bool = True) -> None:
        self._file, self._path = file, path
        self.value = value
        self.present = present

    @property
    def name(self) -> str:
        return ".".join(map(str, self._path))

    @property
    def line(self) -> int:
        return self._file.lines.get(self._path, self._file.lines[()])

    @property
    def source(self) -> Source:
        is_entry = isinstance(self.value, str) and isinstance(self._path[-1], int)
        text = self.value if is_entry else f"{self.name}: {json.dumps(self.value, ensure_ascii=False)}"
        return Source(self._file.name, self.line, text)

    @property
    def text(self) -> str:
        if isinstance(self.value, dict | list):
            raise self.wrong("a single value")
        return as_fact(self.value)

    def wrong(self, expected: str) -> TraceError:
        return TraceError(self._file.name, f"{self.name} should be {expected}", self.line)

    def names(self) -> list[str]:
        if not isinstance(self.value, dict | None):
            raise self.wrong("an object")
        return list(self.value or ())

    def __getitem__(self, name: str) -> "Located":
        present = name in self.names()
        self._file.asked.add((*self._path, name))
        return Located(self._file, (*self._path, name), self.value[name] if present else None, present)

    def __iter__(self) -> Iterator["Located"]:
        if not isinstance(self.value, list | None):
            raise self.wrong("an array")
        for index, item in enumerate(self.value or ()):
            yield Located(self._file, (*self._path, index), item)

    def overlooked(self, noise: Collection[str]) -> Iterator["Located"]:
        """The fields below this one that no reader has looked at, but for those with these dotted names."""
        for name, value in self.value.items() if isinstance(self.value, dict) else ():
            field = Located(self._file, (*self._path, name), value)
            if field.name not in noise:
                yield from field.overlooked(noise) if field._path in self._file.asked else [field]


def locate(document: Document, first_line: int) -> tuple[Located, int]:
    """The JSON value that starts on `first_line`, and the line on which it ends."""
    lines = document.lines[first_line - 1 :]
    lines[0] = lines[0].lstrip()
    text = "\n".join(lines)
    if too_deep(text):
        raise TraceError(document.file, TOO_DEEP, first_line)
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except json.JSONDecodeError as error:
        reason = f"the JSON is damaged or cut short ({error.msg.removesuffix(' at').removesuffix(' starting')})"
        raise TraceError(document.file, reason, first_line + error.lineno - 1) from None
    except ValueError:
        raise TraceError(document.file, "the JSON holds a number that is too long", first_line) from None
    ends = list(accumulate(len(line) + 1 for line in lines))
    numbers = {path: first_line + bisect_right(ends, offset) for path, _, offset in values(text) if len(path) <= 3}
    return Located(_File(document.file, numbers, set()), (), value), first_line + bisect_right(ends, end - 1)
