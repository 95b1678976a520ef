"""What a model's stories and its grid of scenarios are written with."""

from quiesce.checker.explain.narrator import Narrator, net_changes
from quiesce.checker.explore.replay import TakenStep
from quiesce.checker.ir import Model
from quiesce.checker.plain import Ref, choices_of
from quiesce.checker.problem import Budget, Problem, Scope
from quiesce.checker.results.story import Arrow, Change, Fact, Scenario

__all__ = [
    "Arrow",
    "Budget",
    "Change",
    "Fact",
    "Model",
    "Narrator",
    "Problem",
    "Ref",
    "Scenario",
    "Scope",
    "TakenStep",
    "choices_of",
    "net_changes",
]
