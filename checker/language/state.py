"""What a model's state and settings are declared with."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, TypeVar, cast

E = TypeVar("E", bound="Entity")
Value = bool | Enum


class Runtime(Protocol):
    """Gives the language's words their meaning while a plain function runs."""

    def members(self, sort: type[E]) -> list[E]: ...
    def create(self, sort: type[E], fields: dict[str, object]) -> E: ...
    def has_room(self, sort: type[Entity]) -> bool: ...
    def write(self, entity: Entity, field: str, value: object) -> None: ...
    def setting(self, name: str) -> Value: ...
    def refuse(self, reason: str) -> None: ...
    def spend(self, name: str) -> None: ...
    def emit(self, fields: dict[str, object]) -> None: ...
    def note(self, reason: str) -> None: ...
    def forget(self, entity: Entity, until: Enum) -> None: ...
    def is_before_added_step(self, entity: Entity) -> bool: ...
    def invoke(self, function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any: ...


running: list[Runtime] = []


class Sort(type):
    """Iterating over an entity class yields the entities that exist."""

    def __iter__(cls: type[E]) -> Iterator[E]:  # type: ignore[misc]
        return iter(running[-1].members(cls))

    @property
    def sort_name(cls) -> str:
        """That of the class just below Entity."""
        return cls.__mro__[-3].__name__


class Entity(metaclass=Sort):
    """A kind of thing with state. A subclass of one is the same kind, and adds its fields to it."""

    def __setattr__(self, field: str, value: object) -> None:
        running[-1].write(self, field, value)


class Family(Enum):
    """A subclass with no members is a type that other files add to: its values are its own subclasses' members."""


@dataclass(frozen=True)
class UpTo:
    """`Annotated[int, UpTo(2)]` is 0, 1 or 2. A field that is given more keeps 2, and one that is given less, 0."""

    most: int


@dataclass(frozen=True)
class Default:
    """A field's first value, with what else is declared of it."""

    value: Value | int | None
    ghost: bool = False
    until: Enum | None = None


def ghost(default: Value | int | None) -> Any:
    """A field that no real component can know. Only the environment and the properties may read it."""
    return Default(default, ghost=True)


def volatile(default: Value | int | None, until: Enum) -> Any:
    """A field that `forget(entity, until)` puts back to its default."""
    return Default(default, until=until)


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
    def __init__(self, about: About, is_rule: bool) -> None:
        self.about, self.is_rule = about, is_rule

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Value:
        return running[-1].setting(self.name)


class Settings:
    """A group of rules or of scope options. Steps read them from an instance. Any file may have its own."""


def rule(
    default: Value | int, component: str, basis: str, meaning: str, switch: str = "", assumption: bool = False
) -> Any:
    """One design choice. A contract gives it its value."""
    return Setting(About(cast(Value, default), meaning, component, basis, switch, assumption), True)


def option(default: Value | int, meaning: str) -> Any:
    """A limit on what the environment does. Its default must allow the most: proofs for any size use it."""
    return Setting(About(cast(Value, default), meaning), False)
