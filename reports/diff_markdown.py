"""The result of `diff`, for a pull request."""

from quiesce.checker.results.design import DiffResult
from quiesce.reports.diff_text import TITLES, affected, conclusion, is_notable, verdict_row
from quiesce.reports.markdown import escaped, fenced, table
from quiesce.reports.story_text import circumstances, story_lines
from quiesce.reports.text import printable, render, spelled

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""


def diff_markdown(result: DiffResult) -> str:
    lines = [
        f"## Quiesce: {escaped(result.base)} → {escaped(result.head)}",
        "",
        f"**{escaped(conclusion(result))}**",
        "",
    ]
    lines += [f"Scopes: {escaped(', '.join(result.scopes))}. {escaped(' '.join(result.limits))}".strip(), ""]
    rules = [(c.name, spelled(c.before), spelled(c.after), c.component, c.meaning) for c in result.rules]
    lines += table(("Rule", "Before", "After", "Component", "Meaning"), rules)
    verdicts = [verdict_row(result, found) for found in result.properties if is_notable(found)]
    lines += table(("Property", "Before", "After", "Scenarios"), verdicts)
    left_out = 0
    for status, title in TITLES.items():
        for at, difference in enumerate(d for d in result.differences if d.status == status and not d.same_as):
            entry = [f"### {title}", ""] * (not at) + [
                f"**{escaped(difference.story.summary)}**",
                "",
                f"- Properties: {escaped(affected(result, difference))}",
                f"- When: {escaped(circumstances(difference.scenarios, difference.scope))}",
                "",
                "<details><summary>The story</summary>",
                "",
                *fenced(render(story_lines(difference.story, indent=0), 110)),
                "</details>",
                "",
            ]
            if left_out or sum(len(line) + 1 for line in lines + entry) > MAX_CHARACTERS:
                left_out += 1
            else:
                lines += entry
    lines += [f"{left_out} more are left out. This shows them all:" if left_out else "To reproduce:", ""]
    return "\n".join([*lines, *fenced([printable(result.command) + " --show all" * bool(left_out)])])
