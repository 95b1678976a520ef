"""Lifts expressions, and the helpers that only compute a value."""

from __future__ import annotations

import ast
import builtins
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import count
from types import FunctionType, MethodType, ModuleType
from typing import Any

from quiesce.checker import folding, ir, language
from quiesce.checker.errors import ModelError
from quiesce.checker.language.state import Sort
from quiesce.checker.lifting import integers
from quiesce.checker.lifting.contents import Hooks
from quiesce.checker.lifting.declarations import NONE, Declarations, Source, describe

NOT_STATIC = object()
MAX_DEPTH = 30
REST = "**"
"""Among a frame's names, what each argument that a `**` parameter holds starts with."""


class Access(Enum):
    """What the code being lifted may read."""

    COMPONENT = "a component"
    ENVIRONMENT = "the environment"
    PROPERTY = "a property"
    BOOKKEEPING = "bookkeeping"


@dataclass(frozen=True)
class Context:
    """What is the same throughout one step."""

    declared: Declarations
    before_added_step: Mapping[str, ir.Predicate] | None = None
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
        # A handler may use the helper that called it, and so enter that again.
        if source.function in callers[-1 if any(map(_handler, arguments.values())) else 0 :] or callers[MAX_DEPTH:]:
            raise self.source.error(node, f"{source.node.name} calls itself; recursion is not supported")
        return Frame(self.context, source, self.access, arguments, self.present, callers)

    def hooks(self, function: Callable[..., Any]) -> Hooks | None:
        """Those that apply to a call from here. A replacement reaches the original."""
        found = self.context.declared.contents.hooks.get(function)
        return None if found and found.replacement in (*self.callers, self.source.function) else found

    def blamed(self, node: ast.Call, error: ModelError) -> ModelError:
        """An extension's author is shown their own line, and not only one inside a helper that they called."""
        if error.in_extension or not self.source.added:
            return error
        return self.source.error(node, f"in this call of {ast.unparse(node.func)}: {error}", type(error))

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


def _handler(value: ir.Expr) -> language.Handler | None:
    member = (
        value.type.members[value.value] if isinstance(value, ir.Const) and isinstance(value.type, ir.EnumType) else None
    )
    return member if isinstance(member, language.Handler) else None


def static(node: ast.expr, frame: Frame) -> object:
    """The Python object that a global name stands for: a class, a function, a constant."""
    if isinstance(node, ast.Name) and node.id in frame.names:
        return _handler(frame.names[node.id]) or NOT_STATIC
    if isinstance(node, ast.Name) and node.id not in frame.source.bare.__code__.co_varnames:
        return frame.source.bare.__globals__.get(node.id, getattr(builtins, node.id, NOT_STATIC))
    if isinstance(node, ast.Attribute):
        base = static(node.value, frame)
        if isinstance(base, ModuleType | language.Handler) or (isinstance(base, type) and issubclass(base, Enum)):
            if not hasattr(base, node.attr):
                raise frame.source.error(node, f"{ast.unparse(node.value)} has no {node.attr}")
            return getattr(base, node.attr)
    return NOT_STATIC


def sort_named(node: ast.expr, frame: Frame) -> ir.Sort:
    python = static(node, frame)
    if not isinstance(python, Sort) or python.sort_name not in frame.context.declared.sorts:
        raise frame.source.error(node, f"{ast.unparse(node)} is not one of the model's entity classes")
    return frame.context.declared.sorts[python.sort_name]


def coerce(value: ir.Expr, wanted: ir.Type, node: ast.expr, frame: Frame) -> ir.Expr:
    """`value`, checked against a type."""
    if value.type is wanted and not isinstance(wanted, ir.RefType):
        return value
    if isinstance(wanted, ir.RefType) and value is NONE:
        value = ir.Const(0, ir.RefType(wanted.sort, optional=True))
    if value.type != wanted and (numbers := integers.range_of(value.type)):
        if set(numbers) <= set(integers.range_of(wanted)):
            return integers.clamped(value, wanted)
    if value.type != wanted:
        raise frame.source.error(node, f"{ast.unparse(node)} is {describe(value.type)}, not {describe(wanted)}")
    if isinstance(wanted, ir.RefType) and not wanted.optional:
        if frame.may_be_none(value):
            raise frame.source.error(node, f"{ast.unparse(node)} may be None here; test it, or use present()")
        return replace(value, type=wanted) if getattr(value.type, "optional", False) else value
    return value


def stored(value: ir.Expr, wanted: ir.Type, node: ast.expr, frame: Frame) -> ir.Expr:
    """As `coerce`, but a field keeps the nearest number that it can hold."""
    if integers.range_of(value.type) and integers.range_of(wanted) and not isinstance(node, ast.Constant):
        return integers.clamped(value, wanted)
    return coerce(value, wanted, node, frame)


def typed(node: ast.expr, wanted: ir.Type, frame: Frame) -> ir.Expr:
    return coerce(expression(node, frame), wanted, node, frame)


