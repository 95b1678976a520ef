"""Drops the claims that nobody asked about, and the fields that can then influence nothing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from quiesce.checker import ir
from quiesce.checker.analysis.blocks import without_unused_locals
from quiesce.checker.analysis.narrowing import Field, Narrowed


def sliced(
    narrowed: Narrowed, properties: Collection[str], observed: Sequence[ir.Expr], emissions: bool
) -> tuple[Narrowed, set[Field]]:
    """The problem with every other field a constant, and the fields that are left.

    Every guard stays, so the same steps can happen, with the same faults, in the same order.
    """
    kept = ir.fields_read(*observed)
    slicer, steps = _Slicer(narrowed, properties, kept, emissions), dict[int, ir.Step]()
    stores = {
        index: {field for node in ir.statements(step.body) for field in _written(node)}
        for index, step in narrowed.steps.items()
    }
    stale = list(narrowed.steps)
    while stale:
        for index in stale:
            step = narrowed.steps[index]
            steps[index] = replace(step, body=without_unused_locals(slicer.block(step.body), set()))
        fresh = ir.fields_read(*(node for index in stale for node in ir.statements(steps[index].body))) - kept
        kept |= fresh
        stale = [index for index in steps if stores[index] & fresh]
    values = {field: values if field in kept else values[:1] for field, values in narrowed.values.items()}
    return replace(narrowed, steps=steps, values=values), kept


def _written(node: ir.Statement) -> list[Field]:
    if isinstance(node, ir.New):
        return [(node.sort, name) for name, _ in node.fields]
    return [(node.sort, node.field)] if isinstance(node, ir.Store) else []


class _Slicer:
    def __init__(self, narrowed: Narrowed, properties: Collection[str], kept: set[Field], emissions: bool) -> None:
        self._values, self._properties, self._kept, self._emissions = narrowed.values, properties, kept, emissions

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(self._inside(node) for node in block if self._matters(node))

    def _matters(self, node: ir.Statement) -> bool:
        match node:
            case ir.Store():
                return (node.sort, node.field) in self._kept
            case ir.Check():
                return node.property in self._properties
            case ir.Emit():
                return self._emissions
        return True

    def _inside(self, node: ir.Statement) -> ir.Statement:
        match node:
            case ir.If():
                return ir.If(node.condition, self.block(node.then), self.block(node.otherwise))
            case ir.ForEach():
                return ir.ForEach(node.variable, node.sort, self.block(node.body))
            case ir.New():
                return replace(node, fields=tuple((n, self._initial((node.sort, n), v)) for n, v in node.fields))
        return node

    def _initial(self, field: Field, value: ir.Expr) -> ir.Expr:
        return value if field in self._kept else ir.Const(self._values[field][0], value.type)
