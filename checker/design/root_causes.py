"""Groups failures by the rule that removes them, which is found by telling their stories again under other rules.

That costs milliseconds where a search costs seconds. It shows that these stories end well, and nothing about others.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.design.retrying import Retold, Retrier
from quiesce.checker.explore.replay import Counterexample
from quiesce.checker.language import Settings
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.problem import Contract, Problem, assignment, values_of
from quiesce.checker.results.check import Failure, RootCause
from quiesce.checker.results.design import Difference
from quiesce.checker.results.story import Story

Change = tuple[str, int]
"""A rule, with the code of its new value."""
Fix = tuple[Change, ...]
"""The first removes the failure. The others remove those that its story would meet next."""
MOST_CHANGES = 5
WIDTH = 6
"""How many sets of each size are grown further."""


class Told(NamedTuple):
    id: str
    properties: tuple[str, ...]
    """All that it breaks."""
    story: Story
    problem: Problem
    example: Counterexample


def told_once(
    failures: Sequence[Failure | Difference], examples: Mapping[int, tuple[Problem, Counterexample]]
) -> list[Told]:
    """A wedge that breaks several properties is one. `examples` go by the identity of each story."""
    breaks: dict[str, tuple[str, ...]] = {}
    for each in failures:
        breaks[each.same_as or each.id] = (*breaks.get(each.same_as, ()), each.property)
    return [
        Told(each.id, breaks[each.id], each.story, *examples[id(each.story)]) for each in failures if not each.same_as
    ]


def ungrouped(failures: Sequence[Told]) -> tuple[RootCause, ...]:
    return tuple(RootCause((each.id,), each.properties) for each in failures)


def root_causes(
    failures: Sequence[Told], guides: Sequence[Contract], progress: Callable[[str], None]
) -> tuple[RootCause, ...]:
    """Of failures under one contract, the worst first. A fix takes its values from the `guides`, the first first.

    Only an extension's own rules may take any value: most other values are shortcuts that end one story and spoil
    another.
    """
    if not failures:
        return ()
    problem, groups = failures[0].problem, list[_Group]()
    tiers = [_changes(problem, guides[: length + 1]) for length in range(len(guides))]
    retrier = cache(lambda problem: Retrier(problem, 0))
    for at, told in enumerate(sorted(failures, key=_cost)):
        progress(f"{problem.contract.name}: looking for fixes, {at} of {len(failures)}")
        _place(_Trial(told, retrier(told.problem)), groups, tiers)
    headlines = {name for name, declared in problem.model.properties.items() if declared.headline}
    causes = [group.result(problem.model) for group in groups]
    return tuple(sorted(causes, key=lambda cause: headlines.isdisjoint(cause.properties)))


def _cost(told: Told) -> tuple[int, bool, int]:
    story, headline = told.story, told.problem.model.properties[told.example.property].headline
    return len(story.scenario.faults if story.scenario else ()), not headline, len(told.example.prefix)


def _changes(problem: Problem, guides: Sequence[Contract]) -> list[Change]:
    model, contents = problem.model, contents_of(problem.model.definition)
    added = {
        name
        for each in contents.classes
        if issubclass(each, Settings) and contents.is_added(each)
        for name in vars(each)
    }
    codes = {name: values_of(spec.type) for name, spec in model.rules.items() if not spec.about.assumption}
    guided = (
        (name, code)
        for guide in guides
        for name, values in codes.items()
        for code, value in enumerate(values)
        if name in guide.rules and assignment(name, value) == assignment(name, guide.rules[name])
    )
    free = ((name, code) for name in codes if name in added for code in range(len(codes[name])))
    return [(name, code) for name, code in dict.fromkeys((*guided, *free)) if code != problem.settings[name]]


class _Trial:
    """One failure's story, under one set of changes after another."""

    def __init__(self, told: Told, retrier: Retrier) -> None:
        self.told, self._retrier = told, retrier
        self._codes = {name: told.problem.settings[name] for name in told.problem.model.rules}
        self._retold: dict[frozenset[Change], Retold] = {}
        self._original = self._under(()).moves(told.example)

    def _under(self, fix: Fix) -> Retrier:
        self._retrier.use(self._codes | dict(fix))
        return self._retrier

    def _read(self, fix: Fix, example: Counterexample) -> Mapping[str, int]:
        found = self._under(fix).exact(example)
        return found.rules if found else {}

    @cached_property
    def _first_read(self) -> Mapping[str, int]:
        return self._read((), self.told.example)

    def retold(self, fix: Fix) -> Retold:
        if (key := frozenset(fix)) not in self._retold:
            self._retold[key] = self._under(fix).retold(self.told.example, self._original)
        return self._retold[key]

    def ends_well(self, fix: Fix, faithful: bool = False) -> bool:
        retold = self.retold(fix)
        return retold.left is None and retold.whole and (retold.faithful or not faithful)

    def needs(self, fix: Fix) -> bool:
        """Whether the fix works here, and its first change is what removes the failure."""
        removes = fix[0][0] in self._first_read and not self._under(fix[:1]).exact(self.told.example)
        return removes and self.ends_well(fix, faithful=True) and not self.ends_well(fix[1:])

    def _grown(self, fix: Fix, changes: Sequence[Change]) -> Iterator[Fix]:
        """Each by a change that removes the failure which is left."""
        left = self.retold(fix).left if fix else self.told.example
        read = self._read(fix, left).keys() - dict(fix).keys() if left else set()
        for larger in ((*fix, change) for change in changes if change[0] in read):
            if left and not self._under(larger).exact(left):
                yield larger

    def smallest(self, changes: Sequence[Change], known: Sequence[Change], faithful: bool) -> Fix:
        """Of equals, one with changes that are `known`, and then the one that acts nearest to the failure."""
        level: list[Fix] = [()]
        for _ in range(MOST_CHANGES):
            level = [larger for fix in level[:WIDTH] for larger in self._grown(fix, changes)]
            level = [fix for fix in level if self.retold(fix).faithful or not faithful]
            level.sort(key=lambda fix: (len(set(fix).difference(known)), -self.retold(fix).shared))
            for fix in filter(self.ends_well, level):
                return self._pruned(fix, faithful)
        return ()

    def pruned_whole(self, changes: Sequence[Change]) -> Fix:
        """For a failure that only several changes together remove."""
        every = tuple(dict(reversed(changes)).items())
        return self._pruned(every, faithful=False) if every and self.ends_well(every) else ()

    def _pruned(self, fix: Fix, faithful: bool) -> Fix:
        for change in fix:
            if (rest := tuple(each for each in fix if each != change)) and self.ends_well(rest, faithful):
                fix = rest
        return fix


