"""A contract's `accepted` list. An entry is a whole property, or `property@scenario` for exactly that scenario."""

from collections.abc import Iterable
from functools import lru_cache

from quiesce.checker.errors import unknown
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.ir import Model
from quiesce.checker.problem import Contract
from quiesce.checker.results.story import parts_of


@lru_cache(maxsize=1 << 14)
def parse(entry: str) -> tuple[str, str]:
    """An entry's property, and its scenario if it has one."""
    property, _, scenario = entry.partition("@")
    return property.strip(), scenario.strip()


def covering(entries: Iterable[str], property: str, scenario: str | None) -> list[str]:
    """The entries that cover a failure. Where its scenario is not known, only a bare property does."""
    parts = None if scenario is None else parts_of(scenario)
    own = ((entry, parse(entry)[1]) for entry in entries if parse(entry)[0] == property)
    return [entry for entry, named in own if not named or parts_of(named) == parts]


def check_entries(model: Model, narration: type[Narrator], contract: Contract) -> None:
    """A misspelt scenario would accept nothing, and say nothing."""
    valid = [*model.faults, *narration.marks.values(), *filter(None, [narration.unmarked])]
    for entry in contract.accepted:
        for part, _ in parts_of(parse(entry)[1]):
            if part not in valid:
                raise unknown("part of a scenario", part, valid, f"{contract.name}: accepted entry {entry!r}")
