"""The work of POST /session/:id/managed-runtime/cancel. It never acquires, and never starts a call."""

from quiesce.checker.language import Fair, because, require, step

from ..actors import Actor, Is
from ..broker.executions import status, stop
from ..broker.sessions import release
from ..calls import call, heard
from ..coordinator.replies import deliver_late_answer, hear_admission
from ..routes import STILL_ACTIVE, Answer, Delivery, Watermark
from ..rules import LostRuntime, OwedRetry, rules
from ..state import Execution, Turn
from ..values import Attempt, Cancel, Progress, TerminalRecord
from .admission import cancel_takeover
from .journal import Write, append, commit_marker, commit_result, commit_terminal, read_journal
from .rounds import finish_call, is_at, leave_calls
from .session import end_handler, hand_back


@step(Actor.HARNESS)
def cancel_reads_status(e: Execution, delivery: Delivery) -> None:
    """Cancel reads the item's state. It takes `settled` as stopped, and does not look at the capture."""
    require(
        is_at(e, Cancel.CALLS, Progress.STATUS) or is_at(e, Cancel.CALLS, Progress.POLL_STOPPED),
        "no cancel is about to read a status",
    )
    answer = call(status, e.turn, delivery, e)
    abandoned = answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED
    if answer is Answer.SETTLED or (abandoned and rules.cancel_lost_runtime is not LostRuntime.NEVER):
        e.progress = Progress.RESOLVE
    elif answer is Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN and rules.load_reconciles and e.progress is Progress.STATUS:
        e.progress = Progress.STOP
    elif answer not in STILL_ACTIVE:
        leave_calls(e.turn, Cancel.FAIL)
    elif e.progress is Progress.STATUS:
        e.progress = Progress.STOP


@step(Actor.HARNESS)
def cancel_stops_tool(e: Execution, delivery: Delivery) -> None:
    """Cancel sends :cancel for the item, ignores any error, and polls."""
    require(is_at(e, Cancel.CALLS, Progress.STOP), "no cancel is about to stop a call")
    call(stop, e.turn, delivery, e)
    e.progress = Progress.POLL_STOPPED


@step(Actor.HARNESS)
def cancel_resolves(e: Execution, write: Write) -> None:
    """Cancel journals a cancelled result for the item, which moves the checkpoint."""
    require(is_at(e, Cancel.CALLS, Progress.RESOLVE) and e.after is None, "no cancel has a result to journal")
    require(
        all(other.progress in (Progress.NONE, Progress.RESOLVE) for other in Execution if other.turn is e.turn),
        "it stops every call before it journals any",
    )
    if append(commit_result, e.turn, write, e=e):
        finish_call(e, Cancel.CLEAR)
    else:
        leave_calls(e.turn, Cancel.FAIL)


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def cancel_clears_marker(t: Turn, read_fails: bool, write: Write) -> None:
    """Cancel reads the file history and clears its marker."""
    require(t.phase is Cancel.CLEAR, "no cancel is about to clear the marker")
    require(not read_fails or write is Write.APPLIED, "nothing is written after a failed read")
    if not read_journal(t, read_fails):
        t.phase = Cancel.FAIL
    elif append(commit_marker, t, write):
        t.phase = Cancel.RELEASE if rules.cancel_releases_first else Cancel.SETTLE
    else:
        t.phase = Cancel.FAIL


@step(Actor.HARNESS)
def cancel_settles_turn(t: Turn, write: Write) -> None:
    """Cancel writes the terminal record."""
    require(t.phase is Cancel.SETTLE, "no cancel is about to write the terminal record")
    if append(commit_terminal, t, write, record=TerminalRecord.CANCELLED):
        t.phase = Cancel.ANSWER if rules.cancel_releases_first else Cancel.RELEASE
    else:
        t.phase = Cancel.FAIL


@step(Actor.HARNESS)
def cancel_releases(t: Turn, delivery: Delivery) -> None:
    """Cancel releases the Runtime Session. A 404 counts as done."""
    require(t.phase is Cancel.RELEASE, "no cancel is about to release")
    answer = call(release, t, delivery)
    t.phase = Cancel.SETTLE if rules.cancel_releases_first else Cancel.ANSWER
    if answer in (Answer.OK, Answer.RUNTIME_SESSION_NOT_FOUND):
        t.owed = t.owed and rules.cancel_teardown_releases  # That build leaves the debt to its teardown.
    elif rules.failed_release_fails_cancel:
        t.phase = Cancel.FAIL
    elif rules.owed_release_retry is OwedRetry.TIMER:
        hand_back(t)
    elif not t.debt:
        because("the failed release is only logged: cancel answers 200, so no replay comes to retry it")


@step(Actor.HARNESS, Fair.WEAK, Is.END_OF_REQUEST)
def cancel_answers(t: Turn, delivery: Delivery) -> None:
    """Cancel answers. One that has failed forgets its admission."""
    require(t.phase in (Cancel.ANSWER, Cancel.FAIL), "no cancel is ready to answer")
    failed = t.phase is Cancel.FAIL
    answer = Answer.MANAGED_RUNTIME_CANCEL_FAILED if failed else Answer.OK
    mark = Watermark.NONE if failed else Watermark.ADMISSION
    awaited = t.attempt is Attempt.AWAITING_CANCEL
    deliver_late_answer(t, cancel_takeover, answer, delivery, awaited, mark)
    if failed:
        t.admitted = False
        t.blocked = rules.reopen_failed_session
    if rules.cancel_teardown_releases:
        hand_back(t)
    if awaited:
        hear_admission(t, heard(answer, delivery))
    end_handler(t)
