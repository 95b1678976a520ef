"""The mutants of a step, all written into one Python function."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from quiesce.checker import ir
from quiesce.checker.problem import Problem, values_of
from quiesce.checker.stepper import Writer, indented

Mutant = int
"""A place in a step, and a value. A test there is reversed when it meets the value; a write stores it, or is lost; a
loop overlooks the entity in that slot."""
SILENT = -1
"""In place of the answer to a move that has none."""
VALUES = 256
_LOST = VALUES - 1


def is_answer(node: ir.Statement) -> bool:
    return isinstance(node, ir.Emit) and [name for name, _ in node.fields] == ["answer"]


class Place(NamedTuple):
    choices: tuple[int, ...] | None
    """For a write, what it could store instead."""
    reads: int


class MutatingWriter(Writer):
    """The function is told the mutant's place `P` and value `V`. With `tracing`, it reports each place instead."""

    def __init__(self, problem: Problem, tracing: bool) -> None:
        super().__init__(problem.model, problem.layout, emissions=True)
        self.places: list[Place] = []
        self._tracing, self._plain = tracing, Writer(problem.model, problem.layout)
        self._bits = {field: 1 << index for index, field in enumerate(problem.layout.base)}

    def function(self, step: ir.Step, names: dict[str, Any]) -> Callable[..., Any]:
        self._answering = any(map(is_answer, ir.statements(step.body)))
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
        self.places.append(Place(choices, sum(self._bits[field] for field in ir.fields_read(node))))
        return len(self.places) - 1

    def _noticed(self, node: ir.Expr | ir.Statement, slot: str) -> str:
        """False for the entity that a loop's mutant overlooks."""
        place = self._place(node, None)
        return f"not hit({place * VALUES}+{slot})" if self._tracing else f"not (P=={place} and V=={slot})"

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
        return f"(hit({place * VALUES}+{met}) or {test})" if self._tracing else f"({test}!=(P=={place} and V=={met}))"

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
                    yield from [f"hit({place * VALUES})"] * self._tracing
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
            yield f"{cell}={value};hit({place * VALUES}+{cell})"
        else:
            yield f"{cell}={value} if P!={place} else {cell} if V=={_LOST} else V"
