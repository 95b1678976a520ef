"""Where only an extension can hold an entity. A model's own words would file a wedge there under an old cause."""

from functools import cache
from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.language import Value
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.problem import values_of


class Wait(NamedTuple):
    sort: str
    field: ir.Field
    values: tuple[Value, ...]

    def trait(self) -> ir.Predicate:
        """The field, with all other values alike."""
        entity, type_ = ir.Var("entity", ir.RefType(self.sort)), self.field.type
        assert not isinstance(type_, ir.RefType)
        value = ir.Read(entity, self.sort, self.field.name, type_)
        if isinstance(type_, ir.BoolType):
            return ir.Predicate((entity,), value)
        waiting = ir.Among(value, tuple(map(type_.members.index, self.values)))
        return ir.Predicate((entity,), ir.Choose(waiting, value, ir.Const(self.field.default or 0, type_), type_))


@cache
def added_waits(model: ir.Model) -> list[Wait]:
    """An added member of a family, or an added volatile field that is off its default."""
    found, contents = [], contents_of(model.definition)
    for sort in model.sorts.values():
        for field in sort.fields.values():
            every = () if isinstance(field.type, ir.RefType) else values_of(field.type)
            values = tuple(
                value
                for code, value in enumerate(every)
                if code != field.default and (field.until if field.added else contents.is_added(type(value)))
            )
            found += [Wait(sort.name, field, values)] if values else []
    return found
