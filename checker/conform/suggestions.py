"""Finds the single rule changes under which a deviating run would conform."""

from collections.abc import Sequence
from functools import cache

from quiesce.checker import ir
from quiesce.checker.conform.budget import Budget
from quiesce.checker.conform.contracts import Family
from quiesce.checker.conform.independence import fit_groups
from quiesce.checker.conform.machine import members
from quiesce.checker.conform.observations import Group, Holds
from quiesce.checker.conform.search import Search


def suggested_rules(family: Family, groups: Sequence[Group], failed: Search, budget: Budget) -> tuple[str, ...]:
    miss = failed.misses[0]
    near = fit_groups(family.neighbours, groups, 0, budget)
    if not near.contracts and miss.assumed and (likely := family.neighbours.getting_past(failed, budget)):
        few = Family(family.model, family.neighbours.named(likely), family.fixed)
        near = fit_groups(few, groups, len(miss.assumed), budget)
    of_a_state = isinstance(failed.part.script[miss.at].observation, Holds)
    return tuple(
        contract.changes[-1]
        for bit in members(near.contracts)
        for contract in near.family.named(1 << bit)
        if of_a_state or not _adds_only_unseen_steps(near.searches, contract.changes[-1].partition("=")[0], 1 << bit)
    )


def _adds_only_unseen_steps(searches: Sequence[Search], rule: str, contract: int) -> bool:
    """A step that no line shows can stand in for any line that is missing, so it is no reason to suspect its rule."""
    shown = list[bool]()
    for search in searches:
        for _, links in search.origins_under(contract):
            guarded = (link for link in links if rule in rule_guards(search.matcher.machine.model, link.move.kind.step))
            shown += (bool(link.bits) for link in guarded)
    return bool(shown) and not any(shown)


@cache
def rule_guards(model: ir.Model, step: ir.Step) -> dict[str, ir.Require]:
    """By rule, the guards of a step that only rules decide. Their failing is the contract's own doing."""
    guards = (node for node in step.body if isinstance(node, ir.Require))
    return {
        setting.name: guard
        for guard in guards
        if not any(isinstance(each, ir.Read | ir.Var) for each in ir.expressions(guard))
        for setting in ir.expressions(guard)
        if isinstance(setting, ir.Setting) and setting.name in model.rules
    }
