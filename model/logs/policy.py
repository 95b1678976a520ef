"""When entities are recycled, and what `ok` and `blocked` are."""

from collections.abc import Iterable
from dataclasses import dataclass

from quiesce.checker.language import Entity
from quiesce.checker.language.observing import Editor, Emission, Kind, Policy, View

from ..actors import Actor
from ..calls import Fault
from ..environment.shell import shell_forks
from ..environment.users import CANCEL, cancels_turn, detaches_session, loads_without_recovery
from ..properties import CANCEL_REACHES_TOOL, LEASE_RETURNS, ROW_MATCHES_JOURNAL, WORKSPACE_USABLE
from ..routes import Answer, Delivery, Reply, Watermark
from ..state import (
    Binding,
    Execution,
    Owner,
    Session,
    Turn,
    Workspace,
    has_ended,
    holds_lease,
    is_uncertain,
    is_unsettled,
)
from ..values import (
    INCOMPLETE,
    PAYING,
    TERMINAL,
    UNRECLAIMED,
    Audit,
    BindingState,
    Checkpoint,
    Idle,
    Item,
    Late,
    Progress,
    RuntimeState,
    TerminalRecord,
    Work,
    WorkerCall,
)
from .call_observations import spell

LEASE, FENCE, ESCAPED_WRITER = 1, 2, 4
"""How a Session bears on the others of its Workspace."""
_BROKER_GOALS = (LEASE_RETURNS.name, WORKSPACE_USABLE.name)
_LEAK = "the model says that a Turn has ended and kept the lease, and the log shows nothing of the Broker. Add its tap"
_UNSEEN_ROW = "the model says that a Turn's row ends otherwise than its journal, and no line shows the row. Log it"
_UNSEEN_CANCEL = "the model says that a cancel misses a running tool, and no line shows the Broker. Add its tap"
_UNSEEN: dict[object, str] = {
    shell_forks: "descendant",
    detaches_session: "detach",
    loads_without_recovery: "client-load",
}


def _is_spent(e: Execution) -> bool:
    done = e.state in TERMINAL and e.call is WorkerCall.NONE and not e.child_alive and e.stalled_dispatcher is None
    return done and e is not e.turn.prepared and e is not e.turn.previous


def is_finished(t: Turn, view: View) -> bool:
    """It has ended everywhere, and has left nothing behind."""
    quiet = t.phase is Idle.IDLE and t.late is Late.NONE and not (t.handing_back or t.blocked or t.debt)
    settled = has_ended(t) and not is_unsettled(t) and not holds_lease(t)
    return quiet and settled and all(_is_spent(e) for e in view.all(Execution) if e.turn is t)


def _is_mute(t: Turn, view: View) -> bool:
    """It will never call its Broker again, which to a tap is as good as finished."""
    idle = t.phase is Idle.IDLE and t.late is Late.NONE and not (t.owed or t.debt or t.wake or holds_lease(t))
    over = t.checkpoint is Checkpoint.BEFORE_MODEL or t.record is not TerminalRecord.NONE
    return (
        idle and over and not view.is_named(t.session) and all(_is_spent(e) for e in view.all(Execution) if e.turn is t)
    )


