"""How a handler works through the calls of a round: one at a time, in the order in which they were prepared."""

from ..state import Execution, Turn, has_open_call, is_open
from ..values import Cancel, Phase, Progress


def is_next(e: Execution) -> bool:
    """A cancel stops every call before it journals any."""
    before = e.after
    if before is None or before.progress is Progress.NONE:
        return True
    return before.progress is Progress.RESOLVE and e.turn.phase is Cancel.CALLS


def is_at(e: Execution, phase: Phase, progress: Progress) -> bool:
    return e.progress is progress and e.turn.phase is phase and is_next(e)


def has_calls_in_hand(t: Turn) -> bool:
    return any(e.turn is t and e.progress is not Progress.NONE for e in Execution)


def begin_calls(t: Turn, phase: Phase, progress: Progress, otherwise: Phase) -> None:
    """Take up the calls that the journal has in progress. With none, go on to `otherwise`."""
    t.phase = phase if has_open_call(t) else otherwise
    for e in Execution:
        if is_open(e, t):
            e.progress = progress


def finish_call(e: Execution, after_all: Phase) -> None:
    e.progress = Progress.NONE
    if not has_calls_in_hand(e.turn):
        e.turn.phase = after_all


def leave_calls(t: Turn, phase: Phase) -> None:
    """Give up on the round's calls, wherever each is."""
    t.phase = phase
    for e in Execution:
        if e.turn is t:
            e.progress = Progress.NONE
