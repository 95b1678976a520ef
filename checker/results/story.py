"""One behaviour of the model, in the protocol's words. `dataclasses.asdict` makes JSON of any of these."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

NO_FAULT = "no-fault"
"""The name of a scenario with no parts."""


@dataclass(frozen=True)
class Reason:
    """A guard or a branch of the model that decided something."""

    text: str
    file: str = ""
    line: int = 0
    code: str = ""
    """The model's source around that line."""


@dataclass(frozen=True)
class Arrow:
    """A call and its answer."""

    sender: str
    receiver: str
    """With `sender`, a lane of the story."""
    route: str
    """The short name, such as `acquire`."""
    request: str = ""
    """The route as its callers write it."""
    status: int | None = None
    """None if there is no answer, or the route has no statuses."""
    code: str = ""
    """The error code, or a word on the answer."""
    lost: Literal["", "request", "reply", "late"] = ""
    """What never arrived. A `late` call is still in flight when its caller gives up."""
    refused: bool = False
    part: Literal["", "request", "answer"] = ""
    """A call whose handler takes several steps shows twice: first its request, and later its answer."""
    detail: str = ""
    """What tells this answer from another with the same code."""


@dataclass(frozen=True)
class Change:
    entity: str
    field: str
    before: str
    after: str


@dataclass(frozen=True)
class Fact:
    """Something watched alongside a story, such as who holds a lease."""

    name: str
    value: str
    alarming: bool = False


@dataclass(frozen=True)
class StoryStep:
    """One step of the model."""

    step: str
    lane: str
    text: str
    """A short sentence on what happens."""
    arrows: tuple[Arrow, ...] = ()
    changes: tuple[Change, ...] = ()
    """Only those that a reader cares about."""
    faults: tuple[str, ...] = ()
    crashed: tuple[str, ...] = ()
    """The lanes that die here."""
    reasons: tuple[Reason, ...] = ()
    facts: tuple[Fact, ...] = ()
    """As they stand after it."""
    breaks: tuple[str, ...] = ()
    """The safety properties that it breaks."""
    minor: bool = False
    """Bookkeeping, which a short story leaves out."""
    source: Reason | None = None
    """The step's own function."""


@dataclass(frozen=True)
class WayOut:
    """How a wedge can end. `unknown` means that the search for a way out was cut short."""

    kind: Literal["luck", "person", "restart", "none", "unknown"]
    text: str
    beats: tuple[StoryStep, ...] = ()


@dataclass(frozen=True)
class Scenario:
    """The circumstances of a behaviour: its faults, and what else the model singles out."""

    name: str
    """As a contract's `accepted` list has it after the `@`, such as `cancel+owner-death:in-flight`."""
    faults: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    """Such as `cancel`."""


@lru_cache(maxsize=1 << 14)
def parts_of(scenario: str) -> frozenset[tuple[str, int]]:
    """Each part of a scenario's name, numbered where it repeats, so that sets compare as scenarios do."""
    counts = Counter(part for part in map(str.strip, scenario.split("+")) if part not in ("", NO_FAULT))
    return frozenset((part, number) for part, count in counts.items() for number in range(count))


@dataclass(frozen=True)
class GraphNode:
    id: int
    label: str
    role: Literal["path", "loop", "stuck", "good", "other"]
    """On the way in; in the loop; elsewhere with the goal unmet; with the goal met; or, for safety, off the path."""


@dataclass(frozen=True)
class GraphEdge:
    source: int
    target: int
    label: str
    fault: bool = False
    told: bool = False
    """The story takes it."""


@dataclass(frozen=True)
class Graph:
    """A small part of the state graph."""

    nodes: tuple[GraphNode, ...]
    edges: tuple[GraphEdge, ...]


@dataclass(frozen=True)
class Story:
    lanes: tuple[str, ...]
    """Left to right."""
    beats: tuple[StoryStep, ...]
    loop: int | None = None
    """The beats from this one on repeat for ever. `len(beats)` means that nothing more happens."""
    summary: str = ""
    """One sentence on what goes wrong."""
    guards: tuple[Reason, ...] = ()
    """What keeps it in the loop; or what decided the last step, and the claim that it breaks."""
    way_out: WayOut | None = None
    scenario: Scenario | None = None
    recipe: tuple[str, ...] = ()
    """How to make it happen on the real rig, a sentence each."""
    graph: Graph | None = None
