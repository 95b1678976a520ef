"""Lays out a story or a run as a sequence diagram. The style sheet does the drawing, so text wraps at any width."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from quiesce.checker.results.conform import Entry
from quiesce.checker.results.story import Fact, Story, StoryStep

RAILS = 4
"""How many of the watched facts are drawn beside the lanes."""
NOTHING = {"", "none", "free", "nobody", "no", "0"}
"""A fact with one of these values is drawn faint."""


@dataclass(frozen=True)
class Rail:
    """One fact, beside one row."""

    name: str
    value: str
    tone: Literal["on", "off", "alarm"]
    new: bool


@dataclass(frozen=True)
class Row:
    entry: Entry
    number: int | None
    """None for bookkeeping, which is hidden at first. The others count as they do in the terminal."""
    rails: tuple[Rail, ...]
    dead: range
    """The lanes whose lines have ended."""
    mark: str = ""
    """What goes wrong here."""


@dataclass(frozen=True)
class Diagram:
    lanes: Mapping[str, int]
    facts: tuple[str, ...]
    rows: tuple[Row, ...]
    loop: int | None = None
    logged: bool = False
    files: int = 0
    """How many files its lines come from."""

    @property
    def numbered(self) -> tuple[Row, ...]:
        return tuple(row for row in self.rows if row.number)


def of_story(story: Story) -> Diagram:
    entries = [Entry(step.text, step) for step in story.beats]
    looping = range(len(entries) if story.loop is None else story.loop, len(entries))
    kept = looping if all(story.beats[at].minor for at in looping) else ()
    return lay_out(story.lanes, entries, dict.fromkeys(kept, ""), story.loop)


def of_steps(steps: Sequence[StoryStep], lanes: Sequence[str] = ()) -> Diagram:
    used = {lane for step in steps for lane in _lanes(step)}
    return of_story(Story(tuple(lane for lane in lanes if lane in used), tuple(steps)))


def lay_out(
    lanes: Sequence[str],
    entries: Sequence[Entry],
    marks: Mapping[int, str],
    loop: int | None = None,
    logged: bool = False,
) -> Diagram:
    """A marked entry is never hidden, nor is one that a log shows or that rests on an assumed fault."""
    steps = [entry.beat for entry in entries if entry.beat]
    order = dict.fromkeys([*lanes, *(lane for step in steps for lane in _lanes(step))])
    watched, rows, number = _watched(steps), [], 0
    facts: dict[str, Fact] = {}
    drawn: dict[str, Fact] = {}
    dead: set[str] = set()
    for at, entry in enumerate(entries):
        facts = {fact.name: fact for fact in entry.beat.facts} if entry.beat else facts
        dead -= set(_lanes(entry.beat) if entry.beat else ())
        hidden = bool(entry.beat and entry.beat.minor and not (entry.lines or entry.assumed or at in marks))
        now = {name: facts.get(name, Fact(name, "")) for name in watched}
        rails = tuple(Rail(name, fact.value, _tone(fact), fact != drawn.get(name)) for name, fact in now.items())
        if not hidden:
            number, drawn = number + 1, now
        rows.append(Row(entry, None if hidden else number, rails, _neighbours(order, dead), marks.get(at, "")))
        dead |= set(entry.beat.crashed if entry.beat else ())
    files = {line.file for entry in entries for line in entry.lines}
    return Diagram({lane: at for at, lane in enumerate(order)}, watched, tuple(rows), loop, logged, len(files))


def _lanes(step: StoryStep) -> Iterable[str]:
    return step.lane, *step.crashed, *(end for arrow in step.arrows for end in (arrow.sender, arrow.receiver))


def _neighbours(order: Iterable[str], chosen: set[str]) -> range:
    """The places of the first unbroken run of chosen lanes."""
    flags = [lane in chosen for lane in order] + [False]
    return range(start := flags.index(True), flags.index(False, start)) if chosen else range(0)


def _watched(steps: Sequence[StoryStep]) -> tuple[str, ...]:
    """Where there are too many, those that alarm come first, and then those that change."""
    seen: dict[str, set[Fact]] = {}
    for fact in (fact for step in steps for fact in step.facts):
        seen.setdefault(fact.name, set()).add(fact)
    chosen = sorted(seen, key=lambda name: (not any(f.alarming for f in seen[name]), len(seen[name]) == 1))[:RAILS]
    return tuple(name for name in seen if name in chosen)


def _tone(fact: Fact) -> Literal["on", "off", "alarm"]:
    return "alarm" if fact.alarming else "off" if fact.value.lower() in NOTHING else "on"
