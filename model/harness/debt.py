"""The clean-up debt: journaled before the acquire, and paid after the terminal record."""

from quiesce.checker.language import Fair, Settings, require, rule, step

from ..actors import Actor, Is
from ..broker.sessions import release
from ..calls import call
from ..routes import Answer, Channel, Delivery, route
from ..rules import HARNESS, INFERRED, READ, cited
from ..state import Execution, Turn, has_ended_in_debt
from ..values import PAYING, SHELL_TOOLS, Handback, Payment
from .handback import return_mount
from .journal import Write, append


class DebtRules(Settings):
    cleanup_debt: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13777"),
        "A Turn journals its clean-up as owed before it acquires. After its terminal record it releases, with no "
        "acquire, and journals that. A load of a settled Session pays what is left.",
    )
    shell_turn_owes: bool = rule(
        True,
        HARNESS,
        cited(INFERRED, "hosted-turn-cleanup.ts"),
        "A Turn with Shell tools has a clean-up debt too. One revision leaves those out, and a later one handles them.",
    )


debt_rules = DebtRules()


@route(Channel.STORE, "hostedCleanup", name="debt")
def commit_debt(t: Turn, owed: bool) -> None:
    t.debt = owed


def must_owe(t: Turn) -> bool:
    has_shell = t.tool in SHELL_TOOLS or any(e.turn is t and e.shell for e in Execution)
    return debt_rules.cleanup_debt and not t.debt and (debt_rules.shell_turn_owes or not has_shell)


def begin_payment(t: Turn, payment: Payment) -> None:
    if has_ended_in_debt(t) and t.payment is Payment.NONE:
        t.payment = payment


@step(Actor.HARNESS)
def harness_pays_debt(t: Turn, delivery: Delivery) -> None:
    """The Harness pays the clean-up debt. It neither acquires nor cancels anything first."""
    require(t.payment in PAYING, "no debt is being paid")
    answer = call(release, t, delivery, cleanup=True)
    if t.payment is Payment.OWN_RELEASE and answer not in (Answer.OK, Answer.RUNTIME_SESSION_HELD):
        return_mount(t, Handback.CURRENT)
    t.payment = Payment.CONFIRM if answer is Answer.OK else Payment.NONE


@step(Actor.HARNESS, Fair.WEAK, Is.ROUTINE)
def harness_confirms_payment(t: Turn, write: Write) -> None:
    """The Harness journals the clean-up as confirmed."""
    require(t.payment is Payment.CONFIRM, "no release has been answered")
    append(commit_debt, t, write, owed=False)
    t.payment = Payment.NONE
    t.owed = False
