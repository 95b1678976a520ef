"""Runs a step on a symbolic state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from quiesce.checker import ir
from quiesce.checker.prove import smt
from quiesce.checker.prove.encoding import SPENT, USED, Encoding, Key, Symbolic, bits, budget_of
from quiesce.checker.prove.smt import Term


@dataclass(frozen=True)
class Move:
    step: ir.Step
    arguments: tuple[Term, ...]
    given: Term
    """Assume this: the arguments have their types, and what the step creates is new."""
    guard: Term
    """The step happens, and reaches `after`."""
    overflow: Term
    """With sizes: it gets as far as needing a slot that is not there."""
    after: Symbolic
    faults: Mapping[str, Term]
    """Whether it spends each fault that it can."""
    triggered: Mapping[str, Term]
    broken: Mapping[str, Term]
    """With `triggered`, by property; they mean something only with `guard`."""
    writes: frozenset[Key]

    @property
    def faulty(self) -> Term:
        return smt.or_(*self.faults.values())


def move(
    encoding: Encoding, step: ir.Step, state: Symbolic | None = None, arguments: Sequence[Term] | None = None
) -> Move:
    """One of `encoding.model.steps`: from `encoding.before` and with any arguments, unless others are given."""
    start = encoding.before if state is None else state
    if arguments is None:
        arguments = [encoding.declare(f"{step.name}!{p.name}", p.type) for p in step.parameters]
    run = _Run(encoding, step.name)
    run.given += (encoding.typed(term, p.type, start) for p, term in zip(step.parameters, arguments, strict=True))
    after = dict(start)
    run.block(step.body, after, {p.name: term for p, term in zip(step.parameters, arguments, strict=True)}, smt.TRUE)

    def named(hint: str, term: Term) -> Term:
        return encoding.define(f"{step.name}!{hint}", ir.BOOL, term)

    def each(hint: str, cases: Mapping[str, list[Term]]) -> dict[str, Term]:
        return {name: named(hint, smt.or_(*terms)) for name, terms in cases.items()}

    return Move(
        step,
        tuple(arguments),
        named("given", smt.and_(*run.given)),
        named("guard", smt.and_(*run.guards)),
        named("overflows", smt.or_(*run.overflows)),
        after,
        each("spends", run.faults),
        each("triggers", run.triggered),
        each("breaks", run.broken),
        frozenset(key for key in after if after[key] != start[key]),
    )


def reads(node: ir.Expr) -> frozenset[Key]:
    """The parts of a state on which an expression depends."""
    parts = (node, *ir.expressions(node))
    fields = ir.fields_read(node)
    fields |= {(SPENT, str(counted[0])) for counted in map(budget_of, parts) if counted}
    return frozenset(fields | {(part.sort, USED) for part in parts if isinstance(part, ir.Exists | ir.Room)})


class _Run:
    def __init__(self, encoding: Encoding, name: str) -> None:
        self.encoding, self.name = encoding, name
        self.given: list[Term] = []
        self.guards: list[Term] = []
        self.overflows: list[Term] = []
        self.faults: dict[str, list[Term]] = {}
        self.triggered: dict[str, list[Term]] = {}
        self.broken: dict[str, list[Term]] = {}
        self.types: dict[str, ir.Type] = {}
        self.loop: tuple[str, str] | None = None
        """Inside a loop, its variable and sort. Whatever is named there is a function of that variable."""

    def named(self, hint: str, type_: ir.Type, term: Term) -> Term:
        if self.loop is None:
            return self.encoding.define(f"{self.name}!{hint}", type_, term)
        return f"({self.encoding.define(f'{self.name}!{hint}', type_, term, self.loop)} {self.loop[0]})"

    def variable(self) -> str:
        return self.loop[0] if self.loop else "x"

    def redefine(self, state: dict[Key, str], key: Key, condition: Term, value: Term, otherwise: str) -> None:
        """The field becomes `value` where `condition` is true. Both may mention `variable()`."""
        body = smt.ite(condition, value, f"({otherwise} {self.variable()})")
        hint = self.encoding.before[key]
        state[key] = self.encoding.define(hint, self.encoding.type_of(key), body, (self.variable(), key[0]))

    def store(self, state: dict[Key, str], key: Key, entity: Term, value: Term) -> None:
        self.redefine(state, key, smt.equal(self.variable(), entity), value, state[key])

    def block(self, block: ir.Block, state: dict[Key, str], names: dict[str, Term], path: Term) -> None:
        for node in block:
            if isinstance(node, ir.Emit):
                continue
            parts = [self.encoding.term(operand, state, names) for operand in ir.operands(node)]
            match node:
                case ir.Assign():
                    self.types[node.variable.name] = node.variable.type
                    names[node.variable.name] = self.named(node.variable.name, node.variable.type, parts[0])
                case ir.Store():
                    self.store(state, (node.sort, node.field), *parts)
                case ir.If():
                    self.branch(node, self.named("if", ir.BOOL, parts[0]), state, names, path)
                case ir.ForEach():
                    self.for_each(node, state, names, path)
                case ir.Require():
                    self.guards.append(smt.implies(path, parts[0]))
                case ir.New():
                    self.new(node, parts, state, names, path)
                case ir.Spend():
                    self.spend(node.fault, state, path)
                case ir.Check():
                    when = smt.and_(path, parts[0])
                    self.triggered.setdefault(node.property, []).append(self.anywhere(when, state))
                    broken = self.anywhere(smt.and_(when, smt.not_(parts[1])), state)
                    self.broken.setdefault(node.property, []).append(broken)

    def anywhere(self, term: Term, state: Symbolic) -> Term:
        """Inside a loop: in some iteration."""
        if self.loop is None:
            return term
        variable, sort = self.loop
        return self.encoding.some(sort, state, lambda entity: f"(let (({variable} {entity})) {term})")

    def branch(self, node: ir.If, test: Term, state: dict[Key, str], names: dict[str, Term], path: Term) -> None:
        then_state, then_names = dict(state), dict(names)
        self.block(node.then, then_state, then_names, self.named("path", ir.BOOL, smt.and_(path, test)))
        if node.otherwise:
            self.block(node.otherwise, state, names, self.named("path", ir.BOOL, smt.and_(path, smt.not_(test))))
        for key, function in then_state.items():
            if function != state[key] and key[0] == SPENT:
                state[key] = self.encoding.define("spent", None, smt.ite(test, function, state[key]))
            elif function != state[key]:
                self.redefine(state, key, test, f"({function} {self.variable()})", state[key])
        for name, term in then_names.items():
            if names.setdefault(name, term) != term:
                names[name] = self.named(name, self.types[name], smt.ite(test, term, names[name]))

    def for_each(self, node: ir.ForEach, state: dict[Key, str], names: dict[str, Term], path: Term) -> None:
        variable, inner = self.encoding.fresh(node.sort.lower()), dict(state)
        self.loop = (variable, node.sort)
        self.block(node.body, inner, {**names, node.variable.name: variable}, path)
        exists = self.encoding.exists(node.sort, variable, state)
        for key, function in inner.items():
            if function != state[key]:
                self.redefine(state, key, exists, f"({function} {variable})", state[key])
        self.loop = None

    def new(self, node: ir.New, values: list[Term], state: dict[Key, str], names: dict[str, Term], path: Term) -> None:
        encoding, type_ = self.encoding, ir.RefType(node.sort)
        none = encoding.constant(0, type_)
        if encoding.sizes is None:
            entity = encoding.declare(f"{self.name}!new", type_)
            self.given += smt.not_(encoding.exists(node.sort, entity, state)), smt.not_(smt.equal(entity, none))
        else:
            entity = none
            for slot in reversed(encoding.slots(node.sort)):
                entity = smt.ite(encoding.exists(node.sort, slot, state), entity, slot)
            entity = self.named("new", type_, entity)
            full = smt.and_(path, smt.equal(entity, none))
            self.overflows.append(smt.and_(*self.guards, full))
            self.guards.append(smt.not_(full))
        for (field, _), value in zip(node.fields, values, strict=True):
            self.store(state, (node.sort, field), entity, value)
        self.store(state, (node.sort, USED), entity, smt.TRUE)
        self.types[node.variable.name], names[node.variable.name] = type_, entity

    def spend(self, fault: str, state: dict[Key, str], path: Term) -> None:
        self.faults.setdefault(fault, []).append(path)
        if self.encoding.scope is None:
            return
        paid = smt.FALSE
        for index in self.encoding.problem.payers(fault):
            spent = state[SPENT, str(index)]
            able = f"(bvult {spent} {bits(self.encoding.scope.budgets[index].count, 8)})"
            more = smt.ite(smt.and_(smt.not_(paid), able), f"(bvadd {spent} {bits(1, 8)})", spent)
            state[SPENT, str(index)], paid = self.encoding.define("spent", None, more), smt.or_(paid, able)
        self.guards.append(smt.implies(path, paid))
