"""A state as read-only objects of the model's own classes. A field is decoded only when it is read."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from quiesce.checker import ir
from quiesce.checker.language import Entity
from quiesce.checker.plain import Ref
from quiesce.checker.problem import Layout, Problem, State, values_of

E = TypeVar("E", bound=Entity)


class Lens:
    """Makes the views of one layout."""

    def __init__(self, problem: Problem) -> None:
        self.model, self.layout = problem.model, problem.layout
        self.classes = {name: self._reader(sort) for name, sort in self.model.sorts.items()}

    def _reader(self, sort: ir.Sort) -> type[Entity]:
        def reading(field: ir.Field) -> property:
            base, type_ = self.layout.base[sort.name, field.name], field.type
            if isinstance(type_, ir.RefType):
                return property(lambda self: self._view.entity(type_.sort, self._view.state[base + self._ref.slot]))
            values = values_of(type_)
            return property(lambda self: values[self._view.state[base + self._ref.slot]])

        fields = {name: reading(field) for name, field in sort.fields.items()}
        return type(sort.name, (sort.python,), fields)

    def without(self, state: State, gone: Iterable[Ref]) -> State:
        """The state with these entities' slots free. A reference to one becomes None, or takes its holder too."""
        result, gone = bytearray(state), list(gone)
        for sort, slot in gone:
            for field in (Layout.USED, *self.model.sorts[sort].fields):
                result[self.layout.base[sort, field] + slot] = 0
            for owner, field in _references(self.model, sort):
                base = self.layout.base[owner, field]
                for other in range(1, self.layout.sizes[owner] + 1):
                    if result[base + other] == slot:
                        result[base + other] = 0
                        gone += [Ref(owner, other)] * _is_needed(self.model.sorts[owner].fields[field])
        return bytes(result)


def _is_needed(field: ir.Field) -> bool:
    return isinstance(field.type, ir.RefType) and not field.type.optional


@cache
def _references(model: ir.Model, sort: str) -> list[tuple[str, str]]:
    fields = ((owner.name, field) for owner in model.sorts.values() for field in owner.fields.values())
    return [(owner, field.name) for owner, field in fields if field.type == ir.RefType(sort)]


class View:
    """One state. `named` holds the entities whose ids the log will mention again."""

    __slots__ = ("_entities", "_lens", "named", "state")

    def __init__(self, lens: Lens, state: State, named: frozenset[Ref] = frozenset()) -> None:
        self._lens, self.state, self.named = lens, state, named
        self._entities: dict[tuple[str, int], Entity] = {}

    def entity(self, sort: str, slot: int) -> Any:
        if not slot:
            return None
        if (found := self._entities.get((sort, slot))) is None:
            found = self._entities[sort, slot] = self._lens.classes[sort]()
            vars(found).update(_view=self, _ref=Ref(sort, slot))
        return found

    def at(self, sort: type[E], slot: int) -> E | None:
        """The entity in a slot, as an emission gives it."""
        found: E | None = self.entity(sort.sort_name, slot)
        return found

    def all(self, sort: type[E]) -> list[E]:
        return [self.entity(sort.sort_name, slot) for slot in self._lens.layout.slots(self.state, sort.sort_name)]

    def is_named(self, entity: Entity) -> bool:
        return ref(entity) in self.named


def ref(entity: Entity) -> Ref:
    found: Ref = vars(entity)["_ref"]
    return found
