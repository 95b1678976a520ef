"""Stored proofs: one TOML file for each shipped contract. All that they hold is a candidate, and is checked again."""

import json
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError
from quiesce.checker.problem import Contract

FORMAT = 1
LAST_SIZE = 4
"""The most entities of a sort that discovery samples, and so that a stored counterexample needs."""
HEADING = """\
# Written by `quiesce prove --refresh`. Nothing here is taken on trust: every run has z3 check the clauses again,
# and replays each counterexample on the model's own functions.
"""


@dataclass(frozen=True)
class Stored:
    """What was last found for one property: a proof, or a counterexample."""

    property: str
    scope: str = ""
    """The scope of a bounded proof."""
    clauses: tuple[str, ...] = ()
    rank: tuple[str, ...] = ()
    """For liveness, the rest of the ranking argument."""
    violated_in: str = ""
    steps: tuple[str, ...] = ()
    loop: tuple[str, ...] = ()


def path_of(catalog: Catalog, contract: str) -> Path:
    return catalog.folder / "proofs" / f"{contract}.toml"


def library(catalog: Catalog, contract: Contract) -> list[Stored]:
    """Everything stored, first for the contract whose rules are nearest. An extension's own come before the shipped."""

    def distance(other: Contract) -> int:
        return sum(other.rules[name] != value for name, value in contract.rules.items())

    nearest = sorted(catalog.contracts(), key=distance)
    paths = (folder / "proofs" / f"{other.name}.toml" for other in nearest for folder in reversed(catalog.folders))
    return [entry for path in paths for entry in read(path)]


def read(path: Path) -> list[Stored]:
    if not path.is_file():
        return []
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise QuiesceError(f"{path}: {error}; delete the file to have its proofs found again") from error
    if document.get("format") != FORMAT:
        raise QuiesceError(f"{path}: format {document.get('format')!r}; this version reads {FORMAT}")
    entries = document.get("proofs", [])
    return [_entry(path, entry) for entry in (entries if isinstance(entries, list) else [entries])]


def _entry(path: Path, entry: object) -> Stored:
    if not isinstance(entry, dict) or "property" not in entry:
        raise QuiesceError(f"{path}: each [[proofs]] table needs a property")
    lists = {field.name: field.default == () for field in fields(Stored)}
    for key, value in entry.items():
        if key not in lists:
            raise QuiesceError(f"{path}: unknown key {key!r} in the proof of {entry['property']}")
        parts = value if lists[key] else [value]
        if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
            raise QuiesceError(f"{path}: {key} must be {'a list of strings' if lists[key] else 'a string'}")
    return Stored(**{key: tuple(value) if lists[key] else value for key, value in entry.items()})  # type: ignore[arg-type]


def write(path: Path, entries: Iterable[Stored]) -> None:
    text = f"{HEADING}format = {FORMAT}\n" + "".join(line + "\n" for entry in entries for line in _lines(entry))
    try:
        path.parent.mkdir(exist_ok=True)
        (draft := path.with_suffix(".part")).write_text(text, encoding="utf-8")
        draft.replace(path)  # Ctrl-C must not leave half a file.
    except OSError as error:
        raise QuiesceError(f"{path}: cannot write: {error.strerror}") from error


def _lines(entry: Stored) -> Iterator[str]:
    yield "\n[[proofs]]"
    for key, value in asdict(entry).items():
        if value and isinstance(value, tuple):
            yield from (f"{key} = [", *(f"    {json.dumps(item, ensure_ascii=False)}," for item in value), "]")
        elif value:
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
