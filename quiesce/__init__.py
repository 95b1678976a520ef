"""Quiesce's Python API. Each function imports what it needs when it is called, so importing this is quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from quiesce.checker.errors import QuiesceError

if TYPE_CHECKING:
    from quiesce.checker.results.check import CheckResult
    from quiesce.checker.results.gate import GateResult

__all__ = ["QuiesceError", "assert_conforms", "check", "conform"]

_Path = str | PathLike[str]
_Rules = Mapping[str, str | bool]


class _Logs(TypedDict, total=False):
    timeout: float
    workspaces: Literal["one", "several"]
    sessions: Literal["one", "each"]
    started: Literal["on-time", "late"]
    clock_offset: float


def conform(
    *paths: _Path,
    contract: _Path | None = None,
    rules: _Rules | None = None,
    expect: _Path | None = None,
    model: _Path | None = None,
    baseline: _Path | None = None,
    whole_lines: bool = False,
    jobs: int | None = 1,
    mappings: Sequence[_Path] = (),
    **logs: Unpack[_Logs],
) -> GateResult:
    """Check logs and folders of them, as `quiesce conform` does. `jobs=None` uses every core."""
    from quiesce.api.conforming import Conformance
    from quiesce.api.log_options import LogOptions

    if not paths:
        raise QuiesceError("name at least one log or folder")
    name = None if contract is None else fspath(contract)
    options = LogOptions([Path(path) for path in mappings], **logs)
    conformance = Conformance(
        name, _assignments(rules), _path(expect), _path(model), whole_lines, _path(baseline), options
    )
    return conformance.check([fspath(path) for path in paths], jobs)


def assert_conforms(
    *paths: _Path,
    contract: _Path | None = None,
    rules: _Rules | None = None,
    expect: _Path | None = None,
    model: _Path | None = None,
    baseline: _Path | None = None,
    whole_lines: bool = False,
    mappings: Sequence[_Path] = (),
    **logs: Unpack[_Logs],
) -> GateResult:
    """Raise AssertionError, with the command's report, unless `quiesce conform` would exit 0."""
    __tracebackhide__ = True
    from quiesce.reports.conform_text import conform_lines, error_lines
    from quiesce.reports.text import render

    checked = conform(
        *paths,
        contract=contract,
        rules=rules,
        expect=expect,
        model=model,
        baseline=baseline,
        whole_lines=whole_lines,
        mappings=mappings,
        **logs,
    )
    if checked.status != "passed":
        raise AssertionError("\n".join(render([*error_lines(checked), *conform_lines(checked)])))
    return checked


def check(
    contract: _Path | None = None,
    *,
    scope: _Path | Sequence[_Path] | None = None,
    rules: _Rules | None = None,
    faults: Sequence[str] = (),
    properties: Sequence[str] = (),
    model: _Path | None = None,
    baseline: _Path | None = None,
    reduce: bool = True,
) -> CheckResult:
    """Explore a contract, as `quiesce check` does."""
    from quiesce.api import searching
    from quiesce.api.choosing import choose

    name, folder = None if contract is None else fspath(contract), _path(model)
    scopes = [scope] if isinstance(scope, str | PathLike) else scope or ()
    chosen = choose(folder, name, _assignments(rules), [fspath(each) for each in scopes], faults, properties)
    return searching.check(chosen, searching.search_options(folder, reduce=reduce), _path(baseline))


def _assignments(rules: _Rules | None) -> list[str]:
    return [f"{name}={str(value).lower()}" for name, value in (rules or {}).items()]


def _path(path: _Path | None) -> Path | None:
    if path == "":
        raise QuiesceError("a path is empty; give one, or pass None")
    return None if path is None else Path(path)
