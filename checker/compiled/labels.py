"""What an edge remembers of its transition: the step, the fairness class and the faults."""

from bisect import bisect_right
from math import prod

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Narrowed
from quiesce.checker.errors import QuiesceError
from quiesce.checker.language import Fair

SOURCE_BITS, CLASS_BITS, FAULT_BITS = 12, 16, 28
"""A successor's note holds, from the lowest bit: its source within the batch, its class, and its faults."""
PROPERTY_SHIFT = SOURCE_BITS + CLASS_BITS + FAULT_BITS
"""In the note of a breach, where the position of the property lies."""
NO_SLOT = 1 << 62
"""In a note, marks a transition that ran out of slots."""
MAX_LABELS = 1 << CLASS_BITS
MAX_PROPERTIES = 64
"""Each is one bit of a word."""


def too_large(what: str) -> QuiesceError:
    return QuiesceError(f"this scope has too many {what} for the compiled engine; try --engine reference")


class Classes:
    """Numbers the fairness classes. A step that is not fair has one class, whatever its arguments."""

    def __init__(self, narrowed: Narrowed) -> None:
        self.narrowed = narrowed
        self.first: dict[int, int] = {}
        self.faults: dict[int, list[str]] = {}
        """Each fault that a transition spends is one digit: its position here, counted from 1."""
        self.count = 0
        for index, step in narrowed.steps.items():
            self.first[index] = self.count
            self.count += prod(len(narrowed.choices(parameter)) for parameter in self.parameters(step))
            spends = [node.fault for node in ir.statements(step.body) if isinstance(node, ir.Spend)]
            self.faults[index] = sorted(set(spends))
            if (len(self.faults[index]) + 1) ** min(
                _most_spent(step.body), sum(narrowed.budgets.values())
            ) >> FAULT_BITS:
                raise too_large(f"faults in {step.name}")
        if self.count > MAX_LABELS // 2:
            raise too_large("entities")
        self._steps, self._firsts = list(self.first), list(self.first.values())

    def parameters(self, step: ir.Step) -> list[ir.Var]:
        """Those that tell a step's classes apart."""
        fair = self.narrowed.problem.fairness(step) is not Fair.NO
        return [parameter for parameter in step.parameters if fair and isinstance(parameter.type, ir.RefType)]

    def decode(self, label: int) -> tuple[int, list[str]]:
        """The step and the faults, from a note without its source."""
        digits, number = divmod(label, MAX_LABELS)
        step, faults = self._steps[bisect_right(self._firsts, number) - 1], []
        while digits:
            digits, digit = divmod(digits, len(self.faults[step]) + 1)
            faults.append(self.faults[step][digit - 1])
        return step, faults


def _most_spent(block: ir.Block) -> int:
    return sum(
        max(_most_spent(node.then), _most_spent(node.otherwise))
        if isinstance(node, ir.If)
        else isinstance(node, ir.Spend)
        for node in block
    )
