"""Small bounded integers. Each range is an Enum, and arithmetic is a choice among cases, so no engine knows of them."""

import ast
import operator
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, cast

from quiesce.checker import folding, ir

LARGEST = 15
ARITHMETIC: dict[type[ast.operator], Callable[[int, int], int]] = {ast.Add: operator.add, ast.Sub: operator.sub}
COMPARISONS: dict[type[ast.cmpop], Callable[[int, int], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class Number(IntEnum):
    pass


@cache
def type_of(low: int, high: int) -> ir.EnumType:
    names = {f"N{number}".replace("-", "_"): number for number in range(low, high + 1)}
    python = cast(Any, Number)(f"From{low}To{high}".replace("-", "_"), names)
    return ir.EnumType(python, tuple(python))


def range_of(type_: ir.Type) -> range:
    """Empty for any other type."""
    if isinstance(type_, ir.EnumType) and issubclass(type_.python, Number):
        return range(type_.members[0].value, type_.members[-1].value + 1)
    return range(0)


def nearest(number: int, type_: ir.Type) -> ir.Const:
    numbers = range_of(type_)
    return ir.Const(numbers.index(min(max(number, numbers[0]), numbers[-1])), type_)


def clamped(value: ir.Expr, type_: ir.Type) -> ir.Expr:
    return value if value.type == type_ else _cases(value, lambda number: nearest(number, type_), type_)


def computed(left: ir.Expr, compute: Callable[[int, int], int], right: ir.Expr) -> ir.Expr:
    results = [compute(one, other) for one in range_of(left.type) for other in range_of(right.type)]
    type_ = type_of(min(results), max(results))
    return _cases(left, lambda one: _cases(right, lambda other: nearest(compute(one, other), type_), type_), type_)


def compared(left: ir.Expr, compare: Callable[[int, int], bool], right: ir.Expr) -> ir.Expr:
    return _cases(left, lambda one: _cases(right, lambda other: folding.truth(compare(one, other)), ir.BOOL), ir.BOOL)


def _cases(value: ir.Expr, result: Callable[[int], ir.Expr], type_: ir.Type) -> ir.Expr:
    numbers = range_of(value.type)
    if isinstance(value, ir.Const):
        return result(numbers[value.value])
    if isinstance(value, ir.Choose):
        sides = _cases(value.then, result, type_), _cases(value.otherwise, result, type_)
        return sides[0] if sides[0] == sides[1] else folding.choose(value.condition, *sides, type_)
    codes: dict[ir.Expr, list[int]] = {}
    for code, number in enumerate(numbers):
        codes.setdefault(result(number), []).append(code)
    found, _ = codes.popitem()
    for case, some in reversed(codes.items()):
        found = folding.choose(ir.Among(value, tuple(some)), case, found, type_)
    return found
