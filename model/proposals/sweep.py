"""A proposed Broker scan that owes the release of ended Turns. It works from SQL, so no crash makes it forget."""

from quiesce.checker.language import Settings, present, require, rule, step

from ..actors import Actor
from ..broker.bindings import can_observe, mark_lost
from ..broker.claims import mark_unknown, settle
from ..broker.executions import ask_worker_about_executions
from ..broker.sessions import check_idle, finish_release
from ..environment.shell import stop_processes
from ..routes import Answer
from ..rules import BROKER, PROPOSED
from ..state import Execution, Turn, has_active_execution, has_ended, has_running_process
from ..values import SENT, SERVING, UNRELEASED, UNSENT, Loss, RuntimeState


class SweepRules(Settings):
    sweep_ended_turns: bool = rule(
        False,
        BROKER,
        PROPOSED,
        "A scan of the SQL rows closes the executions of ended Turns and releases their leases.",
    )


sweep_rules = SweepRules()


def close_unclaimed_executions(t: Turn) -> None:
    ask_worker_about_executions(t)
    for e in Execution:
        if e.turn is t and not e.claimed:
            if e.state in UNSENT:
                settle(e)
            elif e.state in SENT:
                mark_unknown(e)


@step(Actor.BROKER)
def sweep_ended_turn(t: Turn) -> None:
    """The sweep closes an ended Turn's executions, journaled or not, and then releases its lease."""
    require(sweep_rules.sweep_ended_turns, "nothing releases the lease of a Turn that has ended")
    require(has_ended(t) and t.runtime in UNRELEASED, "the Turn is active, or has nothing to release")
    b = present(t.binding, "the Turn has no binding")
    require(b.state in SERVING and can_observe(t.session.owner, b), "the worker cannot be asked")
    if not b.worker_alive:
        mark_lost(b, Loss.PROCESS_EXIT)
    elif has_active_execution(t):
        close_unclaimed_executions(t)
    elif t.session.closing and has_running_process(t):
        stop_processes(t)
    else:
        answer = check_idle(t)
        require(answer is Answer.OK, "the Broker refuses this release")
        t.runtime = RuntimeState.RELEASING
        finish_release(t.session.owner, t)
