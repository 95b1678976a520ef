"""The result of `conform`, short enough for a pull request, with tokens and home paths removed."""

from collections.abc import Sequence

from quiesce.checker.results.gate import CheckedRun, GateResult
from quiesce.reports import markdown
from quiesce.reports.conform_text import conclusion, notices, outcome, run_lines, title
from quiesce.reports.masking import mask
from quiesce.reports.text import Line, count, render

MAX_CHARACTERS = 30_000
"""GitHub refuses a comment of more than 65,536."""
MAX_ROWS = 20
MAX_CELL = 200
MAX_SUMMARY = 600
"""Room for a wedge with every refusal of its loop."""
MAX_DETAILED = 5


def conform_markdown(checked: GateResult) -> str:
    wanting = sorted((run for run in checked.runs if run.status != "passed"), key=lambda run: run.status != "failed")
    passed = [run for run in checked.runs if run.status == "passed"]
    blocks = [["## Quiesce", "", f"**{markdown.escaped(conclusion(checked))}**", ""], _table(wanting)]
    remarks = [*(f"Could not judge {note}" for note in checked.errors), *notices(checked)]
    if routes := dict.fromkeys(route for run in checked.runs for route in run.result.unknown_routes):
        remarks.append(f"Unknown routes, which were not judged: {', '.join(routes)}")
    if checked.skipped:
        remarks.append(f"Skipped {count(len(checked.skipped), 'file')} that cannot be a run.")
    blocks.append(
        [*(f"- {markdown.escaped(_cell(remark))}" for remark in remarks[:MAX_ROWS]), *_more(len(remarks)), ""]
    )
    for number, run in enumerate(wanting[:MAX_DETAILED], 1):
        details = render((line._replace(text=mask(line.text)) for line in (Line(title(run)), *run_lines(run))), 110)
        blocks.append(_folded(f"Row {number} in full", list(markdown.fenced(details))))
    if passed:
        blocks.append(_folded(f"{count(len(passed), 'run')} passed", _table(passed)))
    text = ""
    for block in blocks:
        if len(text) + len(addition := "\n".join(block) + "\n") <= MAX_CHARACTERS:
            text += addition
    return text


def _table(runs: Sequence[CheckedRun]) -> list[str]:
    rows = [(_cell(title(run)), _cell(outcome(run)), _cell(run.result.summary, MAX_SUMMARY)) for run in runs[:MAX_ROWS]]
    return [*markdown.table(("Run", "Verdict", "Why"), rows), *_more(len(runs))]


def _more(total: int) -> list[str]:
    return ["", f"And {total - MAX_ROWS} more.", ""] if total > MAX_ROWS else []


def _folded(summary: str, body: Sequence[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>", "", *body, "</details>", ""]


def _cell(text: str, most: int = MAX_CELL) -> str:
    text = mask(text)
    return text if len(text) <= most else f"{text[:most]}..."
