"""Runs the intermediate form, by generating Python from it. Rules stay variables, so contracts share the code."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from quiesce.checker import ir
from quiesce.checker.problem import Layout, Problem, State

Emission = dict[str, Any]
"""The fields of one `emit`: Enum members, 0 or 1 for a bool, and slots for entities (0 for None)."""


class Transition(NamedTuple):
    step: int
    """Its position in `model.steps`."""
    arguments: tuple[int, ...]
    target: State | None
    """None if the step needed a slot that the scope does not have."""
    faults: tuple[str, ...]
    triggered: int
    broken: int
    """With `triggered`, a bit for each safety property, by its position in `model.properties`."""
    emissions: tuple[Emission, ...]


class Stepper:
    """The successors of a state. Without `budgeted`, faults are reported and never refused or counted."""

    def __init__(self, problem: Problem, *, budgeted: bool = True, emissions: bool = False) -> None:
        self.problem, self.layout, model = problem, problem.layout, problem.model
        payers = tuple((fault, problem.payers(fault)) for fault in model.faults) if budgeted else None
        counts = tuple(budget.count for budget in problem.scope.budgets)
        self._program = _program(model, tuple(problem.scope.sizes.items()), counts, payers, emissions)
        self._names: dict[str, Any] = {f"R_{name}": value for name, value in problem.settings.items()}
        self._names |= {"Transition": Transition, "make": tuple.__new__, "complete": self._complete}
        exec(self._program.guards, self._names)
        self.steps: list[Callable[[State, Callable[[Transition], object]], None]] = [
            self._names[f"step_{index}"] for index in range(len(model.steps))
        ]
        """One function for each step. It passes each of its transitions from a state to a callback."""

    def _complete(self, index: int) -> FunctionType:
        """Gives a step its body, in place, because callers keep the function."""
        function: FunctionType = self._names[f"step_{index}"]
        function.__code__ = self._program.whole(index)
        self._names |= self._program.members
        return function

    def successors(self, state: State) -> list[Transition]:
        found: list[Transition] = []
        add = found.append
        for step in self.steps:
            step(state, add)
        return found

    def function(self, parameters: Sequence[ir.Var], body: ir.Expr) -> Callable[..., int]:
        """An expression as a function of a state and then of its parameters."""
        text = Writer(self.problem.model, self.layout).expression(body, "_state")
        function: Callable[..., int] = eval(
            f"lambda _state, {', '.join(p.name for p in parameters)}: {text}", self._names
        )
        return function


Payers = tuple[tuple[str, tuple[int, ...]], ...] | None


class _Program:
    """Most steps never pass their leading guards in a small scope, so a body is compiled only once it is reached."""

    def __init__(
        self,
        model: ir.Model,
        sizes: tuple[tuple[str, int], ...],
        counts: tuple[int, ...],
        payers: Payers,
        emissions: bool,
    ) -> None:
        self._steps, self._whole = model.steps, dict[int, CodeType]()
        self._writer = writer = Writer(model, Layout(model, dict(sizes), len(counts)), counts, payers, emissions)
        self.guards = _compile(line for pair in enumerate(model.steps) for line in writer.step(*pair, whole=False))
        """Defines each step as its leading guards, and then a call of `complete`."""

    def whole(self, index: int) -> CodeType:
        if index not in self._whole:
            names: dict[str, Any] = {}
            exec(_compile(self._writer.step(index, self._steps[index], whole=True)), names)
            self._whole[index] = names[f"step_{index}"].__code__
        return self._whole[index]

    @property
    def members(self) -> dict[str, object]:
        """The enums that the bodies compiled so far emit."""
        return {name: type_.members for type_, name in self._writer.enums.items()}


_program = lru_cache(maxsize=64)(_Program)


def _compile(lines: Iterator[str]) -> CodeType:
    return compile("\n".join(lines), "<lifted model>", "exec")


def indented(lines: Iterator[str]) -> list[str]:
    return [" " + line for line in lines] or [" pass"]


class Writer:
    """Writes Python, in which `n` is the state that a step changes."""

    def __init__(
        self,
        model: ir.Model,
        layout: Layout,
        counts: tuple[int, ...] = (),
        payers: Payers = None,
        emissions: bool = False,
    ) -> None:
        self.layout, self.counts, self.emissions = layout, counts, emissions
        self.payers = None if payers is None else dict(payers)
        self.bits = {name: 1 << position for position, name in enumerate(model.properties)}
        self.enums: dict[ir.EnumType, str] = {}
        self.head = ""

    def slots(self, sort: str) -> tuple[int, ...]:
        return tuple(range(1, self.layout.sizes[sort] + 1))

    def used(self, sort: str, slot: object, state: str) -> str:
        base = self.layout.base[sort, Layout.USED]
        return f"{state}[{base + slot}]" if isinstance(slot, int) else f"{state}[{base}+{slot}]"

    def expression(self, node: ir.Expr, state: str) -> str:
        parts = [self.expression(operand, state) for operand in ir.operands(node)]
        match node:
            case ir.Const():
                return str(node.value)
            case ir.Var():
                return node.name
            case ir.Setting():
                return f"R_{node.name}"
            case ir.Read():
                return f"{state}[{self.layout.base[node.sort, node.field]}+{parts[0]}]"
            case ir.Not():
                return f"(not {parts[0]})"
            case ir.And():
                return f"({' and '.join(parts)})"
            case ir.Or():
                return f"({' or '.join(parts)})"
            case ir.Same():
                return f"({parts[0]}=={parts[1]})"
            case ir.Among():
                return f"({parts[0]} in {set(node.values) or ()})"
            case ir.Choose():
                return f"({parts[1]} if {parts[0]} else {parts[2]})"
            case ir.Exists():
                # A comprehension's own variable is never captured, whatever encloses it.
                name = node.variable.name
                test = f"{self.used(node.sort, name, state)} and {parts[0]}"
                return f"([1 for {name} in {self.slots(node.sort)} if {test}]!=[])"
            case ir.Room():
                first = self.layout.base[node.sort, Layout.USED] + 1
                return f"(0 in {state}[{first}:{first + self.layout.sizes[node.sort]}])"

    def step(self, index: int, step: ir.Step, *, whole: bool) -> Iterator[str]:
        """Each leading guard is tested as soon as its parameters are bound, and before the state is copied."""
        body, bound = list(step.body), set[ir.Expr]()
        self.head = f"{index},({''.join(p.name + ',' for p in step.parameters)})"
        yield f"def step_{index}(s,add):"
        depth = 1
        for parameter in step.parameters or (ir.Var("_", ir.EnumType(type(step.fair), (step.fair,))),):
            bound.add(parameter)
            yield from (" " * depth + line for line in self.loop(parameter))
            depth += 1
            unbound = set(step.parameters) - bound
            while body and isinstance(body[0], ir.Require) and unbound.isdisjoint(ir.expressions(body[0])):
                yield " " * depth + f"if not {self.expression(body[0].condition, 's')}: continue"
                del body[0]
        if not whole:
            yield " " * depth + f"return complete({index})(s,add)"
            return
        result = f"add(make(Transition,({self.head},bytes(n),faults,triggered,broken,emitted)))"
        for line in ("n=bytearray(s);faults=emitted=();triggered=broken=0", *self.block(tuple(body)), result):
            yield " " * depth + line

    def loop(self, parameter: ir.Var) -> Iterator[str]:
        name, type_ = parameter.name, parameter.type
        if isinstance(type_, ir.RefType):
            yield f"for {name} in {(0,) * type_.optional + self.slots(type_.sort)}:"
            yield f" if {f'{name} and ' * type_.optional}not {self.used(type_.sort, name, 's')}: continue"
        else:
            yield f"for {name} in {tuple(range(len(type_.members) if isinstance(type_, ir.EnumType) else 2))}:"

    def block(self, block: ir.Block) -> Iterator[str]:
        for node in block:
            if not isinstance(node, ir.Emit) or self.emissions:
                yield from self.statement(node, [self.expression(operand, "n") for operand in ir.operands(node)])

    def statement(self, node: ir.Statement, parts: list[str]) -> Iterator[str]:
        match node:
            case ir.Assign():
                yield f"{node.variable.name}={parts[0]}"
            case ir.Store():
                yield f"n[{self.layout.base[node.sort, node.field]}+{parts[0]}]={parts[1]}"
            case ir.If():
                yield f"if {parts[0]}:"
                yield from indented(self.block(node.then))
                otherwise = list(self.block(node.otherwise))
                if len(node.otherwise) == 1 and isinstance(node.otherwise[0], ir.If):
                    yield from ("el" + otherwise[0], *otherwise[1:])  # Python limits how deep blocks nest.
                elif otherwise:
                    yield from ("else:", *indented(iter(otherwise)))
            case ir.ForEach():
                yield f"for {node.variable.name} in {self.slots(node.sort)}:"
                yield f" if not {self.used(node.sort, node.variable.name, 'n')}: continue"
                yield from indented(self.block(node.body))
            case ir.Require():
                yield f"if not {parts[0]}: continue"
            case ir.New():
                yield from self.new(node, parts)
            case ir.Spend():
                yield from self.spend(node.fault)
            case ir.Emit():
                shown = (
                    f"{name!r}:{self.shown(value, text)}"
                    for (name, value), text in zip(node.fields, parts, strict=True)
                )
                yield f"emitted+=({{{','.join(shown)}}},)"
            case ir.Check():
                yield f"if {parts[0]}:"
                yield f" triggered|={self.bits[node.property]}"
                yield f" if not {parts[1]}: broken|={self.bits[node.property]}"

    def shown(self, value: ir.Expr, text: str) -> str:
        if isinstance(value.type, ir.EnumType):
            return f"{self.enums.setdefault(value.type, f'E_{len(self.enums)}')}[{text}]"
        return text

    def new(self, node: ir.New, parts: list[str]) -> Iterator[str]:
        name, base = node.variable.name, self.layout.base[node.sort, Layout.USED]
        yield f"{name}=n.find(0,{base + 1},{base + 1 + self.layout.sizes[node.sort]})"
        yield f"if {name}<0: add(make(Transition,({self.head},None,faults,0,0,()))); continue"
        yield f"{name}-={base}"
        stores = [(field, text) for (field, _), text in zip(node.fields, parts, strict=True) if text != "0"]
        targets = (f"n[{self.layout.base[node.sort, field]}+{name}]" for field, _ in [*stores, (Layout.USED, "1")])
        yield f"{','.join(targets)},={''.join(text + ',' for _, text in stores)}1,"

    def spend(self, fault: str) -> Iterator[str]:
        if self.payers is not None:
            keyword = "if"
            for budget in self.payers[fault]:
                spent = f"n[{self.layout.spent + budget}]"
                yield f"{keyword} {spent}<{self.counts[budget]}: {spent}+=1"
                keyword = "elif"
            yield "else: continue" if self.payers[fault] else "continue"
        yield f"faults+=({fault!r},)"
