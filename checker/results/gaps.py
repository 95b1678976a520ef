"""Which scenarios a rig has run, and what the model predicts for each. Every type here is frozen."""

from dataclasses import dataclass
from typing import Literal

from quiesce.checker.results.story import Scenario, Story


@dataclass(frozen=True)
class Cell:
    """One crash point, with at most one further fault, on a cancel or a drive."""

    scenario: Scenario
    mode: str
    """The crash point, as the rig would name it."""
    fault: str
    """The cancel and the further fault, as the rig would name them."""
    predicted: Literal["fails", "holds", "inconclusive"]
    breaks: tuple[str, ...] = ()
    """The properties that some behaviour of this scenario violates."""
    runs: tuple[str, ...] = ()
    """The first file of each run that went through it. Empty for a gap."""
    verdicts: tuple[str, ...] = ()
    """Of those runs, in the same order."""
    contracts: tuple[str, ...] = ()
    """Under which each of them was judged. A prediction speaks of one contract, and a run may be of another build."""
    failures: tuple[str, ...] = ()
    """For each property that it breaks, the id of a failure that shows it."""


@dataclass(frozen=True)
class Pick:
    """A scenario that was never run, chosen for one cause of failure."""

    cell: Cell
    failure: str
    breaks: tuple[str, ...]
    story: Story
    """In exactly that scenario, with its recipe."""


@dataclass(frozen=True)
class GapsResult:
    contract: str
    scope: str
    cells: tuple[Cell, ...]
    """Gaps that are predicted to fail, then the other gaps, then what was run. Promises and few faults come first."""
    runs: int
    outside: tuple[tuple[str, str], ...] = ()
    """Each run that covers no cell, and why."""
    shortfall: str = ""
    """Why the search was incomplete, if it was."""
    first: tuple[Pick, ...] = ()
    """Those to run first."""
    command: str = ""
    """With `--show` and a failure's id, it tells that failure."""

    @property
    def gaps(self) -> tuple[Cell, ...]:
        return tuple(cell for cell in self.cells if not cell.runs)
