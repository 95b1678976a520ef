"""The list of rules, for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from quiesce.checker.results.check import RuleInfo
from quiesce.checker.results.listing import Listing, Named
from quiesce.reports.text import Line, paragraph, spelled


def listing_lines(listing: Listing) -> Iterator[Line]:
    for component in dict.fromkeys(rule.component for rule in listing.rules):
        yield Line(f"Rules: {component}", "bold")
        for rule in listing.rules:
            yield from _rule(rule) if rule.component == component else ()
    for contract in listing.contracts if listing.describes else ():
        yield from (Line(f"Contract {contract.name}", "bold"), paragraph(contract.meaning, 2))
        yield from (paragraph(note, 2, label="- ") for note in contract.notes or ())
        yield Line()
    if not listing.scopes:
        return
    for group in dict.fromkeys(contract.group for contract in listing.contracts):
        members = [contract for contract in listing.contracts if contract.group == group]
        yield from _names(f"Contracts: {group}" if group else "Contracts", members, listing.default)
    yield from _names("Scopes", listing.scopes)
    for kind in ("safety", "liveness"):
        yield from _names(f"Properties: {kind}", [found for found in listing.properties if found.group == kind])
    yield Line("Faults (a kind alone covers all its details)", "bold")
    for kind, faults in groupby(listing.faults, key=lambda fault: fault.partition(":")[0]):
        details = ", ".join(fault.partition(":")[2] or "(alone)" for fault in faults)
        yield paragraph(details, 2, label=f"{kind}: " if details else kind)


def _rule(rule: RuleInfo) -> Iterator[Line]:
    notes = "; ".join(filter(None, (rule.switch, rule.basis, "an assumption about the world" * rule.assumption)))
    yield Line(f"  {rule.name} = {' | '.join(map(spelled, rule.values))}  ({notes})", "", 6)
    yield paragraph(rule.meaning, 6)
    uses = Counter(value for _, value in rule.by_contract).most_common()
    parts = [
        f"{spelled(value)} in {', '.join(c for c, v in rule.by_contract if v == value)}" for value, _ in uses[::-1]
    ]
    if uses[0][1] > 2:
        parts[-1] = f"{spelled(uses[0][0])} in {'the others' if len(uses) > 1 else 'every contract'}"
    yield from (paragraph("; ".join(parts), 6, "dim"), Line())


def _names(title: str, named: Sequence[Named], default: str = "") -> Iterator[Line]:
    yield Line(title, "bold")
    width = max((len(item.name) for item in named), default=0) + 2
    for item in named:
        yield paragraph(item.meaning + " (The default.)" * (item.name == default), 2, label=item.name.ljust(width))
    yield Line()
