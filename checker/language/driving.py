"""What a model's driver is written with."""

from quiesce.checker.language.declaring import parameters_of
from quiesce.checker.plain import Outcome, choices_of, evaluate, perform
from quiesce.checker.problem import Problem, State

__all__ = ["Outcome", "Problem", "State", "choices_of", "evaluate", "parameters_of", "perform"]
