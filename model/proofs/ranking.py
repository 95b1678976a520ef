"""Why a cancel's retries come to an end: measures of progress that no single field shows, the weightiest first.

`quiesce prove` derives the rest of the rank, and the order of each measure's values. Nothing here is trusted.
"""

from enum import Enum

from ..broker.adoption import is_adopted
from ..harness import admission
from ..properties import cancelling_turn_ends
from ..state import Execution, Turn
from ..values import (
    RUNNING,
    TERMINAL,
    UNCERTAIN,
    Attempt,
    BindingState,
    Boot,
    Cancel,
    CancelPhase,
    Checkpoint,
    ExecutionState,
    Idle,
    Load,
    LoadPhase,
    Progress,
    Report,
    RuntimeState,
    Saved,
    TerminalRecord,
    Tool,
    Work,
    WorkerCall,
    WorkPhase,
)

WINDING_UP = (Work.ADOPT, Work.MODEL, Work.ACQUIRE, Work.RELEASE, Work.SETTLE)
FAILING = (Load.RELEASE, Load.ANSWER_UNKNOWN, Load.REFUSE, Cancel.FAIL)


class Submission(Enum):
    CLAIMED = "an attempt from before the cancel may still send the prompt"
    UNMARKED = "the next claim ends it"
    UNADMITTED = "the prompt will be sent again"
    UNHEARD = "the Harness has the prompt, and the coordinator has not heard that"
    RUNNING = "it has an epoch"


class Drive(Enum):
    WILL_LOAD = "it will send a drive load"
    LOADING = "it awaits a drive load"
    WILL_CONTINUE = "it will send continue"
    OVER = "every later attempt takes the cancel path"


class Effort(Enum):
    LIVE = "it has not been aborted"
    RESUMABLE = "the next load will wait for its approval again"
    FINISHING_CALL = "it sees its tool call to an end"
    WINDING_UP = "it releases and writes the terminal record"
    NONE = "none is running"


class Outcome(Enum):
    OPEN = "the item is active"
    UNKNOWN = "the item is UNKNOWN"
    FINAL = "the item has ended, or there is none"


class Round(Enum):
    FAILED = "the Session is blocked or latched, and will be closed"
    STALE = "the coordinator has yet to learn that"
    DETACHED = "it will load"
    LOADING = "a load is running"
    REPORTED = "it will act on the load's report"
    CANCELLING = "a cancel is running"
    FOLLOWING = "it has only to follow the stream"


def keeps_runtime(t: Turn) -> bool:
    """The Runtime Session has been neither released nor lost. Once it has, the next load ends the Turn."""
    if t.runtime in (RuntimeState.RELEASING, RuntimeState.RELEASED):
        return False
    return t.binding is None or t.binding.state is BindingState.READY


def submission(t: Turn) -> Submission:
    """How far the prompt has come."""
    if not t.marked:
        return Submission.CLAIMED if t.attempt is Attempt.CLAIMED else Submission.UNMARKED
    if t.checkpoint is Checkpoint.NONE:
        return Submission.UNADMITTED
    return Submission.RUNNING if t.has_epoch else Submission.UNHEARD


def drive(t: Turn) -> Drive:
    """What is left of an attempt that began before the cancel."""
    if t.cancel_path:
        return Drive.OVER
    if t.attempt is Attempt.AWAITING_LOAD:
        return Drive.LOADING
    if t.attempt is Attempt.CLAIMED and t.session.cached is Boot.NONE:
        return Drive.WILL_LOAD
    return Drive.WILL_CONTINUE if t.attempt is Attempt.CLAIMED and t.report is not Report.NONE else Drive.OVER


def work(t: Turn) -> Effort:
    """How far the Turn's own work is from its end. Only a prompt, a continue or a load starts it."""
    if not isinstance(t.phase, WorkPhase):
        waits = t.checkpoint is Checkpoint.AWAIT_ACTION and t.saved is Saved.PLAN
        return Effort.RESUMABLE if waits else Effort.NONE
    if admission.can_abort(t):
        return Effort.LIVE
    ends = t.phase in WINDING_UP or (t.phase is Work.CONSUME and t.tool is Tool.NONE)
    return Effort.WINDING_UP if ends else Effort.FINISHING_CALL


def outcome(t: Turn) -> Outcome:
    """What the Broker knows of the item in progress. If it stays UNKNOWN, the next load ends the Turn."""
    if t.item is None or t.item.state in TERMINAL or isinstance(t.phase, WorkPhase):
        return Outcome.FINAL
    return Outcome.UNKNOWN if t.item.state is ExecutionState.UNKNOWN else Outcome.OPEN


def is_before_result(t: Turn, e: Execution) -> bool:
    if t.phase is Load.CALLS:
        return e.progress is Progress.STATUS
    return t.phase in (Load.ANSWER, Idle.IDLE, Cancel.CALLS) and e.progress is not Progress.RESOLVE


def is_doomed(t: Turn) -> bool:
    """This round of load and cancel will come to nothing. Only a fault, or a fall in a part above, dooms one."""
    if takeover_round(t) not in (Round.LOADING, Round.REPORTED, Round.CANCELLING):
        return False
    stray_load = isinstance(t.phase, LoadPhase) and not (t.passive and t.attempt is Attempt.AWAITING_LOAD)
    stray_cancel = isinstance(t.phase, CancelPhase) and t.session.cached is not Boot.CURRENT
    if stray_load or stray_cancel or t.session.latched or t.phase in FAILING:
        return True
    e = t.item
    if e is None or t.record is not TerminalRecord.NONE or not is_before_result(t, e):
        return False
    if e.state not in TERMINAL and not (is_adopted(t.session.owner, t) and keeps_runtime(t)):
        return True
    if e.state in UNCERTAIN:
        followed = e.state is ExecutionState.UNKNOWN and e.shell and (e.call in RUNNING or e.call is WorkerCall.DONE)
        return not followed and t.phase is not Load.CALLS
    return e.progress is Progress.POLL_STOPPED and e.state is not ExecutionState.SETTLED and e.dispatcher is None


def takeover_round(t: Turn) -> Round:
    """How far the current round of load and cancel has come."""
    if isinstance(t.phase, LoadPhase):
        return Round.LOADING
    if isinstance(t.phase, CancelPhase):
        return Round.CANCELLING
    if t.phase is not Idle.IDLE:
        return Round.DETACHED if t.session.cached is Boot.NONE else Round.FOLLOWING
    if t.blocked or t.session.latched:
        return Round.FAILED
    if t.session.cached is not Boot.CURRENT:
        return Round.STALE if t.session.cached is Boot.STALE else Round.DETACHED
    return Round.REPORTED if t.report is not Report.NONE and t.record is TerminalRecord.NONE else Round.FOLLOWING


RANKS = {cancelling_turn_ends: (keeps_runtime, submission, drive, work, outcome, is_doomed, takeover_round)}
