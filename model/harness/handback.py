"""A blocked Turn gives its lease back, and keeps its Runtime Session."""

from quiesce.checker.language import Settings, require, rule, step

from ..actors import Actor
from ..broker.mount import mount_rules, release_mount
from ..calls import call
from ..routes import Answer, Delivery
from ..rules import HARNESS, READ, cited
from ..state import Turn
from ..values import Handback


class HandbackRules(Settings):
    blocked_returns_mount: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13800"),
        "A Turn that blocks after its acquire, or whose clean-up fails, sends :release-mount.",
    )


handback_rules = HandbackRules()


def return_mount(t: Turn, claim: Handback) -> None:
    if handback_rules.blocked_returns_mount and mount_rules.release_mount:
        t.handback = claim


@step(Actor.HARNESS, starts_retry=True)
def harness_returns_mount(t: Turn, delivery: Delivery) -> None:
    """The Harness sends :release-mount. Only a lost or busy one is tried again, without limit."""
    require(t.handback is not Handback.NONE, "no :release-mount is owed: it is only in the Harness's memory")
    answer = call(release_mount, t, delivery, superseded=t.handback is Handback.SUPERSEDED)
    if answer not in (Answer.NONE, Answer.RUNTIME_SESSION_BUSY):
        t.handback = Handback.NONE
