"""Reads an `--expect` table, and holds a run's result against its row."""

import csv
import difflib
import io
from collections.abc import Collection
from itertools import zip_longest
from pathlib import Path

from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.results.conform import RunResult, Verdict
from quiesce.checker.results.gate import Expectation

MAX_BYTES = 4 << 20
DELIMITERS = "\t,;"
"""Those that a spreadsheet saves with."""
COLUMNS = ("file", "contract", "verdict", "breaks")
NOTHING = ("", "-")


def read_expectations(table: Path, properties: Collection[str], contracts: Collection[str]) -> list[Expectation]:
    lines = list(io.StringIO(_text_of(table), newline=""))
    start, delimiter, columns = _header(table, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, strict=True)
    rows = []
    try:
        for cells in reader:
            row = dict(zip(columns, map(str.strip, cells), strict=False))
            if any(row.values()) and not cells[0].startswith("#"):
                _check_ignored(f"{table}:{start + reader.line_num}", columns, cells, properties, contracts)
                rows.append(_expectation(str(table), start + reader.line_num, row, properties))
    except csv.Error as error:
        raise QuiesceError(f"{table}:{start + reader.line_num}: {error}") from error
    if not rows:
        raise QuiesceError(f"{table}: the table has no rows")
    return rows


def mismatch(row: Expectation, result: RunResult) -> str:
    """How a result differs from its row, or "" if it does not."""
    if result.verdict not in row.verdicts:
        return f"expected {' or '.join(row.verdicts)}, but it is {result.verdict}"
    missing = [name for name in row.breaks if name not in result.breaks]
    if result.verdict is Verdict.VIOLATION and missing:
        return f"expected it to break {', '.join(missing)}, but it breaks {', '.join(result.breaks)}"
    return ""


def _text_of(table: Path) -> str:
    try:
        with table.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise QuiesceError(f"{table}: larger than the limit of {MAX_BYTES >> 20} MiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise QuiesceError(f"{table}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise QuiesceError(f"{table}: not UTF-8 text; save it as tab-separated text or CSV, in UTF-8") from error


def _header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its columns. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            columns = [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
            if {"file", "verdict"} <= set(columns):
                _check_columns(f"{table}:{number}", columns)
                return number, delimiter, columns
    raise QuiesceError(f"{table}: no header row names the columns `file` and `verdict`, in UTF-8 with tabs or commas")


def _check_columns(where: str, columns: list[str]) -> None:
    """Other columns are ignored, so a misspelt one would unpin every contract and say nothing."""
    for name in COLUMNS:
        if columns.count(name) > 1:
            raise QuiesceError(f"{where}: two columns are named {name}")
        if name not in columns and (near := difflib.get_close_matches(name, columns, 1, 0.75)):
            raise unknown("column", near[0], [name], where)


def _check_ignored(
    where: str, columns: list[str], cells: list[str], properties: Collection[str], contracts: Collection[str]
) -> None:
    """Whatever a column is called, its cells give it away."""
    for column, cell in zip_longest(columns, map(str.strip, cells), fillvalue=""):
        is_contract = cell in contracts or cell.endswith(".toml")
        meant = "contract" if is_contract else "breaks" if cell.split(",")[0].strip() in properties else ""
        if meant and meant not in columns and column not in COLUMNS:
            raise QuiesceError(f"{where}: {cell} stands in the column {column!r}, which is ignored; name it `{meant}`")


def _expectation(table: str, line: int, row: dict[str, str], properties: Collection[str]) -> Expectation:
    def listed(column: str, separator: str) -> tuple[str, ...]:
        return tuple(part for part in map(str.strip, row.get(column, "").split(separator)) if part not in NOTHING)

    where = f"{table}:{line}"
    files, verdicts, breaks = listed("file", "+"), [v.lower() for v in listed("verdict", "|")], listed("breaks", ",")
    if not files or not verdicts:
        raise QuiesceError(f"{where}: this row has no {'verdict' if files else 'file'}")
    for name in verdicts:
        if name not in list(Verdict):
            raise unknown("verdict", name, map(str, Verdict), where)
    for name in breaks:
        if name not in properties:
            raise unknown("property", name, properties, where)
    if breaks and Verdict.VIOLATION not in verdicts:
        raise QuiesceError(f"{where}: only a violation breaks a property; write - under `breaks`")
    contract = None if row.get("contract", "") in NOTHING else row["contract"]
    return Expectation(table, line, files, contract, tuple(map(Verdict, verdicts)), breaks)
