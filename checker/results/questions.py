"""The answers of `ask` and `why`. Rows are by field, as `--given` names them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from quiesce.checker.results.story import Reason, Story

Rows = Mapping[str, str]


@dataclass(frozen=True)
class Answered:
    """One answer that a route can give."""

    request: str
    status: int | None
    code: str
    detail: str
    why: tuple[Reason, ...]
    scenario: str
    """The cheapest in which it does."""
    in_story: bool = False
    """It does at the end of the story that is told."""


@dataclass(frozen=True)
class Next:
    """A step that can come next, with no further fault."""

    actor: str
    step: str
    text: str
    certain: bool
    """It is taken in the end, if it stays possible."""
    after_story: bool
    """It can come next in the story that is told, and not only in other histories."""


@dataclass(frozen=True)
class Ending:
    """Where things can come to rest with no further fault, or a safety property that breaks on the way."""

    summary: str
    stuck: bool
    breaks: tuple[str, ...]
    rows: Rows
    way_out: str = ""


@dataclass(frozen=True)
class AskResult:
    contract: str
    given: Rows
    after: tuple[str, ...]
    reachable: bool | None
    """None if no history was found, and a search was cut short."""
    scopes: tuple[str, ...]
    """Those that the answer comes from; if it is not reachable, all that were searched."""
    limits: tuple[str, ...]
    """A sentence for each thing that was not covered."""
    story: Story | None = None
    rows: Rows = field(default_factory=dict)
    """At the story's end."""
    earlier: bool = False
    """The faults cannot strike once the rows are as given, so they come before that."""
    answers: Mapping[str, tuple[Answered, ...]] = field(default_factory=dict)
    next: tuple[Next, ...] = ()
    outcomes: tuple[Ending, ...] = ()


@dataclass(frozen=True)
class History:
    """One way to an error code."""

    route: str
    request: str
    status: int | None
    detail: str
    why: tuple[Reason, ...]
    rows: Mapping[str, tuple[str, ...]]
    """Each value that was seen when the request arrives, the story's own first."""
    story: Story
    scope: str
    stuck: bool
    """A wedge can follow its story, with no further fault."""
    repeats: bool
    """The wedge's loop has this answer."""
    breaks: tuple[str, ...]
    remedy: str = ""
    fix: tuple[str, ...] = ()
    failure: str = ""
    """Its id, if `check` lists it."""


@dataclass(frozen=True)
class WhyResult:
    code: str
    contract: str
    scopes: tuple[str, ...]
    limits: tuple[str, ...]
    causes: tuple[History, ...]
    """Those that repeat for ever first, then others that are stuck; within each, the fewest faults first."""
