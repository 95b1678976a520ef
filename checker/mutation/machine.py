"""Some steps as a machine that takes moves and gives answers, as it is or as one of its mutants."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from quiesce.checker import folding, ir
from quiesce.checker.analysis.blocks import without_unused_locals
from quiesce.checker.mutation.actions import Move
from quiesce.checker.problem import Problem, State, values_of
from quiesce.checker.stepper import Writer, indented

Mutant = int
"""A place in a step, and a value. A test there is reversed when it meets the value; a write stores it, or is lost; a
loop overlooks the entity in that slot."""
SILENT = -1
"""In place of the answer to a move that has none."""
_VALUES = 256
_LOST = _VALUES - 1


class Result(NamedTuple):
    target: State
    seen: Hashable
    """The answer, with what can be observed after it."""


class Machine:
    def __init__(self, problem: Problem, moves: Sequence[Move], observed: Sequence[ir.Expr]) -> None:
        """A step answers with `emit(answer=...)`. `observed` is seen with each answer."""
        self.moves, self._layout = moves, problem.layout
        steps = {id(move.step): move.step for move in moves}
        names: dict[str, Any] = {f"R_{name}": value for name, value in problem.settings.items()}
        self._hits: list[Mutant] = []
        names |= {"hit": self._hits.append}
        self._steps = dict(zip(steps, _without_dead_writes(list(steps.values()), observed), strict=True))
        self._problem, self._names = problem, names
        self._run, self._places = self._compiled(tracing=False)
        self.answers = [any(map(_is_answer, ir.statements(move.step.body))) for move in moves]
        plain = Writer(problem.model, problem.layout)
        self._observe = eval(f"lambda n: ({''.join(plain.expression(each, 'n') + ',' for each in observed)})", names)
        self._observed = self._fields(ir.fields_read(*observed))
        self.rows = list(_rows(problem))
        """The cells of each entity."""
        self._field_at = {
            base + slot: 1 << index
            for index, ((sort, _), base) in enumerate(self._layout.base.items())
            for slot in range(1, self._layout.sizes[sort] + 1)
        }

    def _compiled(self, tracing: bool) -> tuple[list[tuple[Callable[..., Any], tuple[int, ...]]], list["_Place"]]:
        writer = _Mutating(self._problem, tracing)
        functions = {key: writer.function(step, self._names) for key, step in self._steps.items()}
        return [(functions[id(move.step)], move.arguments) for move in self.moves], writer.places

    @cached_property
    def _trace(self) -> list[tuple[Callable[..., Any], tuple[int, ...]]]:
        return self._compiled(tracing=True)[0]

    def mutated(self, state: State, move: int, mutant: Mutant) -> Result:
        """A move that the mutant cannot make, or in which it follows a None, changes nothing."""
        function, arguments = self._run[move]
        try:
            done = function(state, *divmod(mutant, _VALUES), *arguments)
        except (IndexError, UnboundLocalError):
            done = None
        return self._result(*done) if done else Result(state, None if self.answers[move] else SILENT)

    def traces(self, state: State) -> Iterator[tuple[int, Result, tuple[Mutant, ...]]]:
        """Each move that can be made, with the tests and writes that it passes, and the value that each meets."""
        hits = self._hits
        for move, (function, arguments) in enumerate(self._trace):
            hits.clear()
            if done := function(state, 0, 0, *arguments):
                yield move, self._result(state if done[0] == state else done[0], done[1]), tuple(hits)

    def _result(self, target: State, answer: int) -> Result:
        return Result(target, SILENT if answer == SILENT else (answer, *self._observe(target)))

    def mutants(self, hits: Iterable[Mutant]) -> set[Mutant]:
        """Those that could act otherwise on a path."""
        found = set()
        for hit in hits:
            place, value = divmod(hit, _VALUES)
            choices = self._places[place].choices
            found |= {hit} if choices is None else {place * _VALUES + other for other in choices if other != value}
        return found

    def _fields(self, read: Iterable[tuple[str, str]]) -> int:
        """As a set of bits."""
        order = list(self._layout.base)
        return sum(1 << order.index(field) for field in set(read))

    def reads(self, hits: Iterable[Mutant]) -> int:
        """The fields that decided a path and what is seen after it."""
        found = self._observed
        for hit in hits:
            found |= self._places[hit // _VALUES].reads
        return found

    def differing(self, one: State, other: State) -> int:
        found = 0
        for cell, bit in self._field_at.items():
            if one[cell] != other[cell]:
                found |= bit
        return found


class _Place(NamedTuple):
    choices: tuple[int, ...] | None
    """For a write, what it could store instead."""
    reads: int


class _Mutating(Writer):
    """Writes every mutant into one function, which is told the place `P` and the value `V`; or reports each place."""

    def __init__(self, problem: Problem, tracing: bool) -> None:
        super().__init__(problem.model, problem.layout, emissions=True)
        self.places: list[_Place] = []
        self._tracing, self._plain = tracing, Writer(problem.model, problem.layout)
        self._bits = {field: 1 << index for index, field in enumerate(problem.layout.base)}

    def function(self, step: ir.Step, names: dict[str, Any]) -> Callable[..., Any]:
        self._answering = any(map(_is_answer, ir.statements(step.body)))
        lines = [f"def take(s,P,V,{','.join(p.name for p in step.parameters)}):"]
        for parameter in step.parameters:
            if isinstance(parameter.type, ir.RefType):
                lines.append(
                    f" if {parameter.name} and not {self.used(parameter.type.sort, parameter.name, 's')}: return"
                )
        body = [f"n=bytearray(s);answer={SILENT}", *self.block(step.body), "return bytes(n),answer"]
        exec("\n".join([*lines, *indented(iter(body))]), names)
        function: Callable[..., Any] = names["take"]
        return function

    def _place(self, node: ir.Expr | ir.Statement, choices: tuple[int, ...] | None) -> int:
        self.places.append(_Place(choices, sum(self._bits[field] for field in ir.fields_read(node))))
        return len(self.places) - 1

    def _noticed(self, node: ir.Expr | ir.Statement, slot: str) -> str:
        """False for the entity that a loop's mutant overlooks."""
        place = self._place(node, None)
        return f"not hit({place * _VALUES}+{slot})" if self._tracing else f"not (P=={place} and V=={slot})"

    def expression(self, node: ir.Expr, state: str) -> str:
        if isinstance(node, ir.Exists):
            name, body = node.variable.name, self.expression(node.body, state)
            test = f"{self.used(node.sort, name, state)} and {body} and {self._noticed(node, name)}"
            return f"([1 for {name} in {self.slots(node.sort)} if {test}]!=[])"
        if node.type != ir.BOOL or not isinstance(node, ir.Same | ir.Among | ir.Read | ir.Var | ir.Setting):
            return super().expression(node, state)
        test = met = self._plain.expression(node, state)
        subject = node.left if isinstance(node, ir.Same) else node.operand if isinstance(node, ir.Among) else node
        if isinstance(subject.type, ir.EnumType):
            met = self._plain.expression(subject, state)
        place = self._place(node, None)
        return f"(hit({place * _VALUES}+{met}) or {test})" if self._tracing else f"({test}!=(P=={place} and V=={met}))"

    def block(self, block: ir.Block) -> Iterator[str]:
        for node in block:
            match node:
                case ir.Require():
                    writer = self._plain if self._answering else self  # A request that is put off tells nothing.
                    yield f"if not {writer.expression(node.condition, 'n')}: return"
                case ir.Emit(((_, value),)):
                    yield f"answer={self.expression(value, 'n')}"
                case ir.Assign() if node.value.type != ir.BOOL and ir.fields_read(node):
                    place = self._place(node, ())  # It has no mutant, but what it reads decides later tests.
                    yield from [f"hit({place * _VALUES})"] * self._tracing
                    yield from super().block((node,))
                case ir.ForEach():
                    head, unused, *body = super().block((node,))
                    yield from (head, unused, f" if not ({self._noticed(node, node.variable.name)}): continue", *body)
                case ir.Store():
                    yield from self._store(node)
                case ir.New():
                    lines = list(self.new(node, [self._plain.expression(value, "n") for _, value in node.fields]))
                    yield from (lines[0], f"if {node.variable.name}<0: return", *lines[2:])
                case _:
                    yield from super().block((node,))

    def _store(self, node: ir.Store) -> Iterator[str]:
        type_, value = node.value.type, self.expression(node.value, "n")
        choices = (0,) if isinstance(type_, ir.RefType) else tuple(range(len(values_of(type_))))
        cell = f"n[{self.layout.base[node.sort, node.field]}+{self.expression(node.entity, 'n')}]"
        place = self._place(node, (_LOST, *choices))
        if self._tracing:
            yield f"{cell}={value};hit({place * _VALUES}+{cell})"
        else:
            yield f"{cell}={value} if P!={place} else {cell} if V=={_LOST} else V"


