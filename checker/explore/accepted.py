"""A contract's `accepted` list: the failures that its owner knows of.

An entry is `property`, or `property@scenario` with the scenario's parts joined by `+`. It covers every scenario that
has at least those parts, so a harmless further fault needs no entry of its own.
"""

from collections import Counter
from collections.abc import Iterable

from quiesce.checker.results.story import Scenario


def parse(entry: str) -> tuple[str, tuple[str, ...]]:
    """An entry's property, and the parts of its scenario."""
    property, _, scenario = entry.partition("@")
    return property.strip(), tuple(part.strip() for part in scenario.split("+") if part.strip())


def covering(entries: Iterable[str], property: str, scenario: Scenario | None) -> list[str]:
    """The entries that cover a failure. Where its scenario is not known, only a bare property does."""
    parts = Counter((*scenario.marks, *scenario.faults) if scenario else ())
    return [entry for entry in entries if parse(entry)[0] == property and Counter(parse(entry)[1]) <= parts]


def accepts(entries: Iterable[str], property: str, scenario: Scenario | None) -> bool:
    return bool(covering(entries, property, scenario))
