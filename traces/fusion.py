"""Removes what two files of one run both say, so that one request stays one call."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from quiesce.traces.clocks import NEVER_ARRIVED, SAME_MOMENT_MS
from quiesce.traces.events import Call, Command, Delivery, Event, Message, Trace
from quiesce.traces.ordering import position

_QUOTED_LENGTH = 300  # of a Harness line in a result file
_CANDIDATES = 50

_Place = tuple[float, int, int]  # a call's position, its trace, and its index there


def fuse(traces: Sequence[Trace]) -> tuple[list[Trace], list[str]]:
    """The traces without repeats, and for each the owner that another trace gave to its calls, or ""."""
    kept: list[list[Event]] = []
    owners: list[str] = []
    calls: dict[tuple[str, str, str], list[_Place]] = defaultdict(list)
    said: set[tuple[type, str, float]] = set()
    commands: list[Command] = []
    retimed: dict[tuple[str, float | None], float | None] = {}
    logged = {
        e.source.text[:_QUOTED_LENGTH] for t in traces for e in t.events if isinstance(e, Message) and not e.floating
    }
    for trace in traces:
        events: list[Event] = []
        taken: set[_Place] = set()
        owner = ""
        for event in trace.events:
            if isinstance(event, Call):
                if twin := _twin(event, calls.get((event.channel, event.method, event.path), []), kept, taken):
                    place, earlier = twin
                    taken.add(place)
                    kept[place[1]][place[2]] = fused = _fused(earlier, event)
                    retimed[earlier.source.file, earlier.end] = retimed[event.source.file, event.end] = fused.end
                    owner = owner or earlier.owner
                    continue
            elif (type(event), event.source.text, position(event)) in said:
                continue
            elif isinstance(event, Message) and event.floating and event.source.text[:_QUOTED_LENGTH] in logged:
                continue
            elif isinstance(event, Command) and any(_same_command(event, earlier) for earlier in commands):
                continue
            events.append(event)
        for index, event in enumerate(events if len(kept) + 1 < len(traces) else ()):
            if isinstance(event, Call):
                calls[event.channel, event.method, event.path].append((position(event), len(kept), index))
            else:
                said.add((type(event), event.source.text, position(event)))
                commands += [event] if isinstance(event, Command) else []
        for places in calls.values():
            places.sort()
        kept.append(events)
        owners.append(owner)
    moved = (tuple(_beside_its_request(event, retimed) for event in events) for events in kept)
    return [replace(trace, events=events) for trace, events in zip(traces, moved, strict=True)], owners


def _beside_its_request(event: Event, retimed: dict[tuple[str, float | None], float | None]) -> Event:
    """A diagnostic is timed by the request lines around it, so it follows them onto the other file's stamps."""
    if not isinstance(event, Message) or event.floating:
        return event
    after, at = (time and retimed.get((event.source.file, time), time) for time in (event.after, event.at))
    return event._replace(after=after if after is None or at is None else min(after, at), at=at)


def _twin(call: Call, places: list[_Place], kept: list[list[Event]], taken: set[_Place]) -> tuple[_Place, Call] | None:
    if not places:
        return None
    middle = bisect_left(places, (position(call),))
    nearby = places[max(0, middle - _CANDIDATES) : middle + _CANDIDATES]
    for place in sorted(nearby, key=lambda place: abs(place[0] - position(call))):
        other = kept[place[1]][place[2]]
        if place not in taken and isinstance(other, Call) and _same_request(call, other):
            return place, other
    return None


def _same_request(one: Call, other: Call) -> bool:
    if (one.delivery in NEVER_ARRIVED) != (other.delivery in NEVER_ARRIVED):
        return False
    if one.status and other.status and one.status != other.status:
        return False
    for key in one.facts.keys() & other.facts.keys():
        if not (one.facts[key].startswith(other.facts[key]) or other.facts[key].startswith(one.facts[key])):
            return False
    for gave_up, served in ((one, other), (other, one)):
        if gave_up.delivery in (Delivery.UNKNOWN, Delivery.OPEN) and served.delivery is Delivery.SERVED:
            return (served.start or 0) - SAME_MOMENT_MS <= position(gave_up) <= position(served) + SAME_MOMENT_MS
    return abs(position(one) - position(other)) <= SAME_MOMENT_MS


def _fused(first: Call, second: Call) -> Call:
    """The line that knows the delivery leads; the other fills in what it lacks."""
    lead, other = (second, first) if first.delivery in (Delivery.SERVED, Delivery.UNSEEN) else (first, second)
    whole = {key: value for key, value in other.facts.items() if key not in other.cut}
    delivery, end = lead.delivery, lead.end
    if other.delivery is Delivery.SERVED and delivery in (Delivery.UNKNOWN, Delivery.OPEN):
        delivery, end = Delivery.REPLY_LOST if delivery is Delivery.UNKNOWN else Delivery.SERVED, other.end
    start = other.start if lead.start is None else lead.start
    cut = (lead.cut | other.cut.difference(lead.facts)).difference(whole)
    code = lead.code
    if other.code is not None and (code is None or "code" in lead.cut):
        code = other.code
    coded_by = lead if code == lead.code else other
    return lead._replace(
        start=start if start is None or end is None else min(start, end),
        end=end,
        status=lead.status or other.status,
        code=code,
        delivery=delivery,
        facts={**other.facts, **lead.facts, **whole},
        cut=(cut - {"code"}) | (coded_by.cut & {"code"}),
        owner=lead.owner or other.owner,
        also=(*lead.also, other.source, *other.also),
    )


def _same_command(one: Command, other: Command) -> bool:
    if one.start is None or one.end is None or other.start is None or other.end is None:
        return False
    return (
        (one.verb, one.succeeded) == (other.verb, other.succeeded) and one.start <= other.end and other.start <= one.end
    )
