"""Lifts a whole model."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from itertools import count, takewhile
from typing import Any, cast

from quiesce.checker import folding, ir
from quiesce.checker.language import Definition, Fair, Handler, Party, Property
from quiesce.checker.language.declaring import ClaimMark, Hook, HookMark, StepMark
from quiesce.checker.lifting import expressions, statements
from quiesce.checker.lifting.declarations import Declarations, Source, declarations_of, describe
from quiesce.checker.lifting.expressions import Access, Context, Frame

OBSERVER = Party("property", environment=True)
FIRST_ADDED_LOCAL = 10_000
"""The guards of added steps are copied into other steps, so their variables are numbered apart."""


def lift(definition: Definition) -> ir.Model:
    """Raises ModelError, with file and line, on Python outside the language."""
    declared = declarations_of(definition)
    marked = [(declared.source(function), mark) for function, mark in declared.contents.marked]
    properties = _checked(declared, marked)
    serial = count(FIRST_ADDED_LOCAL)
    added = {
        source.function: _step(source, mark, Context(declared, serial=serial))
        for source, mark in marked
        if isinstance(mark, StepMark) and source.added
    }
    before_added_step = {sort: _before(declared, sort, list(added.values())) for sort in declared.sorts}
    steps: dict[str, ir.Step] = {}
    goals = []
    for source, mark in marked:
        context, name = Context(declared, before_added_step), source.node.name
        if isinstance(mark, StepMark | ClaimMark) and name in steps:
            raise source.error(source.node, f"{name} is also at {steps[name].location}; rename it, or use @replaces")
        if isinstance(mark, StepMark):
            steps[name] = added.get(source.function) or _step(source, mark, context)
        elif isinstance(mark, ClaimMark):
            frame, parameters = _enter(source, context, Access.PROPERTY)
            claim = mark.property.name, *expressions.claim(frame)
            if mark.liveness:
                goal = claim[0], parameters[0], _only_entity(source), claim[1], claim[2]
                goals.append(ir.Goal(*goal, source.function, source.added))
            elif not mark.on_write:
                head = name, mark.property.meaning, OBSERVER, Fair.NO, parameters
                steps[name] = ir.Step(*head, (ir.Check(*claim),), source.at(source.node), source.function)
    declared.refuse_unforgotten()
    faults = tuple(sorted({fault for step in steps.values() for fault in step.faults}))
    return ir.Model(
        definition,
        declared.sorts,
        declared.rules,
        declared.options,
        tuple(steps.values()),
        properties,
        tuple(goals),
        faults,
        declared.families,
        before_added_step,
    )


def lift_predicate(model: ir.Model, function: Callable[..., Any] | ir.Predicate) -> ir.Predicate:
    """Lift a function that only computes a value from the state. It may read ghosts and rules."""
    if isinstance(function, ir.Predicate):
        return function
    declared = declarations_of(model.definition)
    source = declared.source(function)
    frame, parameters = _enter(source, Context(declared, model.before_added_step), Access.ENVIRONMENT)
    wanted = source.result or ir.BOOL
    body = expressions.returned(source.body, frame, wanted, lambda node, at: expressions.typed(node, wanted, at))
    return ir.Predicate(parameters, body)


def lift_action(model: ir.Model, function: Callable[..., Any], handler: Handler | None = None) -> ir.Step:
    """Lift any function as if it were a step of the environment.

    A `handler` is passed as its first argument, and the rest of the handler's own parameters as its `**` arguments.
    """
    declared = declarations_of(model.definition)
    source = declared.source(function)
    names: dict[str, ir.Expr] = {name: ir.Var(f"{name}_", type_) for name, type_ in source.parameters.items()}
    if handler is not None:
        names[next(iter(names))] = cast(ir.Const, declared.constant(handler))
        others = (each for each in declared.source(handler.function).parameters.items() if each[0] not in names)
        names |= {expressions.REST + name: ir.Var(f"{name}_", type_) for name, type_ in others}
    body, _ = statements.hooked(Frame(Context(declared, model.before_added_step), source, Access.ENVIRONMENT, names))
    parameters = tuple(value for value in names.values() if isinstance(value, ir.Var))
    return ir.Step(source.node.name, "", OBSERVER, Fair.NO, parameters, body, source.at(source.node), function)


def _enter(source: Source, context: Context, access: Access) -> tuple[Frame, tuple[ir.Var, ...]]:
    for name, type_ in source.parameters.items():
        if isinstance(type_, ir.RefType) and type_.sort not in context.declared.sorts:
            raise source.error(source.node, f"{name} is a {type_.sort}, which the model does not list among its sorts")
    # The suffix keeps parameters apart from keywords, and from locals, whose names end in a number.
    names = {name: ir.Var(f"{name}_", type_) for name, type_ in source.parameters.items()}
    return Frame(context, source, access, names), tuple(names.values())


def _step(source: Source, mark: StepMark, context: Context) -> ir.Step:
    frame, parameters = _enter(source, context, Access.ENVIRONMENT if mark.actor.environment else Access.COMPONENT)
    doc = " ".join((inspect.getdoc(source.function) or "").split("\n\n")[0].split())
    head = source.node.name, doc, mark.actor, mark.fair, parameters, statements.hooked(frame)[0]
    return ir.Step(
        *head, source.at(source.node), source.function, mark.facts, mark.tag, mark.starts_retry, source.added
    )


def _before(declared: Declarations, sort: str, added: Sequence[ir.Step]) -> ir.Predicate:
    """Guards that also read another parameter are left out, which can only make it true more often."""
    entity = ir.Var("entity__", ir.RefType(sort))

    def cases(step: ir.Step, subject: ir.Var, own: str) -> Iterator[ir.Expr]:
        opening = takewhile(lambda node: isinstance(node, ir.Require), step.body)
        others = set(step.parameters) - {subject}
        guard = folding.and_(*(ir.operands(node)[0] for node in opening if others.isdisjoint(ir.expressions(node))))
        part = entity if own == sort else ir.Var("part__", ir.RefType(own))
        guard = folding.put(guard, {subject.name: part})
        if own == sort:
            yield guard
        for field in declared.sorts[own].fields.values() if own != sort else ():
            if field.type == entity.type:
                belongs = ir.Same(ir.Read(part, own, field.name, field.type), entity)
                yield folding.exists(part, own, folding.and_(belongs, guard))

    subjects = ((step, p, p.type.sort) for step in added for p in step.parameters if isinstance(p.type, ir.RefType))
    return ir.Predicate((entity,), folding.or_(*(case for each in subjects for case in cases(*each))))


def _checked(declared: Declarations, marked: Sequence[tuple[Source, object]]) -> dict[str, Property]:
    """Checks the claims' and the hooks' signatures, and gives the properties."""
    firsts: dict[str, ClaimMark] = {}
    for source, mark in marked:
        if isinstance(mark, HookMark):
            for target in mark.targets:
                _check_hook(source, mark.hook, declared.source(target))
        elif isinstance(mark, ClaimMark):
            first = firsts.setdefault(name := mark.property.name, mark)
            if first.liveness != mark.liveness:
                raise source.error(source.node, f"{name} cannot be both a safety and a liveness property")
            if first.property != mark.property:
                raise source.error(source.node, f"there is already a property {name}")
            if mark.liveness:
                _only_entity(source)
            elif mark.on_write:
                _check_watcher(source, declared.sorts, mark.on_write[0].sort_name, mark.on_write[1])
    return {name: mark.property for name, mark in firsts.items()}


def _check_hook(source: Source, hook: Hook, target: Source) -> None:
    def signature(function: Source) -> list[str]:
        return [f"{name}: {describe(type_)}" for name, type_ in function.parameters.items()]

    own, offered = signature(source), signature(target)
    if hook is Hook.REPLACEMENT and (own != offered or source.result != target.result):
        result = describe(target.result) if target.result else "None"
        raise source.error(source.node, f"to replace {target.node.name}, take ({', '.join(offered)}) -> {result}")
    if not set(own) <= set(offered):
        raise source.error(source.node, f"it may take only parameters of {target.node.name}({', '.join(offered)})")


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
