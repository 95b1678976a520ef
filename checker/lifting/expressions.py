"""Lifts expressions, and the helpers that only compute a value."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import count
from types import FunctionType, ModuleType
from typing import Any

from quiesce.checker import folding, ir, language
from quiesce.checker.errors import ModelError
from quiesce.checker.lifting.declarations import NONE, Source, constant, describe, read_function

NOT_STATIC = object()


class Access(Enum):
    """What the code being lifted may read."""

    COMPONENT = "a component"
    ENVIRONMENT = "the environment"
    PROPERTY = "a property"
    BOOKKEEPING = "bookkeeping"


@dataclass(frozen=True)
class Context:
    """What is the same throughout one step."""

    sorts: Mapping[str, ir.Sort]
    rules: Mapping[str, ir.SettingSpec]
    options: Mapping[str, ir.SettingSpec]
    watchers: Mapping[tuple[str, str], list[Callable[..., Any]]] = field(default_factory=dict)
    serial: Iterator[int] = field(default_factory=count)

    def variable(self, name: str, type_: ir.Type) -> ir.Var:
        return ir.Var(f"{name}_{next(self.serial)}", type_)


@dataclass(frozen=True)
class Frame:
    """One place in one function: its names, and the references known not to be None there."""

    context: Context
    source: Source
    access: Access
    names: Mapping[str, ir.Expr]
    present: frozenset[ir.Expr] = frozenset()
    callers: tuple[object, ...] = ()

    def binding(self, name: str, value: ir.Expr) -> Frame:
        return Frame(self.context, self.source, self.access, {**self.names, name: value}, self.present, self.callers)

    def knowing(self, present: frozenset[ir.Expr]) -> Frame:
        return Frame(self.context, self.source, self.access, self.names, present, self.callers)

    def assuming(self, condition: ir.Expr, outcome: bool) -> Frame:
        learned = frozenset(_implied_present(condition, outcome))
        return self.knowing(self.present | learned) if learned else self

    def entering(self, source: Source, arguments: Mapping[str, ir.Expr], node: ast.stmt | ast.expr) -> Frame:
        callers = (*self.callers, self.source.function)
        if source.function in callers:
            raise self.source.error(node, f"{source.node.name} calls itself; recursion is not supported")
        return Frame(self.context, source, self.access, arguments, self.present, callers)

    def may_be_none(self, value: ir.Expr) -> bool:
        optional = isinstance(value.type, ir.RefType) and value.type.optional
        return optional and value not in self.present and ir.FALSE not in self.present


def _implied_present(condition: ir.Expr, outcome: bool) -> Iterator[ir.Expr]:
    match condition:
        case ir.Const() if bool(condition.value) is not outcome:
            yield ir.FALSE  # Marks code that cannot run, whose None tests may have been folded away.
        case ir.Not():
            yield from _implied_present(condition.operand, not outcome)
        case ir.And() | ir.Or() if outcome is isinstance(condition, ir.And):
            for operand in condition.operands:
                yield from _implied_present(operand, outcome)
        case ir.Same(right=ir.Const(value=0, type=ir.RefType())) if not outcome:
            yield condition.left


def static(node: ast.expr, frame: Frame) -> object:
    """The Python object that a global name stands for: a class, a function, a constant."""
    if isinstance(node, ast.Name) and node.id not in frame.source.function.__code__.co_varnames:
        if node.id not in frame.names:
            return frame.source.function.__globals__.get(node.id, getattr(builtins, node.id, NOT_STATIC))
    if isinstance(node, ast.Attribute):
        base = static(node.value, frame)
        if isinstance(base, ModuleType) or (isinstance(base, type) and issubclass(base, Enum)):
            if not hasattr(base, node.attr):
                raise frame.source.error(node, f"{base.__name__} has no {node.attr}")
            return getattr(base, node.attr)
    return NOT_STATIC


def sort_named(node: ast.expr, frame: Frame) -> ir.Sort:
    python = static(node, frame)
    if not isinstance(python, language.Sort) or python.__name__ not in frame.context.sorts:
        raise frame.source.error(node, f"{ast.unparse(node)} is not one of the model's entity classes")
    return frame.context.sorts[python.__name__]


def coerce(value: ir.Expr, wanted: ir.Type, node: ast.expr, frame: Frame) -> ir.Expr:
    """`value`, checked against a type."""
    if isinstance(wanted, ir.RefType) and value is NONE:
        value = ir.Const(0, ir.RefType(wanted.sort, optional=True))
    if value.type != wanted:
        raise frame.source.error(node, f"{ast.unparse(node)} is {describe(value.type)}, not {describe(wanted)}")
    if isinstance(wanted, ir.RefType) and not wanted.optional:
        if frame.may_be_none(value):
            raise frame.source.error(node, f"{ast.unparse(node)} may be None here; test it, or use present()")
        return replace(value, type=wanted) if getattr(value.type, "optional", False) else value
    return value


def typed(node: ast.expr, wanted: ir.Type, frame: Frame) -> ir.Expr:
    return coerce(expression(node, frame), wanted, node, frame)


def field_of(node: ast.Attribute, frame: Frame) -> tuple[ir.Expr, str, ir.Field]:
    entity = expression(node.value, frame)
    if not isinstance(entity.type, ir.RefType) or entity is NONE:
        raise frame.source.error(node, f"{ast.unparse(node.value)} is not an entity")
    sort = frame.context.sorts[entity.type.sort]
    if node.attr not in sort.fields:
        raise frame.source.error(node, f"{sort.name} has no field {node.attr}")
    return coerce(entity, ir.RefType(sort.name), node.value, frame), sort.name, sort.fields[node.attr]


def expression(node: ast.expr, frame: Frame) -> ir.Expr:
    match node:
        case ast.Name() if node.id in frame.names:
            return frame.names[node.id]
        case ast.Constant() | ast.Name():
            value = constant(node.value if isinstance(node, ast.Constant) else static(node, frame))
            if value is None:
                raise frame.source.error(node, f"{ast.unparse(node)} is not a bool, an Enum member or a set local")
            return value
        case ast.Attribute():
            return _attribute(node, frame)
        case ast.UnaryOp(op=ast.Not()):
            return folding.not_(typed(node.operand, ir.BOOL, frame))
        case ast.BoolOp():
            operands, conjunction = [], isinstance(node.op, ast.And)
            for part in node.values:
                operands.append(typed(part, ir.BOOL, frame))
                frame = frame.assuming(operands[-1], conjunction)
            return folding.and_(*operands) if conjunction else folding.or_(*operands)
        case ast.Compare(ops=[operator], comparators=[right]):
            return _compare(node.left, operator, right, frame)
        case ast.IfExp():
            test = typed(node.test, ir.BOOL, frame)
            yes, no = frame.assuming(test, True), frame.assuming(test, False)
            then, otherwise = expression(node.body, yes), expression(node.orelse, no)
            type_ = otherwise.type if then is NONE else then.type
            if isinstance(type_, ir.RefType):
                type_ = ir.RefType(type_.sort, yes.may_be_none(then) or no.may_be_none(otherwise))
            return folding.choose(test, coerce(then, type_, node.body, yes), coerce(otherwise, type_, node, no), type_)
        case ast.Call():
            return _call(node, frame)
    raise frame.source.error(node, f"{ast.unparse(node)} is outside the model language")


def _attribute(node: ast.Attribute, frame: Frame) -> ir.Expr:
    if (value := constant(static(node, frame))) is not None:
        return value
    if isinstance(static(node.value, frame), language.Settings):
        spec = frame.context.rules.get(node.attr) or frame.context.options.get(node.attr)
        if spec is None:
            raise frame.source.error(node, f"there is no rule or option {node.attr}")
        if frame.access is Access.PROPERTY and node.attr in frame.context.rules:
            raise frame.source.error(node, "a property may not mention a rule")
        return ir.Setting(spec.name, spec.type)
    entity, sort, found = field_of(node, frame)
    if found.ghost and frame.access is Access.COMPONENT:
        raise frame.source.error(node, f"{sort}.{found.name} is ghost state, which no real component can know")
    return ir.Read(entity, sort, found.name, found.type)


def _compare(left_node: ast.expr, operator: ast.cmpop, right_node: ast.expr, frame: Frame) -> ir.Expr:
    left = expression(left_node, frame)
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(left.type, ir.EnumType):
        named = static(right_node, frame)
        members: list[ir.Expr | None] = [None]
        if isinstance(right_node, ast.Tuple):
            members = [expression(element, frame) for element in right_node.elts]
        elif isinstance(named, tuple):
            members = [constant(element) for element in named]
        values = tuple(m.value for m in members if isinstance(m, ir.Const) and m.type == left.type)
        if len(values) != len(members):
            raise frame.source.error(right_node, f"`in` needs a tuple of {describe(left.type)} members")
        result = folding.among(left, values)
    elif isinstance(operator, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
        wanted = ir.RefType(left.type.sort, optional=True) if isinstance(left.type, ir.RefType) else left.type
        result = folding.same(left, typed(right_node, wanted, frame))
    else:
        raise frame.source.error(left_node, "compare with `is` or `is not`, or an Enum with `in` or `not in`")
    return folding.not_(result) if isinstance(operator, ast.IsNot | ast.NotEq | ast.NotIn) else result


def _call(node: ast.Call, frame: Frame) -> ir.Expr:
    callee = static(node.func, frame)
    match node.args:
        case [ast.GeneratorExp() as generator] if callee is any or callee is all:
            return _quantifier(generator, callee is all, frame)
        case [sort] if callee is language.room:
            if frame.access is not Access.ENVIRONMENT:
                raise frame.source.error(node, "only the environment may ask for room()")
            return ir.Room(sort_named(sort, frame).name)
    source = helper(node, frame)
    if source.result is None:
        raise frame.source.error(node, f"{source.node.name} must return a bool, an Enum or an entity")
    wanted = source.result
    inner = frame.entering(source, arguments(node, source, frame), node)
    return returned(source.body, inner, wanted, lambda value, at: typed(value, wanted, at))


def _quantifier(node: ast.GeneratorExp, universal: bool, frame: Frame) -> ir.Expr:
    bound, filters = [], []
    for clause in node.generators:
        if not isinstance(clause.target, ast.Name):
            raise frame.source.error(node, "a quantifier binds one name")
        sort = sort_named(clause.iter, frame).name
        bound.append((frame.context.variable(clause.target.id, ir.RefType(sort)), sort))
        frame = frame.binding(clause.target.id, bound[-1][0])
        for test in clause.ifs:
            filters.append(typed(test, ir.BOOL, frame))
            frame = frame.assuming(filters[-1], True)
    element = typed(node.elt, ir.BOOL, frame)
    result = folding.and_(*filters, folding.not_(element) if universal else element)
    for variable, sort in reversed(bound):
        result = folding.exists(variable, sort, result)
    return folding.not_(result) if universal else result


def helper(node: ast.Call, frame: Frame) -> Source:
    callee = static(node.func, frame)
    if not isinstance(callee, FunctionType):
        raise frame.source.error(node, f"a call to {ast.unparse(node.func)} is outside the model language")
    if callee.__module__ == language.__name__:
        raise HasEffects(f"{frame.source.at(node)}: {callee.__name__}() cannot stand inside an expression")
    return read_function(callee)


def named_arguments(node: ast.Call, names: list[str], frame: Frame) -> dict[str, ast.expr]:
    given = dict(zip(names, node.args, strict=False)) | {keyword.arg or "": keyword.value for keyword in node.keywords}
    if sorted(given) != sorted(names) or len(node.args) + len(node.keywords) != len(names):
        raise frame.source.error(node, f"{ast.unparse(node.func)} takes ({', '.join(names)})")
    return given


def arguments(node: ast.Call, source: Source, frame: Frame) -> dict[str, ir.Expr]:
    given = named_arguments(node, list(source.parameters), frame)
    return {name: typed(given[name], type_, frame) for name, type_ in source.parameters.items()}


class HasEffects(ModelError):
    """A helper does more than compute a value, so it can be called only as a statement of its own."""


def returned(
    body: list[ast.stmt], frame: Frame, type_: ir.Type, result: Callable[[ast.expr, Frame], ir.Expr]
) -> ir.Expr:
    """The value of a function made only of locals, `if` and `return`. `result` lifts what it returns."""
    for position, node in enumerate(body):
        match node:
            case ast.Return(value=ast.expr() as value):
                return result(value, frame)
            case ast.Assign(targets=[ast.Name(id=name)]):
                frame = frame.binding(name, expression(node.value, frame))
            case ast.If():
                test, rest = typed(node.test, ir.BOOL, frame), body[position + 1 :]
                then = returned(node.body + rest, frame.assuming(test, True), type_, result)
                otherwise = returned(node.orelse + rest, frame.assuming(test, False), type_, result)
                return folding.choose(test, then, otherwise, type_)
            case _:
                name = frame.source.node.name
                raise HasEffects(f"{frame.source.at(node)}: {name} has effects, so it cannot be part of an expression")
    raise frame.source.error(frame.source.node, f"{frame.source.node.name} can end without returning a value")


def claim(frame: Frame) -> tuple[ir.Expr, ir.Expr]:
    """The two halves of the Claim that the frame's function returns."""

    def half(name: str) -> ir.Expr:
        def result(node: ast.expr, at: Frame) -> ir.Expr:
            if not isinstance(node, ast.Call) or static(node.func, at) is not language.Claim:
                raise at.source.error(node, "a property returns Claim(when, holds)")
            return typed(named_arguments(node, ["when", "holds"], at)[name], ir.BOOL, at)

        return returned(frame.source.body, frame, ir.BOOL, result)

    return half("when"), half("holds")
