"""The answers of `ask` and `why`, for a terminal and as JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from quiesce.checker.results.questions import Answered, AskResult, Ending, History, Next, WhyResult
from quiesce.reports.story_text import answer_text, cited, scenario_text, story_lines
from quiesce.reports.text import Line, count, paragraph, some

LISTED = 8
"""How many of each kind of thing are listed, unless all are asked for."""


def question_json(result: AskResult | WhyResult) -> str:
    return json.dumps({"format": 1, **asdict(result)})


def ask_lines(result: AskResult, verbose: bool = False) -> Iterator[Line]:
    after = f", after {' and then '.join(result.after)}" if result.after else ""
    yield paragraph(f"Contract {result.contract}: {_rows(result.given)}{after}", style="bold")
    yield Line()
    if result.story is None:
        yield from _unreachable(result)
        return
    order = ", if the fault comes before the rows are so" if result.earlier else ", with the fault coming last"
    yield paragraph(f"It can happen{order * bool(after)}. The shortest story with the fewest faults:", style="good")
    yield from (Line(), *story_lines(result.story, verbose), paragraph(_rows(result.rows), 2, label="Rows:    "))
    yield from (Line(), Line("What each route answers now, over all such histories", "bold"))
    alike: dict[tuple[Answered, ...], list[str]] = {}
    for answers in result.answers.values():
        alike.setdefault(tuple(replace(each, request="") for each in answers), []).append(answers[0].request)
    for answers, requests in alike.items():
        yield from (Line(f"  {request}") for request in requests)
        yield from (line for answer in answers for line in _answer(answer, len(answers) > 1))
    yield from (Line(), Line("What can happen next, with no further fault", "bold"))
    yield from _steps([each for each in result.next if each.after_story]) or [Line("  After this story, nothing.")]
    if others := _steps([each for each in result.next if not each.after_story]):
        more = Line(
            f"  In other histories, {count(len(others), 'more step')}{':' if verbose else ': add --verbose.'}", "dim"
        )
        yield from (more, *others * verbose)
    yield from (Line(), Line("How it can end, with no further fault", "bold"))
    for endings in ([each for each in result.outcomes if bool(each.breaks) is bad] for bad in (True, False)):
        yield from (line for each in endings[: None if verbose else LISTED] for line in _ending(each))
        yield from _more(0 if verbose else len(endings) - LISTED)
    yield Line()
    yield from (paragraph(limit, style="unsure") for limit in result.limits)
    stuck = sum(each.stuck for each in result.outcomes)
    ends = f"It can get stuck in {count(stuck, 'way')}." if stuck else "No way to get stuck was found."
    yield paragraph(f"Reachable, in {', '.join(result.scopes)}. {ends} Other scopes may allow more.")


def _unreachable(result: AskResult) -> Iterator[Line]:
    yield from (paragraph(limit, style="unsure") for limit in result.limits)
    if result.after:
        yield paragraph("The faults cannot strike while the rows are so, and by themselves they do not lead there.")
    verdict = "Inconclusive: not found" if result.reachable is None else "Not reachable"
    yield paragraph(f"{verdict} in these scopes: {', '.join(result.scopes)}.", style="bold")


def _steps(steps: Sequence[Next]) -> list[Line]:
    width = max((len(each.actor) for each in steps), default=0)
    return [
        paragraph(each.text + " (it need not)" * (not each.certain), 2, label=f"{each.actor:<{width}}  ")
        for each in steps
    ]


def _rows(rows: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in rows.items())


def _more(number: int) -> list[Line]:
    return [Line(f"  And {number} more: add --verbose.", "dim")] * (number > 0)


def _answer(answer: Answered, several: bool) -> Iterator[Line]:
    why = "; ".join(reason.text for reason in answer.why)
    where = "  [in this story]" if answer.in_story else f"  [in another: {answer.scenario}]"
    text = answer_text(answer.status, answer.code, answer.detail) + (why and f": {why}") + where * several
    yield Line(f"      {text}", "bad" if (answer.status or 0) >= 400 else "", 10)


def _ending(ending: Ending) -> Iterator[Line]:
    if not ending.breaks:
        yield paragraph(_rows(ending.rows), 2, "good", "At rest: ")
        return
    yield paragraph(ending.summary, 2, "bad", "Stuck:   " if ending.stuck else "Harm:    ")
    way_out = ending.way_out and f" Way out: {ending.way_out}"
    yield paragraph(f"Breaks {', '.join(ending.breaks)}.{way_out}", 11, "dim")


def why_lines(result: WhyResult, show: Sequence[int] = (), verbose: bool = False) -> Iterator[Line]:
    yield paragraph(f"{result.code}, under the contract {result.contract}", style="bold")
    every = {
        name: {value for each in result.causes for value in each.rows.get(name, ())}
        for each in result.causes
        for name in each.rows
    }
    if shared := {name: min(values) for name, values in every.items() if len(values) == 1}:
        yield paragraph(_rows(shared), label="In every history: ")
    numbered = list(enumerate(result.causes, 1))
    listed = [pair for pair in numbered if pair[0] in show] if show else numbered[: None if verbose else LISTED]
    for number, history in listed:
        yield from (Line(), *_history(number, history, every))
        if show or number == 1:
            yield from (Line(), *story_lines(history.story, verbose, 4))
    yield Line()
    if not show and len(listed) < len(numbered):
        yield Line(f"And {len(numbered) - len(listed)} more: add --verbose.", "dim")
    if not show and numbered[1:]:
        yield Line("To tell another's story, add --show and its number.", "dim")
    yield from (paragraph(limit, style="unsure") for limit in result.limits)
    yield paragraph(_conclusion(result), style="bold")


def _history(number: int, history: History, every: Mapping[str, set[str]]) -> Iterator[Line]:
    kind = (
        "In a loop, for ever"
        if history.repeats
        else "Not repeated, but something is stuck"
        if history.stuck
        else "Passing"
    )
    answer = answer_text(history.status, "", history.detail)
    yield paragraph(
        f"{kind}: {history.request} answers {answer}", 0, "bad" if history.stuck else "bold", f"{number:>2}. "
    )
    rows = " ".join(f"{name}={'|'.join(values)}" for name, values in history.rows.items() if len(every[name]) > 1)
    when = f"{scenario_text(history.story.scenario)} (scope {history.scope})" if history.story.scenario else ""
    facts = {
        "Because": "; ".join(map(cited, history.why)),
        "Rows": rows,
        "When": when,
        "Then": history.story.summary,
        "Remedy": history.remedy,
    }
    yield from (paragraph(text, 4, label=f"{label}:".ljust(9)) for label, text in facts.items() if text)


def _conclusion(result: WhyResult) -> str:
    if not result.causes:
        verdict = "Inconclusive: no history was found" if result.limits else "No history leads to it"
        return f"{verdict} in these scopes: {', '.join(result.scopes)}. Another client may still get it."
    repeating, stuck = sum(each.repeats for each in result.causes), sum(each.stuck for each in result.causes)
    histories = f"{len(result.causes)} histor{'y' if len(result.causes) == 1 else 'ies'}"
    return f"{histories} in {some(result.scopes, 3)}: {stuck} stuck, of which {repeating} with this code in the loop."
