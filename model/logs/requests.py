"""Turns the lines of requests into clues: how a call is timed, what its journey was, and what its watermark says."""

from bisect import bisect_right
from dataclasses import replace
from functools import cache

from quiesce.checker.language import fault_name
from quiesce.checker.language.observing import FREE
from quiesce.traces.events import Call, Channel, Mark, Message
from quiesce.traces.events import Delivery as Journey

from ..calls import Fault
from ..routes import Answer, Route, Watermark
from ..routes import Channel as Side
from . import wire
from .call_clues import UNFAILING, Request, request
from .drafts import Draft, Drafts
from .lines import Line, is_success
from .sight import EXTRA, Sight, Unseen
from .state_clues import TurnRow
from .step_clues import Committed, Struck

LONGEST_WAIT_MS = 180_000
"""A request with no reply has taken effect by then, if it ever does."""
PROXY_DELAY_MS = 1000
"""A ledger may write a reply down this long after the Harness gave it."""
RETRY_MS = 1000
"""The tries of one append are this close together."""
OF_A_REQUEST = {
    "recovery-failed": wire.load,
    "recovery-release-failed": wire.load,
    "cancel-failed": wire.cancel_takeover,
}
"""The messages that a handler writes just before it answers."""
_UNANSWERED = (Journey.HELD, Journey.REPLY_HELD, Journey.REPLY_LOST)
_ANSWERED = (Journey.ANSWERED, Journey.SERVED, Journey.REPLY_LOST, Journey.REPLY_HELD)
_STARTING = TurnRow((("about to start its call", "true"),))
_STREAM_ENDS = Struck("the event stream ends", (Fault.CUT_STREAM.value,))
_STORE_ANSWERS = frozenset({Answer.OK, Answer.STORE_FAILED, Answer.WRITES_STOPPED})
_TERMINAL = Committed(
    "the terminal record is sent to the store", Side.STORE, _STORE_ANSWERS, routes=(wire.commit_terminal,)
)


def _by_the_coordinator(sight: Sight) -> Sight:
    """Another client's load takes nothing over, so it has no failure to write about."""
    return replace(sight, clients=Unseen.NEVER)


class Requests:
    def __init__(self, drafts: Drafts) -> None:
        self.drafts, self.lines = drafts, drafts.lines
        self.after_harness_line = 0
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
            self.after_harness_line = index + 1
            if isinstance(before := self.lines[index - 1].event, Message) and OF_A_REQUEST.get(before.kind) is route:
                since, adjust = index, _by_the_coordinator
            if call.facts.get("stream") == "end":
                return own.append(Draft(_STREAM_ENDS, line.ids, line, skip=EXTRA))
            if self._says_nothing(line, call, route):
                return None
        if journey in _UNANSWERED and self._caller_dies(index, journey):
            if journey is Journey.HELD:
                return own.append(Draft(_STARTING, line.ids, line)) if route is wire.start else None
            journey = Journey.ANSWERED
        if route in UNFAILING and journey is not Journey.SERVED:
            journey = Journey.ANSWERED
        clue = request(
            self.drafts.known,
            route,
            journey,
            call.status,
            call.code,
            "code" in call.cut,
            call.facts.get("status.state", ""),
        )
        if "lastEventId" in call.facts and call.status == 200 and "lastEventId" not in call.cut:
            clue = self._with_watermark(clue, line.ids.get("session", ""), call)
        if journey in (Journey.OPEN, Journey.HELD, Journey.REPLY_HELD):
            due = (
                len(self.lines) if call.start is None else bisect_right(self.drafts.times, call.start + LONGEST_WAIT_MS)
            )
            skip = None if journey is Journey.REPLY_HELD else FREE
            return self.drafts.after[max(index, due - 1)].insert(0, Draft(clue, line.ids, line, since, skip))
        return own.append(Draft(clue, line.ids, line, since if since < index else None, None, False, adjust))

    def _says_nothing(self, line: Line, call: Call, route: Route) -> bool:
        if route is wire.prompt and call.status == 202 and "turn" in line.ids:
            replayed = line.ids["turn"] in self.prompts
            self.prompts.add(line.ids["turn"])
            return replayed
        if route is wire.create:
            failed = not is_success(call)
        elif route in UNFAILING:  # The model has no step for one that fails in another way.
            failed = call.delivery not in _ANSWERED or not self.drafts.known.answers_like(
                call.status, call.code, "code" in call.cut
            )
        else:
            return False
        if failed and not (route is wire.events and call.status is None):  # A stream that is open has no answer yet.
            self.drafts.left_out.append(line)
        return failed or route is wire.create

    def _caller_dies(self, index: int, journey: Journey) -> bool:
        """A rig parks a Turn by leaving a call unanswered, and then kills its owner. That is no lost call."""
        for line in self.lines[index + 1 : index + 50]:
            if isinstance(line.event, Mark) and line.event.kind in ("crash", "restart", "reboot"):
                return line.event.subject != "broker"
            if line.route and line.ids.get("session") == self.lines[index].ids.get("session"):
                return False
        return journey is Journey.HELD and len(self.lines) - index < 50

    def _with_watermark(self, clue: Request, session: str, call: Call) -> Request:
        """The numbers are only compared: load <= admission, and a replay repeats its admission's."""
        if not (text := call.facts["lastEventId"]).isdecimal() or len(text) > 18:
            return clue
        mark, epoch = int(text), "" if "eventEpoch" in call.cut else call.facts.get("eventEpoch", "")
        self.highest[session] = max(mark, self.highest.get(session, 0))
        if clue.route is wire.load:
            self.loaded[session] = mark, epoch
            self.admitted.pop(session, None)
            return clue
        loaded, loaded_epoch = self.loaded.get(session, (0, ""))
        earlier = self.admitted.setdefault(session, mark)
        if epoch and loaded_epoch and epoch != loaded_epoch:
            return _marked(clue, "in another epoch than the load's")
        if mark < max(loaded, earlier):
            return _marked(clue, "at a watermark below an earlier reply's")
        if mark > earlier:
            return _marked(clue, "at a higher watermark than its first reply's", Watermark.HEAD, Watermark.ADMISSION)
        return clue

    def _store(self, index: int, line: Line, call: Call, route: Route) -> None:
        if call.facts.get("probe") == "true" or self._is_retried(index, call):
            return
        if call.delivery is Journey.INJECTED or (call.status or 0) >= 500:
            fault = Fault.STORE_READ.value if route is wire.journal_read else fault_name(Fault.STORE_WRITE, route)
            failed = Struck(f"the Session Store fails: {fault}", (fault,))
            self.drafts.own[index].append(Draft(failed, line.ids, line, max(0, index - 1), EXTRA))
        elif route is wire.commit_terminal:
            self.drafts.own[index].append(Draft(_TERMINAL, line.ids, line))

    def _is_retried(self, index: int, call: Call) -> bool:
        for at in range(index + 1, len(self.lines)):
            if self.drafts.times[at] > self.drafts.times[index] + RETRY_MS or at > index + 20:
                break
            if self.lines[at].route is self.lines[index].route is not wire.journal_read:
                return self.lines[at].ids == self.lines[index].ids
        return False


@cache
def _marked(clue: Request, words: str, *marks: Watermark) -> Request:
    return replace(clue, text=f"{clue.text}, {words}", watermarks=frozenset(marks))
