"""The intermediate form: the one thing that exploration, proofs, conformance and exports are made from.

Helpers are inlined and early returns are gone. Sorts, quantifiers, rules and sizes are still symbolic.
Every value is a small integer: a bool is 0 or 1, an enum member is its position, and a reference is its slot,
counted from 1, with 0 for None. In the initial state no entity exists.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, TypeVar, cast

from quiesce.checker.language import About, Definition, Entity, Fair, Family, Party, Property

M = TypeVar("M", bound=Enum)


@dataclass(frozen=True, slots=True)
class BoolType:
    pass


@dataclass(frozen=True)
class EnumType:
    python: type[Enum]
    members: tuple[Enum, ...] = field(compare=False, repr=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One for each member. In a family, it starts with the name of the member's own class."""
        return tuple(map(_qualified, self.members))


def _qualified(member: Enum) -> str:
    group = type(member).__name__.upper()
    return f"{group}_{member.name}" if isinstance(member, Family) and group != member.name else member.name


@dataclass(frozen=True, slots=True)
class RefType:
    sort: str
    optional: bool = field(default=False, compare=False)


Type = BoolType | EnumType | RefType
BOOL = BoolType()


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    """From the root of its model or extension, so that no result holds a path of the machine."""
    line: int
    path: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Const:
    value: int
    type: Type


@dataclass(frozen=True, slots=True)
class Var:
    """A parameter, a local or a bound variable. Its name is unique in its step."""

    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class Setting:
    """A rule or a scope option."""

    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class Read:
    """A field. `entity` is never None where this is evaluated, given that And, Or and Choose short-circuit."""

    entity: Expr
    sort: str
    field: str
    type: Type


@dataclass(frozen=True, slots=True)
class Not:
    operand: Expr
    type: Type = BOOL


@dataclass(frozen=True, slots=True)
class And:
    operands: tuple[Expr, ...]
    type: Type = BOOL


@dataclass(frozen=True, slots=True)
class Or:
    operands: tuple[Expr, ...]
    type: Type = BOOL


@dataclass(frozen=True, slots=True)
class Same:
    left: Expr
    right: Expr
    type: Type = BOOL


@dataclass(frozen=True, slots=True)
class Among:
    """Whether an enum value is one of several constants."""

    operand: Expr
    values: tuple[int, ...]
    type: Type = BOOL


@dataclass(frozen=True, slots=True)
class Choose:
    condition: Expr
    then: Expr
    otherwise: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Exists:
    """Ranges over the entities that exist. `all` is written with Not."""

    variable: Var
    sort: str
    body: Expr
    type: Type = BOOL


@dataclass(frozen=True, slots=True)
class Room:
    """Whether the sort has a free slot; always true without a scope."""

    sort: str
    type: Type = BOOL


Expr = Const | Var | Setting | Read | Not | And | Or | Same | Among | Choose | Exists | Room
TRUE, FALSE = Const(1, BOOL), Const(0, BOOL)


@dataclass(frozen=True, slots=True)
class Assign:
    """Set a local. A local may be set more than once, and is always set before it is read."""

    variable: Var
    value: Expr


@dataclass(frozen=True, slots=True)
class Store:
    entity: Expr
    sort: str
    field: str
    value: Expr


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True, slots=True)
class ForEach:
    """Iterations are independent: each stores only to its own entity, and reads no field that another stores.

    The body holds only Assign (to locals of its own), Store, If and Check.
    """

    variable: Var
    sort: str
    body: Block


@dataclass(frozen=True, slots=True)
class Require:
    """If false, the whole step does not happen, whatever came before in it."""

    condition: Expr
    reason: str
    location: Location


@dataclass(frozen=True, slots=True)
class New:
    """Take the lowest free slot. `fields` is complete, and is evaluated first. No free slot is an overflow."""

    variable: Var
    sort: str
    fields: tuple[tuple[str, Expr], ...]


@dataclass(frozen=True, slots=True)
class Spend:
    """Use up one fault: from the first budget that covers it and has one left, or the step does not happen."""

    fault: str


@dataclass(frozen=True, slots=True)
class Emit:
    fields: tuple[tuple[str, Expr], ...]


@dataclass(frozen=True, slots=True)
class Check:
    """A safety claim. If the step happens, `when` triggers the property, and `when and not holds` breaks it."""

    property: str
    when: Expr
    holds: Expr


Statement = Assign | Store | If | ForEach | Require | New | Spend | Emit | Check
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    default: int | None
    """None where `new` must be given it."""
    ghost: bool
    until: Enum | None = None
    """What a volatile field lasts until."""
    added: bool = False


