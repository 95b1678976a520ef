"""Judges one run."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform import passing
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
from quiesce.checker.results.conform import Breach, Deviation, Doubt, RunResult, Timeline, Verdict
from quiesce.checker.results.story import WayOut
from quiesce.traces.events import Trace

MAX_TIMELINES = 12
"""Beyond these, a part that ends well gets none."""
MAX_ENTRIES, MIN_ENTRIES = 400, 60
"""The timelines of a run share the first, and each may have the second."""
_OUT_OF_BUDGET = "the search ran out of budget"
DATED = "dated"
"""The group of the contracts that describe today's builds, as the default does."""


def judge(
    catalog: Catalog,
    run: Trace,
    contract: Contract | None = None,
    assignments: Sequence[str] = (),
    any_contract: bool = False,
) -> RunResult:
    """With no contract, the default or a dated one must explain the run; with `any_contract`, whichever ships."""
    collecting = gc.isenabled()
    gc.disable()  # A search makes millions of objects that all stay alive, and the collector would go over them often.
    try:
        reading: Reading = catalog.module("logs.reading").read(run)
        result = _judge(catalog, run, reading, contract, tuple(assignments), any_contract)
        doubts = passing.of_lines((*run.unjudged, *reading.unjudged))
        doubts += [Doubt("It has routes that the model does not know.")] * bool(reading.unknown_routes and not doubts)
        return passing.doubted(result, doubts + _overruled(catalog, reading, assignments))
    finally:
        if collecting:
            gc.enable()


def _overruled(catalog: Catalog, reading: Reading, assignments: Sequence[str]) -> list[Doubt]:
    named = {assignment.partition("=")[0].strip() for assignment in assignments}.intersection(reading.rules)
    asked = catalog.contract().setting(catalog.model, *assignments).rules if named else {}
    return [
        Doubt(f"Its header gives {name} another value than --set does. Leave out one of the two.")
        for name in sorted(named)
        if asked[name] is not reading.rules[name]
    ]


def _judge(
    catalog: Catalog,
    run: Trace,
    reading: Reading,
    contract: Contract | None,
    assignments: tuple[str, ...],
    any_contract: bool,
) -> RunResult:
    shipped = partial(_shipped, catalog, assignments, tuple(reading.rules.items()))
    if contract:
        family = Family(catalog.model, [contract.setting(catalog.model, *assignments)], reading.rules)
    else:
        family = shipped(any_contract)
    result = RunResult(
        files=run.files,
        verdict=Verdict.INCONCLUSIVE,
        summary="Nothing in it says anything about the protocol.",
        events=len(run.events),
        contract=label(family.contracts[0]),
        pinned=contract is not None,
        storms=reading.storms,
        unknown_routes=reading.unknown_routes,
        warnings=reading.warnings,
        unused_lines=len(run.unused),
        formats=tuple(map(str, run.formats)),
        display=tuple(run.display.items()),
    )
    if not reading.parts:
        return result
    parts = reading.parts
    found = _cheapest(family, parts) if any_contract else fit(family, parts, MAX_ASSUMED)
    if contract or any_contract or (found.contracts and not found.faults):
        return _fitting(catalog, result, found) if found.contracts else _deviating(catalog, result, family, parts)
    # A run that another build's rules explain outright is not this build's with a fault assumed.
    other = fit(shipped(True), parts, 0)
    instead = _fitting(catalog, result, other) if other.contracts else result
    if found.contracts and instead.verdict not in passing.PASSING:
        return _fitting(catalog, result, found)
    if found.contracts or (instead.contracts and found.exhausted):
        parts = [replace(part, limit=part.limit._replace(faults=0)) for part in parts]
    result = _deviating(catalog, result, family, parts)
    return replace(result, fits_instead=instead.contracts) if result.verdict is Verdict.DEVIATION else result


def _fitting(catalog: Catalog, result: RunResult, found: Fit) -> RunResult:
    names = tuple(dict.fromkeys(map(label, found.family.named(found.contracts))))
    findings = list(_findings(catalog, found.family, found.searches, found.contracts))
    return _combined(catalog, replace(result, contracts=names), findings)


@lru_cache(maxsize=8)
def _shipped(
    catalog: Catalog, assignments: tuple[str, ...], fixed: tuple[tuple[str, Value], ...], every: bool
) -> Family:
    """The default first; then the dated ones, or `every` one that describes a build."""
    default, unbuilt = catalog.contract().name, catalog.module("logs.reading").UNBUILT
    built = sorted((c for c in catalog.contracts() if c.name not in unbuilt), key=lambda c: c.name != default)
    shipped = [c for c in built if every or c.name == default or c.group == DATED]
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
    doubts: tuple[Doubt, ...] = ()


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
    finding = replace(
        _conforming(search, agreement, explanation, bit), contract=label(contract), explanation=explanation
    )
    return replace(finding, doubts=tuple(_doubts(search.part, agreement, explanation)))


def _doubts(part: Part, agreement: Agreement, explanation: Explanation) -> Iterator[Doubt]:
    if faults := explanation.faults():
        yield passing.of_faults(faults)
    if part.unexplained and (agreement.verdict is Verdict.BLOCKED or explanation.has_ghosts()):
        yield Doubt(f"{part.unexplained}.")
    if part.doubt and agreement.verdict is Verdict.VIOLATION:
        yield Doubt(_sentence(part.doubt))
    if agreement.partial:
        yield Doubt("Explanations that assume as little break further properties. Add a log that tells them apart.")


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
        aims = [aim for aim in ending.wedged if model.goals[aim.goal].property == name]
        line = line_at(part.observations, len(part.observations) - 1) if aims else explanation.broken_at(name)
        causes = tuple(dict.fromkeys([aftermath.wedge(aim).cause() for aim in aims] or explanation.causes(name)))
        wedge = aftermath.story(aims[0]) if aims else None
        breaches.append(Breach(name, model.properties[name].meaning, line, wedge, part.name, causes))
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
    doubts = [doubt for finding in findings for doubt in finding.doubts]
    if worst.verdict is Verdict.VIOLATION:
        doubts += (Doubt(_sentence(each.summary)) for each in findings if each.verdict is Verdict.INCONCLUSIVE)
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
        doubts=() if worst.verdict is Verdict.DEVIATION else tuple(doubts),
    )


def _sentence(clause: str) -> str:
    keeps_case = " does not allow " in clause and not clause.startswith("in ")
    return (clause if keeps_case else clause[:1].upper() + clause[1:]).rstrip(".") + "."
