"""A Turn's own work, under its first owner or after `continue`: model rounds, tools, release, terminal record."""

from quiesce.checker.language import Fair, because, present, require, step

from .actors import Actor
from .broker import next_count
from .broker_client import (
    call_acquire,
    call_control,
    call_prepare,
    call_release,
    call_start,
    call_status,
    call_stop,
    call_warm,
)
from .harness import block, end_work, item_of
from .journal import append, move_checkpoint, resolve_item, write_terminal_record
from .routes import STILL_ACTIVE, Answer, Delivery, Route
from .rules import rules
from .state import Turn
from .values import INCOMPLETE, Capture, Checkpoint, Count, Item, Phase, Record, Tool
from .world import Rounds, world

ABORTED = "the Turn has been aborted"


def wind_up(t: Turn) -> None:
    t.tool = Tool.NONE
    t.phase = Phase.RELEASE if t.acquired else Phase.SETTLE


def fail(t: Turn) -> None:
    """The Turn ends with `hosted_turn_failed`."""
    if t.ending is Record.NONE:
        t.ending = Record.FAILED
    wind_up(t)


def begin_tool(t: Turn) -> None:
    if t.resumed and not rules.takeover_adopts_turn:
        because("a new tool round is refused as the work of an earlier activation")
        block(t)
    else:
        t.phase = Phase.PREPARE


@step(Actor.HARNESS)
def turn_warms(t: Turn, delivery: Delivery) -> None:
    """The Turn warms its worker. Guess: any failure fails the Turn, as the placement fence is seen to."""
    require(t.phase is Phase.WARM, "the Turn is not about to warm")
    answer = call_warm(t, delivery)
    if answer is not Answer.OK:
        fail(t)
    else:
        t.phase = Phase.ADOPT if t.resumed and rules.continue_acquires else Phase.MODEL


@step(Actor.HARNESS, Fair.NO)
def turn_warms_again(t: Turn) -> None:
    """A continuation may warm twice."""
    require(world.side_calls and t.resumed and t.phase is Phase.ADOPT, "only a continuation warms twice")
    answer = call_warm(t, Delivery.DELIVERED)
    require(answer is Answer.OK, "the first warm would have failed too")


def may_ask_for(t: Turn, tool: Tool) -> bool:
    if not t.session.main:
        return tool is (Tool.FILE if t.rounds is Count.ZERO else Tool.NONE)
    if tool is Tool.NONE:
        return True
    if world.tool_rounds is Rounds.WAKE_ONLY and not t.wake:
        return False
    last = Count.MORE if world.tool_rounds is Rounds.TWO else Count.ONE
    return (world.shell_calls or tool is Tool.FILE) and (world.tool_rounds is Rounds.ANY or t.rounds is not last)


@step(Actor.MODEL)
def model_answers(t: Turn, tool: Tool) -> None:
    """The model asks for a tool, or gives its final answer."""
    require(t.phase is Phase.MODEL, "the model has not been asked")
    require(t.ending is Record.NONE, ABORTED)
    require(may_ask_for(t, tool), "the scope allows no such tool round")
    if tool is Tool.NONE:
        wind_up(t)
        return
    t.tool = tool
    t.rounds = next_count(t.rounds)
    if t.acquired:
        begin_tool(t)
    else:
        t.phase = Phase.ACQUIRE


@step(Actor.HARNESS)
def turn_acquires(t: Turn, delivery: Delivery) -> None:
    """The Turn acquires its Runtime Session. Guess: a failure other than workspace_busy blocks it."""
    require(t.phase in (Phase.ADOPT, Phase.ACQUIRE), "the Turn is not about to acquire")
    require(t.ending is Record.NONE, ABORTED)
    answer = call_acquire(t, delivery)
    if answer is Answer.OK:
        t.acquired = True
        if t.phase is Phase.ADOPT:
            t.phase = Phase.MODEL
        else:
            begin_tool(t)
    elif answer is not Answer.WORKSPACE_BUSY:
        block(t)
    elif not rules.busy_turn_waits:
        fail(t)


@step(Actor.HARNESS, Fair.NO)
def turn_controls(t: Turn, delivery: Delivery) -> None:
    """A control call. How many there are depends on the build and the tool. Guess: a failure blocks the Turn."""
    require(rules.control_calls, "this build makes no control calls")
    require(t.acquired and t.phase in (Phase.MODEL, Phase.PREPARE), "control calls come before and after a tool")
    answer = call_control(t, delivery)
    if answer is not Answer.OK:
        block(t)
    else:
        require(world.side_calls, "the scope leaves out calls that change nothing")


