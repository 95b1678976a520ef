"""Finds retry storms: one request that fails the same way again and again."""

from quiesce.checker.language.observing import SourceLine, Storm
from quiesce.traces.events import Call, Message

from ..routes import Route
from .call_clues import spell
from .lines import Line

STORM = 4
"""This many failures in a row are one."""


def storms(lines: list[Line]) -> tuple[Storm, ...]:
    running: dict[tuple[str, Route | None], tuple[str, list[Line]]] = {}
    streaks: list[tuple[str, list[Line]]] = []
    for line in lines:
        event, what = line.event, ""
        if isinstance(event, Message) and event.kind == "retry":
            what = "the coordinator retries the Turn"
        elif not (isinstance(event, Call) and line.route):
            continue
        elif (event.status or 0) >= 400:
            what = spell(line.route, f"{event.status} {event.code or ''}".strip())
        elif not running:
            continue
        key = (line.ids.get("session", ""), line.route)
        if not what:
            running.pop(key, None)
            continue
        if key not in running or running[key][0] != what:
            running[key] = (what, [])
            streaks.append(running[key])
        running[key][1].append(line)
    return tuple(
        Storm(what, len(failed), SourceLine(*failed[0].event.source), SourceLine(*failed[-1].event.source))
        for what, failed in streaks
        if len(failed) >= STORM
    )
