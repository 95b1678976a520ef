"""A problem, compiled."""

from collections.abc import Sequence

import numpy as np

from quiesce.checker import ir
from quiesce.checker.compiled.assembly import Function
from quiesce.checker.compiled.expressions import Registers
from quiesce.checker.compiled.jit import Array, Library
from quiesce.checker.compiled.labels import Classes
from quiesce.checker.compiled.narrowing import narrow
from quiesce.checker.compiled.packing import Packing
from quiesce.checker.compiled.steps import expansion
from quiesce.checker.compiled.symmetry import Symmetry
from quiesce.checker.explore.space import Request
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem


class Program:
    def __init__(self, problem: Problem, request: Request) -> None:
        self.narrowed = narrow(problem)
        self.packing, self.classes = Packing(self.narrowed), Classes(self.narrowed)
        self.symmetry = Symmetry(self.packing) if request.symmetry and not request.graph else None
        looping = {
            index
            for index, step in self.narrowed.steps.items()
            if request.graph and (problem.fairness(step) is not Fair.NO or step.name in request.marks)
        }
        text = expansion(self.packing, self.classes, looping)
        self.library = Library(text + (self.symmetry.text() if self.symmetry else ""))


class Reader:
    """Evaluates closed expressions on stored states."""

    def __init__(self, packing: Packing, expressions: Sequence[ir.Expr]) -> None:
        self.count = len(expressions)
        code = Function("read", "ptr %rows, ptr %nodes, i64 %count, ptr %values")
        with code.loop(0, code.op("sub", "%count", 1)) as (position, _):
            start = code.op("mul", code.load("%nodes", position, 32), packing.words)
            state = Registers.of_row(code, packing, "%rows", start)
            values = code.address("%values", code.op("mul", position, self.count), 8)
            for index, expression in enumerate(expressions):
                code.store(values, index, state.value(packing.narrowed.expression(expression)), 8)
        self._library = Library(code.text())

    def read(self, rows: Array, nodes: Array) -> Array:
        """A row of values for each node."""
        values = np.empty((len(nodes), self.count), np.uint8)
        self._library.call("read", rows, np.ascontiguousarray(nodes, np.uint32), len(nodes), values)
        return values
