"""Lifts statements. Helpers are inlined, and an early return becomes the branch that skips the rest."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from itertools import takewhile
from typing import Any

from quiesce.checker import folding, ir, language
from quiesce.checker.errors import ModelError
from quiesce.checker.language.declaring import BookkeepingMark
from quiesce.checker.lifting import expressions
from quiesce.checker.lifting.declarations import NONE
from quiesce.checker.lifting.effects import (
    refuse_dependent_iterations,
    refuse_effects_of_guard,
    refuse_real_effects,
    still_present,
)
from quiesce.checker.lifting.expressions import Access, Frame, HasEffects, coerce, expression, static, stored, typed

Lifted = tuple[ir.Block, Frame]


class Returns(Enum):
    NEVER = 0
    SOMETIMES = 1
    ALWAYS = 2


@dataclass
class Call:
    """One inlined function."""

    result: ir.Var | None
    returned: ir.Var
    needs_flag: bool = False
    locals: dict[str, ir.Var] = field(default_factory=dict)


def hooked(frame: Frame) -> tuple[ir.Block, ir.Var | None]:
    """As `function`, with whatever other files have added to it."""
    if (hooks := frame.hooks(frame.source.function)) is None:
        return function(frame)

    def hook(added: Callable[..., Any], present: frozenset[ir.Expr]) -> tuple[ir.Block, ir.Var | None]:
        source = frame.context.declared.source(added)
        if added in frame.callers:
            raise source.error(source.node, f"{source.node.name} calls what it adds to; recursion is not supported")
        names = {name: frame.names[name] for name in source.parameters}
        return function(replace(frame, source=source, names=names, present=present))

    body, result = hook(hooks.replacement, frame.present) if hooks.replacement else function(frame)
    # The engines test a step's opening guards before they copy a state, so those stay first.
    opening = tuple(takewhile(lambda node: isinstance(node, ir.Require), body))
    guarded = opening
    for guard in hooks.guards:
        block, _ = hook(guard, frame.present)
        refuse_effects_of_guard(block, frame.context.declared.source(guard))
        guarded += block
    lasting = frozenset(known for known in frame.present if isinstance(known, ir.Var))
    after = (node for follower in hooks.followers for node in hook(follower, lasting)[0])
    return (*guarded, *body[len(opening) :], *after), result


def function(frame: Frame) -> tuple[ir.Block, ir.Var | None]:
    """The body of the frame's function, and the local that holds its result."""
    source, context = frame.source, frame.context
    result = context.variable(source.node.name, source.result) if source.result else None
    if result and _returns(source.body) is not Returns.ALWAYS:
        raise source.error(source.node, f"{source.node.name} can end without returning a value")
    call = Call(result, context.variable("returned", ir.BOOL), _needs_flag(source.body))
    body, _ = _block(source.body, frame, call)
    return ((ir.Assign(call.returned, ir.FALSE),) if call.needs_flag else ()) + body, result


def _returns(body: list[ast.stmt]) -> Returns:
    found = Returns.NEVER
    for node in body:
        if isinstance(node, ast.Return):
            return Returns.ALWAYS
        if isinstance(node, ast.If) and (ends := _ends(node)) != (Returns.NEVER, Returns.NEVER):
            if ends == (Returns.ALWAYS, Returns.ALWAYS):
                return Returns.ALWAYS
            found = Returns.SOMETIMES
    return found


@cache
def _ends(node: ast.If) -> tuple[Returns, Returns]:
    return _returns(node.body), _returns(node.orelse)


def _needs_flag(body: list[ast.stmt]) -> bool:
    """Whether some return cannot be expressed by moving what follows into the other branch."""
    for node in body:
        if isinstance(node, ast.If):
            partial = Returns.SOMETIMES in _ends(node) and node is not body[-1]
            if partial or _needs_flag(node.body) or _needs_flag(node.orelse):
                return True
    return False


