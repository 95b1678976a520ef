"""Known failures, by cause. A failure is known if its cause is listed, and its scenario includes a listed one."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from quiesce.checker.documents import FORMAT, Document
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.results.check import Tally
from quiesce.checker.results.story import Scenario, parts_of

MAX_BYTES = 16 << 20
HEADING = """\
# Known failures, saved by --write-baseline. Under --baseline, a failure passes only if its property and cause
# are here, and its scenario has all the parts of one that is listed with them.
"""


class Cause(NamedTuple):
    property: str
    text: str


class Baseline:
    def __init__(self, failures: Iterable[tuple[Cause, str]] = ()) -> None:
        """From each failure's cause and the name of its scenario. Only the smallest scenarios are kept."""
        self.scenarios: dict[Cause, dict[str, frozenset[tuple[str, int]]]] = {}
        for cause, name in sorted(set(failures), key=lambda failure: (len(parts_of(failure[1])), failure)):
            if not self.knows(cause, name):
                self.scenarios.setdefault(cause, {})[name] = parts_of(name)

    @classmethod
    def of(cls, failures: Iterable[tuple[Cause, Iterable[Scenario]]]) -> "Baseline":
        return cls((cause, scenario.name) for cause, scenarios in failures for scenario in scenarios)

    def knows(self, cause: Cause, scenario: str) -> bool:
        return any(map(parts_of(scenario).issuperset, self.scenarios.get(cause, {}).values()))

    def tally(self, failures: Sequence[tuple[Cause, bool]], sought: Collection[str]) -> Tally:
        """From each failure that was found, with whether it is excused, and the properties that were searched whole."""
        found, new = {cause for cause, _ in failures}, {cause for cause, excused in failures if not excused}
        return Tally(len(new), len(found - new), sum(c.property in sought and c not in found for c in self.scenarios))

    @classmethod
    def read(cls, path: Path, properties: Collection[str]) -> "Baseline":
        document = Document.read(path, MAX_BYTES)
        if "format" not in document.data or not document.data.keys() <= {"format", "failures"}:
            raise QuiesceError(f"{path}: not a baseline; --write-baseline makes one")
        document.check_format()
        entries = document.take("failures", list, [])
        return cls(failure for entry in entries for failure in _listed(document, entry, properties))

    def text(self) -> str:
        """One wedge breaks several properties, so those with the same scenarios share an entry."""
        entries: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for cause, scenarios in sorted(self.scenarios.items()):
            entries.setdefault((cause.text, tuple(sorted(scenarios))), []).append(cause.property)
        lines = [f"{HEADING}format = {FORMAT}"]
        for (text, names), properties in sorted(entries.items()):
            lines += ["", "[[failures]]", f"cause = {_toml(text)}", f"properties = {_toml(properties)}"]
            lines += ["scenarios = [", *(f"    {_toml(name)}," for name in names), "]"]
        return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _listed(document: Document, entry: object, properties: Collection[str]) -> Iterator[tuple[Cause, str]]:
    table = document.inside(entry, {"cause", "properties", "scenarios"})
    text, names, scenarios = table.take("cause", str, ""), table.strings("properties"), table.strings("scenarios")
    if not (text and names and scenarios and all(map(str.strip, scenarios))):
        raise QuiesceError(f"{document.where(text or 'failures')}: a failure needs its cause, properties and scenarios")
    for name in names:
        if name not in properties:
            raise unknown("property", name, properties, document.where(name))
        yield from ((Cause(name, text), scenario) for scenario in scenarios)
