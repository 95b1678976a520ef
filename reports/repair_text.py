"""The result of `repair`, for a terminal."""

from collections.abc import Iterator

from quiesce.checker.results.design import RepairResult
from quiesce.reports.diff_text import rule_lines
from quiesce.reports.text import Line, count, paragraph


def repair_lines(result: RepairResult) -> Iterator[Line]:
    wanted, where = ", ".join(result.properties), ", ".join(result.scopes)
    yield Line(f"Repairs of {result.contract}{' for ' * bool(wanted)}{wanted}, in {where}", "bold", 2)
    for number, repair in enumerate(result.repairs, 1):
        yield from (Line(), Line(f"Repair {number}: {count(len(repair.changes), 'change')}", "bold"))
        yield from rule_lines(repair.changes)
        for label, names in (("Also fixes: ", repair.also_fixes), ("Still violated: ", repair.still_violated)):
            yield from (paragraph(", ".join(names), 2, label=label),) if names else ()
        yield Line(f"  {repair.command}", "dim")
    yield Line()
    yield from (paragraph(limit, style="unsure") for limit in result.limits[:5])
    size = f"of up to {count(result.max_changes, 'change')}"
    if result.outcome == "inconclusive":
        yield paragraph(
            f"Inconclusive: {count(len(result.repairs), 'repair')} found, and there may be more.", 0, "unsure"
        )
    elif not result.needed:
        yield paragraph("There is nothing to repair.", style="good")
    else:
        found = f"{count(len(result.repairs), 'repair')} {size}" if result.repairs else f"No repair {size}"
        work = f"Of {result.candidates:,} sets, {result.explored:,} needed a search; counterexamples settled the rest."
        yield paragraph(f"{found}. {work}", style="good" if result.repairs else "bad")
    if larger := result.fallback:
        yield paragraph(f"It does hold under {larger.contract}, which changes {count(larger.changes, 'rule')}:")
        yield Line(f"  {larger.command}", "dim")
