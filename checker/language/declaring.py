"""What a model's steps and properties are declared with, and how one file adds to another's."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum
from functools import wraps
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Self, TypeVar, cast

from quiesce.checker.language.state import Entity, Family, Settings, running

F = TypeVar("F", bound=Callable[..., Any])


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
    facts: frozenset[Hashable] = frozenset()
    tag: str = ""
    starts_retry: bool = False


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
        if not isinstance(function, FunctionType) or "mark" in vars(function):
            raise TypeError("a function takes only one of the language's decorators")
        function.__dict__["mark"] = mark
        return cast(F, function)

    return attach


def extensible(function: F) -> F:
    """A helper that other files may guard, follow or replace, as they may any step or handler."""
    if not isinstance(function, FunctionType) or vars(function):
        raise TypeError("a function takes only one of the language's decorators")

    @wraps(function)
    def dispatch(*args: Any, **named: Any) -> Any:
        return running[-1].invoke(dispatch, args, named)

    return cast(F, dispatch)


def step(
    actor: Party, fair: Fair = Fair.WEAK, *facts: Hashable, tag: str = "", starts_retry: bool = False
) -> Callable[[F], F]:
    """One atomic step. All choice is in its parameters.

    `facts` are the model's own, for its stories and log mapping. A `tag` sets the scenarios with this step apart from
    those without. A loop is told from a step that `starts_retry`.
    """
    if not isinstance(actor, Party) or not isinstance(fair, Fair):
        raise TypeError("step takes who acts, then a Fair, then any facts")
    return lambda function: _marker(StepMark(actor, fair, frozenset(facts), tag, starts_retry))(extensible(function))


class Handler(Family):
    """A function that is also a value, so that it can be passed to a helper, emitted, and named in a fault."""

    function: Callable[..., Any]

    @classmethod
    def of(cls, name: str, function: Callable[..., Any], **facts: object) -> Self:
        """Lifted code may read the `facts` as attributes, wherever it is certain which handler it has."""
        (member,) = cast(Any, cls)(function.__name__, {function.__name__.upper(): name})
        vars(member).update(facts, function=extensible(function))
        return cast(Self, member)

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.function(*args, **named)

    def serve(self, **offered: Any) -> Any:
        """Call it with those of the arguments that it has a parameter for."""
        return self.function(**taken_by(self.function, offered))


def taken_by(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    return {name: offered[name] for name in parameters_of(function) if name in offered}


def parameters_of(function: Callable[..., Any]) -> tuple[str, ...]:
    code = getattr(function, "__wrapped__", function).__code__
    return tuple(code.co_varnames[: code.co_argcount])


class Hook(Enum):
    GUARD = "guards"
    FOLLOWER = "follows"
    REPLACEMENT = "replaces"


@dataclass(frozen=True)
class HookMark:
    hook: Hook
    targets: tuple[Callable[..., Any], ...]


def _hook(hook: Hook, targets: tuple[Callable[..., Any], ...]) -> Callable[[F], F]:
    functions = tuple(target.function if isinstance(target, Handler) else target for target in targets)
    if not functions or not all(hasattr(function, "__wrapped__") for function in functions):
        raise TypeError(f"{hook.value} takes a step, a route, or a helper that is marked @extensible")
    return _marker(HookMark(hook, functions))


def guards(*targets: Callable[..., Any]) -> Callable[[F], F]:
    """A further condition on each target. It takes any of the target's parameters, by name, and only requires."""
    return _hook(Hook.GUARD, targets)


def follows(*targets: Callable[..., Any]) -> Callable[[F], F]:
    """Runs at the end of each target, within the same step. It takes any of the target's parameters, by name."""
    return _hook(Hook.FOLLOWER, targets)


def replaces(target: Callable[..., Any]) -> Callable[[F], F]:
    """Runs in place of the target, with the same parameters. From here, calling the target runs the original."""
    return _hook(Hook.REPLACEMENT, (target,))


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


@dataclass(frozen=True)
class Definition:
    """A whole model: all that `modules` declare, in order. A package stands for all its files."""

    sorts: tuple[type[Entity], ...]
    modules: tuple[ModuleType, ...]
    rules: Settings = Settings()
    options: Settings = Settings()
    added: tuple[ModuleType, ...] = ()
    """The files of an extension."""
