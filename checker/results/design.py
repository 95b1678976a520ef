"""What a change of contract does, and which changes would help."""

from dataclasses import dataclass
from itertools import count
from typing import Literal, get_args

from quiesce.checker.results.check import RootCause, Spelling, Verdict
from quiesce.checker.results.story import Scenario, Story

Status = Literal["broken", "fixed", "still-broken", "unknown"]


@dataclass(frozen=True)
class RuleChange:
    name: str
    before: Spelling | None
    after: Spelling | None
    """With `before`, None where that version of the model has no such rule."""
    component: str
    basis: str
    meaning: str


@dataclass(frozen=True)
class Difference:
    """One distinct failure, in those of its scenarios that the change treats alike."""

    id: str
    """Such as `broken/kqzbtr`, with the letters that the failure has in `check`."""
    status: Status
    """`unknown` means that the other contract's search was cut short."""
    property: str
    scope: str
    scenarios: tuple[Scenario, ...]
    """The smallest ones, the story's own first."""
    story: Story
    """Under BASE if it is fixed, and otherwise under the contract that shows it."""
    cause: str = ""
    same_as: str = ""
    """An earlier difference, of another property, that is the same wedge with the same status."""


@dataclass(frozen=True)
class Compared:
    """A property's worst verdict on each side. None means that this version of the model does not have it."""

    name: str
    base: Verdict | None
    head: Verdict | None
    headline: str = ""


@dataclass(frozen=True)
class DiffResult:
    base: str
    head: str
    scopes: tuple[str, ...]
    rules: tuple[RuleChange, ...]
    properties: tuple[Compared, ...]
    differences: tuple[Difference, ...]
    fixed: tuple[str, ...]
    """The properties that BASE violates and HEAD does not."""
    broken: tuple[str, ...]
    """Those that fail under HEAD for a cause, or in a scenario, that BASE lacks."""
    still_broken: tuple[str, ...]
    """Those that fail under both for the same cause."""
    limits: tuple[str, ...]
    """A sentence for each thing that the comparison did not cover."""
    command: str
    outcome: Literal["good", "violated", "inconclusive"]
    root_causes: tuple[RootCause, ...] = ()
    """Each of differences with one status. The fix of what is `fixed` is the change from BASE that does it."""

    def named(self, wanted: str) -> list[Difference]:
        """By an id, a status, a status and a place in its list as in `fixed/2`, or `all`."""
        places = {status: count(1) for status in get_args(Status)}
        return [
            each
            for each in self.differences
            if wanted in (each.id, f"{each.status}/{next(places[each.status])}")
            or (wanted in ("all", each.status) and not each.same_as)
        ]


@dataclass(frozen=True)
class Repair:
    changes: tuple[RuleChange, ...]
    also_fixes: tuple[str, ...]
    still_violated: tuple[str, ...]
    command: str
    """The check that confirms it."""


@dataclass(frozen=True)
class Fallback:
    """A whole contract under which the properties hold, for when no small repair exists."""

    contract: str
    changes: int
    command: str


@dataclass(frozen=True)
class RepairResult:
    contract: str
    scopes: tuple[str, ...]
    properties: tuple[str, ...]
    """Those that must hold."""
    needed: bool
    """False if they already do."""
    max_changes: int
    repairs: tuple[Repair, ...]
    candidates: int
    """How many sets of changes there are."""
    tried: int
    """How many of them no counterexample ruled out from the start."""
    explored: int
    """How many of those needed a search."""
    limits: tuple[str, ...]
    """A sentence for each reason why the list may not be whole."""
    outcome: Literal["good", "violated", "inconclusive"]
    fallback: Fallback | None = None
