"""Explores large scopes with machine code made from the lifted steps, and exports them to other checkers."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quiesce.checker.compiled.nodes import NodeSet
    from quiesce.checker.explore.space import Request, Space
    from quiesce.checker.problem import Problem


def explore(problem: Problem, request: Request) -> Space[NodeSet]:
    from quiesce.checker.compiled.space import ArraySpace

    return ArraySpace(problem, request)
