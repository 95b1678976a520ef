"""Why a cancel settles: a rank that only a fault can raise, and that always names a step which lowers it.

The parts are compared in order. True is above False, and an Enum's members are listed from the highest down. The
first part whose value is in HELPFUL names the step to wait for, and the parts after it do not count. Nothing here is
trusted: `quiesce prove` has z3 check it all.
"""

from enum import Enum

from . import bindings, boundary, coordinator, dispatch, harness, harness_cancel, harness_load, harness_turn, timers
from .broker import is_adopted
from .properties import cancelling_turn_ends
from .state import Binding, Execution, Turn, has_active_execution
from .values import (
    CANCEL_PHASES,
    LOAD_PHASES,
    TERMINAL,
    TURN_PHASES,
    UNCERTAIN,
    Attempt,
    BindingState,
    Boot,
    Call,
    Checkpoint,
    ExecutionState,
    Late,
    Phase,
    Record,
    Report,
    RuntimeState,
    Unit,
)

WINDING_UP = (Phase.ADOPT, Phase.MODEL, Phase.ACQUIRE, Phase.RELEASE, Phase.SETTLE)
POLLING = (Phase.POLL_STOPPED, Phase.LOAD_POLL, Phase.CANCEL_POLL)
RELEASING = (Phase.RELEASE, Phase.LOAD_RELEASE, Phase.CANCEL_RELEASE)
FAILING = (Phase.LOAD_RELEASE, Phase.LOAD_ANSWER_UNKNOWN, Phase.LOAD_REFUSE, Phase.CANCEL_FAIL)
BEFORE_RESULT = (
    Phase.LOAD_STATUS,
    Phase.LOAD_ANSWER,
    Phase.IDLE,
    Phase.CANCEL_STATUS,
    Phase.CANCEL_STOP,
    Phase.CANCEL_POLL,
)


class Scan(Enum):
    AWAITED = "the host has rebooted, and no acquire is answered until the scan has found that"
    NOT_NEEDED = "not needed"


class Drive(Enum):
    UNSUBMITTED = "the prompt has not been admitted"
    WILL_LOAD = "it will send a drive load"
    LOADING = "it awaits a drive load"
    WILL_CONTINUE = "it will send continue"
    OVER = "every later attempt takes the cancel path"


class Work(Enum):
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
    STORE_EXECUTING = "the dispatcher stores EXECUTING"
    START_TOOL = "the tool starts"
    FINISH_TOOL = "the tool ends"
    STORE_RESULT = "the Broker stores the result"
    END_POLLING = "the poll reaches its limit"
    TURN_POLL = "the Turn's poll sees the end"
    LOAD_POLL = "the load's poll sees the end"
    CANCEL_POLL = "the cancel's poll sees the end"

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


def work(t: Turn) -> Work:
    """How far the Turn's own work is from its end. Only a prompt or a continue starts it."""
    if t.phase not in TURN_PHASES:
        return Work.NONE
    if coordinator.can_abort(t):
        return Work.LIVE
    return Work.WINDING_UP if t.phase in WINDING_UP else Work.FINISHING_CALL


def outcome(t: Turn) -> Outcome:
    """What the Broker knows of the item in progress. If it stays UNKNOWN, the next load ends the Turn."""
    if t.item is None or t.item.state in TERMINAL or t.phase in TURN_PHASES:
        return Outcome.FINAL
    return Outcome.UNKNOWN if t.item.state is ExecutionState.UNKNOWN else Outcome.OPEN


def is_doomed(t: Turn) -> bool:
    """This round of load and cancel will come to nothing. Only a fault, or a fall in a part above, dooms one."""
    if takeover_round(t) not in (Round.LOADING, Round.REPORTED, Round.CANCELLING):
        return False
    stray_load = t.phase in LOAD_PHASES and not (t.passive and t.attempt is Attempt.AWAITING_LOAD)
    if stray_load or t.session.latched or t.phase in FAILING:
        return True
    e = t.item
    if e is None or t.record is not Record.NONE or t.phase not in BEFORE_RESULT:
        return False
    if e.state not in TERMINAL and not (is_adopted(t.session.owner, t) and keeps_runtime(t)):
        return True
    if t.phase is Phase.CANCEL_POLL:
        return e.state is not ExecutionState.SETTLED and e.claim is None
    return e.state in UNCERTAIN and t.phase is not Phase.LOAD_STATUS


def takeover_round(t: Turn) -> Round:
    """How far the current round of load and cancel has come."""
    if t.phase in LOAD_PHASES:
        return Round.LOADING
    if t.phase in CANCEL_PHASES:
        return Round.CANCELLING
    if t.phase is not Phase.IDLE:
        return Round.FOLLOWING
    if t.blocked or t.session.latched:
        return Round.FAILED
    if t.session.cached is not Boot.CURRENT:
        return Round.STALE if t.session.cached is Boot.STALE else Round.DETACHED
    return Round.REPORTED if t.report is not Report.NONE and t.record is Record.NONE else Round.FOLLOWING


def phase(t: Turn) -> Phase:
    """The running handler's phase."""
    return t.phase


