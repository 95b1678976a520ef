"""Compiles expressions over a packed state, without branches.

A read through None only shifts a register, so it gives a harmless value that the enclosing expression then ignores.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from quiesce.checker import ir
from quiesce.checker.compiled.assembly import ALL, Function, Operand
from quiesce.checker.compiled.labels import NO_SLOT, SOURCE_BITS
from quiesce.checker.compiled.packing import WORD, Packing, Place, Run


def key(variable: ir.Var) -> str:
    """A variable's name among the registers. A bool is one bit, and is marked so."""
    return f"?{variable.name}" if variable.type == ir.BOOL else variable.name


def word(index: int) -> str:
    return f"#{index}"


class Registers:
    """The words of a state and the values of variables, at one point of a function."""

    def __init__(self, code: Function, packing: Packing, values: dict[str, Operand]) -> None:
        self.code, self.packing, self.values = code, packing, values

    @classmethod
    def of_row(cls, code: Function, packing: Packing, rows: str, start: Operand) -> Registers:
        row = code.address(rows, start)
        return cls(code, packing, {word(index): code.load(row, index) for index in range(packing.words)})

    @property
    def words(self) -> list[Operand]:
        return [self.values[word(index)] for index in range(self.packing.words)]

    def copy(self) -> Registers:
        return Registers(self.code, self.packing, dict(self.values))

    @contextmanager
    def _side(self, label: str, joined: str, ends: list[tuple[dict[str, Operand], str]]) -> Iterator[Registers]:
        with self.code.scope():
            self.code.start(label)
            yield (side := self.copy())
            self.code.jump(joined)
            ends.append((side.values, self.code.block))

    @contextmanager
    def when(
        self, condition: Operand, otherwise: Callable[[Registers], None] = lambda state: None
    ) -> Iterator[Registers]:
        """Branch. Afterwards these registers hold what the side that ran left in its copy."""
        code = self.code
        labels, joined = (code.label(), code.label()), code.label()
        ends: list[tuple[dict[str, Operand], str]] = []
        code.branch(condition, *labels)
        with self._side(labels[0], joined, ends) as side:
            yield side
        with self._side(labels[1], joined, ends) as side:
            otherwise(side)
        code.start(joined)
        (yes, yes_end), (no, no_end) = ends
        for name in yes | no:
            self.values[name] = yes.get(name, 0)
            if yes.get(name, 0) != no.get(name, 0):
                incoming = f"[{yes.get(name, 0)}, %{yes_end}], [{no.get(name, 0)}, %{no_end}]"
                self.values[name] = code.do(f"phi i{1 if name[0] == '?' else 64} {incoming}")

    def _shift(self, place: Place, run: Run, slot: Operand) -> Operand:
        code = self.code
        if len(run.slots) == 1:
            return run.shift
        shift = code.op("add", code.op("mul", slot, place.width), (run.shift - run.slots.start * place.width) & ALL)
        return code.op("and", shift, WORD - 1)

    def _within(self, place: Place, run: Run, slot: Operand) -> Operand:
        if len(place.runs) == 1:
            return 1
        return self.code.compare("ult", self.code.op("sub", slot, run.slots.start), len(run.slots))

    def stored(self, place: Place, slot: Operand = 1) -> Operand:
        """A field's code."""
        code = self.code
        found: Operand = 0
        for run in place.runs:
            shifted = code.op("lshr", self.values[word(run.word)], self._shift(place, run, slot))
            found = code.select(self._within(place, run, slot), shifted, found)
        return code.op("and", found, (1 << place.width) - 1)

    def _look_up(self, table: dict[int, int], index: Operand) -> Operand:
        code, width = self.code, max(table.values()).bit_length()
        packed = sum(value << position * width for position, value in table.items())
        shift = code.op("and", code.op("mul", index, width), WORD - 1)
        return code.op("and", code.op("lshr", packed, shift), (1 << width) - 1)

    def read(self, place: Place, slot: Operand = 1) -> Operand:
        if place.consecutive:
            return self.code.op("add", self.stored(place, slot), place.values[0])
        return self._look_up(dict(enumerate(place.values)), self.stored(place, slot))

    def write(self, place: Place, slot: Operand, value: Operand, *, blank: bool = False) -> None:
        """`blank` promises that the slot holds code 0."""
        code, ones = self.code, (1 << place.width) - 1
        if place.consecutive:
            value = code.op("sub", value, place.values[0])
        else:
            value = self._look_up({value: index for index, value in enumerate(place.values)}, value)
        for run in place.runs if value != 0 or not blank else ():
            before, shift = self.values[word(run.word)], self._shift(place, run, slot)
            kept = ALL if blank or value == ones else code.op("xor", code.op("shl", ones, shift), ALL)
            after = code.op("or", code.op("and", before, kept), code.op("shl", value, shift) if value != 0 else 0)
            self.values[word(run.word)] = code.select(self._within(place, run, slot), after, before)

    def increase(self, place: Place, bit: Operand) -> None:
        run = place.runs[0]
        step = self.code.select(bit, 1 << run.shift, 0)
        self.values[word(run.word)] = self.code.op("add", self.values[word(run.word)], step)

    def count(self, sort: str) -> Operand:
        return self.stored(self.packing.counts[sort])

    def exists(self, sort: str, slot: Operand) -> Operand:
        return self.code.compare("ule", slot, self.count(sort))

    def can_pay(self, budget: int) -> Operand:
        return self.code.compare("ult", self.stored(self.packing.spent[budget]), self.packing.narrowed.budgets[budget])

    def assign(self, node: ir.Assign) -> None:
        is_bool = node.variable.type == ir.BOOL
        self.values[key(node.variable)] = self.test(node.value) if is_bool else self.value(node.value)

    def value(self, node: ir.Expr) -> Operand:
        """An expression as a word."""
        match node:
            case ir.Const():
                return node.value
            case ir.Read():
                return self.read(self.packing.fields[node.sort, node.field], self.value(node.entity))
            case ir.Var() if node.type != ir.BOOL:
                return self.values.get(node.name, 0)
            case ir.Choose() if node.type != ir.BOOL:
                return self.code.select(self.test(node.condition), self.value(node.then), self.value(node.otherwise))
        return self.code.widen(self.test(node))

    def test(self, node: ir.Expr) -> Operand:
        """A condition as a bit."""
        code = self.code
        match node:
            case ir.Const():
                return node.value
            case ir.Var():
                return self.values.get(key(node), 0)
            case ir.Read():
                return code.compare("ne", self.value(node), 0)
            case ir.Not():
                return code.op("xor", self.test(node.operand), 1, 1)
            case ir.And() | ir.Or():
                name, result = "and" if isinstance(node, ir.And) else "or", self.test(node.operands[0])
                for operand in node.operands[1:]:
                    result = code.op(name, result, self.test(operand), 1)
                return result
            case ir.Same(right=ir.Const(value=value)):
                return self._among(node.left, (value,))
            case ir.Same():
                return code.compare("eq", self.value(node.left), self.value(node.right))
            case ir.Among():
                return self._among(node.operand, node.values)
            case ir.Choose():
                return code.select(self.test(node.condition), self.test(node.then), self.test(node.otherwise), 1)
            case ir.Exists():
                return self._some(node)
            case ir.Room():
                return code.compare("ult", self.count(node.sort), self.packing.narrowed.problem.scope.sizes[node.sort])
        raise AssertionError(f"{node} was not narrowed")

    def _some(self, node: ir.Exists) -> Operand:
        inner = self.copy()
        found: Operand = 0
        for slot in range(1, self.packing.sizes[node.sort] + 1):
            inner.values[node.variable.name] = slot
            here = self.code.op("and", self.exists(node.sort, slot), inner.test(node.body), 1)
            found = self.code.op("or", found, here, 1)
        return found

    def _among(self, node: ir.Expr, values: tuple[int, ...]) -> Operand:
        code = self.code
        if isinstance(node, ir.Read):  # Compare codes, and spare the conversion.
            place = self.packing.fields[node.sort, node.field]
            operand = self.stored(place, self.value(node.entity))
            values = tuple(index for index, value in enumerate(place.values) if value in values)
        else:
            operand = self.value(node)
        if len(values) > 1 and isinstance(node.type, ir.EnumType) and len(node.type.members) <= WORD:
            bit = code.op("shl", 1, code.op("and", operand, WORD - 1))
            return code.compare("ne", code.op("and", bit, sum(1 << value for value in values)), 0)
        found: Operand = 0
        for value in values:
            found = code.op("or", found, code.compare("eq", operand, value), 1)
        return found


@contextmanager
def changed_records(
    code: Function, packing: Packing, masks: Sequence[int]
) -> Iterator[tuple[str, Operand, Registers, Registers]]:
    """Loops over the successors that differ from their source in some bits: its address, its note, and both states.

    The function takes `records`, their `count`, and the `rows` of their sources.
    """
    with code.loop(0, code.op("sub", "%count", 1)) as (record, again):
        row = code.address("%records", code.op("mul", record, packing.words + 1))
        note = code.load(row, packing.words)
        source = code.op("mul", code.op("and", note, (1 << SOURCE_BITS) - 1), packing.words)
        before, after = Registers.of_row(code, packing, "%rows", source), Registers.of_row(code, packing, row, 0)
        differs: Operand = 0
        for old, new, mask in zip(before.words, after.words, masks, strict=True):
            differs = code.op("or", differs, code.op("and", code.op("xor", old, new), mask))
        code.guard(code.compare("ne", differs, 0), again)
        code.guard(code.compare("eq", code.op("and", note, NO_SLOT), 0), again)
        yield row, note, before, after
