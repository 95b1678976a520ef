"""Turns the cause of an induction failure into a short clause that no sample refutes."""

import math
from collections.abc import Sequence

from quiesce.checker import ir
from quiesce.checker.prove import notation
from quiesce.checker.prove.clauses import Clause, from_literals
from quiesce.checker.prove.samples import Literal, Samples


def literals(exprs: Sequence[ir.Expr]) -> list[Literal]:
    return [Literal(expr) for expr in sorted(exprs, key=notation.expression)]


def _kind(literal: Literal) -> str:
    match literal.expr:
        case ir.Not(ir.Exists()):
            return "absence"
        case ir.Same(right=ir.Var()):
            return "link"
        case ir.Not(ir.Same(right=ir.Var())):
            return "apart"
    return "value"


def mine(samples: Samples, own: list[Literal], others: list[Literal]) -> Clause:
    """A clause against some of the literals, which never occur together. It prefers to keep `own`.

    Of the sets with no literal to spare, a short one of common literals is the least likely to be absent by chance.
    """
    every = own + others
    table = samples.tables[0]
    share = {
        literal: max((rows.bit_count() for _, rows in table.matches([literal])), default=0) / len(table.states)
        for literal in every
    }
    cost = {"absence": 2.5, "apart": 0.7, "link": 0.3, "value": 1.0}
    rank = {"absence": 0, "apart": 1, "value": 2, "link": 3}

    def price(kept: list[Literal]) -> float:
        chance = -sum(math.log10(share[literal] + 1e-6) for literal in kept if _kind(literal) == "value")
        beside_the_point = not any(literal in own and _kind(literal) != "link" for literal in kept)
        return sum(cost[_kind(literal)] for literal in kept) + 0.2 * chance + 1.5 * beside_the_point

    orders = (
        sorted(every, key=lambda literal: (rank[_kind(literal)], literal in own, share[literal])),
        sorted(every, key=lambda literal: (rank[_kind(literal)], share[literal])),
        sorted(every, key=lambda literal: (rank[_kind(literal)], literal in own, -share[literal])),
    )
    kept = min((_needed(samples, order) for order in orders), key=price)
    for literal in sorted(kept, key=lambda literal: literal in own):
        position = kept.index(literal)
        kept[position] = _widened(samples, literal, kept[:position] + kept[position + 1 :])
    return from_literals(literal.expr for literal in kept)


def _needed(samples: Samples, order: list[Literal]) -> list[Literal]:
    """Drop each literal in turn, if the rest still never occur."""
    kept = order[::-1]
    for literal in order:
        rest = [other for other in kept if other is not literal]
        if not samples.occurs(rest):
            kept = rest
    return kept


def _widened(samples: Samples, literal: Literal, rest: list[Literal]) -> Literal:
    """A test of an enum, extended to every value that the rest never occur with."""
    if not isinstance(literal.expr, ir.Among) or not isinstance(literal.expr.operand.type, ir.EnumType):
        return literal
    field, codes = literal.expr.operand, range(len(literal.expr.operand.type.members))
    seen = set[int]()
    for table in samples.tables:
        for names, rows in table.matches([*rest, Literal(ir.Among(field, tuple(codes)))]):
            seen |= {code for code, there in table.values(field, names).items() if code not in seen and there & rows}
    return Literal(ir.Among(field, tuple(code for code in codes if code not in seen)))
