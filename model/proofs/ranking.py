"""Why a cancel settles: a rank that only a fault can raise, and that always names a step which lowers it.

The parts are compared in order. True is above False, and an Enum's members are listed from the highest down. The
first part whose value is in HELPFUL names the step to wait for, and the parts after it do not count. Nothing here is
trusted: `quiesce prove` has z3 check it all.
"""

from enum import Enum

from ..broker import bindings, dispatch
from ..broker.adoption import is_adopted
from ..coordinator import requests
from ..environment import timers
from ..harness import admission, cancel, load, session, turn
from ..properties import cancelling_turn_ends
from ..proposals import boundary
from ..state import Binding, Execution, Turn, has_active_execution
from ..values import (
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
    Late,
    Load,
    LoadPhase,
    Phase,
    Progress,
    Report,
    RuntimeState,
    TerminalRecord,
    Unit,
    Work,
    WorkerCall,
    WorkPhase,
)

WINDING_UP = (Work.ADOPT, Work.MODEL, Work.ACQUIRE, Work.RELEASE, Work.SETTLE)
AT_CALLS = (Work.CALLS, Load.CALLS, Cancel.CALLS)
RELEASING = (Work.RELEASE, Load.RELEASE, Cancel.RELEASE)
FAILING = (Load.RELEASE, Load.ANSWER_UNKNOWN, Load.REFUSE, Cancel.FAIL)


class Scan(Enum):
    AWAITED = "the host has rebooted, and no acquire is answered until the scan has found that"
    NOT_NEEDED = "not needed"


class Drive(Enum):
    UNSUBMITTED = "the prompt has not been admitted"
    WILL_LOAD = "it will send a drive load"
    LOADING = "it awaits a drive load"
    WILL_CONTINUE = "it will send continue"
    OVER = "every later attempt takes the cancel path"


class Effort(Enum):
    LIVE = "it has not been aborted"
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


class Next(Enum):
    TURN_STOP = "the Turn cancels its call"
    LOAD_STATUS = "the load reads the status"
    LOAD_START = "the load starts the call"
    CANCEL_STATUS = "the cancel reads the status"
    CANCEL_STOP = "the cancel stops the call"
    STORE_EXECUTING = "the dispatcher stores EXECUTING"
    START_TOOL = "the tool starts"
    FINISH_TOOL = "the tool ends"
    STORE_RESULT = "the Broker stores the result"
    END_POLLING = "the poll reaches its limit"
    TURN_POLL = "the Turn's poll sees the end"
    LOAD_POLL = "the load's poll sees the end"
    CANCEL_POLL = "the cancel's poll sees the end"
    TURN_RESOLVE = "the Turn journals the result"
    LOAD_RESOLVE = "the load journals the result"
    CANCEL_RESOLVE = "the cancel journals the result"

    KILL_UNIT = "the Broker kills the unit"
    EMPTY_UNIT = "the unit empties"
    TURN_RELEASE = "the Turn releases"
    LOAD_RELEASE = "the load releases"
    CANCEL_RELEASE = "the cancel releases"

    CLAIM = "the coordinator claims the Turn"
    CREATE = "it creates the Session"
    MEET = "it finds its attachment stale"
    LOAD = "it loads"
    PROMPT = "it sends the prompt"
    CONTINUE = "it sends continue"
    CANCEL = "it sends cancel"
    OPEN_STREAM = "it opens the stream"
    CONSUME = "it consumes the terminal event"


def reboot_scan(t: Turn) -> Scan:
    """Whether the Session's worker went with a reboot that the Broker has yet to notice."""
    b = t.session.binding
    return Scan.AWAITED if b is not None and b.state is BindingState.READY and b.rebooted else Scan.NOT_NEEDED


def has_late_call(t: Turn) -> bool:
    """A call that timed out may still take effect."""
    return t.late is not Late.NONE


def keeps_runtime(t: Turn) -> bool:
    """The Runtime Session has been neither released nor lost. Once it has, the next load ends the Turn."""
    if t.runtime in (RuntimeState.RELEASING, RuntimeState.RELEASED):
        return False
    return t.binding is None or t.binding.state is BindingState.READY


def drive(t: Turn) -> Drive:
    """What is left of an attempt that began before the cancel."""
    if t.checkpoint is Checkpoint.NONE:
        return Drive.UNSUBMITTED
    if t.cancel_path:
        return Drive.OVER
    if t.attempt is Attempt.AWAITING_LOAD:
        return Drive.LOADING
    if t.attempt is Attempt.CLAIMED and t.session.cached is Boot.NONE:
        return Drive.WILL_LOAD
    return Drive.WILL_CONTINUE if t.attempt is Attempt.CLAIMED and t.report is not Report.NONE else Drive.OVER


