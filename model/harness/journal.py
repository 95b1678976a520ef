"""The Harness's reads of the Session Store and appends to it, and the write latch."""

from quiesce.checker.language import because, fault, require

from ..calls import Fault, show_answer, strike
from ..routes import Answer, Channel, Route, route
from ..rules import rules
from ..state import Execution, Turn, has_open_call
from ..values import Checkpoint, Item, Late, Progress, Report, TerminalRecord, TurnStatus


@route(Channel.STORE, "read the journal", name="read")
def journal_read() -> None:
    pass


def read_journal(t: Turn, fails: bool) -> bool:
    if fails:
        fault(Fault.STORE_READ)
        strike(t)
        show_answer(journal_read, Answer.STORE_FAILED, t)
    return not fails


def append(route: Route, t: Turn, fails: bool, **request: object) -> bool:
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
    else:
        route.serve(t=t, **request)
    show_answer(route, Answer.STORE_FAILED if fails else Answer.OK, t)
    return not fails


def move_checkpoint(t: Turn, checkpoint: Checkpoint) -> None:
    t.checkpoint = checkpoint
    if t.report is Report.CURRENT:
        t.report = Report.STALE


@route(Channel.STORE, "commitCheckpoint", name="checkpoint")
def commit_checkpoint(t: Turn) -> None:
    for e in Execution:
        if e.turn is t and e.progress is Progress.CHECKPOINT:
            e.item = Item.IN_PROGRESS
    t.item = t.prepared
    move_checkpoint(t, Checkpoint.AWAIT_RUNTIME)


@route(Channel.STORE, "commitMessage", name="result")
def commit_result(t: Turn, e: Execution) -> None:
    e.item = Item.RESOLVED
    if has_open_call(t):
        move_checkpoint(t, Checkpoint.AWAIT_RUNTIME)
        return
    t.item = None
    move_checkpoint(t, Checkpoint.RESULTS_READY)
    if t.late is Late.START:  # The calls have ended, so its start can do nothing.
        t.late = Late.NONE
        t.late_at = None


@route(Channel.STORE, "commitFileHistory", name="marker")
def commit_marker() -> None:
    pass


def status_after(record: TerminalRecord) -> TurnStatus:
    if record is TerminalRecord.COMPLETED:
        return TurnStatus.COMPLETED
    return TurnStatus.CANCELLED if record is TerminalRecord.CANCELLED else TurnStatus.FAILED


@route(Channel.STORE, "settleTurn", name="terminal")
def commit_terminal(t: Turn, record: TerminalRecord) -> None:
    t.record = record
    if t.wake:
        t.status = status_after(record)
