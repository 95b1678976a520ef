"""Turns the cause of an induction failure into a short clause that no sample refutes."""

import math
from collections.abc import Iterator, Sequence

from quiesce.checker import ir
from quiesce.checker.prove import notation
from quiesce.checker.prove.clauses import Clause, from_literals, sort_of
from quiesce.checker.prove.encoding import Key
from quiesce.checker.prove.moves import reads
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.tables import Literal


def literals(exprs: Sequence[ir.Expr]) -> list[Literal]:
    return [Literal(expr) for expr in sorted(exprs, key=notation.expression)]


def value_test(literal: ir.Expr) -> tuple[ir.Expr, tuple[int, ...]] | None:
    """The field and the values, if the literal only tests a bool or an enum."""
    match literal:
        case ir.Among():
            return literal.operand, literal.values
        case ir.Read():
            return literal, (1,)
        case ir.Not(ir.Read() as field):
            return field, (0,)
    return None


def enum_test(literal: ir.Expr) -> tuple[ir.Expr, tuple[int, ...]] | None:
    """The enum and the values that make the literal true, if it only tests one."""
    match literal:
        case ir.Among():
            return literal.operand, literal.values
        case ir.Same(field, ir.Const(code, ir.EnumType())):
            return field, (code,)
        case ir.Not() if test := enum_test(literal.operand):
            field, codes = test
            return field, tuple(code for code in range(len(notation.value_names(field.type))) if code not in codes)
    return None


def _kind(literal: Literal) -> str:
    match literal.expr:
        case ir.Not(ir.Exists()):
            return "absence"
        case ir.Same(right=ir.Var()):
            return "link"
        case ir.Not(ir.Same(right=ir.Var())):
            return "apart"
    return "value"


def _parts(literals: Sequence[Literal]) -> list[list[Literal]]:
    """The literals, grouped by the entities that references connect."""
    groups: list[set[str]] = []
    for literal in literals:
        if _kind(literal) != "apart":
            joined = set(literal.variables).union(*(g for g in groups if not g.isdisjoint(literal.variables)))
            groups = [group for group in groups if group.isdisjoint(joined)] + [joined]
    return [[literal for literal in literals if group.issuperset(literal.variables)] for group in groups]


def never(samples: Samples, literals: Sequence[Literal], connected: bool) -> list[Literal] | None:
    """Some of the literals that never occur together. With `connected`, all are about related entities."""
    return next(
        (part for part in (_parts(literals) if connected else [list(literals)]) if not samples.occurs(part)), None
    )


def mine(samples: Samples, own: list[Literal], others: list[Literal], avoid: frozenset[Key] = frozenset()) -> Clause:
    """A clause against some of the literals, which never occur together. It prefers `own`, and other fields to `avoid`.

    Of the sets with no literal to spare, a short one of common literals is the least likely to be absent by chance.
    """
    every = own + others
    table = samples.tables[0]
    share = {
        literal: max((rows.bit_count() for _, rows in table.matches([literal])), default=0) / len(table.states)
        for literal in every
    }
    avoided = {literal for literal in every if avoid and not avoid.isdisjoint(reads(literal.expr))}
    cost = {"absence": 2.5, "apart": 0.7, "link": 0.3, "value": 1.0}
    rank = {"absence": 0, "apart": 1, "value": 2, "link": 3}

    def price(kept: list[Literal]) -> float:
        chance = -sum(math.log10(share[literal] + 1e-6) for literal in kept if _kind(literal) == "value")
        beside_the_point = not any(literal in own and _kind(literal) != "link" for literal in kept)
        return (
            sum(cost[_kind(literal)] for literal in kept)
            + 0.2 * chance
            + 1.5 * beside_the_point
            + 2 * len(avoided.intersection(kept))
        )

    orders = (
        sorted(
            every, key=lambda literal: (rank[_kind(literal)], literal not in avoided, literal in own, share[literal])
        ),
        sorted(every, key=lambda literal: (rank[_kind(literal)], share[literal])),
        sorted(
            every, key=lambda literal: (rank[_kind(literal)], literal not in avoided, literal in own, -share[literal])
        ),
    )
    connected = not samples.bounded and never(samples, every, True) is not None
    kept = min((_needed(samples, order, connected) for order in orders), key=price)
    for literal in sorted(kept, key=lambda literal: literal in own):
        position = kept.index(literal)
        kept[position] = _widened(samples, literal, kept[:position] + kept[position + 1 :])
    return from_literals(literal.expr for literal in kept)


def _needed(samples: Samples, order: list[Literal], connected: bool) -> list[Literal]:
    """Drop each literal in turn, if the rest still never occur."""
    kept, batches = order[::-1], [order[at : at + 8] for at in range(0, len(order), 8)][::-1]
    while batches:
        batch = [literal for literal in batches.pop() if literal in kept]
        if batch and (fewer := never(samples, [other for other in kept if other not in batch], connected)):
            kept = fewer
        elif len(batch) > 1:
            batches += batch[len(batch) // 2 :], batch[: len(batch) // 2]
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


def shapes(model: ir.Model) -> Iterator[Clause]:
    """Guesses at how entities point to each other: that a path of references comes back to where it began."""

    def paths(start: ir.Var, end: ir.Var, links: list[ir.Expr], seen: set[str]) -> Iterator[list[ir.Expr]]:
        for field in model.sorts[sort_of(end)].fields.values():
            if isinstance(field.type, ir.RefType):
                read = ir.Read(end, sort_of(end), field.name, field.type)
                further = ir.Var(field.type.sort, ir.RefType(field.type.sort))
                if links and field.type == start.type and not field.type.optional:
                    yield [*links, ir.Not(ir.Same(read, start))]
                elif field.type.sort not in seen:
                    yield from paths(start, further, [*links, ir.Same(read, further)], seen | {field.type.sort})

    for sort in model.sorts:
        start = ir.Var(sort, ir.RefType(sort))
        yield from (from_literals(path) for path in paths(start, start, [], {sort}) if len(path) <= 3)
