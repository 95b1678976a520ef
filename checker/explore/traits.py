"""The expressions that tell one failure from another, and all else that is read from the states of a search."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any

from quiesce.checker import ir
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.folding import put
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.problem import Problem


def traits(problem: Problem, narration: type[Narrator], goal: ir.Goal | None = None, slot: int = 0) -> list[ir.Expr]:
    """For the states at which a safety property breaks, or those at which an entity's goal stays unmet."""
    keys = _traits(problem.model, narration.traits, tuple(problem.scope.sizes.items()))
    if goal is None or keys:
        return keys
    return list(_fields(problem.model, ir.Const(slot, goal.variable.type), goal.sort, frozenset()))


def observed(
    problem: Problem, narration: type[Narrator], properties: Collection[str], watched: Iterable[tuple[str, str]] = ()
) -> list[ir.Expr]:
    """What a reduction must keep: whatever tells these properties' failures apart, and the fields `watched`."""
    model, found = problem.model, list(traits(problem, narration))
    for goal in () if found else (goal for goal in model.goals if goal.property in properties):
        for slot in range(1, problem.scope.sizes[goal.sort] + 1):
            found += traits(problem, narration, goal, slot)
    for sort, name in watched:
        entities = (ir.Const(slot, ir.RefType(sort)) for slot in range(1, problem.scope.sizes[sort] + 1))
        found += (ir.Read(entity, sort, name, model.sorts[sort].fields[name].type) for entity in entities)
    return found


def machine_fields(model: ir.Model, narration: type[Narrator]) -> Iterable[tuple[str, str]]:
    """The sorts and fields whose state machines are drawn."""
    every = ((sort.name, name) for sort in model.sorts.values() for name in sort.fields)
    chosen = every if narration.machines is None else ((sort.sort_name, f) for sort, f in narration.machines)
    return [(sort, name) for sort, name in chosen if isinstance(model.sorts[sort].fields[name].type, ir.EnumType)]


@cache
def _traits(
    model: ir.Model, traits: tuple[Callable[..., Any], ...], sizes: tuple[tuple[str, int], ...]
) -> list[ir.Expr]:
    """Those of every entity, because one may fail on account of another."""
    keys: list[ir.Expr] = []
    for trait in (lift_predicate(model, function) for function in traits):
        variable = trait.parameters[0]
        assert isinstance(variable.type, ir.RefType)
        for slot in range(1, dict(sizes)[variable.type.sort] + 1):
            entity = ir.Const(slot, variable.type)
            value = put(trait.body, {variable.name: entity})
            exists = ir.Exists(variable, variable.type.sort, ir.Same(variable, entity))
            keys.append(ir.Choose(exists, value, ir.Const(0, value.type), value.type))
    return keys


def _fields(model: ir.Model, entity: ir.Expr, sort: str, seen: frozenset[str]) -> Iterator[ir.Expr]:
    """An entity's fields, and those of what it refers to."""
    for name, found in model.sorts[sort].fields.items():
        read = ir.Read(entity, sort, name, found.type)
        if not isinstance(found.type, ir.RefType):
            yield read
            continue
        absent = ir.Same(read, ir.Const(0, found.type))
        yield absent
        if found.type.sort not in seen | {sort}:
            for key in _fields(model, read, found.type.sort, seen | {sort}):
                yield ir.Choose(absent, ir.Const(0, key.type), key, key.type)
