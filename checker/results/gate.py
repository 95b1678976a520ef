"""What a set of recorded runs comes to, as a result for CI. Every type here is frozen."""

from dataclasses import dataclass
from typing import Literal

from quiesce.checker.results.check import Tally
from quiesce.checker.results.conform import RunResult, Verdict

Status = Literal["passed", "inconclusive", "failed", "error"]
"""From best to worst."""


@dataclass(frozen=True)
class FileNote:
    """Why a file was skipped, or could not be judged."""

    file: str
    reason: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


@dataclass(frozen=True)
class Expectation:
    """One row of an `--expect` table."""

    table: str
    line: int
    files: tuple[str, ...]
    """As the table spells them."""
    contract: str | None
    verdicts: tuple[Verdict, ...]
    """Any of these will do."""
    breaks: tuple[str, ...] = ()
    """A violation must break at least these."""


@dataclass(frozen=True)
class CheckedRun:
    result: RunResult
    status: Status
    remark: str = ""
    """Why the status is not the verdict's usual one."""
    expected: Expectation | None = None
    accepted: tuple[str, ...] = ()
    """The entries of the contract's `accepted` list that cover something in this run."""


@dataclass(frozen=True)
class GateResult:
    runs: tuple[CheckedRun, ...]
    errors: tuple[FileNote, ...] = ()
    skipped: tuple[FileNote, ...] = ()
    """Files in a folder that cannot be a run."""
    unneeded: tuple[tuple[str, str], ...] = ()
    """Each contract and `accepted` entry that covers nothing in these runs."""
    unselected: int = 0
    """How many rows of the `--expect` table name files outside the given paths."""
    baseline: Tally | None = None

    @property
    def status(self) -> Status:
        if self.errors or not self.runs:
            return "error"
        return max((run.status for run in self.runs), key=("passed", "inconclusive", "failed", "error").index)
