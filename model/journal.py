"""The Harness's reads of the Session Store and appends to it, and the write latch."""

from quiesce.checker.language import because, fault, require

from .calls import Fault, show_answer, strike
from .routes import Answer, Route
from .rules import rules
from .state import Execution, Turn
from .values import Checkpoint, Count, Item, Late, Record, Report, TurnStatus


def read_journal(t: Turn, fails: bool) -> bool:
    if fails:
        fault(Fault.STORE_READ)
        strike(t)
        show_answer(Route.READ_JOURNAL, Answer.STORE_FAILED, t)
    return not fails


def append(t: Turn, route: Route, fails: bool) -> bool:
    """One transaction, with its retries. Guess: one that fails has not been applied."""
    if t.session.latched:
        require(not fails, "a latched Session sends nothing to the store")
        because("an earlier append failed, and the write latch stays set until the Session is opened again")
        show_answer(route, Answer.WRITES_STOPPED, t)
        return False
    if fails:
        fault(Fault.STORE_WRITE, route)
        strike(t)
        t.session.latched = rules.failed_append_latches
    show_answer(route, Answer.STORE_FAILED if fails else Answer.OK, t)
    return not fails


def move_checkpoint(t: Turn, checkpoint: Checkpoint) -> None:
    t.checkpoint = checkpoint
    if t.report is Report.CURRENT:
        t.report = Report.STALE


def resolve_item(t: Turn, e: Execution) -> None:
    e.item = Item.RESOLVED
    t.item = None
    move_checkpoint(t, Checkpoint.RESULTS_READY)
    if t.late is Late.START:  # The execution has ended, so its start can do nothing.
        t.late = Late.NONE
        t.late_at = None


def status_after(record: Record) -> TurnStatus:
    if record is Record.COMPLETED:
        return TurnStatus.COMPLETED
    return TurnStatus.CANCELLED if record is Record.CANCELLED else TurnStatus.FAILED


def write_terminal_record(t: Turn, record: Record, fails: bool) -> bool:
    if not append(t, Route.COMMIT_TERMINAL, fails):
        return False
    t.record = record
    t.rounds = Count.ZERO
    if t.wake:
        t.status = status_after(record)
    return True
