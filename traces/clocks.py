"""Puts the traces of one run on one clock."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from quiesce.traces.events import Call, Clock, Delivery, Event, Format, Mark, Message, Sample, Trace
from quiesce.traces.identity import GENERATED_ID
from quiesce.traces.ordering import position

DAY_MS = 24 * 3600 * 1000
SAME_MOMENT_MS = 50  # a proxy and a server stamp one reply within about 2 ms; this allows for a loaded host
NEVER_ARRIVED = (Delivery.DROPPED, Delivery.HELD, Delivery.INJECTED)
_REPLIES_COMPARED = 20
_REQUESTS_COMPARED = 200


def align(traces: Sequence[Trace]) -> tuple[list[Trace], list[Trace]]:
    """The traces that can share one clock, moved onto it, and those that cannot."""
    by_clock: dict[Clock, list[Trace]] = defaultdict(list)
    apart: list[Trace] = []
    has_result = False
    for trace in sorted(traces, key=lambda trace: Format.RIG_RESULT not in trace.formats):
        is_result = Format.RIG_RESULT in trace.formats
        # Each result file is a whole run, timed from the start of its own driver.
        (apart if is_result and has_result else by_clock[trace.clock]).append(trace)
        has_result |= is_result
    untimed = by_clock[Clock.ORDER]
    aligned = _on_wall_clock(by_clock[Clock.EPOCH], by_clock[Clock.DAY])
    if driven := by_clock[Clock.PROCESS]:
        if (offset := _offset(driven, aligned)) is None:
            aligned, untimed = driven, untimed + aligned
        else:
            aligned = driven + [_shifted(trace, offset, Clock.PROCESS) for trace in aligned]
    if not aligned:
        aligned, untimed = untimed[:1], untimed[1:]
    for trace in untimed:
        # Diagnostics need no clock: they only have to be true at some point.
        if messages := [event for event in trace.events if isinstance(event, Message)]:
            if len(messages) == len(trace.events):
                floating = tuple(message._replace(at=None, after=None, floating=True) for message in messages)
                aligned.append(replace(trace, events=floating, clock=aligned[0].clock, coverage=()))
                continue
        apart.append(trace)
    return aligned, apart


def first_time(trace: Trace) -> float:
    return min(map(position, trace.events), default=math.inf)


def _on_wall_clock(dated: list[Trace], undated: list[Trace]) -> list[Trace]:
    aligned: list[Trace] = []
    for trace in dated:
        # Two hosts' clocks may differ, which shows only where two kinds of log saw the same requests.
        others = [other for other in aligned if other.formats != trace.formats]
        aligned.append(_shifted(trace, _offset(others, [trace], expected=0) or 0, Clock.EPOCH))
    for trace in undated:
        gap = first_time(aligned[0]) - first_time(trace) if aligned else 0
        days = round(gap / DAY_MS) if math.isfinite(gap) else 0
        aligned.append(_shifted(trace, days * DAY_MS, aligned[0].clock if aligned else Clock.DAY))
    return aligned


def _replies(traces: Iterable[Trace]) -> dict[tuple[str, str, str, int], list[float]]:
    times: dict[tuple[str, str, str, int], list[float]] = defaultdict(list)
    for trace in traces:
        for call in trace.events:
            if isinstance(call, Call) and call.status and call.end is not None and call.delivery not in NEVER_ARRIVED:
                times[call.channel, call.method, call.path, call.status].append(call.end)
    return times


def _offset(fixed: Sequence[Trace], moving: Sequence[Trace], expected: float | None = None) -> float | None:
    """What to add to the times of `moving` so that most of the requests that both sides saw coincide."""
    if not {span.channel for trace in fixed for span in trace.coverage} & {
        span.channel for trace in moving for span in trace.coverage
    }:
        return None
    here, there = _replies(fixed), _replies(moving)
    shared = [key for key in there if key in here and GENERATED_ID.search(key[2])][:_REQUESTS_COMPARED]
    gaps = sorted(
        a - b for key in shared for a in here[key][:_REPLIES_COMPARED] for b in there[key][:_REPLIES_COMPARED]
    )
    if not gaps:
        return None

    def near(gap: float) -> range:
        return range(bisect_left(gaps, gap - SAME_MOMENT_MS), bisect_right(gaps, gap + SAME_MOMENT_MS))

    # Among equals the largest gap wins: it takes the earliest requests, and probes come later.
    best = near(max(reversed(gaps), key=lambda gap: len(near(gap))))
    if expected is not None and (len(best) < 2 or len(near(expected)) * 2 > len(best)):
        return expected
    return gaps[best[len(best) // 2]]


def _shifted(trace: Trace, offset: float, clock: Clock) -> Trace:
    if not offset:
        return replace(trace, clock=clock)

    def moved(time: float | None) -> float | None:
        return None if time is None else time + offset

    def moved_event(event: Event) -> Event:
        if isinstance(event, Message):
            return event._replace(at=moved(event.at), after=moved(event.after))
        if isinstance(event, Sample | Mark):
            return event._replace(at=moved(event.at))
        return event._replace(start=moved(event.start), end=moved(event.end))

    coverage = tuple(replace(span, start=moved(span.start), end=moved(span.end)) for span in trace.coverage)
    return replace(trace, events=tuple(map(moved_event, trace.events)), coverage=coverage, clock=clock)
