"""What can happen to a Broker between two requests. Each event takes the model's own steps."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from quiesce.checker.language import present, require

from .broker import dispatch
from .broker.claims import end_dispatch, take_claim
from .broker.drain import drain_rules
from .broker.executions import is_unsent_and_idle
from .environment import crashes, shell, users
from .operator import complete, prepare
from .state import Binding, Execution, Owner, Turn
from .values import RuntimeState


class Scene(NamedTuple):
    """What a request or an event is about."""

    broker: Owner
    turn: Turn
    call: Execution | None

    @property
    def execution(self) -> Execution:
        return present(self.call, "nothing has been prepared")

    @property
    def binding(self) -> Binding:
        return present(self.turn.session.binding, "the Session has no worker")


def deliver_reply(scene: Scene) -> None:
    """The worker's held reply reaches the Broker that dispatched the call, if that still waits for it."""
    if dispatch.is_awaited(scene.execution):
        dispatch.store_result(scene.execution)


def finish_with_reply_held(scene: Scene) -> None:
    """The running tool ends, and the worker's reply is held up."""
    dispatch.tool_finishes(scene.execution)


def finish_tool(scene: Scene) -> None:
    """The running tool ends. The Broker that dispatched it, if it still lives, stores the result."""
    finish_with_reply_held(scene)
    deliver_reply(scene)


def finish_tool_with_open_pipe(scene: Scene) -> None:
    """As tool-finishes, but a descendant of the Shell call keeps a pipe open, so the capture is incomplete."""
    shell.shell_forks(scene.execution, True, True, False)
    finish_tool(scene)


def lose_reply(scene: Scene) -> None:
    """The dispatcher's call to the worker fails."""
    dispatch.worker_call_fails(scene.execution)


def fail_result_write(scene: Scene) -> None:
    """The held reply arrives while the database is down."""
    dispatch.result_write_fails(scene.execution)


def take_idle_claim(scene: Scene) -> None:
    """The Broker claims the call, and sends nothing."""
    require(is_unsent_and_idle(scene.broker, scene.execution), "the call cannot be claimed")
    take_claim(scene.broker, scene.execution)
    end_dispatch(scene.execution)


def expire_claim(scene: Scene) -> None:
    """The call's dispatch claim expires."""
    e = scene.execution
    (dispatch.claim_expires if e.dispatcher is None else dispatch.dispatcher_stalls)(e)


def expire_dead_claim(scene: Scene) -> None:
    """The dispatch claim of a Broker that has been replaced expires, 30 s after its death."""
    dispatch.claim_expires(scene.execution)


def expire_operation_claim(scene: Scene) -> None:
    """The operation claim that a dead Broker has on the binding expires."""
    complete.operation_claim_expires(scene.binding)


def kill_broker(scene: Scene) -> None:
    """The Broker dies. Its claims stay live, and a later request to it goes to a new process."""
    crashes.wipe_broker(scene.broker)


def replace_broker(scene: Scene) -> None:
    """A new Broker process takes over. It has the rows and the live workers, and nothing from the old one's memory."""
    require(scene.turn.runtime is not RuntimeState.NONE, "there is nothing to take over")
    kill_broker(scene)
    scene.broker.replacement = True


def kill_worker(scene: Scene) -> None:
    """The Session's worker dies. A call to it that is open fails."""
    shell.end_worker(scene.binding)
    for e in Execution:
        if e.turn.binding is scene.binding:
            deliver_reply(scene._replace(call=e))


def revoke_grant(scene: Scene) -> None:
    """The Session's grant on the Workspace is revoked."""
    users.grant_is_revoked(scene.turn)


def exit_background_process(scene: Scene) -> None:
    """The call's background process exits."""
    shell.background_process_exits(scene.execution)


def request_drain(scene: Scene) -> None:
    """The Session's close stores its fence."""
    require(drain_rules.session_drain, "this build drains nothing")
    scene.turn.session.draining = True


def withdraw_drain(scene: Scene) -> None:
    """The fence goes again, which only a test can bring about."""
    scene.turn.session.draining = False


def reboot(scene: Scene) -> None:
    """The host reboots: every worker dies, and a new Broker process takes over. No recovery scan has run yet."""
    replace_broker(scene)
    crashes.host_reboots(scene.turn)


def fence(scene: Scene) -> None:
    """An operator runs prepare on the Session's binding."""
    prepare.operator_prepares(scene.binding)


def recover(scene: Scene) -> None:
    """The operator stops the worker and every writer, and runs complete to its end."""
    b = scene.binding
    shell.end_worker(b)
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


OF_FIXTURES: Mapping[str, Callable[[Scene], None]] = {
    "broker-replaced": replace_broker,
    "dead-claim-expires": expire_dead_claim,
    "tool-finishes": finish_tool,
    "tool-finishes-with-open-pipe": finish_tool_with_open_pipe,
    "worker-dies": kill_worker,
    "host-reboots": reboot,
    "operator-prepares": fence,
    "operator-completes": recover,
}
"""Those that a stub must be able to stage."""
EVENTS: Mapping[str, Callable[[Scene], None]] = {
    **OF_FIXTURES,
    "tool-finishes-with-reply-held": finish_with_reply_held,
    "reply-delivered": deliver_reply,
    "reply-lost": lose_reply,
    "result-write-fails": fail_result_write,
    "claim-taken": take_idle_claim,
    "claim-expires": expire_claim,
    "operation-claim-expires": expire_operation_claim,
    "broker-dies": kill_broker,
    "grant-revoked": revoke_grant,
    "background-exits": exit_background_process,
    "drain-requested": request_drain,
    "drain-withdrawn": withdraw_drain,
}
