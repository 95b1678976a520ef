"""Where Sessions and Turns enter a log, and where it is done with them."""

from dataclasses import replace
from itertools import accumulate, pairwise, zip_longest

from quiesce.checker.language.observing import FREE, Price
from quiesce.traces.events import Channel, Message, Trace, TurnOutcome

from . import wire
from .drafts import Draft, Drafts
from .history import add_earlier_holder, earlier_sessions, is_held_off, is_late, presupposes_holder
from .sessions import is_wake, is_whole_turn, mentions_in, nameless_warms, unnamed
from .state_observations import Over, Tidy
from .step_observations import NEW_SESSION, NEXT_TURN, WAKE, Arrives
from .visibility import LogVisibility, Unseen

FEW_SESSIONS = 2
"""Up to this many are followed to the end of the log, even when it no longer mentions them."""
_ANY_TURN = Arrives(NEW_SESSION.steps + NEXT_TURN.steps)
_OVER, _TIDY = Over(), Tidy()


def _if_needed(visibility: LogVisibility) -> LogVisibility:
    return replace(visibility, arrivals=Unseen.IF_NEEDED)


def _winding_up(visibility: LogVisibility) -> LogVisibility:
    """A Turn that the log says no more about may have been cancelled."""
    return replace(visibility, cancels=Unseen.FREELY) if visibility.cancels is Unseen.IF_NEEDED else visibility


class Arrivals:
    """Adds its drafts when it is made, and counts what it has brought in."""

    def __init__(self, run: Trace, drafts: Drafts, adrift: bool, crowded: bool) -> None:
        self.drafts, self.lines = drafts, drafts.lines
        self.channels = {span.channel for span in run.coverage}
        self.mentions, self.turns = mentions_in(self.lines), 0
        self._claim_warms()
        earlier = set(earlier_sessions(run, self.drafts, self.mentions))
        may_hold = crowded or not all(is_held_off(self.lines[self.mentions[session][0]]) for session in earlier)
        earlier_holder = (
            (is_late(run) or adrift) and not may_hold and presupposes_holder(run, self.lines, self.mentions)
        )
        if earlier_holder:
            add_earlier_holder(self.drafts, judged_elsewhere=adrift)
        changes: list[tuple[float, int]] = []
        for session, at in self.mentions.items():
            if session not in earlier:
                self.drafts.before[self._start(at[0])].append(Draft(NEW_SESSION, {"session": session}))
            self._next_turns(session, at, session in earlier)
            changes += (-1 if session in earlier else self._start(at[0]), 1), (self._leave(session, at[-1]) + 0.5, -1)
        self.live = max(accumulate((change for _, change in sorted(changes)), initial=int(earlier_holder)))
        """The most Sessions that must be in the state at once."""
        self.sessions = len(self.mentions) + earlier_holder
        self.turns += self.sessions
        self._unfinished_turn()

    def _claim_warms(self) -> None:
        """A warm that names none began one of the Sessions that the log first names in mid-Turn, or one never named."""
        warms, firsts = nameless_warms(self.lines), ((self.lines[at[0]], at) for at in self.mentions.values())
        begun = [at for line, at in firsts if line.route is wire.load or line.is_to(Channel.BROKER)] if warms else []
        for warm, claimed in zip_longest(warms, begun[: len(warms)]):
            at = self.mentions[unnamed(self.lines[warm])] if claimed is None else claimed
            at[:] = sorted({warm, *at})

    def _unfinished_turn(self) -> None:
        """A Turn gets its line when it ends, so a new holder after the last such line may be a Turn that has none."""
        whole = [] if self.channels else [index for index, line in enumerate(self.lines) if is_whole_turn(line)]
        for before, index in pairwise(
            at for at, line in enumerate(self.lines if whole else ()) if line.kind == "lease"
        ):
            if index > whole[-1] and self.lines[index].ids.get("turn") not in (
                None,
                self.lines[before].ids.get("turn"),
            ):
                self.drafts.before[index].append(Draft(_ANY_TURN, {}, skip=FREE, adjust=_if_needed))
                self.sessions, self.turns, self.live = self.sessions + 1, self.turns + 1, self.live + 1
                return

    def _start(self, index: int) -> int:
        event = self.lines[index].event
        return index if isinstance(event, Message) else self.drafts.overlapped(index, event.start)

    def _next_turn(self, session: str, index: int, skip: Price | None, since: int | None = None) -> None:
        kind = WAKE if is_wake(self.lines[index]) else NEXT_TURN
        arrival = Draft(kind, {"session": session}, None, since, skip, False, _winding_up)
        self.drafts.before[self._start(index)] += [arrival, Draft(_TIDY, {})]
        self.turns += 1

    def _next_turns(self, session: str, mentions: list[int], has_a_past: bool) -> None:
        """A later Turn shows by its prompt, by a new id, or by a warm that names none."""
        prompted, seen, named, used = Channel.HARNESS in self.channels, set[str](), set[str](), False
        loads: int | None = None
        for index in mentions:
            line, route = self.lines[index], self.lines[index].route
            space = "turn" if "turn" in line.ids else "row"
            turn = line.ids.get(space) if route or isinstance(line.event, TurnOutcome | Message) else None
            fresh = turn is not None and turn not in seen
            if is_whole_turn(line):
                if used:
                    self._next_turn(session, index, None)
            elif route is wire.prompt and (fresh or turn is None):
                if used:
                    self._next_turn(session, index, FREE, loads)  # Those loads may be its own, or its forerunner's.
                    named.clear()
            elif fresh and is_wake(line):
                begins = route is wire.warm  # Any other line is of a Turn that may have begun long before.
                self._next_turn(session, index, FREE if has_a_past else None, None if begins else mentions[0])
            elif fresh and space in named:
                self._next_turn(session, index, None if route is wire.warm else FREE)
            elif route is wire.warm and turn is None and used and not prompted and not self._follows_prompt(index):
                self._next_turn(session, index, FREE)
                named.clear()
            attaching = route is wire.load or line.kind == "retry"
            loads = (index if loads is None else loads) if attaching else None if route else loads
            used = (
                used
                or (has_a_past and attaching)
                or bool(route and route is not wire.create)
                or isinstance(line.event, TurnOutcome)
            )
            if fresh and turn:
                named.add(space)
                seen.add(turn)

    def _follows_prompt(self, index: int) -> bool:
        return self.lines[index - 1].route is wire.prompt

    def _leave(self, session: str, index: int) -> int:
        """After which line the Session's slot can be used again. Nothing is supposed of a Turn that goes on unseen."""
        unseen = Channel.BROKER not in self.channels and not isinstance(self.lines[index].event, TurnOutcome)
        if unseen or len(self.mentions) <= (1 if self.channels == {Channel.BROKER} else FEW_SESSIONS):
            return len(self.lines)
        self.drafts.after[index].append(Draft(_OVER, {"session": session}, adjust=_winding_up))
        return index
