"""Finds the failures that repeat, whether or not the model can judge them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from quiesce.checker.language.observing import SourceLine, Storm
from quiesce.traces.events import Call, Command, Message, Source, Trace, TurnOutcome

from .evidence import shows_failure
from .lines import Line, route_name

TIMES = 3
"""One retry is routine."""
_FAILURE = re.compile(
    r"\b(?:[Ff]ailed|FAIL|ERROR|\w*Error|\w+Exception|could not|refused|turn_error)\b|(?:->|→) ?[45]\d\d\b"
)
_CODE = re.compile(r"\b(?:hosted|managed|runtime|workspace)_[a-z_]{3,60}\b|\bturn_error\b")
_VARYING = re.compile(r"[\w-]*\d[\w.:-]*")


def storms(run: Trace, lines: Sequence[Line], unknown: Sequence[Call]) -> tuple[Storm, ...]:
    """The most frequent first."""
    alike: dict[tuple[str, str, str], list[Source]] = defaultdict(list)
    for source, what, code, shape in _failures(run, lines, unknown):
        alike[what, code, shape].append(source)
    found = (
        Storm(f"{what} {code}".strip(), len(sources), SourceLine(*sources[0]), SourceLine(*sources[-1]), code)
        for (what, code, _), sources in alike.items()
        if len(sources) >= TIMES
    )
    return tuple(sorted(found, key=lambda storm: -storm.count))


def _failures(run: Trace, lines: Sequence[Line], unknown: Sequence[Call]) -> Iterator[tuple[Source, str, str, str]]:
    """Each with what failed, its code, and what else tells it from others but may not be shown."""
    for line in filter(shows_failure, (*lines, *(Line(call, None, {}) for call in unknown))):
        event, facts = line.event, line.event.facts
        if isinstance(event, Call):
            request = line.route.requests[0] if line.route else route_name(event)
            yield event.source, f"{request} -> {event.status or 'no answer'}", event.code or "", ""
        elif isinstance(event, Message):
            what = "the coordinator retries the Turn" if event.kind == "retry" else f"the diagnostic {event.kind}"
            yield event.source, what, facts.get("code") or facts.get("failure", ""), ""
        elif isinstance(event, TurnOutcome):
            yield event.source, f"a Turn ends {event.outcome}", facts.get("brokerCode") or facts.get("code", ""), ""
        elif isinstance(event, Command):
            yield event.source, f"{event.verb or 'a command'} is refused", "", facts.get("refusal", "")
    read = {event.source for event in run.events} if run.unjudged else ()
    for source in dict.fromkeys(each.source for each in run.unjudged):
        if source not in read and _FAILURE.search(text := source.text[:1000]):
            code = found[0] if (found := _CODE.search(text)) else ""
            yield source, "a failure in a line that was not read", code, _VARYING.sub("", text)
