"""How a handler works through the calls of a round. Each call has its own progress, and the handler waits for all."""

from ..state import Execution, Turn, has_open_call, is_open
from ..values import Phase, Progress


def is_at(e: Execution, phase: Phase, progress: Progress) -> bool:
    return e.progress is progress and e.turn.phase is phase


def begin_calls(t: Turn, phase: Phase, progress: Progress, otherwise: Phase) -> None:
    """Take up the calls that the journal has in progress. With none, go on to `otherwise`."""
    t.phase = phase if has_open_call(t) else otherwise
    for e in Execution:
        if is_open(e, t):
            e.progress = progress


def finish_call(e: Execution, after_all: Phase) -> None:
    e.progress = Progress.NONE
    if not any(other.turn is e.turn and other.progress is not Progress.NONE for other in Execution):
        e.turn.phase = after_all


def leave_calls(t: Turn, phase: Phase) -> None:
    """Give up on the round's calls, wherever each is."""
    t.phase = phase
    for e in Execution:
        if e.turn is t:
            e.progress = Progress.NONE
