"""Names the Turn of each line of a compact tap, whose warms, acquires and prepares name none.

Turns that wait are alike, so one choice among them is as good as any. Each Turn gets a Session of its own.
"""

from bisect import bisect
from collections import deque
from collections.abc import Sequence

from quiesce.traces.events import Call

from ..routes import Answer, Route
from . import wire
from .evidence import shows_failure
from .history import is_held_off
from .lines import Line

_MADE_UP = "the Turn of line"


def name_turns(lines: Sequence[Line], several: bool) -> list[Line]:
    """Returns the calls that may be either of two Turns'. With `several` Workspaces, several may hold a lease."""
    calls = [line for line in lines if isinstance(line.event, Call)]
    of_execution = {x.ids["execution"]: x.ids["turn"] for x in calls if "execution" in x.ids and "turn" in x.ids}
    for line in calls:
        turn = line.ids.get("turn") or of_execution.get(line.ids.get("execution", ""))
        line.ids = {space: line.ids[space] for space in ("execution", "workspace") if space in line.ids}
        line.ids |= {"turn": turn} if turn else {}
    _claim(calls, wire.prepare, "execution")
    _claim(calls, wire.acquire, "turn")
    queue = _Queue(several)
    # An acquire can only be of a Turn whose warm had ended when it began.
    for line in sorted(calls, key=lambda line: (line.span[0], 0) if line.route is wire.acquire else (line.span[1], 1)):
        queue.add(line)
    for line in calls:
        turn = line.ids.pop("turn")
        line.ids["session"] = turn = queue.renamed.get(turn, turn)
        if not turn.startswith(_MADE_UP):  # A diagnostic may yet give such a Turn its id.
            line.ids["turn"] = turn
    return queue.ambiguous


def _claim(calls: Sequence[Line], route: Route, space: str) -> None:
    """Each new Turn or execution takes a successful call of a route that nothing has taken.

    That is the first one since its Turn's last line, which leaves the later ones to other Turns; or else the latest.
    """
    free, seen, last = list[int](), set[str](), dict[str, int]()
    for index, line in enumerate(calls):
        if line.route is route and not shows_failure(line):
            free.append(index)
        elif turn := line.ids.get("turn"):
            if (name := line.ids.get(space)) is not None and name not in seen:
                seen.add(name)
                if free:
                    at = min(bisect(free, last.get(turn, index)), len(free) - 1)
                    calls[free.pop(at)].ids.setdefault("turn", turn)
            last[turn] = index


class _Queue:
    def __init__(self, several: bool) -> None:
        self.several, self.granted = several, set[str]()
        self.warmed, self.refused, self.renamed = list[str](), deque[str](), dict[str, str]()
        self.holder = self.released = self.adopted = ""
        self.ambiguous: list[Line] = []

    def add(self, line: Line) -> None:
        own = f"{_MADE_UP} {line.event.source.line}"
        if line.route is wire.acquire:
            self._acquire(line, own)
        elif line.route is not wire.warm:
            self.ambiguous += [line] * (self.several and "turn" not in line.ids and len(self.granted) > 1)
            self.holder = self.holder or line.ids.get("turn") or min(self.granted if self.several else (), default=own)
            if line.route is wire.release and not shows_failure(line):
                self.granted.discard(line.ids.get("turn", ""))
            if line.ids.setdefault("turn", self.holder) == self.holder and line.route is wire.release:
                self.released, self.holder = self.holder, self.holder if shows_failure(line) else ""
        elif self.holder and self.holder == self.adopted:  # Its continuation warms again.
            line.ids["turn"] = self.holder
        elif line.ids.setdefault("turn", own) and not shows_failure(line):
            self.warmed.append(own)

    def _acquire(self, line: Line, own: str) -> None:
        code = getattr(line.event, "code", "")
        if "turn" not in line.ids and self.holder and not is_held_off(line):
            self.ambiguous += [line] * bool(self.warmed or self.refused)
            self.adopted = line.ids["turn"] = self.holder
        elif code == Answer.RUNTIME_SESSION_NOT_ACQUIRABLE.code and self.released:  # Only a released Turn is not.
            line.ids["turn"] = self.released
        else:
            waiter = self.warmed.pop() if self.warmed else self.refused.popleft() if self.refused else own
            self.renamed[waiter] = line.ids.setdefault("turn", waiter)
            if code == Answer.WORKSPACE_BUSY.code:
                self.refused.append(waiter)
            elif not shows_failure(line):
                self.holder = line.ids["turn"]
                self.granted.add(self.holder)
