"""The result of `gaps`, for a terminal and as JSON."""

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
    return inert_json(
        {"format": 1, **whole}
        | {"gaps": [cell for cell in cells if not cell["runs"]], "covered": [cell for cell in cells if cell["runs"]]}
        | {"outside": [{"file": file, "reason": reason} for file, reason in result.outside]}
        | {"errors": [asdict(note) for note in checked.errors], "skipped": [asdict(note) for note in checked.skipped]}
    )


def _lines(result: GapsResult, verbose: bool) -> Iterator[Line]:
    gaps, covered = result.gaps, [cell for cell in result.cells if cell.runs]
    failing = [cell for cell in gaps if cell.breaks]
    yield paragraph(f"Predictions are for the contract {result.contract}.", style="bold")
    yield from _section("Never run, and predicted to fail", failing, verbose)
    rest = "with no failure found" if result.shortfall else "and predicted to hold"
    yield from _section(f"Never run, {rest}", [cell for cell in gaps if not cell.breaks], verbose)
    if covered:
        yield from (Line(), Line(f"Run ({len(covered)}):", "bold"))
        rows = [(c.mode, c.fault, c.predicted, str(len(c.runs)), ", ".join(sorted(set(c.verdicts)))) for c in covered]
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


def _section(title: str, cells: Sequence[Cell], verbose: bool) -> Iterator[Line]:
    if not cells:
        return
    yield from (Line(), Line(f"{title} ({len(cells)}):", "bold"))
    for mode in dict.fromkeys(cell.mode for cell in cells):
        yield Line(f"  mode {mode}", "bold")
        for breaks, faults in _grouped((", ".join(c.breaks), c.fault) for c in cells if c.mode == mode).items():
            yield paragraph(some(faults, len(faults) if verbose else 6), 4, label="fault ")
            if breaks:
                yield paragraph(breaks, 6, "bad", "breaks ")
    if not verbose and len(cells) > 6:
        yield Line("  --verbose names every one.", "dim")


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
