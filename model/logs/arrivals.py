"""Where Sessions and Turns enter a log and leave it, and what may have gone before its first line."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import pairwise, zip_longest

from quiesce.checker.conform.clues import FREE, Price
from quiesce.traces.events import Call, Channel, Command, Mark, Message, Sample, Trace, TurnOutcome

from ..calls import Fault
from ..routes import Answer, Route
from .drafts import Adjustment, Draft, Drafts
from .lines import Line
from .sight import EXTRA, Operator, Sight, Unseen
from .state_clues import AtMost, Begins, Over, Tidy
from .step_clues import NEW_SESSION, NEXT_TURN, WAKE, Arrives, Struck

FEW_SESSIONS = 2
"""Up to this many are followed to the end of the log, even when it no longer mentions them."""
MAX_NAMELESS = 4
STRANGER = "a Session from before the log"
WAKE_PREFIX = "wake-"
HELD_OFF = (Answer.WORKSPACE_BUSY.code, Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED.code)
_OPENING = (Route.CREATE, Route.PROMPT, Route.WARM)
_REPLACED = Struck("the earlier Harness has died", (Fault.OWNER_DEATH.value, Fault.HARNESS_CRASH.value))
_LASTING = frozenset(
    fault.value
    for fault in (Fault.WORKER_CRASH, Fault.WORKER_CALL, Fault.WRITER_LOSS, Fault.REBOOT, Fault.OPERATOR_DEATH)
)
"""The faults that may be assumed before a log begins. What any other leaves, one of these or a death does too."""
_ANY_TURN = Arrives(NEW_SESSION.steps + NEXT_TURN.steps)
_OVER, _TIDY = Over(), Tidy()


def unhurried(sight: Sight) -> Sight:
    return replace(sight, lazy=False)


def _text_only(sight: Sight) -> Sight:
    return replace(_unrecorded()(sight), files=Unseen.NEVER, shell=Unseen.NEVER)


def _if_needed(sight: Sight) -> Sight:
    return replace(sight, arrivals=Unseen.IF_NEEDED)


def _winding_up(sight: Sight) -> Sight:
    return replace(sight, cancels=Unseen.FREELY) if sight.cancels is Unseen.IF_NEEDED else sight


@cache
def _unrecorded(operator: Operator = Operator.ABSENT, granted: frozenset[str] = frozenset()) -> Adjustment:
    def adjust(sight: Sight) -> Sight:
        free = replace(sight.blind(), lazy=False, excluded=frozenset(), only=_LASTING, granted=granted)
        return replace(free, operator=operator, cancels=Unseen.NEVER, clients=Unseen.NEVER)

    return adjust


def _is_to_harness(line: Line) -> bool:
    return isinstance(line.event, Call) and line.event.channel is Channel.HARNESS


def is_whole_turn(line: Line) -> bool:
    return isinstance(line.event, TurnOutcome) and line.event.whole and line.event.outcome != "refused"


class Arrivals:
    """Adds its drafts when it is made. `live` is the most Sessions that must be in the state at once."""

    def __init__(self, run: Trace, drafts: Drafts, adrift: bool) -> None:
        self.drafts, self.lines = drafts, drafts.lines
        self.channels = {span.channel for span in run.coverage}
        self.turns = self.sessions = self.live = self.unconfirmed = 0
        self.mentions: dict[str, list[int]] = defaultdict(list)
        self.stranger = False
        # Once the Harness's requests are logged, a prompt shows each new Turn.
        heard = next((at for at, line in enumerate(self.lines) if _is_to_harness(line)), len(self.lines))
        warms = [
            at
            for at, line in enumerate(self.lines[:heard])
            if line.route is Route.WARM and not line.ids.keys() & {"session", "turn"}
        ]
        if warms and heard == len(self.lines):
            self._nameless()
            return
        self._attribute()
        self._claim(warms)
        earlier = [s for s, at in self.mentions.items() if self._has_history(run, self.lines[at[0]])]
        self._history(earlier)
        if (run.mid_history or adrift) and not earlier and self._presupposes_holder():
            self._stranger(adrift)
        spans = [(-1, 1)] * self.stranger
        for session, at in self.mentions.items():
            first = -1 if session in earlier else self._open(session, at[0])
            self._next_turns(session, at)
            spans += [(first, 1), (self._leave(session, at[-1]) + 0.5, -1)]  # type: ignore[list-item]
        count = 0
        for _, change in sorted(spans):
            count += change
            self.live = max(self.live, count)
        self.sessions = len(self.mentions) + self.stranger
        self.turns += self.sessions
        self._unfinished_turn()

    def _attribute(self) -> None:
        """Give each line its Session, where another line ties one of its ids to it."""
        owners: dict[tuple[str, str], str] = {}
        for _ in range(2):
            for line in self.lines:
                ids = line.ids
                keys = [(space, ids[space]) for space in ("turn", "execution") if space in ids]
                if "session" not in ids and (known := [owners[key] for key in keys if key in owners]):
                    ids["session"] = known[0]
                if "session" in ids:
                    for key in keys:
                        owners.setdefault(key, ids["session"])
        sessions = list(dict.fromkeys(line.ids["session"] for line in self.lines if "session" in line.ids))
        for index, line in enumerate(self.lines):
            speaks = isinstance(line.event, Call | TurnOutcome) and (
                line.route is not Route.CREATE or "session" in line.ids
            )
            if "session" not in line.ids and is_whole_turn(line):
                line.ids["session"] = f"the Session of line {line.event.source.line}"
            elif "session" not in line.ids and speaks and line.route is Route.WARM and "turn" in line.ids:
                line.ids["session"] = owners["turn", line.ids["turn"]] = f"the Session of {line.ids['turn']}"
            elif "session" not in line.ids and ("turn", line.ids.get("turn", "")) in owners:
                line.ids["session"] = owners["turn", line.ids["turn"]]
            elif "session" not in line.ids and speaks and not sessions and not self.mentions:
                line.ids["session"] = "the only Session"
            speaks = speaks or (isinstance(line.event, Mark) and line.event.kind == "cancel")
            if "session" in line.ids and (speaks or line.ids["session"] in self.mentions):
                self.mentions[line.ids["session"]].append(index)

    def _claim(self, warms: list[int]) -> None:
        """Each warm that names nobody began one of the Sessions that a Broker call names first, or one never named."""
        waiting = [
            at for at in self.mentions.values() if self.lines[at[0]].route and not _is_to_harness(self.lines[at[0]])
        ]
        loaded = [at for at in self.mentions.values() if self.lines[at[0]].route is Route.LOAD]
        for warm, mentions in zip_longest(warms, (waiting + loaded)[: len(warms)]):
            if mentions is None:
                mentions = self.mentions[f"the Session of line {self.lines[warm].event.source.line}"]
            mentions.insert(0, warm)
            mentions.sort()

    def _has_history(self, run: Trace, first: Line) -> bool:
        event = first.event
        if isinstance(event, Call) and event.channel is Channel.HARNESS:
            return first.route not in _OPENING or event.status == 409
        refused = isinstance(event, TurnOutcome) and not is_whole_turn(first)
        return run.mid_history and (refused or (isinstance(event, Call) and first.route not in _OPENING))

    def _history(self, sessions: list[str]) -> None:
        """A Session that is loaded was some earlier Harness's. If a prompt comes next, it had no Turn open."""
        history, reloaded = self.drafts.history, True
        for session in sorted(sessions, key=lambda s: not self._is_idle(s)):
            history.append(Draft(NEW_SESSION, {"session": session}))
            if self._is_idle(session):
                history.append(Draft(_OVER, {"session": session}, adjust=_text_only))
            reloaded = reloaded and self.lines[self.mentions[session][0]].route is Route.LOAD
        if sessions:
            history.append(Draft(_REPLACED, {}, skip=None if reloaded else FREE, adjust=_unrecorded()))
            if not reloaded:
                history.append(Draft(Begins(), {}, adjust=self._unseen_past()))

    def recording_begins(self, index: int) -> None:
        """A log that starts later than the others: until this line, its channel could do anything."""
        if not self.mentions or min(at[0] for at in self.mentions.values()) >= index:
            return
        first = next(
            (line for line in self.lines[index:] if _is_to_harness(line) and line.route is not Route.CREATE), None
        )
        replaced = first is not None and first.route is Route.LOAD
        self.drafts.after[index - 1].append(
            Draft(_REPLACED if replaced else Begins(), {}, skip=EXTRA if replaced else None, adjust=unhurried)
        )

    def _is_idle(self, session: str) -> bool:
        calls = (self.lines[at] for at in self.mentions[session] if self.lines[at].route not in (None, Route.LOAD))
        first = next(calls, None)
        return bool(
            first and first.route is Route.PROMPT and isinstance(first.event, Call) and first.event.status != 409
        )

    def _presupposes_holder(self) -> bool:
        """Whether the log speaks of a lease or a worker before any Turn of its own could have had one."""
        for line in self.lines:
            event, facts = line.event, line.event.facts
            if isinstance(event, TurnOutcome) and event.whole:
                return event.outcome == "failed"
            if isinstance(event, Call) and line.route in (Route.ACQUIRE, Route.WARM):
                if event.code in HELD_OFF or line.route is Route.ACQUIRE:
                    return event.code in HELD_OFF
            elif isinstance(event, Message) and facts.get("code") in HELD_OFF:
                return True
            elif isinstance(event, Command) or (
                isinstance(event, Sample) and event.kind in ("binding", "execution", "audit")
            ):
                return not any(at[0] < self.lines.index(line) for at in self.mentions.values())
            elif isinstance(event, Sample) and event.kind == "lease" and line.ids.keys() & {"turn", "holder"}:
                return not any(at[0] < self.lines.index(line) for at in self.mentions.values())
        return False

    def _unseen_past(self) -> Adjustment:
        events = [line.event for line in self.lines]
        operated = any(
            isinstance(e, Command) or (isinstance(e, Sample) and e.kind in ("audit", "binding")) for e in events
        )
        rebooted = any(e.facts.get("earlierBoot") == "true" or "reboot" in e.facts.get("stop", "") for e in events)
        logged = any(getattr(event, "kind", "") == "reboot" for event in events)
        granted = frozenset({Fault.REBOOT.value} if rebooted and not logged else ())
        completed = any(e.facts.get("attested") == "true" or "operator" in e.facts.get("stop", "") for e in events)
        completed = completed or any(isinstance(e, Command) and e.verb == "complete" and e.succeeded for e in events)
        operator = Operator.UNWATCHED if completed else Operator.PREPARING if operated else Operator.ABSENT
        return _unrecorded(operator, granted)

    def _stranger(self, adrift: bool) -> None:
        self.stranger = True
        self.drafts.history += [
            Draft(NEW_SESSION, {"session": STRANGER}),
            Draft(Begins(), {}, adjust=self._unseen_past()),
        ]
        if adrift:  # The holder is judged in its own Workspace's part.
            self.drafts.after[len(self.lines) - 1].append(Draft(_OVER, {"session": STRANGER}, adjust=_unrecorded()))

    def _unfinished_turn(self) -> None:
        """A Turn gets its line when it ends, so a new holder after the last such line may be a Turn that has none."""
        wholes = [index for index, line in enumerate(self.lines) if is_whole_turn(line)]
        holders = (
            [
                (at, line.ids.get("turn"))
                for at, line in enumerate(self.lines)
                if getattr(line.event, "kind", "") == "lease"
            ]
            if wholes and not self.channels
            else []
        )
        for (_, earlier), (index, holder) in pairwise(holders):
            if index > wholes[-1] and holder not in (None, earlier):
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
            elif route is Route.PROMPT and (fresh or turn is None):
                if used:
                    self._next_turn(session, index if loads is None else loads, FREE)
                    named = False
            elif fresh and named:
                self._next_turn(session, index, None if route is Route.WARM else FREE)
            elif route is Route.WARM and turn is None and used and not prompted:
                self._next_turn(session, index, FREE)
                named = False
            loads = (index if loads is None else loads) if route is Route.LOAD else None if route else loads
            used = used or bool(route and route is not Route.CREATE) or isinstance(line.event, TurnOutcome)
            if turn:
                named = True
                seen.add(turn)

    def _leave(self, session: str, index: int) -> int:
        """After which line the Session's slot can be used again."""
        if len(self.mentions) <= (1 if self.channels == {Channel.BROKER} else FEW_SESSIONS):
            return len(self.lines)
        last = self.lines[index]
        if Channel.BROKER not in self.channels and last.route in (
            Route.PROMPT,
            Route.CONTINUE,
            Route.EVENTS,
            Route.LOAD,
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
            if line.route is Route.ACQUIRE and isinstance(line.event, Call):
                refusals = refusals + 1 if line.event.status == 409 else 0
                demand = min(MAX_NAMELESS, demand + (refusals <= MAX_NAMELESS))
            elif line.route is Route.WARM:
                demand, refusals = max(0, demand - 1), 0
            needed[index] = demand
        last = {line.ids["turn"]: index for index, line in enumerate(self.lines) if "turn" in line.ids}
        wakes = any(turn.startswith(WAKE_PREFIX) for turn in last)
        for index, line in enumerate(self.lines):
            if line.route is Route.WARM:
                before, self.turns = self.drafts.before[start := self._start(index)], self.turns + 1 + wakes
                before += [Draft(_at_most(needed[start] + spare), {}, adjust=_winding_up) for spare in (1, 0)]
                before.append(Draft(NEW_SESSION, {}, skip=EXTRA))
                if wakes:
                    before += [Draft(WAKE, {}, skip=FREE, adjust=_winding_up), Draft(_TIDY, {})]
            elif line.route is Route.RELEASE and last.get(line.ids.get("turn", "")) == index:
                self.drafts.after[index].append(Draft(_OVER, {"turn": line.ids["turn"]}, adjust=_winding_up))
        self.sessions = max(1, self.turns)
        self.live = min(self.sessions, MAX_NAMELESS + 2)


_at_most = cache(AtMost)
