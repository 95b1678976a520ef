"""Checks on what lifted code writes, where running it and reasoning about it could otherwise disagree."""

import ast
from collections.abc import Mapping

from quiesce.checker import ir
from quiesce.checker.lifting.declarations import Source


def still_present(present: frozenset[ir.Expr], block: ir.Block) -> frozenset[ir.Expr]:
    """The references that are still known not to be None after a block."""
    written: set[object] = set()
    for node in ir.statements(block):
        if isinstance(node, ir.Store):
            written.add((node.sort, node.field))
        elif isinstance(node, ir.Assign):
            written.add(node.variable)

    def changed(part: ir.Expr) -> bool:
        return (
            isinstance(part, ir.Exists) or ((part.sort, part.field) if isinstance(part, ir.Read) else part) in written
        )

    return frozenset(known for known in present if not any(map(changed, (known, *ir.expressions(known)))))


def refuse_dependent_iterations(loop: ir.ForEach, outer: set[ir.Expr], source: Source, where: ast.stmt) -> None:
    """A proof updates all entities at once, which is right only if their order cannot matter."""
    body = list(ir.statements(loop.body))
    written = {(node.sort, node.field) for node in body if isinstance(node, ir.Store)}
    for node in body:
        if not isinstance(node, ir.Assign | ir.Store | ir.If | ir.Check):
            raise source.error(where, "a loop may only test and assign: no guard, fault, emit, new or inner loop")
        if isinstance(node, ir.Assign) and node.variable in outer:
            raise source.error(where, "a loop may not assign a local from outside it; use any() or all()")
        if isinstance(node, ir.Store) and node.entity != loop.variable:
            raise source.error(where, f"a loop may write only to its own entity, not to {node.sort}.{node.field}")
        for read in ir.expressions(node):
            if isinstance(read, ir.Read) and (read.sort, read.field) in written and read.entity != loop.variable:
                raise source.error(where, f"this loop reads {read.sort}.{read.field}, which another iteration writes")


def refuse_real_effects(body: ir.Block, result: ir.Var | None, sorts: Mapping[str, ir.Sort], source: Source) -> None:
    """Bookkeeping reads ghosts, so nothing that a component can see may depend on it."""
    for node in ir.statements(body):
        real_store = isinstance(node, ir.Store) and not sorts[node.sort].fields[node.field].ghost
        if real_store or isinstance(node, ir.Require | ir.New | ir.Spend | ir.Emit):
            raise source.error(source.node, "bookkeeping may only write ghost state")
    if result is not None:
        raise source.error(source.node, "bookkeeping may not return a value")


def refuse_effects_of_guard(body: ir.Block, source: Source) -> None:
    if not all(isinstance(node, ir.Require | ir.If | ir.Assign) for node in ir.statements(body)):
        raise source.error(source.node, "a guard may only require; to change something, use @follows")
