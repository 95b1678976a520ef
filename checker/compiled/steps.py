"""Compiles each step to a function that takes it from a whole batch of states.

The cheap leading guards sift the batch with vector instructions. Only the states that pass run the step's body.
"""

from collections.abc import Collection
from contextlib import ExitStack
from functools import partial
from itertools import takewhile

from quiesce.checker import ir
from quiesce.checker.analysis.blocks import contains, variables
from quiesce.checker.compiled.assembly import ALL, Function, Operand
from quiesce.checker.compiled.expressions import Registers, key, word
from quiesce.checker.compiled.labels import (
    CLASS_BITS,
    MAX_PROPERTIES,
    NO_SLOT,
    PROPERTY_SHIFT,
    SOURCE_BITS,
    Classes,
    too_large,
)
from quiesce.checker.compiled.packing import WORD, Packing

BATCH = 2048
LANES = 16
CHEAP = 24
"""The largest guard, in operations, that is worth testing on every state."""
WRITTEN, BREACHES, CAPACITY, TRIGGERED, OVERFLOW, TAKEN = range(6)
"""Positions in the tally. OVERFLOW is BATCH less the first source that ran out of slots, or 0 if none did.

TAKEN is the first of one count of transitions for each step.
"""
PARAMETERS = ", ".join(
    ["i64 %count", *(f"ptr noalias %{name}" for name in ("rows", "columns", "records", "breaches", "tally"))]
)


def expansion(packing: Packing, classes: Classes, looping: Collection[int]) -> str:
    """`expand` writes a record for each successor: its words, then its note. Records are in the order of the steps.

    A transition that changes nothing is counted, but has a record only if its step is one of `looping`.
    Each property that it breaks adds a note to the breaches. If either count ends above CAPACITY, some were lost.
    """
    if len(packing.narrowed.problem.model.properties) > MAX_PROPERTIES:
        raise too_large("properties")
    texts = [_Step(packing, classes, index, index in looping).text() for index in packing.narrowed.steps]
    code = Function("expand", PARAMETERS)
    for index in packing.narrowed.steps:
        code.do(f"call i64 @step{index}({PARAMETERS}) noinline")
    return "".join((*texts, code.text(), "declare i64 @llvm.cttz.i64(i64, i1)\n"))


def _mentions(node: ir.Statement) -> set[str]:
    return {name for inner in ir.statements((node,)) for name in variables(inner)}


