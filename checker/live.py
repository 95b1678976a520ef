"""A world that lasts, with no bound on its entities. Those that are at rest can be shelved on disk."""

import pickle
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count, product
from typing import Any, cast

from quiesce.checker import ir
from quiesce.checker.language import Claim, Entity
from quiesce.checker.lifting.model import OBSERVER
from quiesce.checker.plain import E, Outcome, Ref, Stop, World
from quiesce.checker.problem import Problem, State, values_of

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -512;
    CREATE TABLE names (name TEXT PRIMARY KEY, sort TEXT, slot INTEGER) WITHOUT ROWID;
    CREATE TABLE shelf (sort TEXT, slot INTEGER, box INTEGER, content BLOB, PRIMARY KEY (sort, slot)) WITHOUT ROWID;
    CREATE INDEX boxes ON shelf (box);
"""


class LiveWorld(World):
    """Inside a step, only the entities that are not shelved exist."""

    def __init__(self, problem: Problem, state: State) -> None:
        super().__init__(problem, state, budgeted=False)
        self.notes: dict[Entity, Any] = {}
        """What its user keeps about an entity. It is shelved with it, so it holds no entity."""
        self._members: dict[str, dict[Entity, None]] = {sort: {} for sort in problem.model.sorts}
        for ref, entity in self.entities.items():
            self._members[ref.sort][entity] = None
        self._slots, self._boxes = count(max((ref.slot for ref in self.entities), default=0) + 1), count()
        self._invariants = [step for step in problem.model.steps if step.actor is OBSERVER]
        self._disk = sqlite3.connect("")  # An empty name is a temporary file, which SQLite removes.
        self._disk.executescript(_TABLES)

    def close(self) -> None:
        self._disk.close()

    def members(self, sort: type[E]) -> list[E]:
        return cast(list[E], list(self._members[sort.sort_name]))

    def _free(self, sort: str) -> Ref:
        return Ref(sort, next(self._slots))

    def create(self, sort: type[E], fields: dict[str, object]) -> E:
        entity = super().create(sort, fields)
        self._members[sort.sort_name][entity] = None
        return entity

    def is_before_added_step(self, entity: Entity) -> bool:
        return False  # It only names a crash point.

    def attempt(self, function: Callable[..., Any], *arguments: object, **named: object) -> Outcome:
        """Take it as one step. If it is refused, or raises, nothing has changed."""
        self.outcome = outcome = Outcome()
        try:
            with self.entered():
                function(*arguments, **named)
                for step in self._invariants:
                    for values in self.choices(step):
                        self.judge(step.function, cast(Claim, step.function(*values)))
        except Stop:
            self._undo(outcome)
        except Exception:
            self._undo(outcome)
            raise
        finally:
            self.outcome = Outcome()
        return outcome

    def _undo(self, outcome: Outcome) -> None:
        for entity, field, before, _ in reversed(outcome.changes):
            vars(self.entities[entity])[field] = self.entities[before] if isinstance(before, Ref) else before
        self.drop(self.entities[ref] for ref in outcome.created)

    def choices(self, step: ir.Step) -> Iterator[tuple[Any, ...]]:
        """Every value of a step's parameters."""

        def domain(type_: ir.Type) -> Iterable[Any]:
            if isinstance(type_, ir.RefType):
                return [None] * type_.optional + list(self._members[type_.sort])
            return values_of(type_)

        return product(*(domain(parameter.type) for parameter in step.parameters))

    def name(self, entity: Entity, name: str) -> None:
        self._disk.execute("INSERT OR REPLACE INTO names VALUES (?, ?, ?)", (ascii(name), *self.refs[entity]))

    def named(self, name: str) -> Any:
        """The entity with this name, taken from the shelf if need be; or None."""
        found = self._disk.execute("SELECT sort, slot FROM names WHERE name = ?", (ascii(name),)).fetchone()
        return found and self._fetch(Ref(*found))

    def referred_to(self, entities: Iterable[Entity]) -> set[Entity]:
        return {value for entity in entities for value in vars(entity).values() if isinstance(value, Entity)}

    def drop(self, entities: Iterable[Entity]) -> None:
        """Nothing that stays may refer to them."""
        for entity in list(entities):
            ref = self.refs.pop(entity)
            del self.entities[ref], self._members[ref.sort][entity]
            self.notes.pop(entity, None)
            vars(entity).clear()  # Entities refer to each other, and would wait for the collector.

    def shelve(self, entities: Collection[Entity]) -> None:
        """They come back together. Nothing that stays may refer to them."""
        box = next(self._boxes)
        for entity in entities:
            fields = self.problem.model.sorts[self.refs[entity].sort].fields.values()
            codes = [self._code(each.type, vars(entity)[each.name]) for each in fields]
            row = *self.refs[entity], box, pickle.dumps((codes, self.notes.get(entity)))
            self._disk.execute("INSERT INTO shelf VALUES (?, ?, ?, ?)", row)
        self.drop(entities)

    def shelved(self, sort: type[Entity]) -> int:
        return int(self._disk.execute("SELECT count(*) FROM shelf WHERE sort = ?", (sort.sort_name,)).fetchone()[0])

    def unshelve(self, sort: type[Entity]) -> None:
        for row in self._disk.execute("SELECT sort, slot FROM shelf WHERE sort = ?", (sort.sort_name,)).fetchall():
            self._fetch(Ref(*row))

    def _code(self, type_: ir.Type, value: Any) -> int:
        if isinstance(type_, ir.RefType):
            return 0 if value is None else self.refs[value].slot
        return values_of(type_).index(value)

    def _fetch(self, ref: Ref) -> Entity:
        if ref not in self.entities:
            box = self._disk.execute("SELECT box FROM shelf WHERE sort = ? AND slot = ?", ref).fetchone()
            rows = self._disk.execute(
                "SELECT sort, slot, content FROM shelf WHERE box = ? ORDER BY slot", box
            ).fetchall()
            self._disk.execute("DELETE FROM shelf WHERE box = ?", box)
            for sort, slot, _ in rows:
                entity = self.entities[Ref(sort, slot)] = self.problem.model.sorts[sort].python()
                self.refs[entity], self._members[sort][entity] = Ref(sort, slot), None
            for sort, slot, content in rows:
                entity = self.entities[Ref(sort, slot)]
                codes, note = pickle.loads(content)
                self.notes |= {} if note is None else {entity: note}
                for each, code in zip(self.problem.model.sorts[sort].fields.values(), codes, strict=True):
                    if isinstance(each.type, ir.RefType) and code:
                        self._fetch(Ref(each.type.sort, code))
                    vars(entity)[each.name] = self.decode(each.type, code)
        return self.entities[ref]
