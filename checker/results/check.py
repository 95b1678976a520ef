"""What exploration found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from quiesce.checker.results.story import Scenario, Story

Verdict = Literal["holds", "violated", "vacuous", "inconclusive"]
Spelling = str | bool


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """Over several scopes. A property is vacuous only if no scope triggers it."""
    order: tuple[Verdict, ...] = ("vacuous", "holds", "inconclusive", "violated")
    return max(verdicts, key=order.index)


def vacuity(asked: Sequence[str], verdicts: Mapping[str, Mapping[str, str]]) -> str:
    """Why a command's answer says nothing, if that is so, from each property's verdict in each scope."""
    if asked:
        idle = [name for name in asked if all(found[name] == "vacuous" for found in verdicts.values())]
        return f"nothing triggers {', '.join(idle)}" if idle else ""
    empty = [scope for scope, found in verdicts.items() if set(found.values()) <= {"vacuous"}]
    return f"nothing triggers any property in {', '.join(empty) or 'the shipped scopes'}" if empty else ""


@dataclass(frozen=True)
class Tally:
    """Failures against a baseline, each counted once for its property and cause."""

    new: int
    known: int
    fixed: int
    """Those of the baseline that were looked for and not found."""


@dataclass(frozen=True)
class Assumed:
    name: str
    text: str


@dataclass(frozen=True)
class Failure:
    """One distinct way in which a property fails: a wedge, or a step that breaks a safety property."""

    id: str
    """Such as `cancel-settles/kqzbtr`. It comes from the cause, so it is the same in any scope and contract."""
    property: str
    scope: str
    story: Story
    """The shortest, among those with the fewest faults."""
    scenarios: tuple[Scenario, ...] = ()
    """The smallest that reach it, the story's own first."""
    accepted: bool = False
    same_as: str = ""
    """An earlier failure, of another property, that is the same wedge."""
    cause: str = ""
    """What a baseline knows it by."""
    known: bool = False
    """The baseline has it, in every scenario."""

    def is_excused(self) -> bool:
        return self.accepted or self.known


@dataclass(frozen=True)
class RootCause:
    """Failures that the same change of a rule removes; or, with no such rule, that the same guard decides."""

    failures: tuple[str, ...]
    """Their ids, the one with the fewest faults first. A wedge that breaks several properties counts once."""
    properties: tuple[str, ...]
    fix: tuple[str, ...] = ()
    """RULE=VALUE settings under which each of their stories ends well. The first removes the cause, and the others
    what the stories would meet next."""
    meaning: str = ""
    """Of the first rule."""


@dataclass(frozen=True)
class PropertyResult:
    name: str
    kind: Literal["safety", "liveness"]
    meaning: str
    verdict: Verdict
    scope: str
    """The scope that decided the verdict."""
    headline: str = ""
    why: str = ""
    """For an inconclusive verdict, what stopped the search."""
    failures: tuple[Failure, ...] = ()
    """The one with the fewest faults first."""
    accepted: bool = False
    """It is violated, and the contract accepts every scenario in which it is."""
    assumptions: tuple[Assumed, ...] = ()

    def is_excused(self) -> bool:
        return bool(self.failures) and all(map(Failure.is_excused, self.failures))


@dataclass(frozen=True)
class Move:
    before: str
    """Empty where the entity is created."""
    after: str
    steps: tuple[str, ...]


@dataclass(frozen=True)
class Machine:
    """The values that one field took, and the steps that changed it."""

    sort: str
    field: str
    values: tuple[str, ...]
    moves: tuple[Move, ...]


@dataclass(frozen=True)
class Bounds:
    sizes: tuple[tuple[str, int], ...]
    faults: tuple[tuple[tuple[str, ...], int], ...]
    """Each budget: its kinds, and how many in all."""
    options: tuple[tuple[str, Spelling], ...] = ()
    fair: tuple[str, ...] = ()
    """The people who can be relied on."""


@dataclass(frozen=True)
class ScopeResult:
    name: str
    meaning: str
    bounds: Bounds
    engine: str
    states: int
    transitions: int
    seconds: float
    verdicts: tuple[tuple[str, Verdict], ...]
    command: str
    """The command that reproduces it."""
    stopped: str = ""
    """Why the search did not cover the scope, if it did not."""
    symmetry: bool = False
    """The counts are of states that differ by more than the naming of entities."""
    never_taken: tuple[str, ...] = ()
    machines: tuple[Machine, ...] = ()


@dataclass(frozen=True)
class CheckResult:
    contract: str
    meaning: str
    rules: tuple[tuple[str, Spelling], ...]
    changes: tuple[str, ...]
    """The RULE=VALUE settings made on top of the contract."""
    scopes: tuple[ScopeResult, ...]
    properties: tuple[PropertyResult, ...]
    """Each with its worst verdict, and the failures of every scope."""
    command: str
    outcome: Literal["good", "violated", "inconclusive"]
    """It decides both the last line and the exit status."""
    unneeded: tuple[str, ...] = ()
    """Entries of the contract's `accepted` list that matched no failure here."""
    vacuity: str = ""
    """Why the answer says nothing, if that is so."""
    baseline: Tally | None = None
    notes: tuple[str, ...] = ()
    root_causes: tuple[RootCause, ...] = ()
    """Of the failures that are not excused. Those that break a headline property come first."""

    @property
    def failures(self) -> dict[str, Failure]:
        return {failure.id: failure for found in self.properties for failure in found.failures}

    def named(self, wanted: str) -> list[Failure]:
        """By an id, a property, a property and a place in its list as in `cancel-settles/2`, or `all`."""
        return [
            failure
            for found in self.properties
            for place, failure in enumerate(found.failures, 1)
            if wanted in (failure.id, found.name, f"{found.name}/{place}") or (wanted == "all" and not failure.same_as)
        ]

    @property
    def complete(self) -> bool:
        return not any(scope.stopped for scope in self.scopes)


@dataclass(frozen=True)
class RuleInfo:
    name: str
    values: tuple[Spelling, ...]
    component: str
    basis: str
    meaning: str
    switch: str
    assumption: bool
    by_contract: tuple[tuple[str, Spelling], ...]
