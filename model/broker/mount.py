"""POST :release-mount, which clears the lease and leaves the Runtime Session READY."""

from quiesce.checker.language import Settings, because, bookkeeping, require, rule

from ..routes import Answer, Channel, Reply, route
from ..rules import BROKER, READ, cited
from ..state import Owner, Turn, has_active_execution, has_incomplete_capture
from ..values import Handback, Late
from .adoption import is_adopted, is_serving, note_not_adopted
from .bindings import await_empty_unit, can_reach
from .lease import clear_lease
from .processes import ask_about_processes, has_process_row

WRITER_UNPROVEN = "a capture is incomplete, so a writer may still be alive"


class MountRules(Settings):
    release_mount: bool = rule(
        False,
        BROKER,
        cited(READ, "#13800"),
        "The route :release-mount exists, and every acquire claims the lease again.",
    )
    mount_release_checks_claim: bool = rule(
        True,
        BROKER,
        cited(READ, "RuntimeBrokerService"),
        ":release-mount needs the claim id of this Broker's latest acquire.",
    )
    mount_release_checks_capture: bool = rule(
        True, BROKER, cited(READ, "RuntimeExecutionRecovery"), ":release-mount is refused after an incomplete capture."
    )
    mount_release_checks_binding: bool = rule(
        True,
        BROKER,
        cited(READ, "JdbcWorkspaceExecutionStore"),
        ":release-mount clears the lease under the binding's lock, and only if that is READY or DRAINING.",
    )


mount_rules = MountRules()


def supersede_claims(broker: Owner, t: Turn) -> None:
    """Each acquire has a new claim id, which only the Broker that takes it remembers."""
    if t.handback is Handback.CURRENT:
        t.handback = Handback.SUPERSEDED
    if t.late in (Late.MOUNT, Late.STALE_MOUNT) and t.late_at is broker and mount_rules.mount_release_checks_claim:
        t.late = Late.NONE
        t.late_at = None
    elif t.late is Late.MOUNT:
        t.late = Late.STALE_MOUNT


@bookkeeping
def note_giving_back(t: Turn, giving_back: bool) -> None:
    t.giving_back = giving_back


def clear_mount(broker: Owner, t: Turn, superseded: bool, known: bool) -> Reply:
    """`known` is whether this Broker has seen the acquire that superseded the claim id."""
    if not is_adopted(broker, t):
        note_not_adopted()
        return Answer.RUNTIME_RECONCILIATION_REQUIRED
    if superseded and known and mount_rules.mount_release_checks_claim:
        because("the claim id is not that of the latest acquire")
        return Answer.RUNTIME_SESSION_CONFLICT
    if can_reach(broker, t.binding):
        ask_about_processes(t)
    if has_active_execution(t) or has_process_row(t):
        because("an execution or a background process is still active")
        return Answer.RUNTIME_SESSION_BUSY
    if mount_rules.mount_release_checks_capture and has_incomplete_capture(t):
        because(WRITER_UNPROVEN)
        return Answer.WORKSPACE_WRITER_UNPROVEN
    if mount_rules.mount_release_checks_binding and not is_serving(t.binding):
        because("the binding is no longer READY")
        return Answer.WORKSPACE_UNAVAILABLE
    await_empty_unit(t)
    note_giving_back(t, not superseded)
    clear_lease(t)
    note_giving_back(t, False)
    return Answer.OK


@route(Channel.BROKER, "POST /tool-sessions/{turn}:release-mount")
def release_mount(broker: Owner, t: Turn, superseded: bool) -> Reply:
    """`superseded` stands for a mountClaimId other than the latest acquire's."""
    require(mount_rules.release_mount, "this build has no such route")
    return clear_mount(broker, t, superseded, True)
