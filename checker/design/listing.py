"""Lists a model's rules, contracts, scopes, properties and faults."""

from collections.abc import Sequence

from quiesce.checker import ir
from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import unknown
from quiesce.checker.explore.examining import bounds
from quiesce.checker.problem import Contract, spell, values_of
from quiesce.checker.results.check import RuleInfo
from quiesce.checker.results.listing import Listing, Named


def rule_table(model: ir.Model, contracts: Sequence[Contract]) -> tuple[RuleInfo, ...]:
    return tuple(
        RuleInfo(
            name=name,
            values=tuple(map(spell, values_of(spec.type))),
            component=spec.about.component,
            basis=spec.about.basis,
            meaning=spec.about.meaning,
            switch=spec.about.switch,
            assumption=spec.about.assumption,
            by_contract=tuple((contract.name, spell(contract.rules[name])) for contract in contracts),
        )
        for name, spec in model.rules.items()
    )


def listing(catalog: Catalog, names: Sequence[str] = ()) -> Listing:
    """Everything; or, given names of rules or contracts, only those."""
    model, default = catalog.model, catalog.contract().name
    known = [*model.rules, *catalog.names("contract")]
    for name in names:
        if name not in known and not name.endswith(".toml"):
            raise unknown("rule or contract", name, known)
    contracts = [catalog.contract(name) for name in names if name not in model.rules] or catalog.contracts()
    rules = rule_table(model, contracts)
    described = tuple(Named(each.name, each.meaning, each.group, notes=each.notes) for each in contracts)
    if names:
        asked = tuple(rule for rule in rules if rule.name in names)
        return Listing(asked or rules, described, default, describes=any(name not in model.rules for name in names))
    scopes = tuple(Named(scope.name, scope.meaning, bounds=bounds(scope)) for scope in catalog.scopes())
    kinds = {name: "liveness" if model.is_liveness(name) else "safety" for name in model.properties}
    properties = tuple(Named(name, found.meaning, kinds[name]) for name, found in model.properties.items())
    return Listing(rules, described, default, scopes, properties, model.faults)
