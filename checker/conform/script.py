"""Turns observations into stops, in which ids have become reusable registers, so that equal situations look equal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quiesce.checker.conform.clues import Clue, Observation, Price, Regime

Register = tuple[str, int]
"""A space of ids, and a number that is free again after the id's last mention."""


class Lane(NamedTuple):
    """An observation whose interval is open. An explanation that has matched it has `bit` set."""

    bit: int
    clue: Clue
    registers: tuple[tuple[str, Register], ...]
    """By role."""


@dataclass(frozen=True, eq=False)
class Stop:
    """The point at which one observation must have been matched."""

    due: Lane
    others: tuple[Lane, ...]
    """Those that may be matched early, the soonest due first."""
    regime: Regime
    skip: Price | None
    waited: bool
    forget: frozenset[Register]
    lazy: bool
    radius: int | None = None
    """If given, only this many configurations are looked at, the nearest first."""
    excused: bool = False
    """Every configuration that is looked at gets past it."""


class Scripts:
    """Makes equal stops the same object, across parts and runs."""

    def __init__(self) -> None:
        self._stops: dict[object, Stop] = {}
        self._numbers: dict[object, int] = {}

    def stops(self, observations: Sequence[Observation]) -> list[Stop]:
        last = {(space, id_): at for at, observation in enumerate(observations) for _, space, id_ in observation.names}
        ending: dict[int, list[tuple[str, str]]] = defaultdict(list)
        for name, index in last.items():
            ending[index].append(name)
        opening: dict[int, list[int]] = defaultdict(list)
        for index, observation in enumerate(observations):
            if observation.since is not None and observation.since < index:
                opening[observation.since].append(index)
        registers: dict[tuple[str, str], Register] = {}
        in_use: set[Register] = set()
        # Hashing a clue is slow, and a long log repeats the same objects.
        numbers: dict[int, int] = {}
        early: dict[int, tuple[int, int, tuple[tuple[str, Register], ...]]] = {}

        def number(value: object) -> int:
            if (found := numbers.get(id(value))) is None:
                found = numbers[id(value)] = self._numbers.setdefault(value, len(self._numbers))
            return found

        def lane(observation: Observation) -> tuple[int, int, tuple[tuple[str, Register], ...]]:
            roles = []
            for role, space, id_ in observation.names:
                if (register := registers.get((space, id_))) is None:
                    free = 0
                    while (space, free) in in_use:
                        free += 1
                    in_use.add(register := (space, free))
                    registers[space, id_] = register
                roles.append((role, register))
            taken = sum(bit for bit, _, _ in early.values()) if early else 0
            return ~taken & (taken + 1), number(observation.clue), tuple(roles)

        stops = []
        for index, observation in enumerate(observations):
            if index in opening:
                for later in opening[index]:
                    early[later] = lane(observations[later])
                early = dict(sorted(early.items()))
            due = early.pop(index, None) or lane(observation)
            forget: tuple[Register, ...] = ()
            if index in ending:
                forget = tuple(map(registers.pop, ending[index]))
                in_use.difference_update(forget)
            # A snapshot cannot take the steps that were put off before it.
            lazy = observation.regime.lazy and not (
                index + 1 < len(observations) and observations[index + 1].regime.frozen
            )
            key = (
                due,
                tuple(early.values()),
                number(observation.regime),
                observation.skip,
                observation.waited,
                forget,
                lazy,
            )
            if (stop := self._stops.get(key)) is None:
                others = tuple(Lane(bit, observations[at].clue, roles) for at, (bit, _, roles) in early.items())
                own = Lane(due[0], observation.clue, due[2])
                stop = Stop(
                    own, others, observation.regime, observation.skip, observation.waited, frozenset(forget), lazy
                )
                self._stops[key] = stop
            stops.append(stop)
        return stops
