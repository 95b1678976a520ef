"""The result of `fixtures --against`, for a terminal and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from quiesce.checker.results.against import AgainstResult, Difference
from quiesce.reports.text import OUTCOME_STYLES, Line, count, paragraph, table

FORMAT = 1
NAMED = 3
"""How many fixtures of a list are named."""


def against_json(result: AgainstResult) -> str:
    return json.dumps({"format": FORMAT, "outcome": result.outcome, **asdict(result)}, indent=1)


def against_lines(result: AgainstResult) -> Iterator[Line]:
    yield Line(
        f"{result.url} against contract {result.contract}, with {'a' if result.control else 'no'} control", "bold"
    )
    ran = f"{count(result.fixtures, 'fixture')} and {count(result.sequences, 'drawn sequence')}"
    yield Line(f"Ran {ran}, with --seed {result.seed}.")
    for reason in dict.fromkeys(each.reason for each in result.left_out):
        names = [each.name for each in result.left_out if each.reason == reason]
        yield from _list(f"Left out {count(len(names), 'fixture')}, for want of {reason}:", names)
    if result.failed:
        yield from _list(f"It fails {count(len(result.failed), 'fixture')}:", list(result.failed))
    if result.difference:
        yield from _difference(result.difference)
    yield from (Line(), paragraph(_conclusion(result), style=OUTCOME_STYLES[result.outcome]))


def _list(title: str, names: list[str]) -> Iterator[Line]:
    yield from (Line(), Line(title), *(paragraph(name, 2) for name in names[:NAMED]))
    if names[NAMED:]:
        yield Line(f"  and {len(names) - NAMED} more, which --json names", "dim")


def _difference(found: Difference) -> Iterator[Line]:
    yield from (Line(), Line("The shortest sequence found on which the answers differ:", "bold"))
    rows = [(str(number), step.text, step.answer[:300]) for number, step in enumerate(found.steps, 1)]
    *agreed, last = table(rows)
    yield from (*map(Line, agreed), Line(last, "bad"))
    yield paragraph("; or ".join(found.expected), 2, label="The model: ")
    if found.why:
        yield paragraph("; ".join(found.why), 2, label="Because:   ")


def _conclusion(result: AgainstResult) -> str:
    if result.difference:
        return "The answers differ."
    if result.stopped:
        return f"Inconclusive: {result.stopped}."
    return "No answer differs" + (" in what could be run." if result.left_out else ".")
