"""GitHub's Markdown, in which text from a file stays text."""

import re
from collections.abc import Iterable, Iterator

from quiesce.reports.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]")
_LINKS_ITSELF = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=#)(?=\d)", re.IGNORECASE)


def escaped(text: str) -> str:
    """GitHub links addresses, mentions and issue numbers even when escaped, so a word joiner breaks them."""
    return _MARKUP.sub(r"\\\g<0>", _LINKS_ITSELF.sub("\u2060", printable(text)))


def table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> list[str]:
    body = [f"| {' | '.join(map(escaped, row))} |" for row in rows]
    return [f"| {' | '.join(head)} |", "|---" * len(head) + "|", *body, ""] if body else []


def fenced(lines: Iterable[str]) -> Iterator[str]:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    yield from (f"{fence}text", text, fence, "")
