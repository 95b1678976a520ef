"""A Turn's own work, under its first owner or after `continue`: model rounds, tools, release, terminal record."""

from quiesce.checker.language import Fair, because, extensible, require, step

from ..actors import Actor, Is
from ..broker.adoption import check_adopted
from ..broker.bindings import warm
from ..broker.executions import prepare, start, state_of, status, stop
from ..broker.sessions import acquire, control, release
from ..calls import call, show
from ..routes import STILL_ACTIVE, Answer, Delivery, Watermark
from ..rules import rules
from ..state import Execution, Turn
from ..values import (
    INCOMPLETE,
    POLLING,
    TERMINAL,
    Capture,
    ExecutionState,
    Idle,
    Item,
    Progress,
    TerminalRecord,
    Tool,
    Work,
)
from .journal import append, commit_checkpoint, commit_result, commit_terminal
from .rounds import begin_calls, finish_call, is_at
from .session import block, end_work

ABORTED = "the Turn has been aborted"
PREPARE_RETRIES = 1


def wind_up(t: Turn) -> None:
    t.tool = Tool.NONE
    t.phase = Work.RELEASE if t.acquired else Work.SETTLE


def fail(t: Turn) -> None:
    """The Turn ends with `hosted_turn_failed`."""
    if t.ending is TerminalRecord.NONE:
        t.ending = TerminalRecord.FAILED
    wind_up(t)


@extensible
def begin_tool(t: Turn) -> None:
    if t.resumed and not rules.takeover_adopts_turn:
        because("a new tool round is refused as the work of an earlier activation")
        block(t)
    else:
        t.phase = Work.PREPARE


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_warms(t: Turn, delivery: Delivery) -> None:
    """The Turn warms its worker. Guess: any failure fails the Turn, as the placement fence is seen to."""
    require(t.phase is Work.WARM, "the Turn is not about to warm")
    answer = call(warm, t, delivery)
    if answer is not Answer.OK:
        fail(t)
    else:
        t.phase = Work.ADOPT if t.resumed and rules.continue_acquires else Work.MODEL


@step(Actor.HARNESS, Fair.NO, Is.ROUTINE)
def turn_warms_again(t: Turn) -> None:
    """A continuation may warm twice."""
    require(t.resumed and t.phase is Work.ADOPT, "only a continuation warms twice")
    answer = call(warm, t)
    require(answer is Answer.OK, "the first warm would have failed too")


@step(Actor.MODEL, Fair.WEAK, Is.ROUTINE)
def model_answers(t: Turn, tool: Tool) -> None:
    """The model asks for a tool, or gives its final answer."""
    require(t.phase is Work.MODEL, "the model has not been asked")
    require(t.ending is TerminalRecord.NONE, ABORTED)
    if tool is Tool.NONE:
        wind_up(t)
        return
    t.tool = tool
    if t.acquired:
        begin_tool(t)
    else:
        t.phase = Work.ACQUIRE


@step(Actor.HARNESS)
def turn_acquires(t: Turn, delivery: Delivery) -> None:
    """The Turn acquires its Runtime Session. Guess: a failure other than workspace_busy blocks it."""
    require(t.phase in (Work.ADOPT, Work.ACQUIRE), "the Turn is not about to acquire")
    require(t.ending is TerminalRecord.NONE, ABORTED)
    answer = call(acquire, t, delivery)
    if answer is Answer.OK:
        t.acquired = True
        if t.phase is Work.ADOPT:
            t.phase = Work.MODEL
        else:
            begin_tool(t)
    elif answer is not Answer.WORKSPACE_BUSY:
        block(t)
    elif not rules.busy_turn_waits:
        fail(t)


@step(Actor.HARNESS, Fair.NO, Is.ROUTINE)
def turn_controls(t: Turn, delivery: Delivery) -> None:
    """A control call. How many there are depends on the build and the tool. Guess: a failure blocks the Turn."""
    require(rules.control_calls, "this build makes no control calls")
    require(t.acquired and t.phase in (Work.MODEL, Work.PREPARE), "control calls come before and after a tool")
    require(t.prepare_retries == 0, "nothing comes between a prepare and its retry")
    answer = call(control, t, delivery)
    if answer is not Answer.OK:
        block(t)