def _block(body: list[ast.stmt], frame: Frame, call: Call) -> Lifted:
    lifted: ir.Block = ()
    for position, node in enumerate(body):
        if isinstance(node, ast.If):
            tail, frame = _if(node, body[position + 1 :], frame, call)
            return lifted + tail, frame
        if isinstance(node, ast.Return):
            return lifted + _return(node, frame, call), frame
        part, frame = _statement(node, frame, call)
        lifted += part
    return lifted, frame


def _return(node: ast.Return, frame: Frame, call: Call) -> ir.Block:
    flag = (ir.Assign(call.returned, ir.TRUE),) if call.needs_flag else ()
    if node.value is None and call.result is None:
        return flag
    if node.value is None or call.result is None:
        raise frame.source.error(node, "this return does not agree with the function's annotation")
    before, value, frame = _value(node.value, frame)
    return (*before, ir.Assign(call.result, coerce(value, call.result.type, node.value, frame)), *flag)


def _if(node: ast.If, rest: list[ast.stmt], frame: Frame, call: Call) -> Lifted:
    before, test, frame = _value(node.test, frame)
    test = coerce(test, ir.BOOL, node.test, frame)
    if isinstance(test, ir.Const):
        taken, frame = _block((node.body if test.value else node.orelse) + rest, frame, call)
        return before + taken, frame
    sides, ends = [node.body, node.orelse], _ends(node)
    if Returns.ALWAYS in ends:
        sides, rest = (
            [side if end is Returns.ALWAYS else side + rest for side, end in zip(sides, ends, strict=True)],
            [],
        )
    (then, yes), (otherwise, no) = (_block(sides[i], frame.assuming(test, i == 0), call) for i in (0, 1))
    if Returns.ALWAYS in ends:
        frame = no if ends[0] is Returns.ALWAYS else yes
    else:
        names = {name: value for name, value in yes.names.items() if name in no.names}
        frame = replace(frame, names=names, present=yes.present & no.present)
    after, frame = _block(rest, frame, call)
    if Returns.SOMETIMES in ends:
        after = folding.branch(ir.Not(call.returned), after)
    return before + folding.branch(test, then, otherwise) + after, frame


def _statement(node: ast.stmt, frame: Frame, call: Call) -> Lifted:
    match node:
        case ast.Pass():
            return (), frame
        case ast.Expr(value=ast.Call() as action):
            return _action(action, frame)
        case ast.Assign(targets=[ast.Attribute() as target]):
            return _store(target, node.value, frame)
        case ast.AugAssign(target=ast.Attribute() as target):
            return _store(target, ast.copy_location(ast.BinOp(target, node.op, node.value), node), frame)
        case ast.Assign(targets=[ast.Name() as name]):
            return _assign(name, node.value, None, frame, call)
        case ast.AnnAssign(target=ast.Name() as name, value=ast.expr() as value):
            declared = frame.context.declared.type_of(eval(ast.unparse(node.annotation), frame.source.bare.__globals__))
            return _assign(name, value, declared, frame, call)
        case ast.For(target=ast.Name(id=bound), orelse=[]):
            return _loop(node, bound, frame, call)
    raise frame.source.error(node, f"`{ast.unparse(node).splitlines()[0]}` is outside the model language")


def _after(block: ir.Block, frame: Frame) -> Frame:
    return frame.knowing(still_present(frame.present, block)) if frame.present else frame


def _assign(name: ast.Name, node: ast.expr, declared: ir.Type | None, frame: Frame, call: Call) -> Lifted:
    if name.id in frame.names and frame.names[name.id] is not call.locals.get(name.id):
        raise frame.source.error(name, f"{name.id} is a parameter or a loop variable, and cannot be assigned")
    before, value, frame = _value(node, frame)
    if name.id not in call.locals:
        type_ = declared or value.type
        if value is NONE and declared is None:
            raise frame.source.error(name, f"annotate {name.id} with its type")
        if isinstance(type_, ir.RefType):
            type_ = ir.RefType(type_.sort, optional=True)
        call.locals[name.id] = frame.context.variable(name.id, type_)
    variable = call.locals[name.id]
    assign = ir.Assign(variable, coerce(value, variable.type, node, frame))
    known = isinstance(variable.type, ir.RefType) and not frame.may_be_none(value)
    frame = _after((assign,), frame).binding(name.id, variable)
    return (*before, assign), frame.knowing(frame.present | {variable}) if known else frame


