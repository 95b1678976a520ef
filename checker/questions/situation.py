"""The states of one scope in which an entity has the given rows, and the given faults have just struck."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations, islice, product
from operator import or_
from typing import Generic

from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.space import Action, N, Tags
from quiesce.checker.problem import Budget, State
from quiesce.checker.questions.rows import RowReader

SOURCES = 200
"""Among this many of the nearest states in which the faults can strike, the story takes the cheapest."""


@dataclass(frozen=True)
class Situation(Generic[N]):
    findings: Findings[N]
    slot: int
    nodes: N
    actions: Sequence[Action]
    """A cheap way to one of them."""

    def onward(self) -> N:
        """All that they lead to with no further fault."""
        space, marks, nodes = self.findings.space, self.findings.scenarios.marks, self.nodes
        while True:
            nodes = space.closure(nodes)
            marked = (targets for tags, targets in space.crossings(nodes).items() if marks.issuperset(tags))
            if len(larger := reduce(or_, marked, nodes)) == len(nodes):
                return nodes
            nodes = larger


def struck(
    findings: Findings[N], reader: RowReader, given: Mapping[str, str], faults: Sequence[str]
) -> Iterator[Situation[N]]:
    """The rows come first, and then each fault at once."""
    space = findings.space

    def is_fault(tags: Tags, kind: str) -> bool:
        return list(map(Budget((kind,), 1).covers, findings.scenarios.faults(tags))) == [True]

    def can_strike(node: int, kinds: Sequence[str]) -> bool:
        return not kinds or any(
            is_fault(tags, kinds[0]) and can_strike(to, kinds[1:]) for to, tags in space.edges(node) if tags
        )

    def strikes(state: State, kinds: Sequence[str]) -> Iterator[tuple[Action, ...]]:
        if not kinds:
            yield ()
        for move in findings.moves.leaving(state) if kinds else ():
            if move.target is not None and is_fault(move.faults, kinds[0]):
                yield from ((Action(move.step, move.arguments), *rest) for rest in strikes(move.target, kinds[1:]))

    for slot in reader.slots(findings.problem):
        before = nodes = space.where(reader.condition(given, slot))
        for kind in faults:
            after = (targets for tags, targets in space.crossings(nodes).items() if is_fault(tags, kind))
            nodes = reduce(or_, after, space.nodes([]))
        if len(nodes):
            if not can_strike(source := space.cheapest(before), faults):
                able = (node for node in sorted(before) if can_strike(node, faults))
                source = space.cheapest(space.nodes(list(islice(able, SOURCES))))
            path = space.path(source)
            yield Situation(findings, slot, nodes, [*path, *next(strikes(findings.moves.after(path), faults))])


def caused(
    findings: Findings[N], reader: RowReader, given: Mapping[str, str], faults: Sequence[str]
) -> Iterator[Situation[N]]:
    """The faults come at any time before, and there is no other."""
    scenarios, marks = findings.scenarios, sorted(findings.scenarios.marks)
    details = product(*(filter(Budget((kind,), 1).covers, findings.model.faults) for kind in faults))
    some_marks = list(chain.from_iterable(combinations(marks, size) for size in range(len(marks) + 1)))
    wanted = sorted({scenarios.extended(some, each) for each in details for some in some_marks}, key=scenarios.size)
    for slot in reader.slots(findings.problem):
        rows = findings.space.where(reader.condition(given, slot))
        if reached := {tags: nodes for tags in wanted if len(nodes := rows & scenarios.reached(tags))}:
            first = next(iter(reached))
            yield Situation(findings, slot, reduce(or_, reached.values()), findings.walk(first, reached[first])[1])
