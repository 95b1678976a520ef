"""What a run needs, besides conforming and ending well, before it may pass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from quiesce.checker.results.conform import Doubt, Line, RunResult, Verdict, tallied
from quiesce.traces.events import Source, Unjudged

PASSING = (Verdict.OK, Verdict.BLOCKED)
MAX_QUOTED = 20


def of_lines(unjudged: Iterable[Unjudged]) -> list[Doubt]:
    lines: dict[str, dict[Source, None]] = defaultdict(dict)
    for each in unjudged:
        lines[each.reason][each.source] = None
    return [
        Doubt(f"{reason}.", tuple(Line(*source) for source in list(sources)[:MAX_QUOTED]), len(sources))
        for reason, sources in lines.items()
    ]


def of_faults(faults: Sequence[str]) -> Doubt:
    return Doubt(
        f"It fits only with a fault that no line shows: {tallied(faults)}. Add the log or tap that would show it."
    )


def guessed(result: RunResult, doubts: Sequence[Doubt]) -> RunResult:
    """Under a guess a violation stands, since the run fails either way. Any other verdict is the guess's."""
    return doubted(replace(result, verdict=Verdict.OK) if doubts and not result.breaks else result, doubts)


def doubted(result: RunResult, doubts: Sequence[Doubt]) -> RunResult:
    """The result with these doubts too, and with no pass if there are any."""
    if not (every := tuple(dict.fromkeys((*doubts, *result.doubts)))):
        return result
    timelines = (replace(t, verdict=Verdict.INCONCLUSIVE) if t.verdict in PASSING else t for t in result.timelines)
    result = replace(result, doubts=every, timelines=tuple(timelines))
    if result.verdict not in PASSING:
        return result
    first = every[0]
    where = f"Line {first.lines[0].line}: " if first.lines else ""
    return replace(result, verdict=Verdict.INCONCLUSIVE, summary=where + first.reason, way_out=None)
