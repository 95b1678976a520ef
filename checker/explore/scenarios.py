"""Which states each scenario reaches. A scenario is the faults spent on the way, in any order, and the marks met."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, combinations
from typing import Generic

from quiesce.checker.explore.space import N, Space, Tags

OTHER: Tags = ("(other)",)
"""Stands for every scenario that is not told apart."""


def _parts(scenario: Tags) -> Iterator[Tags]:
    return chain.from_iterable(combinations(scenario, size) for size in range(len(scenario) + 1))


def within(small: Tags, large: Tags) -> bool:
    return all(small.count(tag) <= large.count(tag) for tag in small)


class Scenarios(Generic[N]):
    """Here a scenario is its sorted tags. With `only`, any that is no part of one of those is OTHER."""

    def __init__(self, space: Space[N], marks: Collection[str], only: Iterable[Tags] | None = None) -> None:
        assert only is None or not (space.reduction and space.reduction.ordered), "OTHER does not count its faults"
        self.space, self.marks = space, frozenset(marks)
        self._only = None if only is None else {part for scenario in only for part in _parts(scenario)}
        self._reached: dict[Tags, N] = {}
        self._entries: dict[Tags, N] = {(): space.nodes([0])}

    def faults(self, scenario: Tags) -> Tags:
        return tuple(tag for tag in scenario if tag not in self.marks)

    def extended(self, scenario: Tags, tags: Tags) -> Tags:
        """A fault counts each time, and a mark once."""
        further = tuple(sorted((*self.faults(scenario + tags), *self.marks.intersection(scenario + tags))))
        return further if self._only is None or further in self._only else OTHER

    def affords(self, scenario: Tags) -> bool:
        """A reduced graph also has walks that spend more than the scope allows."""
        return not self.space.reduction or self.space.reduction.affords(scenario)

    def smaller(self, scenario: Tags) -> Iterator[Tags]:
        """The scenario without each of its tags in turn."""
        return iter(dict.fromkeys(scenario[:at] + scenario[at + 1 :] for at in range(len(scenario))))

    def reached(self, scenario: Tags) -> N:
        """The nodes that some behaviour reaches in exactly this scenario."""
        if scenario not in self._reached:
            for smaller in self.smaller(scenario):
                self.reached(smaller)
            self._reached[scenario] = self._spread(scenario)
        return self._reached[scenario]

    def _spread(self, scenario: Tags) -> N:
        nodes = self._entries.pop(scenario, self.space.nodes([]))
        while len(nodes):
            nodes = self.space.closure(nodes)
            size = len(nodes)
            for tags, targets in self.space.crossings(nodes).items():
                if (further := self.extended(scenario, tags)) == scenario:
                    nodes |= targets
                elif self.affords(further):
                    self._entries[further] = self._entries[further] | targets if further in self._entries else targets
            if len(nodes) == size:
                break
        return nodes

    def survey(self, max_faults: int | None = None) -> list[Tags]:
        """The scenarios that can happen, the smallest first."""

        def wanted(scenarios: Iterable[Tags]) -> list[Tags]:
            return [each for each in scenarios if max_faults is None or len(self.faults(each)) <= max_faults]

        while waiting := wanted(self._entries):
            # Any scenario may lead into OTHER, so that comes last.
            for scenario in [each for each in waiting if each != OTHER] or waiting:
                self.reached(scenario)
        return sorted(wanted(scenario for scenario, nodes in self._reached.items() if len(nodes)), key=self.size)

    def size(self, scenario: Tags) -> tuple[int, int, Tags]:
        return len(self.faults(scenario)), len(scenario), scenario

    def minimal(self, scenarios: Collection[Tags]) -> list[Tags]:
        """Those that are not another, with the same marks, plus further faults."""
        kept: dict[frozenset[str], set[Tags]] = {}
        for scenario in sorted(scenarios, key=len):
            if (alike := kept.setdefault(self.marks.intersection(scenario), set())).isdisjoint(_parts(scenario)):
                alike.add(scenario)
        return sorted(chain.from_iterable(kept.values()), key=self.size)

    def walk(self, scenario: Tags, targets: N) -> list[tuple[int, Tags]]:
        """A shortest walk to one of `targets` in exactly this scenario: the nodes after the first, with their tags."""
        Place = tuple[int, Tags]
        parents: dict[Place, tuple[Place, Tags]] = {}
        start: Place = (0, ())
        queue, allowed = deque([start]), dict[tuple[Tags, Tags], Tags | None]()
        while (place := queue.popleft())[1] != scenario or place[0] not in targets:
            for target, tags in self.space.edges(place[0]):
                if (place[1], tags) not in allowed:
                    further = self.extended(place[1], tags)
                    allowed[place[1], tags] = further if within(further, scenario) else None
                if (so_far := allowed[place[1], tags]) is not None and (target, so_far) not in parents:
                    parents[target, so_far] = (place, tags)
                    queue.append((target, so_far))
        walk = []
        while place != start:
            walk.append((place[0], parents[place][1]))
            place = parents[place][0]
        return walk[::-1]
