"""How `conform` reads and searches logs, and what the user states about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING

from quiesce.checker.errors import QuiesceError
from quiesce.traces.errors import TraceError
from quiesce.traces.events import Stated

if TYPE_CHECKING:
    from quiesce.traces.mapping import Entry

_CHOICES = {"workspaces": ("one", "several"), "sessions": ("one", "each"), "started": ("on-time", "late")}


@dataclass(frozen=True)
class LogOptions:
    mappings: Sequence[Path] = ()
    timeout: float | None = None
    workspaces: str | None = None
    sessions: str | None = None
    started: str | None = None
    clock_offset: float | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise QuiesceError(f"--{name} is {' or '.join(choices)}")
        if self.timeout is not None and not self.timeout > 0:
            raise QuiesceError("--timeout is a number of seconds above 0")
        if not isfinite(self.clock_offset or 0):
            raise QuiesceError("--clock-offset is a number of milliseconds")

    def stated(self) -> Stated:
        return Stated(self.workspaces or "", self.sessions or "", self.started or "", self.clock_offset)

    def entries(self) -> list["Entry"]:
        if not self.mappings:
            return []
        from quiesce.traces.mapping_file import read_mapping  # It loads pydantic.

        try:
            return [entry for path in self.mappings for entry in read_mapping(path)]
        except TraceError as error:
            raise QuiesceError(str(error)) from error

    def flags(self) -> list[str]:
        """As on the command line."""
        given = [("mapping", path) for path in self.mappings]
        given += ((name, getattr(self, name)) for name in ("timeout", *_CHOICES, "clock_offset"))
        return [
            word for name, value in given if value is not None for word in (f"--{name.replace('_', '-')}", str(value))
        ]
