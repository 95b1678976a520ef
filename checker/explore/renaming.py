"""Which entity of a real behaviour each slot of a stored state stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from quiesce.checker import ir


@dataclass(frozen=True)
class Renaming:
    slots: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By sort and stored slot, with 0 for None. A sort that is absent keeps its names."""

    def slot(self, sort: str, stored: int) -> int:
        return self.slots[sort][stored] if sort in self.slots else stored

    def arguments(self, step: ir.Step, stored: tuple[int, ...]) -> tuple[int, ...]:
        if not self.slots:
            return stored
        pairs = zip(step.parameters, stored, strict=True)
        return tuple(self.slot(p.type.sort, code) if isinstance(p.type, ir.RefType) else code for p, code in pairs)

    def then(self, later: Renaming) -> Renaming:
        """After the stored state has been renamed once more."""
        moved = {sort: [self.slot(sort, slot) for slot in slots] for sort, slots in later.slots.items()}
        return Renaming({**self.slots, **moved}) if moved else self
