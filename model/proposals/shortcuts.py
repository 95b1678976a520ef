"""Tempting ways to free a blocked Turn's lease. No build has them; each is here so that its flaw can be shown."""

from quiesce.checker.language import require, step

from ..actors import Actor
from ..broker.bindings import mark_released
from ..broker.lease import clear_lease
from ..broker.sessions import release
from ..calls import call
from ..environment.shell import end_descendant
from ..rules import rules
from ..state import Execution, Turn, has_open_call, holds_lease, is_open, is_open_ended
from ..values import Idle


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
    require(has_open_call(t), "no tool item is in progress")
    require(
        all(is_open_ended(e) for e in Execution if is_open(e, t)), "its call has not settled with an incomplete capture"
    )
    killed = all(e.group_killed for e in Execution if is_open(e, t))
    require(killed or not rules.release_on_group_kill, "the group has not been killed")
    closed = all(e.eof_seen for e in Execution if is_open(e, t))
    require(closed or not rules.release_on_pipe_eof, "the pipes are still open")
    call(release, t)


@step(Actor.BROKER)
def lease_expires(t: Turn) -> None:
    """The lease of an idle Turn expires. Time stops no process."""
    require(rules.release_on_timeout, "the Workspace lease never expires")
    require(holds_lease(t) and t.phase is Idle.IDLE, "the Turn is working, or holds no lease")
    clear_lease(t)
    mark_released(t)
