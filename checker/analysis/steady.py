"""Finds facts about an entity that no loop can change, by which the entities of a sort may be put in order.

A transition on a loop spends no fault and creates nothing. A fact is steady if such a transition can never make it
false, or if it only tests references that such a transition never stores. Round a loop, the number of entities of
which a fact is true cannot grow, so no fact changes. A state whose entities are in order therefore stays in order, and
each loop keeps its names. That is what fairness needs, and what sorting by all fields would lose.
"""

from collections.abc import Collection, Iterator

from quiesce.checker import ir
from quiesce.checker.analysis.accesses import Accesses
from quiesce.checker.analysis.narrowing import Field, Narrowed
from quiesce.checker.folding import and_, not_

ENTITY = "entity"
"""The variable that the facts are about."""


def steady_facts(narrowed: Narrowed, accesses: Accesses, reset: Collection[Field]) -> dict[str, list[ir.Expr]]:
    """By sort. A fact names slots only of the sorts before its own. The fields that are `reset` are left out."""
    fields = _Fields(narrowed, accesses, reset)
    weights = {sort: sum(len(v) - 1 for f, v in narrowed.values.items() if f[0] == sort) for sort in narrowed.sizes}
    facts: dict[str, list[ir.Expr]] = {}
    # The sort with the most state has the fewest ties, and its references then break the ties of the others.
    for sort in sorted((sort for sort in weights if narrowed.sizes[sort] > 1), key=lambda sort: -weights[sort]):
        entity = ir.Var(ENTITY, ir.RefType(sort))
        facts[sort] = [*fields.links(entity, sort, facts.keys()), *fields.progress(entity, sort)]
    return {sort: some for sort, some in facts.items() if some}


class _Fields:
    def __init__(self, narrowed: Narrowed, accesses: Accesses, reset: Collection[Field]) -> None:
        self._narrowed, cubes = narrowed, accesses.cubes
        usable = [field for field, values in narrowed.values.items() if len(values) > 1 and field not in reset]
        self._types = {field: narrowed.problem.model.sorts[field[0]].fields[field[1]].type for field in usable}
        self._moves: dict[Field, set[tuple[int, int]]] = {field: set() for field in usable}
        for write in (write for writes in accesses.writes.values() for write in writes if write.repeatable):
            if write.field in self._moves:
                olds, news = (cubes.values(write.field, cube) for cube in (write.before, write.values))
                self._moves[write.field].update((old, new) for old in olds for new in news if old != new)
        self._references = {
            field: type_
            for field, type_ in self._types.items()
            if isinstance(type_, ir.RefType) and not self._moves[field]
        }

    def _read(self, entity: ir.Expr, field: Field) -> ir.Read:
        return ir.Read(entity, *field, self._types[field])

    def _slots(self, sort: str) -> Iterator[ir.Const]:
        return (ir.Const(slot, ir.RefType(sort)) for slot in range(1, self._narrowed.sizes[sort] + 1))

    def links(self, entity: ir.Var, sort: str, ordered: Collection[str]) -> Iterator[ir.Expr]:
        """What it refers to, and what refers to it."""
        for field, type_ in self._references.items():
            one, other = (ir.Var(name, ir.RefType(field[0])) for name in ("one", "other"))
            refers = ir.Same(self._read(one, field), entity)
            if field[0] == sort and type_.sort in ordered:
                yield from (ir.Same(self._read(entity, field), slot) for slot in self._slots(type_.sort))
            elif field[0] == sort and not type_.optional:
                yield from self.progress(self._read(entity, field), type_.sort)
            if type_.sort == sort and field[0] in ordered:
                yield from (
                    ir.Exists(one, field[0], and_(ir.Same(one, slot), refers)) for slot in self._slots(field[0])
                )
            elif type_.sort == sort:
                second = and_(not_(ir.Same(one, other)), ir.Same(self._read(other, field), entity))
                yield ir.Exists(one, field[0], refers)
                yield ir.Exists(one, field[0], and_(refers, ir.Exists(other, field[0], second)))

    def progress(self, entity: ir.Expr, sort: str) -> Iterator[ir.Expr]:
        """That a field has come to some values that it cannot leave."""
        for field, moves in self._moves.items():
            if field[0] == sort and not isinstance(self._types[field], ir.RefType):
                values = self._narrowed.values[field]
                closed = {_reachable(value, moves) for value in values} - {values}
                yield from (ir.Among(self._read(entity, field), some) for some in sorted(closed, reverse=True))


def _reachable(value: int, moves: Collection[tuple[int, int]]) -> tuple[int, ...]:
    found = {value}
    while more := {new for old, new in moves if old in found} - found:
        found |= more
    return tuple(sorted(found))