def _store(target: ast.Attribute, node: ast.expr, frame: Frame) -> Lifted:
    before, value, frame = _value(node, frame)
    entity, sort, found = expressions.field_of(target, frame)
    block = _written(ir.Store(entity, sort, found.name, stored(value, found.type, node, frame)), frame)
    return (*before, *block), _after(block, frame)


def _written(store: ir.Store, frame: Frame) -> ir.Block:
    """A write, after the claims about it."""
    checks, declared = [], frame.context.declared
    for watcher in declared.contents.watchers.get((store.sort, store.field), ()):
        source = declared.source(watcher)
        names = dict(zip(source.parameters, (store.entity, store.value), strict=True))
        when, holds = expressions.claim(Frame(frame.context, source, Access.PROPERTY, names))
        if when != ir.FALSE:
            checks.append(ir.Check(vars(watcher)["mark"].property.name, when, holds))
    return (*checks, store)


def _forget(node: ast.Call, frame: Frame) -> Lifted:
    given = expressions.named_arguments(node, ["entity", "until"], frame)
    match expression(given["entity"], frame), expression(given["until"], frame):
        case ir.Var(type=ir.RefType(sort)), ir.Const(code, ir.EnumType(members=members)):
            entity, block = typed(given["entity"], ir.RefType(sort), frame), tuple[ir.Statement, ...]()
            frame.context.declared.forgotten.add((sort, members[code]))
            for each in frame.context.declared.sorts[sort].fields.values():
                if each.until is members[code] and each.default is not None:
                    block += _written(ir.Store(entity, sort, each.name, ir.Const(each.default, each.type)), frame)
            return block, _after(block, frame)
    raise frame.source.error(node, "forget takes a parameter or a local that holds an entity, and an Enum member")


def _loop(node: ast.For, name: str, frame: Frame, call: Call) -> Lifted:
    if _returns(node.body) is not Returns.NEVER or name in frame.names:
        raise frame.source.error(node, "a loop may not return, and needs a name of its own")
    sort = expressions.sort_named(node.iter, frame).name
    variable = frame.context.variable(name, ir.RefType(sort))
    # What was known before the loop may not survive an earlier iteration.
    inner = frame.binding(name, variable).knowing(frozenset(p for p in frame.present if isinstance(p, ir.Var)))
    body, _ = _block(node.body, inner, call)
    refuse_dependent_iterations(ir.ForEach(variable, sort, body), set(frame.names.values()), frame.source, node)
    return ((ir.ForEach(variable, sort, body),) if body else ()), _after(body, frame)


