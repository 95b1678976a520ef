"""What a model's stories and its grid of scenarios are written with."""

from quiesce.checker.explain.narrator import Narrator, net_changes
from quiesce.checker.explore.replay import TakenStep
from quiesce.checker.plain import Ref
from quiesce.checker.problem import Budget, Problem, Scope
from quiesce.checker.results.story import Arrow, Change, Fact, Scenario

__all__ = [
    "Arrow",
    "Budget",
    "Change",
    "Fact",
    "Narrator",
    "Problem",
    "Ref",
    "Scenario",
    "Scope",
    "TakenStep",
    "net_changes",
]