def field_of(node: ast.Attribute, frame: Frame) -> tuple[ir.Expr, str, ir.Field]:
    entity = expression(node.value, frame)
    if not isinstance(entity.type, ir.RefType) or entity is NONE:
        raise frame.source.error(node, f"{ast.unparse(node.value)} is not an entity")
    sort = frame.context.declared.sorts[entity.type.sort]
    if node.attr not in sort.fields:
        raise frame.source.error(node, f"{sort.name} has no field {node.attr}")
    if entity.type.optional:
        entity = coerce(entity, ir.RefType(sort.name), node.value, frame)
    return entity, sort.name, sort.fields[node.attr]


def expression(node: ast.expr, frame: Frame) -> ir.Expr:
    if known := frame.source.constants.get(node):
        return known
    match node:
        case ast.Name() if node.id in frame.names:
            return frame.names[node.id]
        case ast.Constant() | ast.Name():
            value = frame.context.declared.constant(
                node.value if isinstance(node, ast.Constant) else static(node, frame)
            )
            if value is None:
                raise frame.source.error(
                    node, f"{ast.unparse(node)} is not a bool, a number, an Enum member or a set local"
                )
            return frame.source.constants.setdefault(node, value)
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
        case ast.BinOp() if compute := integers.ARITHMETIC.get(type(node.op)):
            return integers.computed(_number(node.left, frame), compute, _number(node.right, frame))
        case ast.Compare(ops=[operator], comparators=[right]):
            return _compare(node.left, operator, right, frame)
        case ast.IfExp():
            test = typed(node.test, ir.BOOL, frame)
            yes, no = frame.assuming(test, True), frame.assuming(test, False)
            then, otherwise = expression(node.body, yes), expression(node.orelse, no)
            type_ = otherwise.type if then is NONE else then.type
            if numbers := [*integers.range_of(then.type), *integers.range_of(otherwise.type)]:
                type_ = integers.type_of(min(numbers), max(numbers))
            if isinstance(type_, ir.RefType):
                type_ = ir.RefType(type_.sort, yes.may_be_none(then) or no.may_be_none(otherwise))
            return folding.choose(test, coerce(then, type_, node.body, yes), coerce(otherwise, type_, node, no), type_)
        case ast.Call():
            return _call(node, frame)
    raise frame.source.error(node, f"{ast.unparse(node)} is outside the model language")


def _number(node: ast.expr, frame: Frame) -> ir.Expr:
    value = expression(node, frame)
    if not integers.range_of(value.type):
        raise frame.source.error(node, f"{ast.unparse(node)} is {describe(value.type)}, not a number")
    return value


def _attribute(node: ast.Attribute, frame: Frame) -> ir.Expr:
    declared = frame.context.declared
    group = static(node.value, frame)
    if group is not NOT_STATIC and (value := declared.constant(static(node, frame))) is not None:
        return frame.source.constants.setdefault(node, value) if isinstance(group, type) else value
    if isinstance(group, language.Settings):
        spec = declared.rules.get(node.attr) or declared.options.get(node.attr)
        if spec is None or not any(node.attr in vars(each) for each in type(group).__mro__):
            raise frame.source.error(node, f"{ast.unparse(node.value)} has no rule or option {node.attr}")
        if frame.access is Access.PROPERTY and node.attr in declared.rules:
            raise frame.source.error(node, "a property may not mention a rule")
        return ir.Setting(spec.name, spec.type)
    entity, sort, found = field_of(node, frame)
    if found.ghost and frame.access is Access.COMPONENT:
        raise frame.source.error(node, f"{sort}.{found.name} is ghost state, which no real component can know")
    return ir.Read(entity, sort, found.name, found.type)


def _compare(left_node: ast.expr, operator: ast.cmpop, right_node: ast.expr, frame: Frame) -> ir.Expr:
    left = expression(left_node, frame)
    if integers.range_of(left.type):
        return _compare_numbers(left_node, left, operator, right_node, frame)
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(left.type, ir.EnumType):
        named = static(right_node, frame)
        members: list[ir.Expr | None] = [None]
        if isinstance(right_node, ast.Tuple):
            members = [expression(element, frame) for element in right_node.elts]
        elif isinstance(named, tuple):
            members = [frame.context.declared.constant(element) for element in named]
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


def _compare_numbers(node: ast.expr, left: ir.Expr, operator: ast.cmpop, other: ast.expr, frame: Frame) -> ir.Expr:
    if (compare := integers.COMPARISONS.get(type(operator))) is None:
        raise frame.source.error(node, "compare numbers with ==, !=, <, <=, > or >=")
    result = integers.compared(left, compare, _number(other, frame))
    if isinstance(result, ir.Const) and isinstance(left, ir.Read) and isinstance(other, ast.Constant):
        raise frame.source.error(node, f"{ast.unparse(node)} is {describe(left.type)}, so this test cannot vary")
    return result


