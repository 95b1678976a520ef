"""A model's states and expressions as SMT-LIB.

Unbounded, an entity class is an uninterpreted sort and a field is a function. With sizes, the same names stand for
bit-vectors, so that a satisfying assignment is a state that can be run and shown.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import count

from quiesce.checker import ir
from quiesce.checker.folding import fix_settings
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract, Layout, Problem, Scope, State
from quiesce.checker.prove import smt
from quiesce.checker.prove.smt import Term

Key = tuple[str, str]
Symbolic = Mapping[Key, str]
"""A state: a function's name for each (sort, field) and (sort, USED), and a term for each (SPENT, budget)."""
Bindings = Mapping[str, Term]
"""A term for each variable, by its name."""
USED, SPENT = Layout.USED, "(spent)"
_SYMBOL = re.compile(r"[^\s()]+")


def bits(value: int, width: int) -> Term:
    return f"#b{value:0{width}b}"


def unspent(budget: int, limit: int) -> ir.Setting:
    """That fewer than `limit` of a budget's faults have been spent. Only a proof within a scope can say this."""
    return ir.Setting(f"{SPENT} {budget} {limit}", ir.BOOL)


def budget_of(node: ir.Expr) -> tuple[int, int] | None:
    """The arguments of `unspent`, if that made this expression."""
    if not isinstance(node, ir.Setting) or not node.name.startswith(SPENT):
        return None
    _, budget, limit = node.name.split()
    return int(budget), int(limit)


