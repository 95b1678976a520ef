"""Which states each scenario reaches. A scenario is the faults spent on the way, in any order, and the marks met."""

from collections import deque
from collections.abc import Collection, Iterator
from typing import Generic

from quiesce.checker.explore.space import N, Space, Tags


def within(small: Tags, large: Tags) -> bool:
    return all(small.count(tag) <= large.count(tag) for tag in small)


class Scenarios(Generic[N]):
    """Here a scenario is its sorted tags. With `only`, other faults may happen and are not told apart."""

    def __init__(self, space: Space[N], marks: Collection[str], only: Collection[str] | None = None) -> None:
        self.space, self.marks, self._only = space, frozenset(marks), only
        self._reached: dict[Tags, N] = {}
        self._entries: dict[Tags, N] = {(): space.nodes([0])}
        self._visited = 0
        self._surveys: dict[tuple[int | None, int | None], tuple[list[Tags], int | None]] = {}

    def faults(self, scenario: Tags) -> Tags:
        return tuple(tag for tag in scenario if tag not in self.marks)

    def extended(self, scenario: Tags, tags: Tags) -> Tags:
        """A fault counts each time, and a mark once."""
        faults = (tag for tag in self.faults(scenario + tags) if self._only is None or tag in self._only)
        return tuple(sorted((*faults, *self.marks.intersection(scenario + tags))))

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
            self._visited += size
            for tags, targets in self.space.crossings(nodes).items():
                if (further := self.extended(scenario, tags)) == scenario:
                    nodes |= targets
                else:
                    self._entries[further] = self._entries[further] | targets if further in self._entries else targets
            if len(nodes) == size:
                break
        return nodes

    def survey(self, effort: int | None = None, max_faults: int | None = None) -> tuple[list[Tags], int | None]:
        """The scenarios that can happen, the smallest first, and None if that is all of them.

        It stops after visiting `effort` nodes, and then gives the number of faults up to which the list is whole.
        """
        if (effort, max_faults) not in self._surveys:
            whole = self._advance(effort, max_faults)
            found = [
                s for s, nodes in self._reached.items() if len(nodes) and (whole is None or self.size(s)[0] <= whole)
            ]
            self._surveys[effort, max_faults] = sorted(found, key=self.size), whole
        return self._surveys[effort, max_faults]

    def _advance(self, effort: int | None, max_faults: int | None) -> int | None:
        count = 0
        while self._entries:
            if max_faults is not None and count > max_faults:
                return max_faults
            level = sorted(scenario for scenario in self._entries if len(self.faults(scenario)) <= count)
            for scenario in level:
                if effort is not None and self._visited > effort:
                    return count - 1
                self.reached(scenario)
            count += not level
        return None

    def size(self, scenario: Tags) -> tuple[int, int, Tags]:
        return len(self.faults(scenario)), len(scenario), scenario

    def minimal(self, scenarios: Collection[Tags]) -> list[Tags]:
        """Those that are not another, with the same marks, plus further faults."""
        kept: list[Tags] = []
        for scenario in sorted(scenarios, key=self.size):
            marks = self.marks.intersection(scenario)
            if not any(within(other, scenario) and marks == self.marks.intersection(other) for other in kept):
                kept.append(scenario)
        return kept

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
