"""Which Broker processes know a Runtime Session."""

from quiesce.checker.language import because

from ..routes import Answer, Reply
from ..state import Owner, Turn
from ..values import RuntimeState
from .bindings import is_serving


def is_adopted(broker: Owner, t: Turn) -> bool:
    return t.adopted_by is broker or t.also_adopted_by is broker


def adopt(broker: Owner, t: Turn) -> None:
    if t.adopted_by is not None:
        t.also_adopted_by = t.adopted_by
    t.adopted_by = broker


def check_adopted(broker: Owner, t: Turn) -> Reply:
    """The check that most routes share."""
    if not is_adopted(broker, t):
        because("this Broker process has not adopted the Runtime Session; only a successful acquire adopts it")
        return Answer.RUNTIME_SESSION_NOT_FOUND
    if not is_serving(t.binding):
        because("the binding is no longer READY")
        return Answer.RUNTIME_ADMISSION_CLOSED
    if t.runtime is not RuntimeState.READY:
        because("the Runtime Session is RELEASING, and only another release moves it on")
        return Answer.RUNTIME_SESSION_NOT_READY
    return Answer.OK
