"""Shows that something can happen."""

from collections.abc import Callable
from typing import Any

from quiesce.checker import ir
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.space import N, Space
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.results.story import Story


def witness(space: Space[N], predicate: Callable[..., Any], narration: type[Narrator] = Narrator) -> Story | None:
    """The shortest story, among those with the fewest faults, after which a predicate is true of some entities.

    The predicate is a function in the model's language, and its parameters are entities. None means that no explored
    state satisfies it.
    """
    if space.reduction:
        raise ValueError("a predicate may read any field, so it needs a search with reduce=False")
    lifted = lift_predicate(space.problem.model, predicate)
    condition = lifted.body
    for parameter in lifted.parameters:
        if not isinstance(parameter.type, ir.RefType):
            raise TypeError(f"{predicate.__name__} may take only entities")
        condition = ir.Exists(parameter, parameter.type.sort, condition)
    nodes = space.where(condition)
    return Formatter(space.problem, narration).tell(space.path(space.cheapest(nodes))) if len(nodes) else None
