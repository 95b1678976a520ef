"""The grid that `quiesce gaps` holds a rig against: crash point, by further fault, by cancel or drive."""

from dataclasses import replace

from quiesce.checker.language.explaining import Budget, Scenario, Scope

from ..bounds import Cancels, Victim
from ..environment.crashes import CrashPoint
from ..environment.users import CANCEL
from .recipes import DEATH, rig_run

SCOPE = "takeover"
MAX_FAULTS = 2
"""The death, and one more."""


def grid_scopes(scope: Scope) -> list[Scope]:
    """As the rig does it: one Session, any cancel before the replacement starts, and faults only after that."""
    single = replace(
        scope,
        sizes={**scope.sizes, "Session": 1, "Turn": 1},
        budgets=tuple(Budget(budget.kinds, 1) for budget in scope.budgets),
    )
    return [
        replace(single, options={**scope.options, "faults_hit": Victim.REPLACEMENT, "cancel": cancel})
        for cancel in (Cancels.NEVER, Cancels.BEFORE_REPLACEMENT)
    ]


def belongs(scenario: Scenario, scope: Scope) -> bool:
    """Where the cancel always comes, a behaviour that has not seen it yet is no drive."""
    return not off_grid(scenario) and (CANCEL in scenario.marks) == (scope.options["cancel"] is not Cancels.NEVER)


def off_grid(scenario: Scenario) -> str:
    """Why a scenario is in no cell, or "" if it may be."""
    deaths = sum(fault.startswith(DEATH) for fault in scenario.faults)
    if deaths != 1:
        return "more than one owner dies" if deaths else "it shows no owner's death"
    return "it has more than one kind of further fault" if len(set(scenario.faults)) > MAX_FAULTS else ""


def names(scenario: Scenario) -> tuple[str, str]:
    """The rig's `mode` and `fault`."""
    return rig_run(scenario)[:2]


def order(scenario: Scenario) -> tuple[int, int, tuple[str, ...]]:
    """Crash points in the order of a Turn."""
    point = next(fault.removeprefix(DEATH) for fault in scenario.faults if fault.startswith(DEATH))
    return list(CrashPoint).index(CrashPoint(point)), len(scenario.faults), scenario.marks
