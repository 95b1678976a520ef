"""What a log does not say about its run: how it is read once that is stated, and the other ways it could be."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from math import inf

from quiesce.traces.events import Call, Channel, Driver, Event, Source, Stated, Trace

from .lines import Line

NEARBY = 8
"""Clock offsets are tried that reorder this many lines on each side of the one that does not fit."""
_WORDS = {
    "started": ("late", "on-time", "the log began after the run had"),
    "workspaces": ("several", "one", "its Sessions work in several Workspaces"),
    "sessions": ("each", "one", "each Turn whose label names no Session has its own"),
}


def as_stated(run: Trace) -> Iterable[Event]:
    events, stated = run.events, run.stated
    if stated.clock_offset:
        shifted = [_shifted(event, stated.clock_offset) for event in events]
        events = tuple(shifted[index] for index in _by_time(shifted))
    apart = stated.sessions == "each" or stated.workspaces == "several"
    return (_relabelled(event, stated) for event in events) if apart else events


def alternatives(
    run: Trace, lines: Sequence[Line], missed: Source, unnamed: bool
) -> Iterator[tuple[Stated, str, bool, list[Line] | None]]:
    """Each with its doubt; whether it is far-fetched; and, for a clock offset, these lines as they would be."""
    guessed = "".join(line.event.facts.get("guessed", "") for line in lines)
    possible = {
        "started": not run.mid_history,
        "workspaces": unnamed or "workspace" in guessed,
        "sessions": "session" in guessed,
    }
    open_ = [name for name in _WORDS if possible[name] and not getattr(run.stated, name)]
    open_ = [name for name in open_ if name != "started" or run.driver is Driver.UNKNOWN]
    for names in [*([name] for name in open_), *[open_] * (len(open_) > 1)]:
        # A late start in one of several Workspaces can pass for almost anything, a takeover included.
        far_fetched = len(names) > 1 and "started" in names
        values, others = (" ".join(f"--{name} {_WORDS[name][at]}" for name in names) for at in (0, 1))
        supposing = ", and ".join(_WORDS[name][2] for name in names)
        doubt = f"This line fits only if {supposing}. If so, give {values}; if not, {others}."
        yield run.stated._replace(**{name: _WORDS[name][0] for name in names}), doubt, far_fetched, None  # type: ignore[arg-type]
    for offset in _offsets(lines, missed) if run.stated.clock_offset is None and _has_two_clocks(run) else ():
        shifted = [_shifted(line.event, offset) for line in lines]
        doubt = (
            f"This line fits only if the Broker's calls were stamped by another clock, such as one {abs(offset):g} ms "
            f"{'ahead' if offset > 0 else 'behind'}. If so, give --clock-offset {offset:g}; if not, --clock-offset 0."
        )
        trial = [replace(lines[index], event=shifted[index]) for index in _by_time(shifted)]
        yield run.stated._replace(clock_offset=offset), doubt, False, trial


def _is_to_broker(event: Event) -> bool:
    return isinstance(event, Call) and event.channel is Channel.BROKER


def _has_two_clocks(run: Trace) -> bool:
    """A script times all that it sees. Nor is there a second clock in one file of Broker calls that is in order."""
    if run.driver is not Driver.UNKNOWN:
        return False
    numbers = [event.source.line for event in run.events]
    return bool(run.files[1:]) or numbers != sorted(numbers) or len({span.channel for span in run.coverage}) > 1


def _offsets(lines: Sequence[Line], missed: Source) -> list[float]:
    """One for each order of the Broker's calls among the other lines, the smallest first."""
    at = next((index for index, line in enumerate(lines) if line.event.source == missed), 0)
    near = [line.event for line in lines[max(0, at - NEARBY) : at + NEARBY + 1] if line.event.end is not None]
    ours, theirs = ([event.end or 0 for event in near if _is_to_broker(event) is side] for side in (True, False))
    gaps = {one - other for one in ours for other in theirs}
    return sorted({round(gap) + (1 if gap > 0 else -1) for gap in gaps}, key=abs)


def _shifted(event: Event, offset: float) -> Event:
    if not (isinstance(event, Call) and _is_to_broker(event)):
        return event
    start, end = (None if time is None else time - offset for time in (event.start, event.end))
    return event._replace(start=start, end=end)


def _by_time(events: Sequence[Event]) -> list[int]:
    """An event with no time stays after the one before it."""
    own = (event.start if event.end is None else event.end for event in events)
    times = list(accumulate(own, lambda before, time: before if time is None else time, initial=-inf))[1:]
    return sorted(range(len(events)), key=lambda index: times[index] or 0)


def _relabelled(event: Event, stated: Stated) -> Event:
    facts, guessed = dict(event.facts), event.facts.get("guessed", "")
    if "session" in guessed and stated.sessions == "each":
        facts["session"] = facts["turnLabel"]
    if "workspace" in guessed and stated.workspaces == "several":
        facts["workspace"] = f"of-{facts['session']}"
    return event._replace(facts=facts)
