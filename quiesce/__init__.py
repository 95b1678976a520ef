"""Quiesce's Python API. Each function imports what it needs when it is called, so importing this is quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from quiesce.checker.errors import QuiesceError

if TYPE_CHECKING:
    from quiesce.checker.results.check import CheckResult
    from quiesce.checker.results.gate import GateResult

__all__ = ["QuiesceError", "assert_conforms", "check", "conform"]

_Path = str | PathLike[str]
_Rules = Mapping[str, str | bool]


def conform(
    *paths: _Path,
    contract: _Path | None = None,
    rules: _Rules | None = None,
    expect: _Path | None = None,
    model: _Path | None = None,
    baseline: _Path | None = None,
    whole_lines: bool = False,
    jobs: int | None = 1,
) -> GateResult:
    """Judge logs and folders of them, as `quiesce conform` does. `jobs=None` uses every core."""
    from quiesce.api.gate import Gate

    if not paths:
        raise QuiesceError("name at least one log or folder")
    name = None if contract is None else fspath(contract)
    gate = Gate(name, _assignments(rules), _path(expect), _path(model), whole_lines, _path(baseline))
    return gate.judge([fspath(path) for path in paths], jobs)


def assert_conforms(
    *paths: _Path,
    contract: _Path | None = None,
    rules: _Rules | None = None,
    expect: _Path | None = None,
    model: _Path | None = None,
    baseline: _Path | None = None,
    whole_lines: bool = False,
) -> GateResult:
    """Raise AssertionError, with the command's report, unless `quiesce conform` would exit 0."""
    __tracebackhide__ = True
    from quiesce.reports.conform_text import conform_lines, error_lines
    from quiesce.reports.text import render

    gate = conform(
        *paths, contract=contract, rules=rules, expect=expect, model=model, baseline=baseline, whole_lines=whole_lines
    )
    if gate.status != "passed":
        raise AssertionError("\n".join(render([*error_lines(gate), *conform_lines(gate)])))
    return gate


def check(
    contract: _Path | None = None,
    *,
    scope: _Path | Sequence[_Path] | None = None,
    rules: _Rules | None = None,
    faults: Sequence[str] = (),
    properties: Sequence[str] = (),
    model: _Path | None = None,
    baseline: _Path | None = None,
) -> CheckResult:
    """Explore a contract, as `quiesce check` does."""
    from quiesce.api import choosing
    from quiesce.checker.baseline import Baseline
    from quiesce.checker.explore import checking

    catalog, known = choosing.catalog_of(_path(model)), _path(baseline)
    scopes = [scope] if isinstance(scope, str | PathLike) else scope or ()
    return checking.check(
        catalog,
        choosing.chosen_contract(catalog, None if contract is None else fspath(contract), _assignments(rules)),
        choosing.chosen_scopes(catalog, [fspath(each) for each in scopes], faults),
        choosing.chosen_properties(catalog, properties),
        checking.Options(model="" if model is None else fspath(model)),
        Baseline.read(known, catalog.model.properties) if known else None,
    )


def _assignments(rules: _Rules | None) -> list[str]:
    return [f"{name}={str(value).lower()}" for name, value in (rules or {}).items()]


def _path(path: _Path | None) -> Path | None:
    if path == "":
        raise QuiesceError("a path is empty; give one, or pass None")
    return None if path is None else Path(path)
