"""Promela expressions, with constants folded away."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Field, Narrowed


@dataclass(frozen=True, eq=False)
class Compound:
    """Terms share their parts, so that one which is never printed costs little however long it is."""

    form: str
    parts: tuple[Term, ...]
    size: int

    def __str__(self) -> str:
        return self.form.format(*self.parts)


Term = int | str | Compound
CHOICE, NEGATION = "({} -> {} : {})", "(!{})"


@lru_cache(maxsize=1 << 14)
def compound(form: str, *parts: Term) -> Compound:
    """The cache makes like terms the same object, which lets the functions below merge them."""
    return Compound(form, parts, 1 + sum(map(size, parts)))


def size(term: Term) -> int:
    return term.size if isinstance(term, Compound) else 1


def negated(term: Term) -> Term:
    if isinstance(term, Compound) and term.form == NEGATION:
        return term.parts[0]
    return int(not term) if isinstance(term, int) else compound(NEGATION, term)


def _joined(operator: str, decisive: int, terms: Iterable[Term]) -> Term:
    kept = []
    for term in dict.fromkeys(terms):
        if term == decisive:
            return decisive
        kept += [] if isinstance(term, int) else [term]
    if len(kept) < 2:
        return kept[0] if kept else 1 - decisive
    return compound(f"({operator.join('{}' for _ in kept)})", *kept)


def every(terms: Iterable[Term]) -> Term:
    return _joined(" && ", 0, terms)


def some(terms: Iterable[Term]) -> Term:
    return _joined(" || ", 1, terms)


def choice(condition: Term, then: Term, otherwise: Term) -> Term:
    if isinstance(condition, int) or then == otherwise:
        return then if condition else otherwise
    return compound(CHOICE, condition, then, otherwise)


def either(condition: Term, then: Term, otherwise: Term) -> Term:
    """A choice between truths."""
    if then == otherwise:
        return then
    if isinstance(then, int):
        return some((condition, otherwise)) if then else every((negated(condition), otherwise))
    if isinstance(otherwise, int):
        return some((negated(condition), then)) if otherwise else every((condition, then))
    return choice(condition, then, otherwise)


def equal(left: Term, right: Term, note: str = "") -> Term:
    if isinstance(left, int) and isinstance(right, int):
        return int(left == right)
    if isinstance(right, int) and isinstance(left, Compound) and left.form == CHOICE and left.size < 1000:
        return either(left.parts[0], *(equal(side, right, note) for side in left.parts[1:]))
    return compound(f"({{}} == {{}}{note})", left, right)


def plus(term: Term, amount: Term) -> Term:
    return term if amount == 0 else compound("({} + {})", term, amount)


def named(text: str) -> str:
    """The final underscore keeps a name clear of the keywords of Promela and C."""
    return "".join(c if c.isascii() and c.isalnum() else "_" if c in "-_" else f"u{ord(c):x}" for c in text) + "_"


def remark(value: int, type_: ir.Type) -> str:
    return f" /* {named(type_.names[value])[:-1]} */" if isinstance(type_, ir.EnumType) else ""


def count_of(sort: str) -> str:
    return f"{named(sort)}count"


def cell(field: Field, slot: Term) -> Term:
    sort, name = map(named, field)
    return f"{sort}all[{slot - 1}].{name}" if isinstance(slot, int) else compound(f"{sort}all[{{}} - 1].{name}", slot)


class View:
    """Reads expressions in the present state, or, given `changed`, in the state that a step would make of it."""

    def __init__(self, narrowed: Narrowed, variables: dict[str, Term]) -> None:
        self.narrowed, self.variables = narrowed, variables
        self.changed: dict[str, Term] = {}
        """By the name of the cell or counter."""

    def now(self, name: Term) -> Term:
        return self.changed.get(str(name), name)

    def slots(self, sort: str) -> range:
        return range(1, self.narrowed.sizes[sort] + 1)

    def exists(self, sort: str, slot: int) -> Term:
        return compound("({} >= {})", self.now(count_of(sort)), slot) if slot else 1

    def room(self, sort: str) -> Term:
        return compound("({} < {})", self.now(count_of(sort)), self.narrowed.problem.scope.sizes[sort])

    def read(self, field: Field, slot: Term) -> Term:
        slots = self.slots(field[0])
        if isinstance(slot, int):
            return self.now(cell(field, slot)) if slot else 0
        if not any(cell(field, each) in self.changed for each in slots):
            return cell(field, slot)
        found = self.read(field, slots[-1])
        for each in slots[-2::-1]:
            found = choice(equal(slot, each), self.read(field, each), found)
        return found

    def term(self, node: ir.Expr) -> Term:
        match node:
            case ir.Const():
                return node.value
            case ir.Var():
                return self.variables.get(node.name, 0)
            case ir.Read():
                return self.read((node.sort, node.field), self.term(node.entity))
            case ir.Not():
                return negated(self.term(node.operand))
            case ir.And() | ir.Or():
                return (every if isinstance(node, ir.And) else some)(map(self.term, node.operands))
            case ir.Same():
                note = remark(node.right.value, node.right.type) if isinstance(node.right, ir.Const) else ""
                return equal(self.term(node.left), self.term(node.right), note)
            case ir.Among():
                operand = self.term(node.operand)
                if len(node.values) > 2 and max(node.values) < 31 and not isinstance(operand, int):
                    return compound("(({} >> {}) & 1)", sum(1 << value for value in node.values), operand)
                return some(equal(operand, value, remark(value, node.operand.type)) for value in node.values)
            case ir.Choose():
                return choice(self.term(node.condition), self.term(node.then), self.term(node.otherwise))
            case ir.Exists():
                return some(self._witness(node, slot) for slot in self.slots(node.sort))
            case ir.Room():
                return self.room(node.sort)
        raise AssertionError(f"{node} was not narrowed")

    def _witness(self, node: ir.Exists, slot: int) -> Term:
        self.variables[node.variable.name] = slot
        return every((self.exists(node.sort, slot), self.term(node.body)))
