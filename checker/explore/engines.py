"""Chooses the engine that explores a problem."""

from typing import Any

from quiesce.checker.explore.space import Request, Space
from quiesce.checker.problem import Problem
from quiesce.checker.stepper import Stepper

ENGINES = ("auto", "reference", "compiled")
SMALL = 1000
"""The reference explorer covers about this many states in the time that the compiled one takes to start."""


def explore(problem: Problem, request: Request, engine: str = "auto") -> Space[Any]:
    if engine == "reference" or (engine == "auto" and _is_small(problem)):
        from quiesce.checker.explore import reference

        return reference.explore(problem, request)
    from quiesce.checker import compiled

    return compiled.explore(problem, request)


def _is_small(problem: Problem) -> bool:
    stepper, found = Stepper(problem), [problem.layout.initial]
    seen = set(found)
    for state in found:
        fresh = {move.target for move in stepper.successors(state) if move.target is not None} - seen
        seen |= fresh
        found += fresh
        if len(found) > SMALL:
            return False
    return True
