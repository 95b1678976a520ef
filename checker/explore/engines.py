"""Chooses the engine that explores a problem."""

from typing import Any

from quiesce.checker.explore.space import Request, Space
from quiesce.checker.problem import Problem
from quiesce.checker.stepper import Stepper

ENGINES = ("auto", "reference", "compiled")
SMALL = 1000
"""The reference explorer covers about this many states before the compiled one has started, or a reduction is found."""


def explore(problem: Problem, request: Request, compiles: bool) -> Space[Any]:
    if compiles:
        from quiesce.checker import compiled

        return compiled.explore(problem, request)
    from quiesce.checker.explore import reference

    return reference.explore(problem, request)


def is_small(problem: Problem) -> bool:
    stepper, found = Stepper(problem), [problem.layout.initial]
    seen = set(found)
    for state in found:
        fresh = {move.target for move in stepper.successors(state) if move.target is not None} - seen
        seen |= fresh
        found += fresh
        if len(found) > SMALL:
            return False
    return True
