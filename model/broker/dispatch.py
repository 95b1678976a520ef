"""An execution's way from the Broker's claim, through the worker, to a stored result."""

from quiesce.checker.language import Fair, fault, present, require, step

from ..actors import Actor, Is
from ..calls import Fault, strike
from ..rules import PipeLabel, rules
from ..state import Execution, holds_lease, is_uncertain
from ..values import RUNNING, SENT, TERMINAL, Capture, ExecutionState, Unit, WorkerCall
from .bindings import can_reach, is_serving
from .executions import claim_dispatch, mark_unknown, settle


@step(Actor.BROKER, Fair.WEAK, Is.ROUTINE)
def store_executing(e: Execution) -> None:
    """The dispatcher stores EXECUTING before it sends the call, or settles a call that must not start."""
    require(e.state is ExecutionState.DISPATCHING and e.claim is not None, "no live claim is dispatching it")
    if e.cancel_requested or not holds_lease(e.turn) or not is_serving(e.turn.binding):
        settle(e)
    else:
        e.state = ExecutionState.EXECUTING
        e.call = WorkerCall.SENDING


@step(Actor.WORKER)
def tool_starts(e: Execution) -> None:
    """The worker receives the call and runs the tool."""
    require(e.call is WorkerCall.SENDING, "no call is on its way")
    b = present(e.turn.binding, "it has no worker")
    require(b.worker_alive, "the worker is dead")
    e.ran = True
    e.call = WorkerCall.SHELL_RUNNING if e.shell else WorkerCall.RUNNING
    if e.shell and rules.execution_boundary:
        b.unit = Unit.USED


def capture_at_drain_boundary(e: Execution) -> Capture:
    if e.publisher_lost:
        return Capture.STORAGE_FAILED
    if not e.child_holds_pipe:
        return Capture.COMPLETE
    return Capture.PRODUCER_LOST if rules.open_pipe_label is PipeLabel.PRODUCER_LOST else Capture.STORAGE_FAILED


@step(Actor.WORKER)
def tool_finishes(e: Execution) -> None:
    """The tool ends. For a Shell call the leader exits, and the pipes have until the drain boundary to close.

    Guess: every tool ends.
    """
    require(e.call in RUNNING, "the tool is not running")
    if e.call is WorkerCall.SHELL_RUNNING:
        e.capture = capture_at_drain_boundary(e)
    e.call = WorkerCall.DONE
    e.publisher_lost = False


@step(Actor.BROKER)
def store_result(e: Execution) -> None:
    """The claim holder stores the worker's result, or UNKNOWN if the worker has died."""
    require(e.state in SENT and e.claim is not None, "no live claim waits for its result")
    if e.call is WorkerCall.DONE:
        settle(e)
    else:
        require(e.turn.binding is None or not e.turn.binding.worker_alive, "the tool is still running")
        mark_unknown(e)


@step(Actor.HOST, Fair.NO)
def worker_call_fails(e: Execution) -> None:
    """The Broker's call to the worker fails, before or after the worker has it."""
    require(e.state in SENT and e.claim is not None, "no call to the worker is open")
    fault(Fault.WORKER_CALL)
    strike(e.turn)
    mark_unknown(e)


@step(Actor.HOST, Fair.NO)
def dispatcher_stalls(e: Execution) -> None:
    """A dispatcher stalls until its claim has lapsed."""
    require(e.state is ExecutionState.DISPATCHING and e.claim is not None, "no live claim is dispatching it")
    fault(Fault.CLAIM_LAPSE)
    strike(e.turn)
    if not rules.execution_writes_fenced:
        e.stalled_dispatcher = e.claim
    e.claim = None


@step(Actor.BROKER, Fair.NO)
def stalled_dispatcher_writes(e: Execution) -> None:
    """A stalled dispatcher wakes, and writes the record back as it last saw it."""
    require(not rules.execution_writes_fenced, "its writes are refused, because the claim is no longer its own")
    require(e.stalled_dispatcher is not None and e.state not in TERMINAL, "no stalled dispatcher can write")
    e.state = ExecutionState.DISPATCHING
    e.claim = e.stalled_dispatcher
    e.stalled_dispatcher = None


@step(Actor.BROKER)
def replay_call(e: Execution) -> None:
    """The Broker dispatches an uncertain call again. Under a new id it would be the same side effect."""
    require(rules.replay_uncertain_call, "an uncertain call is never dispatched again")
    require(is_uncertain(e) and can_reach(e.turn.session.owner, e.turn.binding), "there is nothing to replay")
    claim_dispatch(e.turn.session.owner, e)
