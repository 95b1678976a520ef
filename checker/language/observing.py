"""What a model's log mapping is written with."""

from quiesce.checker.conform.observations import (
    FREE,
    MAX_ASSUMED,
    Emitted,
    Group,
    Guess,
    Holds,
    IdBinding,
    Kind,
    Name,
    Observation,
    Part,
    Placed,
    Policy,
    Possible,
    Price,
    Reading,
    Settles,
    Taken,
    Visibility,
)
from quiesce.checker.conform.view import Editor, View, ref
from quiesce.checker.ir import Model, Step
from quiesce.checker.results.conform import Line as SourceLine
from quiesce.checker.results.conform import Storm
from quiesce.checker.stepper import Emission

__all__ = [
    "IdBinding",
    "Observation",
    "Editor",
    "Emission",
    "Emitted",
    "FREE",
    "Group",
    "Guess",
    "Holds",
    "Kind",
    "MAX_ASSUMED",
    "Model",
    "Name",
    "Placed",
    "Part",
    "Policy",
    "Possible",
    "Price",
    "Reading",
    "Visibility",
    "Settles",
    "SourceLine",
    "Step",
    "Storm",
    "Taken",
    "View",
    "ref",
]