def _call(node: ast.Call, frame: Frame) -> ir.Expr:
    callee = static(node.func, frame)
    match node.args:
        case [ast.GeneratorExp() as generator] if callee is any or callee is all:
            return _quantifier(generator, callee is all, frame)
        case [sort] if callee is language.room:
            if frame.access is not Access.ENVIRONMENT:
                raise frame.source.error(node, "only the environment may ask for room()")
            return ir.Room(sort_named(sort, frame).name)
        case [sort, entity] if callee is typing.cast:
            return typed(entity, ir.RefType(sort_named(sort, frame).name), frame)
        case [value, group] if callee is isinstance:
            return _belongs(value, group, frame)
        case [entity] if callee is language.is_before_added_step:
            return _is_before_added_step(entity, frame)
    source, lenient = helper(node, frame)
    if source.result is None:
        raise frame.source.error(node, f"{source.node.name} must return a bool, a number, an Enum or an entity")
    wanted, given, hooks = source.result, arguments(node, source, frame, lenient), frame.hooks(source.function)
    source = frame.context.declared.source(hooks.replacement) if hooks and hooks.replacement else source
    inner = frame.entering(source, given, node)
    try:
        if hooks and (hooks.guards or hooks.followers):
            raise HasEffects
        return returned(source.body, inner, wanted, lambda value, at: typed(value, wanted, at))
    except HasEffects:
        advice = "has effects, so it cannot be part of an expression; assign its result first"
        raise frame.source.error(node, f"{ast.unparse(node.func)} {advice}", HasEffects) from None
    except ModelError as error:
        raise frame.blamed(node, error) from None


def _belongs(node: ast.expr, group: ast.expr, frame: Frame) -> ir.Expr:
    value, python = expression(node, frame), static(group, frame)
    if not (isinstance(value.type, ir.EnumType) and isinstance(python, type) and issubclass(python, value.type.python)):
        raise frame.source.error(node, "isinstance takes a value of a family, and a class of that family")
    return folding.among(value, tuple(code for code, each in enumerate(value.type.members) if isinstance(each, python)))


def _is_before_added_step(node: ast.expr, frame: Frame) -> ir.Expr:
    value, meanings = expression(node, frame), frame.context.before_added_step
    if meanings is None or not isinstance(value.type, ir.RefType):
        raise frame.source.error(node, "is_before_added_step takes an entity, outside the steps of an extension")
    meaning, entity = meanings[value.type.sort], coerce(value, ir.RefType(value.type.sort), node, frame)
    return folding.put(meaning.body, {meaning.parameters[0].name: entity})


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


def helper(node: ast.Call, frame: Frame) -> tuple[Source, bool]:
    """What is called, and whether arguments that it does not take are left out."""
    callee, lenient = static(node.func, frame), False
    if isinstance(callee, MethodType) and callee.__func__ is language.Handler.serve:
        callee, lenient = callee.__self__, True
    callee = callee.function if isinstance(callee, language.Handler) else callee
    if not isinstance(callee, FunctionType):
        raise frame.source.error(node, f"a call to {ast.unparse(node.func)} is outside the model language")
    if callee.__module__.startswith(language.__name__):
        raise frame.source.error(node, f"{callee.__name__}() cannot stand inside an expression", HasEffects)
    return frame.context.declared.source(callee), lenient


def named_arguments(node: ast.Call, names: list[str], frame: Frame) -> dict[str, ast.expr]:
    given = dict(zip(names, node.args, strict=False)) | {keyword.arg or "": keyword.value for keyword in node.keywords}
    if sorted(given) != sorted(names) or len(node.args) + len(node.keywords) != len(names):
        raise frame.source.error(node, f"{ast.unparse(node.func)} takes ({', '.join(names)})")
    return given


def arguments(node: ast.Call, source: Source, frame: Frame, lenient: bool) -> dict[str, ir.Expr]:
    given = [(name, each, expression(each, frame)) for name, each in zip(source.parameters, node.args, strict=False)]
    for keyword in node.keywords:
        if keyword.arg:
            given.append((keyword.arg, keyword.value, expression(keyword.value, frame)))
        else:
            rest = ((name.removeprefix(REST), value) for name, value in frame.names.items() if name.startswith(REST))
            given += ((name, keyword.value, value) for name, value in rest)
    named = [name for name, _, _ in given]
    spare = len(node.args) > len(source.parameters) or len(set(named)) < len(named)
    spare |= not (lenient or source.node.args.kwarg or source.parameters.keys() >= set(named))
    if spare or source.parameters.keys() - named - source.defaults.keys():
        raise frame.source.error(node, f"{source.node.name} takes ({', '.join(source.parameters)})")
    for name in source.defaults.keys() - named:
        if (default := frame.context.declared.constant(source.defaults[name])) is None:
            raise source.error(source.node, f"the default of {name} must be a constant")
        given.append((name, node, default))
    names = {
        name: coerce(value, source.parameters[name], at, frame)
        for name, at, value in given
        if name in source.parameters
    }
    return names | {REST + name: value for name, _, value in given if name not in names and source.node.args.kwarg}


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
                raise frame.source.error(node, f"{frame.source.node.name} may only compute a value", HasEffects)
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
