"""Mappings: patterns that turn the text of a line into events, or mark it as noise."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files
from math import prod
from time import process_time
from typing import Any, NamedTuple

import regex

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Event, Source
from quiesce.traces.mapped_events import BUILDERS
from quiesce.traces.signs import PROTOCOL

MAX_MATCHED = 10_000
"""The characters of a line that patterns see. The rest counts as not read."""
MAX_UNROLLED = 100_000
SPARE_SECONDS, SECONDS_A_LINE = 2.0, 0.002
"""A pattern may take the second for each line on average, and run ahead of that by the first."""
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NULLS = ("-", "<none>", "NULL", "null")
_SEPARATORS = ' \t;|,"[]'
_LABEL = re.compile(r"(?:\[[^\]]{1,200}\] ?)?(?:[^;|]{1,300}:|(?:t\+\d+s ?)?(?:ws-\w+|[A-Z]\d?)?)")
"""What may stand before a match: a tag, then free text up to a colon or the name of a Session or a Workspace."""
_Span = tuple[int, int]


@dataclass
class Entry:
    match: regex.Pattern[str]
    file: str
    line: int
    after: regex.Pattern[str] | None = None
    type: str = ""
    """A key of `BUILDERS`; none for noise."""
    name: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    records: Sequence[str] = ()
    """The channels of which its file says that the log has every call."""
    spare: float = SPARE_SECONDS

    @cached_property
    def placeholders(self) -> frozenset[str]:
        """The groups that its name and its facts use."""
        return frozenset(PLACEHOLDER.findall(" ".join([self.name, *self.facts.values()])))


class Found(NamedTuple):
    label: str
    """The text before it on its line."""
    event: Event
    records: Sequence[str]


def entries_of(table: dict[str, Any], file: str, text: str) -> list[Entry]:
    """Of a table that has the right shape. Raises TraceError for a pattern that does not compile."""
    entries, lines = [], text.splitlines()
    for given in (*table.get("read", ()), *({"match": pattern} for pattern in table.get("noise", ()))):
        start = given["match"].partition("\\")[0].partition("\n")[0]  # In double quotes, the rest is escaped.
        needles = (f"'{given['match']}'", f'"{start}', start)
        holding = (at for needle in needles for at, line in enumerate(lines, 1) if needle in line)
        line, type_ = next(holding, 1), next((key for key in BUILDERS if key in given), "")
        try:
            match, after = (_compiled(given[key]) if key in given else None for key in ("match", "after"))
        except (regex.error, RecursionError, MemoryError, OverflowError, ValueError) as error:
            raise TraceError(file, f"this pattern is not valid: {error}", line) from None
        assert match
        name, facts = given.get(type_, ""), given.get("facts", {})
        entries.append(Entry(match, file, line, after, type_, name, facts, table.get("records", ())))
    return entries


def _compiled(pattern: str) -> regex.Pattern[str]:
    """The library unrolls counted repeats, with no time limit, and those of groups may multiply."""
    counts = [(bool(group), int(count)) for group, count in re.findall(r"(\))?\{(\d+)", pattern)]
    widest = max((count for of_group, count in counts if not of_group), default=1)
    if max(widest, 1) * prod(max(count, 1) for of_group, count in counts if of_group) > MAX_UNROLLED:
        raise ValueError(f"its counted repeats multiply to more than the limit of {MAX_UNROLLED:,}")
    return regex.compile(pattern)


@cache
def shipped() -> list[Entry]:
    text = files("quiesce.traces").joinpath("mappings/rigs.toml").read_text(encoding="utf-8")
    return entries_of(tomllib.loads(text), "rigs.toml", text)


def apply(entries: Sequence[Entry], source: Source, text: str) -> tuple[list[Found], bool, str]:
    """The events in a line's text, from left to right and untimed; whether anything matched; and what is left.

    An entry gives nothing for text that an earlier one has matched, unless both match exactly the same.
    """
    found, taken, read = list[tuple[int, Found]](), list[_Span](), list[_Span]()
    for entry in entries:
        own = []
        for match, context in _matches(entry, source, text[:MAX_MATCHED]):
            start, end = span = match.span()
            if entry.type and any(other != span and other[0] < end and start < other[1] for other in taken):
                continue
            if event := entry.type and _event(entry, source, match, context):
                found.append((start, Found(text[max(0, start - 300) : start], event, entry.records)))
            if event or not entry.type:
                own.append(span)
                read += [context.span()] if context else []
        taken += own
    rest = " ".join(_rest(text, sorted(taken + read)))
    return [each for _, each in sorted(found, key=lambda pair: pair[0])], bool(taken), rest


def _matches(entry: Entry, source: Source, text: str) -> Iterator[tuple[regex.Match[str], regex.Match[str] | None]]:
    """Each with the nearest match of `after` before it."""
    began, limit = process_time(), max(entry.spare, 0)
    try:
        contexts = list(entry.after.finditer(text, timeout=limit)) if entry.after else []
        begin = contexts[0].end() if contexts else 0
        matches = list(entry.match.finditer(text, begin, timeout=limit)) if contexts or not entry.after else []
    except TimeoutError:
        reason = f"the pattern at {entry.file}:{entry.line} is too slow on this line. Anchor it, or bound its repeats"
        raise TraceError(source.file, reason, source.line) from None
    entry.spare = min(SPARE_SECONDS, entry.spare + SECONDS_A_LINE + began - process_time())
    for match in matches:
        if match.end() > match.start():
            yield match, next((each for each in reversed(contexts) if each.end() <= match.start()), None)


def _event(entry: Entry, source: Source, match: regex.Match[str], context: regex.Match[str] | None) -> Event | None:
    captured = (context.capturesdict() if context else {}) | match.capturesdict()
    groups = {name: ",".join(texts) for name, texts in captured.items() if texts}
    templates = {"": entry.name, **entry.facts}
    filled = {key: PLACEHOLDER.sub(lambda name: groups.get(name[1], ""), text) for key, text in templates.items()}
    facts = {name: "" if text in _NULLS else text for name, text in groups.items() if name not in entry.placeholders}
    try:
        name = filled.pop("")
        return BUILDERS[entry.type](source, name, facts | {key: text for key, text in filled.items() if text})
    except ValueError as error:
        raise TraceError(source.file, f"{error}; see {entry.file}:{entry.line}", source.line) from None


def _rest(text: str, spans: Sequence[_Span]) -> Iterator[str]:
    reached = 0
    for start, end in spans:
        gap = text[reached:start].lstrip(" \t;|,").rstrip(' \t;|,"')
        if gap.strip(_SEPARATORS) and (not _LABEL.fullmatch(gap.removesuffix(" [")) or PROTOCOL.search(gap)):
            yield gap
        reached = max(reached, end)
    yield text[reached:].strip(_SEPARATORS)
