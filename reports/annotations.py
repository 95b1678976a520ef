"""The result of `conform` as GitHub Actions workflow commands, which mark the lines at fault."""

from collections.abc import Iterable, Iterator

from quiesce.checker.results.gate import CheckedRun, GateResult
from quiesce.reports.conform_text import deviation_lines, inert, notices, outcome
from quiesce.reports.masking import mask
from quiesce.reports.story_text import brief_lines
from quiesce.reports.text import Line, printable, render

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(checked: GateResult, root: str = "") -> Iterator[str]:
    """One for each run that does not pass, since GitHub shows only a few. Paths are given from `root`."""

    def command(level: str, title: str, lines: Iterable[Line], file: str = "", line: int | None = None) -> str:
        file = file.removeprefix(root.rstrip("/") + "/") if root else file
        fields = {"file": mask(file.removeprefix("./")), "line": str(line or ""), "title": mask(title)}
        properties = ",".join(f"{k}={printable(v).translate(_PROPERTY_ESCAPES)}" for k, v in fields.items() if v)
        message = "\n".join(render(inert(Line(mask(each.text.strip())) for each in lines)))
        return f"::{level} {properties}::{message.translate(_MESSAGE_ESCAPES)}"

    for note in checked.errors:
        yield command("error", "Quiesce could not judge this", [Line(note.reason)], note.file, note.line)
    for run in checked.runs:
        if run.status != "passed":
            level = "error" if run.status == "failed" else "warning"
            yield command(level, f"Quiesce: {outcome(run)}", _message(run), *_place(run))
    for notice in notices(checked):
        yield command("notice", "Quiesce", [Line(notice)])


def _place(run: CheckedRun) -> tuple[str, int | None]:
    result = run.result
    lines = [deviation.line for deviation in result.deviations] + [breach.line for breach in result.breaches]
    lines += [line for doubt in result.doubts for line in doubt.lines]
    return next(((line.file, line.line) for line in lines if line and line.line), (result.files[0], None))


def _message(run: CheckedRun) -> Iterator[Line]:
    result = run.result
    yield Line(result.summary)
    if result.deviations:
        yield from deviation_lines(result.deviations[0])
    elif result.breaches and result.breaches[0].wedge:
        yield from brief_lines(result.breaches[0].wedge)
    if result.fits_instead:
        yield Line(f"It follows {', '.join(result.fits_instead)}")
    if result.explained_by:
        yield Line(f"It would conform with {' or '.join(result.explained_by)}")
