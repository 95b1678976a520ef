"""A problem, compiled."""

from collections.abc import Sequence

import numpy as np

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import narrow
from quiesce.checker.compiled.assembly import ALL, Function
from quiesce.checker.compiled.expressions import Registers
from quiesce.checker.compiled.jit import Array, Library
from quiesce.checker.compiled.labels import Classes
from quiesce.checker.compiled.packing import Packing
from quiesce.checker.compiled.resetting import resetting
from quiesce.checker.compiled.steps import expansion
from quiesce.checker.compiled.symmetry import SteadySymmetry, Symmetry
from quiesce.checker.compiled.watching import Watch
from quiesce.checker.explore.space import Request
from quiesce.checker.language import Fair
from quiesce.checker.problem import Layout, Problem, State


class Program:
    def __init__(self, problem: Problem, request: Request) -> None:
        reduction = request.reduction
        self.narrowed = reduction.narrowed if reduction else narrow(problem)
        self.resets = reduction.resets if reduction else ()
        self.packing, self.classes = Packing(self.narrowed), Classes(self.narrowed)
        ordered = reduction.ordered if reduction else ()
        self.compared = self.packing.without(ordered)
        """The bits in which a state must equal one that dominates it."""
        places = (self.packing.spent[budget] for budget in ordered)
        self.ordered = np.array([(*place.locate(1), (1 << place.width) - 1) for place in places], np.uint64)
        """The word, shift and mask of each budget that makes up the rest."""
        self.symmetry: Symmetry | None = None
        if request.symmetry and not request.graph:
            self.symmetry = Symmetry(self.packing)
        elif request.symmetry and reduction and reduction.steady:
            self.symmetry = SteadySymmetry(self.packing, reduction.steady)
        self.watch = Watch(self.packing, self.classes, request.watched) if request.watched else None
        looping = {
            index
            for index, step in self.narrowed.steps.items()
            if request.graph and (problem.fairness(step) is not Fair.NO or step.name in request.marks)
        }
        text = expansion(self.packing, self.classes, looping)
        text += resetting(self.packing, self.resets) if self.resets else ""
        text += self.watch.text() if self.watch else ""
        self._text = text + _unpacking(self.packing) + (self.symmetry.text() if self.symmetry else "")
        self.library = Library(self._text, tuned=False)

    def tune(self) -> None:
        """Compile again, five times more slowly, to code that is quicker. The old code may still be running."""
        self.library = Library(self._text)

    def unpack(self, words: Array) -> State:
        state = np.zeros(len(self.narrowed.problem.layout.initial), np.uint8)
        self.library.call("unpack", words, state)
        return state.tobytes()


def _unpacking(packing: Packing) -> str:
    """`unpack` writes a packed state into bytes that start as zeros."""
    layout, code = packing.narrowed.problem.layout, Function("unpack", "ptr %row, ptr %bytes")
    state = Registers.of_row(code, packing, "%row", 0)
    for budget, place in packing.spent.items():
        code.store("%bytes", layout.spent + budget, state.read(place), 8)
    for sort in packing.counts:
        with code.loop(1, state.count(sort)) as (slot, _):
            values = {field: state.read(place, slot) for field, place in packing.fields.items() if field[0] == sort}
            for field, value in {**values, (sort, Layout.USED): 1}.items():
                code.store("%bytes", code.op("add", slot, layout.base[field] & ALL), value, 8)
    return code.text()


class Reader:
    """Evaluates closed expressions on stored states."""

    def __init__(self, packing: Packing, expressions: Sequence[ir.Expr], tuned: bool) -> None:
        self.count = len(expressions)
        code = Function("read", "ptr %rows, ptr %nodes, i64 %count, ptr %values")
        with code.loop(0, code.op("sub", "%count", 1)) as (position, _):
            start = code.op("mul", code.load("%nodes", position, 32), packing.words)
            state = Registers.of_row(code, packing, "%rows", start)
            values = code.address("%values", code.op("mul", position, self.count), 8)
            for index, expression in enumerate(expressions):
                code.store(values, index, state.value(packing.narrowed.expression(expression)), 8)
        self._library = Library(code.text(), tuned=tuned)

    def read(self, rows: Array, nodes: Array) -> Array:
        """A row of values for each node."""
        values = np.empty((len(nodes), self.count), np.uint8)
        self._library.call("read", rows, np.ascontiguousarray(nodes, np.uint32), len(nodes), values)
        return values
