"""Derives, from a step's body, when it is due: it can be taken without a fault, and would change something.

The answer may be inexact, where a guard reads what the step has just created. So z3 checks each one that a rank uses.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from quiesce.checker import folding, ir
from quiesce.checker.folding import and_, not_, or_
from quiesce.checker.problem import values_of
from quiesce.checker.prove.encoding import Key

Arguments = tuple[ir.Expr, ...]
LARGEST = 4000
"""Locals are inlined, which can blow an expression up. A step with more nodes than this is never waited for."""


def choices(step: ir.Step, subjects: Sequence[ir.Expr]) -> Iterator[Arguments]:
    """The subjects for the step's entities, with each choice of its other parameters."""
    given = iter(subjects)
    return product(
        *(
            [next(given)]
            if isinstance(p.type, ir.RefType)
            else [ir.Const(code, p.type) for code in range(len(values_of(p.type)))]
            for p in step.parameters
        )
    )


def when_due(step: ir.Step, arguments: Arguments) -> ir.Expr:
    run = _Run({p.name: value for p, value in zip(step.parameters, arguments, strict=True)})
    due = and_(*run.block(step.body, ir.TRUE))
    return due if _size(due, {}) <= LARGEST else ir.FALSE


def _size(node: ir.Expr, known: dict[int, int]) -> int:
    if id(node) not in known:
        known[id(node)] = 1 + sum(_size(operand, known) for operand in ir.operands(node))
    return known[id(node)]


def _choose(test: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Expr:
    alike = then is otherwise or (isinstance(then, ir.Const) and then == otherwise)
    return then if alike else folding.choose(test, then, otherwise, then.type)


class _Run:
    """Every value is an expression about the state before the step."""

    def __init__(self, names: dict[str, ir.Expr]) -> None:
        self.names = names
        self.stores: dict[Key, list[tuple[ir.Expr, ir.Expr, ir.Expr]]] = {}
        """For a field: when it is stored, in which entity, and what."""
        self.required: dict[ir.Expr, frozenset[int]] = {}
        """The values to which the guards so far confine a field."""

    def block(self, block: ir.Block, path: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        """That nothing in it stops the step, and that it changes something."""
        passes: ir.Expr = ir.TRUE
        changes: ir.Expr = ir.FALSE
        for node in block:
            match node:
                case ir.Assign():
                    self.names[node.variable.name] = self.value(node.value, self.names)
                case ir.Require():
                    passes = and_(passes, condition := self.value(node.condition, self.names))
                    if path is ir.TRUE:
                        self.require(condition)
                case ir.Spend():
                    passes = ir.FALSE
                case ir.New():
                    self.names[node.variable.name], changes = ir.Const(0, node.variable.type), ir.TRUE
                case ir.Store():
                    changes = or_(changes, self.store(node, path))
                case ir.If():
                    inside = self.branch(node, path)
                    passes, changes = and_(passes, inside[0]), or_(changes, inside[1])
                case ir.ForEach():
                    changes = or_(changes, self.for_each(node))
            if passes == ir.FALSE:
                break
        return passes, changes

    def require(self, condition: ir.Expr) -> None:
        match condition:
            case ir.And():
                for operand in condition.operands:
                    self.require(operand)
            case ir.Same(ir.Read() as field, ir.Const(code)):
                self.required[field] = frozenset([code])
            case ir.Among(ir.Read() as field, codes):
                self.required[field] = self.required.get(field, frozenset(codes)).intersection(codes)
            case ir.Read() | ir.Not(ir.Read()):
                positive = isinstance(condition, ir.Read)
                self.required[condition if positive else not_(condition)] = frozenset([int(positive)])

    def store(self, node: ir.Store, path: ir.Expr) -> ir.Expr:
        entity, value = self.value(node.entity, self.names), self.value(node.value, self.names)
        if isinstance(entity, ir.Const):  # It is new.
            return ir.FALSE
        self.stores.setdefault((node.sort, node.field), []).append((path, entity, value))
        return not_(self.same(value, ir.Read(entity, node.sort, node.field, value.type)))

    def branch(self, node: ir.If, path: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        test, before = self.value(node.condition, self.names), self.names
        if isinstance(test, ir.Const):
            return self.block(node.then if test.value else node.otherwise, path)
        self.names = taken = dict(before)
        then = self.block(node.then, and_(path, test))
        self.names = before
        otherwise = self.block(node.otherwise, and_(path, not_(test)))
        self.names = before = self.names | {name: v for name, v in taken.items() if name not in self.names}
        for name, value in taken.items():
            before[name] = _choose(test, value, before[name])
        return _choose(test, then[0], otherwise[0]), _choose(test, then[1], otherwise[1])

    def for_each(self, node: ir.ForEach) -> ir.Expr:
        inner = _Run({**self.names, node.variable.name: node.variable})
        return folding.exists(node.variable, node.sort, inner.block(node.body, ir.TRUE)[1])

    def value(self, node: ir.Expr, names: Mapping[str, ir.Expr]) -> ir.Expr:
        match node:
            case ir.Var():
                return names[node.name]
            case ir.Exists():
                body = self.value(node.body, {**names, node.variable.name: node.variable})
                return folding.exists(node.variable, node.sort, body)
        parts = [self.value(operand, names) for operand in ir.operands(node)]
        match node:
            case ir.Read():
                return self.read(node, parts[0])
            case ir.Not() | ir.And() | ir.Or():
                return folding.rebuilt(node, parts)
            case ir.Choose():
                return _choose(*parts)
            case ir.Same():
                return self.same(*parts)
            case ir.Among():
                return self.among(parts[0], node.values)
        return node

    def read(self, node: ir.Read, entity: ir.Expr) -> ir.Expr:
        if isinstance(entity, ir.Const):
            return ir.Const(0, node.type)
        found: ir.Expr = ir.Read(entity, node.sort, node.field, node.type)
        for path, target, value in self.stores.get((node.sort, node.field), ()):
            found = _choose(and_(path, self.same(entity, target)), value, found)
        return found

    def same(self, left: ir.Expr, right: ir.Expr) -> ir.Expr:
        left, right = (right, left) if isinstance(left, ir.Const) else (left, right)
        if isinstance(right, ir.Const) and isinstance(left.type, ir.EnumType):
            return self.among(left, (right.value,))
        if isinstance(right, ir.Const) and left.type == ir.BOOL:
            if isinstance(left, ir.Read) and len(known := self.required.get(left, ())) == 1:
                return folding.truth(right.value in known)
            return left if right.value else not_(left)
        if isinstance(left, ir.Choose):
            return _choose(left.condition, self.same(left.then, right), self.same(left.otherwise, right))
        return ir.TRUE if left == right else folding.same(left, right)

    def among(self, operand: ir.Expr, codes: tuple[int, ...]) -> ir.Expr:
        """Pushed into the branches of a choice, where most of it folds away."""
        if isinstance(operand, ir.Choose):
            return _choose(operand.condition, self.among(operand.then, codes), self.among(operand.otherwise, codes))
        known = self.required.get(operand) if isinstance(operand, ir.Read) else None
        if known is not None and (known.isdisjoint(codes) or known.issubset(codes)):
            return folding.truth(known.issubset(codes))
        return folding.among(operand, codes)
