"""Where Sessions and Turns enter a log, and where it is done with them."""

from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise

from quiesce.checker.language.observing import FREE, Price
from quiesce.traces.events import Call, Channel, Format, Sample, Trace, TurnOutcome

from ..routes import Answer
from . import wire
from .drafts import Draft, Drafts
from .history import add_stranger, earlier_sessions, presupposes_holder
from .sessions import Mentions, is_to_harness, is_whole_turn, mentions_in, nameless_warms
from .sight import EXTRA, Sight, Unseen
from .state_clues import AtMost, Over, Tidy
from .step_clues import NEW_SESSION, NEXT_TURN, WAKE, Arrives

FEW_SESSIONS = 2
"""Up to this many are followed to the end of the log, even when it no longer mentions them."""
MAX_NAMELESS = 4
WAKE_PREFIX = "wake-"
_ANY_TURN = Arrives(NEW_SESSION.steps + NEXT_TURN.steps)
_OVER, _TIDY = Over(), Tidy()
_at_most = cache(AtMost)


def _if_needed(sight: Sight) -> Sight:
    return replace(sight, arrivals=Unseen.IF_NEEDED)


def _winding_up(sight: Sight) -> Sight:
    """A Turn that the log says no more about may have been cancelled."""
    return replace(sight, cancels=Unseen.FREELY) if sight.cancels is Unseen.IF_NEEDED else sight


