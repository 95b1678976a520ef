"""Some steps as a machine that takes moves and gives answers, as it is or as one of its mutants."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from quiesce.checker import folding, ir
from quiesce.checker.analysis.blocks import without_unused_locals
from quiesce.checker.mutation.actions import Move
from quiesce.checker.mutation.mutants import SILENT, VALUES, Mutant, MutatingWriter, Place, is_answer
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Writer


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
        self._states: dict[State, State] = {}
        self._hits: list[Mutant] = []
        names |= {"hit": self._hits.append}
        self._steps = dict(zip(steps, _without_dead_writes(list(steps.values()), observed), strict=True))
        self._problem, self._names = problem, names
        self._run, self._places = self._compiled(tracing=False)
        self.answers = [any(map(is_answer, ir.statements(move.step.body))) for move in moves]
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

    def _compiled(self, tracing: bool) -> tuple[list[tuple[Callable[..., Any], tuple[int, ...]]], list[Place]]:
        writer = MutatingWriter(self._problem, tracing)
        functions = {key: writer.function(step, self._names) for key, step in self._steps.items()}
        return [(functions[id(move.step)], move.arguments) for move in self.moves], writer.places

    @cached_property
    def _trace(self) -> list[tuple[Callable[..., Any], tuple[int, ...]]]:
        return self._compiled(tracing=True)[0]

    def mutated(self, state: State, move: int, mutant: Mutant) -> Result:
        """A move that the mutant cannot make, or in which it follows a None, changes nothing."""
        function, arguments = self._run[move]
        try:
            done = function(state, *divmod(mutant, VALUES), *arguments)
        except (IndexError, UnboundLocalError):
            done = None
        return self._result(*done) if done else Result(state, None if self.answers[move] else SILENT)

    def traces(self, state: State) -> Iterator[tuple[int, Result, tuple[Mutant, ...]]]:
        """Each move that can be made, with the tests and writes that it passes, and the value that each meets."""
        hits, results = self._hits, dict[tuple[State, int], Result]()
        for move, (function, arguments) in enumerate(self._trace):
            hits.clear()
            if done := function(state, 0, 0, *arguments):
                if done not in results:  # Most moves are refused alike, and a graph keeps every result.
                    results[done] = self._result(self._states.setdefault(done[0], done[0]), done[1])
                yield move, results[done], tuple(hits)

    def _result(self, target: State, answer: int) -> Result:
        return Result(target, SILENT if answer == SILENT else (answer, *self._observe(target)))

    def mutants(self, hits: Iterable[Mutant]) -> set[Mutant]:
        """Those that could act otherwise on a path."""
        found = set()
        for hit in hits:
            place, value = divmod(hit, VALUES)
            choices = self._places[place].choices
            found |= {hit} if choices is None else {place * VALUES + other for other in choices if other != value}
        return found

    def _fields(self, read: Iterable[tuple[str, str]]) -> int:
        """As a set of bits."""
        order = list(self._layout.base)
        return sum(1 << order.index(field) for field in set(read))

    def reads(self, hits: Iterable[Mutant]) -> int:
        """The fields that decided a path and what is seen after it."""
        found = self._observed
        for hit in hits:
            found |= self._places[hit // VALUES].reads
        return found

    def differing(self, one: State, other: State) -> int:
        found = 0
        for cell, bit in self._field_at.items():
            if one[cell] != other[cell]:
                found |= bit
        return found


def _rows(problem: Problem) -> Iterator[slice]:
    for name, sort in problem.model.sorts.items():
        first, size = problem.layout.base[name, problem.layout.USED] + 1, problem.layout.sizes[name]
        yield from (slice(first + slot, first + size * (len(sort.fields) + 1), size) for slot in range(size))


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
                yield from [node] * is_answer(node)
            elif not isinstance(node, ir.Check | ir.Spend):
                yield node

    while True:
        sliced = [replace(step, body=without_unused_locals(tuple(kept(step.body)), set())) for step in steps]
        fresh = ir.fields_read(*(node for step in sliced for node in ir.statements(step.body))) - read
        if not fresh:
            return sliced
        read |= fresh
