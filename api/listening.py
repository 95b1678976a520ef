"""Why `serve` or `record` cannot listen, as the user is told."""

from collections.abc import Iterator
from contextlib import contextmanager

from quiesce.checker.errors import QuiesceError


@contextmanager
def opening(listen: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise QuiesceError(str(error)) from None
    except OSError as error:
        raise QuiesceError(f"cannot listen on {listen}: {error.strerror}") from None
