"""A live Turn's round of tools: all are prepared, journaled under one checkpoint, and run one at a time."""

from quiesce.checker.language import Fair, because, require, step

from ..actors import Actor, Is
from ..broker.executions import acknowledge, prepare, start, status, stop
from ..broker.sessions import control
from ..calls import call
from ..routes import STILL_ACTIVE, Answer, Delivery, Reply
from ..rules import rules
from ..state import Execution, Turn
from ..values import INCOMPLETE, POLLING, SHELL_TOOLS, Capture, Checkpoint, Idle, Item, Progress, Tool, Work
from .journal import Write, append, commit_checkpoint, commit_result, forget_saved
from .resuming import note_planned_call
from .rounds import begin_calls, finish_call, has_calls_in_hand, is_at, is_next
from .session import block
from .turn import ABORTED, fail, is_aborted, is_offered

PREPARE_RETRIES = 1


def give_up_round(t: Turn) -> None:
    """Any failure from the first prepare on cancels every call whose id the Turn has heard, and then blocks it."""
    for e in Execution:
        if e.turn is t and e.progress is not Progress.NONE:
            e.progress = Progress.NONE if e.item is Item.RESOLVED else Progress.STOP
    if has_calls_in_hand(t):
        t.phase = Work.GIVE_UP
    else:
        block(t)


def is_before_prepares(t: Turn) -> bool:
    return t.phase is Work.PREPARE and t.previous is None and t.prepare_retries == 0 and t.planned is None


@step(Actor.HARNESS, Fair.NO, Is.ROUTINE)
def turn_controls(t: Turn, delivery: Delivery, binds: bool) -> None:
    """A control call. How many there are depends on the build and the tool."""
    require(rules.control_calls, "this build makes no control calls")
    require(t.acquired and t.phase in (Work.MODEL, Work.PREPARE), "control calls come before and after a tool")
    require(t.prepare_retries == 0, "nothing comes between a prepare and its retry")
    answer = call(control, t, delivery)
    refused = answer is Answer.WORKER_REFUSED and is_before_prepares(t)
    require(not binds or (refused and t.checkpoint is Checkpoint.BEFORE_MODEL), "only a refused bind is told apart")
    if binds:
        because("the worker refuses to bind the file history")
        fail(t)
    elif refused:
        because("the worker refuses to prepare the file history, so the calls get an error result")
        t.tool = Tool.NONE
        t.phase = Work.MODEL
    elif answer is not Answer.OK:
        give_up_round(t)


@step(Actor.HARNESS)
def turn_prepares(t: Turn, delivery: Delivery) -> None:
    """The Turn prepares a call, and does so once more after a transport error."""
    require(t.phase is Work.PREPARE, "the Turn is not about to prepare")
    answer = call(prepare, t, delivery, shell=t.tool in SHELL_TOOLS, background=t.tool is Tool.BACKGROUND)
    note_planned_call(t)
    if answer is Answer.PREPARED and t.prepared is not None:
        t.prepared.progress = Progress.CHECKPOINT
        t.prepared.after = t.previous
        t.previous = None
        t.tool = Tool.NONE
        t.prepare_retries = 0
        t.phase = Work.CHECKPOINT
    elif answer is Answer.NONE and t.prepare_retries < PREPARE_RETRIES:
        t.prepare_retries += 1
    else:
        give_up_round(t)


@step(Actor.MODEL, Fair.NO)
def model_asks_for_more(t: Turn, tool: Tool) -> None:
    """The model's answer has another call in the same round."""
    require(t.phase is Work.CHECKPOINT and tool is not Tool.NONE, "no round is being prepared")
    require(not is_aborted(t), "an answer is finite, and no prepare looks at the abort, so it can come after them")
    require(is_offered(tool), "this build has no such tool")
    if tool is not Tool.FILE:
        forget_saved(t)
    t.previous = t.prepared
    t.prepared = None
    t.tool = tool
    t.phase = Work.PREPARE


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_checkpoints(t: Turn, write: Write) -> None:
    """The Turn journals its intents, with the checkpoint await_runtime."""
    require(t.phase is Work.CHECKPOINT, "the Turn is not about to journal a call")
    if append(commit_checkpoint, t, write, checkpoint=Checkpoint.AWAIT_RUNTIME):
        t.prepared = None
        begin_calls(t, Work.CALLS, Progress.START, Work.MODEL)
    else:
        give_up_round(t)


