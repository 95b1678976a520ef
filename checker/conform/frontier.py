"""The explanations of a log so far, and how each came about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from quiesce.checker.conform.machine import Move
from quiesce.checker.conform.observations import Price
from quiesce.checker.conform.positions import Position, Register
from quiesce.checker.plain import Ref
from quiesce.checker.problem import State

Names = frozenset[tuple[Register, Ref]]
SPENT = -1
"""The register of an id that the log will not mention again. Its entity cannot take another."""

FAULT, GHOST, EXTRA = 1 << 16, 1 << 8, 1


def cost_of(price: Price) -> int:
    """A price as one number, which adds and compares the same way."""
    return price.faults * FAULT + price.ghosts * GHOST + price.extras


def price_of(cost: int) -> Price:
    return Price(cost >> 16, cost >> 8 & 255, cost & 255)


class Config(NamedTuple):
    state: State
    names: Names
    matched: int
    """The open observations that were matched before they were due."""
    broken: int


class Held(NamedTuple):
    config: Config
    cost: int
    contracts: int


class Link(NamedTuple):
    """One move of an explanation. The chain ends in the `Config` that it started from."""

    before: Link | Config
    state: State
    move: Move
    bits: int
    assumed: tuple[str, ...]
    cost: int


class Allowance(NamedTuple):
    limit: Price
    deferring: bool


@dataclass(eq=False)
class Frontier:
    held: tuple[Held, ...]
    edges: dict[tuple[Position, Allowance], Edge] = field(default_factory=dict)
    cheapest: Frontier | None = None


class Origin(NamedTuple):
    cost: int
    contracts: int
    trail: Link | Config
    idle: Move | None = None
    """The fair step left untaken at a sample for which the rig waited."""


@dataclass(eq=False)
class Edge:
    """What one position makes of a frontier."""

    source: Frontier
    target: Frontier
    origins: dict[Config, list[Origin]]
    """The cheapest first."""
    withheld: frozenset[str]
    """What a larger allowance would have let in: the names of `Price`'s fields, and `deferring`."""


class Frontiers:
    """Makes equal frontiers the same object, so that what a position does to one is worked out once."""

    def __init__(self) -> None:
        self._known: dict[frozenset[Held], Frontier] = {}
        self.size = 0

    def of(self, held: Iterable[Held]) -> Frontier:
        ordered = tuple(held)
        if (frontier := self._known.get(key := frozenset(ordered))) is None:
            frontier = self._known[key] = Frontier(ordered)
            self.size += len(ordered)
        return frontier

    def rebased(self, frontier: Frontier) -> Frontier:
        """With costs counted from its cheapest."""
        least = min(held.cost for held in frontier.held)
        return self.of(held._replace(cost=held.cost - least) for held in frontier.held) if least else frontier

    def cheapest(self, frontier: Frontier) -> Frontier:
        if frontier.cheapest is None:
            frontier.cheapest = self.of(held for held in self.rebased(frontier).held if not held.cost)
        return frontier.cheapest
