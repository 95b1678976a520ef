"""Builds expressions with constants folded away, and fixes a model's settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from quiesce.checker import ir
from quiesce.checker.ir import FALSE, TRUE, Const, Expr

Leaf = Callable[[ir.Var | ir.Setting | ir.Room], Expr]


def truth(value: bool) -> Const:
    return TRUE if value else FALSE


def not_(operand: Expr) -> Expr:
    if isinstance(operand, Const):
        return truth(not operand.value)
    return operand.operand if isinstance(operand, ir.Not) else ir.Not(operand)


def _connect(kind: type[ir.And] | type[ir.Or], decisive: bool, operands: Iterable[Expr]) -> Expr:
    kept: list[Expr] = []
    for operand in operands:
        if isinstance(operand, Const):
            if bool(operand.value) is decisive:
                return truth(decisive)
        elif isinstance(operand, kind):
            kept.extend(operand.operands)
        else:
            kept.append(operand)
    if not kept:
        return truth(not decisive)
    return kept[0] if len(kept) == 1 else kind(tuple(kept))


def and_(*operands: Expr) -> Expr:
    return _connect(ir.And, False, operands)


def or_(*operands: Expr) -> Expr:
    return _connect(ir.Or, True, operands)


def same(left: Expr, right: Expr) -> Expr:
    if isinstance(left, Const) and isinstance(right, Const):
        return truth(left.value == right.value)
    return ir.Same(right, left) if isinstance(left, Const) else ir.Same(left, right)


def among(operand: Expr, values: tuple[int, ...]) -> Expr:
    return truth(operand.value in values) if isinstance(operand, Const) else ir.Among(operand, values)


def choose(condition: Expr, then: Expr, otherwise: Expr, type: ir.Type) -> Expr:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if type == ir.BOOL:
        if isinstance(then, Const):
            return or_(condition, otherwise) if then.value else and_(not_(condition), otherwise)
        if isinstance(otherwise, Const):
            return or_(not_(condition), then) if otherwise.value else and_(condition, then)
    return ir.Choose(condition, then, otherwise, type)


def exists(variable: ir.Var, sort: str, body: Expr) -> Expr:
    return FALSE if body == FALSE else ir.Exists(variable, sort, body)


def branch(condition: Expr, then: ir.Block, otherwise: ir.Block = ()) -> ir.Block:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    return (ir.If(condition, then, otherwise),) if then or otherwise else ()


def substitute(expr: Expr, leaf: Leaf) -> Expr:
    """Replace variables, settings and Room as `leaf` says, and fold what that decides."""
    match expr:
        case Const():
            return expr
        case ir.Var() | ir.Setting() | ir.Room():
            return leaf(expr)
        case ir.Read():
            return ir.Read(substitute(expr.entity, leaf), expr.sort, expr.field, expr.type)
        case ir.Exists():
            return exists(expr.variable, expr.sort, substitute(expr.body, leaf))
    return rebuilt(expr, [substitute(operand, leaf) for operand in ir.operands(expr)])


def rebuilt(expr: ir.Not | ir.And | ir.Or | ir.Same | ir.Among | ir.Choose, parts: Sequence[Expr]) -> Expr:
    """The same operator on other operands, folded."""
    match expr:
        case ir.Not():
            return not_(*parts)
        case ir.And():
            return and_(*parts)
        case ir.Or():
            return or_(*parts)
        case ir.Same():
            return same(*parts)
        case ir.Among():
            return among(parts[0], expr.values)
        case ir.Choose():
            return choose(parts[0], parts[1], parts[2], expr.type)


def put(node: Expr, values: Mapping[str, Expr]) -> Expr:
    """With these in place of the variables of those names."""
    return substitute(node, lambda leaf: values.get(leaf.name, leaf) if isinstance(leaf, ir.Var) else leaf)


def substitute_block(block: ir.Block, leaf: Leaf) -> ir.Block:
    result: list[ir.Statement] = []
    for node in block:
        parts = [substitute(operand, leaf) for operand in ir.operands(node)]
        match node:
            case ir.Assign():
                result.append(ir.Assign(node.variable, parts[0]))
            case ir.Store():
                result.append(ir.Store(parts[0], node.sort, node.field, parts[1]))
            case ir.If():
                result += branch(parts[0], substitute_block(node.then, leaf), substitute_block(node.otherwise, leaf))
            case ir.ForEach():
                if body := substitute_block(node.body, leaf):
                    result.append(ir.ForEach(node.variable, node.sort, body))
            case ir.Require():
                if parts[0] != TRUE:
                    result.append(ir.Require(parts[0], node.reason, node.location))
            case ir.New() | ir.Emit():
                result.append(replace(node, fields=tuple(zip((name for name, _ in node.fields), parts, strict=True))))
            case ir.Check():
                if parts[0] != FALSE:
                    result.append(ir.Check(node.property, *parts))
            case ir.Spend():
                result.append(node)
    return tuple(result)


def fixing(settings: Mapping[str, int]) -> Leaf:
    """Makes constants of these rules and options."""

    def leaf(expr: ir.Var | ir.Setting | ir.Room) -> Expr:
        fixed = isinstance(expr, ir.Setting) and expr.name in settings
        return Const(settings[expr.name], expr.type) if fixed and isinstance(expr, ir.Setting) else expr

    return leaf


def fix_settings(model: ir.Model, settings: Mapping[str, int]) -> ir.Model:
    """The model with these rules and options made constants. Steps keep their positions."""
    leaf = fixing(settings)
    return replace(
        model,
        steps=tuple(replace(step, body=substitute_block(step.body, leaf)) for step in model.steps),
        goals=tuple(replace(g, when=substitute(g.when, leaf), holds=substitute(g.holds, leaf)) for g in model.goals),
    )
