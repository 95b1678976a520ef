"""Works out, before a step starts, whether it will get to its end.

A `d_step` may block only at its first statement, and a step may be refused after it has written. So the step is run
on symbols, and each later requirement becomes a condition on the state before it.
"""

from __future__ import annotations

from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Narrowed
from quiesce.checker.compiled.promela.terms import (
    Term,
    View,
    cell,
    choice,
    compound,
    count_of,
    either,
    equal,
    every,
    negated,
    plus,
    some,
)


class Outcome(NamedTuple):
    happens: Term
    overflows: Term


def spent(budget: int) -> str:
    return f"spent{budget}"


def outcome(narrowed: Narrowed, body: ir.Block, *, faults: bool = True) -> Outcome:
    """The step's parameters must have been fixed."""
    return _Trial(narrowed, {}, faults).block(body)


class _Trial(View):
    def __init__(self, narrowed: Narrowed, variables: dict[str, Term], faults: bool) -> None:
        super().__init__(narrowed, variables)
        self.faults = faults

    def block(self, block: ir.Block) -> Outcome:
        return _in_turn([self.statement(node) for node in block])

    def statement(self, node: ir.Statement) -> Outcome:
        match node:
            case ir.Assign():
                self.variables[node.variable.name] = self.term(node.value)
            case ir.Store():
                self.store(node.sort, node.field, self.term(node.entity), self.term(node.value))
            case ir.If():
                return self.branch(self.term(node.condition), node.then, node.otherwise)
            case ir.ForEach():
                for each in self.slots(node.sort):
                    self.variables[node.variable.name] = each
                    self.branch(self.exists(node.sort, each), node.body, ())
            case ir.Require():
                return Outcome(self.term(node.condition), 0)
            case ir.New():
                room, slot = self.room(node.sort), plus(self.now(count_of(node.sort)), 1)
                for name, value in [(name, self.term(value)) for name, value in node.fields]:
                    self.store(node.sort, name, slot, value)
                self.variables[node.variable.name] = self.changed[count_of(node.sort)] = slot
                return Outcome(room, negated(room))
            case ir.Spend():
                paid: Term = 0
                for budget in self.narrowed.payers(node.fault) if self.faults else ():
                    before = self.now(spent(budget))
                    can_pay = compound("({} < {})", before, self.narrowed.budgets[budget])
                    self.changed[spent(budget)] = plus(before, every((negated(paid), can_pay)))
                    paid = some((paid, can_pay))
                return Outcome(paid, 0)
        return Outcome(1, 0)

    def store(self, sort: str, field: str, slot: Term, value: Term) -> None:
        for each in self.slots(sort):
            name = str(cell((sort, field), each))
            self.changed[name] = choice(equal(slot, each), value, self.now(name))

    def branch(self, condition: Term, then: ir.Block, otherwise: ir.Block) -> Outcome:
        yes, no = (_Trial(self.narrowed, dict(self.variables), self.faults) for _ in range(2))
        yes.changed, no.changed = dict(self.changed), dict(self.changed)
        first, second = yes.block(then), no.block(otherwise)
        self.changed = {name: choice(condition, yes.now(name), no.now(name)) for name in yes.changed | no.changed}
        self.variables = yes.variables | no.variables
        for name in yes.variables.keys() & no.variables.keys():
            self.variables[name] = choice(condition, yes.variables[name], no.variables[name])
        return Outcome(*(either(condition, a, b) for a, b in zip(first, second, strict=True)))


def _in_turn(outcomes: list[Outcome]) -> Outcome:
    overflows: Term = 0
    for part in reversed(outcomes):
        overflows = some((part.overflows, every((part.happens, overflows))))
    return Outcome(every(part.happens for part in outcomes), overflows)
