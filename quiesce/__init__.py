"""Quiesce's Python API. Each function imports what it needs when it is called, so importing this is quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from quiesce.checker.errors import QuiesceError

if TYPE_CHECKING:
    from quiesce.api.choosing import Chosen
    from quiesce.checker.results.check import CheckResult
    from quiesce.checker.results.gate import GateResult
    from quiesce.checker.results.questions import AskResult, WhyResult

__all__ = ["QuiesceError", "ask", "assert_conforms", "check", "conform", "why"]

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

    chosen = _choose(model, contract, rules, scope, faults, properties)
    return searching.check(chosen, searching.search_options(_path(model), reduce=reduce), _path(baseline))


def ask(
    contract: _Path | None = None,
    *,
    given: Mapping[str, str],
    after: str | Sequence[str] = (),
    scope: _Path | Sequence[_Path] | None = None,
    rules: _Rules | None = None,
    model: _Path | None = None,
) -> AskResult:
    """Ask about one Turn's rows, as `quiesce ask` does."""
    from quiesce.api import questions, searching

    rows, faults = [f"{name}={value}" for name, value in given.items()], [after] if isinstance(after, str) else after
    return questions.ask(_choose(model, contract, rules, scope), rows, faults, searching.search_options(_path(model)))


def why(
    code: str,
    *,
    contract: _Path | None = None,
    scope: _Path | Sequence[_Path] | None = None,
    rules: _Rules | None = None,
    faults: Sequence[str] = (),
    model: _Path | None = None,
) -> WhyResult:
    """List the histories that lead to an error code, as `quiesce why` does."""
    from quiesce.api import questions, searching

    return questions.why(_choose(model, contract, rules, scope, faults), code, searching.search_options(_path(model)))


def _choose(
    model: _Path | None,
    contract: _Path | None,
    rules: _Rules | None,
    scope: _Path | Sequence[_Path] | None,
    faults: Sequence[str] = (),
    properties: Sequence[str] = (),
) -> Chosen:
    from quiesce.api.choosing import choose

    name = None if contract is None else fspath(contract)
    scopes = [scope] if isinstance(scope, str | PathLike) else scope or ()
    return choose(_path(model), name, _assignments(rules), [fspath(each) for each in scopes], faults, properties)


def _assignments(rules: _Rules | None) -> list[str]:
    return [f"{name}={str(value).lower()}" for name, value in (rules or {}).items()]


def _path(path: _Path | None) -> Path | None:
    if path == "":
        raise QuiesceError("a path is empty; give one, or pass None")
    return None if path is None else Path(path)
