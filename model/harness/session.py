"""What the Harness's handlers share: the attachment, the owed lease, and blocking."""

from quiesce.checker.language import Settings, because, forget, require, rule, step

from ..actors import Actor
from ..broker.sessions import release
from ..calls import call
from ..routes import Answer, Channel, Delivery, Reply, route
from ..rules import HARNESS, READ, OwedRetry, cited, rules
from ..state import Execution, Session, Turn, has_ended_in_debt
from ..values import UNSENT, Attachment, Attempt, Boot, Handback, Idle, Memory, Payment, WorkerCall
from .debt import begin_payment
from .handback import return_mount


class AttachmentRules(Settings):
    blocked_continue_releases: bool = rule(
        True,
        HARNESS,
        cited(READ, "takeover-routes.ts"),
        "A continuation that blocks, or is refused as blocked, releases the Runtime Session that its load acquired.",
    )


attachment_rules = AttachmentRules()


def attach(s: Session) -> None:
    s.attachment = Attachment.RELOADABLE if rules.repeated_load_answered else Attachment.SOLE


@route(Channel.HARNESS, "POST /session")
def create(t: Turn) -> Reply:
    """It stands for the load with no flag too, which the coordinator sends after a 409 or an unknown outcome."""
    if t.session.attachment is not Attachment.NONE:
        because("an earlier create has worked, and its reply was lost")
        return Answer.HOSTED_SESSION_ALREADY_ATTACHED
    attach(t.session)
    return Answer.OK


@route(Channel.HARNESS, "GET /session/{session}/events")
def events() -> Reply:
    return Answer.OK


def awaits_reopening(t: Turn) -> bool:
    """The Session can do no more, and starts no handler."""
    return rules.reopen_failed_session and (t.blocked or t.session.latched)


def hand_back(t: Turn) -> None:
    """Start a background release of the owed lease, if there is one. No reply waits for it.

    A journaled debt takes its place, so nothing is released before the terminal record.
    """
    if t.debt:
        begin_payment(t, Payment.RELEASE)
    elif t.owed and (attachment_rules.blocked_continue_releases or not t.blocked):
        t.handing_back = True


def end_handler(t: Turn) -> None:
    forget(t, Memory.HANDLER)
    for e in Execution:
        if e.turn is t:
            forget(e, Memory.HANDLER)


def end_work(t: Turn) -> None:
    if t.resumed:
        hand_back(t)
    else:
        begin_payment(t, Payment.OWN_RELEASE)
    end_handler(t)


def block(t: Turn) -> None:
    because("the Turn is recovery-blocked: the Harness writes no terminal record, and its stream stays silent")
    t.blocked = True
    if t.acquired:
        return_mount(t, Handback.CURRENT)
    end_work(t)


def forget_turn(t: Turn) -> None:
    """The Harness's memory of a Turn goes, and with it any request or stream that the coordinator has open."""
    forget(t, Memory.HANDLER)
    forget(t, Memory.HARNESS)
    if t.beside_stream or t.attempt not in (Attempt.CLAIMED, Attempt.HALF_OPEN):
        t.attempt = Attempt.BACKING_OFF
        t.cancel_path = False
        t.beside_stream = False


def forget_attachment(s: Session) -> None:
    forget(s, Memory.HARNESS)
    if s.cached is Boot.CURRENT:
        s.cached = Boot.STALE


def lose_publisher(e: Execution) -> None:
    """A Shell call's output is stored through the Harness. Guess: so its capture fails for good."""
    if e.shell and (e.call in (WorkerCall.SENDING, WorkerCall.SHELL_RUNNING) or e.state in UNSENT):
        e.publisher_lost = True


def forget_execution(e: Execution) -> None:
    forget(e, Memory.HANDLER)
    forget(e, Memory.HARNESS)
    lose_publisher(e)


def close_session(s: Session) -> None:
    forget_attachment(s)
    for t in Turn:
        if t.session is s:
            forget_turn(t)
    for e in Execution:
        if e.turn.session is s:
            forget_execution(e)


@route(Channel.HARNESS, "POST /session/{session}/detach", "DELETE /session/{session}")
def detach(t: Turn) -> Reply:
    """The Harness tries an owed release once."""
    if has_ended_in_debt(t):
        call(release, t, cleanup=True)
    elif t.owed:
        call(release, t)
    close_session(t.session)
    return Answer.NO_CONTENT


@step(Actor.HARNESS)
def release_owed_lease(t: Turn, delivery: Delivery) -> None:
    """The Harness releases the owed lease in the background. Only success clears the debt."""
    require(t.handing_back, "nothing retries the release: the debt, if any, is only in the Harness's memory")
    answer = call(release, t, delivery)
    if answer in (Answer.OK, Answer.RUNTIME_SESSION_NOT_FOUND):
        t.owed = False
    # The real timer stops after ten tries, which is more than any scope has faults.
    t.handing_back = t.owed and rules.owed_release_retry is OwedRetry.TIMER


@step(Actor.HARNESS)
def close_failed_session(t: Turn) -> None:
    """The Harness closes a Session that can do no more, so that the next load opens it afresh."""
    require(rules.reopen_failed_session, "nothing closes a blocked or latched Session")
    require(t.session.turn is t and t.phase is Idle.IDLE, "a handler is running")
    require(t.blocked or t.session.latched, "the Session is neither blocked nor latched")
    close_session(t.session)
