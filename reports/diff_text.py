"""The result of `diff`, for a terminal: the promises first, then the root causes by status, then one story."""

from collections.abc import Iterator, Sequence

from quiesce.checker.results.design import Compared, Difference, DiffResult, RuleChange
from quiesce.reports.story_text import circumstances, story_lines
from quiesce.reports.text import OUTCOME_STYLES, WIDTH, Line, count, paragraph, some, spelled, table
from quiesce.reports.triage_text import TRIED, Forms, cause_forms, fitted, fix_text, fixed, whole

TITLES = {"broken": "Newly broken", "fixed": "Fixed", "still-broken": "Still broken", "unknown": "Not compared"}
NAMED_RULES = 6


def diff_lines(
    result: DiffResult, show: Sequence[str] = (), verbose: bool = False, width: int = WIDTH
) -> Iterator[Line]:
    scopes = ", ".join(result.scopes) if verbose or len(result.scopes) < 5 else count(len(result.scopes), "scope")
    title = fixed(Line(f"From {result.base} to {result.head}, in {scopes}", "bold", 2))
    promises = [found for found in result.properties if found.headline]
    others = [found for found in result.properties if not found.headline and is_notable(found)]
    verdicts = Forms(_verdicts(result, promises or others), _verdicts(result, promises + others))
    changed = some([f"{change.name}={spelled(change.after)}" for change in result.rules], NAMED_RULES)
    rules = Forms([Line(), paragraph(changed, 2, label="Changed: ")], [Line(), *rule_lines(result.rules)])
    rules = rules if result.rules else fixed(Line(), Line("  No rule differs."))
    limits = (paragraph(limit, style="unsure") for limit in result.limits[: None if verbose else 3])
    ending = fixed(Line(), *limits, paragraph(conclusion(result), style=OUTCOME_STYLES[result.outcome]))
    if show:
        parts = [title, fixed(*verdicts.short), fixed(*rules.short), fixed(*_shown(result, show, verbose)), ending]
        return whole(parts)
    by_id, sections, causes = {each.id: each for each in result.differences}, list[Forms](), list[Forms]()
    names = {found.name for found in promises}
    for status, heading in TITLES.items():
        if own := [cause for cause in result.root_causes if by_id[cause.failures[0]].status == status]:
            total, label = sum(len(cause.failures) for cause in own), "By" if status == "fixed" else "Fix"
            forms = [cause_forms(n, cause, by_id, names, verbose, label) for n, cause in enumerate(own, 1)]
            counted = f"{heading}: {count(total, 'failure')}, with {count(len(own), 'root cause')}"
            sections, causes = [*sections, fixed(Line(), Line(counted, "bold")), *forms], causes + forms
    firsts = [by_id[cause.failures[0]] for cause in result.root_causes]
    worst = [each for each in firsts if each.status == firsts[0].status]
    stories = (_told(result, each, verbose) for each in worst)
    hints = [Line(), *(Line(f"Tell any of them: {result.command} --show {each.id}", "dim") for each in firsts[-1:])]
    hints += [Line(TRIED, "dim")] * any(cause.fix for cause in result.root_causes)
    above, below = [title, verdicts, rules, *sections], [fixed(*hints * bool(firsts)), ending]
    if verbose:
        return whole([*above, fixed(*next(stories, [])), *below])
    return fitted(above, stories, below, [*causes[: len(worst)], verdicts, rules, *causes[len(worst) :]], width)


def _verdicts(result: DiffResult, properties: Sequence[Compared]) -> list[Line]:
    rows = [verdict_row(result, found) for found in properties]
    return [Line(), *map(Line, table([("", "before", "after", ""), *rows]))] if rows else []


def _shown(result: DiffResult, show: Sequence[str], verbose: bool) -> Iterator[Line]:
    for wanted in (each for each in show if not result.named(each)):
        yield from (Line(), Line(f"There is no difference {wanted} here.", "unsure"))
    for difference in {each.id: each for wanted in show for each in result.named(wanted)}.values():
        yield from _told(result, difference, verbose)
        for cause in (each for each in result.root_causes if (difference.same_as or difference.id) in each.failures):
            yield paragraph(fix_text(cause.fix), 2, label="By:      " if difference.status == "fixed" else "Fix:     ")


def _told(result: DiffResult, difference: Difference, verbose: bool) -> list[Line]:
    return [Line(), *_heading(result, difference), Line(), *story_lines(difference.story, verbose)]


def rule_lines(changes: Sequence[RuleChange]) -> Iterator[Line]:
    for change in changes:
        yield Line(f"  {change.name}: {spelled(change.before)} -> {spelled(change.after)}  ({change.component})")
        yield paragraph(change.meaning, 6, "dim")


def is_notable(found: Compared) -> bool:
    return found.base != found.head or found.head in ("violated", "inconclusive")


def verdict_row(result: DiffResult, found: Compared) -> tuple[str, str, str, str]:
    statuses = {d.status for d in result.differences if d.property == found.name}
    remark = ", ".join(title.lower() for status, title in TITLES.items() if status in statuses)
    return (
        found.name,
        found.base or "absent",
        found.head or "absent",
        remark.replace("fixed, still", "partly fixed, still"),
    )


def affected(result: DiffResult, difference: Difference) -> str:
    return ", ".join([difference.property, *(d.property for d in result.differences if d.same_as == difference.id)])


def _heading(result: DiffResult, difference: Difference) -> Iterator[Line]:
    yield Line(f"{difference.id}: {difference.story.summary}", "bold", 2)
    yield paragraph(affected(result, difference), 2, label="Breaks:  " if difference.status != "fixed" else "Broke:   ")
    yield paragraph(circumstances(difference.scenarios, difference.scope), 2, label="When:    ")


def conclusion(result: DiffResult) -> str:
    gone = sum(d.status == "fixed" and not d.same_as for d in result.differences)
    fixes = f"Fixed: {', '.join(result.fixed)}." if result.fixed else f"{count(gone, 'failure')} fixed." * bool(gone)
    if result.outcome == "violated":
        return f"Newly broken: {', '.join(result.broken)}. {fixes}".strip()
    if result.outcome == "inconclusive":
        return "Inconclusive: nothing newly broken was found, but the comparison does not settle it."
    return f"Nothing is newly broken. {fixes}".strip()
