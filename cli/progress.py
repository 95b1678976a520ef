"""Progress on standard error: one line that is rewritten on a terminal, and a line now and then in a log."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from quiesce.reports.text import printable

QUIET_SECONDS = 1.0
"""A command that answers sooner shows none."""


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    terminal, started = sys.stderr.isatty(), time.monotonic()
    due = started + QUIET_SECONDS * (1 if terminal else 3)

    def show(message: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + (0.1 if terminal else 5)
            line = f"[{now - started:3.0f} s] {printable(message)}"
            sys.stderr.write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}" if terminal else f"{line}\n")
            sys.stderr.flush()

    try:
        yield show
    finally:
        if terminal:
            sys.stderr.write("\r\x1b[K")