@step(Actor.HARNESS)
def turn_prepares(t: Turn, delivery: Delivery) -> None:
    """The Turn prepares its call, and does so once more after a transport error."""
    require(t.phase in (Phase.PREPARE, Phase.PREPARE_AGAIN), "the Turn is not about to prepare")
    answer = call_prepare(t, delivery)
    if answer is Answer.PREPARED:
        t.tool = Tool.NONE
        t.phase = Phase.CHECKPOINT
    elif answer is Answer.NONE and t.phase is Phase.PREPARE:
        t.phase = Phase.PREPARE_AGAIN
    else:
        block(t)


@step(Actor.HARNESS)
def turn_checkpoints(t: Turn, store_fails: bool) -> None:
    """The Turn journals its intent, with the checkpoint await_runtime."""
    require(t.phase is Phase.CHECKPOINT, "the Turn is not about to journal a call")
    e = present(t.prepared, "nothing has been prepared")
    if not append(t, Route.COMMIT_CHECKPOINT, store_fails):
        block(t)
        return
    e.item = Item.IN_PROGRESS
    t.item = e
    t.prepared = None
    move_checkpoint(t, Checkpoint.AWAIT_RUNTIME)
    t.phase = Phase.START


@step(Actor.HARNESS)
def turn_starts(t: Turn, delivery: Delivery) -> None:
    """The Turn starts its call."""
    require(t.phase is Phase.START, "the Turn is not about to start a call")
    require(t.ending is Record.NONE, ABORTED)
    e = item_of(t)
    call_start(t, e, delivery)
    t.phase = Phase.POLL


@step(Actor.HARNESS)
def turn_polls(t: Turn, delivery: Delivery) -> None:
    """The Turn polls its call. An error or an unknown outcome blocks it."""
    require(t.phase in (Phase.POLL, Phase.POLL_STOPPED), "the Turn is not polling")
    e = item_of(t)
    answer = call_status(t, e, True, delivery)
    if answer is Answer.SETTLED:
        t.phase = Phase.RESOLVE
    elif answer not in STILL_ACTIVE:
        block(t)


@step(Actor.HARNESS)
def turn_resolves(t: Turn, store_fails: bool) -> None:
    """The Turn journals the result, unless the capture is incomplete."""
    require(t.phase is Phase.RESOLVE, "the Turn has no result to journal")
    e = item_of(t)
    unproven = e.capture in INCOMPLETE and rules.hold_on_incomplete_capture
    if unproven or (e.capture is Capture.COMPLETE and not rules.release_on_complete_capture):
        require(not store_fails, "nothing is journaled")
        because("the capture does not prove that the Shell's writers have stopped, so the Turn keeps the lease")
        block(t)
    elif append(t, Route.COMMIT_RESULT, store_fails):
        resolve_item(t, e)
        t.phase = Phase.MODEL
    else:
        block(t)


@step(Actor.HARNESS)
def turn_stops_waiting(t: Turn) -> None:
    """An aborted Turn stops waiting for the model or the Workspace."""
    require(t.ending is Record.CANCELLED, "the Turn has not been aborted")
    require(t.phase in (Phase.MODEL, Phase.ADOPT, Phase.ACQUIRE), "the Turn is not waiting")
    wind_up(t)


@step(Actor.HARNESS)
def turn_stops_tool(t: Turn, delivery: Delivery) -> None:
    """An aborted Turn cancels its call, and polls until it has ended."""
    require(t.ending is Record.CANCELLED, "the Turn has not been aborted")
    require(t.phase in (Phase.START, Phase.POLL), "the Turn has no call to cancel")
    e = item_of(t)
    call_stop(t, e, delivery)
    t.phase = Phase.POLL_STOPPED


@step(Actor.HARNESS)
def turn_releases(t: Turn, delivery: Delivery) -> None:
    """The Turn releases its Runtime Session. This does not clear a debt from the load."""
    require(t.phase is Phase.RELEASE, "the Turn is not about to release")
    answer = call_release(t, delivery)
    if answer is not Answer.OK and rules.failed_release_blocks:
        block(t)
    else:
        t.acquired = False
        t.phase = Phase.SETTLE


@step(Actor.HARNESS)
def turn_settles(t: Turn, store_fails: bool) -> None:
    """The Turn writes its terminal record."""
    require(t.phase is Phase.SETTLE, "the Turn is not about to end")
    if write_terminal_record(t, Record.COMPLETED if t.ending is Record.NONE else t.ending, store_fails):
        end_work(t)
    else:
        block(t)
