"""Fits root causes and one story into a screenful or two, for `check` and `diff`. No sentence is ever cut."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from quiesce.checker.results.check import Failure, RootCause
from quiesce.checker.results.design import Difference
from quiesce.reports.story_text import scenario_text
from quiesce.reports.text import Line, count, paragraph, render

MAX_LINES = 80
LEADING = 3
"""How many root causes are always put into words."""
TRIED = "A fix was tried only on its failures' stories."

Failing = Failure | Difference


class Forms(NamedTuple):
    """One part of a text, at two lengths."""

    short: Sequence[Line]
    long: Sequence[Line]
    optional: bool = False
    """Short of room, it may be left out."""


def fixed(*lines: Line) -> Forms:
    return Forms(lines, lines)


def height(lines: Iterable[Line], width: int) -> int:
    return sum(1 for _ in render(lines, width))


def whole(parts: Iterable[Forms]) -> Iterator[Line]:
    return (line for part in parts for line in part.long)


def fitted(
    above: Sequence[Forms], stories: Iterable[list[Line]], below: Sequence[Forms], by_need: Sequence[Forms], width: int
) -> Iterator[Line]:
    """Around the first story that fits, all parts but the first few `by_need` start short. Those then grow in turn."""
    long = {id(part) for part in by_need[:LEADING] if part.optional}

    def form(part: Forms) -> Sequence[Line]:
        return part.long if id(part) in long else part.short

    above, room = list(above), MAX_LINES - sum(height(form(part), width) for part in (*above, *below))
    story = _one_story(stories, room, width)
    room, optional, dropped = room - height(story, width), [part for part in above if part.optional], 0
    while room < bool(dropped) and optional[1:]:
        last = optional.pop()
        above, room, dropped = (
            [part for part in above if part is not last],
            room + height(form(last), width),
            dropped + 1,
        )
    if dropped:
        above.append(fixed(Line(f"{count(dropped, 'more root cause')} did not fit: add --verbose.", "dim")))
    for part in by_need if not dropped else ():
        if (more := height(part.long, width) - height(form(part), width)) <= room:
            room -= more
            long.add(id(part))
    return (line for part in (*above, fixed(*story), *below) for line in form(part))


def _one_story(stories: Iterable[list[Line]], room: int, width: int) -> list[Line]:
    """If none fits, the shortest."""
    seen = []
    for lines in stories:
        if height(lines, width) <= room:
            return lines
        seen.append(lines)
    return min(seen, key=lambda lines: height(lines, width), default=[])


def fix_text(fix: Sequence[str]) -> str:
    first, *others = fix or ("none found among the rules",)
    return first + (f", with {', '.join(others)} for what comes next" if others else "")


def cause_forms(
    number: int,
    cause: RootCause,
    failures: Mapping[str, Failing],
    promises: Collection[str],
    verbose: bool,
    label: str = "Fix",
) -> Forms:
    first, head = failures[cause.failures[0]], f"{number:>2}. "
    counted, cheapest = count(len(cause.failures), "failure"), scenario_text(first.scenarios[0])
    others = ", ".join(name for name in cause.properties if name in promises and name != first.property)
    brief = f"{cause.fix[0]} and {len(cause.fix) - 1} more" if cause.fix[1:] else fix_text(cause.fix)
    long = [
        paragraph(first.story.summary, 0, "bold", head),
        paragraph(f"{counted}; cheapest: {cheapest} ({first.id}){others and f'; breaks {others}'}", len(head)),
        paragraph(fix_text(cause.fix), len(head), label=f"{label}: "),
    ]
    if verbose:
        long += [paragraph(cause.meaning, len(head) + len(label) + 2, "dim")] * bool(cause.meaning)
        long.append(paragraph(", ".join(cause.properties), len(head), label="Properties: "))
        long += (listed(failures[each], len(head)) for each in cause.failures[1:])
    short = paragraph(f"{counted}; {cheapest} ({first.id}). {label}: {brief}", label=head)
    return Forms(long if verbose else [short], long, optional=not verbose)


def listed(failure: Failing, indent: int) -> Line:
    text = f"{failure.id}, when {scenario_text(failure.scenarios[0])}: {failure.story.summary}"
    return Line(" " * indent + text, "dim", indent + 2)
