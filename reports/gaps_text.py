"""The result of `gaps`, for a terminal and as JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

from quiesce.checker.results.gaps import Cell, GapsResult
from quiesce.checker.results.gate import GateResult
from quiesce.reports.conform_json import inert_json
from quiesce.reports.conform_text import inert, runs_not_passing
from quiesce.reports.text import Line, count, paragraph, some, table


def gaps_lines(result: GapsResult, checked: GateResult, verbose: bool = False) -> Iterator[Line]:
    return inert((*_lines(result, verbose), _conclusion(result, checked)))


def gaps_json(result: GapsResult, checked: GateResult) -> str:
    whole = asdict(result)
    cells = [cell | {"scenario": cell["scenario"]["name"]} for cell in whole.pop("cells")]
    first = [
        {**each, "scenario": each["cell"]["scenario"]["name"], "recipe": each["story"]["recipe"]}
        | {key: each["cell"][key] for key in ("mode", "fault")}
        for each in whole.pop("first")
    ]
    return inert_json(
        {
            "format": 1,
            **whole,
            "first": [{key: value for key, value in each.items() if key != "cell"} for each in first],
        }
        | {"gaps": [cell for cell in cells if not cell["runs"]], "covered": [cell for cell in cells if cell["runs"]]}
        | {"outside": [{"file": file, "reason": reason} for file, reason in result.outside]}
        | {"errors": [asdict(note) for note in checked.errors], "skipped": [asdict(note) for note in checked.skipped]}
    )


def _lines(result: GapsResult, verbose: bool) -> Iterator[Line]:
    gaps, covered = result.gaps, [cell for cell in result.cells if cell.runs]
    failing = [cell for cell in gaps if cell.breaks]
    yield paragraph(f"Predictions are for the contract {result.contract}.", style="bold")
    yield from _first(result)
    yield from _section("Never run, and predicted to fail", failing, verbose)
    rest = "with no failure found" if result.shortfall else "and predicted to hold"
    yield from _section(f"Never run, {rest}", [cell for cell in gaps if not cell.breaks], verbose)
    if covered:
        yield from (Line(), Line(f"Run ({len(covered)}):", "bold"))
        rows = [(c.mode, c.fault, c.predicted, str(len(c.runs)), _judged(c, result)) for c in covered]
        yield from map(Line, table([("mode", "fault", "predicted", "runs", "their verdicts"), *rows]))
    if result.outside:
        yield from (Line(), Line(f"Runs outside the grid ({len(result.outside)}):", "bold"))
        for reason, files in _grouped((reason, file) for file, reason in result.outside).items():
            yield paragraph(f"{reason}: {some(files, len(files) if verbose else 2)}", 2)
    yield Line()
    if result.shortfall:
        yield paragraph(f"The search was incomplete: {result.shortfall}.", style="unsure")
    yield paragraph(f"{len(covered)} of {len(result.cells)} scenarios were run, in {count(result.runs, 'run')}.")


def _conclusion(result: GapsResult, checked: GateResult) -> Line:
    failing = [cell for cell in result.cells if cell.breaks]
    broken = ", ".join(dict.fromkeys(name for cell in failing for name in cell.breaks))
    never = sum(not cell.runs for cell in failing)
    predicted = f"{count(len(failing), 'scenario')} can fail, {never} of them never run: {broken}."
    nothing = "No failure was found before the search stopped." if result.shortfall else "No scenario can fail."
    return Line(" ".join([predicted if failing else nothing, *runs_not_passing(checked)]))


def _judged(cell: Cell, result: GapsResult) -> str:
    """A run of another build may end otherwise than this contract is predicted to."""
    pairs = zip(cell.verdicts, cell.contracts, strict=True)
    return ", ".join(sorted({v if v == "ok" or c == result.contract else f"{v} under {c}" for v, c in pairs}))


def _first(result: GapsResult) -> Iterator[Line]:
    if not result.first:
        return
    yield from (Line(), Line("Run these first. None has been run, and each shows another cause of failure:", "bold"))
    for number, pick in enumerate(result.first, 1):
        yield Line()
        yield paragraph(f"mode {pick.cell.mode}, fault {pick.cell.fault}", 0, "bold", f"{number:>2}. ")
        yield paragraph(pick.story.summary, 4, "bad", "Expect: ")
        yield paragraph(f"{', '.join(pick.breaks)} ({pick.failure})", 4, label="Breaks: ")
        yield paragraph(" ".join(pick.story.recipe), 4, label="Rig:    ")
    yield from (Line(), Line(f"Tell any of them: {result.command} --show {result.first[0].failure}", "dim"))


def _section(title: str, cells: Sequence[Cell], verbose: bool) -> Iterator[Line]:
    if not cells:
        return
    yield from (Line(), Line(f"{title} ({len(cells)}):", "bold"))
    modes = Counter(cell.mode for cell in cells)
    if not verbose:
        yield paragraph(", ".join(f"{mode} ({number})" for mode, number in modes.items()), 2, label="By mode: ")
        yield Line("  --verbose names every one.", "dim")
    for mode in modes if verbose else ():
        yield Line(f"  mode {mode}", "bold")
        for breaks, faults in _grouped((", ".join(c.breaks), c.fault) for c in cells if c.mode == mode).items():
            yield paragraph(", ".join(faults), 4, label="fault ")
            if breaks:
                yield paragraph(breaks, 6, "bad", "breaks ")


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
