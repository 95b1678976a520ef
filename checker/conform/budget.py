"""The time and the memory that one run may take."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

SECONDS, EVENTS_A_SECOND = 10, 1_000
"""By default a run gets the first, and a second more for each of the other."""
MAX_VISITS = 300_000
"""The configurations of one search, all of which stay in memory."""


class OutOfBudget(Exception):
    pass


class Budget:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.visits = seconds, MAX_VISITS
        self.deadline = monotonic() + seconds

    def spend(self) -> None:
        self.visits -= 1
        if self.visits < 0 or monotonic() > self.deadline:
            raise OutOfBudget

    @contextmanager
    def share(self, fraction: float) -> Iterator[None]:
        """For work that may be given up, and that must leave time for what follows."""
        whole, self.deadline = self.deadline, min(self.deadline, monotonic() + fraction * self.seconds)
        with suppress(OutOfBudget):
            yield
        self.deadline = whole