@dataclass(frozen=True)
class TurnPolicy(Policy):
    turns: bool
    """Whether the log shows enough of Turns to call one wedged. A Broker tap does not."""
    rows: bool
    """Whether it shows how Turns end. If not, one that has only its last, unlogged steps left counts as ended."""
    wedges: bool
    shows_row: bool
    """Whether any line tells how a Turn's row ended."""
    shows_broker: bool
    """Whether any line is, samples or quotes something of the Broker's."""
    shows_cancel: bool
    keeps_sessions: bool
    keeps_executions: bool
    """A sample may come that lists them without their ids having been seen."""

    remedies = (Fault.REBOOT.value,)
    shared = LEASE | FENCE

    def holdings(self, view: View) -> int:
        leased = any(w.holder for w in view.all(Workspace))
        fenced = any(b.state in UNRECLAIMED for b in view.all(Binding))
        escaped = any(e.child_writes and not holds_lease(e.turn) for e in view.all(Execution))
        return LEASE * leased | FENCE * fenced | ESCAPED_WRITER * escaped

    def crowd(self, editor: Editor, held: int) -> None:
        for w, owner in zip(editor.all(Workspace)[: held > 0], editor.all(Owner), strict=False):
            other = editor.new(Session, workspace=w, owner=owner)
            if held & LEASE and w.holder is None:
                editor.set(w, holder=editor.new(Turn, session=other))
            if held & FENCE:
                editor.new(Binding, session=other, state=BindingState.LOST)

    def group(self, entity: Entity) -> Entity | None:
        if isinstance(entity, Execution):
            return entity.turn.session
        if isinstance(entity, Turn):
            return entity.session
        # A binding's own steps are the operator's and the scan's, which bear on every Session of the Workspace.
        return entity if isinstance(entity, Session) else None

    def finished(self, view: View) -> Iterable[Entity]:
        executions, turns, bindings = view.all(Execution), view.all(Turn), view.all(Binding)
        done = {t for t in turns if is_finished(t, view) or (not self.turns and _is_mute(t, view))}
        gone: set[Entity] = set()
        for e in executions:
            resolved = e.turn in done or (e.item is Item.RESOLVED and _is_spent(e) and e.capture not in INCOMPLETE)
            if resolved and not self.keeps_executions and not view.is_named(e):
                gone.add(e)
        done -= {e.turn for e in executions if e not in gone} | {t for t in done if view.is_named(t)}
        # A Session keeps its latest Turn, by which a crash is named and the next Turn is judged.
        gone |= {t for t in done if t.session.turn is not t}
        for s in () if self.keeps_sessions else view.all(Session):
            own = [b for b in bindings if b.session is s]
            busy = any(view.is_named(b) or b.state in UNRECLAIMED or b.audit is Audit.PREPARED for b in own)
            if not (busy or view.is_named(s) or (s.latched and self.turns)) and all(
                t in done for t in turns if t.session is s
            ):
                gone |= {s, *own, *(t for t in turns if t.session is s)}
        return gone

    def judges(self, property: str, entity: Entity) -> bool:
        return self.wedges and (self.turns or property in _BROKER_GOALS)

    def unshown(self, property: str, entity: Entity | None) -> str:
        if property == ROW_MATCHES_JOURNAL.name and not self.shows_row:
            return _UNSEEN_ROW
        if property == CANCEL_REACHES_TOOL.name and not self.shows_broker:
            return _UNSEEN_CANCEL
        if self.shows_broker or property not in _BROKER_GOALS or not isinstance(entity, Turn):
            return ""
        holder = entity if entity.member else entity.session.workspace.holder
        return _LEAK if holder and has_ended(holder) else ""

    def awaits(self, property: str, entity: Entity) -> bool:
        if isinstance(entity, Turn) and entity.debt and has_ended(entity) and not self.shows_broker:
            return False  # No line could show the payment.
        if self.rows or property in _BROKER_GOALS or not isinstance(entity, Turn):
            return True
        released = entity.phase is Work.SETTLE and entity.runtime is RuntimeState.RELEASED
        return entity.record is TerminalRecord.NONE and not released

    def fenced(self, view: View) -> bool:
        return any(e.capture in INCOMPLETE or is_uncertain(e) for e in view.all(Execution))

    def rescues(self, kind: Kind) -> bool:
        return kind.faults == self.remedies or (kind.step.actor is Actor.OPERATOR and not kind.faults)

    def describe(self, emission: Emission) -> str:
        answer: Reply = emission["answer"]
        text = "arrives" if answer is Answer.PENDING else answer.value.removeprefix("- ")
        if emission["watermark"] in (Watermark.REPLAY, Watermark.ADMISSION):
            text += f", at the watermark of {emission['watermark'].value}"
        lost = emission["delivery"] is not Delivery.DELIVERED
        return spell(emission["route"], f"{text} ({emission['delivery'].value})" if lost else text)

    def standing(self, entity: Entity) -> str:
        if not isinstance(entity, Turn):
            return ""
        if entity.item is not None and entity.item.progress is not Progress.NONE:
            return f"the Harness is at `{entity.phase.value} ({entity.item.progress.value})`"
        if entity.phase is not Idle.IDLE:
            return f"the Harness is at `{entity.phase.value}`"
        return (
            "the Harness owes a release" if entity.handing_back or entity.payment in PAYING else "no handler is running"
        )

    def unseen(self, kind: Kind) -> str:
        unseen_cancel = kind.step.function is cancels_turn and not self.shows_cancel
        return CANCEL if unseen_cancel else _UNSEEN.get(kind.step.function, "")