class Encoding:
    """With no scope, other `options` have their defaults, there is always room, and faults are free.

    A scope brings its options, sizes and budgets. `sizes` alone only makes the world finite.
    """

    def __init__(
        self,
        model: ir.Model,
        contract: Contract,
        scope: Scope | None = None,
        sizes: Mapping[str, int] | None = None,
        options: Mapping[str, Value] | None = None,
    ) -> None:
        self.sizes = scope.sizes if scope else sizes
        self.scope = scope
        self.problem = Problem(
            model, contract, scope or Scope("", sizes or dict.fromkeys(model.sorts, 0), options or {})
        )
        self.model = fix_settings(model, self.problem.settings)
        self.commands: list[str] = []
        """Every declaration and definition so far, each after those that it uses."""
        self._command_of: dict[str, int] = {}
        self._defined: dict[tuple[str, str], str] = {}
        self._enums: dict[ir.EnumType, str] = {}
        self._serial = count(1)
        for sort in model.sorts:
            self._declare_sort(sort)
        self.before: Symbolic = {key: self._declare_field(key) for key in self._keys()}
        """Any state at all. Assume `well_formed` with it."""
        self.well_formed = self.define("well-formed", ir.BOOL, smt.and_(*self._typing()))
        self.initial = self.define("initial", ir.BOOL, smt.and_(*self._emptiness()))

    def _keys(self) -> Iterator[Key]:
        for sort in self.model.sorts.values():
            yield from ((sort.name, name) for name in (USED, *sort.fields))
        yield from ((SPENT, str(budget)) for budget in range(len(self.problem.scope.budgets)))

    def _add(self, command: str, *names: str) -> None:
        self._command_of |= dict.fromkeys(names, len(self.commands))
        self.commands.append(command)

    def _declare_finite(self, sort: str, members: list[str], type_: ir.Type) -> None:
        width = self.width(type_)
        constants = (f"(define-fun {name} () {sort} {bits(code, width)})" for code, name in enumerate(members))
        self._add("\n".join((f"(define-sort {sort} () (_ BitVec {width}))", *constants)), sort, *members)

    def _declare_sort(self, sort: str) -> None:
        none = self.constant(0, ir.RefType(sort))
        if self.sizes is None:
            self._add(f"(declare-sort {sort} 0)\n(declare-const {none} {sort})", sort, none)
        else:
            self._declare_finite(sort, [none, *self.slots(sort)], ir.RefType(sort))

    def _declare_field(self, key: Key) -> str:
        sort, field = key
        if sort == SPENT:
            self._add(f"(declare-const spent!{field} (_ BitVec 8))", f"spent!{field}")
            return f"spent!{field}"
        name, type_ = f"{sort}!exists" if field == USED else f"{sort}.{field}", self.type_of(key)
        if self.sizes is None:
            self._add(f"(declare-fun {name} ({sort}) {self.sort(type_)})", name)
            return name
        cells = [f"{name}!{slot}" for slot in range(1, self.sizes[sort] + 1)]
        for cell in cells:
            self._add(f"(declare-const {cell} {self.sort(type_)})", cell)
        # A field is never read through None, so any cell will do for it.
        value = cells[-1] if cells and field != USED else self.constant(0, type_)
        for slot, cell in zip(self.slots(sort), cells, strict=True):
            value = smt.ite(smt.equal("x", slot), cell, value)
        self._add(f"(define-fun {name} ((x {sort})) {self.sort(type_)} {value})", name)
        return name

    def _typing(self) -> Iterator[Term]:
        """What the language itself guarantees: no entity is ever removed, and a field has a value of its type."""
        for sort in self.model.sorts.values():
            yield smt.not_(self.exists(sort.name, self.constant(0, ir.RefType(sort.name)), self.before))
            for field in sort.fields.values():
                function = self.before[sort.name, field.name]
                yield self.every(sort.name, self.before, self._typed_field(function, field.type))
            if self.sizes is not None:  # A new entity takes the lowest free slot.
                used = [self.exists(sort.name, slot, self.before) for slot in self.slots(sort.name)]
                yield from map(smt.implies, used[1:], used)
        for index, budget in enumerate(self.problem.scope.budgets):
            yield f"(bvule {self.before[SPENT, str(index)]} {bits(budget.count, 8)})"

    def _typed_field(self, function: str, type_: ir.Type) -> Callable[[Term], Term]:
        return lambda entity: self.typed(f"({function} {entity})", type_, self.before)

    def _emptiness(self) -> Iterator[Term]:
        yield from (self.every(sort, self.before, lambda _: smt.FALSE) for sort in self.model.sorts)
        yield from (smt.equal(term, bits(0, 8)) for (sort, _), term in self.before.items() if sort == SPENT)

    def type_of(self, key: Key) -> ir.Type:
        return ir.BOOL if key[1] == USED else self.model.sorts[key[0]].fields[key[1]].type

    def count(self, type_: ir.Type) -> int:
        """How many values a type has, where sizes are fixed."""
        if isinstance(type_, ir.RefType):
            assert self.sizes is not None
            return self.sizes[type_.sort] + 1
        return len(type_.members) if isinstance(type_, ir.EnumType) else 2

    def width(self, type_: ir.Type) -> int:
        return max(1, (self.count(type_) - 1).bit_length())

    def sort(self, type_: ir.Type) -> str:
        if not isinstance(type_, ir.EnumType):
            return type_.sort if isinstance(type_, ir.RefType) else "Bool"
        if type_ not in self._enums:
            name = self._enums[type_] = self.fresh(f"{type_.python.__name__}!enum")
            members = [f"{name}.{member}" for member in type_.names]
            if self.sizes is None:
                self._add(f"(declare-datatype {name} ({' '.join(f'({m})' for m in members)}))", name, *members)
            else:
                self._declare_finite(name, members, type_)
        return self._enums[type_]

    def constant(self, code: int, type_: ir.Type) -> Term:
        if isinstance(type_, ir.RefType):
            return f"{type_.sort}!{code or 'none'}"
        if isinstance(type_, ir.EnumType):
            return f"{self.sort(type_)}.{type_.names[code]}"
        return smt.TRUE if code else smt.FALSE

    def slots(self, sort: str) -> list[Term]:
        return [self.constant(slot, ir.RefType(sort)) for slot in range(1, self.count(ir.RefType(sort)))]

    def fresh(self, hint: str) -> str:
        return hint if "!" in hint and hint not in self._command_of else f"{hint}@{next(self._serial)}"

    def declare(self, hint: str, type_: ir.Type) -> Term:
        """A new constant. Assume `typed` of it."""
        name = self.fresh(hint)
        self._add(f"(declare-const {name} {self.sort(type_)})", name)
        return name

    def define(self, hint: str, type_: ir.Type | None, body: Term, over: tuple[str, str] | None = None) -> str:
        """Name a term, or a function of one (variable, sort). A type of None is a budget's counter."""
        if over is None and "(" not in body:
            return body
        signature = f"({f'({over[0]} {over[1]})' if over else ''}) {self.sort(type_) if type_ else '(_ BitVec 8)'}"
        if (signature, body) not in self._defined:
            name = self._defined[signature, body] = self.fresh(hint)
            self._add(f"(define-fun {name} {signature} {body})", name)
        return self._defined[signature, body]

    def exists(self, sort: str, entity: Term, state: Symbolic) -> Term:
        return f"({state[sort, USED]} {entity})"

    def typed(self, term: Term, type_: ir.Type, state: Symbolic) -> Term:
        """That a term is a value of its type: an entity that exists, for one."""
        if isinstance(type_, ir.RefType):
            none = smt.equal(term, self.constant(0, type_)) if type_.optional else smt.FALSE
            return smt.or_(none, self.exists(type_.sort, term, state))
        if isinstance(type_, ir.EnumType) and self.sizes is not None:
            return f"(bvule {term} {self.constant(len(type_.members) - 1, type_)})"
        return smt.TRUE

    def some(self, sort: str, state: Symbolic, body: Callable[[Term], Term]) -> Term:
        if self.sizes is not None:
            return smt.or_(*(smt.and_(self.exists(sort, slot, state), body(slot)) for slot in self.slots(sort)))
        name = self.fresh(sort.lower())
        inner = smt.and_(self.exists(sort, name, state), body(name))
        # Left to choose its own patterns, z3 follows references round and round, and takes thirty times as long.
        pattern = self.exists(sort, name, self.before)
        return inner if inner == smt.FALSE else f"(exists (({name} {sort})) (! {inner} :pattern ({pattern})))"

    def every(self, sort: str, state: Symbolic, body: Callable[[Term], Term]) -> Term:
        return smt.not_(self.some(sort, state, lambda entity: smt.not_(body(entity))))

    def term(self, node: ir.Expr, state: Symbolic, bindings: Bindings) -> Term:
        """An expression's value in a state."""
        match node:
            case ir.Const():
                return self.constant(node.value, node.type)
            case ir.Var():
                return bindings[node.name]
            case ir.Setting():
                if counted := budget_of(node):
                    return f"(bvult {state[SPENT, str(counted[0])]} {bits(counted[1], 8)})"
                return self.constant(self.problem.settings[node.name], node.type)
            case ir.Room():
                slots = self.slots(node.sort) if self.scope else None
                full = smt.FALSE if slots is None else smt.and_(*(self.exists(node.sort, s, state) for s in slots))
                return smt.not_(full)
            case ir.Exists():
                name, body = node.variable.name, node.body
                return self.some(node.sort, state, lambda entity: self.term(body, state, {**bindings, name: entity}))
        parts = [self.term(operand, state, bindings) for operand in ir.operands(node)]
        match node:
            case ir.Read():
                return f"({state[node.sort, node.field]} {parts[0]})"
            case ir.Not():
                return smt.not_(*parts)
            case ir.And():
                return smt.and_(*parts)
            case ir.Or():
                return smt.or_(*parts)
            case ir.Same():
                return smt.equal(*parts)
            case ir.Choose():
                return smt.ite(*parts)
            case ir.Among():
                return self.among(parts[0], node.values, node.operand.type)

    def among(self, operand: Term, values: tuple[int, ...], type_: ir.Type) -> Term:
        others = tuple(code for code in range(self.count(type_)) if code not in values)
        listed = min(values, others, key=len)
        name = "v" if len(listed) > 1 else operand
        test = smt.or_(*(smt.equal(name, self.constant(code, type_)) for code in listed))
        test = f"(let ((v {operand})) {test})" if len(listed) > 1 else test
        return test if listed is values else smt.not_(test)

    def always(self, predicate: ir.Predicate, state: Symbolic) -> Term:
        """That a predicate is true of all entities in a state."""
        body = predicate.body
        for parameter in reversed(predicate.parameters):
            assert isinstance(parameter.type, ir.RefType)
            body = ir.Not(ir.Exists(parameter, parameter.type.sort, ir.Not(body)))
        return self.term(body, state, {})

    def cells(self, state: Symbolic) -> Iterator[tuple[Term, ir.Type | None]]:
        """With sizes: a term for each byte of a stored state, in order. A slot that is not in use is all zeros."""
        for key, name in state.items():
            if key[0] == SPENT:
                yield name, None
                continue
            type_ = self.type_of(key)
            for slot in self.slots(key[0]):
                yield smt.ite(self.exists(key[0], slot, state), f"({name} {slot})", self.constant(0, type_)), type_

    def is_state(self, symbolic: Symbolic, state: State) -> Term:
        """With sizes: that a symbolic state is this one."""
        pairs = zip(self.cells(symbolic), state, strict=True)
        return smt.and_(*(smt.equal(cell, self.constant(n, t) if t else bits(n, 8)) for (cell, t), n in pairs))

    def script(self, title: str, assumed: Mapping[str, Term], failures: Mapping[str, Term]) -> str:
        """An obligation that stands alone: it is unsat if no failure can happen. The keys become comments."""
        assumed = {"the state is well formed": self.well_formed, **assumed}
        needed, pending = set[int](), [*assumed.values(), *failures.values()]
        while pending:
            found = {self._command_of[s] for s in _SYMBOL.findall(pending.pop()) if s in self._command_of} - needed
            needed |= found
            pending += (self.commands[index] for index in found)
        lines = [
            f"; {title}. The answer unsat means that the obligation is met.",
            f"(set-logic {'UFDT' if self.sizes is None else 'QF_BV'})",
            *(self.commands[index] for index in sorted(needed)),
            *(f"; {' '.join(why.split())}\n(assert {term})" for why, term in assumed.items()),
            "; One of these claims fails:\n(assert (or false false",
            *(f"  ; {' '.join(claim.split())}\n  {term}" for claim, term in failures.items()),
            "))\n(check-sat)\n",
        ]
        return "\n".join(lines)
