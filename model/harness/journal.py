"""The Harness's reads of the Session Store and appends to it, and the write latch."""

from enum import Enum

from quiesce.checker.language import Settings, because, fault, require, rule

from ..calls import Fault, show_answer, strike
from ..routes import Answer, Channel, Route, route
from ..rules import HARNESS, READ, cited, rules
from ..state import Execution, Turn, has_open_call
from ..values import Action, Checkpoint, Item, Late, Progress, Report, Saved, TerminalRecord, TurnStatus


class Write(Enum):
    """What comes of an append, with its retries."""

    APPLIED = "applied"
    FAILED = "failed"
    UNACKNOWLEDGED = "applied, and its reply lost"


class JournalRules(Settings):
    append_settles: bool = rule(
        False,
        HARNESS,
        cited(READ, "design 2026-11-16-hosted-journal-append-settlement"),
        "Before an append reports a failure, it reads from the journal's head whether it has landed.",
    )


journal_rules = JournalRules()


@route(Channel.STORE, "read the journal", name="read")
def journal_read() -> None:
    pass


def read_journal(t: Turn, fails: bool) -> bool:
    if fails:
        fault(Fault.STORE_READ)
        strike(t)
        show_answer(journal_read, Answer.STORE_FAILED, t)
    return not fails


def append(route: Route, t: Turn, write: Write = Write.APPLIED, **request: object) -> bool:
    """One transaction. Returns whether the Harness knows that it has landed."""
    if t.session.latched:
        require(write is Write.APPLIED, "a latched Session sends nothing to the store")
        because("an earlier append failed, and the write latch stays set until the Session is opened again")
        show_answer(route, Answer.WRITES_STOPPED, t)
        return False
    if write is Write.FAILED:
        fault(Fault.STORE_WRITE, route)
    elif write is Write.UNACKNOWLEDGED:
        fault(Fault.STORE_REPLY, route)
        because("the append has landed, and its reply is lost")
    if write is not Write.APPLIED:
        strike(t)
    if write is not Write.FAILED:
        route.serve(t=t, **request)
    known = write is Write.APPLIED or (write is Write.UNACKNOWLEDGED and journal_rules.append_settles)
    if not known:
        t.session.latched = rules.failed_append_latches
    show_answer(route, Answer.OK if known else Answer.STORE_FAILED, t)
    return known


def move_checkpoint(t: Turn, checkpoint: Checkpoint) -> None:
    t.checkpoint = checkpoint
    if t.report is Report.CURRENT:
        t.report = Report.STALE


def forget_saved(t: Turn) -> None:
    t.saved = Saved.NOTHING
    t.planned = None
    for e in Execution:
        if e.turn is t:
            e.planned = False


@route(Channel.STORE, "commitCheckpoint", name="checkpoint")
def commit_checkpoint(t: Turn, checkpoint: Checkpoint) -> None:
    """One await_runtime names every call of the round."""
    if checkpoint is Checkpoint.AWAIT_RUNTIME:
        for e in Execution:
            if e.turn is t and e.progress is Progress.CHECKPOINT:
                e.item = Item.IN_PROGRESS
        t.item = t.prepared
        forget_saved(t)
    move_checkpoint(t, checkpoint)


@route(Channel.STORE, "commitAction", name="action")
def commit_action(t: Turn, action: Action) -> None:
    t.action = action
    if action is Action.REQUESTED:
        move_checkpoint(t, Checkpoint.AWAIT_ACTION)


@route(Channel.STORE, "commitMessage", name="result")
def commit_result(t: Turn, e: Execution) -> None:
    e.item = Item.RESOLVED
    for later in Execution:
        if later.after is e:
            later.after = None
    if t.late is Late.START:  # The call has ended, so its start can do nothing.
        t.late = Late.NONE
        t.late_at = None
    if has_open_call(t):
        move_checkpoint(t, Checkpoint.AWAIT_RUNTIME)
    else:
        t.item = None
        move_checkpoint(t, Checkpoint.RESULTS_READY)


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
    forget_saved(t)
    if t.wake:
        t.status = status_after(record)
