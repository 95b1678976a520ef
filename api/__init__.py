"""Quiesce's Python API. Each function imports what it needs when it is called, so importing this is quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from quiesce.checker.errors import QuiesceError, unknown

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
    jobs: int | None = 1,
) -> GateResult:
    """Judge logs and folders of them, as `quiesce conform` does. `jobs=None` uses every core."""
    from quiesce.gate import judge_paths

    if not paths:
        raise QuiesceError("name at least one log or folder")
    name = None if contract is None else fspath(contract)
    return judge_paths([fspath(path) for path in paths], name, _assignments(rules), _path(expect), _path(model), jobs)


def assert_conforms(
    *paths: _Path,
    contract: _Path | None = None,
    rules: _Rules | None = None,
    expect: _Path | None = None,
    model: _Path | None = None,
) -> GateResult:
    """Raise AssertionError, with the command's report, unless `quiesce conform` would exit 0."""
    __tracebackhide__ = True
    from quiesce.reports.conform_text import conform_lines, error_lines
    from quiesce.reports.text import render

    gate = conform(*paths, contract=contract, rules=rules, expect=expect, model=model)
    if gate.status != "passed":
        raise AssertionError("\n".join(render([*error_lines(gate), *conform_lines(gate)])))
    return gate


def check(
    contract: _Path | None = None,
    *,
    scope: _Path | None = None,
    rules: _Rules | None = None,
    faults: Sequence[str] = (),
    properties: Sequence[str] = (),
    model: _Path | None = None,
) -> CheckResult:
    """Explore a contract, as `quiesce check` does."""
    from quiesce.checker.explore import checking
    from quiesce.workers import catalog_of

    catalog = catalog_of(_path(model))
    chosen = catalog.contract(None if contract is None else fspath(contract))
    scopes = [each for each in catalog.scopes() if each.routine] if scope is None else [catalog.scope(fspath(scope))]
    for name in properties:
        if name not in catalog.model.properties:
            raise unknown("property", name, catalog.model.properties)
    return checking.check(
        catalog,
        chosen.setting(catalog.model, *_assignments(rules)),
        [each.adding(catalog.model, *faults) for each in scopes],
        properties or None,
        checking.Options(model="" if model is None else fspath(model)),
    )


def _assignments(rules: _Rules | None) -> list[str]:
    return [f"{name}={str(value).lower()}" for name, value in (rules or {}).items()]


def _path(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)
