"""Keeps what long searches found, in the user's cache folder. Any change of the model or the checker is a new key."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from quiesce import checker
from quiesce.checker.catalog import Catalog
from quiesce.checker.explore.examining import Options

T = TypeVar("T")
MAX_FILES = 64


class Entry(Generic[T]):
    """A cache that cannot be read or written only costs time."""

    def __init__(self, kind: type[T], catalogs: Iterable[Catalog], options: Options, *about: object) -> None:
        """`about` holds all else on which the result depends. A search's limits are left out."""
        how = replace(options, progress=print, max_states=0, max_memory=0)
        digest = hashlib.sha256(repr((kind.__name__, how, about)).encode())
        for path in sorted(Path(checker.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
        for catalog in catalogs:
            digest.update(repr([(path, path.read_bytes()) for path in catalog.files()]).encode())
            # An extension may import from anywhere, and what it imports is in its lifted form.
            model = catalog.model
            lifted = [(step.fair, step.body) for step in model.steps], [(goal.when, goal.holds) for goal in model.goals]
            digest.update(repr(lifted).encode())
        folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "quiesce")
        self._kind, self._path = kind, folder / f"{digest.hexdigest()}.pickle"

    def read(self) -> T | None:
        with suppress(Exception):  # Damaged data can raise anything while it is unpickled.
            if isinstance(found := pickle.loads(self._path.read_bytes()), self._kind):
                return found
        return None

    def write(self, value: T) -> None:
        folder = self._path.parent
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, suffix=".pickle", delete=False) as file:
                pickle.dump(value, file)
            os.replace(file.name, self._path)
            for old in sorted(folder.glob("*.pickle"), key=os.path.getmtime)[:-MAX_FILES]:
                old.unlink()

    def get(self, compute: Callable[[], T], usable: Callable[[T], bool]) -> T:
        """What is kept, if it is `usable`. Otherwise it is computed, and kept."""
        if (found := self.read()) is None or not usable(found):
            self.write(found := compute())
        return found
