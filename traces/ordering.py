"""Where an event stands among others."""

import math

from quiesce.traces.events import Event


def position(event: Event) -> float:
    """An event's end, or its start if it is still open. An event with no time stands last."""
    if (end := event.end) is not None:
        return end
    return math.inf if event.start is None else event.start
