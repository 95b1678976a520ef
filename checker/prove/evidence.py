"""The transitions that a rank has to fit, as the values of every measure before and after."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quiesce.checker import folding, ir
from quiesce.checker.explore.space import Action
from quiesce.checker.problem import State
from quiesce.checker.prove.rank import Helper, Measure, Order, Part, Rank, Wait
from quiesce.checker.prove.ranking_claims import FALLS, NAMED, NEVER_RISES, SAME_SUBJECT
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.vocabulary import Vocabulary, is_present
from quiesce.checker.stepper import Transition

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]
KINDS = 10_000
"""Past this many kinds of state, a survey seeks no more samples."""


class Fact(NamedTuple):
    """A step without a fault, after which an entity is still pending. A mere state is a step that stands still."""

    before: int
    after: int
    """With `before`, a row of values."""
    step: int
    subjects: int
    """The entities that took it, a byte each."""


class Witness(NamedTuple):
    state: State
    slot: int
    """The pending entity."""
    action: Action


def _table(facts: Sequence[Fact]) -> Numbers:
    return np.array(facts, np.intp).reshape(len(facts), len(Fact._fields)).T


class Evidence:
    def __init__(self, vocabulary: Vocabulary, samples: Samples) -> None:
        self.vocabulary, self.samples, self.still = vocabulary, samples, len(vocabulary.model.steps)
        self.sampled: dict[Fact, Witness] = {}
        helpers, entity = vocabulary.helpers, [vocabulary.entity]
        telling = (*vocabulary.declared, *(helper.due for helper in helpers))
        exprs = {measure: measure.expr for measure in (*telling, *vocabulary.fields)}
        for path in (subject for helper in helpers for subject in helper.subjects):
            exprs[path] = folding.choose(is_present(path.expr), path.expr, ir.Const(0, path.expr.type), path.expr.type)
        self._column = {measure: column for column, measure in enumerate(exprs)}
        self._functions = [samples.stepper.function(entity, expr) for expr in exprs.values()]
        self._is_pending = samples.stepper.function(entity, vocabulary.pending.expr)
        self._rows: dict[bytes, int] = {}
        self._row_of: dict[tuple[State, int], int] = {}
        self._matrix = np.zeros((len(exprs), 0), np.uint8)
        self._telling = self._functions[: len(telling)]
        self._kinds: set[bytes] = set()
        self._surveyed, self._table = 0, _table([])

    def pending(self, state: State) -> Iterator[int]:
        slots = self.samples.problem.layout.slots(state, self.vocabulary.sort)
        return (slot for slot in slots if self._is_pending(state, slot))

    def _row(self, state: State, slot: int) -> int:
        if (state, slot) not in self._row_of:
            values = bytes([function(state, slot) for function in self._functions])
            self._row_of[state, slot] = self._rows.setdefault(values, len(self._rows))
        return self._row_of[state, slot]

    def column(self, measure: Measure) -> NDArray[np.uint8]:
        """Its value in each row."""
        if self._matrix.shape[1] < len(self._rows):
            fresh = np.frombuffer(b"".join(islice(self._rows, self._matrix.shape[1], None)), np.uint8)
            self._matrix = np.hstack((self._matrix, np.ascontiguousarray(fresh.reshape(-1, len(self._column)).T)))
        return np.asarray(self._matrix[self._column[measure]])

    def _facts(self, state: State, slot: int, transitions: Iterable[Transition]) -> Iterator[tuple[Fact, Witness]]:
        """That of the state itself, and then those of the transitions."""
        row = self._row(state, slot)
        yield Fact(row, row, self.still, 0), Witness(state, slot, Action(self.still, ()))
        for taken in transitions:
            if taken.target is not None and not taken.faults and self._is_pending(taken.target, slot):
                given = zip(self.vocabulary.model.steps[taken.step].parameters, taken.arguments, strict=True)
                subjects = int.from_bytes(bytes(code for p, code in given if isinstance(p.type, ir.RefType)))
                fact = Fact(row, self._row(taken.target, slot), taken.step, subjects)
                yield fact, Witness(state, slot, Action(taken.step, taken.arguments))

    def learn(self, state: State, slot: int, transitions: Iterable[Transition]) -> list[Fact]:
        """Take in every step from a sample."""
        found = dict(self._facts(state, slot, transitions))
        for fact, witness in found.items():
            self.sampled.setdefault(fact, witness)
        return list(found)

    def fact(self, witness: Witness) -> Fact:
        state, slot, (step, arguments) = witness
        taken = self.samples.transitions(state, step) if step != self.still else []
        return [*self._facts(state, slot, (each for each in taken if each.arguments == arguments))][-1][0]

    def survey(self) -> None:
        """Learn from each sample that differs from all before it in a declared measure, or in the steps that are due.

        What follows from such a state is sampled too, because the rare turns of a goal lie close together.
        """
        samples, states = self.samples, [*islice(self.samples.origin, self._surveyed, None)]
        for state in states:
            for slot in self.pending(state):
                if (kind := bytes([function(state, slot) for function in self._telling])) not in self._kinds:
                    self._kinds.add(kind)
                    self.learn(state, slot, transitions := samples.stepper.successors(state))
                    states += samples.extend(state, transitions) if len(self._kinds) < KINDS else ()
        self._surveyed = len(samples.origin)

    def graph(self, supposed: Sequence[Fact] = ()) -> Graph:
        """All that has been learnt, and these."""
        self._table = np.hstack((self._table, _table([*islice(self.sampled, self._table.shape[1], None)])))
        return self._graph(np.hstack((self._table, _table(supposed))))

    def _graph(self, table: Numbers) -> Graph:
        before, after, step, subjects = table
        return Graph(self, np.flatnonzero(np.bincount(table[:2].ravel())), before, after, step, subjects)

    def verdict(self, rank: Rank, fact: Fact) -> tuple[str, Rank] | None:
        """The claim that a fact breaks, if any, and the parts that this rests on."""
        graph = self._graph(_table([fact]))
        for at, part in enumerate(rank, 1):
            for claim, broken in graph.against(part).items():
                if broken.any():
                    return claim, rank[:at]
            if not len((graph := graph.level_in(part)).step):
                return None
        return (NAMED, rank) if fact.step == self.still else None


@dataclass(frozen=True)
class Graph:
    """The rows in which some first parts of a rank name no step, and the facts that leave those parts level."""

    evidence: Evidence
    rows: Numbers
    before: Numbers
    after: Numbers
    step: Numbers
    subjects: Numbers
    fixed: tuple[Measure, ...] = ()
    """Those that the first parts put in order."""

    def only(self, facts: Mask) -> Graph:
        before, after, step, subjects = (each[facts] for each in (self.before, self.after, self.step, self.subjects))
        return replace(self, before=before, after=after, step=step, subjects=subjects)

    def facts(self) -> list[Fact]:
        return [Fact(*fact) for fact in np.column_stack((self.before, self.after, self.step, self.subjects)).tolist()]

    def values(self, measure: Measure, rows: Numbers) -> NDArray[np.uint8]:
        return self.evidence.column(measure)[rows]

    def due(self, wait: Wait, rows: Numbers) -> Mask:
        due = self.values(wait.measure, rows).astype(np.bool_)
        return due & np.isin(self.values(wait.context, rows), wait.values) if wait.context else due

    def _heights(self, order: Order, rows: Numbers) -> Numbers:
        return np.array(order.heights, np.intp)[self.values(order.measure, rows)]

    def _subjects(self, helper: Helper, rows: Numbers) -> Numbers:
        packed = np.zeros(len(rows), np.intp)
        for subject in helper.subjects:
            packed = packed << 8 | self.values(subject, rows)
        return packed

    def against(self, part: Part) -> dict[str, Mask]:
        """The facts that would break each claim, if this part came next."""
        if isinstance(part, Order):
            return {NEVER_RISES: self._heights(part, self.after) > self._heights(part, self.before)}
        old, new, subjects = (
            self.due(part, self.before),
            self.due(part, self.after),
            self._subjects(part.helper, self.before),
        )
        return {
            NEVER_RISES: new & ~old if part.above else old & ~new,
            FALLS: old & new & (self.step == part.helper.step) & (self.subjects == subjects),
            SAME_SUBJECT: old & new & (self._subjects(part.helper, self.after) != subjects),
        }

    def allows(self, part: Part) -> bool:
        return not any(broken.any() for broken in self.against(part).values())

    def level_in(self, part: Part) -> Graph:
        """What is left for the parts after this one."""
        if isinstance(part, Order):
            level = self.only(self._heights(part, self.after) == self._heights(part, self.before))
            return replace(level, fixed=(*self.fixed, part.measure))
        level = self.only(~(self.due(part, self.before) | self.due(part, self.after)))
        return replace(level, rows=self.rows[~self.due(part, self.rows)])