@dataclass(frozen=True)
class Sort:
    name: str
    fields: Mapping[str, Field]
    python: type[Entity]
    added: bool = False


@dataclass(frozen=True)
class SettingSpec:
    name: str
    type: BoolType | EnumType
    about: About


@dataclass(frozen=True)
class Step:
    """A reference parameter ranges over the entities that exist, after None if it is optional.

    Fairness holds for each value of the reference parameters; the others are choices within it.
    A claim about every state is lifted as a step that only checks it.
    """

    name: str
    doc: str
    actor: Party
    fair: Fair
    parameters: tuple[Var, ...]
    body: Block
    location: Location
    function: Callable[..., Any]
    facts: frozenset[Hashable] = frozenset()
    tag: str = ""
    starts_retry: bool = False
    added: bool = False
    """It comes from an extension."""

    @property
    def faults(self) -> set[str]:
        """Those that it can spend."""
        return {node.fault for node in statements(self.body) if isinstance(node, Spend)}

    @property
    def sentence(self) -> str:
        """The first of its doc, with no full stop."""
        return (self.doc or self.name).split(". ")[0].rstrip(".")

    def writes(self, sort: type[Entity], *fields: str) -> bool:
        stores = (node for node in statements(self.body) if isinstance(node, Store))
        return any(store.sort == sort.sort_name and store.field in fields for store in stores)


@dataclass(frozen=True)
class Goal:
    """A liveness claim: for no `variable` does a fair behaviour stay for ever in `when and not holds`."""

    property: str
    variable: Var
    sort: str
    when: Expr
    holds: Expr
    function: Callable[..., Any]
    added: bool = False


@dataclass(frozen=True)
class Predicate:
    """A side-effect-free function of the state, lifted alone."""

    parameters: tuple[Var, ...]
    body: Expr


@dataclass(frozen=True, eq=False)
class Model:
    definition: Definition
    sorts: Mapping[str, Sort]
    rules: Mapping[str, SettingSpec]
    options: Mapping[str, SettingSpec]
    steps: tuple[Step, ...]
    properties: Mapping[str, Property]
    """In order: a property's position is its bit in a transition's masks."""
    goals: tuple[Goal, ...]
    faults: tuple[str, ...]
    """Every name that some step spends."""
    families: Mapping[type[Enum], EnumType] = field(default_factory=dict)
    before_added_step: Mapping[str, Predicate] = field(default_factory=dict)
    """By sort, what `is_before_added_step` means."""

    def members(self, family: type[M]) -> tuple[M, ...]:
        return cast(tuple[M, ...], self.families[family].members)

    def sizes(self, given: Mapping[str, int]) -> dict[str, int]:
        """A sort with no size of its own gets the largest of those that it refers to."""
        sizes: dict[str, int] = {}
        for name, sort in self.sorts.items():
            referred = (each.type.sort for each in sort.fields.values() if isinstance(each.type, RefType))
            sizes[name] = given.get(name, max((sizes.get(other, 1) for other in referred), default=1))
        return sizes

    @cached_property
    def step_of(self) -> dict[Callable[..., Any], Step]:
        return {step.function: step for step in self.steps}

    def is_liveness(self, name: str) -> bool:
        return any(goal.property == name for goal in self.goals)


def statements(block: Block) -> Iterator[Statement]:
    """Every statement of a block, nested ones included."""
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from statements(statement.then)
            yield from statements(statement.otherwise)
        elif isinstance(statement, ForEach):
            yield from statements(statement.body)


def operands(node: Expr | Statement) -> tuple[Expr, ...]:
    """The expressions directly inside an expression or a statement."""
    match node:
        case Read():
            return (node.entity,)
        case Not() | Among():
            return (node.operand,)
        case And() | Or():
            return node.operands
        case Same():
            return (node.left, node.right)
        case Choose():
            return (node.condition, node.then, node.otherwise)
        case Exists():
            return (node.body,)
        case Assign():
            return (node.value,)
        case Store():
            return (node.entity, node.value)
        case If() | Require():
            return (node.condition,)
        case New() | Emit():
            return tuple(value for _, value in node.fields)
        case Check():
            return (node.when, node.holds)
    return ()


def expressions(node: Expr | Statement) -> Iterator[Expr]:
    """Every expression below a node, without entering nested statements."""
    for operand in operands(node):
        yield operand
        yield from expressions(operand)


def fields_read(*nodes: Expr | Statement) -> set[tuple[str, str]]:
    """The sorts and fields, without entering nested statements."""
    parts = (part for node in nodes for part in (node, *expressions(node)))
    return {(part.sort, part.field) for part in parts if isinstance(part, Read)}
