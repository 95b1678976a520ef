"""POST /session/:id/load, and what it decides: passive for a cancelled Turn, and a drive load for any other."""

from quiesce.checker.language import Settings, because, require, rule

from ..routes import Answer, Channel, Reply, route
from ..rules import HARNESS, READ, Untakeable, cited, rules
from ..state import Turn, has_open_call, has_open_shell_call, has_unproven_receipt, is_unsettled
from ..values import (
    TAKEABLE,
    Action,
    Attachment,
    Checkpoint,
    Idle,
    Load,
    LoadPhase,
    Payment,
    Progress,
    Work,
    WorkPhase,
)
from .debt import begin_payment
from .journal import read_journal
from .resuming import can_resume_approval, can_resume_round, resume_approval, resume_round
from .rounds import begin_calls
from .session import attach, awaits_reopening


class LoadRules(Settings):
    busy_load_answered: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13163"),
        "A passive load of a Session that is working on the Turn, or has settled it, is answered 200, with no report.",
    )
    cancel_load_settles: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13174"),
        "A cancellation load writes `cancelled` itself, with no Broker call, if no call is unsettled or unconsumed "
        "and no approval is open.",
    )
    settled_turn_completes: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13174"),
        "A drive load that finds turn_settled answers 200, and then releases, with no acquire, and writes `completed`.",
    )
    open_approval_attaches: bool = rule(
        False, HARNESS, cited(READ, "#13174"), "A load that finds an open approval answers 200, and drives nothing."
    )


load_rules = LoadRules()


def refuses_load(t: Turn, passive: bool) -> bool:
    attachment = t.session.attachment
    if isinstance(t.phase, LoadPhase):
        return True
    nothing_to_recover = isinstance(t.phase, WorkPhase) or (t.phase is Idle.IDLE and not is_unsettled(t))
    if passive and load_rules.busy_load_answered and nothing_to_recover:
        return False
    return attachment is Attachment.SOLE or (attachment is Attachment.RELOADABLE and t.phase is not Idle.IDLE)


@route(Channel.HARNESS, "POST /session/{session}/load")
def load(t: Turn, passive: bool, store_fails: bool) -> Reply:
    """The request arrives. PENDING means that the steps below take it from here."""
    if refuses_load(t, passive) or awaits_reopening(t) or t.phase is not Idle.IDLE:
        require(not store_fails, "it reads nothing")
        if refuses_load(t, passive):
            because("the Session is attached, or still opening, and load is not idempotent")
            return Answer.HOSTED_SESSION_ALREADY_ATTACHED
        return Answer.HOSTED_TURN_RECOVERY_REQUIRED if t.phase is Idle.IDLE else Answer.OK
    if not read_journal(t, store_fails):
        return Answer.MANAGED_SESSION_OPEN_FAILED
    answer = take_over(t, passive)
    if answer is Answer.OK:
        attach(t.session)
    elif answer is Answer.PENDING:
        t.passive = passive
    return answer


def take_over(t: Turn, passive: bool) -> Reply:
    if not is_unsettled(t):
        for each in Turn:
            if each.session is t.session:
                begin_payment(each, Payment.RELEASE)
        return Answer.OK
    if t.session.attachment is Attachment.NONE and has_unproven_receipt(t):
        because("the journal has an incomplete capture")
        if rules.untakeable_turn is not Untakeable.SETTLE:
            return Answer.HOSTED_TURN_RECOVERY_REQUIRED
        t.phase = Load.SETTLE
        return Answer.PENDING
    if can_resume_approval(t):
        resume_approval(t, passive)
        return Answer.OK
    if can_resume_round(t) and not passive:
        resume_round(t)
        return Answer.OK
    return recover(t, passive)


def recover(t: Turn, passive: bool) -> Reply:
    open_approval = t.checkpoint is Checkpoint.AWAIT_ACTION and t.action is Action.REQUESTED
    needs_runtime = t.checkpoint in (Checkpoint.AWAIT_RUNTIME, Checkpoint.RESULTS_READY)
    if open_approval and load_rules.open_approval_attaches:
        because("the load leaves the approval open, and nothing waits for it")
        return Answer.OK
    elif passive and load_rules.cancel_load_settles and not (needs_runtime or open_approval):
        t.phase = Load.SETTLE
    elif t.checkpoint in TAKEABLE and (passive or not has_open_shell_call(t)):
        acquires = rules.passive_load_acquires if passive else has_open_call(t) or rules.drive_load_always_acquires
        if acquires:
            t.phase = Load.ACQUIRE
        else:
            begin_calls(t, Load.CALLS, Progress.STATUS, Load.ANSWER)
    elif t.checkpoint is Checkpoint.TURN_SETTLED and load_rules.settled_turn_completes and not (passive or t.blocked):
        t.phase = Work.SETTLE if t.debt else Work.RELEASE
        return Answer.OK
    elif rules.untakeable_turn is Untakeable.SETTLE:
        t.phase = Load.SETTLE
    else:
        return refuse_takeover(t, passive)
    return Answer.PENDING


def refuse_takeover(t: Turn, passive: bool) -> Reply:
    if t.checkpoint in TAKEABLE:
        because("a drive load refuses a Shell call that is in progress")
    else:
        because("only the checkpoints await_runtime and results_ready can be taken over")
    expired = t.checkpoint is Checkpoint.AWAIT_ACTION and t.action is Action.EXPIRED
    declines = rules.untakeable_turn is Untakeable.DECLINE and not (passive or expired)
    return Answer.HOSTED_TURN_RECOVERY_DECLINED if declines else Answer.HOSTED_TURN_RECOVERY_REQUIRED
