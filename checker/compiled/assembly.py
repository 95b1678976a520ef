"""Writes LLVM functions as text, which is many times quicker than building them from objects."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Operand = int | str
"""A constant, or the name of a register."""

ALL = (1 << 64) - 1
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": operator.lt,
    "ule": operator.le,
}


class Function:
    """One function that returns an i64. It folds constants and reuses values, so that LLVM has little left to do.

    Arithmetic is on 64-bit words or on bits, `lanes` at a time.
    """

    def __init__(self, name: str, parameters: str) -> None:
        self.lines = [f"define i64 @{name}({parameters}) nounwind {{", "entry:"]
        self.block, self.lanes, self._serial = "entry", 1, 0
        self.known: dict[str, str] = {}
        """The values computed on every path to this point."""

    def text(self, result: Operand = 0) -> str:
        return "\n".join((*self.lines, f"ret i64 {result}", "}\n"))

    def label(self) -> str:
        self._serial += 1
        return f"n{self._serial}"

    def do(self, instruction: str) -> str:
        register = f"%{self.label()}"
        self.lines.append(f"{register} = {instruction}")
        return register

    def pure(self, instruction: str) -> str:
        if instruction not in self.known:
            self.known[instruction] = self.do(instruction)
        return self.known[instruction]

    def type(self, bits: int) -> str:
        return f"i{bits}" if self.lanes == 1 else f"<{self.lanes} x i{bits}>"

    def spell(self, operand: Operand, bits: int = 64) -> Operand:
        return operand if self.lanes == 1 or isinstance(operand, str) else f"splat (i{bits} {operand})"

    def op(self, name: str, left: Operand, right: Operand, bits: int = 64) -> Operand:
        ones = (1 << bits) - 1
        if isinstance(left, int):
            if isinstance(right, int):
                return _FOLDS[name](left, right) & ones
            if name not in ("sub", "shl", "lshr"):
                left, right = right, left
        if right == 0:
            return 0 if name in ("mul", "and") else left
        if (name, right) in (("mul", 1), ("and", ones)):
            return left
        if (name, right) == ("or", ones):
            return ones
        if name == "mul" and isinstance(right, int) and right.bit_count() == 1:
            name, right = "shl", right.bit_length() - 1
        return self.pure(f"{name} {self.type(bits)} {self.spell(left, bits)}, {self.spell(right, bits)}")

    def compare(self, name: str, left: Operand, right: Operand) -> Operand:
        if isinstance(left, int) and isinstance(right, int):
            return int(_FOLDS[name](left, right))
        return self.pure(f"icmp {name} {self.type(64)} {self.spell(left)}, {self.spell(right)}")

    def select(self, condition: Operand, then: Operand, otherwise: Operand, bits: int = 64) -> Operand:
        if isinstance(condition, int) or then == otherwise:
            return then if condition else otherwise
        sides = ", ".join(f"{self.type(bits)} {self.spell(side, bits)}" for side in (then, otherwise))
        return self.pure(f"select {self.type(1)} {condition}, {sides}")

    def widen(self, bit: Operand) -> Operand:
        return bit if isinstance(bit, int) else self.pure(f"zext {self.type(1)} {bit} to {self.type(64)}")

    def spread(self, word: Operand) -> Operand:
        """One word in every lane."""
        if isinstance(word, int):
            return word
        first = self.pure(f"insertelement {self.type(64)} poison, i64 {word}, i64 0")
        return self.pure(
            f"shufflevector {self.type(64)} {first}, {self.type(64)} poison, {self.type(32)} splat (i32 0)"
        )

    def address(self, array: str, index: Operand, bits: int = 64) -> str:
        return self.pure(f"getelementptr i{bits}, ptr {array}, i64 {index}") if index else array

    def load(self, array: str, index: Operand, bits: int = 64) -> str:
        value = self.do(f"load {self.type(bits)}, ptr {self.address(array, index, bits)}, align {bits // 8}")
        return value if bits == 64 else self.do(f"zext i{bits} {value} to i64")

    def store(self, array: str, index: Operand, value: Operand, bits: int = 64) -> None:
        narrow = value if bits == 64 else self.do(f"trunc i64 {value} to i{bits}")
        self.lines.append(f"store i{bits} {narrow}, ptr {self.address(array, index, bits)}")

    def update(self, array: str, index: Operand, name: str, value: Operand) -> None:
        if value != 0:
            self.store(array, index, self.op(name, self.load(array, index), value))

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.lines.append(f"br label %{label}")

    def branch(self, condition: Operand, then: str, otherwise: str) -> None:
        self.lines.append(f"br i1 {condition}, label %{then}, label %{otherwise}")

    def guard(self, condition: Operand, otherwise: str) -> None:
        """Go on only if the condition is true."""
        if condition != 1:
            rest = self.label()
            self.branch(condition, rest, otherwise)
            self.start(rest)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that not every path runs."""
        outer, self.known = self.known, dict(self.known)
        yield
        self.known = outer

    @contextmanager
    def loop(
        self, first: Operand, last: Operand, stride: int = 1, carried: dict[str, Operand] | None = None
    ) -> Iterator[tuple[str, str]]:
        """Yields the counter, and the label that ends an iteration.

        The body may replace the `carried` words if it never jumps to that label. Afterwards they hold the results.
        """
        carried = {} if carried is None else carried
        before, head, again, done = self.block, self.label(), self.label(), self.label()
        self.jump(head)
        self.start(head)
        starts, at = [first, *carried.values()], len(self.lines)
        counter, *registers = (self.do("phi i64") for _ in starts)
        entering = dict(zip(carried, registers, strict=True))
        carried.update(entering)
        with self.scope():
            self.guard(self.do(f"icmp sle i64 {counter}, {last}"), done)
            yield counter, again
            self.jump(again)
            self.start(again)
            ends = [self.do(f"add i64 {counter}, {stride}"), *carried.values()]
            self.jump(head)
        for line, (start, end) in enumerate(zip(starts, ends, strict=True), at):
            self.lines[line] += f" [{start}, %{before}], [{end}, %{again}]"
        carried.update(entering)
        self.start(done)
