"""The result of `check`, for a terminal: the promises first, then the root causes, then one story."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from quiesce.checker.results.check import CheckResult, Failure, PropertyResult, ScopeResult
from quiesce.reports.story_text import circumstances, story_lines
from quiesce.reports.text import OUTCOME_STYLES, WIDTH, Line, assumed_lines, count, paragraph, some, table, tally_text
from quiesce.reports.triage_text import TRIED, Forms, cause_forms, fitted, fix_text, fixed, listed, whole

STYLES = {"holds": "good", "violated": "bad", "vacuous": "dim", "inconclusive": "unsure"}
WAYS = {"luck": "luck", "person": "a person", "restart": "a restart or the like", "none": "none", "unknown": "unknown"}
FEW = 4
"""Up to this many scopes or properties always get a line each."""


def check_lines(
    result: CheckResult, show: Sequence[str] = (), verbose: bool = False, width: int = WIDTH
) -> Iterator[Line]:
    ranked = sorted(result.properties, key=lambda found: not found.headline)
    leading = ranked if len(ranked) <= FEW else [found for found in ranked if found.headline]
    scopes, verdicts = _scopes(result, verbose), Forms(_verdicts(result, leading), _verdicts(result, ranked))
    assumed = Forms(_assumed(leading if result.outcome == "violated" else ranked), _assumed(ranked))
    title = fixed(paragraph(f"Contract {' '.join((result.contract, *result.changes))}", style="bold"))
    if show:
        parts = [title, fixed(*scopes.short), fixed(*verdicts.short), fixed(*_shown(result, show, verbose))]
        return whole([*parts, fixed(*assumed.short), fixed(*_ending(result))])
    failures, promises = result.failures, {found.name for found in result.properties if found.headline}
    causes = [cause_forms(n, cause, failures, promises, verbose) for n, cause in enumerate(result.root_causes, 1)]
    total = sum(len(cause.failures) for cause in result.root_causes)
    heading = [Line(), Line(f"{count(total, 'failure')}, with {count(len(causes), 'root cause')}:", "bold")]
    excused = [listed(each, 2) for each in failures.values() if verbose and each.is_excused() and not each.same_as]
    above = [title, scopes, verdicts, fixed(*heading * bool(causes)), *causes]
    above += [fixed(Line(), Line("Accepted or known:", "bold"), *excused)] * bool(excused)
    stories = (_told(result, failure, verbose) for failure in _to_tell(result, promises))
    below = [fixed(*_next_steps(result)), assumed, fixed(*_ending(result))]
    if verbose:
        return whole([*above, fixed(*next(stories, [])), *below])
    return fitted(above, stories, below, [*causes, verdicts, assumed, scopes], width)


def _scopes(result: CheckResult, verbose: bool) -> Forms:
    if not any(scope.engine for scope in result.scopes):
        return fixed()
    each = [line for scope in result.scopes for line in _scope(scope, verbose)]
    states = sum(scope.states for scope in result.scopes)
    brief = [paragraph(f"{count(len(result.scopes), 'scope')}, with {count(states, 'state')}")]
    for reason in dict.fromkeys(scope.stopped for scope in result.scopes if scope.stopped):
        names = some([scope.name for scope in result.scopes if scope.stopped == reason], FEW)
        brief.append(paragraph(f"In {names}, incomplete: {reason}", style="unsure"))
    return Forms(each if verbose or len(result.scopes) <= FEW else brief, each)


def _verdicts(result: CheckResult, shown: Sequence[PropertyResult]) -> list[Line]:
    rows = table([(found.name, found.verdict, _remark(found, result)) for found in shown])
    styles = ("unsure" if found.is_excused() else STYLES[found.verdict] for found in shown)
    others = Counter[str](found.verdict for found in result.properties if all(found is not each for each in shown))
    tally = ", ".join(f"{others[verdict]} {verdict}" for verdict in STYLES if verdict in others).replace(
        "holds", "hold"
    )
    return [Line(), *map(Line, rows, styles), *[paragraph(f"The other properties: {tally}", 2)] * bool(others)]


def _assumed(properties: Sequence[PropertyResult]) -> list[Line]:
    lines = assumed_lines(each for found in properties if found.verdict == "holds" for each in found.assumptions)
    return [Line(), Line("What holds rests on these assumptions:", "bold"), *lines] if lines else []


def _to_tell(result: CheckResult, promises: Collection[str]) -> list[Failure]:
    """By root cause, but those that break a promise first."""
    failures = result.failures
    ranked = [failures[name] for cause in result.root_causes for name in cause.failures]
    return sorted(ranked, key=lambda failure: failure.property not in promises)


def _next_steps(result: CheckResult) -> Iterator[Line]:
    if result.root_causes:
        yield from (
            Line(),
            Line(f"Tell any failure: {result.command} --show {result.root_causes[-1].failures[0]}", "dim"),
        )
    if any(cause.fix for cause in result.root_causes):
        yield paragraph(
            f"{TRIED} To see all that it fixes and breaks, give it to quiesce diff with --set.", style="dim"
        )


def _ending(result: CheckResult) -> Iterator[Line]:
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


def _shown(result: CheckResult, show: Sequence[str], verbose: bool) -> Iterator[Line]:
    for wanted in (each for each in show if each != "all" and not result.named(each)):
        yield from (Line(), Line(f"There is no failure {wanted} here.", "unsure"))
    for failure in {failure.id: failure for wanted in show for failure in result.named(wanted)}.values():
        yield from _told(result, failure, verbose)
        for cause in (each for each in result.root_causes if (failure.same_as or failure.id) in each.failures):
            yield paragraph(fix_text(cause.fix), 2, label="Fix:     ")


def _told(result: CheckResult, failure: Failure, verbose: bool) -> list[Line]:
    same = (other for other in result.failures.values() if other.same_as == failure.id)
    also = ", ".join(other.property + _other_way(failure, other) for other in same)
    return [
        Line(),
        Line(f"{failure.id}{_excuse(failure)}: {failure.story.summary}", "bold", 2),
        paragraph(circumstances(failure.scenarios, failure.scope), 2, label="When:    "),
        *[paragraph(also, 2, label="Also:    ")] * bool(also),
        Line(),
        *story_lines(failure.story, verbose),
    ]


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
