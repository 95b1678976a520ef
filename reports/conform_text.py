"""The result of `conform`, for a terminal: a line for each run, then what went wrong in those that fail."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from quiesce.checker.results import conform
from quiesce.checker.results.conform import Breach, Deviation, Doubt, RunResult, Timeline, Verdict, tallied
from quiesce.checker.results.gate import CheckedRun, GateResult
from quiesce.reports.masking import mask
from quiesce.reports.story_text import arrow_text, cited, story_lines
from quiesce.reports.text import Line, count, paragraph, some, tally_text

STYLES = {"passed": "good", "inconclusive": "unsure", "failed": "bad", "error": "bad"}
DETAILED = 5
"""How many of several runs that do not pass are told in full."""
MAX_SHOWN = 4
"""How many deviations, allowed calls, storms and the like are listed, unless all are asked for."""
MAX_QUOTED = 240
_COMMAND_START = re.compile(r"(?<!\S):(?=:)|#(?=#\w*\[)")


def conform_lines(checked: GateResult, verbose: bool = False) -> Iterator[Line]:
    return inert(_lines(checked, verbose))


def error_lines(checked: GateResult) -> Iterator[Line]:
    return inert(Line(str(replace(note, reason=mask(note.reason)))) for note in checked.errors)


def inert(lines: Iterable[Line]) -> Iterator[Line]:
    """A CI runner obeys `::name::` at the start of a line, wherever that was wrapped, and `##[name]` anywhere."""
    return (line._replace(text=_COMMAND_START.sub(r"\g<0>\\", line.text)) for line in lines)


def title(run: CheckedRun) -> str:
    return " + ".join(run.result.files)


def outcome(run: CheckedRun) -> str:
    """Such as `violation of cancel-settles under reported; as expected`."""
    result = run.result
    broken = f" of {', '.join(result.breaks)}" if result.verdict is Verdict.VIOLATION else ""
    under = f" under {result.contract}" if result.pinned or result.contracts else ""
    return f"{result.verdict}{broken}{under}" + (f"; {run.remark}" if run.remark else "")


def quoted(line: conform.Line) -> str:
    text = mask(line.text.strip()[: MAX_QUOTED * 20])
    return text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}..."


def conclusion(checked: GateResult) -> str:
    verdicts = Counter(run.result.verdict for run in checked.runs)
    statuses = Counter(run.status for run in checked.runs)
    tally = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])
    parts = [f"{count(len(checked.runs), 'run')}: {tally}." if checked.runs else "No run was judged."]
    if any(run.expected for run in checked.runs):
        met = sum(run.expected is not None and run.status == "passed" for run in checked.runs)
        parts.append(f"{met} of {sum(run.expected is not None for run in checked.runs)} as expected.")
    if accepted := sum(run.status == "passed" and bool(run.accepted) and not run.expected for run in checked.runs):
        parts.append(f"{accepted} accepted.")
    if checked.baseline:
        parts.append(tally_text(checked.baseline))
    if checked.errors:
        parts.append(f"{count(len(checked.errors), 'input')} could not be judged.")
    ending = {"passed": "Passed.", "inconclusive": "Inconclusive.", "failed": "Failed.", "error": "Failed."}
    return " ".join([*parts, "Failed." if statuses["failed"] else ending[checked.status]])


def runs_not_passing(checked: GateResult) -> list[str]:
    """A sentence, if there are any."""
    verdicts = Counter(run.result.verdict for run in checked.runs if run.status != "passed")
    parts = [f"{verdicts[verdict]} {verdict}" for verdict in reversed(Verdict) if verdicts[verdict]]
    parts += [f"{len(checked.errors)} not judged"] * bool(checked.errors)
    return [f"Runs that do not pass: {', '.join(parts)}."] if parts else []


def notices(checked: GateResult) -> Iterator[str]:
    for contract in dict(checked.unneeded):
        entries = [entry for name, entry in checked.unneeded if name == contract]
        yield f"{contract} accepts {some(entries, 2)}, which no run here needs. If nothing else does, remove it."
    if checked.unselected:
        yield f"Not judged: {count(checked.unselected, 'row')} of the table, with files outside the paths given."


def run_lines(run: CheckedRun, verbose: bool = False) -> Iterator[Line]:
    """All that is known of one run, below its title."""
    result, most = run.result, None if verbose else MAX_SHOWN
    if not any(result.summary.endswith(doubt.reason) for doubt in result.doubts):
        yield paragraph(mask(result.summary), 2)
    if result.fits_instead:
        yield paragraph(
            f"It follows {some(result.fits_instead, MAX_SHOWN)}. If that is the build, give --contract.", 2, "bold"
        )
    if result.explained_by:
        changes = " or ".join(f"--set {change}" for change in result.explained_by)
        yield paragraph(f"It would conform with {changes}", 2, "bold")
    for at, deviation in enumerate(result.deviations[:most]):
        yield from (Line(), *deviation_lines(deviation, 1 if at and most else most))
    if hidden := len(result.deviations) - len(result.deviations[:most]):
        yield from (Line(), paragraph(f"And {count(hidden, 'more deviation')}; --verbose shows them.", 2))
    yield from _breaches(result.breaches, verbose)
    if result.way_out and result.way_out.text not in result.summary:
        yield _field("Way out", result.way_out.text)
    for doubt in result.doubts[:most]:
        yield from (Line(), *doubt_lines(doubt, most))
    if any("…" in line.text for doubt in result.doubts for line in doubt.lines):
        yield paragraph("… stands for text that is not the protocol's. --whole-lines quotes it.", 2, "dim")
    for timeline in result.timelines if verbose else ():
        yield from (Line(), *_timeline(timeline))
    yield Line()
    yield from _facts(result, most)
    yield from _cautions(result, most)


def doubt_lines(doubt: Doubt, most: int | None = MAX_SHOWN) -> Iterator[Line]:
    yield paragraph(mask(doubt.reason), 2, "unsure")
    for line in doubt.lines[:most]:
        yield from _source(line)
    if hidden := doubt.count - len(doubt.lines[:most]):
        yield paragraph(f"And {count(hidden, 'more line')}.", 2, "dim")
    if doubt.mapping:
        yield paragraph("A mapping for the first would be as below. Call it noise only if it tells of no step.", 2)
        yield from (Line(f"    {text}") for text in ("format = 1", mask(doubt.mapping)))


def deviation_lines(deviation: Deviation, most: int | None = MAX_SHOWN) -> Iterator[Line]:
    yield from _source(deviation.line)
    again = f" (and {count(deviation.repeats - 1, 'more line')} like it)" if deviation.repeats > 1 else ""
    yield _field("Observed", mask(deviation.observed) + again)
    for at, text in enumerate(deviation.allowed[:most] or ["nothing of the kind"]):
        yield _field("" if at else "Allowed", mask(text))
    for at, candidate in enumerate(deviation.candidates[:most]):
        instead = f"; instead: {candidate.instead}" if candidate.instead else ""
        yield _field("" if at else "Guard", f"{candidate.step}: {cited(candidate.guard)}{instead}")
    if most and max(len(deviation.allowed), len(deviation.candidates)) > most:
        totals = f"{len(deviation.allowed)} allowed and {count(len(deviation.candidates), 'guard')}"
        yield _field("", f"(of {totals}; --verbose shows all)", "dim")
    if deviation.assumed:
        yield _field("Assuming", tallied(deviation.assumed))


def _lines(checked: GateResult, verbose: bool) -> Iterator[Line]:
    single = len(checked.runs) == 1
    wanting = [run for run in checked.runs if run.status != "passed"]
    told = checked.runs if single or verbose else sorted(wanting, key=lambda run: run.status != "failed")[:DETAILED]
    for run in () if single else checked.runs:
        head = f"{run.result.verdict:<12}  "
        yield Line(f"{head}{title(run)}{_brief(run)}", STYLES[run.status])
        if not any(run is other for other in told):
            yield from (line._replace(hang=None) for line in _cautions(run.result, 2, len(head)))
    for run in told:
        if not single:
            yield Line()
        yield Line(title(run), "bold")
        yield paragraph(outcome(run), 2, STYLES[run.status])
        yield from run_lines(run, verbose)
    if checked.runs:
        yield Line()
    if len(wanting) > len(told):
        yield paragraph(f"{len(wanting) - len(told)} more do not pass. Name one, or add --verbose, to see why.")
    for note in checked.skipped if verbose else checked.skipped[: MAX_SHOWN * 5]:
        yield Line(f"Skipped {note.file}: {mask(note.reason)}", "dim")
    if not verbose and (hidden := len(checked.skipped) - MAX_SHOWN * 5) > 0:
        yield Line(f"Skipped {count(hidden, 'more file')}; --verbose lists them.", "dim")
    yield from map(paragraph, notices(checked))
    yield paragraph(conclusion(checked), style=STYLES[checked.status])


def _brief(run: CheckedRun) -> str:
    result = run.result
    contract = result.contract if result.pinned or result.contracts else ""
    assumed = f"assuming {tallied(result.assumed)}" if result.assumed else ""
    contract = contract or (f"it follows {some(result.fits_instead, 2)}" if result.fits_instead else "")
    parts = [part for part in (contract, ", ".join(result.breaks), assumed, run.remark) if part]
    return f"  ({'; '.join(parts)})" if parts else ""


def _breaches(breaches: Sequence[Breach], verbose: bool) -> Iterator[Line]:
    """Wedges of one Workspace share what happens next, so that is told once."""
    looped = set()
    for breach in breaches:
        where = f" in {mask(breach.workspace)}" if len({other.workspace for other in breaches}) > 1 else ""
        if breach.wedge and breach.workspace in looped and not verbose:
            yield paragraph(f"{breach.property}{where}, which requires: {breach.meaning}", 2, label="Also:    ")
            continue
        yield from (Line(), paragraph(f"Breaks {breach.property}{where}, which requires: {breach.meaning}", 2, "bold"))
        if breach.wedge:
            looped.add(breach.workspace)
            ending = f"The log ends at {breach.line.file}:{breach.line.line}." if breach.line else "The log ends."
            yield paragraph(ending + " From there:" * bool(breach.wedge.loop), 2)
            yield from story_lines(replace(breach.wedge, recipe=()), verbose)
        elif breach.line:
            yield from _source(breach.line)


def _timeline(timeline: Timeline) -> Iterator[Line]:
    yield paragraph(f"What happened in {mask(timeline.workspace) or 'the Workspace'} (~ marks an inferred step):", 2)
    if timeline.omitted:
        yield paragraph(f"({count(timeline.omitted, 'earlier step')} left out)", 4, "dim")
    for entry in timeline.entries:
        said = "; ".join(map(arrow_text, entry.beat.arrows)) if entry.beat and entry.beat.arrows else entry.text
        text = f"{entry.beat.lane}: {said}" if entry.beat else mask(said)
        text += f" (x{entry.repeats})" * (entry.repeats > 1) + " [not allowed]" * entry.deviates
        text += f" [assumed: {', '.join(entry.assumed)}]" * bool(entry.assumed)
        style = "bad" if entry.deviates or entry.assumed else "" if entry.lines else "dim"
        yield paragraph(text, 2, style, f"{entry.lines[0].line if entry.lines else '~':>6}  ")


def _facts(result: RunResult, most: int | None) -> Iterator[Line]:
    if not result.pinned and result.contracts:
        yield _field("Fits", some(result.contracts, most * 2 if most else len(result.contracts)))
    if scenarios := list(dict.fromkeys(timeline.scenario for timeline in result.timelines if timeline.scenario)):
        yield _field("Scenario", some(scenarios, most or len(scenarios)))
    if result.timelines:
        if result.inferred:
            yield _field(
                "Inferred", f"{', '.join(result.inferred)}. The log implies a fault, but not its kind or moment"
            )
        yield _field("Assumed", tallied(result.assumed) or "nothing")
        yield _field("Exercised", ", ".join(result.exercised) or "no property")
    read = f"{count(result.events, 'event')} ({', '.join(result.formats)})"
    yield _field("Read", f"{read}; {count(result.unused_lines, 'line')} not used")


def _cautions(result: RunResult, most: int | None, indent: int = 2) -> Iterator[Line]:
    for storm in result.storms[:most]:
        lines = f"lines {storm.first.line} to {storm.last.line}"
        yield _field("Storm", f"{mask(storm.what)}, {storm.count:,} times ({lines})", "unsure", indent)
    if result.unknown_routes:
        routes = some(result.unknown_routes, most * 2 if most else len(result.unknown_routes))
        yield _field("Unknown", mask(routes), "unsure", indent)
    warnings = result.warnings
    for warning in warnings[:most]:
        yield _field("Warning", mask(warning), "unsure", indent)
    if hidden := len(result.storms + warnings) - len(result.storms[:most] + warnings[:most]):
        yield _field("", f"and {hidden} more; --verbose shows them", "unsure", indent)


def _source(line: conform.Line) -> Iterator[Line]:
    yield Line(f"  {line.file}:{line.line}", "bold")
    yield Line(f"  | {quoted(line)}", "dim")


def _field(name: str, text: str, style: str = "", indent: int = 2) -> Line:
    return paragraph(text, indent, style, (name and f"{name}:").ljust(11))
