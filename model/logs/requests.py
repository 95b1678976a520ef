"""Turns requests into observations: how a call is timed, what its journey was, and what its watermark says."""

from bisect import bisect_right
from dataclasses import replace
from functools import cache

from quiesce.checker.language import fault_name
from quiesce.checker.language.observing import FREE
from quiesce.traces.events import Call, Channel, Mark
from quiesce.traces.events import Delivery as Journey

from ..calls import Fault
from ..routes import Answer, Route, Watermark
from ..routes import Channel as Side
from . import wire
from .bearing import has_no_step
from .call_observations import UNFAILING, Request, request
from .drafts import Draft, Drafts
from .evidence import shows_failure
from .lines import Line
from .sessions import OF_A_REQUEST
from .state_observations import TURN, row
from .step_observations import Committed, Struck
from .visibility import EXTRA, LogVisibility, Unseen

LONGEST_WAIT_MS = 180_000
"""A request with no reply has taken effect by then, if it ever does."""
PROXY_DELAY_MS = 1000
"""A ledger may write a reply down this long after the Harness gave it."""
RETRY_MS = 1000
"""The tries of one append are this close together."""
_UNANSWERED = (Journey.HELD, Journey.REPLY_HELD, Journey.REPLY_LOST)
_STARTING = row(TURN, {"about to start its call": "true"})
_STREAM_ENDS = Struck("the event stream ends", (Fault.CUT_STREAM.value,))
_STORE_ANSWERS = frozenset({Answer.OK, Answer.STORE_FAILED, Answer.WRITES_STOPPED})
_TERMINAL = Committed(
    "the terminal record is sent to the store", Side.STORE, _STORE_ANSWERS, routes=(wire.commit_terminal,)
)


def _by_the_coordinator(visibility: LogVisibility) -> LogVisibility:
    """Another client's load takes nothing over, so it has no failure to write about."""
    return replace(visibility, clients=Unseen.NEVER)


def _while_it_passes(visibility: LogVisibility) -> LogVisibility:
    """A refused load needs no other cause if its code says so, if it repeats one, or if a later one is answered."""
    return replace(visibility, writer_conflicts=Unseen.FREELY)