class _Step:
    def __init__(self, packing: Packing, classes: Classes, index: int, looping: bool) -> None:
        self.packing, self.narrowed, self.classes = packing, packing.narrowed, classes
        self.index, self.step, self.looping = index, self.narrowed.steps[index], looping
        self.code = Function(f"step{index}", PARAMETERS)
        self.outer = list(takewhile(lambda p: isinstance(p.type, ir.RefType), self.step.parameters))
        """The parameters whose loops go around the batch."""
        self.refuse = ""
        self.source: Operand = 0
        self.before: list[Operand] = []

    def text(self) -> str:
        code, (guards, body) = self.code, self.split()
        with ExitStack() as loops:
            slots: dict[str, Operand] = {}
            for parameter in self.outer:
                choices = self.narrowed.choices(parameter)
                single = len(choices) == 1
                slots[parameter.name] = (
                    choices[0] if single else loops.enter_context(code.loop(choices[0], choices[-1]))[0]
                )
            first, done = loops.enter_context(code.loop(0, code.op("sub", "%count", 1), WORD))
            passed, entry, head, again = self.sift(first, slots, guards), code.block, code.label(), code.label()
            code.jump(head)
            code.start(head)
            left = code.do(f"phi i64 [{passed}, %{entry}], [%rest, %{again}]")
            code.guard(code.compare("ne", left, 0), done)
            self.source = code.op("add", first, code.do(f"call i64 @llvm.cttz.i64(i64 {left}, i1 true)"))
            code.guard(code.compare("ult", self.source, "%count"), done)
            self.refuse = again
            self.transitions(slots, body)
            code.jump(again)
            code.start(again)
            code.lines.append(f"%rest = and i64 {left}, {code.do(f'sub i64 {left}, 1')}")
            code.jump(head)
            code.start(code.label())
        return code.text()

    def cost(self, node: ir.Expr) -> int:
        inner = 1 + sum(map(self.cost, ir.operands(node)))
        return inner * self.packing.sizes[node.sort] if isinstance(node, ir.Exists) else inner

    def split(self) -> tuple[list[ir.Statement], list[ir.Statement]]:
        """What the sieve runs, and what the body still has to."""
        unknown = {parameter.name for parameter in self.step.parameters[len(self.outer) :]}
        guards: list[ir.Statement] = []
        body: list[ir.Statement] = []
        for position, node in enumerate(self.step.body):
            if contains([node], ir.Store, ir.New):
                return guards, [*body, *self.step.body[position:]]
            simple = isinstance(node, ir.Require | ir.Assign | ir.Spend) and unknown.isdisjoint(variables(node))
            if simple and sum(map(self.cost, ir.operands(node))) <= CHEAP:
                guards.append(node)
                body += [] if isinstance(node, ir.Require) else [node]
            else:
                unknown |= {inner.variable.name for inner in ir.statements((node,)) if isinstance(inner, ir.Assign)}
                body.append(node)
        return guards, body

    def sift(self, first: Operand, slots: dict[str, Operand], guards: list[ir.Statement]) -> Operand:
        """A bit for each of 64 states that passes the guards."""
        code = self.code
        if not guards and not slots:
            return ALL
        found: dict[str, Operand] = {"bits": 0}
        with code.loop(0, WORD - 1, LANES, found) as (offset, _):
            columns = code.address("%columns", code.op("add", first, offset))
            code.lanes = LANES
            values = {name: code.spread(slot) for name, slot in slots.items()}
            values |= {word(index): code.load(columns, index * BATCH) for index in range(self.packing.words)}
            state = Registers(code, self.packing, values)
            tests = [state.exists(p.type.sort, values[p.name]) for p in self.outer if isinstance(p.type, ir.RefType)]
            for node in guards:
                if isinstance(node, ir.Assign):
                    state.assign(node)
                elif isinstance(node, ir.Require):
                    tests.append(state.test(node.condition))
                elif isinstance(node, ir.Spend):
                    tests.append(self.spend(state, node.fault))
            passed: Operand = 1
            for test in tests:
                passed = code.op("and", passed, test, 1)
            lanes = code.do(f"bitcast {code.type(1)} {code.spell(passed, 1)} to i{LANES}")
            code.lanes = 1
            found["bits"] = code.op(
                "or", found["bits"], code.op("shl", code.do(f"zext i{LANES} {lanes} to i64"), offset)
            )
        return found["bits"]

    def transitions(self, slots: dict[str, Operand], body: list[ir.Statement]) -> None:
        """A statement runs outside the loops of the parameters that neither it nor an earlier one needs."""
        code, inner = self.code, list(self.step.parameters[len(self.outer) :])
        state = Registers.of_row(code, self.packing, "%rows", code.op("mul", self.source, self.packing.words))
        state.values |= {**slots, "!triggered": 0, "!broken": 0, "!faults": 0}
        self.before = state.words
        with ExitStack() as loops:
            while inner:
                unbound = {parameter.name for parameter in inner}
                while body and unbound.isdisjoint(_mentions(body[0])) and not contains(body[:1], ir.New):
                    self.statement(body.pop(0), state)
                parameter = inner.pop(0)
                choices = self.narrowed.choices(parameter)
                last = state.count(parameter.type.sort) if isinstance(parameter.type, ir.RefType) else choices[-1]
                value, self.refuse = loops.enter_context(code.loop(choices.start, last))
                state.values[key(parameter)] = code.compare("ne", value, 0) if parameter.type == ir.BOOL else value
            self.block(tuple(body), state)
            code.update("%tally", TAKEN + self.index, "add", 1)
            code.update("%tally", TRIGGERED, "or", state.values["!triggered"])
            self.breaches(state)
            changed: Operand = 0
            for before, after in zip(self.before, state.words, strict=True):
                changed = code.op("or", changed, 0 if before == after else code.op("xor", before, after))
            self.record(state, 1 if self.looping else code.compare("ne", changed, 0))

    def note(self, state: Registers) -> Operand:
        code = self.code
        number: Operand = 0
        for parameter in self.classes.parameters(self.step):
            choices = self.narrowed.choices(parameter)
            digit = code.op("sub", state.values[parameter.name], choices.start)
            number = code.op("add", code.op("mul", number, len(choices)), digit)
        number = code.op("add", number, self.classes.first[self.index])
        label = code.op("add", code.op("shl", state.values["!faults"], CLASS_BITS), number)
        return code.op("add", code.op("shl", label, SOURCE_BITS), self.source)

    def append(self, array: str, counter: int, words: list[Operand], wanted: Operand) -> None:
        """It always writes, so that it needs no branch. The array has one spare place after its capacity."""
        code = self.code
        written, capacity = code.load("%tally", counter), code.load("%tally", CAPACITY)
        position = code.select(code.compare("ult", written, capacity), written, capacity)
        start = code.address(array, code.op("mul", position, len(words)))
        for offset, value in enumerate(words):
            code.store(start, offset, value)
        code.store("%tally", counter, code.op("add", written, code.widen(wanted)))

    def record(self, state: Registers, wanted: Operand, flag: int = 0) -> None:
        if wanted != 0:
            self.append("%records", WRITTEN, [*state.words, self.code.op("or", self.note(state), flag)], wanted)

    def breaches(self, state: Registers) -> None:
        code, broken = self.code, state.values["!broken"]
        if broken != 0:
            done = code.label()
            with code.scope():
                code.guard(code.compare("ne", broken, 0), done)
                with code.loop(0, len(self.narrowed.problem.model.properties) - 1) as (position, _):
                    note = code.op("or", self.note(state), code.op("shl", position, PROPERTY_SHIFT))
                    bit = code.op("and", code.op("lshr", broken, position), 1)
                    self.append("%breaches", BREACHES, [note], code.compare("ne", bit, 0))
            code.jump(done)
            code.start(done)

    def block(self, block: ir.Block, state: Registers) -> None:
        for node in block:
            self.statement(node, state)

    def statement(self, node: ir.Statement, state: Registers) -> None:
        code, values = self.code, state.values
        match node:
            case ir.Assign():
                state.assign(node)
            case ir.Store():
                state.write(
                    self.packing.fields[node.sort, node.field], state.value(node.entity), state.value(node.value)
                )
            case ir.If():
                with state.when(state.test(node.condition), partial(self.block, node.otherwise)) as side:
                    self.block(node.then, side)
            case ir.ForEach():
                self.each(node, state)
            case ir.Require():
                code.guard(state.test(node.condition), self.refuse)
            case ir.New():
                self.new(node, state)
            case ir.Spend():
                code.guard(self.spend(state, node.fault), self.refuse)
                faults = self.classes.faults[self.index]
                shifted = code.op("mul", values["!faults"], len(faults) + 1)
                values["!faults"] = code.op("add", shifted, faults.index(node.fault) + 1)
            case ir.Check():
                bit = 1 << list(self.narrowed.problem.model.properties).index(node.property)
                when = state.test(node.when)
                broken = code.op("and", when, code.op("xor", state.test(node.holds), 1, 1), 1)
                for name, condition in (("!triggered", when), ("!broken", broken)):
                    values[name] = code.op("or", values[name], code.select(condition, bit, 0))

    def spend(self, state: Registers, fault: str) -> Operand:
        """Whether some budget pays."""
        code = self.code
        paid: Operand = 0
        for budget in self.narrowed.payers(fault):
            pays = code.op("and", state.can_pay(budget), code.op("xor", paid, 1, 1), 1)
            state.increase(self.packing.spent[budget], pays)
            paid = code.op("or", paid, pays, 1)
        return paid

    def each(self, node: ir.ForEach, state: Registers) -> None:
        inside = list(ir.statements(node.body))
        places = [self.packing.fields[store.sort, store.field] for store in inside if isinstance(store, ir.Store)]
        names = [word(run.word) for place in places for run in place.runs]
        names += ["!triggered", "!broken"] if any(isinstance(check, ir.Check) for check in inside) else []
        carried = {name: state.values[name] for name in names}
        with self.code.loop(1, state.count(node.sort), carried=carried) as (slot, _):
            inner = state.copy()
            inner.values |= {**carried, node.variable.name: slot}
            self.block(node.body, inner)
            carried.update({name: inner.values[name] for name in carried})
        state.values |= carried

    def new(self, node: ir.New, state: Registers) -> None:
        code, count = self.code, state.count(node.sort)
        room, full = code.label(), code.label()
        code.branch(code.compare("ult", count, self.packing.sizes[node.sort]), room, full)
        with code.scope():
            code.start(full)
            first, earlier = code.op("sub", BATCH, self.source), code.load("%tally", OVERFLOW)
            code.store("%tally", OVERFLOW, code.select(code.compare("ult", earlier, first), first, earlier))
            self.record(state, int(self.looping), NO_SLOT)
            code.jump(self.refuse)
        code.start(room)
        if self.packing.sizes[node.sort]:
            fields = [(self.packing.fields[node.sort, name], state.value(value)) for name, value in node.fields]
            slot = state.values[node.variable.name] = code.op("add", count, 1)
            for place, value in fields:
                state.write(place, slot, value, blank=True)
            state.increase(self.packing.counts[node.sort], 1)
