"""What a rank is made of. It is a tuple of parts, compared from the first on, and is stored as a line for each.

    c.phase: WAITING > HOLDING = CRASHED > DONE
    reaps(c.lock) is due while c.phase in (CRASHED): False > True

The first part that waits for a step which is due names that step, and the parts after it do not count.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.prove.dueness import Arguments
from quiesce.checker.prove.encoding import Key
from quiesce.checker.prove.moves import reads
from quiesce.checker.prove.notation import value_names


@dataclass(frozen=True)
class Measure:
    """A value that is computed from the entity with the goal."""

    text: str
    expr: ir.Expr = field(compare=False)
    doc: str = field(default="", compare=False)

    @cached_property
    def reads(self) -> frozenset[Key]:
        return reads(self.expr)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of its values, by their codes."""
        return value_names(self.expr.type)


@dataclass(frozen=True)
class Helper:
    """A fair step, with the entities that take it."""

    step: int
    subjects: tuple[Measure, ...] = field(compare=False)
    due: Measure
    ways: tuple[Arguments, ...] = field(compare=False)
    """Its arguments, for each choice with which it may be due."""


@dataclass(frozen=True)
class Order:
    measure: Measure
    levels: tuple[tuple[int, ...], ...]
    """Its values, the highest first. One that is left out counts as the lowest."""

    @classmethod
    def strict(cls, measure: Measure) -> Order:
        """No two values are level. They go by name, so that the order in which an enum lists them plays no part."""
        return cls(measure, tuple((measure.names.index(name),) for name in sorted(measure.names)))

    @cached_property
    def heights(self) -> list[int]:
        """By the value's code."""
        height = {code: at for at, level in enumerate(reversed(self.levels)) for code in level}
        return [height.get(code, 0) for code in range(len(self.measure.names))]

    @property
    def text(self) -> str:
        levels = (" = ".join(sorted(self.measure.names[code] for code in level)) for level in self.levels)
        return f"{self.measure.text}: {' > '.join(levels)}"


@dataclass(frozen=True)
class Wait:
    helper: Helper
    above: bool
    """Being due is above not being due, so the step clears the way. Otherwise other steps lead up to it."""
    context: Measure | None = None
    values: tuple[int, ...] = ()
    """The step counts as due only while the context has one of these."""

    @property
    def measure(self) -> Measure:
        return self.helper.due

    @property
    def text(self) -> str:
        due = self.measure.text
        if context := self.context:
            due += f" while {context.text} in ({', '.join(sorted(context.names[code] for code in self.values))})"
        return f"{due}: {'True > False' if self.above else 'False > True'}"


Part = Order | Wait
Rank = tuple[Part, ...]


def helpers_of(rank: Rank) -> list[Helper]:
    return [part.helper for part in rank if isinstance(part, Wait)]
