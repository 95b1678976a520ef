"""Runs the generated steps under changing rules, and notes which rules they read.

What the steps did then holds for every contract that agrees on those rules.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from quiesce.checker.problem import Problem


class Probes:
    """`problem` is the given one with a probe in place of each of these rules."""

    __slots__ = ("codes", "problem", "read")

    def __init__(self, problem: Problem, rules: Iterable[str]) -> None:
        self.codes: Mapping[str, int] = problem.settings
        """What the probes answer. It may be replaced between steps."""
        self.read: set[str] = set()
        settings = {**problem.settings, **{name: _Probe(name, self) for name in rules}}
        self.problem: Problem = _Probed(problem.model, problem.contract, problem.scope, probed_settings=settings)


class _Probe:
    """Stands in for a rule's code."""

    __slots__ = ("_name", "_probes")

    def __init__(self, name: str, probes: Probes) -> None:
        self._name, self._probes = name, probes

    def __index__(self) -> int:
        self._probes.read.add(self._name)
        return self._probes.codes[self._name]

    def __bool__(self) -> bool:
        return self.__index__() != 0

    def __eq__(self, other: object) -> bool:
        return self.__index__() == other

    def __hash__(self) -> int:
        return self.__index__()


@dataclass(frozen=True, eq=False)
class _Probed(Problem):
    probed_settings: dict[str, Any] = field(kw_only=True)

    @cached_property
    def settings(self) -> dict[str, int]:
        return self.probed_settings
