"""The writes to an execution's row that several routes and steps share."""

from ..state import Execution, Owner
from ..values import ExecutionState, Stop, WorkerCall
from .processes import close_row_if_not_started


def take_claim(broker: Owner, e: Execution) -> None:
    """A Broker's own live claim keeps its generation."""
    if e.claimant is not broker:
        e.generation += 1
    e.state = ExecutionState.DISPATCHING
    e.claimed = True
    e.claimant = broker
    e.dispatcher = broker


def drop_claim(e: Execution) -> None:
    e.claimed = False
    e.claimant = None


def end_dispatch(e: Execution) -> None:
    """Guess: a request that its sender has given up on never reaches the worker."""
    e.dispatcher = None
    if e.call is WorkerCall.SENDING:
        e.call = WorkerCall.NONE
        e.stop = Stop.NONE


def settle(e: Execution) -> None:
    e.state = ExecutionState.SETTLED
    drop_claim(e)
    e.dispatcher = None
    e.call = WorkerCall.NONE
    e.stop = Stop.NONE
    close_row_if_not_started(e)


def mark_unknown(e: Execution) -> None:
    e.state = ExecutionState.UNKNOWN
    drop_claim(e)


def lose_result(e: Execution) -> None:
    mark_unknown(e)
    end_dispatch(e)


def abandon(e: Execution) -> None:
    e.state = ExecutionState.ABANDONED
    drop_claim(e)
    end_dispatch(e)
