"""The work of POST /session/:id/managed-runtime/cancel. It never acquires, and never starts a call."""

from quiesce.checker.language import because, require, step

from .actors import Actor
from .broker_client import call_release, call_status, call_stop
from .harness import end_handler, hand_back, item_of
from .journal import append, read_journal, resolve_item, write_terminal_record
from .replies import deliver_late_answer, hear_admission
from .routes import STILL_ACTIVE, Answer, Delivery, Route, Watermark
from .rules import LostRuntime, OwedRetry, rules
from .state import Turn
from .values import Attempt, Phase, Record


@step(Actor.HARNESS)
def cancel_reads_status(t: Turn, delivery: Delivery) -> None:
    """Cancel reads the item's state. It takes `settled` as stopped, and does not look at the capture."""
    require(t.phase in (Phase.CANCEL_STATUS, Phase.CANCEL_POLL), "no cancel is about to read a status")
    e = item_of(t)
    answer = call_status(t, e, False, delivery)
    abandoned = answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED
    if answer is Answer.SETTLED or (abandoned and rules.cancel_lost_runtime is not LostRuntime.NEVER):
        t.phase = Phase.CANCEL_RESOLVE
    elif answer not in STILL_ACTIVE:
        t.phase = Phase.CANCEL_FAIL
    elif t.phase is Phase.CANCEL_STATUS:
        t.phase = Phase.CANCEL_STOP


@step(Actor.HARNESS)
def cancel_stops_tool(t: Turn, delivery: Delivery) -> None:
    """Cancel sends :cancel for the item, ignores any error, and polls."""
    require(t.phase is Phase.CANCEL_STOP, "no cancel is about to stop a call")
    e = item_of(t)
    call_stop(t, e, delivery)
    t.phase = Phase.CANCEL_POLL


@step(Actor.HARNESS)
def cancel_resolves(t: Turn, store_fails: bool) -> None:
    """Cancel journals a cancelled result for the item, which moves the checkpoint."""
    require(t.phase is Phase.CANCEL_RESOLVE, "no cancel has a result to journal")
    e = item_of(t)
    if append(t, Route.COMMIT_RESULT, store_fails):
        resolve_item(t, e)
        t.phase = Phase.CANCEL_CLEAR
    else:
        t.phase = Phase.CANCEL_FAIL


@step(Actor.HARNESS)
def cancel_clears_marker(t: Turn, read_fails: bool, store_fails: bool) -> None:
    """Cancel reads the file history and clears its marker."""
    require(t.phase is Phase.CANCEL_CLEAR, "no cancel is about to clear the marker")
    require(not (read_fails and store_fails), "nothing is written after a failed read")
    if not read_journal(t, read_fails):
        t.phase = Phase.CANCEL_FAIL
    elif append(t, Route.COMMIT_MARKER, store_fails):
        t.phase = Phase.CANCEL_RELEASE if rules.cancel_releases_first else Phase.CANCEL_SETTLE
    else:
        t.phase = Phase.CANCEL_FAIL


@step(Actor.HARNESS)
def cancel_settles_turn(t: Turn, store_fails: bool) -> None:
    """Cancel writes the terminal record."""
    require(t.phase is Phase.CANCEL_SETTLE, "no cancel is about to write the terminal record")
    if write_terminal_record(t, Record.CANCELLED, store_fails):
        t.phase = Phase.CANCEL_ANSWER if rules.cancel_releases_first else Phase.CANCEL_RELEASE
    else:
        t.phase = Phase.CANCEL_FAIL


@step(Actor.HARNESS)
def cancel_releases(t: Turn, delivery: Delivery) -> None:
    """Cancel releases the Runtime Session. A 404 counts as done."""
    require(t.phase is Phase.CANCEL_RELEASE, "no cancel is about to release")
    answer = call_release(t, delivery)
    t.phase = Phase.CANCEL_SETTLE if rules.cancel_releases_first else Phase.CANCEL_ANSWER
    if answer in (Answer.OK, Answer.RUNTIME_SESSION_NOT_FOUND):
        t.owed = t.owed and rules.cancel_teardown_releases  # That build leaves the debt to its teardown.
    elif rules.failed_release_fails_cancel:
        t.phase = Phase.CANCEL_FAIL
    elif rules.owed_release_retry is OwedRetry.TIMER:
        hand_back(t)
    else:
        because("the failed release is only logged: cancel answers 200, so no replay comes to retry it")


@step(Actor.HARNESS)
def cancel_answers(t: Turn, delivery: Delivery) -> None:
    """Cancel answers. One that has failed forgets its admission."""
    require(t.phase in (Phase.CANCEL_ANSWER, Phase.CANCEL_FAIL), "no cancel is ready to answer")
    failed = t.phase is Phase.CANCEL_FAIL
    answer = Answer.MANAGED_RUNTIME_CANCEL_FAILED if failed else Answer.OK
    mark = Watermark.NONE if failed else Watermark.ADMISSION
    awaited = t.attempt is Attempt.AWAITING_CANCEL
    deliver_late_answer(t, Route.CANCEL, answer, delivery, awaited, mark)
    if failed:
        t.admitted = False
        t.blocked = rules.reopen_failed_session
    if rules.cancel_teardown_releases:
        hand_back(t)
    if awaited:
        hear_admission(t, Route.CANCEL, answer, delivery, mark)
    end_handler(t)
