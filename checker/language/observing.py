"""What a model's log mapping is written with."""

from quiesce.checker.conform.clues import (
    FREE,
    MAX_ASSUMED,
    Cast,
    Clue,
    Emitted,
    Holds,
    Kind,
    Name,
    Observation,
    Part,
    Policy,
    Possible,
    Price,
    Reading,
    Regime,
    Settles,
    Taken,
)
from quiesce.checker.conform.view import View, ref
from quiesce.checker.ir import Model, Step
from quiesce.checker.results.conform import Line as SourceLine
from quiesce.checker.results.conform import Storm
from quiesce.checker.stepper import Emission

__all__ = [
    "Cast",
    "Clue",
    "Emission",
    "Emitted",
    "FREE",
    "Holds",
    "Kind",
    "MAX_ASSUMED",
    "Model",
    "Name",
    "Observation",
    "Part",
    "Policy",
    "Possible",
    "Price",
    "Reading",
    "Regime",
    "Settles",
    "SourceLine",
    "Step",
    "Storm",
    "Taken",
    "View",
    "ref",
]
