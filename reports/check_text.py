"""The result of `check`, for a terminal: the verdicts first, then each distinct failure once."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from quiesce.checker.results.check import CheckResult, Failure, PropertyResult, ScopeResult
from quiesce.reports.story_text import brief_lines, circumstances, story_lines
from quiesce.reports.text import OUTCOME_STYLES, Line, count, paragraph, some, table, tally_text

STYLES = {"holds": "good", "violated": "bad", "vacuous": "dim", "inconclusive": "unsure"}
WAYS = {"luck": "luck", "person": "a person", "restart": "a restart or the like", "none": "none", "unknown": "unknown"}
STORIES = 3
"""How many failures are told in full, unless some are asked for."""
LISTED = 8
"""How many more get a few lines each. The rest get two."""


def check_lines(result: CheckResult, show: Sequence[str] = (), verbose: bool = False) -> Iterator[Line]:
    yield paragraph(f"Contract {' '.join((result.contract, *result.changes))}", style="bold")
    for scope in result.scopes if any(scope.engine for scope in result.scopes) else ():
        yield from _scope(scope, verbose)
    yield Line()
    rows = [(p.name, p.verdict, _remark(p, result)) for p in result.properties]
    for found, row in zip(result.properties, table(rows), strict=True):
        yield Line(row, "unsure" if found.is_excused() else STYLES[found.verdict])
    yield from _failures(result, show, verbose)
    if assumed := dict.fromkeys(a for p in result.properties if p.verdict == "holds" for a in p.assumptions):
        yield from (Line(), Line("What holds rests on these assumptions:", "bold"))
        yield from (paragraph(a.text, 2, label=f"{a.name}  ") for a in sorted(assumed, key=lambda a: a.name))
    yield Line()
    if result.unneeded:
        stale = f"{count(len(result.unneeded), 'accepted failure')} not seen here: {some(result.unneeded, 2)}."
        yield Line(f"{stale} Remove what no other scope needs.")
    yield from map(paragraph, result.notes)
    if result.baseline:
        yield paragraph(tally_text(result.baseline))
    yield paragraph(_conclusion(result), style=OUTCOME_STYLES[result.outcome])


def _scope(scope: ScopeResult, verbose: bool) -> Iterator[Line]:
    size = (
        f"{count(scope.states, 'state')}{' up to symmetry' * scope.symmetry}, {count(scope.transitions, 'transition')}"
    )
    yield paragraph(f"{size}{f'; incomplete: {scope.stopped}' if scope.stopped else ''}", label=f"Scope {scope.name}: ")
    if verbose:
        sizes = ", ".join(f"{size} {sort}" for sort, size in scope.bounds.sizes)
        faults = "; ".join(f"{number} of {', '.join(kinds)}" for kinds, number in scope.bounds.faults)
        yield paragraph(f"{scope.engine}, {scope.seconds:.1f} s", 2, label="Engine: ")
        yield paragraph(f"{sizes}; faults: {faults or 'none'}", 2, label="Bounds: ")
        yield paragraph(", ".join(scope.never_taken) or "none", 2, label="Steps never taken: ")


def _remark(found: PropertyResult, result: CheckResult) -> str:
    if found.verdict == "vacuous":
        return "nothing triggers it"
    named = len(result.scopes) > 1 or found.scope != result.scopes[0].name
    where = f"in {found.scope}" if named and found.verdict != "holds" else ""
    ways = f"in {'at least ' * (not result.complete)}{len(found.failures)} ways" if len(found.failures) > 1 else ""
    ways = f"{ways}, the first {where}" if ways and where else ways or where
    new = sum(not failure.is_excused() for failure in found.failures)
    standing = "accepted" if found.accepted else "known" if found.is_excused() else ""
    return ", ".join(filter(None, (ways, standing, f"{new} new" * bool(result.baseline and new))))


def _excuse(failure: Failure) -> str:
    return " (accepted)" if failure.accepted else " (known)" if failure.known else ""


def _failures(result: CheckResult, show: Sequence[str], verbose: bool) -> Iterator[Line]:
    every = [failure for found in result.properties for failure in found.failures]
    if show:
        full = [f for f in every if {"all", f.id, f.property}.intersection(show) and not ("all" in show and f.same_as)]
        for wanted in set(show) - {"all", *(f.id for f in every), *(f.property for f in every)}:
            yield from (Line(), Line(f"There is no failure {wanted} here.", "unsure"))
        rest = []
    else:
        leading = sorted(result.properties, key=lambda p: (not p.headline, p.kind != "safety"))
        full = [f for p in leading for f in p.failures[:1] if not f.same_as and not f.is_excused()][:STORIES]
        rest = sorted((f for f in every if not (f.same_as or f.known or f in full)), key=_rank)
    for failure in full:
        yield from (Line(), *_heading(failure, every), Line(), *story_lines(failure.story, verbose))
    for failure in rest[:LISTED]:
        yield from (Line(), *_heading(failure, every), *brief_lines(failure.story))
    if rest[LISTED:]:
        yield from (Line(), Line(f"{count(len(rest) - LISTED, 'more failure')}:", "bold"))
        for failure in rest[LISTED:]:
            escape = f"; way out: {WAYS[failure.story.way_out.kind]}" if failure.story.way_out else ""
            yield Line(f"  {failure.id}{_excuse(failure)}: {failure.scenarios[0].name}{escape}")
            yield Line(f"    {shorten(failure.story.summary, 116, placeholder=' ...')}", "dim")
    if rest:
        yield from (Line(), Line(f"Tell any of them in full: {result.command} --show {rest[0].id}", "dim"))


def _rank(failure: Failure) -> tuple[bool, int]:
    return failure.accepted, len(failure.scenarios[0].faults)


def _heading(failure: Failure, every: Sequence[Failure]) -> Iterator[Line]:
    title = f"{failure.id}{_excuse(failure)}: "
    yield Line(title + failure.story.summary, "bold", 2)
    yield paragraph(circumstances(failure.scenarios, failure.scope), 2, label="When:    ")
    if also := [other.property + _other_way(failure, other) for other in every if other.same_as == failure.id]:
        yield paragraph(", ".join(also), 2, label="Also:    ")


def _other_way(first: Failure, other: Failure) -> str:
    """What ends one property's failure may leave another's."""
    one, two = first.story.way_out, other.story.way_out
    return f" (way out: {WAYS[two.kind]})" if one and two and one.kind != two.kind else ""


def _conclusion(result: CheckResult) -> str:
    violated = [found for found in result.properties if found.verdict == "violated"]
    if result.outcome == "violated":
        return f"Violated: {', '.join(found.name for found in violated if not found.is_excused())}."
    if result.outcome == "inconclusive":
        reasons = dict.fromkeys(f"in {scope.name}, {scope.stopped}" for scope in result.scopes if scope.stopped)
        return f"Inconclusive: {'; '.join(reasons) or result.vacuity}."
    if violated:
        excuse = "the contract accepts" if all(found.accepted for found in violated) else "the baseline knows"
        return f"Nothing fails within these bounds, beyond what {excuse}: {', '.join(p.name for p in violated)}."
    return "No property fails within these bounds."
