"""Several logs, one run: groups traces by the ids that they share, and merges each group into one trace."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from quiesce.traces.clocks import align
from quiesce.traces.errors import TraceError
from quiesce.traces.events import (
    Call,
    Channel,
    Driver,
    Event,
    Format,
    Mark,
    Message,
    Source,
    Trace,
    TurnOutcome,
    Unjudged,
)
from quiesce.traces.fusion import fuse
from quiesce.traces.identity import sharing_ids
from quiesce.traces.ordering import position
from quiesce.traces.readers.process_log import LISTENING, owner_name


def group_runs(traces: Iterable[Trace]) -> list[Trace]:
    """One trace for each run. A file whose clock cannot be aligned with its run stays apart, and cannot pass."""
    runs: list[Trace] = []
    for group in sharing_ids(list(traces)):
        first = len(runs)
        while group:
            aligned, apart = align(group)
            run = _merged(aligned, group)
            runs.append(_kept_apart(run, runs[first]) if runs[first:] else run)
            group = apart
    return runs


def _kept_apart(run: Trace, first: Trace) -> Trace:
    """Two parts of a run may contradict each other unseen. A result file is a whole run, and a copy adds nothing."""
    lines, earlier = ([event.source.text for event in each.events] for each in (run, first))
    if Format.RIG_RESULT in run.formats or lines == earlier:
        return run
    reason = (
        f"It shares ids with {PurePath(first.files[0]).name}, but their events cannot be put in one order. "
        "Give both logs times, or judge them one by one"
    )
    return replace(run, unjudged=(*run.unjudged, *(Unjudged(event.source, reason) for event in run.events[:1])))


def merge(traces: Sequence[Trace]) -> Trace:
    """The traces as one run, whether or not they share ids."""
    aligned, apart = align(traces)
    if apart:
        raise TraceError(apart[0].files[0], f"its clock cannot be aligned with that of {aligned[0].files[0]}")
    return _merged(aligned, traces)


def _merged(aligned: list[Trace], given: Sequence[Trace]) -> Trace:
    if len(aligned) == 1:
        return aligned[0]
    traces = _with_owners(*fuse(aligned))
    has_result = Format.RIG_RESULT in traces[0].formats
    # A result file's untimed samples were read after its probes, so on a tie its events come last.
    placed = [pair for trace in (*traces[1:], traces[0]) for pair in _placed(trace, traces)]
    events = [event for _, event in sorted(placed, key=lambda pair: pair[0])]
    if has_result:
        events = _as_one_result(events)
    unjudged = [each for trace in traces for each in trace.unjudged]
    settings: dict[str, bool] = {}
    for trace in traces:
        for name, value in trace.settings.items():
            if settings.setdefault(name, value) != value:
                reason = f"This file's header gives another {name}= than the run's. Judge the files apart"
                unjudged.append(Unjudged(Source(trace.files[0], 1, ""), reason))
    files = {file for trace in traces for file in trace.files}
    return Trace(
        files=tuple(file for trace in given for file in trace.files if file in files),
        formats=tuple(dict.fromkeys(name for trace in traces for name in trace.formats)),
        events=tuple(_with_reboots(events)),
        clock=traces[0].clock,
        coverage=tuple(dict.fromkeys(span for trace in traces for span in trace.coverage)),
        mid_history=all(trace.mid_history for trace in traces),
        settings=settings,
        display={name: value for trace in reversed(traces) for name, value in trace.display.items()},
        unjudged=tuple(unjudged),
        unused=tuple(source for trace in traces for source in trace.unused),
        run=next((trace.run for trace in traces if trace.run), ""),
        driver=max((trace.driver for trace in traces), key=list(Driver).index),
    )


def _began(log: Trace) -> float:
    return min((span.start for span in log.coverage if span.start is not None), default=math.inf)


def _with_owners(traces: list[Trace], known: list[str]) -> list[Trace]:
    """Tell the Harness processes apart: each log that shows a start is a new one."""
    logs = sorted(
        (index for index, t in enumerate(traces) if t.formats == (Format.HARNESS_LOG,)), key=lambda i: _began(traces[i])
    )
    has_result = Format.RIG_RESULT in traces[0].formats
    if len({_began(traces[index]) for index in logs}) < 2 and not has_result and not any(known):
        return traces
    replaced = min((position(e) for e in traces[0].events if isinstance(e, Call) and e.owner == "B"), default=math.inf)
    number, previous = 0, -math.inf
    for index in logs:
        log = traces[index]
        started = next((source for source in log.unused if LISTENING in source.text), None)
        is_new = started is not None and -math.inf < previous < _began(log)
        number += is_new
        if has_result and (known[index] or _began(log) > replaced):
            number = max(number, 1 if known[index] else 2)
        owner = known[index] or owner_name(number)
        events = [e._replace(owner=owner) if isinstance(e, Call | Message | Mark) else e for e in log.events]
        if started and is_new and not has_result and not known[index]:
            events.insert(0, Mark(started, _began(log), "restart", "harness", owner=owner))
        coverage = tuple(replace(span, owner=owner) for span in log.coverage)
        traces[index] = replace(log, events=tuple(events), coverage=coverage)
        previous = _began(log)
    return traces


def _placed(trace: Trace, run: list[Trace]) -> Iterator[tuple[tuple[float, int], Event]]:
    """Each event with its place in the run. One with no time keeps its place among those of its own file."""
    times = [math.inf if isinstance(e, Message) and e.at is None else position(e) for e in trace.events]
    last_timed = max((index for index, time in enumerate(times) if time < math.inf), default=-1)
    previous = first_owner_ended = -math.inf
    tail = math.inf
    place = (-math.inf, 0)
    if Format.RIG_RESULT in trace.formats:
        first_owner = (e for other in run for e in other.events if isinstance(e, Call) and e.owner == "A")
        first_owner_ended = max(map(position, first_owner), default=-math.inf)
    elif trace.formats == (Format.HARNESS_LOG,):
        successors = (_began(other) for other in run if other.formats == trace.formats)
        tail = min((began - 0.5 for began in successors if began > _began(trace)), default=math.inf)
    for index, (time, event) in enumerate(zip(times, trace.events, strict=True)):
        if time == math.inf:
            time = max(tail, previous) if index > last_timed else max(previous, first_owner_ended)
        previous = time
        place = max(place, (time, _depth(event)))
        yield place, event


def _depth(event: Event) -> int:
    """Within one millisecond, a Harness's own calls come first, then its diagnostic, then its reply."""
    if isinstance(event, Call):
        return 2 if event.channel is Channel.HARNESS else 0
    return 1 if isinstance(event, Message) else 3


def _as_one_result(events: list[Event]) -> list[Event]:
    """The rig stops its processes after its last sample, and its second Session is the one that its logs show next."""
    events = [event for event in events if not (isinstance(event, Mark) and event.kind == "stop")]
    calls = (event for event in events if isinstance(event, Call))
    sessions = list(
        dict.fromkeys(c.facts["sessionId"] for c in calls if "sessionId" in c.facts and "sessionId" not in c.cut)
    )
    if len(sessions) != 2:
        return events
    return [
        event._replace(facts={**event.facts, "sessionId": sessions[1]}, whole=False)
        if isinstance(event, TurnOutcome) and event.facts.get("session") == "second"
        else event
        for event in events
    ]


def _with_reboots(events: list[Event]) -> Iterator[Event]:
    boot = None
    for event in events:
        if isinstance(event, Mark) and event.kind == "reboot":
            boot = None
        elif isinstance(event, Mark) and event.kind == "boot":
            if boot not in (None, event.facts.get("bootId")):
                yield Mark(event.source, event.at, "reboot", "host")
            boot = event.facts.get("bootId")
        yield event