@step(Actor.HARNESS)
def turn_starts(e: Execution, delivery: Delivery) -> None:
    """The Turn starts a call. It sends that once, and polls after any error."""
    require(is_at(e, Work.CALLS, Progress.START), "the Turn is not about to start a call")
    require(not is_aborted(e.turn), ABORTED)
    answer = call(start, e.turn, delivery, e)
    e.progress = Progress.RESOLVE if answer is Answer.SETTLED else Progress.POLL


def hear_state(e: Execution, answer: Reply) -> None:
    if answer is Answer.SETTLED:
        e.progress = Progress.RESOLVE
    elif answer not in STILL_ACTIVE:
        give_up_round(e.turn)


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_polls(e: Execution, delivery: Delivery) -> None:
    """The Turn polls its call, without `reconcile`. An error or an unknown outcome ends the round."""
    require(e.progress in POLLING and e.turn.phase is Work.CALLS, "the Turn is not polling")
    answer = call(status, e.turn, delivery, e)
    hear_state(e, answer)


@step(Actor.HARNESS)
def turn_stops_tool(e: Execution, delivery: Delivery) -> None:
    """An aborted Turn cancels its call, and polls until it has ended. An error ends the round."""
    require(is_aborted(e.turn), "the Turn has not been aborted")
    require(e.turn.phase is Work.CALLS and is_next(e), "the Turn has no call to cancel")
    require(e.progress in (Progress.START, Progress.POLL), "it has been cancelled, or has ended")
    answer = call(stop, e.turn, delivery, e)
    e.progress = Progress.POLL_STOPPED
    hear_state(e, answer)


@step(Actor.HARNESS)
def turn_resolves(e: Execution, write: Write) -> None:
    """The Turn journals the result, unless the capture is incomplete."""
    require(is_at(e, Work.CALLS, Progress.RESOLVE), "the Turn has no result to journal")
    unproven = e.capture in INCOMPLETE and rules.hold_on_incomplete_capture
    if unproven or (e.capture is Capture.COMPLETE and not rules.release_on_complete_capture):
        require(write is Write.APPLIED, "nothing is journaled")
        because("the capture does not prove that the Shell's writers have stopped, so the Turn keeps the lease")
        e.receipt = unproven and rules.load_checks_receipts
        give_up_round(e.turn)
    elif append(commit_result, e.turn, write, e=e):
        finish_call(e, Work.MODEL)
    else:
        give_up_round(e.turn)


@step(Actor.HARNESS, Fair.NO, Is.ROUTINE)
def turn_acknowledges(e: Execution, delivery: Delivery) -> None:
    """The Turn acknowledges a Shell call's result."""
    t = e.turn
    heard = e.item is Item.RESOLVED or e.progress is Progress.RESOLVE
    require(
        e.shell and not e.background and heard and t.acquired and t.phase in (Work.CALLS, Work.MODEL),
        "it has no such result",
    )
    answer = call(acknowledge, t, delivery, e)
    if answer is not Answer.OK and answer is not Answer.NONE:  # A transport error is tried again.
        give_up_round(t)


@step(Actor.HARNESS)
def failed_round_stops_tool(e: Execution, delivery: Delivery) -> None:
    """A Turn whose round has failed sends :cancel for a call, and ignores the answer. After the last, it blocks."""
    t = e.turn
    require(t.phase is Work.GIVE_UP and e.progress is Progress.STOP, "no failed round has this call")
    call(stop, t, delivery, e)
    e.progress = Progress.NONE
    if not has_calls_in_hand(t):
        block(t)


@step(Actor.HARNESS, Fair.NO)
def failed_round_stops_ended_tool(e: Execution) -> None:
    """A Turn whose round has failed sends :cancel for the calls that have ended too."""
    t = e.turn
    require(t.phase is Work.GIVE_UP or (t.blocked and t.phase is Idle.IDLE), "no round has failed")
    require(e.item is Item.RESOLVED, "its result has not been journaled")
    call(stop, t, Delivery.DELIVERED, e)