def _value(node: ast.expr, frame: Frame) -> tuple[ir.Block, ir.Expr, Frame]:
    """An expression, which here may be one call with effects, or its negation."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        before, value, frame = _value(node.operand, frame)
        return before, folding.not_(coerce(value, ir.BOOL, node.operand, frame)), frame
    if isinstance(node, ast.Call) and static(node.func, frame) is language.new:
        return _new(node, frame)
    if isinstance(node, ast.Call) and static(node.func, frame) is language.present:
        given = expressions.named_arguments(node, ["entity", "reason"], frame)
        value = expression(given["entity"], frame)
        if not isinstance(value.type, ir.RefType):
            raise frame.source.error(node, "present() takes a reference")
        block, frame = _require(folding.not_(folding.same(value, ir.Const(0, value.type))), given, node, frame)
        return block, value, frame
    try:
        return (), expression(node, frame), frame
    except HasEffects:
        if not isinstance(node, ast.Call) or static(node.func, frame) in (any, all):
            raise
    block, result, frame = _inline(node, frame)
    assert result is not None  # expression() has seen the annotation.
    return block, result, frame


def _new(node: ast.Call, frame: Frame) -> tuple[ir.Block, ir.Expr, Frame]:
    if len(node.args) != 1:
        raise frame.source.error(node, "new takes an entity class, then fields by name")
    sort = expressions.sort_named(node.args[0], frame)
    given = {keyword.arg: keyword.value for keyword in node.keywords}
    fields: list[tuple[str, ir.Expr]] = []
    for name, found in sort.fields.items():
        if name in given:
            if (sort.name, name) in frame.context.declared.contents.watchers:
                raise frame.source.error(node, f"a property watches {name}; assign it after new()")
            value = given.pop(name)
            fields.append((name, stored(expression(value, frame), found.type, value, frame)))
        elif found.default is None:
            raise frame.source.error(node, f"a new {sort.name} needs {name}")
        else:
            fields.append((name, ir.Const(found.default, found.type)))
    if given:
        raise frame.source.error(node, f"{sort.name} has no field {next(iter(given))}")
    variable = frame.context.variable(sort.name.lower(), ir.RefType(sort.name))
    return (ir.New(variable, sort.name, tuple(fields)),), variable, frame


def _require(condition: ir.Expr, given: dict[str, ast.expr], node: ast.Call, frame: Frame) -> Lifted:
    guard = ir.Require(condition, _text(given["reason"], frame), frame.source.at(node))
    return (() if condition == ir.TRUE else (guard,)), frame.assuming(condition, True)


def _text(node: ast.expr, frame: Frame) -> str:
    text = node.value if isinstance(node, ast.Constant) else static(node, frame)
    if not isinstance(text, str):
        raise frame.source.error(node, "a reason is a plain string")
    return text


def _action(node: ast.Call, frame: Frame) -> Lifted:
    callee = static(node.func, frame)
    if callee is language.require:
        given = expressions.named_arguments(node, ["condition", "reason"], frame)
        return _require(typed(given["condition"], ir.BOOL, frame), given, node, frame)
    if callee is language.because:
        _text(expressions.named_arguments(node, ["reason"], frame)["reason"], frame)
        return (), frame
    if callee is language.emit and not node.args:
        return (ir.Emit(tuple((k.arg or "", expression(k.value, frame)) for k in node.keywords)),), frame
    if callee is language.forget:
        return _forget(node, frame)
    if callee is language.fault:
        return _fault(node, frame), frame
    block, _, frame = _value(node, frame) if callee in (language.new, language.present) else _inline(node, frame)
    return block, frame


def _fault(node: ast.Call, frame: Frame) -> ir.Block:
    match [expression(argument, frame) for argument in node.args] if not node.keywords else []:
        case [ir.Const(index, ir.EnumType(members=kinds))]:
            return (ir.Spend(language.fault_name(kinds[index], None)),)
        case [ir.Const(index, ir.EnumType(members=kinds)), ir.Const(code, ir.EnumType(members=details))]:
            return (ir.Spend(language.fault_name(kinds[index], details[code])),)
        case [ir.Const(index, ir.EnumType(members=kinds)), detail] if isinstance(detail.type, ir.EnumType):
            block: ir.Block = ()
            for value, member in enumerate(detail.type.members):
                spend = ir.Spend(language.fault_name(kinds[index], member))
                block += folding.branch(folding.same(detail, ir.Const(value, detail.type)), (spend,))
            return block
    raise frame.source.error(node, "fault takes an Enum member, then optionally an Enum value")


def _inline(node: ast.Call, frame: Frame) -> tuple[ir.Block, ir.Var | None, Frame]:
    source, lenient = expressions.helper(node, frame)
    before, names = [], {}
    for name, value in expressions.arguments(node, source, frame, lenient).items():
        if not isinstance(value, ir.Const | ir.Var):  # The helper may change what it was computed from.
            before.append(ir.Assign(frame.context.variable(name.lstrip("*"), value.type), value))
            value = before[-1].variable
        names[name] = value
    inner = frame.entering(source, names, node)
    bookkeeping = isinstance(getattr(source.function, "mark", None), BookkeepingMark)
    try:
        body, result = hooked(replace(inner, access=Access.BOOKKEEPING) if bookkeeping else inner)
    except ModelError as error:
        raise frame.blamed(node, error) from None
    if bookkeeping:
        refuse_real_effects(body, result, frame.context.declared.sorts, source)
    return (*before, *body), result, _after(body, frame)