class Requests:
    def __init__(self, drafts: Drafts) -> None:
        self.drafts, self.lines = drafts, drafts.lines
        self.after_harness_line = 0
        loads = (pair for pair in enumerate(self.lines) if pair[1].route is wire.load)
        self.opened = {line.ids.get("session"): at for at, line in loads if not shows_failure(line)}
        self.prompts: set[str] = set()
        self.loaded: dict[str, tuple[int, str]] = {}
        self.admitted: dict[str, int] = {}
        self.highest: dict[str, int] = {}
        """The highest watermark that each Session's replies have carried."""

    def add(self, index: int, line: Line, call: Call, route: Route) -> None:
        if call.channel is Channel.STORE:
            return self._store(index, line, call, route)
        since, journey, own = self.drafts.overlapped(index, call.start), call.delivery, self.drafts.own[index]
        adjust = None
        if call.channel is Channel.HARNESS:
            # A ledger has only the time of the reply, and the Harness may have gone on to its Broker before that.
            if call.start is None:
                early = self.drafts.overlapped(index, None if call.end is None else call.end - PROXY_DELAY_MS)
                since = max(self.after_harness_line, early)
            self.after_harness_line, again = index + 1, index and self.lines[index - 1].route is route
            if index and OF_A_REQUEST.get(self.lines[index - 1].kind) is route:
                since, adjust = index, _by_the_coordinator
            elif route is wire.load and (call.code or again or index < self.opened.get(line.ids.get("session"), 0)):
                adjust = _while_it_passes
            if call.facts.get("stream") == "end":
                return own.append(Draft(_STREAM_ENDS, line.ids, line, skip=EXTRA))
            unmodelled = has_no_step(self.drafts.known, call, route)
            if unmodelled or route is wire.create or self._is_replayed_prompt(line, call, route):
                return None
        if journey in _UNANSWERED and self._caller_dies(index, journey):
            if journey is Journey.HELD:
                return own.append(Draft(_STARTING, line.ids, line)) if route is wire.start else None
            journey = Journey.ANSWERED
        if route is wire.events and call.status is None:  # A stream has its answer long before it has a last line.
            journey, call = Journey.ANSWERED, call._replace(status=200)
        elif route in UNFAILING and journey is not Journey.SERVED:
            journey = Journey.ANSWERED
        state = call.facts.get("status.state", "")
        observation = request(self.drafts.known, route, journey, call.status, call.code, "code" in call.cut, state)
        if "lastEventId" in call.facts and call.status == 200 and "lastEventId" not in call.cut:
            observation = self._with_watermark(observation, line.ids.get("session", ""), call)
        if journey in (Journey.OPEN, Journey.HELD, Journey.REPLY_HELD):
            due = (
                len(self.lines) if call.start is None else bisect_right(self.drafts.times, call.start + LONGEST_WAIT_MS)
            )
            skip = None if journey is Journey.REPLY_HELD else FREE
            return self.drafts.after[max(index, due - 1)].insert(0, Draft(observation, line.ids, line, since, skip))
        return own.append(Draft(observation, line.ids, line, since if since < index else None, None, False, adjust))

    def _is_replayed_prompt(self, line: Line, call: Call, route: Route) -> bool:
        """One that repeats a prompt whose reply the log does not show as lost says nothing new."""
        if route is not wire.prompt or call.status != 202 or "turn" not in line.ids:
            return False
        replayed = line.ids["turn"] in self.prompts
        if call.delivery not in _UNANSWERED:
            self.prompts.add(line.ids["turn"])
        return replayed

    def _caller_dies(self, index: int, journey: Journey) -> bool:
        """A rig parks a Turn by leaving a call unanswered, and then kills its owner. That is no lost call."""
        for line in map(self.lines.__getitem__, range(index + 1, len(self.lines))):
            if isinstance(line.event, Mark) and line.kind in ("crash", "restart", "reboot"):
                return line.event.subject != "broker"
            if line.route and line.ids.get("session") == self.lines[index].ids.get("session"):
                return False
        return journey is Journey.HELD

    def _with_watermark(self, observation: Request, session: str, call: Call) -> Request:
        """The numbers are only compared: load <= admission, and a replay repeats its admission's."""
        if not (text := call.facts["lastEventId"]).isdecimal() or len(text) > 18:
            return observation
        mark, epoch = int(text), "" if "eventEpoch" in call.cut else call.facts.get("eventEpoch", "")
        self.highest[session] = max(mark, self.highest.get(session, 0))
        if observation.route is wire.load:
            self.loaded[session] = mark, epoch
            self.admitted.pop(session, None)
            return observation
        loaded, loaded_epoch = self.loaded.get(session, (0, ""))
        earlier = self.admitted.setdefault(session, mark)
        if epoch and loaded_epoch and epoch != loaded_epoch:
            return _marked(observation, "in another epoch than the load's")
        if mark < max(loaded, earlier):
            return _marked(observation, "at a watermark below an earlier reply's")
        if mark > earlier:
            return _marked(
                observation, "at a higher watermark than its first reply's", Watermark.HEAD, Watermark.ADMISSION
            )
        return observation

    def _store(self, index: int, line: Line, call: Call, route: Route) -> None:
        if call.facts.get("probe") == "true" or self._is_retried(index, call):
            return
        if call.delivery is Journey.INJECTED or (call.status or 0) >= 500:
            fault = Fault.STORE_READ.value if route is wire.journal_read else fault_name(Fault.STORE_WRITE, route)
            may_have_landed = call.delivery is not Journey.INJECTED and route is not wire.journal_read
            landed = (fault_name(Fault.STORE_REPLY, route),) if may_have_landed else ()
            failed = Struck(f"the Session Store fails: {fault}", (fault, *landed))
            self.drafts.own[index].append(Draft(failed, line.ids, line, max(0, index - 1)))
        elif route is wire.commit_terminal:
            self.drafts.own[index].append(Draft(_TERMINAL, line.ids, line))

    def _is_retried(self, index: int, call: Call) -> bool:
        for at in range(index + 1, len(self.lines)):
            if self.drafts.times[at] > self.drafts.times[index] + RETRY_MS:
                break
            if self.lines[at].route is self.lines[index].route is not wire.journal_read:
                return self.lines[at].ids == self.lines[index].ids
        return False


@cache
def _marked(observation: Request, words: str, *marks: Watermark) -> Request:
    return replace(observation, text=f"{observation.text}, {words}", watermarks=frozenset(marks))
