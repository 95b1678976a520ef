"""Judges one run."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform.clues import MAX_ASSUMED, Part, Reading
from quiesce.checker.conform.contracts import Family, Fit, fit, label
from quiesce.checker.conform.diagnosis import deviations
from quiesce.checker.conform.ending import Agreement, agree
from quiesce.checker.conform.matching import OutOfBudget
from quiesce.checker.conform.search import Search
from quiesce.checker.conform.timeline import Explanation, line_at
from quiesce.checker.conform.wedges import Aftermath
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.wording import narration_of
from quiesce.checker.language import Value
from quiesce.checker.problem import Contract, Problem
from quiesce.checker.results.conform import Breach, Deviation, RunResult, Timeline, Verdict
from quiesce.checker.results.story import WayOut
from quiesce.traces.events import Trace

MAX_TIMELINES = 12
"""Beyond these, a part that ends well gets none."""
MAX_ENTRIES, MIN_ENTRIES = 400, 60
"""The timelines of a run share the first, and each may have the second."""
_OUT_OF_BUDGET = "the search ran out of budget"


def judge(catalog: Catalog, run: Trace, contract: Contract | None = None, assignments: Sequence[str] = ()) -> RunResult:
    """Hold a run against a contract or, with none, against those that ship. `assignments` are RULE=VALUE."""
    collecting = gc.isenabled()
    gc.disable()  # A search makes millions of objects that all stay alive, and the collector would go over them often.
    try:
        return _judge(catalog, run, contract, assignments)
    finally:
        if collecting:
            gc.enable()


def _judge(catalog: Catalog, run: Trace, contract: Contract | None, assignments: Sequence[str]) -> RunResult:
    reading: Reading = catalog.module("logs.reading").read(run)
    if contract:
        family = Family(catalog.model, [contract.setting(catalog.model, *assignments)], reading.rules)
    else:
        family = _shipped(catalog, tuple(assignments), tuple(reading.rules.items()))
    result = RunResult(
        files=run.files,
        verdict=Verdict.INCONCLUSIVE,
        summary="Nothing in it says anything about the protocol.",
        events=len(run.events),
        contract=label(family.contracts[0]),
        pinned=contract is not None,
        storms=reading.storms,
        unknown_routes=reading.unknown_routes,
        warnings=(*run.warnings, *reading.warnings),
        unused_lines=len(run.unused),
        formats=tuple(map(str, run.formats)),
        display=tuple(run.display.items()),
    )
    if not reading.parts:
        return result
    found = fit(family, reading.parts, MAX_ASSUMED) if contract else _cheapest(family, reading.parts)
    if found.contracts:
        names = tuple(dict.fromkeys(map(label, found.family.named(found.contracts))))
        findings = list(_findings(catalog, found.family, found.searches, found.contracts))
        return _combined(catalog, replace(result, contracts=names), findings)
    return _deviating(catalog, result, family, reading.parts)


@lru_cache(maxsize=8)
def _shipped(catalog: Catalog, assignments: tuple[str, ...], fixed: tuple[tuple[str, Value], ...]) -> Family:
    """The default first, and without those that describe no build."""
    default, unbuilt = catalog.contract().name, catalog.module("logs.reading").UNBUILT
    shipped = sorted((c for c in catalog.contracts() if c.name not in unbuilt), key=lambda c: c.name != default)
    return Family(catalog.model, [c.setting(catalog.model, *assignments) for c in shipped], dict(fixed))


def _cheapest(shipped: Family, parts: Sequence[Part]) -> Fit:
    """A contract one rule away is taken only if it needs fewer assumed faults than any that ships."""
    found = fit(shipped, parts, 0)
    if found.contracts or (found := fit(shipped.neighbours, parts, 0)).contracts:
        return found
    found = fit(shipped, parts, MAX_ASSUMED)
    if found.exhausted or (found.contracts and found.faults <= 1):
        return found
    near = fit(shipped.neighbours, parts, min(found.faults, MAX_ASSUMED) - 1 if found.contracts else 1)
    return near if near.contracts and (not found.contracts or near.faults < found.faults) else found


@dataclass(frozen=True)
class _Finding:
    """What one part comes to."""

    verdict: Verdict
    summary: str
    contract: str = ""
    breaches: tuple[Breach, ...] = ()
    deviations: tuple[Deviation, ...] = ()
    way_out: WayOut | None = None
    timeline: Timeline | None = None
    explanation: Explanation | None = None


def _findings(catalog: Catalog, family: Family, searches: Sequence[Search], contracts: int) -> Iterator[_Finding]:
    for number, search in enumerate(searches):
        try:
            finding = _finding(catalog, family, search, contracts, max(MAX_ENTRIES // len(searches), MIN_ENTRIES))
        except OutOfBudget:
            finding = _Finding(Verdict.INCONCLUSIVE, _OUT_OF_BUDGET)
        if finding.explanation and (number < MAX_TIMELINES or finding.verdict.rank > Verdict.INCONCLUSIVE.rank):
            finding = replace(finding, timeline=finding.explanation.timeline(finding.verdict))
        several = len(searches) > 1 and finding.verdict is not Verdict.OK
        yield replace(finding, summary=f"in {search.part.name}: {finding.summary}") if several else finding


def _finding(catalog: Catalog, family: Family, search: Search, contracts: int, length: int) -> _Finding:
    machine = search.matcher.machine

    def explained(held_contracts: int) -> tuple[int, Contract, Teller]:
        bit = held_contracts & -held_contracts
        contract = family.contracts[bit.bit_length() - 1]
        return bit, contract, Teller(Problem(catalog.model, contract, machine.scope), narration_of(catalog))

    if search.misses:
        config, _, mask = (search.edges[-1].target if search.edges else search.misses[0].frontier).held[0]
        bit, contract, teller = explained(mask)
        found = tuple(deviations(search, teller, bit))
        summary = f"{label(contract)} does not allow line {found[0].line.line}: {found[0].observed}"
        explanation = Explanation(search, teller, config, bit, length)
        return _Finding(Verdict.DEVIATION, summary, label(contract), deviations=found, explanation=explanation)
    if search.exhausted:
        line = line_at(search.part.observations, len(search.edges))
        return _Finding(Verdict.INCONCLUSIVE, f"{_OUT_OF_BUDGET} at or after line {line.line}")
    held = (each._replace(contracts=each.contracts & contracts) for each in search.final.held)
    agreement = agree(machine, search.matcher.frontiers.of(h for h in held if h.contracts), contracts & -contracts)
    bit, contract, teller = explained(agreement.example.contracts)
    explanation = Explanation(search, teller, agreement.example.config, bit, length)
    return replace(_conforming(search, agreement, explanation, bit), contract=label(contract), explanation=explanation)


def _conforming(search: Search, agreement: Agreement, explanation: Explanation, contract: int) -> _Finding:
    machine, part, ending = search.matcher.machine, search.part, agreement.example
    model = machine.model

    if agreement.verdict is Verdict.INCONCLUSIVE or (part.doubt and agreement.verdict is not Verdict.VIOLATION):
        goals = ", ".join(dict.fromkeys(model.goals[aim.goal].property for aim in ending.pending))
        pending = "it ends with work pending that can still finish" + f" ({goals})" * bool(goals)
        return _Finding(Verdict.INCONCLUSIVE, agreement.doubt or part.doubt or pending)
    if agreement.verdict is Verdict.OK:
        return _Finding(Verdict.OK, "it follows the contract, breaks nothing and ends well")
    aftermath = Aftermath(machine, explanation.teller, ending.config.state, contract, explanation.history)
    if agreement.verdict is Verdict.BLOCKED:
        way_out = aftermath.way_out(ending.fenced[0])
        return _Finding(Verdict.BLOCKED, f"it ends fenced, as designed. {way_out.text}", way_out=way_out)
    breaches = []
    for name in agreement.breaks:
        aim = next((aim for aim in ending.wedged if model.goals[aim.goal].property == name), None)
        line = line_at(part.observations, len(part.observations) - 1) if aim else explanation.broken_at(name)
        breaches.append(
            Breach(name, model.properties[name].meaning, line, aftermath.story(aim) if aim else None, part.name)
        )
    first = breaches[0]
    summary = first.wedge.summary if first.wedge else f"it breaks {first.property}"
    summary = f"{summary.rstrip('.')}. {agreement.doubt}".strip()
    return _Finding(Verdict.VIOLATION, summary, breaches=tuple(breaches))


def _deviating(catalog: Catalog, result: RunResult, family: Family, parts: Sequence[Part]) -> RunResult:
    """Under the first of the contracts that get furthest."""
    nearest = family
    if len(family.contracts) > 1:
        misses = fit(family, parts, MAX_ASSUMED).searches[-1].misses
        mask = min(held.contracts & -held.contracts for held in misses[0].frontier.held) if misses else 1
        nearest = Family(family.model, family.named(mask)[:1], family.fixed)
    searches = [nearest.explain(part, 1, part.limit.faults, resume=True) for part in parts]
    result = _combined(catalog, result, list(_findings(catalog, nearest, searches, 1)))
    if result.verdict is not Verdict.DEVIATION:
        return result
    if not result.pinned and fit(family, parts, MAX_ASSUMED).exhausted:
        return replace(result, verdict=Verdict.INCONCLUSIVE, summary=_sentence(_OUT_OF_BUDGET), deviations=())
    cut = ("The search for further deviations ran out of budget.",) * any(search.exhausted for search in searches)
    near = fit(nearest.neighbours, parts, 0)
    first = next(search for search in searches if search.misses)
    if not near.contracts and first.misses[0].assumed and (likely := nearest.neighbours.getting_past(first)):
        few = Family(family.model, nearest.neighbours.named(likely), family.fixed)
        near = fit(few, parts, len(first.misses[0].assumed))
    changes = tuple(contract.changes[-1] for contract in near.family.named(near.contracts))
    return replace(result, assumed=(), explained_by=changes, warnings=result.warnings + cut)


def _combined(catalog: Catalog, result: RunResult, findings: Sequence[_Finding]) -> RunResult:
    worst = max(findings, key=lambda finding: finding.verdict.rank)
    explanations = [finding.explanation for finding in findings if finding.explanation]
    steps = {step for explanation in explanations for step in explanation.steps()}
    exercised = {name for explanation in explanations for name in explanation.exercised()}
    breaches = tuple(breach for finding in findings for breach in finding.breaches)
    return replace(
        result,
        verdict=worst.verdict,
        summary=_sentence(worst.summary),
        contract=worst.contract or result.contract,
        breaks=tuple(dict.fromkeys(breach.property for breach in breaches)),
        assumed=tuple(name for explanation in explanations for name in explanation.assumed()),
        breaches=breaches,
        deviations=tuple(deviation for finding in findings for deviation in finding.deviations),
        way_out=worst.way_out,
        timelines=tuple(finding.timeline for finding in findings if finding.timeline),
        steps=tuple(step.name for step in catalog.model.steps if step.name in steps),
        exercised=tuple(name for name in catalog.model.properties if name in exercised),
    )


def _sentence(clause: str) -> str:
    keeps_case = " does not allow " in clause and not clause.startswith("in ")
    return (clause if keeps_case else clause[:1].upper() + clause[1:]).rstrip(".") + "."
