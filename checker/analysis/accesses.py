"""Lists what the steps read and write, each with what is then known about that entity's own fields.

What is known is a cube: a set of values for each field, packed into one integer with a bit for each value. A cube
may allow too much, and never too little.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Field, Narrowed

Cube = int
ANY: Cube = -1
Facts = dict[int, Cube]
"""By term. Two expressions have the same term only if they surely name the same entity."""


class Cubes:
    """Where each field's values lie in a cube. The bit above them is spare, and catches a carry."""

    def __init__(self, narrowed: Narrowed) -> None:
        self._values, self._shifts = narrowed.values, dict[Field, int]()
        self.masks: dict[Field, int] = {}
        filled: dict[str, int] = defaultdict(int)
        self.whole: dict[str, Cube] = defaultdict(int)
        self.spare: dict[str, int] = defaultdict(int)
        for (sort, name), values in narrowed.values.items():
            shift = self._shifts[sort, name] = filled[sort]
            self.masks[sort, name] = (1 << len(values)) - 1 << shift
            self.whole[sort] |= self.masks[sort, name]
            self.spare[sort] |= 1 << shift + len(values)
            filled[sort] += len(values) + 1

    def bits(self, field: Field, values: Iterable[int]) -> int:
        known = self._values[field]
        return sum(1 << known.index(value) for value in set(values) if value in known) << self._shifts[field]

    def values(self, field: Field, cube: Cube) -> tuple[int, ...]:
        return tuple(value for at, value in enumerate(self._values[field]) if cube >> self._shifts[field] + at & 1)


class Write(NamedTuple):
    before: Cube
    field: Field
    values: int
    """Those that it may store, as bits of a cube."""
    overwrites: int
    """The masks of the same entity's fields that the step has stored already, or surely stores before it reads them."""
    repeatable: bool
    """False if the step has surely spent a fault or created an entity by then, and so lies on no loop."""


@dataclass
class _Path:
    """What holds on every way to one point of a step."""

    facts: Facts = field(default_factory=dict)
    terms: dict[Hashable, int] = field(default_factory=dict)
    """Of variables by name, and of references by their holder's term and their field."""
    stored: dict[int, int] = field(default_factory=dict)
    """By term, the masks of the fields that have been stored."""
    overwrites: dict[int, int] = field(default_factory=dict)
    """For each store on some way here, by its time."""
    repeatable: bool = True

    def copy(self) -> _Path:
        return _Path(dict(self.facts), dict(self.terms), dict(self.stored), dict(self.overwrites), self.repeatable)

    def joined(self, other: _Path) -> _Path:
        return _Path(
            _either(self.facts, other.facts),
            {key: term for key, term in self.terms.items() if other.terms.get(key) == term},
            {term: masks & other.stored.get(term, 0) for term, masks in self.stored.items()},
            other.overwrites | {time: m & other.overwrites.get(time, m) for time, m in self.overwrites.items()},
            self.repeatable or other.repeatable,
        )


def _both(left: Facts, right: Facts) -> Facts:
    return left | {term: cube & left.get(term, ANY) for term, cube in right.items()} if right else left


def _either(left: Facts, right: Facts) -> Facts:
    return {term: cube | right[term] for term, cube in left.items() if term in right}


def _merged_guards(block: ir.Block) -> Iterator[ir.Statement]:
    """What one guard reads does not matter if the next one fails."""
    conditions: list[ir.Expr] = []
    for node in (*block, None):
        if isinstance(node, ir.Require):
            conditions.append(node.condition)
            continue
        if conditions:
            yield ir.Require(ir.And(tuple(conditions)), "", ir.Location("", 0))
            conditions = []
        if node is not None:
            yield node


