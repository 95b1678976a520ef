"""The rows of one entity, as values to show and as conditions on a state."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import Any

from quiesce.checker import ir
from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.folding import and_, not_, or_, put
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.plain import Ref, World
from quiesce.checker.problem import Problem, State
from quiesce.checker.questions.kinds import is_used

NONE = "none"
"""The value of a field that has no row."""
AND = "+"
"""Joins the values of a field that has several rows."""


class RowReader:
    """A field is a predicate of an entity and a value. It may be true of several values, or of none."""

    def __init__(self, catalog: Catalog) -> None:
        self.words: Any = catalog.needed_part("questions")
        self.sort: str = self.words.SUBJECT.sort_name
        self._lifted = {name: lift_predicate(catalog.model, function) for name, function in self.words.ROWS.items()}

    def _values(self, field: str) -> tuple[Enum, ...]:
        type_ = self._lifted[field].parameters[1].type
        assert isinstance(type_, ir.EnumType)
        return type_.members

    def parse(self, assignments: Sequence[str]) -> dict[str, str]:
        """From FIELD=VALUE, in any case."""
        given: dict[str, str] = {}
        for assignment in assignments:
            name, equals, value = (part.strip() for part in assignment.partition("="))
            if (field := name.lower().replace("_", "-")) not in self._lifted:
                raise unknown("field", name, self._lifted, "--given")
            spellings = {str(each.value).lower(): str(each.value) for each in self._values(field)} | {NONE: NONE}
            if not equals:
                raise QuiesceError(f"--given: write {field}=VALUE, with one of {', '.join(spellings.values())}")
            if value.lower() not in spellings:
                near = value.upper() if any(map(str.isupper, spellings.values())) else value.lower()
                raise unknown(f"value of {field}", near, spellings.values(), "--given")
            if given.setdefault(field, spellings[value.lower()]) != spellings[value.lower()]:
                raise QuiesceError(f"--given: {field} is given twice, with different values")
        return given

    def members(self, given: Mapping[str, str]) -> dict[str, Enum | None]:
        return {f: next((each for each in self._values(f) if each.value == value), None) for f, value in given.items()}

    def read(self, problem: Problem, state: State, slot: int) -> dict[str, str]:
        world = World(problem, state)
        with world.entered():
            entity = world.entities[Ref(self.sort, slot)]
            return {
                field: AND.join(str(each.value) for each in self._values(field) if has(entity, each)) or NONE
                for field, has in self.words.ROWS.items()
            }

    def _tests(self, field: str, slot: int) -> Iterator[tuple[str, ir.Expr]]:
        (entity, value), body = self._lifted[field].parameters, self._lifted[field].body
        for code, member in enumerate(self._values(field)):
            known = {entity.name: ir.Const(slot, entity.type), value.name: ir.Const(code, value.type)}
            yield str(member.value), and_(self.exists(slot), put(body, known))

    def exists(self, slot: int) -> ir.Expr:
        return is_used(self.sort, slot)

    def keys(self, slot: int) -> list[ir.Expr]:
        """Two states have the same rows if they agree on these."""
        return [test for field in self._lifted for _, test in self._tests(field, slot)]

    def condition(self, given: Mapping[str, str], slot: int) -> ir.Expr:
        tests = ((dict(self._tests(field, slot)), value) for field, value in given.items())
        return and_(self.exists(slot), *(each.get(value, not_(or_(*each.values()))) for each, value in tests))

    def slots(self, problem: Problem) -> range:
        return range(1, problem.scope.sizes[self.sort] + 1)


reader_of = cache(RowReader)


def matches(rows: Mapping[str, str], given: Mapping[str, str]) -> bool:
    return all(value in rows[field].split(AND) for field, value in given.items())
