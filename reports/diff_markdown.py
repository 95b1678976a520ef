"""The result of `diff`, for a pull request."""

import re
from collections.abc import Iterable, Iterator

from quiesce.checker.results.design import DiffResult
from quiesce.reports.diff_text import TITLES, affected, conclusion, is_notable, verdict_row
from quiesce.reports.story_text import story_lines
from quiesce.reports.text import printable, render, some, spelled

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""


def diff_markdown(result: DiffResult) -> str:
    lines = [f"## Quiesce: {_text(result.base)} → {_text(result.head)}", "", f"**{_text(conclusion(result))}**", ""]
    lines += [f"Scopes: {_text(', '.join(result.scopes))}. {_text(' '.join(result.limits))}".strip(), ""]
    rules = [(c.name, spelled(c.before), spelled(c.after), c.component, c.meaning) for c in result.rules]
    lines += _table(("Rule", "Before", "After", "Component", "Meaning"), rules)
    verdicts = [verdict_row(result, found) for found in result.properties if is_notable(found)]
    lines += _table(("Property", "Before", "After", "Scenarios"), verdicts)
    left_out = 0
    for status, title in TITLES.items():
        for at, difference in enumerate(d for d in result.differences if d.status == status and not d.same_as):
            names = some([scenario.name for scenario in difference.scenarios], 4)
            entry = [f"### {title}", ""] * (not at) + [
                f"**{_text(difference.story.summary)}**{' (accepted)' * difference.accepted}",
                "",
                f"- Properties: {_text(affected(result, difference))}",
                f"- When: {_text(names)} (scope {_text(difference.scope)})",
                "",
                "<details><summary>The story</summary>",
                "",
                *_fenced(render(story_lines(difference.story, indent=0), 110)),
                "</details>",
                "",
            ]
            if left_out or sum(len(line) + 1 for line in lines + entry) > MAX_CHARACTERS:
                left_out += 1
            else:
                lines += entry
    lines += [f"{left_out} more are left out. This shows them all:" if left_out else "To reproduce:", ""]
    return "\n".join([*lines, *_fenced([printable(result.command) + " --show all" * bool(left_out)])])


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@$]", lambda match: f"\\{match[0]}", printable(text))


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> list[str]:
    body = [f"| {' | '.join(map(_text, row))} |" for row in rows]
    return [f"| {' | '.join(head)} |", "|---" * len(head) + "|", *body, ""] if body else []


def _fenced(lines: Iterable[str]) -> Iterator[str]:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    yield from (f"{fence}text", text, fence, "")
