"""Approvals. A Turn asks after its acquire and before any prepare, so it waits with the lease and no execution."""

from quiesce.checker.language import Fair, Settings, because, require, rule, step

from ..actors import Actor
from ..routes import Answer, Channel, Reply, route
from ..rules import COORDINATOR, READ, cited
from ..state import Session, Turn
from ..values import DECIDED, Action, Attachment, Boot, Checkpoint, TerminalRecord, Tool, Work
from .journal import Write, append, commit_action, commit_checkpoint, forget_saved
from .session import block
from .tools import is_before_prepares
from .turn import is_aborted


class ApprovalRules(Settings):
    answer_attaches_passively: bool = rule(
        False,
        COORDINATOR,
        cited(READ, "QwenHostedHarnessConnector"),
        "With no attachment, the queue of approval answers sends a passive load, which a working Session answers.",
    )


approval_rules = ApprovalRules()
NOT_WAITING = "the Turn is not waiting for an approval"


def can_attach_to_answer(s: Session) -> bool:
    return approval_rules.answer_attaches_passively and s.cached is Boot.NONE and s.attachment is not Attachment.NONE


@step(Actor.HARNESS, Fair.NO)
def turn_asks_approval(t: Turn, write: Write) -> None:
    """The Turn asks the user to approve a call. The default mode never does."""
    require(is_before_prepares(t) and not t.asked and not t.wake, "no call is waiting for an approval")
    require(not is_aborted(t) and t.decision is Action.NONE, "it is aborted, or an earlier answer is still queued")
    if append(commit_action, t, write, action=Action.REQUESTED):
        t.asked = True
        t.phase = Work.APPROVAL
    else:
        block(t)


def refuses_answers(t: Turn) -> bool:
    return t.blocked or t.session.latched


@route(Channel.HARNESS, "POST /session/{session}/actions/{action}/resolve")
def resolve(t: Turn, decision: Action) -> Reply:
    """It stores the decision whether or not a handler waits for it."""
    if refuses_answers(t):
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED
    if t.action is Action.REQUESTED:
        append(commit_action, t, action=decision)
    if t.action is decision:
        return Answer.OK
    if t.action in DECIDED:
        return Answer.ACTION_ALREADY_RESOLVED
    return Answer.ACTION_EXPIRED if t.action is Action.EXPIRED else Answer.ACTION_CANCELLED


@step(Actor.HARNESS)
def action_expires(t: Turn, write: Write) -> None:
    """The request for approval expires. Its ten minutes are longer than an answer takes, unless that is held up."""
    require(t.phase is Work.APPROVAL and t.action is Action.REQUESTED and not is_aborted(t), NOT_WAITING)
    s = t.session
    if t.decision is not Action.NONE and not (s.revoked or s.latched):
        cut_off = s.cached is Boot.NONE and s.attachment is not Attachment.NONE and not can_attach_to_answer(s)
        require(cut_off, "the user's answer arrives first")
        because(
            "the user has answered, but a coordinator with no attachment first sends a load with no flag, and gets "
            "409 hosted_session_already_attached"
        )
    written = append(commit_action, t, write, action=Action.EXPIRED)
    if not written:
        block(t)


@step(Actor.HARNESS)
def abort_cancels_action(t: Turn, write: Write) -> None:
    """An aborted Turn withdraws its request for approval."""
    require(t.phase is Work.APPROVAL and t.action is Action.REQUESTED and is_aborted(t), NOT_WAITING)
    written = append(commit_action, t, write, action=Action.CANCELLED)
    if not written:
        block(t)


def refuse_round(t: Turn) -> None:
    """A wait that a load has resumed has not acquired yet."""
    t.tool = Tool.NONE
    forget_saved(t)
    t.phase = Work.MODEL if t.acquired or t.action not in DECIDED else Work.ADOPT
    if t.action is Action.EXPIRED and not (t.acquired or is_aborted(t)):
        because("a resumed wait that expires ends the Turn")
        t.ending = TerminalRecord.CANCELLED


@step(Actor.HARNESS)
def turn_ends_wait(t: Turn, write: Write) -> None:
    """The Turn journals the end of its wait. A call that was not allowed gets an error result, and the Turn goes on."""
    require(t.phase is Work.APPROVAL and t.action is not Action.REQUESTED, "no wait for an approval is over")
    if not append(commit_checkpoint, t, write, checkpoint=Checkpoint.MODEL_OUTPUT):
        block(t)
    elif t.action is Action.ALLOWED and not is_aborted(t):
        t.phase = Work.PREPARE if t.acquired else Work.ACQUIRE
    else:
        refuse_round(t)
