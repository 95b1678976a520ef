"""What a model's driver and its fake are written with."""

from quiesce.checker.explore.replay import TakenStep
from quiesce.checker.ir import Model
from quiesce.checker.language.declaring import parameters_of
from quiesce.checker.live import LiveWorld
from quiesce.checker.mutation.actions import Action, is_switched_off
from quiesce.checker.plain import Outcome, Ref, World, choices_of, evaluate, perform, sorts_of
from quiesce.checker.problem import Problem, State

__all__ = [
    "Action",
    "LiveWorld",
    "Model",
    "Outcome",
    "Problem",
    "Ref",
    "State",
    "TakenStep",
    "World",
    "choices_of",
    "evaluate",
    "is_switched_off",
    "parameters_of",
    "perform",
    "sorts_of",
]
