"""Questions about blocks of statements, and rewrites that keep their meaning."""

from collections.abc import Iterable

from quiesce.checker import ir
from quiesce.checker.ir import Const, Expr


def contains(block: Iterable[ir.Statement], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in ir.statements(tuple(block)))


def chained(block: ir.Block) -> ir.Block:
    """A fault with a detail is lifted as one `if` for each value. Say that they exclude each other."""
    kept: list[ir.Statement] = []
    subject, tested = None, set[int]()
    for node in reversed(block):
        match node:
            case ir.If(ir.Same(left, Const(value)), (ir.Spend(),), ()):
                if left == subject and value not in tested:
                    node = ir.If(node.condition, node.then, (kept.pop(),))
                else:
                    subject, tested = left, set()
                tested.add(value)
            case _:
                subject = None
        kept.append(node)
    return tuple(reversed(kept))


def variables(node: Expr | ir.Statement) -> set[str]:
    """The names that a node reads, outside nested statements."""
    return {part.name for part in (node, *ir.expressions(node)) if isinstance(part, ir.Var)}


def without_unused_locals(block: ir.Block, needed: set[str]) -> ir.Block:
    """`needed` holds the locals read after the block, and then those read from its start."""
    kept: list[ir.Statement] = []
    for node in reversed(block):
        if isinstance(node, ir.Assign):
            if node.variable.name not in needed:
                continue
            needed.discard(node.variable.name)
        elif isinstance(node, ir.If):
            other = set(needed)
            then, otherwise = without_unused_locals(node.then, other), without_unused_locals(node.otherwise, needed)
            needed |= other
            if not then and not otherwise:
                continue
            node = ir.If(node.condition, then, otherwise)
        elif isinstance(node, ir.ForEach):
            inner: set[str] = set()
            node = ir.ForEach(node.variable, node.sort, without_unused_locals(node.body, inner))
            if not node.body:
                continue
            needed |= inner
        needed |= variables(node)
        kept.append(node)
    return tuple(reversed(kept))
