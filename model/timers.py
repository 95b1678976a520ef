"""Waits that end: a poll's limit, the coordinator's time-out, and a cut stream."""

from quiesce.checker.language import Fair, because, fault, require, step

from .actors import Actor
from .calls import Fault, show, strike
from .harness import block, item_of
from .harness_load import fail_load
from .replies import back_off
from .routes import Answer, Delivery, Route, Watermark
from .state import Turn
from .values import TERMINAL, Attempt, Phase


@step(Actor.HOST)
def polling_ends(t: Turn) -> None:
    """A poll reaches its limit. That is certain if nothing dispatches the call, and a fault if the tool is slow."""
    require(t.phase in (Phase.POLL, Phase.POLL_STOPPED, Phase.LOAD_POLL, Phase.CANCEL_POLL), "nothing is polling")
    e = item_of(t)
    require(e.state not in TERMINAL, "the next poll sees that the call has ended")
    if e.claim is None:
        because("no Broker is dispatching the call, so its state does not change before the poll's limit")
    else:
        fault(Fault.TIME_OUT, Route.STATUS)
        strike(t)
    if t.phase is Phase.LOAD_POLL:
        fail_load(t)
    elif t.phase is Phase.CANCEL_POLL:
        t.phase = Phase.CANCEL_FAIL
    else:
        block(t)


@step(Actor.HOST, Fair.NO)
def coordinator_times_out(t: Turn) -> None:
    """The coordinator stops waiting for a load or a cancel, which goes on running."""
    require(t.attempt in (Attempt.AWAITING_LOAD, Attempt.AWAITING_CANCEL), "the coordinator is not waiting")
    if t.attempt is Attempt.AWAITING_LOAD:
        fault(Fault.TIME_OUT, Route.LOAD)
    else:
        fault(Fault.TIME_OUT, Route.CANCEL)
    strike(t)
    route = Route.LOAD if t.attempt is Attempt.AWAITING_LOAD else Route.CANCEL
    show(route, Answer.NONE, Delivery.TIMED_OUT, t, None, Watermark.NONE)
    back_off(t)


@step(Actor.HOST, Fair.NO)
def stream_is_cut(t: Turn) -> None:
    """The event stream is cut."""
    require(t.attempt is Attempt.STREAMING, "no stream is open")
    fault(Fault.CUT_STREAM)
    strike(t)
    back_off(t)
