"""Sets of nodes, as sorted arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from quiesce.checker.compiled.jit import Array

BLOCK = 1 << 16


def distinct(ordered: Array) -> Array:
    keep = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=keep[1:])
    return ordered[keep]


class NodeSet:
    def __init__(self, members: Array) -> None:
        self._members = members

    @classmethod
    def of(cls, numbers: Array) -> NodeSet:
        """From numbers in any order, with repeats."""
        return NodeSet(distinct(np.sort(numbers.astype(np.uint32, copy=False))))

    @property
    def members(self) -> Array:
        return self._members

    def among(self, nodes: Array) -> Array:
        """Those of some sorted nodes that are members."""
        few, many = (nodes, self._members) if len(nodes) < len(self._members) else (self._members, nodes)
        if not len(few) or few.item(0) > many.item(-1) or many.item(0) > few.item(-1):
            return few[:0]
        found: Array = few[many.take(many.searchsorted(few), mode="clip") == few]
        return found

    def __and__(self, other: NodeSet, /) -> NodeSet:
        return NodeSet(other.among(self.members))

    def __or__(self, other: NodeSet, /) -> NodeSet:
        return NodeSet.of(np.concatenate((self.members, other.members)))

    def __contains__(self, node: object, /) -> bool:
        if not isinstance(node, int) or node < 0:
            return False
        position = int(self.members.searchsorted(np.uint32(node)))
        return position < len(self.members) and self.members.item(position) == node

    def __iter__(self) -> Iterator[int]:
        members: list[int] = self.members.tolist()
        return iter(members)

    def __len__(self) -> int:
        return len(self.members)


class Matching(NodeSet):
    """The nodes that pass a test. Most questions about them need only a few nodes tested."""

    def __init__(self, states: int, among: Callable[[Array], Array]) -> None:
        self._states, self._among = states, among

    def _blocks(self) -> Iterator[Array]:
        for first in range(0, self._states, BLOCK):
            yield self._among(np.arange(first, min(first + BLOCK, self._states), dtype=np.uint32))

    @cached_property
    def members(self) -> Array:
        return np.concatenate(list(self._blocks()))

    def among(self, nodes: Array) -> Array:
        return self._among(nodes)

    def __bool__(self) -> bool:
        return any(len(block) for block in self._blocks())
