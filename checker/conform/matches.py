"""How a move can square with a position: which open observations it matches, what it costs, and whose ids it takes."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.conform.frontier import FAULT, SPENT, Names, cost_of
from quiesce.checker.conform.machine import Machine, spends
from quiesce.checker.conform.observations import Emitted, IdBinding, Kind, Observation, Settles, Taken, Visibility
from quiesce.checker.conform.positions import Open, Position
from quiesce.checker.conform.view import ref
from quiesce.checker.plain import Ref


class Match(NamedTuple):
    """One way for a kind of move to square with a position, before its entities are compared."""

    bits: int
    pairs: tuple[tuple[Open, int], ...]
    """Each open observation, with the number of the emission that it stands for."""
    assumed: tuple[str, ...]
    cost: int


def named(names: Names) -> frozenset[Ref]:
    return frozenset(entity for (_, number), entity in names if number != SPENT)


def bind(names: Names, opened: Open, binding: IdBinding | None) -> Names | None:
    """The names with an observation's ids bound, or None if they are other entities' ids."""
    if binding is None:
        return None
    for role, register in opened.registers:
        if role in binding:
            if (entity := binding[role]) is None:
                return None
            pair = (register, ref(entity))
            if pair not in names:
                if any(r == register or (r[0] == register[0] and e == pair[1]) for r, e in names):
                    return None
                names |= {pair}
    return names


def matches_of(position: Position, kind: Kind) -> list[Match]:
    visibility = position.visibility
    opened = () if isinstance(position.due.observation, Settles) else (position.due, *position.others)
    options: list[list[tuple[Open, int] | None]] = []
    for number, emission in enumerate(kind.emissions):
        fitting = [
            (each, number)
            for each in opened
            if isinstance(each.observation, Emitted) and each.observation.fits(emission)
        ]
        options.append([*fitting, None] if visibility.hides(emission) else [*fitting])
    by_class: dict[type, list[tuple[Open, int] | None]] = {}
    for each in opened:
        if isinstance(each.observation, Taken) and each.observation.fits(kind):
            by_class.setdefault(type(each.observation), [None]).append((each, 0))
    matches = []
    for chosen in product(*options, *by_class.values()):
        pairs = tuple(pair for pair in chosen if pair)
        observations = [each.observation for each, _ in pairs]
        if len({each.bit for each, _ in pairs}) < len(pairs):
            continue
        if not visibility.permits(kind) and not any(isinstance(observation, Taken) for observation in observations):
            continue
        counts = {
            fault: visibility.assumes(fault) for fault in kind.faults if not any(c.shows(fault) for c in observations)
        }
        if None not in counts.values():
            cost = FAULT * sum(filter(None, counts.values())) + cost_of(visibility.surcharge(kind))
            assumed = tuple(fault for fault, count in counts.items() if count)
            matches.append(Match(sum(each.bit for each, _ in pairs), pairs, assumed, cost))
    return matches


def faulty_steps(machine: Machine, position: Position) -> tuple[tuple[int, ...], ...]:
    """The steps that can spend a fault which costs nothing here; and those too whose faults may be assumed."""
    shown = frozenset().union(*(_shown(machine.model, each.observation) for each in (position.due, *position.others)))
    return _spending(machine.model, position.visibility, shown)


@lru_cache(maxsize=4096)
def _shown(model: ir.Model, observation: Observation) -> frozenset[str]:
    return frozenset(filter(observation.shows, model.faults))


@lru_cache(maxsize=1024)
def _spending(model: ir.Model, visibility: Visibility, shown: frozenset[str]) -> tuple[tuple[int, ...], ...]:
    free = shown | {fault for fault in model.faults if visibility.assumes(fault) == 0}
    assumable = free | {fault for fault in model.faults if visibility.assumes(fault) is not None}
    return tuple(tuple(n for n, spent in enumerate(spends(model)) if spent & some) for some in (free, assumable))
