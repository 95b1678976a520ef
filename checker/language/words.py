"""What a step can say."""

from enum import Enum

from quiesce.checker.language.state import E, Entity, running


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


def forget(entity: Entity, until: Enum) -> None:
    """Put each field that is `volatile` until this back to its default, an extension's fields too."""
    running[-1].forget(entity, until)


def is_before_added_step(entity: Entity) -> bool:
    """Whether the opening guards of some step of an extension hold, for this entity or for one that belongs to it."""
    return running[-1].is_before_added_step(entity)
