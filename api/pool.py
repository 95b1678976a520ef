"""The process pool that `conform` and `report` share."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

FORKS = sys.platform == "linux"
"""A forked worker inherits the lifted model and the traces. Elsewhere, what it starts with must be picklable."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def process_pool(workers: int, start: Callable[..., None], *arguments: object) -> ProcessPoolExecutor:
    """Each worker first calls `start(*arguments)`."""
    context = multiprocessing.get_context("fork" if FORKS else "spawn")
    return ProcessPoolExecutor(workers, context, _begin, (start, arguments))


def _begin(start: Callable[..., None], arguments: tuple[object, ...]) -> None:
    start(*arguments)
    # Ctrl-C must end a worker at once: with no traceback of its own, and no search reported as inconclusive.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
