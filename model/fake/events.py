"""What can happen to a Broker between two requests. Each event takes the model's own steps, and can be lifted."""

from collections.abc import Callable, Mapping

from quiesce.checker.language import Fair, present, require
from quiesce.checker.language.driving import Model

from ..actors import Actor
from ..broker import dispatch
from ..broker.claims import end_dispatch, lose_result, take_claim
from ..broker.drain import drain_rules
from ..broker.executions import is_unsent_and_idle
from ..broker.provisioning import begin_provisioning
from ..environment import crashes, shell, users
from ..operator import complete, prepare
from ..state import Binding, Execution, Owner, Turn
from ..values import RuntimeState, TurnStatus

Event = Callable[..., None]


def binding_of(t: Turn) -> Binding:
    return present(t.session.binding, "the Session has no worker")


def deliver_reply(e: Execution) -> None:
    """The worker's held reply reaches the Broker that dispatched the call, if that still waits for it."""
    if dispatch.is_awaited(e):
        dispatch.store_result(e)


def finish_with_reply_held(e: Execution) -> None:
    """The running tool ends, and the worker's reply is held up."""
    dispatch.tool_finishes(e)


def finish_tool(e: Execution) -> None:
    """The running tool ends. The Broker that dispatched it, if it still waits, stores the result."""
    dispatch.tool_finishes(e)
    deliver_reply(e)


def leave_pipe_open(e: Execution) -> None:
    if not e.child_holds_pipe:
        shell.shell_forks(e, True, True, True)


def finish_tool_with_open_pipe(e: Execution) -> None:
    """As tool-finishes, but a descendant of the Shell call lives on with a pipe open, so the capture is incomplete."""
    leave_pipe_open(e)
    finish_tool(e)


def lose_reply(e: Execution) -> None:
    """The dispatcher's call to the worker fails. A tool that is running runs on."""
    dispatch.worker_call_fails(e)


def fail_result_write(e: Execution) -> None:
    """The held reply arrives while the database is down, and nothing tries again."""
    dispatch.result_write_fails(e)


def take_idle_claim(broker: Owner, e: Execution) -> None:
    """The Broker claims the call, stores DISPATCHING, and sends nothing."""
    require(is_unsent_and_idle(broker, e), "the call cannot be claimed")
    take_claim(broker, e)
    end_dispatch(e)


def expire_claim(e: Execution) -> None:
    """The call's dispatch claim expires: 30 s after its Broker's death, or because a live one stalls."""
    if e.dispatcher is None:
        dispatch.claim_expires(e)
    else:
        dispatch.dispatcher_stalls(e)


def hang_warm(broker: Owner, t: Turn) -> None:
    """A first warm stores the binding as PROVISIONING and claims it. The worker is slow to start."""
    begin_provisioning(broker, t.session)


def expire_operation_claim(t: Turn) -> None:
    """The operation claim that a dead Broker has on the binding expires."""
    b = binding_of(t)
    complete.operation_claim_expires(b)


def kill_broker(broker: Owner) -> None:
    """The Broker dies. Its claims stay live, and a later request to it goes to a new process."""
    crashes.wipe_broker(broker)
    crashes.free_leases_on_restart(broker)


def replace_broker(broker: Owner) -> None:
    """A new Broker process takes over. It has the rows and the live workers, and nothing from the old one's memory."""
    used = any(t.runtime is not RuntimeState.NONE or t.session.binding is not None for t in Turn)
    require(used, "there is nothing to take over")
    kill_broker(broker)


def kill_worker(t: Turn) -> None:
    """The Session's worker dies. A call to it that is open fails."""
    b = binding_of(t)
    require(b.worker_alive, "the worker is dead")
    shell.end_worker(b)
    for e in Execution:
        if e.turn.binding is b and dispatch.is_awaited(e):
            lose_result(e)


def cancel_turn(t: Turn) -> None:
    """A user cancels the Turn. The Broker never hears of that, but properties and traces do."""
    t.status = TurnStatus.CANCELLING


def revoke_grant(t: Turn) -> None:
    """The Session's grant on the Workspace is revoked."""
    users.grant_is_revoked(t)


def exit_background_process(e: Execution) -> None:
    """The call's background process exits."""
    shell.background_process_exits(e)


def request_drain(t: Turn) -> None:
    """The Session's close stores its fence."""
    require(drain_rules.session_drain, "this build drains nothing")
    t.session.draining = True


def withdraw_drain(t: Turn) -> None:
    """The fence goes again, which only a test can bring about."""
    t.session.draining = False


def reboot(t: Turn) -> None:
    """The host reboots: every worker dies, and every Broker is replaced. No recovery scan has run yet."""
    crashes.host_reboots(t)


def fence(t: Turn) -> None:
    """An operator runs prepare on the Session's binding."""
    b = binding_of(t)
    prepare.operator_prepares(b)


def recover(t: Turn) -> None:
    """The operator stops the worker and every writer, and runs complete to its end."""
    b = binding_of(t)
    if b.worker_alive:
        kill_worker(t)
    prepare.operator_writes_evidence(b)
    complete.complete_begins(b)
    complete.complete_retires_registration(b)
    complete.complete_attests(b)
    complete.complete_claims(b)
    complete.complete_marks_lost(b)
    complete.complete_abandons(b)
    complete.complete_clears_holder(b)
    complete.complete_releases_generation(b)
    complete.complete_closes_audit(b)


COMMON: Mapping[str, Event] = {
    "broker-replaced": replace_broker,
    "tool-finishes": finish_tool,
    "tool-finishes-with-open-pipe": finish_tool_with_open_pipe,
    "background-exits": exit_background_process,
    "worker-dies": kill_worker,
    "host-reboots": reboot,
    "operator-prepares": fence,
    "operator-completes": recover,
}
"""Fixtures use these where they can."""
RARE: Mapping[str, Event] = {
    "tool-finishes-with-reply-held": finish_with_reply_held,
    "reply-delivered": deliver_reply,
    "reply-lost": lose_reply,
    "result-write-fails": fail_result_write,
    "claim-taken": take_idle_claim,
    "claim-expires": expire_claim,
    "warm-hangs": hang_warm,
    "operation-claim-expires": expire_operation_claim,
    "grant-revoked": revoke_grant,
    "drain-requested": request_drain,
}
OF_THE_CONTROL: Mapping[str, Event] = {
    "broker-dies": kill_broker,
    "owner-dies": kill_broker,
    "user-cancels": cancel_turn,
    "drain-withdrawn": withdraw_drain,
}
_STAGED = (
    dispatch.store_executing,
    dispatch.tool_starts,
    dispatch.tool_finishes,
    dispatch.store_result,
    dispatch.claim_expires,
    complete.operation_claim_expires,
)


def steps_of(model: Model, unprompted: bool = False) -> dict[str, Event]:
    """The model's steps on the Broker's side, as events. The `unprompted` ones are its scans and sweeps."""
    of_the_host = (
        step for step in model.steps if step.actor is Actor.HOST and (step.added or step.fair is not Fair.NO)
    )
    steps = [*(step for step in model.steps if step.actor in (Actor.BROKER, Actor.WORKER)), *of_the_host]
    if unprompted:
        steps = [step for step in steps if step.fair is not Fair.NO and step.function not in _STAGED]
    return {step.name.replace("_", "-"): step.function for step in steps}
