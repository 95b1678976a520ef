"""Turns a run into groups of lines that the checker can hold against the model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from quiesce.checker.language.observing import Group, Guess, Model, Part, Reading
from quiesce.traces.events import Call, Channel, Command, Message, Sample, Source, Trace, TurnOutcome, Unjudged

from . import guesses, wire
from .bearing import OUTSIDE, left_out, within_the_model
from .coverage import number
from .evidence import shows_failure, shows_why_blocked, shows_work
from .lines import Line, is_success, lines_of, route_name
from .nameless import name_turns
from .parts import Setting, part_of
from .repeats import storms
from .sessions import names_no_turn_in_time, tie_to_sessions
from .strands import strands_of
from .vocabulary import vocabulary_of
from .workspaces import Share, concerns_all, split

UNBUILT = ("recommended",)
"""Contracts that describe no build, so that a run is held against them only on request."""
HEADER_RULES = {"durable": "durable_workers", "trusted": "release_on_trusted_reboot"}
_OF_NO_WORKSPACE = ("registration", "placement", "counters", "model", "probe", "boot")
_ONLY_WAKES = re.compile(r"/session/[^/]+/(?:automations|channels|children|messages)/operations")
"""These can start a wake Turn, as can much that has no request."""
_UNKNOWN_ROUTE = "The model does not know this route. Judge the call yourself, or add the route to the model"
_UNPLACED = "Nothing ties this line to a Turn or a Workspace. Log the ids, or judge each Workspace's lines apart"
_WHOSE = "This acquire is the holder's or a waiting Turn's. Use a tap that shows request bodies"
_IDLE = "nothing in it gets as far as a prompt or the lease, so it shows nothing. Judge a run in which a Turn does"


def read(run: Trace, model: Model) -> Reading:
    known = vocabulary_of(model)
    lines, unknown = lines_of(guesses.as_stated(run), known)
    acting = list(filter(_may_act, unknown))
    unjudged = [Unjudged(call.source, _UNKNOWN_ROUTE, _may_act(call)) for call in unknown]
    for line in lines:
        if reason := left_out(known, line):
            unjudged.append(Unjudged(line.event.source, reason, reason is OUTSIDE and line.kind != "probe"))
    shares, unplaced = split(lines)
    setting = Setting(run, model, any(map(shows_why_blocked, lines)), not _ends_outside(run, lines, acting))
    groups = []
    for share in shares:
        if group := _group(setting, share, any(map(shows_work, lines)), unjudged):
            groups.append(group)
        else:
            unplaced += share.lines
    unjudged += (Unjudged(line.event.source, _UNPLACED) for line in unplaced if groups and _tells_of_a_workspace(line))
    rules = {HEADER_RULES[name]: value for name, value in run.settings.items() if name in HEADER_RULES}
    routes = tuple(dict.fromkeys(map(route_name, unknown)))
    return Reading(groups, rules, storms(run, lines, unknown), routes, tuple(unjudged))


def _may_act(call: Call) -> bool:
    return call.method != "GET" and not _ONLY_WAKES.fullmatch(call.path)


def _ends_outside(run: Trace, lines: Sequence[Line], acting: Sequence[Call]) -> bool:
    """Whether something that the model lacks succeeded after the last failure, and so may have ended a wedge."""
    mending = {call.source for call in acting if is_success(call)}
    failing = {line.event.source for line in lines if shows_failure(line)} if mending else ()
    latest = (event.source for event in reversed(run.events) if event.source in mending or event.source in failing)
    return bool(mending) and next(latest, None) in mending


def _tells_of_a_workspace(line: Line) -> bool:
    succeeded = line.route is wire.create and not shows_failure(line)
    return not (succeeded or concerns_all(line) or line.kind in _OF_NO_WORKSPACE)


def _names_an_entity(line: Line) -> bool:
    if isinstance(line.event, Call):
        return line.route is not wire.create and line.event.channel is not Channel.STORE
    named = bool(line.ids.keys() - {"workspace"}) or line.kind == "turn"
    return isinstance(line.event, TurnOutcome) or (named and isinstance(line.event, Sample | Command | Message))


def _group(setting: Setting, share: Share, work_anywhere: bool, unjudged: list[Unjudged]) -> Group | None:
    run, known = setting.run, vocabulary_of(setting.model)
    tie_to_sessions(share.lines)
    lines = number(run, [replace(line) if concerns_all(line) else line for line in share.lines], known)
    unsure = name_turns(lines, run.stated.workspaces == "several") if names_no_turn_in_time(lines) else []
    unjudged += (Unjudged(line.event.source, _WHOSE, True) for line in unsure if line.route is wire.acquire)
    first_unsure = next((line for line in unsure if line.route is not wire.acquire), None)
    lines, beyond = within_the_model(known, lines, first_unsure)
    if not any(map(_names_an_entity, lines)):
        return None
    lines = number(run, lines, known) if beyond else lines
    strands = strands_of(lines)
    idle = not any(map(shows_work, lines)) and (not work_anywhere or any(map(shows_failure, lines)))
    unnamed = not any("workspace" in line.ids for line in lines)
    several = unnamed and run.stated.workspaces == "several"
    setting = replace(setting, doubt=beyond, idle=_IDLE * idle, adrift=share.adrift, several=several)
    setting = replace(setting, wedges=False) if beyond else setting

    @cache
    def part(chosen: frozenset[int] | None) -> Part:
        own, name, within = lines, share.name, setting
        if chosen is not None:
            own, within = strands.lines(chosen), replace(setting, crowded=True, several=False)
            first = min((strands.own[strand][0].event.source for strand in chosen), key=lambda source: source.line)
            name = f"{share.name} (the Session of line {first.line})"

        def others(missed: Source) -> Iterator[Guess]:
            for stated, doubt, far_fetched, trial in guesses.alternatives(run, own, missed, unnamed):
                reading = cache(lambda stated=stated: read(replace(run, stated=stated), setting.model))
                yield Guess(doubt, reading, far_fetched, part_of(within, name, trial) if trial else None)

        return replace(part_of(within, name, own), guesses=others)

    if not strands.own and not part(None).sizes["Session"]:
        return None
    hidden_broker = unnamed and not run.stated.workspaces and not any(line.is_to(Channel.BROKER) for line in lines)
    return Group(part, len(strands.own), strands.separable, several or hidden_broker)
