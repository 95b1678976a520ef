"""Puts the protocol's own fields in place of the lines that a result quotes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from quiesce.checker.results.conform import Line, RunResult
from quiesce.traces.events import Call, Event, Source, Trace
from quiesce.traces.mapping_hints import mapping_for
from quiesce.traces.quoting import fields_of, fragments_of, plain_labels


def with_fields_only(result: RunResult, run: Trace) -> RunResult:
    shown: set[int] = set()

    def noted(line: Line) -> Line:
        shown.add(line.line)
        return line

    _requoted(result, noted)  # A long log has far more lines than a result quotes, so only those are looked up.
    read: dict[Source, list[Event]] = defaultdict(list)
    for event in run.events:
        for source in (event.source, *event.also) if isinstance(event, Call) else (event.source,):
            if source.line in shown:
                read[source].append(event)
    partly_read = {each.source for each in run.unjudged}

    def quoted(line: Line) -> Line:
        source = Source(line.file, line.line, line.text)
        whole = source in read and (source not in partly_read or isinstance(read[source][0], Call))
        return replace(line, text=fields_of(read[source]) if whole else fragments_of(line.text))

    return replace(_requoted(result, quoted), display=tuple(plain_labels(run.display).items()))


def with_mappings(result: RunResult, run: Trace) -> RunResult:
    """Each doubt about unread text offers a mapping for the first of it."""
    first = {f"{each.reason}.": each.unread for each in reversed(run.unjudged) if each.unread}
    doubts = (replace(d, mapping=mapping_for(first[d.reason])) if d.reason in first else d for d in result.doubts)
    return replace(result, doubts=tuple(doubts))


def _requoted(result: RunResult, quoted: Callable[[Line], Line]) -> RunResult:
    timelines = (
        replace(each, entries=tuple(replace(entry, lines=tuple(map(quoted, entry.lines))) for entry in each.entries))
        for each in result.timelines
    )
    return replace(
        result,
        breaches=tuple(replace(each, line=each.line and quoted(each.line)) for each in result.breaches),
        deviations=tuple(replace(each, line=quoted(each.line)) for each in result.deviations),
        doubts=tuple(replace(each, lines=tuple(map(quoted, each.lines))) for each in result.doubts),
        storms=tuple(replace(each, first=quoted(each.first), last=quoted(each.last)) for each in result.storms),
        timelines=tuple(timelines),
    )
