"""What a model is written with. docs/model-language.md describes the subset of Python that goes with it.

A model's functions are never called by its author. The lifter reads them, and `plain.run` executes them as they stand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeVar

E = TypeVar("E", bound="Entity")
F = TypeVar("F", bound=Callable[..., Any])
Value = bool | Enum


class Runtime(Protocol):
    """Gives the words below their meaning while a plain function runs."""

    def members(self, sort: type[E]) -> list[E]: ...
    def create(self, sort: type[E], fields: dict[str, object]) -> E: ...
    def has_room(self, sort: type[Entity]) -> bool: ...
    def write(self, entity: Entity, field: str, value: object) -> None: ...
    def setting(self, name: str) -> Value: ...
    def refuse(self, reason: str) -> None: ...
    def spend(self, name: str) -> None: ...
    def emit(self, fields: dict[str, object]) -> None: ...
    def note(self, reason: str) -> None: ...


running: list[Runtime] = []


class Sort(type):
    """Iterating over an entity class yields the entities that exist."""

    def __iter__(cls: type[E]) -> Iterator[E]:  # type: ignore[misc]
        return iter(running[-1].members(cls))


class Entity(metaclass=Sort):
    """A kind of thing with state. A field is a bool, an Enum, or a reference to an entity."""

    def __setattr__(self, field: str, value: object) -> None:
        running[-1].write(self, field, value)


@dataclass(frozen=True)
class Ghost:
    default: Value


def ghost(default: Value) -> Any:
    """A field that no real component can know. Only the environment and the properties may read it."""
    return Ghost(default)


@dataclass(frozen=True)
class About:
    """A rule or a scope option, as people read it."""

    default: Value
    meaning: str
    component: str = ""
    basis: str = ""
    switch: str = ""
    """The designers' own label for it, if they have one."""
    assumption: bool = False
    """It describes the world and not the design, so it is never a repair."""


class Setting:
    def __init__(self, about: About) -> None:
        self.about = about

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Value:
        return running[-1].setting(self.name)


class Settings:
    """A group of rules or of scope options. Steps read them from one instance."""


def rule(default: Value, component: str, basis: str, meaning: str, switch: str = "", assumption: bool = False) -> Any:
    """One design choice. A contract gives it its value."""
    return Setting(About(default, meaning, component, basis, switch, assumption))


def option(default: Value, meaning: str) -> Any:
    """A limit on what the environment does. Its default must allow the most: proofs for any size use it."""
    return Setting(About(default, meaning))


@dataclass(frozen=True)
class Party:
    """Who takes a step."""

    name: str
    environment: bool = False
    """It may read ghost state."""
    person: bool = False
    """Its steps are fair only where a scope names it."""


class Fair(Enum):
    """What may be relied on. It holds per entity, and never for a choice that spends a fault."""

    NO = "no"
    WEAK = "weak"
    """A step that stays possible is taken."""
    STRONG = "strong"
    """A step that is possible again and again is taken."""


@dataclass(frozen=True)
class StepMark:
    actor: Party
    fair: Fair


@dataclass(frozen=True)
class Assumption:
    """Something taken on trust. It applies when one of `rules` is true, or always if there are none."""

    name: str
    text: str
    rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Property:
    name: str
    meaning: str
    assumes: tuple[Assumption, ...] = ()
    headline: str = ""
    """For the few that lead a report, the promise in a handful of words."""


class Claim(NamedTuple):
    """`when` is the trigger: a property whose trigger is never true is vacuous."""

    when: bool
    holds: bool


@dataclass(frozen=True)
class ClaimMark:
    property: Property
    liveness: bool
    on_write: tuple[type[Entity], str] | None = None


class BookkeepingMark:
    pass


def _marker(mark: object) -> Callable[[F], F]:
    def attach(function: F) -> F:
        function.__dict__["mark"] = mark
        return function

    return attach


def step(actor: Party, fair: Fair = Fair.WEAK) -> Callable[[F], F]:
    """One atomic step. All choice is in its parameters."""
    return _marker(StepMark(actor, fair))


def always(property: Property, on_write: tuple[type[Entity], str] | None = None) -> Callable[[F], F]:
    """A safety claim about every state, or about every write to one field.

    A claim about a write takes the entity and the new value, and sees the state just before the write.
    """
    return _marker(ClaimMark(property, False, on_write))


def eventually(property: Property) -> Callable[[F], F]:
    """A liveness claim about each entity: no fair behaviour stays for ever where `when` is true and `holds` is not."""
    return _marker(ClaimMark(property, True))


def bookkeeping(function: F) -> F:
    """A helper that keeps ghost state. It may read ghosts, and can affect nothing else."""
    return _marker(BookkeepingMark())(function)


def require(condition: bool, reason: str) -> None:
    """The step cannot happen unless this is true. `reason` says what is wrong when it is false."""
    if not condition:
        running[-1].refuse(reason)


def present(entity: E | None, reason: str) -> E:
    """Require that a reference is not None, and return it."""
    require(entity is not None, reason)
    assert entity is not None
    return entity


def because(reason: str) -> None:
    """Tell a reader why this branch was taken. It changes nothing."""
    running[-1].note(reason)


def new(sort: type[E], **fields: object) -> E:
    """Create an entity. A search that finds no free slot here is inconclusive."""
    return running[-1].create(sort, fields)


def room(sort: type[Entity]) -> bool:
    """Whether the scope has a free slot. Only the environment may ask, to bound its own arrivals."""
    return running[-1].has_room(sort)


def fault(kind: Enum, detail: Enum | None = None) -> None:
    """Spend one fault, named `kind` or `kind:detail`. The step cannot happen if the scope has none left."""
    running[-1].spend(fault_name(kind, detail))


def fault_name(kind: Enum, detail: Enum | None) -> str:
    return str(kind.value) if detail is None else f"{kind.value}:{detail.value}"


def emit(**fields: object) -> None:
    """Show something that an observer could see, such as a call with its answer. It changes nothing."""
    running[-1].emit(fields)


@dataclass(frozen=True)
class Definition:
    """A whole model. Its steps and claims are the marked functions of `modules`, in order."""

    sorts: tuple[type[Entity], ...]
    modules: tuple[ModuleType, ...]
    rules: Settings = Settings()
    options: Settings = Settings()
