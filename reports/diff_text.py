"""The result of `diff`, for a terminal."""

from collections.abc import Iterator, Sequence

from quiesce.checker.results.design import Compared, Difference, DiffResult, RuleChange
from quiesce.reports.story_text import brief_lines, circumstances, story_lines
from quiesce.reports.text import OUTCOME_STYLES, Line, count, paragraph, spelled, table

TITLES = {"broken": "Newly broken", "fixed": "Fixed", "still-broken": "Still broken", "unknown": "Not compared"}
STORIES, LISTED = 2, 8
"""How many newly broken ones are told in full, and how many of each status get a few lines."""


def diff_lines(result: DiffResult, show: Sequence[str] = ()) -> Iterator[Line]:
    yield Line(f"From {result.base} to {result.head}, in {', '.join(result.scopes)}", "bold", 2)
    yield from rule_lines(result.rules) if result.rules else (Line("  No rule differs."),)
    if rows := [verdict_row(result, found) for found in result.properties if is_notable(found)]:
        yield from (Line(), *map(Line, table([("", "before", "after", ""), *rows])))
    for status, title in TITLES.items():
        own = [d for d in result.differences if d.status == status and (not d.same_as or d.id in show)]
        full = own[:STORIES] if status == "broken" else []
        if show:
            full = own = [d for d in own if {"all", d.id, d.status}.intersection(show)]
        if own:
            yield from (Line(), Line(title, "bold"))
        for difference in own if show else own[:LISTED]:
            yield from (Line(), *_heading(result, difference))
            yield from (Line(), *story_lines(difference.story)) if difference in full else brief_lines(difference.story)
        if own[LISTED:] and not show:
            yield from (Line(), paragraph(f"And {len(own) - LISTED} more: {own[LISTED].id} to {own[-1].id}.", 2))
    yield Line()
    if result.differences and not show:
        yield from (
            Line(f"Tell any of them in full: {result.command} --show {result.differences[0].id}", "dim"),
            Line(),
        )
    yield from (paragraph(limit, style="unsure") for limit in result.limits)
    yield paragraph(conclusion(result), style=OUTCOME_STYLES[result.outcome])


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
