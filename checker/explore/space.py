"""An explored state space: the one interface that both engines provide, and that verdicts and stories are built on.

Nodes are numbered breadth-first, so node 0 is the initial state and a lower node is never deeper than a higher one.
An engine does what must touch every state. Whatever touches only a few is written once, on top of this.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, Self, TypeVar

from quiesce.checker import ir
from quiesce.checker.analysis.reduction import Reduction
from quiesce.checker.explore.renaming import Renaming
from quiesce.checker.problem import Problem, State

Stop = Literal["", "max-states", "max-memory", "interrupted"]
Tags = tuple[str, ...]
"""What a transition adds to a scenario, sorted: the faults that it spends, and its step's mark if it has one."""


class Action(NamedTuple):
    step: int
    """Its position in `model.steps`."""
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class Request:
    """What an engine is asked for. Ctrl-C and the limits end the search, and `Space.stopped` says so."""

    max_states: int = 50_000_000
    max_memory: int = 4_000_000_000
    """In bytes."""
    graph: bool = True
    """Keep the transitions. Without them, only the members of `Space` above `edges` work."""
    symmetry: bool = False
    """Merge states that differ only in the naming of entities. With `graph`, only as the reduction allows."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """The tag of each step, by name, that tells scenarios apart without being a fault."""
    progress: Callable[[int, int], None] = lambda states, transitions: None
    """Called several times a second."""
    reduction: Reduction | None = None
    watched: tuple[tuple[str, str], ...] = ()
    """The sorts and fields about which `Space.changes` will be asked."""


class Component(NamedTuple):
    """Nodes that lie on cycles without faults with one another."""

    nodes: list[int]
    steps: list[tuple[int, int]]
    """Each node and step that leads to one of them, in order. A step that need not happen must change something."""


class Nodes(Protocol):
    """A set of nodes, in no order. `frozenset[int]` is one."""

    def __and__(self, other: Self, /) -> Self: ...
    def __or__(self, other: Self, /) -> Self: ...
    def __contains__(self, node: object, /) -> bool: ...
    def __iter__(self) -> Iterator[int]: ...
    def __len__(self) -> int: ...


N = TypeVar("N", bound=Nodes)


def union(sets: Sequence[N]) -> N:
    """Of one or more."""
    return sets[0] if len(sets) == 1 else union(sets[: len(sets) // 2]) | union(sets[len(sets) // 2 :])


class Space(Protocol[N]):
    """Expressions are closed: an entity is a `Const` slot. They may still hold settings.

    After a stop, a node that was not expanded has no edges, breaks nothing and is never trapped.
    A transition that ran out of slots, and spends no fault, enables its fairness class but is never taken.

    Under a reduction, a node's state has its dead fields reset, and an edge may lead to a state that has spent fewer
    faults than its target. Then a walk is a behaviour only if the reduction affords its faults. After a whole search,
    no edge leads to a dominated node, and none is trapped. Under symmetry, an edge may lead to its target with the
    entities renamed, but never on a cycle without faults.
    """

    problem: Problem
    engine: str
    transitions: int
    """Every (state, step, arguments) that has a target, self-loops included."""
    stopped: Stop
    symmetry: bool
    """Whether entities were sorted by all their fields."""
    reduction: Reduction | None
    overflow: int | None
    """A node with a transition that ran out of slots."""
    taken: frozenset[int]
    """The steps that have a transition."""
    triggered: int
    """The union of the transitions' masks."""

    @property
    def states(self) -> int: ...

    def state(self, node: int) -> State: ...

    def path(self, node: int) -> list[Action]:
        """A shortest path from the initial state. Under symmetry, it ends in some renaming of the node's state."""

    def naming(self, node: int) -> Renaming:
        """That renaming."""

    def renamed(self, state: State) -> tuple[State, Renaming]:
        """A state as symmetry would store it."""

    def breaking(self, property: str) -> dict[tuple[int, Tags], N]:
        """The nodes with a transition that breaks a safety property, by that transition's step and tags.

        Without `graph`, the cheapest of each is enough, and the tags may be left empty.
        """

    def cheapest(self, nodes: N) -> int:
        """The lowest of the nodes that have spent the fewest faults (the sum of a state's budget bytes)."""

    def edges(self, node: int) -> Sequence[tuple[int, Tags]]:
        """The targets of a node's transitions. Repeats and untagged self-loops may be left out."""

    def nodes(self, members: Sequence[int]) -> N: ...

    def where(self, condition: ir.Expr) -> N: ...

    def trapped(self, pending: N) -> N:
        """The nodes that a fair behaviour can visit for ever without leaving `pending`, if only by standing still."""

    def components(self, trapped: N) -> list[Component]:
        """Of what `trapped` gave."""

    def partition(self, nodes: N, keys: Sequence[ir.Expr]) -> list[N]:
        """The nodes, grouped by the values of the expressions."""

    def closure(self, nodes: N) -> N:
        """The nodes, and all that they reach by untagged transitions."""

    def crossings(self, nodes: N) -> dict[Tags, N]:
        """The targets of the nodes' tagged transitions."""

    def steps(self, nodes: N) -> set[int]:
        """Those that lead from one of the nodes to another node, with no fault."""

    def smallest(self, groups: Sequence[N]) -> list[set[Tags]]:
        """For each group, scenarios that reach it, among them all the smallest. Raises MemoryError past the limit.

        With a node, a group must hold every node that differs from it only in having spent fewer faults.
        """

    def changes(self, sort: str, field: str) -> set[tuple[int | None, int, int]]:
        """Each (before, after, step) with which a transition changes a field. Before a creation, it is None."""
