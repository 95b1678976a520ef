"""Tempting ways to free a blocked Turn's lease. No build has them; each is here so that its flaw can be shown."""

from quiesce.checker.language import require, step

from .actors import Actor
from .bindings import mark_released
from .broker_client import call_release
from .descendants import end_descendant
from .harness import item_of
from .routes import Delivery
from .rules import rules
from .state import Execution, Turn, holds_lease, is_open_ended
from .values import Phase


@step(Actor.WORKER)
def kill_process_group(e: Execution) -> None:
    """The worker kills the Shell's process group. A descendant that has left the group survives."""
    require(rules.release_on_group_kill, "nothing signals the group once the leader has exited")
    require(is_open_ended(e) and not e.group_killed, "there is no group to kill")
    e.group_killed = True
    if e.child_in_group:
        end_descendant(e)


@step(Actor.WORKER)
def pipes_reach_eof(e: Execution) -> None:
    """Both pipes reach EOF, after the drain boundary. A writer need not hold one."""
    require(rules.release_on_pipe_eof, "a late EOF changes nothing")
    require(is_open_ended(e) and not e.eof_seen, "no pipe is being watched")
    require(not e.child_holds_pipe, "a descendant holds a pipe")
    e.eof_seen = True


@step(Actor.HARNESS)
def blocked_turn_releases(t: Turn) -> None:
    """A blocked Turn releases on a sign that its Shell call is over."""
    waits = rules.release_on_group_kill or rules.release_on_pipe_eof
    require(rules.release_on_leader_exit or waits, "a blocked Turn never releases")
    require(t.blocked and holds_lease(t), "the Turn is not blocked with the lease")
    e = item_of(t)
    require(is_open_ended(e), "its call has not settled with an incomplete capture")
    require(e.group_killed or not rules.release_on_group_kill, "the group has not been killed")
    require(e.eof_seen or not rules.release_on_pipe_eof, "the pipes are still open")
    call_release(t, Delivery.DELIVERED)


@step(Actor.BROKER)
def lease_expires(t: Turn) -> None:
    """The lease of an idle Turn expires. Time stops no process."""
    require(rules.release_on_timeout, "the Workspace lease never expires")
    require(holds_lease(t) and t.phase is Phase.IDLE, "the Turn is working, or holds no lease")
    t.session.workspace.holder = None
    mark_released(t)
