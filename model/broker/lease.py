"""The Workspace lease: one holder, or any number of members."""

from quiesce.checker.language import Settings, because, rule

from ..routes import Answer, Reply
from ..rules import BROKER, READ, cited, rules
from ..state import Binding, Turn


class LeaseRules(Settings):
    lease_is_exclusive: bool = rule(
        True,
        BROKER,
        cited(READ, "design 2026-10-21-managed-workspace-concurrency"),
        "One Runtime Session has the lease at a time. If not, each is a member, and no member keeps another out. "
        "Resident and CSI storage stay exclusive: set this to check them.",
    )


lease_rules = LeaseRules()


def claim_lease(t: Turn) -> Reply:
    w = t.session.workspace
    if not lease_rules.lease_is_exclusive:
        t.member = True
    elif w.holder is None:
        w.holder = t
    elif w.holder is not t:
        because("another Runtime Session holds the Workspace lease")
        return Answer.WORKSPACE_BUSY
    return Answer.OK


def leave_members(t: Turn) -> None:
    if t.member:
        t.member = False


def clear_lease(t: Turn) -> None:
    w = t.session.workspace
    if w.holder is t or (w.holder is not None and not rules.clear_exact_holder_only):
        w.holder = None
    leave_members(t)


def clear_lease_of_generation(b: Binding) -> None:
    w = b.session.workspace
    if w.holder is not None and (w.holder.binding is b or not rules.clear_exact_holder_only):
        w.holder = None
    for t in Turn:
        if t.binding is b:
            leave_members(t)