class Arrivals:
    """Adds its drafts when it is made, and counts what it has brought in."""

    def __init__(self, run: Trace, drafts: Drafts, adrift: bool) -> None:
        self.drafts, self.lines = drafts, drafts.lines
        self.channels = {span.channel for span in run.coverage}
        self.mentions: Mentions = {}
        self.turns = self.sessions = 0
        self.live = 0
        """The most Sessions that must be in the state at once."""
        self.unconfirmed = 0
        """The Turns that are let run to an end which the log does not show."""
        self.stranger = False
        if nameless_warms(self.lines) and not any(map(is_to_harness, self.lines)):
            self._nameless()
        else:
            self._named(run, adrift)
            self._unfinished_turn()

    def _named(self, run: Trace, adrift: bool) -> None:
        self.mentions = mentions_in(self.lines)
        if Format.RIG_RESULT in run.formats and self.mentions:  # Its Turn begins before anything that it shows.
            first = next(iter(self.mentions.values()))
            first[:] = sorted({0, *first})
        earlier = set(earlier_sessions(run, self.drafts, self.mentions))
        if (run.mid_history or adrift) and not earlier and presupposes_holder(self.lines, self.mentions):
            self.stranger = True
            add_stranger(self.drafts, judged_elsewhere=adrift)
        changes: list[tuple[float, int]] = []
        for session, at in self.mentions.items():
            changes.append((-1 if session in earlier else self._open(session, at[0]), 1))
            self._next_turns(session, at)
            changes.append((self._leave(session, at[-1]) + 0.5, -1))
        self.live = max(accumulate((change for _, change in sorted(changes)), initial=int(self.stranger)))
        self.sessions = len(self.mentions) + self.stranger
        self.turns += self.sessions

    def _unfinished_turn(self) -> None:
        """A Turn gets its line when it ends, so a new holder after the last such line may be a Turn that has none."""
        last = max((index for index, line in enumerate(self.lines) if is_whole_turn(line)), default=None)
        if last is None or self.channels:
            return
        leases = [
            at for at, line in enumerate(self.lines) if isinstance(line.event, Sample) and line.event.kind == "lease"
        ]
        for before, index in pairwise(leases):
            if index > last and self.lines[index].ids.get("turn") not in (None, self.lines[before].ids.get("turn")):
                self.drafts.before[index].append(Draft(_ANY_TURN, {}, skip=FREE, adjust=_if_needed))
                self.sessions, self.turns, self.live = self.sessions + 1, self.turns + 1, self.live + 1
                return

    def _start(self, index: int) -> int:
        return self.drafts.overlapped(index, self.lines[index].event.start)

    def _open(self, session: str, index: int) -> int:
        self.drafts.before[start := self._start(index)].append(Draft(NEW_SESSION, {"session": session}))
        if self.lines[index].ids.get("turn", "").startswith(WAKE_PREFIX):
            self._next_turn(session, index, None)
        return start

    def _next_turn(self, session: str, index: int, skip: Price | None, earliest: int = 0) -> None:
        wake = self.lines[index].ids.get("turn", "").startswith(WAKE_PREFIX)
        arrival = Draft(WAKE if wake else NEXT_TURN, {"session": session}, None, None, skip, False, _winding_up)
        self.drafts.before[max(self._start(index), earliest)] += [arrival, Draft(_TIDY, {})]
        self.turns += 1

    def _next_turns(self, session: str, mentions: list[int]) -> None:
        """A later Turn shows by its prompt, by a new id, or by a warm that names none."""
        prompted = Channel.HARNESS in self.channels
        seen: set[str] = set()
        used = named = False
        loads: int | None = None
        for index in mentions:
            line, route = self.lines[index], self.lines[index].route
            turn = line.ids.get("turn") if route or isinstance(line.event, TurnOutcome) else None
            fresh = turn is not None and turn not in seen
            if is_whole_turn(line):
                if used:
                    self._next_turn(session, index, None)
            elif route is wire.prompt and (fresh or turn is None):
                if used:
                    self._next_turn(session, index if loads is None else loads, FREE)
                    named = False
            elif fresh and named:
                self._next_turn(session, index, None if route is wire.warm else FREE)
            elif route is wire.warm and turn is None and used and not prompted:
                self._next_turn(session, index, FREE)
                named = False
            loads = (index if loads is None else loads) if route is wire.load else None if route else loads
            used = used or bool(route and route is not wire.create) or isinstance(line.event, TurnOutcome)
            if turn:
                named = True
                seen.add(turn)

    def _leave(self, session: str, index: int) -> int:
        """After which line the Session's slot can be used again."""
        if len(self.mentions) <= (1 if self.channels == {Channel.BROKER} else FEW_SESSIONS):
            return len(self.lines)
        last = self.lines[index]
        if Channel.BROKER not in self.channels and last.route in (
            wire.prompt,
            wire.continue_takeover,
            wire.events,
            wire.load,
        ):
            self.unconfirmed += 1
        self.drafts.after[index].append(Draft(_OVER, {"session": session}, adjust=_winding_up))
        return index

    def _nameless(self) -> None:
        """In a compact tap each warm may be a new Turn. It gets a Session of its own, since none is named in time."""
        needed, demand, refusals = [0] * (len(self.lines) + 1), 0, 0
        for index in range(len(self.lines) - 1, -1, -1):
            line = self.lines[index]
            line.ids.pop("session", None)
            line.ids.pop("binding", None)
            if line.route is wire.acquire and isinstance(line.event, Call):
                refusals = refusals + 1 if line.event.status == 409 else 0
                demand = min(MAX_NAMELESS, demand + (refusals <= MAX_NAMELESS))
            elif line.route is wire.warm:
                demand, refusals = max(0, demand - 1), 0
            needed[index] = demand
        self._name_refused_takeovers()
        last = {line.ids["turn"]: index for index, line in enumerate(self.lines) if "turn" in line.ids}
        wakes = any(turn.startswith(WAKE_PREFIX) for turn in last)
        for index, line in enumerate(self.lines):
            if line.route is wire.warm:
                before, self.turns = self.drafts.before[start := self._start(index)], self.turns + 1 + wakes
                before += [Draft(_at_most(needed[start] + spare), {}, adjust=_winding_up) for spare in (1, 0)]
                before.append(Draft(NEW_SESSION, {}, skip=EXTRA))
                if wakes:
                    before += [Draft(WAKE, {}, skip=FREE, adjust=_winding_up), Draft(_TIDY, {})]
            elif line.route is wire.release and last.get(line.ids.get("turn", "")) == index:
                self.drafts.after[index].append(Draft(_OVER, {"turn": line.ids["turn"]}, adjust=_winding_up))
        self.sessions = max(1, self.turns)
        self.live = min(self.sessions, MAX_NAMELESS + 2)

    def _name_refused_takeovers(self) -> None:
        """Only a released Turn is not acquirable. Guess: the last to release before the first such refusal."""
        released = refused = ""
        for line in self.lines:
            if line.route is wire.release:
                released = line.ids.get("turn", released)
            elif isinstance(line.event, Call) and line.event.code == Answer.RUNTIME_SESSION_NOT_ACQUIRABLE.code:
                if refused := refused or released:
                    line.ids.setdefault("turn", refused)
