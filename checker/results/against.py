"""How an implementation of the Broker's API compares with the model."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Sent:
    """One step of a sequence."""

    text: str
    answer: str
    """Empty for an event."""
    wire: dict[str, Any]
    """The request and the response in full, or what the control was sent."""


@dataclass(frozen=True)
class Difference:
    steps: tuple[Sent, ...]
    """They differ on the last."""
    expected: tuple[str, ...]
    """Several, if a tool may or may not have ended."""
    why: tuple[str, ...]
    source: str
    """The fixture that it was cut down from, or empty for a drawn sequence."""


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


@dataclass(frozen=True)
class AgainstResult:
    url: str
    contract: str
    control: bool
    seed: int
    fixtures: int
    """Those that were run."""
    failed: tuple[str, ...]
    left_out: tuple[LeftOut, ...]
    sequences: int
    difference: Difference | None
    stopped: str
    """Why it could not go on, if that is so."""

    @property
    def outcome(self) -> Literal["good", "violated", "inconclusive"]:
        return "violated" if self.difference else "inconclusive" if self.stopped else "good"
