"""Chooses the engine that explores a problem."""

from typing import Any

from quiesce.checker.errors import unknown
from quiesce.checker.explore.space import Request, Space
from quiesce.checker.problem import Problem

ENGINES = ("auto", "reference", "compiled")
SMALL = 4000
"""The reference explorer covers about this many states in the time that the compiled one takes to start."""


def explore(problem: Problem, request: Request, engine: str = "auto") -> Space[Any]:
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if engine != "compiled":
        from quiesce.checker.explore.reference import GraphSpace

        space = GraphSpace(problem, request)
        limit = request.max_states if engine == "reference" else min(SMALL, request.max_states)
        space.search(limit)
        if space.stopped in ("", "interrupted") or limit == request.max_states:
            return space
    from quiesce.checker import compiled

    return compiled.explore(problem, request)
