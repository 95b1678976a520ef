"""Lays out text for a terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from typing import NamedTuple

from quiesce.checker.results.check import Assumed, Tally

WIDTH = 120
STYLES = {"bold": "1", "dim": "2", "bad": "31", "good": "32", "unsure": "33"}
OUTCOME_STYLES = {"good": "good", "violated": "bad", "inconclusive": "unsure"}


class Line(NamedTuple):
    text: str = ""
    style: str = ""
    hang: int | None = None
    """How far its further lines are indented. None keeps it on one line, as a command or a table row must be."""


def printable(text: str) -> str:
    """A control character from a file must not reach the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def paragraph(text: str, indent: int = 0, style: str = "", label: str = "") -> Line:
    return Line(" " * indent + label + text, style, indent + len(label))


def table(rows: Sequence[Sequence[str]], indent: int = 2) -> list[str]:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))] if rows else []
    return [" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def spelled(value: str | bool | None) -> str:
    """A rule's value, as `--set` takes it."""
    return "(absent)" if value is None else value if isinstance(value, str) else str(value).lower()


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f", and {len(names) - most} more" if len(names) > most else "")


def tally_text(tally: Tally) -> str:
    advice = " If the baseline was written for the same scopes or runs, write it again." * bool(tally.fixed)
    return f"Against the baseline: {tally.new} new, {tally.known} known, {tally.fixed} fixed.{advice}"


def assumed_lines(assumed: Iterable[Assumed]) -> list[Line]:
    return [paragraph(each.text, 2, label=f"{each.name}: ") for each in sorted(set(assumed), key=astuple)]


def render(lines: Iterable[Line], width: int = WIDTH, colour: bool = False) -> Iterator[str]:
    for text, style, hang in lines:
        rows = [printable(text)]
        if hang is not None:
            wrapper = textwrap.TextWrapper(max(width, hang + 30), subsequent_indent=" " * hang)
            wrapper.break_long_words = wrapper.break_on_hyphens = False
            rows = wrapper.wrap(rows[0])
        yield from (f"\x1b[{STYLES[style]}m{row}\x1b[0m" if colour and style else row for row in rows)


def width() -> int:
    """Output that goes to a file or a pipe is the same on any machine."""
    return min(shutil.get_terminal_size((WIDTH, 0)).columns, WIDTH) if sys.stdout.isatty() else WIDTH


def show(lines: Iterable[Line]) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print("\n".join(render(lines, width(), colour)))
