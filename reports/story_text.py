"""A story as lines of text."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from quiesce.checker.results.story import Arrow, Reason, Scenario, Story, StoryStep
from quiesce.reports.text import Line, paragraph, some

LOST = {"request": "the request is lost", "reply": "the reply is lost", "late": "timed out, still in flight"}


def story_lines(story: Story, verbose: bool = False, indent: int = 2) -> Iterator[Line]:
    """Its steps, its loop, the guards, the way out and the recipe. The caller shows the summary."""
    loop = len(story.beats) if story.loop is None else story.loop
    width = max((len(step.lane) for step in story.beats), default=0)
    before = [step for step in story.beats[:loop] if verbose or not step.minor]
    yield from step_lines(before, indent, width)
    if story.loop is not None:
        repeated = [step for step in story.beats[loop:] if verbose or not step.minor] or story.beats[loop:]
        yield paragraph("Then, for ever:" if repeated else "Then nothing more happens.", indent, "bold")
        yield from step_lines(repeated, indent, width, len(before) + 1)
    if story.guards or story.way_out or story.recipe:
        yield Line()
    yield from brief_lines(story, indent, len(story.guards))
    if story.way_out:
        if verbose:
            yield from step_lines(story.way_out.beats, indent + 9, width)
    for at, sentence in enumerate(story.recipe):
        yield paragraph(sentence, indent, label=("" if at else "Rig:").ljust(9))


def brief_lines(story: Story, indent: int = 2, guards: int = 1) -> Iterator[Line]:
    """Only the deciding guards, and the way out."""
    for at, guard in enumerate(story.guards[:guards]):
        label = "Why:" if story.loop is None else "Cause:"
        yield paragraph(cited(guard), indent, label=("" if at else label).ljust(9))
    if story.way_out:
        yield paragraph(story.way_out.text, indent, label="Way out: ")


def step_lines(steps: Sequence[StoryStep], indent: int, width: int, first: int = 1) -> Iterator[Line]:
    for number, step in enumerate(steps, first):
        head = f"{number:>3}  {step.lane:<{width}}  "
        said = [*map(arrow_text, step.arrows)] or [step.text]
        said = [step.text, *said] if step.arrows and (step.crashed or step.breaks) else said
        fault = f"  [{', '.join(step.faults)}]" if step.faults else ""
        style = "bad" if step.faults or step.breaks else ""
        for at, sentence in enumerate(said):
            yield paragraph(sentence + fault * (not at), indent, style, " " * len(head) if at else head)
        for detail in filter(None, (*(reason.text for reason in step.reasons), "; ".join(_changes(step)))):
            yield paragraph(detail, indent + len(head) + 2, "dim")


def answer_text(status: int | None, code: str, detail: str) -> str:
    return " ".join(str(part) for part in (status, code, detail and f"({detail})") if part)


def arrow_text(arrow: Arrow) -> str:
    answer = answer_text(arrow.status, arrow.code, arrow.detail)
    ending = ", but ".join(part for part in (answer, LOST.get(arrow.lost)) if part)
    if arrow.part == "answer":
        return f"{arrow.route} answers {ending}" if answer else f"{arrow.route} has timed out, and goes on running"
    where = f" to {arrow.receiver}" if "/" in arrow.request else ""
    return f"{arrow.request or arrow.route}{where}" + (f" -> {ending}" if ending else "")


def circumstances(scenarios: Sequence[Scenario], scope: str, most: int = 3) -> str:
    return f"{some(list(map(scenario_text, scenarios)), most)} (scope {scope})"


def scenario_text(scenario: Scenario) -> str:
    return scenario.name + " with no fault" * bool(scenario.marks and not scenario.faults)


def cited(reason: Reason) -> str:
    return f"{reason.text} ({reason.file}:{reason.line})" if reason.file else reason.text


def _changes(step: StoryStep) -> list[str]:
    return [
        f"{entity} " + ", ".join(f"{c.field} {c.before + ' -> ' if c.before else ''}{c.after}".strip() for c in changes)
        for entity, changes in groupby(step.changes, key=lambda change: change.entity)
    ]
