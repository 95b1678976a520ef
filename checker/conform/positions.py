"""Turns a script into positions, in which ids have become reusable registers, so that equal situations look equal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quiesce.checker.conform.observations import Holds, Observation, Placed, Price, Visibility

Register = tuple[str, int]
"""A space of ids, and a number that is free again after the id's last mention."""
_Roles = tuple[tuple[str, Register], ...]


class Open(NamedTuple):
    """An observation whose interval is open. An explanation that has matched it has `bit` set."""

    bit: int
    observation: Observation
    registers: _Roles


@dataclass(frozen=True, eq=False)
class Position:
    """The point at which one observation must have been matched."""

    due: Open
    others: tuple[Open, ...]
    """Those that may be matched early, the soonest due first."""
    visibility: Visibility
    skip: Price | None
    otherwise: Holds | None
    waited: bool
    forget: frozenset[Register]
    deferring: bool
    radius: int | None = None
    """If given, only this many configurations are looked at, the nearest first."""
    excused: bool = False
    """Every configuration that is looked at gets past it."""


class Positions:
    """Makes equal positions the same object, across parts and runs."""

    def __init__(self) -> None:
        self._known: dict[object, Position] = {}
        self._numbers: dict[object, int] = {}

    def of(self, script: Sequence[Placed]) -> list[Position]:
        ending, opening = defaultdict(list), defaultdict(list)
        for name, index in {name: at for at, placed in enumerate(script) for name in placed.names}.items():
            ending[index].append(name)
        for index, placed in enumerate(script):
            if placed.since is not None and placed.since < index:
                opening[placed.since].append(index)
        roles: dict[tuple[str, str, str], tuple[str, Register]] = {}
        in_use: set[Register] = set()
        early: dict[int, tuple[int, int, _Roles]] = {}
        numbers: dict[int, int] = {}

        def number(value: object) -> int:
            """Hashing an observation is slow, and a long log repeats the same objects."""
            if (found := numbers.get(id(value))) is None:
                found = numbers[id(value)] = self._numbers.setdefault(value, len(self._numbers))
            return found

        def allot(name: tuple[str, str, str]) -> tuple[str, Register]:
            free = next(free for free in range(len(in_use) + 1) if (name[1], free) not in in_use)
            in_use.add((name[1], free))
            return roles.setdefault(name, (name[0], (name[1], free)))

        def opened(placed: Placed) -> tuple[int, int, _Roles]:
            taken = sum(bit for bit, _, _ in early.values()) if early else 0
            own = tuple([roles.get(name) or allot(name) for name in placed.names])
            return ~taken & (taken + 1), number(placed.observation), own

        positions = []
        for index, placed in enumerate(script):
            if index in opening:
                for later in opening[index]:
                    early[later] = opened(script[later])
                early = dict(sorted(early.items()))
            due, visibility = early.pop(index, None) or opened(placed), placed.visibility
            forget = frozenset([roles.pop(name)[1] for name in ending.get(index, ())])
            in_use -= forget
            # A snapshot cannot take the steps that were put off before it.
            deferring = visibility.deferring and not (index + 1 < len(script) and script[index + 1].visibility.frozen)
            rest = (placed.skip, placed.otherwise, placed.waited, forget, deferring)
            if (position := self._known.get(key := (due, tuple(early.values()), number(visibility), rest))) is None:
                others = tuple(Open(bit, script[at].observation, own) for at, (bit, _, own) in early.items())
                position = Position(Open(due[0], placed.observation, due[2]), others, visibility, *rest)
                self._known[key] = position
            positions.append(position)
        return positions