@step(Actor.HARNESS)
def turn_prepares(t: Turn, delivery: Delivery) -> None:
    """The Turn prepares its call, and does so once more after a transport error."""
    require(t.phase is Work.PREPARE, "the Turn is not about to prepare")
    answer = call(prepare, t, delivery, shell=t.tool is Tool.SHELL)
    if answer is Answer.PREPARED and t.prepared is not None:
        t.prepared.progress = Progress.CHECKPOINT
        t.tool = Tool.NONE
        t.prepare_retries = 0
        t.phase = Work.CHECKPOINT
    elif answer is Answer.NONE and t.prepare_retries < PREPARE_RETRIES:
        t.prepare_retries += 1
    else:
        block(t)


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_checkpoints(t: Turn, store_fails: bool) -> None:
    """The Turn journals its intent, with the checkpoint await_runtime."""
    require(t.phase is Work.CHECKPOINT, "the Turn is not about to journal a call")
    if append(commit_checkpoint, t, store_fails):
        t.prepared = None
        begin_calls(t, Work.CALLS, Progress.START, Work.MODEL)
    else:
        block(t)


@step(Actor.HARNESS)
def turn_starts(e: Execution, delivery: Delivery) -> None:
    """The Turn starts its call. It sends that once, and polls whatever comes of it."""
    require(is_at(e, Work.CALLS, Progress.START), "the Turn is not about to start a call")
    require(e.turn.ending is TerminalRecord.NONE, ABORTED)
    call(start, e.turn, delivery, e)
    e.progress = Progress.POLL


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_polls(e: Execution, delivery: Delivery) -> None:
    """The Turn polls its call. An error or an unknown outcome blocks it."""
    require(e.progress in POLLING and e.turn.phase is Work.CALLS, "the Turn is not polling")
    answer = call(status, e.turn, delivery, e, reconcile=True)
    if answer is Answer.SETTLED:
        e.progress = Progress.RESOLVE
    elif answer not in STILL_ACTIVE:
        block(e.turn)


@step(Actor.HARNESS)
def turn_resolves(e: Execution, store_fails: bool) -> None:
    """The Turn journals the result, unless the capture is incomplete."""
    require(is_at(e, Work.CALLS, Progress.RESOLVE), "the Turn has no result to journal")
    unproven = e.capture in INCOMPLETE and rules.hold_on_incomplete_capture
    if unproven or (e.capture is Capture.COMPLETE and not rules.release_on_complete_capture):
        require(not store_fails, "nothing is journaled")
        because("the capture does not prove that the Shell's writers have stopped, so the Turn keeps the lease")
        block(e.turn)
    elif append(commit_result, e.turn, store_fails, e=e):
        finish_call(e, Work.MODEL)
    else:
        block(e.turn)


@step(Actor.HARNESS)
def turn_stops_waiting(t: Turn) -> None:
    """An aborted Turn stops waiting for the model or the Workspace."""
    require(t.ending is TerminalRecord.CANCELLED, "the Turn has not been aborted")
    require(t.phase in (Work.MODEL, Work.ADOPT, Work.ACQUIRE), "the Turn is not waiting")
    wind_up(t)


@step(Actor.HARNESS)
def turn_stops_tool(e: Execution, delivery: Delivery) -> None:
    """An aborted Turn cancels its call, and polls until it has ended. A 200 is no proof of a stop."""
    require(e.turn.ending is TerminalRecord.CANCELLED, "the Turn has not been aborted")
    require(
        e.progress in (Progress.START, Progress.POLL) and e.turn.phase is Work.CALLS, "the Turn has no call to cancel"
    )
    call(stop, e.turn, delivery, e)
    e.progress = Progress.POLL_STOPPED


@step(Actor.HARNESS, Fair.NO)
def blocked_turn_stops_tool(e: Execution) -> None:
    """A Turn that blocks sends :cancel for its call. The model has this only where it changes nothing."""
    t = e.turn
    require(t.blocked and t.phase is Idle.IDLE and e.item is not Item.RESOLVED, "no Turn has blocked over this call")
    require(e.state in TERMINAL or e.state is ExecutionState.UNKNOWN, "the call is still active")
    refusal = check_adopted(t.session.owner, t)
    answer = state_of(e) if e.state in TERMINAL or refusal is Answer.OK else refusal
    show(stop, answer, Delivery.DELIVERED, t, e, Watermark.NONE)


@step(Actor.HARNESS)
def turn_releases(t: Turn, delivery: Delivery) -> None:
    """The Turn releases its Runtime Session. This does not clear a debt from the load."""
    require(t.phase is Work.RELEASE, "the Turn is not about to release")
    answer = call(release, t, delivery)
    if answer is not Answer.OK and rules.failed_release_blocks:
        block(t)
    else:
        t.acquired = False
        t.phase = Work.SETTLE


@step(Actor.HARNESS)
def turn_settles(t: Turn, store_fails: bool) -> None:
    """The Turn writes its terminal record."""
    require(t.phase is Work.SETTLE, "the Turn is not about to end")
    record = TerminalRecord.COMPLETED if t.ending is TerminalRecord.NONE else t.ending
    if append(commit_terminal, t, store_fails, record=record):
        end_work(t)
    else:
        block(t)
