"""Errors that a user can cause. Each is one clear line, and a command exits 2 on it."""

import difflib
from collections.abc import Iterable


class QuiesceError(Exception):
    """Wrong usage or unusable input."""


class ModelError(QuiesceError):
    """The model steps outside the language. The message starts with the file and line."""

    in_extension = False


def unknown(kind: str, name: str, valid: Iterable[str], where: str = "") -> QuiesceError:
    """The error for a name that does not exist, with the nearest ones that do."""
    names = list(valid)
    nearest = difflib.get_close_matches(name, names, n=3, cutoff=0.6)
    if nearest:
        hint = f"did you mean {' or '.join(nearest)}?"
    elif len(names) <= 16:
        hint = f"choose from {', '.join(names)}"
    else:
        hint = f"the nearest are {', '.join(difflib.get_close_matches(name, names, n=5, cutoff=0))}"
    return QuiesceError(f"{where}{': ' if where else ''}unknown {kind} {name!r}; {hint}")