def next_step(t: Turn) -> Next:
    """What a poll or a release waits for, or else what the coordinator does next."""
    if t.phase in POLLING:
        return next_for_poll(t)
    return next_for_release(t) if t.phase in RELEASING else next_for_coordinator(t)


def next_for_poll(t: Turn) -> Next:
    e = t.item
    if e is None or e.state in TERMINAL:
        if t.phase is Phase.POLL_STOPPED:
            return Next.TURN_POLL
        return Next.LOAD_POLL if t.phase is Phase.LOAD_POLL else Next.CANCEL_POLL
    if e.claim is None:
        return Next.END_POLLING
    if e.state is ExecutionState.DISPATCHING:
        return Next.STORE_EXECUTING
    if e.call is Call.DONE or t.binding is None or not t.binding.worker_alive:
        return Next.STORE_RESULT
    return Next.START_TOOL if e.call is Call.SENDING else Next.FINISH_TOOL


def next_for_release(t: Turn) -> Next:
    b = t.binding
    broker = t.session.owner
    allowed = is_adopted(broker, t) and bindings.can_reach(broker, b) and not has_active_execution(t)
    if allowed and b is not None and b.unit is not Unit.EMPTY:
        return Next.KILL_UNIT if b.unit is Unit.USED else Next.EMPTY_UNIT
    if t.phase is Phase.RELEASE:
        return Next.TURN_RELEASE
    return Next.LOAD_RELEASE if t.phase is Phase.LOAD_RELEASE else Next.CANCEL_RELEASE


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
    Work.LIVE: coordinator.sends_live_cancel,
    Round.FAILED: harness.close_failed_session,
    Phase.WARM: harness_turn.turn_warms,
    Phase.ADOPT: harness_turn.turn_stops_waiting,
    Phase.MODEL: harness_turn.turn_stops_waiting,
    Phase.ACQUIRE: harness_turn.turn_stops_waiting,
    Phase.PREPARE: harness_turn.turn_prepares,
    Phase.PREPARE_AGAIN: harness_turn.turn_prepares,
    Phase.CHECKPOINT: harness_turn.turn_checkpoints,
    Phase.START: harness_turn.turn_stops_tool,
    Phase.POLL: harness_turn.turn_stops_tool,
    Phase.RESOLVE: harness_turn.turn_resolves,
    Phase.SETTLE: harness_turn.turn_settles,
    Phase.LOAD_ACQUIRE: harness_load.load_acquires,
    Phase.LOAD_STATUS: harness_load.load_reads_status,
    Phase.LOAD_START: harness_load.load_starts,
    Phase.LOAD_RESOLVE: harness_load.load_resolves,
    Phase.LOAD_SETTLE: harness_load.load_settles,
    Phase.LOAD_ANSWER: harness_load.load_answers,
    Phase.LOAD_ANSWER_UNKNOWN: harness_load.load_answers,
    Phase.LOAD_REFUSE: harness_load.load_answers,
    Phase.CANCEL_STATUS: harness_cancel.cancel_reads_status,
    Phase.CANCEL_STOP: harness_cancel.cancel_stops_tool,
    Phase.CANCEL_RESOLVE: harness_cancel.cancel_resolves,
    Phase.CANCEL_CLEAR: harness_cancel.cancel_clears_marker,
    Phase.CANCEL_SETTLE: harness_cancel.cancel_settles_turn,
    Phase.CANCEL_ANSWER: harness_cancel.cancel_answers,
    Phase.CANCEL_FAIL: harness_cancel.cancel_answers,
    Next.STORE_EXECUTING: dispatch.store_executing,
    Next.START_TOOL: dispatch.tool_starts,
    Next.FINISH_TOOL: dispatch.tool_finishes,
    Next.STORE_RESULT: dispatch.store_result,
    Next.END_POLLING: timers.polling_ends,
    Next.TURN_POLL: harness_turn.turn_polls,
    Next.LOAD_POLL: harness_load.load_polls,
    Next.CANCEL_POLL: harness_cancel.cancel_reads_status,
    Next.KILL_UNIT: boundary.kill_unit,
    Next.EMPTY_UNIT: boundary.unit_empties,
    Next.TURN_RELEASE: harness_turn.turn_releases,
    Next.LOAD_RELEASE: harness_load.load_releases,
    Next.CANCEL_RELEASE: harness_cancel.cancel_releases,
    Next.CLAIM: coordinator.claims_turn,
    Next.CREATE: coordinator.creates_session,
    Next.MEET: coordinator.meets_new_harness,
    Next.LOAD: coordinator.sends_load,
    Next.PROMPT: coordinator.sends_prompt,
    Next.CONTINUE: coordinator.sends_continue,
    Next.CANCEL: coordinator.sends_cancel,
    Next.OPEN_STREAM: coordinator.opens_stream,
    Next.CONSUME: coordinator.consumes_terminal_event,
}

SUBJECTS = {
    bindings.scan_finds_worker_gone: session_binding,
    dispatch.store_executing: item,
    dispatch.tool_starts: item,
    dispatch.tool_finishes: item,
    dispatch.store_result: item,
    boundary.kill_unit: binding,
    boundary.unit_empties: binding,
}
"""Who takes a helpful step, where it is not the Turn."""