def work(t: Turn) -> Effort:
    """How far the Turn's own work is from its end. Only a prompt or a continue starts it."""
    if not isinstance(t.phase, WorkPhase):
        return Effort.NONE
    if admission.can_abort(t):
        return Effort.LIVE
    return Effort.WINDING_UP if t.phase in WINDING_UP else Effort.FINISHING_CALL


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
    if stray_load or t.session.latched or t.phase in FAILING:
        return True
    e = t.item
    if e is None or t.record is not TerminalRecord.NONE or not is_before_result(t, e):
        return False
    if e.state not in TERMINAL and not (is_adopted(t.session.owner, t) and keeps_runtime(t)):
        return True
    if e.progress is Progress.POLL_STOPPED:
        return e.state is not ExecutionState.SETTLED and e.claim is None
    return e.state in UNCERTAIN and t.phase is not Load.CALLS


def takeover_round(t: Turn) -> Round:
    """How far the current round of load and cancel has come."""
    if isinstance(t.phase, LoadPhase):
        return Round.LOADING
    if isinstance(t.phase, CancelPhase):
        return Round.CANCELLING
    if t.phase is not Idle.IDLE:
        return Round.FOLLOWING
    if t.blocked or t.session.latched:
        return Round.FAILED
    if t.session.cached is not Boot.CURRENT:
        return Round.STALE if t.session.cached is Boot.STALE else Round.DETACHED
    return Round.REPORTED if t.report is not Report.NONE and t.record is TerminalRecord.NONE else Round.FOLLOWING


def phase(t: Turn) -> Phase:
    """The running handler's phase."""
    return t.phase


def next_step(t: Turn) -> Next:
    """What a poll or a release waits for, or else what the coordinator does next."""
    if t.phase in AT_CALLS and t.item is not None:
        return next_for_call(t, t.item)
    return next_for_release(t) if t.phase in RELEASING else next_for_coordinator(t)


def next_for_call(t: Turn, e: Execution) -> Next:
    if e.progress is Progress.RESOLVE:
        if t.phase is Work.CALLS:
            return Next.TURN_RESOLVE
        return Next.LOAD_RESOLVE if t.phase is Load.CALLS else Next.CANCEL_RESOLVE
    if t.phase is Work.CALLS and e.progress is not Progress.POLL_STOPPED:
        return Next.TURN_STOP
    if e.progress is Progress.STATUS:
        return Next.LOAD_STATUS if t.phase is Load.CALLS else Next.CANCEL_STATUS
    if e.progress in (Progress.START, Progress.STOP):
        return Next.LOAD_START if t.phase is Load.CALLS else Next.CANCEL_STOP
    if e.state in TERMINAL:
        if t.phase is Work.CALLS:
            return Next.TURN_POLL
        return Next.LOAD_POLL if t.phase is Load.CALLS else Next.CANCEL_POLL
    if e.claim is None:
        return Next.END_POLLING
    if e.state is ExecutionState.DISPATCHING:
        return Next.STORE_EXECUTING
    if e.call is WorkerCall.DONE or t.binding is None or not t.binding.worker_alive:
        return Next.STORE_RESULT
    return Next.START_TOOL if e.call is WorkerCall.SENDING else Next.FINISH_TOOL


def next_for_release(t: Turn) -> Next:
    b = t.binding
    broker = t.session.owner
    allowed = is_adopted(broker, t) and bindings.can_reach(broker, b) and not has_active_execution(t)
    if allowed and b is not None and b.unit is not Unit.EMPTY:
        return Next.KILL_UNIT if b.unit is Unit.USED else Next.EMPTY_UNIT
    if t.phase is Work.RELEASE:
        return Next.TURN_RELEASE
    return Next.LOAD_RELEASE if t.phase is Load.RELEASE else Next.CANCEL_RELEASE


def next_for_coordinator(t: Turn) -> Next:
    s = t.session
    if t.attempt is not Attempt.CLAIMED:
        return Next.CLAIM if t.attempt is Attempt.BACKING_OFF else Next.CONSUME
    if s.cached is Boot.STALE:
        return Next.MEET
    if s.cached is Boot.NONE:
        return Next.CREATE if s.boot is Boot.NONE else Next.LOAD
    if t.checkpoint is Checkpoint.NONE:
        return Next.PROMPT
    if t.report is Report.NONE:
        return Next.OPEN_STREAM
    return Next.CANCEL if t.cancel_path else Next.CONTINUE


