"""An execution's way from the Broker's claim, through the worker, to a stored result."""

from quiesce.checker.language import Fair, Settings, because, fault, present, require, rule, step

from ..actors import Actor, Is
from ..calls import Fault, strike
from ..rules import BROKER, INFERRED, READ, PipeLabel, cited, rules
from ..state import Execution, Turn, is_uncertain
from ..values import RUNNING, SENT, TERMINAL, Capture, ExecutionState, Process, Stop, Unit, WorkerCall
from .adoption import is_serving
from .bindings import can_reach
from .claims import drop_claim, end_dispatch, lose_result, mark_unknown, settle, take_claim
from .executions import must_not_start


class DispatchRules(Settings):
    dispatch_authorized: bool = rule(
        False,
        BROKER,
        cited(READ, "RuntimeBrokerService after #13183"),
        "EXECUTING is stored under the binding's lock, so a call on a fenced binding stays DISPATCHING.",
    )
    refusal_settles: bool = rule(
        False, BROKER, INFERRED, "A call that the worker refuses before it starts settles as not started."
    )


dispatch_rules = DispatchRules()
NOT_AWAITED = "no call to the worker is open"


def is_dispatching(e: Execution) -> bool:
    return e.state is ExecutionState.DISPATCHING and e.dispatcher is not None


def is_awaited(e: Execution) -> bool:
    return e.state is not ExecutionState.DISPATCHING and e.dispatcher is not None


def is_admitting(t: Turn) -> bool:
    return is_serving(t.binding) and not t.session.draining


@step(Actor.BROKER, Fair.WEAK, Is.ROUTINE)
def store_executing(e: Execution) -> None:
    """The dispatcher stores EXECUTING before it sends the call, or settles a call that must not start."""
    require(is_dispatching(e), "no live claim is dispatching it")
    if e.stop is Stop.NONE and dispatch_rules.dispatch_authorized and not is_admitting(e.turn):
        because("the binding was fenced after the claim, so the row stays DISPATCHING")
        end_dispatch(e)
    elif must_not_start(e) or not is_serving(e.turn.binding):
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
    foreground = e.shell and not e.background
    e.call = WorkerCall.SHELL_RUNNING if foreground else WorkerCall.RUNNING
    if e.background:
        e.process = Process.RUNNING
    if foreground and rules.execution_boundary:
        e.turn.unit = Unit.USED


def capture_at_drain_boundary(e: Execution) -> Capture:
    if e.publisher_lost:
        return Capture.STORAGE_FAILED
    if not e.child_holds_pipe:
        return Capture.COMPLETE
    return Capture.PRODUCER_LOST if rules.open_pipe_label is PipeLabel.PRODUCER_LOST else Capture.STORAGE_FAILED


@step(Actor.WORKER)
def tool_finishes(e: Execution) -> None:
    """A running tool ends. For a Shell call the leader exits, and the pipes have until the drain boundary to close.

    Guess: every tool ends.
    """
    require(e.call in RUNNING, "the tool is not running")
    if e.call is WorkerCall.SHELL_RUNNING:
        e.capture = capture_at_drain_boundary(e)
    e.call = WorkerCall.DONE
    e.stop = Stop.NONE
    e.publisher_lost = False


@step(Actor.BROKER)
def store_result(e: Execution) -> None:
    """The dispatcher stores the worker's result, or UNKNOWN if the worker has died or the claim has lapsed."""
    require(is_awaited(e), "no dispatcher waits for its result")
    if e.call is not WorkerCall.DONE:
        require(e.turn.binding is None or not e.turn.binding.worker_alive, "the tool is still running")
        lose_result(e)
    elif e.claimed:
        settle(e)
    else:
        because("the claim has lapsed, so the result is dropped")
        lose_result(e)


@step(Actor.HOST, Fair.NO)
def worker_call_fails(e: Execution) -> None:
    """The Broker's call to the worker fails, before or after the worker has it."""
    require(is_awaited(e), NOT_AWAITED)
    fault(Fault.WORKER_CALL)
    strike(e.turn)
    lose_result(e)


@step(Actor.WORKER, Fair.NO)
def worker_refuses(e: Execution) -> None:
    """The worker refuses the call before it starts, and keeps no record of it."""
    require(is_awaited(e) and e.call is WorkerCall.SENDING, "no call is on its way")
    fault(Fault.WORKER_REFUSAL)
    strike(e.turn)
    if dispatch_rules.refusal_settles and e.claimed:
        settle(e)
    else:
        because("every error from sending gives UNKNOWN, a definite refusal too")
        lose_result(e)


@step(Actor.HOST, Fair.NO)
def result_write_fails(e: Execution) -> None:
    """The database is down when the dispatcher stores the result. Nothing tries again."""
    require(is_awaited(e) and e.call is WorkerCall.DONE, "no result is about to be stored")
    fault(Fault.RESULT_WRITE)
    strike(e.turn)
    end_dispatch(e)


@step(Actor.HOST, Fair.WEAK, Is.SLOW)
def claim_expires(e: Execution) -> None:
    """A dispatch claim that nobody renews expires, 30 s after its last renewal. That alone changes no row."""
    require(e.claimed and e.dispatcher is None, "it has no claim, or its dispatcher renews it")
    drop_claim(e)


@step(Actor.HOST, Fair.NO)
def dispatcher_stalls(e: Execution) -> None:
    """A live dispatcher stalls until its claim has lapsed."""
    require(e.claimed and e.dispatcher is not None, "no live claim is dispatching it")
    fault(Fault.CLAIM_LAPSE)
    strike(e.turn)
    if is_dispatching(e):
        if not rules.execution_writes_fenced:
            e.stalled_dispatcher = e.dispatcher
        end_dispatch(e)
    drop_claim(e)


@step(Actor.BROKER, Fair.NO)
def renewal_finds_claim_lapsed(e: Execution) -> None:
    """The dispatcher finds that its claim has lapsed, stores UNKNOWN, and goes on waiting for the worker."""
    require(e.state in SENT and e.dispatcher is not None and not e.claimed, "no dispatcher has lost its claim")
    mark_unknown(e)


@step(Actor.BROKER, Fair.NO)
def stalled_dispatcher_writes(e: Execution) -> None:
    """A stalled dispatcher wakes, and writes the record back as it last saw it."""
    require(not rules.execution_writes_fenced, "its writes are refused, because the claim is no longer its own")
    require(e.stalled_dispatcher is not None and e.state not in TERMINAL, "no stalled dispatcher can write")
    e.state = ExecutionState.DISPATCHING
    e.claimed = True
    e.claimant = e.stalled_dispatcher
    e.dispatcher = e.stalled_dispatcher
    e.stalled_dispatcher = None


@step(Actor.BROKER)
def replay_call(e: Execution) -> None:
    """The Broker dispatches an uncertain call again. Under a new id it would be the same side effect."""
    require(rules.replay_uncertain_call, "an uncertain call is never dispatched again")
    require(is_uncertain(e) and can_reach(e.turn.session.owner, e.turn.binding), "there is nothing to replay")
    take_claim(e.turn.session.owner, e)
