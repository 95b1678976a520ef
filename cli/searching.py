"""The options of the commands that explore."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli.options import Exit

if TYPE_CHECKING:
    from quiesce.checker.explore.examining import Options

EngineOption = Annotated[
    str, typer.Option("--engine", metavar="E", help="reference, compiled, or auto: whichever answers first.")
]
MaxStatesOption = Annotated[
    int | None, typer.Option("--max-states", metavar="N", min=1, help="Stop after N states. Default: 50 million.")
]
MaxMemoryOption = Annotated[
    str | None, typer.Option("--max-memory", metavar="SIZE", help="Stop at this size, as in 500M or 8G. Default: 4G.")
]
EXITS = {"good": Exit.GOOD, "violated": Exit.VIOLATION, "inconclusive": Exit.INCONCLUSIVE}


def search_options(
    engine: str, max_states: int | None, max_memory: str | None, model: Path | None, progress: Callable[[str], None]
) -> Options:
    from quiesce.checker.explore.examining import Options

    memory = Options.max_memory if max_memory is None else _bytes(max_memory)
    return Options(engine, max_states or Options.max_states, memory, progress=progress, model=str(model or ""))


def _bytes(size: str) -> int:
    """A bare number is in megabytes."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(?:([kmg])i?b?)?", size.strip().lower())
    if match is None or not float(match[1]):
        raise QuiesceError(f"--max-memory {size}: write a size, such as 500M or 8G")
    return int(float(match[1]) * {"k": 10**3, "m": 10**6, "g": 10**9}[match[2] or "m"])