def is_busy(t: Turn) -> bool:
    """The Broker would refuse a release at once, because an execution is active."""
    return t.phase in RELEASING and has_active_execution(t)


def item(t: Turn) -> Execution | None:
    return t.item


def binding(t: Turn) -> Binding | None:
    return t.binding


def session_binding(t: Turn) -> Binding | None:
    return t.session.binding


RANKS = {
    cancelling_turn_ends: (
        reboot_scan,
        has_late_call,
        keeps_runtime,
        drive,
        work,
        outcome,
        is_doomed,
        takeover_round,
        phase,
        is_busy,
        next_step,
    )
}

HELPFUL = {
    Scan.AWAITED: bindings.scan_finds_worker_gone,
    Effort.LIVE: requests.sends_live_cancel,
    Round.FAILED: session.close_failed_session,
    Work.WARM: turn.turn_warms,
    Work.ADOPT: turn.turn_stops_waiting,
    Work.MODEL: turn.turn_stops_waiting,
    Work.ACQUIRE: turn.turn_stops_waiting,
    Work.PREPARE: turn.turn_prepares,
    Work.CHECKPOINT: turn.turn_checkpoints,
    Next.TURN_STOP: turn.turn_stops_tool,
    Next.TURN_RESOLVE: turn.turn_resolves,
    Work.SETTLE: turn.turn_settles,
    Load.ACQUIRE: load.load_acquires,
    Next.LOAD_STATUS: load.load_reads_status,
    Next.LOAD_START: load.load_starts,
    Next.LOAD_RESOLVE: load.load_resolves,
    Load.SETTLE: load.load_settles,
    Load.ANSWER: load.load_answers,
    Load.ANSWER_UNKNOWN: load.load_answers,
    Load.REFUSE: load.load_answers,
    Next.CANCEL_STATUS: cancel.cancel_reads_status,
    Next.CANCEL_STOP: cancel.cancel_stops_tool,
    Next.CANCEL_RESOLVE: cancel.cancel_resolves,
    Cancel.CLEAR: cancel.cancel_clears_marker,
    Cancel.SETTLE: cancel.cancel_settles_turn,
    Cancel.ANSWER: cancel.cancel_answers,
    Cancel.FAIL: cancel.cancel_answers,
    Next.STORE_EXECUTING: dispatch.store_executing,
    Next.START_TOOL: dispatch.tool_starts,
    Next.FINISH_TOOL: dispatch.tool_finishes,
    Next.STORE_RESULT: dispatch.store_result,
    Next.END_POLLING: timers.polling_ends,
    Next.TURN_POLL: turn.turn_polls,
    Next.LOAD_POLL: load.load_polls,
    Next.CANCEL_POLL: cancel.cancel_reads_status,
    Next.KILL_UNIT: boundary.kill_unit,
    Next.EMPTY_UNIT: boundary.unit_empties,
    Next.TURN_RELEASE: turn.turn_releases,
    Next.LOAD_RELEASE: load.load_releases,
    Next.CANCEL_RELEASE: cancel.cancel_releases,
    Next.CLAIM: requests.claims_turn,
    Next.CREATE: requests.creates_session,
    Next.MEET: requests.meets_new_harness,
    Next.LOAD: requests.sends_load,
    Next.PROMPT: requests.sends_prompt,
    Next.CONTINUE: requests.sends_continue,
    Next.CANCEL: requests.sends_cancel,
    Next.OPEN_STREAM: requests.opens_stream,
    Next.CONSUME: requests.consumes_terminal_event,
}

SUBJECTS = {
    bindings.scan_finds_worker_gone: session_binding,
    dispatch.store_executing: item,
    dispatch.tool_starts: item,
    dispatch.tool_finishes: item,
    dispatch.store_result: item,
    turn.turn_stops_tool: item,
    turn.turn_polls: item,
    turn.turn_resolves: item,
    load.load_reads_status: item,
    load.load_starts: item,
    load.load_polls: item,
    load.load_resolves: item,
    cancel.cancel_reads_status: item,
    cancel.cancel_stops_tool: item,
    cancel.cancel_resolves: item,
    timers.polling_ends: item,
    boundary.kill_unit: binding,
    boundary.unit_empties: binding,
}
"""Who takes a helpful step, where it is not the Turn."""
