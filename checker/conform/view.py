"""A state as objects of the model's own classes. A field is decoded only when it is read."""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any, TypeVar

from quiesce.checker import ir
from quiesce.checker.language import Entity, Value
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

    def shape(self, state: State, marks: Iterable[tuple[object, Ref]]) -> object:
        """Equal only for marked states that differ in nothing but their entities' slots; and for most that do."""
        numbers: dict[str, dict[int, int]] = {}
        for sort, (plain, _) in self._columns.items():
            rows = sorted(([state[base + slot] for base in plain], slot) for slot in self.layout.slots(state, sort))
            numbers[sort] = {slot: number for number, (_, slot) in enumerate(rows, 1)}
        cells: list[int] = []
        for sort, (plain, references) in self._columns.items():
            cells.append(len(numbers[sort]))
            for slot in numbers[sort]:
                cells += [state[base + slot] for base in plain]
                cells += [numbers[other].get(state[base + slot], 0) for base, other in references]
        return bytes(cells), frozenset((mark, sort, numbers[sort].get(slot)) for mark, (sort, slot) in marks)

    @cached_property
    def _columns(self) -> dict[str, tuple[list[int], list[tuple[int, str]]]]:
        """For each sort, where its plain fields lie, and where its references do."""
        columns = {}
        for name, sort in self.model.sorts.items():
            fields = [(self.layout.base[name, field.name], field.type) for field in sort.fields.values()]
            plain = [base for base, type_ in fields if not isinstance(type_, ir.RefType)]
            columns[name] = plain, [(base, type_.sort) for base, type_ in fields if isinstance(type_, ir.RefType)]
        return columns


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


class Editor(View):
    """Adds entities to a state. They take the last slots, so that a step's own get the same ones as without them."""

    __slots__ = ("added",)

    def __init__(self, lens: Lens, state: State) -> None:
        super().__init__(lens, state)
        self.added: list[Ref] = []

    def new(self, sort: type[E], **fields: Entity | Value) -> E:
        """Raises ValueError if no slot is free."""
        layout, name = self._lens.layout, sort.sort_name
        slot = max({*range(1, layout.sizes[name] + 1)}.difference(layout.slots(self.state, name)))
        self.added.append(Ref(name, slot))
        for field in self._lens.model.sorts[name].fields.values():
            self._write(self.added[-1], field.name, field.default or 0)
        self._write(self.added[-1], Layout.USED, 1)
        entity: E = self.entity(name, slot)
        self.set(entity, **fields)
        return entity

    def set(self, entity: Entity, **fields: Entity | Value) -> None:
        for name, value in fields.items():
            type_ = self._lens.model.sorts[ref(entity).sort].fields[name].type
            code = ref(value).slot if isinstance(type_, ir.RefType) else values_of(type_).index(value)  # type: ignore[arg-type]
            self._write(ref(entity), name, code)

    def _write(self, entity: Ref, field: str, code: int) -> None:
        at = self._lens.layout.base[entity.sort, field] + entity.slot
        self.state = self.state[:at] + bytes([code]) + self.state[at + 1 :]


def ref(entity: Entity) -> Ref:
    found: Ref = vars(entity)["_ref"]
    return found
