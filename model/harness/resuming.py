"""What a Turn saves as it goes, and how a load resumes a model round or an approval from that."""

from quiesce.checker.language import Settings, because, rule

from ..routes import Channel, route
from ..rules import HARNESS, READ, cited
from ..state import Execution, Turn
from ..values import Checkpoint, ExecutionState, Progress, Saved, TerminalRecord, Tool, Work
from .journal import forget_saved


class ResumingRules(Settings):
    model_round_takeover: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13777"),
        "A drive load resumes a model round from its saved request, or from its plan of file tools, and lifts a block.",
    )
    approval_takeover: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13777"),
        "A load that finds an approval for file tools waits for it again. It acquires only after a decision.",
    )
    continue_without_runtime: bool = rule(
        False,
        HARNESS,
        cited(READ, "#14059"),
        "A resumed Turn whose debt names a replaced worker consumes its results with no acquire. A new tool fails it.",
    )


resuming_rules = ResumingRules()


@route(Channel.STORE, "save the model's request", name="request")
def commit_request(t: Turn) -> None:
    forget_saved(t)
    t.saved = Saved.REQUEST


def must_save_request(t: Turn) -> bool:
    """Guess: a workflow saves nothing, and nor does a wake Turn, which is cleaned up and never resumed."""
    return resuming_rules.model_round_takeover and t.saved is not Saved.REQUEST and not (t.workflow or t.wake)


def save_plan(t: Turn) -> None:
    """It goes with the assistant's message. A round with a Shell call has none."""
    forget_saved(t)
    saves = resuming_rules.model_round_takeover or resuming_rules.approval_takeover
    if saves and t.tool is Tool.FILE and not (t.workflow or t.wake):
        t.saved = Saved.PLAN


def note_planned_call(t: Turn) -> None:
    """Whether or not the prepare's reply was heard."""
    if t.saved is Saved.PLAN and t.prepared is not None:
        t.planned = t.prepared
        t.prepared.planned = True
        t.prepared.after = t.previous


def is_spent(e: Execution, t: Turn) -> bool:
    """A failed round has cancelled this call of the plan, so a repeat of its prepare is answered `settled`."""
    return e.turn is t and e.planned and e.state is not ExecutionState.PREPARED


def take_up_plan(t: Turn) -> None:
    """The last prepare is sent again under its key. Those before it would change nothing, and are left out."""
    last = t.planned
    if last is not None:
        t.prepared = last
        t.previous = last.after
        for e in Execution:
            if e.turn is t and e is not last and e.planned:
                e.progress = Progress.CHECKPOINT


def can_resume_round(t: Turn) -> bool:
    waiting = t.checkpoint in (Checkpoint.AWAIT_ACTION, Checkpoint.TURN_SETTLED)
    return resuming_rules.model_round_takeover and t.saved is not Saved.NOTHING and not waiting


def resume_round(t: Turn) -> None:
    """Only unconsumed results make it acquire before the model."""
    because("the load resumes the round that the journal has saved")
    t.blocked = False
    t.resumed = t.checkpoint is Checkpoint.RESULTS_READY
    t.phase = Work.WARM
    if t.saved is Saved.PLAN:
        t.tool = Tool.FILE
        t.asked = t.checkpoint is Checkpoint.MODEL_OUTPUT


def can_resume_approval(t: Turn) -> bool:
    return resuming_rules.approval_takeover and t.checkpoint is Checkpoint.AWAIT_ACTION and t.saved is Saved.PLAN


def resume_approval(t: Turn, aborted: bool) -> None:
    because("the load waits for the approval again")
    t.blocked = False
    t.phase = Work.APPROVAL
    t.tool = Tool.FILE
    t.asked = True
    if aborted:
        t.ending = TerminalRecord.CANCELLED


def has_outlived_runtime(t: Turn) -> bool:
    replaced = t.binding is not None and t.binding is not t.session.binding
    return resuming_rules.continue_without_runtime and t.debt and replaced