class Accesses:
    def __init__(self, narrowed: Narrowed, observed: Iterable[ir.Expr]) -> None:
        """The `observed` expressions are read in every state."""
        self.cubes = Cubes(narrowed)
        self.reads: dict[Field, set[Cube]] = defaultdict(set)
        """Outside these cubes, the value with which a step begins makes no difference."""
        self.writes: dict[str, set[Write]] = defaultdict(set)
        """By sort."""
        self._clock = count(1)
        for body in (*(step.body for step in narrowed.steps.values()), [ir.Emit((("", e),)) for e in observed]):
            self._path, self._stores = _Path(), dict[int, tuple[int, Write]]()
            self._last_read: dict[Field, int] = {}
            self._sorts: dict[int, str] = {}
            self._block(tuple(body))
            for time, (_, write) in self._stores.items():
                self.writes[write.field[0]].add(write._replace(overwrites=self._path.overwrites[time]))

    def _term(self, node: ir.Expr) -> int:
        key: Hashable
        match node:
            case ir.Var():
                key = node.name
            case ir.Read():
                key = (self._term(node.entity), (node.sort, node.field))
            case ir.Const():
                key = node
            case _:
                return self._fresh(node.type)
        if key not in self._path.terms:
            self._path.terms[key] = self._fresh(node.type)
        return self._path.terms[key]

    def _fresh(self, type_: ir.Type) -> int:
        term = next(self._clock)
        self._sorts[term] = type_.sort if isinstance(type_, ir.RefType) else ""
        return term

    def _implied(self, node: ir.Expr, true: bool) -> Facts:
        """What follows from a condition's having this value."""
        match node:
            case ir.Not():
                return self._implied(node.operand, not true)
            case ir.And() | ir.Or():
                join = _both if true == isinstance(node, ir.And) else _either
                facts = self._implied(node.operands[0], true)
                for operand in node.operands[1:]:
                    facts = join(facts, self._implied(operand, true))
                return facts
            case ir.Read():
                return self._among(node, (1,), true)
            case ir.Same(ir.Read() as read, ir.Const(value)):
                return self._among(read, (value,), true)
            case ir.Among(ir.Read() as read, values):
                return self._among(read, values, true)
        return {}

    def _among(self, read: ir.Read, values: Iterable[int], true: bool) -> Facts:
        bits = self.cubes.bits((read.sort, read.field), values)
        return {self._term(read.entity): ~(self.cubes.masks[read.sort, read.field] ^ bits if true else bits)}

    def _read(self, node: ir.Expr, facts: Facts) -> None:
        match node:
            case ir.Const() | ir.Var():
                return
            case ir.Read():
                term, field = self._term(node.entity), (node.sort, node.field)
                if not self._path.stored.get(term, 0) & (mask := self.cubes.masks[field]):
                    self.reads[field].add(facts.get(term, ANY) & self.cubes.whole[node.sort] | mask)
                    self._last_read[field] = next(self._clock)
            case ir.And() | ir.Or():
                # An operand makes no difference where another decides, whichever of them comes first.
                facts = _both(facts, self._implied(node, isinstance(node, ir.And)))
            case ir.Choose():
                self._read(node.condition, facts)
                self._read(node.then, _both(facts, self._implied(node.condition, True)))
                self._read(node.otherwise, _both(facts, self._implied(node.condition, False)))
                return
            case ir.Exists():
                outer = self._term(node.variable)
                self._path.terms[node.variable.name] = self._fresh(node.variable.type)
                self._read(node.body, facts)
                self._path.terms[node.variable.name] = outer
                return
        for operand in ir.operands(node):
            self._read(operand, facts)

    def _block(self, block: ir.Block) -> None:
        for node in _merged_guards(block):
            path = self._path
            parts = (ir.And((node.when, ir.Not(node.holds))), node.when) if isinstance(node, ir.Check) else None
            for operand in parts or ir.operands(node):
                self._read(operand, path.facts)
            match node:
                case ir.Assign():
                    path.terms[node.variable.name] = self._term(node.value)
                case ir.New():
                    path.terms[node.variable.name] = term = self._fresh(node.variable.type)
                    path.stored[term], path.repeatable = ANY, False
                case ir.Spend():
                    path.repeatable = False
                case ir.Require():
                    path.facts = _both(path.facts, self._implied(node.condition, True))
                case ir.Store():
                    self._store(node)
                case ir.If():
                    self._branch(node)
                case ir.ForEach():
                    self._each(node)

    def _branch(self, node: ir.If) -> None:
        implied = [self._implied(node.condition, true) for true in (True, False)]
        before, ends = self._path, []
        for facts, block in zip(implied, (node.then, node.otherwise), strict=True):
            self._path = before.copy()
            self._path.facts = _both(self._path.facts, facts)
            self._block(block)
            ends.append(self._path)
        self._path = ends[0].joined(ends[1])

    def _each(self, node: ir.ForEach) -> None:
        for inner in ir.statements(node.body):  # Any iteration may come after others.
            if isinstance(inner, ir.Store):
                self._forget((inner.sort, inner.field), self.cubes.masks[inner.sort, inner.field])
        before, self._path = self._path, self._path.copy()
        self._path.terms[node.variable.name] = self._fresh(node.variable.type)
        self._block(node.body)
        self._path = before.joined(self._path)

    def _forget(self, field: Field, values: int) -> None:
        """Some entity's field may now have one of these values, and any term may name that entity."""
        path = self._path
        path.facts = {t: cube | values if self._sorts[t] == field[0] else cube for t, cube in path.facts.items()}
        path.terms = {key: t for key, t in path.terms.items() if not (isinstance(key, tuple) and key[1] == field)}

    def _store(self, node: ir.Store) -> None:
        path, term, field = self._path, self._term(node.entity), (node.sort, node.field)
        mask, before = self.cubes.masks[field], path.facts.get(term, ANY)
        values = self._possible(field, node.value)
        path.stored[term] = path.stored.get(term, 0) | mask
        for time in path.overwrites:
            if self._stores[time][0] == term and self._last_read.get(field, 0) < time:
                path.overwrites[time] |= mask
        now = next(self._clock)
        self._stores[now] = term, Write(before & self.cubes.whole[node.sort], field, values, 0, path.repeatable)
        path.overwrites[now] = path.stored[term]
        self._forget(field, values)
        path.facts[term] = before & ~mask | values

    def _possible(self, field: Field, value: ir.Expr) -> int:
        if isinstance(value, ir.Choose):
            return self._possible(field, value.then) | self._possible(field, value.otherwise)
        return self.cubes.bits(field, [value.value]) if isinstance(value, ir.Const) else self.cubes.masks[field]
