"""Merges states that differ only in which slots their entities have.

A model cannot tell slots apart, entities are never removed, and a new one takes the next slot. So permuting the
slots in use, together with every reference to them, maps behaviours to behaviours. Any such permutation is sound.
For safety alone, `Symmetry` sorts each sort's entities by all that can be seen of them, and leaves ties as they are.
A loop must also keep its names, or it could seem fair to one entity by moving another. So `SteadySymmetry` sorts only
by facts that no loop can change.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Field
from quiesce.checker.analysis.steady import ENTITY
from quiesce.checker.compiled.assembly import ALL, Function, Operand
from quiesce.checker.compiled.expressions import Registers, changed_records, word
from quiesce.checker.compiled.packing import WORD, Packing, Place
from quiesce.checker.explore.renaming import Renaming

MAX_SWAPS = WORD - 1


class Symmetry:
    def __init__(self, packing: Packing) -> None:
        self.packing = packing
        sorts = packing.narrowed.problem.model.sorts
        self.places = {field: place for field, place in packing.fields.items() if place.width}
        self.referents = {
            field: type_.sort
            for field in self.places
            if isinstance(type_ := sorts[field[0]].fields[field[1]].type, ir.RefType)
        }
        # The sort with the most state has the fewest ties, and its references then break the ties of the others.
        self.order = sorted(sorts, key=lambda sort: -sum(place.width for _, place in self._own(sort)))
        self.seen: Sequence[Field] = list(self.places)
        """A transition that changes none of these leaves a sorted state sorted."""

    @cached_property
    def swaps(self) -> list[tuple[str, int]]:
        """A bubble sort of each sort that has room for a whole one. Each entry may exchange a slot with the next."""
        swaps: list[tuple[str, int]] = []
        for sort in self.order:
            more = [(sort, slot) for last in range(self.packing.sizes[sort], 1, -1) for slot in range(1, last)]
            if len(swaps) + len(more) <= MAX_SWAPS and all(len(place.runs) == 1 for _, place in self._own(sort)):
                swaps += more
        return swaps

    def _own(self, sort: str) -> list[tuple[Field, Place]]:
        return [(field, place) for field, place in self.places.items() if field[0] == sort]

    def text(self) -> str:
        """`rename` sorts records in place. `sort` does one state, and returns a bit for each swap that it made."""
        code = Function("sort", "ptr %row")
        state = Registers.of_row(code, self.packing, "%row", 0)
        made: Operand = 0
        for position, (sort, slot) in enumerate(self.swaps):
            smaller: Operand = 0
            for this, following in reversed(
                list(zip(*(self._keys(state, sort, s) for s in (slot, slot + 1)), strict=True))
            ):
                tied = code.op("and", code.compare("eq", following, this), smaller, 1)
                smaller = code.op("or", code.compare("ult", following, this), tied, 1)
            wrong = code.op("and", state.exists(sort, slot + 1), smaller, 1)
            made = code.op("or", made, code.select(wrong, 1 << position, 0))
            with state.when(wrong) as swapped:
                self._swap(swapped, sort, slot)
        for index, value in enumerate(state.words):
            code.store("%row", index, value)
        each = Function("rename", "ptr %records, i64 %count, ptr %rows")
        with changed_records(each, self.packing, self.packing.mask(self.seen)) as (row, *_):
            each.do(f"call i64 @sort(ptr {row})")
        return code.text(made) + each.text()

    def _masks(self, places: Sequence[Place], slot: int) -> Iterator[tuple[int, int, int]]:
        """A slot's bits, as a word, a width and a mask. The next slot's lie `width` bits higher."""
        masks: dict[tuple[int, int], int] = defaultdict(int)
        for place in places:
            index, shift = place.locate(slot)
            masks[index, place.width] |= (1 << place.width) - 1 << shift
        return ((index, width, mask) for (index, width), mask in masks.items())

    def _keys(self, state: Registers, sort: str, slot: int) -> list[Operand]:
        """What can be seen of an entity without naming a slot that is still to be sorted."""
        code, settled = state.code, self.order[: self.order.index(sort)]
        own = [
            place for field, place in self._own(sort) if field not in self.referents or self.referents[field] in settled
        ]
        keys: dict[int, Operand] = defaultdict(int)
        for index, width, mask in self._masks(own, 1):
            bits = code.op("and", code.op("lshr", state.values[word(index)], (slot - 1) * width), mask)
            keys[index] = code.op("or", keys[index], bits)
        pointed: Operand = 0
        for field, referent in self.referents.items():
            for holder in (
                range(1, self.packing.sizes[field[0]] + 1) if referent == sort and field[0] in settled else ()
            ):
                here = code.compare("eq", state.read(self.places[field], holder), slot)
                here = code.op("and", here, state.exists(field[0], holder), 1)
                pointed = code.op("or", code.op("shl", pointed, 1), code.widen(here))
        # Larger first: an entity that has moved on mostly has larger codes than a new one, so it stays where it is.
        return [code.op("xor", key, ALL) for key in (pointed, *keys.values())]

    def _swap(self, state: Registers, sort: str, slot: int) -> None:
        code = state.code
        for index, width, mask in self._masks([place for _, place in self._own(sort)], slot):
            before = state.values[word(index)]
            differing = code.op("and", code.op("xor", before, code.op("lshr", before, width)), mask)
            state.values[word(index)] = code.op(
                "xor", before, code.op("or", differing, code.op("shl", differing, width))
            )
        for field, referent in self.referents.items():
            for holder in range(1, self.packing.sizes[field[0]] + 1) if referent == sort else ():
                value = state.read(self.places[field], holder)
                moved = code.compare("ult", code.op("sub", value, slot), 2)
                moved = code.op("and", moved, state.exists(field[0], holder), 1)
                state.write(self.places[field], holder, code.op("xor", value, code.select(moved, slot ^ slot + 1, 0)))

    def renaming(self, made: int) -> Renaming:
        """From the swaps that `sort` made."""
        slots: dict[str, list[int]] = {}
        for position, (sort, slot) in enumerate(self.swaps):
            if made >> position & 1:
                names = slots.setdefault(sort, list(range(self.packing.sizes[sort] + 1)))
                names[slot : slot + 2] = names[slot + 1], names[slot]
        return Renaming(slots)


class SteadySymmetry(Symmetry):
    def __init__(self, packing: Packing, facts: Mapping[str, Sequence[ir.Expr]]) -> None:
        super().__init__(packing)
        self.order, self._facts = list(facts), {sort: some[:WORD] for sort, some in facts.items()}
        self.seen = sorted(ir.fields_read(*(fact for some in facts.values() for fact in some)))

    def _keys(self, state: Registers, sort: str, slot: int) -> list[Operand]:
        code, inner = state.code, state.copy()
        inner.values[ENTITY] = slot
        key: Operand = 0
        for fact in self._facts[sort]:
            key = code.op("or", code.op("shl", key, 1), code.widen(inner.test(fact)))
        return [code.op("xor", key, ALL)]
