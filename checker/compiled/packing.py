"""Where each field lies in a state of a few 64-bit words.

A field's slots lie side by side in one word, so code picks a slot with a shift and a state never leaves the registers.
Entities are never removed, so one count for each sort says which slots are in use. An unused slot holds code 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce.checker.analysis.narrowing import Field, Narrowed
from quiesce.checker.problem import Layout, State

WORD = 64


class Run(NamedTuple):
    """Neighbouring slots in one word."""

    word: int
    shift: int
    slots: range


@dataclass(frozen=True)
class Place:
    values: tuple[int, ...]
    """The value that each code stands for."""
    width: int
    runs: tuple[Run, ...]
    """None for a constant, and several only if the slots need more than a word."""

    @property
    def consecutive(self) -> bool:
        return self.values[-1] - self.values[0] == len(self.values) - 1

    def locate(self, slot: int) -> tuple[int, int]:
        run = next(run for run in self.runs if slot in run.slots)
        return run.word, run.shift + (slot - run.slots.start) * self.width

    def column(self, words: NDArray[np.uint64], slot: int = 1) -> NDArray[np.uint8]:
        """A slot's value in many states, given an array for each word."""
        word, shift = self.locate(slot) if self.runs else (0, 0)
        codes: NDArray[np.uint64] = words[word] >> shift & (1 << self.width) - 1
        return np.array(self.values, np.uint8)[codes.view(np.int64)]


def _coded(values: tuple[int, ...]) -> tuple[int, ...]:
    """Gaps are closed only if that saves a bit, and the tables that convert each way fit in a word."""
    spanned = tuple(range(values[0], values[-1] + 1))
    width = (len(values) - 1).bit_length()
    fits = max(len(values) * values[-1].bit_length(), (values[-1] + 1) * width) <= WORD
    return values if fits and width < (len(spanned) - 1).bit_length() else spanned


class Packing:
    def __init__(self, narrowed: Narrowed) -> None:
        self.narrowed, self.sizes = narrowed, narrowed.sizes
        self._filled = [0]
        wanted = {field: (_coded(values), self.sizes[field[0]]) for field, values in narrowed.values.items()}
        wanted |= {(sort, Layout.USED): (tuple(range(size + 1)), 1) for sort, size in self.sizes.items()}
        wanted |= {("", str(budget)): (tuple(range(count + 1)), 1) for budget, count in narrowed.budgets.items()}
        widest_first = sorted(wanted, key=lambda key: -(len(wanted[key][0]) - 1).bit_length() * wanted[key][1])
        places = {key: self._place(*wanted[key]) for key in widest_first}
        self.fields: dict[Field, Place] = {field: places[field] for field in narrowed.values}
        self.counts = {sort: places[sort, Layout.USED] for sort in self.sizes}
        self.spent = {budget: places["", str(budget)] for budget in narrowed.budgets}
        self.words = len(self._filled)

    def _place(self, values: tuple[int, ...], slots: int) -> Place:
        width, runs = (len(values) - 1).bit_length(), []
        for first in range(1, slots + 1, WORD // width) if width else ():
            covered = range(first, min(first + WORD // width, slots + 1))
            if min(self._filled) + width * len(covered) > WORD:
                self._filled.append(0)
            word = next(i for i, filled in enumerate(self._filled) if filled + width * len(covered) <= WORD)
            runs.append(Run(word, self._filled[word], covered))
            self._filled[word] += width * len(covered)
        return Place(values, width, tuple(runs))

    def without(self, budgets: Iterable[int]) -> NDArray[np.uint64]:
        """A mask for each word, of all but these budgets."""
        masks = np.full(self.words, ~np.uint64(0))
        for place in map(self.spent.__getitem__, budgets):
            word, shift = place.locate(1)
            masks[word] &= ~np.uint64((1 << place.width) - 1 << shift)
        return masks

    def mask(self, fields: Iterable[Field]) -> list[int]:
        """For each word, the bits of these fields and of the counts of entities."""
        masks = [0] * self.words
        for place in (*map(self.fields.__getitem__, fields), *self.counts.values()):
            for run in place.runs:
                masks[run.word] |= (1 << place.width * len(run.slots)) - 1 << run.shift
        return masks

    def pack(self, state: State) -> list[int]:
        layout, words = self.narrowed.problem.layout, [0] * self.words
        used = {sort: list(layout.slots(state, sort)) for sort in self.counts}
        entries = [(place, 1, len(used[sort])) for sort, place in self.counts.items()]
        entries += [(place, 1, state[layout.spent + budget]) for budget, place in self.spent.items()]
        entries += [(p, slot, state[layout.base[f] + slot]) for f, p in self.fields.items() for slot in used[f[0]]]
        for place, slot, value in entries:
            if place.runs:
                word, shift = place.locate(slot)
                words[word] |= place.values.index(value) << shift
        return words
