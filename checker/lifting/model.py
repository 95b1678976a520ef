"""Lifts a whole model."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from types import FunctionType
from typing import Any

from quiesce.checker import ir
from quiesce.checker.language import ClaimMark, Definition, Fair, Party, StepMark
from quiesce.checker.lifting import expressions, statements
from quiesce.checker.lifting.declarations import Source, read_function, read_settings, read_sort
from quiesce.checker.lifting.expressions import Access, Context, Frame

OBSERVER = Party("property", environment=True)


def marked(definition: Definition) -> list[tuple[Callable[..., Any], object]]:
    """The model's decorated functions, each with its mark."""
    return [
        (function, function.__dict__["mark"])
        for module in definition.modules
        for function in vars(module).values()
        if isinstance(function, FunctionType) and function.__module__ == module.__name__ and "mark" in function.__dict__
    ]


def watchers(definition: Definition) -> dict[tuple[str, str], list[Callable[..., Any]]]:
    """The claims about writes, by sort and field."""
    found: dict[tuple[str, str], list[Callable[..., Any]]] = {}
    for function, mark in marked(definition):
        if isinstance(mark, ClaimMark) and mark.on_write:
            found.setdefault((mark.on_write[0].__name__, mark.on_write[1]), []).append(function)
    return found


def lift(definition: Definition) -> ir.Model:
    """Raises ModelError, with file and line, on Python outside the language."""
    sorts = {python.__name__: read_sort(python, definition.sorts) for python in definition.sorts}
    context = Context(sorts, read_settings(definition.rules), read_settings(definition.options), watchers(definition))
    steps: dict[str, ir.Step] = {}
    properties, goals, kinds = {}, [], dict[str, bool]()
    for function, mark in marked(definition):
        source = read_function(function)
        if function.__name__ in steps:
            raise source.error(source.node, f"{function.__name__} is also at {steps[function.__name__].location}")
        if isinstance(mark, StepMark):
            frame, parameters = _enter(
                source, context, Access.ENVIRONMENT if mark.actor.environment else Access.COMPONENT
            )
            steps[function.__name__] = _step(source, mark, parameters, statements.function(frame)[0])
        elif isinstance(mark, ClaimMark):
            name = mark.property.name
            properties[name] = mark.property
            if kinds.setdefault(name, mark.liveness) != mark.liveness:
                raise source.error(source.node, f"{name} cannot be both a safety and a liveness property")
            frame, parameters = _enter(source, context, Access.PROPERTY)
            when, holds = expressions.claim(frame)
            if mark.liveness:
                goals.append(ir.Goal(name, parameters[0], _only_entity(source), when, holds, function))
            elif mark.on_write:
                _check_watcher(source, sorts, mark.on_write[0].__name__, mark.on_write[1])
            else:
                check = (ir.Check(name, when, holds),)
                steps[function.__name__] = _step(source, StepMark(OBSERVER, Fair.NO), parameters, check)
    spends = (node for step in steps.values() for node in ir.statements(step.body) if isinstance(node, ir.Spend))
    faults = tuple(sorted({spend.fault for spend in spends}))
    lifted = tuple(steps.values())
    return ir.Model(definition, sorts, context.rules, context.options, lifted, properties, tuple(goals), faults)


def lift_predicate(model: ir.Model, function: Callable[..., Any]) -> ir.Predicate:
    """Lift a function that only computes a value from the state. It may read ghosts and rules."""
    source = read_function(function)
    frame, parameters = _enter(source, Context(model.sorts, model.rules, model.options), Access.ENVIRONMENT)
    wanted = source.result or ir.BOOL
    body = expressions.returned(source.body, frame, wanted, lambda node, at: expressions.typed(node, wanted, at))
    return ir.Predicate(parameters, body)


def _enter(source: Source, context: Context, access: Access) -> tuple[Frame, tuple[ir.Var, ...]]:
    for name, type_ in source.parameters.items():
        if isinstance(type_, ir.RefType) and type_.sort not in context.sorts:
            raise source.error(source.node, f"{name} is a {type_.sort}, which the model does not list among its sorts")
    # The suffix keeps parameters apart from keywords, and from locals, whose names end in a number.
    names = {name: ir.Var(f"{name}_", type_) for name, type_ in source.parameters.items()}
    return Frame(replace(context, serial=count()), source, access, names), tuple(names.values())


def _step(source: Source, mark: StepMark, parameters: tuple[ir.Var, ...], body: ir.Block) -> ir.Step:
    function = source.function
    doc = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    return ir.Step(function.__name__, doc, mark.actor, mark.fair, parameters, body, source.at(source.node), function)


def _only_entity(source: Source) -> str:
    match list(source.parameters.values()):
        case [ir.RefType(sort, False)]:
            return sort
    raise source.error(source.node, "a liveness claim takes one entity")


def _check_watcher(source: Source, sorts: dict[str, ir.Sort], sort: str, field: str) -> None:
    watched = sorts[sort].fields.get(field) if sort in sorts else None
    if watched is None:
        raise source.error(source.node, f"{sort} has no field {field}")
    if list(source.parameters.values()) != [ir.RefType(sort), watched.type]:
        raise source.error(source.node, f"a claim about {sort}.{field} takes the {sort} and the new value")
