"""How a recorded run stands against a contract. Every type here is frozen, and `dataclasses.asdict` makes JSON."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from quiesce.checker.results.story import Reason, Story, StoryStep, WayOut


class Verdict(StrEnum):
    """From best to worst."""

    OK = "ok"
    BLOCKED = "blocked"
    INCONCLUSIVE = "inconclusive"
    VIOLATION = "violation"
    DEVIATION = "deviation"

    @property
    def rank(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Line:
    """A line of a log, counted from 1. Its text comes from the log, so a report must escape it."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Candidate:
    """A step of the model that could have produced a line, and why it did not."""

    step: str
    doc: str
    guard: Reason
    """The guard that failed; or, for a step that can happen, the branch that makes it do something else."""
    instead: str = ""
    """What the step does there, if it can happen."""


@dataclass(frozen=True)
class Deviation:
    """A line that the contract does not allow."""

    line: Line
    observed: str
    allowed: tuple[str, ...]
    """The calls that could have come there, or the state that a sample could have shown."""
    candidates: tuple[Candidate, ...]
    """The nearest miss first."""
    assumed: tuple[str, ...] = ()
    """The faults that it took to get this far."""
    repeats: int = 1
    """How many lines like it were not allowed."""
    workspace: str = ""


@dataclass(frozen=True)
class Breach:
    """A property that the run breaks."""

    property: str
    meaning: str
    line: Line | None
    """Where a safety property was broken; for a wedge, the last line."""
    wedge: Story | None = None
    """For a liveness property: what happens after the log ends, with its `loop`, `guards` and `way_out`."""
    workspace: str = ""
    causes: tuple[str, ...] = ()
    """What a baseline knows it by: one for each way in which the run breaks it."""


@dataclass(frozen=True)
class Doubt:
    """Something that keeps a run from passing, whatever else is true of it."""

    reason: str
    """With what would decide it."""
    lines: tuple[Line, ...] = ()
    """The first few that it is about."""
    count: int = 0
    """How many lines in all."""
    mapping: str = ""
    """For lines that were not read: an entry of a mapping that would take the first."""


@dataclass(frozen=True)
class Entry:
    """One row of a timeline: a step with the lines that show it, a step that was inferred, or a sample."""

    text: str
    beat: StoryStep | None = None
    """None for a sample, and for a line that no step explains."""
    lines: tuple[Line, ...] = ()
    """Empty for an inferred step."""
    at: float | None = None
    """Milliseconds on the run's clock."""
    repeats: int = 1
    """Identical polls are one entry."""
    assumed: tuple[str, ...] = ()
    """The faults of this step that the log does not show."""
    deviates: bool = False


@dataclass(frozen=True)
class Timeline:
    """One of the cheapest explanations of what happened in a Workspace."""

    workspace: str
    verdict: Verdict
    lanes: tuple[str, ...]
    entries: tuple[Entry, ...]
    omitted: int = 0
    """How many earlier entries a long log leaves out."""
    scenario: str = ""
    """As `Scenario.name` has it: what `accepted` and `quiesce gaps` compare."""


@dataclass(frozen=True)
class Storm:
    """A failure that repeats."""

    what: str
    count: int
    first: Line
    last: Line
    code: str = ""
    """The error code, where the lines show one."""


@dataclass(frozen=True)
class RunResult:
    files: tuple[str, ...]
    verdict: Verdict
    summary: str
    """One sentence on why."""
    events: int
    breaks: tuple[str, ...] = ()
    contracts: tuple[str, ...] = ()
    """Those that explain the run most cheaply, such as `landed` or `landed with RULE=VALUE`; none for a deviation."""
    assumed: tuple[str, ...] = ()
    """The faults, then the descendants and Turns, that the log does not show and the explanation needs."""
    contract: str = ""
    """The contract that the details below were worked out under."""
    pinned: bool = False
    breaches: tuple[Breach, ...] = ()
    deviations: tuple[Deviation, ...] = ()
    explained_by: tuple[str, ...] = ()
    """For a deviation: each RULE=VALUE that alone would make the run conform."""
    way_out: WayOut | None = None
    """For `blocked`: what can still free the lease."""
    timelines: tuple[Timeline, ...] = ()
    storms: tuple[Storm, ...] = ()
    steps: tuple[str, ...] = ()
    """The steps of the model that the explanation takes."""
    exercised: tuple[str, ...] = ()
    """The properties whose triggers the explanation reaches."""
    unknown_routes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    unused_lines: int = 0
    formats: tuple[str, ...] = ()
    display: tuple[tuple[str, str], ...] = ()
    """Labels that the log gives itself. They never reach the verdict."""
    doubts: tuple[Doubt, ...] = ()
    """With any, a run that would be ok or blocked is inconclusive, and a violation cannot be excused."""
    fits_instead: tuple[str, ...] = ()
    """For a deviation where no contract was named: the other shipped contracts that explain the run."""
    inferred: tuple[str, ...] = ()
    """The faults in its scenarios that the log implies, without showing their kind or moment."""


def tallied(names: Iterable[str]) -> str:
    """What a run assumes, with a count where it repeats."""
    return ", ".join(name + f" (x{times})" * (times > 1) for name, times in Counter(names).items())
