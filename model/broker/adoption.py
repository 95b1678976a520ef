"""What a Broker process remembers: the workers that it has reached, and the Runtime Sessions that it has acquired."""

from quiesce.checker.language import because

from ..routes import Answer, Reply
from ..state import Binding, Owner, Session, Turn
from ..values import SERVING, RuntimeState


def is_attested(broker: Owner, b: Binding | None) -> bool:
    return b is not None and (b.attested_by is broker or b.also_attested_by is broker)


def attest(broker: Owner, b: Binding) -> None:
    if not is_attested(broker, b):
        if b.attested_by is not None:
            b.also_attested_by = b.attested_by
        b.attested_by = broker


def forget_attestations(b: Binding) -> None:
    b.attested_by = None
    b.also_attested_by = None


def is_adopted(broker: Owner, t: Turn) -> bool:
    return t.adopted_by is broker or t.also_adopted_by is broker


def adopt(broker: Owner, t: Turn) -> None:
    if t.adopted_by is not None:
        t.also_adopted_by = t.adopted_by
    t.adopted_by = broker


def forget_adoption(broker: Owner, t: Turn) -> None:
    """Only its own release makes a Broker forget, whoever else has released the row."""
    if t.adopted_by is broker:
        t.adopted_by = None
    if t.also_adopted_by is broker:
        t.also_adopted_by = None


def is_serving(b: Binding | None) -> bool:
    return b is not None and b.state in SERVING


def note_not_adopted() -> None:
    because("this Broker process has not adopted the Runtime Session; only a successful acquire adopts it")


def check_adopted(broker: Owner, t: Turn) -> Reply:
    """The check that most routes share."""
    if not is_adopted(broker, t):
        note_not_adopted()
        return Answer.RUNTIME_SESSION_NOT_FOUND
    if not is_serving(t.binding):
        because("the binding is no longer READY")
        return Answer.RUNTIME_ADMISSION_CLOSED
    if t.runtime is not RuntimeState.READY:
        because("the Runtime Session is RELEASING or RELEASED, and only a release is taken")
        return Answer.RUNTIME_SESSION_NOT_READY
    return Answer.OK


def is_admission_closed(s: Session) -> bool:
    """To an acquire, a prepare or a dispatch. Status, cancel and results go on."""
    if s.draining:
        because("the Session is being closed")
    return s.draining
