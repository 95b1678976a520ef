"""A Turn's own work, under its first owner or after `continue`: model rounds, acquire, release, terminal record."""

from quiesce.checker.language import Fair, Settings, because, extensible, require, rule, step

from ..actors import Actor, Is
from ..broker.processes import process_rules
from ..broker.provisioning import warm
from ..broker.sessions import acquire, release
from ..calls import call, note_trouble
from ..routes import Answer, Delivery
from ..rules import HARNESS, MEASURED, cited, rules
from ..state import Execution, Turn
from ..values import Checkpoint, Handback, Saved, TerminalRecord, Tool, Work
from .admission import can_abort
from .debt import commit_debt, must_owe
from .handback import return_mount
from .journal import Write, append, commit_checkpoint, commit_terminal
from .resuming import commit_request, has_outlived_runtime, is_spent, must_save_request, save_plan, take_up_plan
from .session import block, end_work
from .workflows import must_run_script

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


def has_asked_model(t: Turn) -> bool:
    return t.phase is Work.MODEL and not (must_save_request(t) or must_run_script(t))


def is_about_to_acquire(t: Turn) -> bool:
    return t.phase in (Work.ADOPT, Work.ACQUIRE) and not must_owe(t)


def is_offered(tool: Tool) -> bool:
    return tool is not Tool.BACKGROUND or process_rules.background_holds


def wind_up(t: Turn) -> None:
    t.tool = Tool.NONE
    if t.checkpoint is Checkpoint.CONSUMED:
        t.phase = Work.CONSUME
    else:
        t.phase = Work.RELEASE if t.acquired and not t.debt else Work.SETTLE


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
    elif any(is_spent(e, t) and e is not t.planned for e in Execution):
        because("an earlier call of the plan has been cancelled, and cannot be prepared again")
        block(t)
    else:
        t.phase = Work.PREPARE
        take_up_plan(t)


def act_on_answer(t: Turn) -> None:
    if t.tool is not Tool.NONE:
        save_plan(t)
    go_on_to_tool(t)


def go_on_to_tool(t: Turn) -> None:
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
    elif t.resumed and has_outlived_runtime(t):
        because("the worker has been replaced, so the Turn goes on without its Runtime Session")
        t.cold = True
        t.phase = Work.MODEL
    else:
        t.cold = answer is not Answer.OK
        t.phase = Work.ADOPT if t.resumed and rules.continue_acquires else Work.MODEL
        if t.saved is Saved.PLAN and t.tool is not Tool.NONE:
            go_on_to_tool(t)


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_saves_request(t: Turn, write: Write) -> None:
    """The Turn journals its request to the model before it sends it."""
    require(t.phase is Work.MODEL and must_save_request(t), "no request is about to be sent")
    require(not is_aborted(t), ABORTED)
    written = append(commit_request, t, write)
    if not written:
        block(t)


@step(Actor.HARNESS, Fair.NO, Is.ROUTINE)
def turn_warms_again(t: Turn) -> None:
    """A continuation may warm twice."""
    require(t.resumed and t.phase is Work.ADOPT, "only a continuation warms twice")
    answer = call(warm, t)
    require(answer is Answer.OK, "the first warm would have failed too")


@step(Actor.MODEL, Fair.WEAK, Is.ROUTINE)
def model_answers(t: Turn, tool: Tool) -> None:
    """The model asks for a tool, or gives its final answer."""
    require(has_asked_model(t), "the model has not been asked")
    require(not is_aborted(t), ABORTED)
    require(is_offered(tool), "this build has no such tool")
    t.tool = tool
    t.asked = False
    if t.checkpoint is Checkpoint.RESULTS_READY:
        t.phase = Work.CONSUME
    else:
        act_on_answer(t)


@step(Actor.MODEL, Fair.NO)
def model_fails(t: Turn) -> None:
    """The model's request fails, or the Turn reaches its limit of 16 rounds."""
    require(has_asked_model(t), "the model has not been asked")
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


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def turn_owes_clean_up(t: Turn, write: Write) -> None:
    """The Turn journals its clean-up as owed."""
    require(t.phase in (Work.ADOPT, Work.ACQUIRE) and must_owe(t), "no first acquire is about to be sent")
    require(not is_aborted(t), ABORTED)
    written = append(commit_debt, t, write, owed=True)
    if not written:
        block(t)


@step(Actor.HARNESS)
def turn_acquires(t: Turn, delivery: Delivery) -> None:
    """The Turn acquires its Runtime Session. Only two refusals fail it cleanly, and any other error blocks it."""
    require(is_about_to_acquire(t), "the Turn is not about to acquire")
    require(not is_aborted(t), ABORTED)
    answer = call(acquire, t, delivery)
    if answer is Answer.OK:
        t.acquired = True
        if t.phase is Work.ADOPT:
            t.phase = Work.MODEL
        else:
            begin_tool(t)
    elif answer not in (Answer.WORKSPACE_BUSY, Answer.WORKSPACE_UNAVAILABLE):
        arrived = delivery not in (Delivery.LOST_REQUEST, Delivery.TIMED_OUT)
        return_mount(t, Handback.CURRENT if arrived else Handback.SUPERSEDED)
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
    if answer not in (Answer.OK, Answer.RUNTIME_SESSION_HELD) and rules.failed_release_blocks:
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
