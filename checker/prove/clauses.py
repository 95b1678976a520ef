"""A clause is something that may be true of every reachable state. Nothing relies on one until z3 has checked it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from quiesce.checker import folding, ir
from quiesce.checker.folding import put
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.prove import notation
from quiesce.checker.prove.encoding import Key
from quiesce.checker.prove.moves import reads

LEMMA = "lemma "


@dataclass(frozen=True)
class Clause:
    """No entities make `bad` true."""

    text: str
    variables: tuple[ir.Var, ...] = field(compare=False)
    bad: ir.Expr = field(compare=False)
    doc: str = field(default="", compare=False)

    @classmethod
    def never(cls, variables: tuple[ir.Var, ...], bad: ir.Expr) -> Clause:
        return cls(notation.write(variables, bad), variables, bad)

    @classmethod
    def lemma(cls, model: ir.Model, function: Callable[..., Any]) -> Clause:
        """A plain function of entities that should be true of all of them."""
        lifted = lift_predicate(model, function)
        doc = " ".join((inspect.getdoc(function) or function.__name__).split())
        return cls(LEMMA + function.__name__, lifted.parameters, folding.not_(lifted.body), doc)

    @property
    def predicate(self) -> ir.Predicate:
        return ir.Predicate(self.variables, folding.not_(self.bad))

    @property
    def words(self) -> str:
        return self.doc or notation.in_words(self.variables, self.bad)

    @cached_property
    def reads(self) -> frozenset[Key]:
        return reads(self.violation)

    @cached_property
    def violation(self) -> ir.Expr:
        """That it is false, as a closed expression."""
        body = self.bad
        for variable in reversed(self.variables):
            body = ir.Exists(variable, sort_of(variable), body)
        return body


def sort_of(entity: ir.Expr) -> str:
    assert isinstance(entity.type, ir.RefType)
    return entity.type.sort


def free_variables(node: ir.Expr) -> list[ir.Var]:
    parts = (node, *ir.expressions(node))
    bound = {part.variable for part in parts if isinstance(part, ir.Exists)}
    return list(dict.fromkeys(part for part in parts if isinstance(part, ir.Var) and part not in bound))


def from_literals(literals: Iterable[ir.Expr]) -> Clause:
    """That the literals are never all true. A variable that a field points to becomes a path, such as `e.turn`."""
    rest, present = sorted(literals, key=notation.expression), list[ir.Expr]()
    while link := next(filter(_defines, rest), None):
        assert isinstance(link, ir.Same) and isinstance(link.right, ir.Var) and isinstance(link.left.type, ir.RefType)
        rest.remove(link)
        path = {link.right.name: link.left}
        present = [put(test, path) for test in present]
        if link.left.type.optional:
            present.append(ir.Not(ir.Same(link.left, ir.Const(0, link.left.type))))
        rest = [put(literal, path) for literal in rest]
    # A test for None goes before the longer paths that it guards.
    present.sort(key=lambda test: len(list(ir.expressions(test))))
    bad = folding.and_(*dict.fromkeys((*present, *sorted(rest, key=_reading_order))))
    variables = free_variables(bad)
    names = _Names()
    renamed = {variable.name: names.next(variable) for variable in variables}
    return Clause.never(tuple(renamed.values()), names.bind(put(bad, renamed)))


def _defines(literal: ir.Expr) -> bool:
    match literal:
        case ir.Same(ir.Read() as path, ir.Var() as variable):
            return variable not in free_variables(path)
    return False


def _reading_order(literal: ir.Expr) -> tuple[bool, bool, str]:
    """Which entities are meant comes first, and what is said of them after."""
    atom = literal.operand if isinstance(literal, ir.Not) else literal
    about_identity = isinstance(atom, ir.Same) and isinstance(atom.left.type, ir.RefType)
    return not about_identity, isinstance(atom, ir.Exists), notation.expression(atom)


def with_short_names(node: ir.Expr, outer: ir.Var) -> ir.Expr:
    """Its bound variables renamed, apart from the one that is free."""
    names = _Names()
    names.next(outer)
    return names.bind(node)


class _Names:
    """Short names in order of appearance, so that equal clauses have equal text."""

    def __init__(self) -> None:
        self.taken: list[str] = []

    def next(self, variable: ir.Var) -> ir.Var:
        letter = sort_of(variable)[0].lower()
        self.taken.append(letter)
        return ir.Var(f"{letter}{self.taken.count(letter)}" if letter in self.taken[:-1] else letter, variable.type)

    def bind(self, node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Exists():
                variable = self.next(node.variable)
                return ir.Exists(variable, node.sort, self.bind(put(node.body, {node.variable.name: variable})))
            case ir.Not():
                return ir.Not(self.bind(node.operand))
            case ir.And() | ir.Or():
                return replace(node, operands=tuple(map(self.bind, node.operands)))
        return node
