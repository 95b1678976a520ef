"""The options of the commands that explore."""

import math
import re
from typing import Annotated

import typer

from quiesce.checker.errors import QuiesceError
from quiesce.cli.options import Exit

EngineOption = Annotated[
    str, typer.Option("--engine", metavar="E", help="reference, compiled, or auto: whichever answers first.")
]
MaxStatesOption = Annotated[
    int | None, typer.Option("--max-states", metavar="N", min=1, help="Stop after N states. Default: 50 million.")
]
MaxMemoryOption = Annotated[
    str | None, typer.Option("--max-memory", metavar="SIZE", help="Stop at this size, as in 500M or 8G. Default: 4G.")
]
NoReduceOption = Annotated[bool, typer.Option("--no-reduce", help="Search every state, with no reduction.")]
EXITS = {"good": Exit.GOOD, "violated": Exit.VIOLATION, "inconclusive": Exit.INCONCLUSIVE}


def in_bytes(size: str | None) -> int | None:
    """Reads --max-memory. A bare number is in megabytes."""
    if size is None:
        return None
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(?:([kmg])i?b?)?", size.strip().lower())
    if match is None or not float(match[1]):
        raise QuiesceError(f"--max-memory {size}: write a size, such as 500M or 8G")
    return math.ceil(float(match[1]) * {"k": 10**3, "m": 10**6, "g": 10**9}[match[2] or "m"])
