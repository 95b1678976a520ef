"""How a move can square with a stop: which open observations it matches, what it costs, and whose ids it takes."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.conform.clues import Cast, Clue, Emitted, Kind, Regime, Settles, Taken
from quiesce.checker.conform.frontier import (
    FAULT,
    SPENT,
    Names,
    cost_of,
)
from quiesce.checker.conform.machine import Machine, spends
from quiesce.checker.conform.script import Lane, Stop
from quiesce.checker.conform.view import ref
from quiesce.checker.plain import Ref


class Way(NamedTuple):
    """One way for a kind of move to square with a stop, before its entities are compared."""

    lanes: int
    matches: tuple[tuple[Lane, int], ...]
    """Each lane, with the position of the emission that it stands for."""
    assumed: tuple[str, ...]
    cost: int


def named(names: Names) -> frozenset[Ref]:
    return frozenset(entity for (_, number), entity in names if number != SPENT)


def bind(names: Names, lane: Lane, cast: Cast | None) -> Names | None:
    """The names with a lane's ids given to the cast, or None if they are other entities' ids."""
    if cast is None:
        return None
    for role, register in lane.registers:
        if role in cast:
            if (entity := cast[role]) is None:
                return None
            pair = (register, ref(entity))
            if pair not in names:
                if any(r == register or (r[0] == register[0] and e == pair[1]) for r, e in names):
                    return None
                names |= {pair}
    return names


def ways_of(stop: Stop, kind: Kind) -> list[Way]:
    regime = stop.regime
    lanes = () if isinstance(stop.due.clue, Settles) else (stop.due, *stop.others)
    options: list[list[tuple[Lane, int] | None]] = []
    for position, emission in enumerate(kind.emissions):
        fitting = [(lane, position) for lane in lanes if isinstance(lane.clue, Emitted) and lane.clue.fits(emission)]
        options.append([*fitting, None] if regime.hides(emission) else [*fitting])
    by_class: dict[type, list[tuple[Lane, int] | None]] = {}
    for lane in lanes:
        if isinstance(lane.clue, Taken) and lane.clue.fits(kind):
            by_class.setdefault(type(lane.clue), [None]).append((lane, 0))
    ways = []
    for chosen in product(*options, *by_class.values()):
        matches = tuple(match for match in chosen if match)
        clues = [lane.clue for lane, _ in matches]
        if len({lane.bit for lane, _ in matches}) < len(matches):
            continue
        if not regime.permits(kind) and not any(isinstance(clue, Taken) for clue in clues):
            continue
        counts = {fault: regime.assumes(fault) for fault in kind.faults if not any(c.shows(fault) for c in clues)}
        if None not in counts.values():
            cost = FAULT * sum(filter(None, counts.values())) + cost_of(regime.surcharge(kind))
            assumed = tuple(fault for fault, count in counts.items() if count)
            ways.append(Way(sum(lane.bit for lane, _ in matches), matches, assumed, cost))
    return ways


def faulty_steps(machine: Machine, stop: Stop) -> tuple[tuple[int, ...], ...]:
    """The steps that can spend a fault which costs nothing here; and those too whose faults may be assumed."""
    shown = frozenset().union(*(_shown(machine.model, lane.clue) for lane in (stop.due, *stop.others)))
    return _spending(machine.model, stop.regime, shown)


@lru_cache(maxsize=4096)
def _shown(model: ir.Model, clue: Clue) -> frozenset[str]:
    return frozenset(filter(clue.shows, model.faults))


@lru_cache(maxsize=1024)
def _spending(model: ir.Model, regime: Regime, shown: frozenset[str]) -> tuple[tuple[int, ...], ...]:
    free = shown | {fault for fault in model.faults if regime.assumes(fault) == 0}
    assumable = free | {fault for fault in model.faults if regime.assumes(fault) is not None}
    return tuple(tuple(n for n, spent in enumerate(spends(model)) if spent & some) for some in (free, assumable))
