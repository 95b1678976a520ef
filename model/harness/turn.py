"""A Turn's own work, under its first owner or after `continue`: model rounds, acquire, release, terminal record."""

from quiesce.checker.language import Fair, Settings, because, extensible, require, rule, step

from ..actors import Actor, Is
from ..broker.provisioning import warm
from ..broker.sessions import acquire, release
from ..calls import call, note_trouble
from ..routes import Answer, Delivery
from ..rules import HARNESS, MEASURED, cited, rules
from ..state import Turn
from ..values import Checkpoint, TerminalRecord, Tool, Work
from .admission import can_abort
from .journal import Write, append, commit_checkpoint, commit_terminal
from .session import block, end_work

ABORTED = "the Turn has been aborted"


class TurnRules(Settings):
    turn_deadline: bool = rule(
        False,
        HARNESS,
        cited(MEASURED, "#13359"),
        "The prompt carries a deadline, which aborts and fails a working Turn.",
    )


turn_rules = TurnRules()


def is_aborted(t: Turn) -> bool:
    return t.ending is not TerminalRecord.NONE


def wind_up(t: Turn) -> None:
    t.tool = Tool.NONE
    if t.checkpoint is Checkpoint.CONSUMED:
        t.phase = Work.CONSUME
    else:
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


def act_on_answer(t: Turn) -> None:
    if t.tool is Tool.NONE:
        wind_up(t)
    elif t.cold:
        because("the tool needs the worker, and the warm has failed")
        fail(t)
    elif t.acquired:
        begin_tool(t)
    else:
        t.phase = Work.ACQUIRE


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_warms(t: Turn, delivery: Delivery) -> None:
    """The Turn warms its worker. Only a tool call or a continuation waits for the answer."""
    require(t.phase is Work.WARM, "the Turn is not about to warm")
    answer = call(warm, t, delivery)
    if t.resumed and answer is not Answer.OK:
        fail(t)
    else:
        t.cold = answer is not Answer.OK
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
    require(not is_aborted(t), ABORTED)
    t.tool = tool
    t.asked = False
    if t.checkpoint is Checkpoint.RESULTS_READY:
        t.phase = Work.CONSUME
    else:
        act_on_answer(t)


@step(Actor.MODEL, Fair.NO)
def model_fails(t: Turn) -> None:
    """The model's request fails, or the Turn reaches its limit of 16 rounds."""
    require(t.phase is Work.MODEL, "the model has not been asked")
    require(not is_aborted(t), ABORTED)
    note_trouble(t)
    fail(t)


@step(Actor.HOST, Fair.NO)
def deadline_passes(t: Turn) -> None:
    """The Turn's deadline passes. Guess: a continuation does not arm the timer again."""
    require(turn_rules.turn_deadline, "this build's prompts carry no deadline")
    require(can_abort(t) and not t.resumed, "the timer lives in the prompt's handler")
    note_trouble(t)
    t.ending = TerminalRecord.FAILED


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_consumes(t: Turn, write: Write) -> None:
    """The Turn marks the results consumed; and, if it is about to end, moves on to turn_settled."""
    require(t.phase is Work.CONSUME, "the Turn is not about to move its checkpoint")
    consumed = t.checkpoint is Checkpoint.CONSUMED
    if append(commit_checkpoint, t, write, checkpoint=Checkpoint.TURN_SETTLED if consumed else Checkpoint.CONSUMED):
        act_on_answer(t)
    else:
        block(t)


@step(Actor.HARNESS)
def turn_acquires(t: Turn, delivery: Delivery) -> None:
    """The Turn acquires its Runtime Session. Only two refusals fail it cleanly, and any other error blocks it."""
    require(t.phase in (Work.ADOPT, Work.ACQUIRE), "the Turn is not about to acquire")
    require(not is_aborted(t), ABORTED)
    answer = call(acquire, t, delivery)
    if answer is Answer.OK:
        t.acquired = True
        if t.phase is Work.ADOPT:
            t.phase = Work.MODEL
        else:
            begin_tool(t)
    elif answer not in (Answer.WORKSPACE_BUSY, Answer.WORKSPACE_UNAVAILABLE):
        block(t)
    elif answer is Answer.WORKSPACE_UNAVAILABLE or not rules.busy_turn_waits:
        fail(t)


@step(Actor.HARNESS)
def turn_stops_waiting(t: Turn) -> None:
    """An aborted Turn stops waiting for the model or the Workspace."""
    require(is_aborted(t), "the Turn has not been aborted")
    require(t.phase in (Work.MODEL, Work.ADOPT, Work.ACQUIRE), "the Turn is not waiting")
    wind_up(t)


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
def turn_settles(t: Turn, write: Write) -> None:
    """The Turn writes its terminal record."""
    require(t.phase is Work.SETTLE, "the Turn is not about to end")
    record = TerminalRecord.COMPLETED if t.ending is TerminalRecord.NONE else t.ending
    if append(commit_terminal, t, write, record=record):
        end_work(t)
    else:
        block(t)
