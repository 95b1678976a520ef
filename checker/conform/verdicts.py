"""From the searches of a run's parts to the verdict of each, and of the run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform import passing
from quiesce.checker.conform.budget import MAX_VISITS, Budget, OutOfBudget
from quiesce.checker.conform.contracts import Fit, label
from quiesce.checker.conform.diagnosis import deviations
from quiesce.checker.conform.ending import Agreement, agree, spelled
from quiesce.checker.conform.observations import Part
from quiesce.checker.conform.search import Search
from quiesce.checker.conform.timeline import Explanation
from quiesce.checker.conform.wedges import Aftermath
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.problem import Contract, Problem
from quiesce.checker.results.conform import Breach, Deviation, Doubt, Line, RunResult, Timeline, Verdict
from quiesce.checker.results.story import WayOut
from quiesce.traces.events import Unjudged

MAX_TIMELINES = 12
"""Beyond these, a part that ends well gets none."""
MAX_ENTRIES, MIN_ENTRIES = 400, 60
"""The timelines of a run share the first, and each may have the second."""
OUT_OF_BUDGET = "the search ran out of time or memory near line {}. Give it a larger --timeout, or judge less at once"
BUILDS_DISAGREE = "under {} it is {}, but another contract that fits ends otherwise. Name the build's with --contract"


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


def _findings(catalog: Catalog, found: Fit, budget: Budget, gaps: Sequence[Unjudged]) -> Iterator[_Finding]:
    searches = found.searches
    for number, search in enumerate(searches):
        try:
            finding = _finding(catalog, found, search, budget, max(MAX_ENTRIES // len(searches), MIN_ENTRIES))
        except OutOfBudget:
            finding = _Finding(Verdict.INCONCLUSIVE, OUT_OF_BUDGET.format(search.line(len(search.edges)).line))
        if finding.deviations:
            finding = _unless_excused(finding, search, gaps)
        if finding.explanation and (number < MAX_TIMELINES or finding.verdict.rank > Verdict.INCONCLUSIVE.rank):
            finding = replace(finding, timeline=finding.explanation.timeline(finding.verdict))
        several = len(searches) > 1 and finding.verdict not in (Verdict.OK, Verdict.DEVIATION)
        yield replace(finding, summary=f"in {search.part.name}: {finding.summary}") if several else finding


def _excuses(gap: Unjudged, line: Line) -> bool:
    """A deviation is no claim at a line that was read in part, nor after one that may have changed the state."""
    if gap.source.file != line.file:
        return gap.hides_steps
    follows = (gap.since or gap.source.line) <= line.line
    return (gap.hides_steps and follows) or (bool(gap.unread) and gap.source.line == line.line)


def _unless_excused(finding: _Finding, search: Search, gaps: Sequence[Unjudged]) -> _Finding:
    firm = [each for each in finding.deviations if not any(_excuses(gap, each.line) for gap in gaps)]
    beyond = search.part.script[search.misses[0].at].observation.is_partly_modelled()
    if finding.deviations[0] in firm and not beyond:
        return replace(finding, deviations=tuple(firm))
    why = (
        "The model has only some of the steps that can write it" if beyond else "A line that was not judged may be why"
    )
    doubt = Doubt(f"{sentence(finding.summary)} {why}.", (finding.deviations[0].line,), 1)
    return _Finding(Verdict.INCONCLUSIVE, doubt.reason, doubts=(doubt,))


def _finding(catalog: Catalog, found: Fit, search: Search, budget: Budget, length: int) -> _Finding:
    machine, contracts, budget.visits = search.matcher.machine, found.contracts, MAX_VISITS

    def explained(held_contracts: int) -> tuple[int, Contract, Formatter]:
        bit = held_contracts & -held_contracts
        contract = found.family.contracts[bit.bit_length() - 1]
        return bit, contract, Formatter(Problem(catalog.model, contract, machine.scope), narration_of(catalog))

    if search.misses:
        config, _, mask = (search.edges[-1].target if search.edges else search.misses[0].frontier).held[0]
        bit, contract, formatter = explained(mask)
        missed = tuple(deviations(search, formatter, bit))
        summary = f"{label(contract)} does not allow line {missed[0].line.line}: {missed[0].observed}"
        explanation = Explanation(search, formatter, config, bit, length)
        return _Finding(Verdict.DEVIATION, summary, label(contract), deviations=missed, explanation=explanation)
    if search.exhausted:
        raise OutOfBudget
    agreement, first = _agreement(search, contracts, budget), contracts & -contracts
    if agreement.verdict is Verdict.INCONCLUSIVE and contracts != first:
        alone = _agreement(search, first, budget)
        if alone.verdict is Verdict.INCONCLUSIVE:
            agreement = alone
        else:
            doubt = BUILDS_DISAGREE.format(label(explained(first)[1]), spelled(alone.example))
            agreement = agreement._replace(example=alone.example, doubt=doubt)
    bit, contract, formatter = explained(agreement.example.contracts)
    explanation = Explanation(search, formatter, agreement.example.config, bit, length)
    finding = replace(
        _conforming(search, agreement, explanation, bit), contract=label(contract), explanation=explanation
    )
    return replace(finding, doubts=tuple(_doubts(search.part, agreement, explanation)))


def _agreement(search: Search, contracts: int, budget: Budget) -> Agreement:
    held = (each._replace(contracts=each.contracts & contracts) for each in search.final.held)
    final = search.matcher.frontiers.of(each for each in held if each.contracts)
    return agree(search.matcher.machine, final, contracts & -contracts, budget)


def _doubts(part: Part, agreement: Agreement, explanation: Explanation) -> Iterator[Doubt]:
    if faults := explanation.faults():
        yield passing.of_faults(faults)
    if part.unexplained and (agreement.verdict is Verdict.BLOCKED or explanation.has_ghosts()):
        yield Doubt(f"{part.unexplained}.")
    if part.doubt and agreement.verdict is Verdict.VIOLATION:
        yield Doubt(sentence(part.doubt))
    if agreement.partial:
        yield Doubt("Explanations that assume as little break further properties. Add a log that tells them apart.")


def _conforming(search: Search, agreement: Agreement, explanation: Explanation, contract: int) -> _Finding:
    machine, part, ending = search.matcher.machine, search.part, agreement.example
    model, doubt = machine.model, part.doubt or part.idle
    if agreement.verdict is Verdict.INCONCLUSIVE or (doubt and agreement.verdict is not Verdict.VIOLATION):
        goals = ", ".join(dict.fromkeys(model.goals[aim.goal].property for aim in ending.pending))
        pending = "it ends with work pending that can still finish" + f" ({goals})" * bool(goals)
        return _Finding(Verdict.INCONCLUSIVE, agreement.doubt or doubt or pending)
    if agreement.verdict is Verdict.OK:
        return _Finding(Verdict.OK, "it follows the contract, breaks nothing and ends well")
    aftermath = Aftermath(machine, explanation.formatter, ending.config.state, contract, explanation.history)
    if agreement.verdict is Verdict.BLOCKED:
        way_out = aftermath.way_out(ending.fenced[0])
        return _Finding(Verdict.BLOCKED, f"it ends fenced, as designed. {way_out.text}", way_out=way_out)
    breaches = []
    for name in agreement.breaks:
        aims = [aim for aim in ending.wedged if model.goals[aim.goal].property == name]
        line = Line(*search.line(len(part.script))) if aims else explanation.broken_at(name)
        causes = tuple(dict.fromkeys([aftermath.wedge(aim).cause() for aim in aims] or explanation.causes(name)))
        wedge = aftermath.story(aims[0]) if aims else None
        breaches.append(Breach(name, model.properties[name].meaning, line, wedge, part.name, causes))
    first = breaches[0]
    summary = first.wedge.summary if first.wedge else f"it breaks {first.property}"
    summary = f"{summary.rstrip('.')}. {agreement.doubt}".strip()
    return _Finding(Verdict.VIOLATION, summary, breaches=tuple(breaches))


def concluded(
    catalog: Catalog, result: RunResult, found: Fit, budget: Budget, gaps: Sequence[Unjudged] = ()
) -> RunResult:
    """The result with the verdict of its worst part. `gaps` are the lines that were not judged whole."""
    findings = list(_findings(catalog, found, budget, gaps))
    worst = max(findings, key=lambda finding: finding.verdict.rank)
    explanations = [finding.explanation for finding in findings if finding.explanation]
    steps = {step for explanation in explanations for step in explanation.steps()}
    exercised = {name for explanation in explanations for name in explanation.exercised()}
    breaches = tuple(breach for finding in findings for breach in finding.breaches)
    doubts = [doubt for finding in findings for doubt in finding.doubts]
    doubts += (Doubt(f"A refusal in {name} needs a holder that the log does not show.") for name in found.unheld)
    if worst.verdict is Verdict.VIOLATION:
        doubts += (
            Doubt(sentence(each.summary))
            for each in findings
            if each.verdict is Verdict.INCONCLUSIVE and not each.doubts
        )
    return replace(
        result,
        verdict=worst.verdict,
        summary=sentence(worst.summary),
        contract=worst.contract or result.contract,
        breaks=tuple(dict.fromkeys(breach.property for breach in breaches)),
        assumed=tuple(name for explanation in explanations for name in explanation.assumed()),
        inferred=tuple(dict.fromkeys(name for explanation in explanations for name in explanation.inferred())),
        breaches=breaches,
        deviations=tuple(deviation for finding in findings for deviation in finding.deviations),
        way_out=worst.way_out,
        timelines=tuple(finding.timeline for finding in findings if finding.timeline),
        steps=tuple(step.name for step in catalog.model.steps if step.name in steps),
        exercised=tuple(name for name in catalog.model.properties if name in exercised),
        doubts=() if worst.verdict is Verdict.DEVIATION else tuple(doubts),
    )


def sentence(clause: str) -> str:
    keeps_case = " does not allow " in clause and not clause.startswith("in ")
    return (clause if keeps_case else clause[:1].upper() + clause[1:]).rstrip(".") + "."
