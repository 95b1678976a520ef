"""Waits that end: a poll's limit, the coordinator's time-out, and a cut stream."""

from quiesce.checker.language import Fair, because, fault, require, step

from ..actors import Actor, Is
from ..broker.executions import status
from ..calls import Fault, show, strike
from ..coordinator.replies import back_off
from ..harness.admission import cancel_takeover
from ..harness.load import load
from ..harness.recovery import fail_load
from ..harness.rounds import leave_calls
from ..harness.tools import give_up_round
from ..routes import Answer, Delivery, Watermark
from ..state import Execution, Turn
from ..values import POLLING, TERMINAL, Attempt, Cancel, ExecutionState, Load


@step(Actor.HOST)
def polling_ends(e: Execution) -> None:
    """A poll reaches its limit. That is certain if nothing dispatches the call, and a fault if the tool is slow."""
    require(e.progress in POLLING, "nothing is polling")
    require(e.state not in TERMINAL, "the next poll sees that the call has ended")
    t = e.turn
    if e.dispatcher is None and e.state is not ExecutionState.UNKNOWN:
        because("no Broker is dispatching the call, so its state does not change before the poll's limit")
    else:
        fault(Fault.TIME_OUT, status)
        strike(t)
    if t.phase is Load.CALLS:
        fail_load(t)
    elif t.phase is Cancel.CALLS:
        leave_calls(t, Cancel.FAIL)
    else:
        give_up_round(t)


@step(Actor.HOST, Fair.NO, Is.END_OF_REQUEST)
def coordinator_times_out(t: Turn) -> None:
    """The coordinator stops waiting for a load or a cancel, which goes on running."""
    require(t.attempt in (Attempt.AWAITING_LOAD, Attempt.AWAITING_CANCEL), "the coordinator is not waiting")
    if t.attempt is Attempt.AWAITING_LOAD:
        fault(Fault.TIME_OUT, load)
    else:
        fault(Fault.TIME_OUT, cancel_takeover)
    strike(t)
    route = load if t.attempt is Attempt.AWAITING_LOAD else cancel_takeover
    show(route, Answer.NONE, Delivery.TIMED_OUT, t, None, Watermark.NONE)
    back_off(t)


@step(Actor.HOST, Fair.NO)
def stream_is_cut(t: Turn) -> None:
    """The event stream is cut."""
    require(t.attempt is Attempt.STREAMING, "no stream is open")
    fault(Fault.CUT_STREAM)
    strike(t)
    back_off(t)