def _rows(problem: Problem) -> Iterator[slice]:
    for name, sort in problem.model.sorts.items():
        first, size = problem.layout.base[name, problem.layout.USED] + 1, problem.layout.sizes[name]
        yield from (slice(first + slot, first + size * (len(sort.fields) + 1), size) for slot in range(size))


def _is_answer(node: ir.Statement) -> bool:
    return isinstance(node, ir.Emit) and [name for name, _ in node.fields] == ["answer"]


def _without_dead_writes(steps: list[ir.Step], observed: Sequence[ir.Expr]) -> list[ir.Step]:
    """Without claims and faults, and without the fields that no answer depends on."""
    read = ir.fields_read(*observed)

    def kept(block: ir.Block) -> Iterator[ir.Statement]:
        for node in block:
            if isinstance(node, ir.If):
                yield from folding.branch(node.condition, tuple(kept(node.then)), tuple(kept(node.otherwise)))
            elif isinstance(node, ir.ForEach):
                yield replace(node, body=tuple(kept(node.body)))
            elif isinstance(node, ir.Store):
                yield from [node] * ((node.sort, node.field) in read)
            elif isinstance(node, ir.Emit):
                yield from [node] * _is_answer(node)
            elif not isinstance(node, ir.Check | ir.Spend):
                yield node

    while True:
        sliced = [replace(step, body=without_unused_locals(tuple(kept(step.body)), set())) for step in steps]
        fresh = ir.fields_read(*(node for step in sliced for node in ir.statements(step.body))) - read
        if not fresh:
            return sliced
        read |= fresh
