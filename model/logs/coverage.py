"""What a log can see at each of its lines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from math import inf

from quiesce.traces.events import Call, Channel, Command, Coverage, Delivery, Mark, Sample, Trace, TurnOutcome

from ..routes import Answer, Route
from . import wire
from .drafts import Drafts
from .lines import Line
from .sessions import OF_A_REQUEST
from .visibility import HARNESS_DEATHS, SLOW_ROUTES, STORE_FAULTS, LogVisibility, Operator, Recording
from .vocabulary import Vocabulary

_NONE: frozenset[Route] = frozenset()
_union = cache(frozenset[Route].union)
OVERTAKING_MS, SLOW_GRANT_MS = 50, 1000
"""How long before a call's own line another's may show its effect: a release's, and an acquire's."""


def is_by_the_harness(span: Coverage) -> bool:
    return span.channel is Channel.HARNESS and not span.shows_faults


def number(run: Trace, lines: list[Line], known: Vocabulary) -> list[Line]:
    """Give a Workspace's lines their places. Unless open calls have lines, the last acquires may have met one."""
    drafts, only_refusals = Drafts(lines, known), True
    for index, line in enumerate(lines):
        line.span = drafts.overlapped(index, line.event.start), index
    for line in () if any(span.shows_open for span in run.coverage) else reversed(lines):
        if (age := drafts.times[-1] - drafts.times[line.span[1]]) > SLOW_GRANT_MS or not (
            only_refusals or age <= OVERTAKING_MS
        ):
            break
        if isinstance(call := line.event, Call) and call.channel is Channel.BROKER and line.route is not wire.warm:
            only_refusals &= line.route is wire.acquire and call.code == Answer.WORKSPACE_BUSY.code
            granted = line.route is wire.acquire and call.status == 200 and age <= OVERTAKING_MS
            line.open_call = wire.acquire if only_refusals else wire.release if granted else None
    return lines


@cache
def _seen(
    known: Vocabulary, base: LogVisibility, spans: tuple[Coverage, ...], arriving: frozenset[Route], operator: Operator
) -> LogVisibility:
    def record(channel: Channel) -> Recording:
        shown = [span.shows_faults for span in spans if span.channel is channel]
        return Recording.BY_PROXY if any(shown) else Recording.BY_SERVER if shown else Recording.NOT

    def is_unlogged(route: Route) -> bool:
        own = [span for span in spans if span.channel.value == route.channel.value]
        return bool(own) and all(any(part in route.requests[0] for part in span.hides) for span in own)

    excluded = base.excluded | (STORE_FAULTS if record(Channel.STORE) is not Recording.NOT else frozenset())
    if any(map(is_by_the_harness, spans)):
        excluded |= HARNESS_DEATHS  # The process's own log goes on.
    return replace(
        base,
        broker=record(Channel.BROKER),
        harness=record(Channel.HARNESS),
        unlogged=frozenset(filter(is_unlogged, known.routes)),
        arriving=arriving,
        excluded=excluded,
        operator=operator,
    )


def _arriving(drafts: Drafts, sees_broker: bool) -> list[frozenset[Route]]:
    """A request arrives within its interval; or, if it is never answered, after the last one that was."""
    lines = drafts.lines
    found = [_NONE] * len(lines)
    unanswered = 0

    def allow(routes: frozenset[Route], first: int, beyond: int) -> None:
        found[first:beyond] = [_union(already, routes) for already in found[first:beyond]]

    for index, line in enumerate(lines):
        event = line.event
        if not line.route and line.kind in ("crash", "restart", "reboot"):
            allow(SLOW_ROUTES, unanswered, index + 1)
            unanswered = index + 1
        elif line.route in SLOW_ROUTES and isinstance(event, Call):
            if event.start in (None, event.end) or event.delivery not in (Delivery.ANSWERED, Delivery.SERVED):
                allow(SLOW_ROUTES, unanswered, index + 1)
                unanswered = index
                continue
            if sees_broker or not _is_refused_at_once(lines, index, event):
                allow(frozenset({line.route}), drafts.overlapped(index, event.start), index + 1)
            unanswered = index + 1
    allow(SLOW_ROUTES, unanswered, len(lines))
    return found


def _is_refused_at_once(lines: Sequence[Line], index: int, call: Call) -> bool:
    """A load that begins a takeover and then fails says why in the Harness's log."""
    refused = call.delivery is Delivery.SERVED and lines[index].route is wire.load and call.status == 409
    return refused and lines[index - 1].kind not in OF_A_REQUEST


def _operators(drafts: Drafts) -> list[Operator]:
    found, now, paused = list[Operator](), Operator.ABSENT, False
    for index, line in enumerate(drafts.lines):
        event = line.event
        if isinstance(event, Sample) and event.kind == "audit" and "recovery" in line.ids:
            now = Operator.AT_WORK
        elif isinstance(event, Command) and event.verb in ("complete", ""):
            start, now, paused = drafts.overlapped(index, event.start), Operator.AT_WORK, event.succeeded is None
            found[start:] = [Operator.COMPLETING] * (index - start + 1)
            continue
        found.append(Operator.COMPLETING if paused else now)
        if isinstance(event, Command) and event.verb == "prepare" and event.succeeded:
            now = Operator.AT_WORK
        elif isinstance(event, Mark) and (event.subject == "operator" or event.kind == "reboot"):
            paused = False
    return found


def visibilities(run: Trace, drafts: Drafts, base: LogVisibility) -> list[LogVisibility]:
    """For each line, the visibility on the way to it."""
    found: list[LogVisibility] = []
    owner = next((line.event.owner for line in drafts.lines if isinstance(line.event, Call)), "")
    constant = all(not span.owner and span.start is None and span.end is None for span in run.coverage)
    last: object = None
    visibility, over = base, False
    for line, time, arriving, operator in zip(
        drafts.lines,
        drafts.times,
        _arriving(drafts, any(span.channel is Channel.BROKER for span in run.coverage)),
        _operators(drafts),
        strict=True,
    ):
        event, spans = line.event, run.coverage
        if not constant:
            if isinstance(event, Call) and event.owner:
                owner = event.owner
            # The rig's probes are untimed, and come after its ledgers were cut.
            late = isinstance(event, Sample) and event.moment in ("probe", "end")
            over = over or (event.end is None and (late or (isinstance(event, TurnOutcome) and event.whole)))
            spans = tuple(span for span in spans if _covers(span, owner, inf if over else time))
            if isinstance(event, Mark) and event.kind == "restart" and event.owner:
                owner = event.owner
        if last != (spans, arriving, operator):
            last, visibility = (spans, arriving, operator), _seen(drafts.known, base, spans, arriving, operator)
        found.append(replace(visibility, unanswered=line.open_call, deferring=False) if line.open_call else visibility)
    return found


def beginnings(lines: Sequence[Line], seen: Sequence[LogVisibility]) -> Iterator[int]:
    """The lines at which a channel comes to be recorded, with no mark to say what happened before."""
    for index, (before, now) in enumerate(pairwise(seen), 1):
        if before is not now and not isinstance(lines[index - 1].event, Mark):
            if any(
                old is Recording.NOT is not new
                for old, new in ((before.harness, now.harness), (before.broker, now.broker))
            ):
                yield index


def _covers(span: Coverage, owner: str, time: float) -> bool:
    began = span.start is None or span.start <= time
    return began and (span.end is None or time <= span.end) and (span.owner in ("", owner) or not owner)
