"""The coordinator's jobs that have clean-up debts paid: its scan, and a Session's close."""

from quiesce.checker.language import Fair, Settings, require, rule, step

from ..actors import Actor, Is
from ..broker.bindings import can_reach
from ..broker.sessions import may_release
from ..calls import show_answer
from ..environment.shell import stop_processes
from ..harness.debt import begin_payment
from ..harness.load import load
from ..harness.session import attach
from ..routes import Answer
from ..rules import COORDINATOR, READ, cited
from ..state import Turn, has_ended, is_debt_due
from ..values import Boot, Idle, Payment


class ScanRules(Settings):
    debt_scan: bool = rule(
        False,
        COORDINATOR,
        cited(READ, "HostedCleanupRetryCoordinator"),
        "A scan has the Harness pay the debts of Sessions with no active Turn, every 10 s to 5 min, without limit.",
    )


scan_rules = ScanRules()


@step(Actor.COORDINATOR, Fair.WEAK, Is.SLOW, starts_retry=True)
def scan_finds_debt(t: Turn) -> None:
    """The coordinator's scan finds the debt, and sends a load that only cleans up. Guess: it is never refused."""
    s = t.session
    require(scan_rules.debt_scan, "no scan looks for debts")
    require(is_debt_due(t) and t.payment is Payment.NONE, "no debt is waiting to be paid")
    require(s.turn is not None and has_ended(s.turn) and s.turn.phase is Idle.IDLE, "the Session has an active Turn")
    require(not (s.revoked or s.closed), "the scan's load needs an open Session, and its creator's grant")
    show_answer(load, Answer.OK, t)
    attach(s)
    s.boot = Boot.CURRENT
    s.cached = Boot.CURRENT
    begin_payment(t, Payment.RELEASE)


@step(Actor.COORDINATOR, Fair.WEAK, Is.SLOW, starts_retry=True)
def close_asks_for_payment(t: Turn) -> None:
    """The close has the Harness pay the debt, and stop any background process. It tries again without limit."""
    require(t.session.closing and t.debt and t.payment is Payment.NONE, "no close is waiting for this debt")
    if may_release(t.session.owner, t, True) and can_reach(t.session.owner, t.binding):
        stop_processes(t)
    begin_payment(t, Payment.RELEASE)


@step(Actor.COORDINATOR)
def close_fences_session(t: Turn) -> None:
    """The close goes on to the Broker. Guess: an ABANDONED call does not hold it up."""
    s = t.session
    require(s.turn is t and s.closing and not s.draining, "no close is waiting")
    require(
        not any(each.session is s and each.debt for each in Turn),
        "the Harness answers the close 503 hosted_lifecycle_recovery_required until the debt is paid",
    )
    s.draining = True
