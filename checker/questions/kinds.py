"""Sorts states by what a function reads of them, so that it need run only once for each kind."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any, TypeVar

from quiesce.checker import ir
from quiesce.checker.explore.space import N, Space
from quiesce.checker.language import Entity
from quiesce.checker.plain import E, Ref, World
from quiesce.checker.problem import Layout, Problem, State

T = TypeVar("T")
Place = tuple[str, int, str]
"""A sort, a slot and a field."""


class WatchedWorld(World):
    """It notes each field that the model's functions read, in order. What the properties read is left out.

    A request may need an entity for which its scope has no slot. It gets one, and then changes no state.
    """

    def __init__(self, problem: Problem, state: State, read: dict[Place, None]) -> None:
        super().__init__(problem, state, budgeted=False)
        self._read, self._start = read, state
        for entity in self.entities.values():
            object.__setattr__(entity, "__class__", _watched(type(entity)))
            vars(entity)["(world)"] = self

    def note_read(self, entity: Entity, field: str) -> None:
        self._read[(*self.refs[entity], field)] = None

    def _note_slots(self, sort: str) -> None:
        self._read.update({(sort, slot + 1, Layout.USED): None for slot in range(self.problem.scope.sizes[sort])})

    def members(self, sort: type[E]) -> list[E]:
        self._note_slots(sort.sort_name)
        return super().members(sort)

    def _free(self, sort: str) -> Ref:
        self._note_slots(sort)
        return next(Ref(sort, slot) for slot in count(1) if Ref(sort, slot) not in self.entities)

    def state(self) -> State:
        fits = all(slot <= self.problem.scope.sizes[sort] for sort, slot in self.entities)
        return super().state() if fits else self._start

    def write(self, entity: Entity, field: str, value: object) -> None:
        read, self._read = self._read, {}
        super().write(entity, field, value)
        self._read = read


@cache
def _watched(sort: type[Entity]) -> type[Entity]:
    def read(entity: Entity, name: str) -> Any:
        fields = object.__getattribute__(entity, "__dict__")
        if name in fields:
            fields["(world)"].note_read(entity, name)
        return object.__getattribute__(entity, name)

    return type(sort.__name__, (sort,), {"__getattribute__": read})


def is_used(sort: str, slot: int) -> ir.Expr:
    some = ir.Var("some__", ir.RefType(sort))
    return ir.Exists(some, sort, ir.Same(some, ir.Const(slot, some.type)))


def key_of(model: ir.Model, place: Place) -> ir.Expr:
    sort, slot, field = place
    if field == Layout.USED:
        return is_used(sort, slot)
    return ir.Read(ir.Const(slot, ir.RefType(sort)), sort, field, model.sorts[sort].fields[field].type)


def kinds(space: Space[N], nodes: N, run: Callable[[State, dict[Place, None]], T]) -> Iterator[tuple[int, N, T]]:
    """Each kind's cheapest node, all its nodes, and what `run` gives for them. It must note all that it reads."""
    waiting = [(nodes, frozenset[Place]())]
    while waiting:
        (nodes, known), read = waiting.pop(), dict[Place, None]()
        result = run(space.state(node := space.cheapest(nodes)), read)
        for place in (place for place in read if place not in known):
            known |= {place}
            for group in space.partition(nodes, [key_of(space.problem.model, place)]) if len(nodes) > 1 else ():
                if node in group:
                    nodes = group
                else:
                    waiting.append((group, known))
        yield node, nodes, result
