"""Standard output and error that cannot stop a command. What is lost on the way out makes the exit status 2."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

_losses: list[None] = []


def note_loss() -> None:
    _losses.append(None)


def complain(message: str) -> None:
    """One line on standard error. A control character from a file name or a log must not reach the terminal."""
    print("quiesce:", "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message), file=sys.stderr)


class _Guarded:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()
        self.error: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.error = self.error or error
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # Python flushes once more as it exits.
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def guarded_streams() -> Iterator[Callable[[], bool]]:
    """Gives a function that flushes, and says whether any output was lost."""
    out = _Guarded(sys.stdout)
    _losses.clear()

    def lost() -> bool:
        out.flush()
        if out.error and not isinstance(out.error, BrokenPipeError):
            complain(f"cannot write to standard output: {out.error.strerror}")
        return bool(out.error or _losses)

    with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, _Guarded(sys.stderr))):
        yield lost