@dataclass
class _Group:
    fix: Fix
    trials: list[_Trial]

    def result(self, model: ir.Model) -> RootCause:
        told = [trial.told for trial in self.trials]
        broken = {name for each in told for name in each.properties}
        return RootCause(
            failures=tuple(each.id for each in told),
            properties=tuple(name for name in model.properties if name in broken),
            fix=tuple(assignment(name, values_of(model.rules[name].type)[code]) for name, code in self.fix),
            meaning=model.rules[self.fix[0][0]].about.meaning if self.fix else "",
        )


def _place(trial: _Trial, groups: list[_Group], tiers: Sequence[Sequence[Change]]) -> None:
    for group in sorted(groups, key=lambda group: len(group.fix)):
        if group.fix and group.fix[0] in tiers[0] and trial.needs(group.fix):
            return group.trials.append(trial)
    known = [change for group in groups for change in group.fix]
    # A rule that only keeps the story's faults from happening is the last resort.
    tries = (trial.smallest(changes, known, faithful) for changes in tiers for faithful in (True, False))
    fix = next(filter(None, tries), ()) or trial.pruned_whole(tiers[-1])
    for group in (group for group in groups if group.fix[:1] == fix[:1]):
        united = (*group.fix, *(change for change in fix if change[0] not in dict(group.fix)))
        fits = all(each.ends_well(united) for each in (*group.trials, trial)) if fix else False
        if fits or (not fix and _guard(trial) == _guard(group.trials[0])):
            group.fix = united
            return group.trials.append(trial)
    groups.append(_Group(fix, [trial]))


def _guard(trial: _Trial) -> str:
    """With no fix, failures share a root cause if the same guard decides them."""
    story = trial.told.story
    return story.guards[0].text if story.guards else story.summary
