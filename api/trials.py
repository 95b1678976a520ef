"""One sequence at a time against an implementation. Where the model has a choice, any of its answers will do."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from quiesce.api.fixtures import Fixtures, answer_text, brief
from quiesce.api.target import EventRefused, HttpTarget, Unsupported
from quiesce.checker.mutation.walking import Path
from quiesce.checker.problem import State
from quiesce.checker.results.against import Difference, Sent

Json = dict[str, Any]
PATIENCE_SECONDS = 5.0
"""For a tool to end, where no control can end it."""
_POLL_SECONDS = 0.05


class Unjudged(Exception):
    """The sequence cannot be run here. The text says what it needs."""


class Stuck(Exception):
    """No further sequence can be run."""


class Differs(Exception):
    def __init__(self, moves: Path, difference: Difference) -> None:
        self.moves, self.difference = moves, difference


class Trials:
    def __init__(self, made: Fixtures, target: HttpTarget, sessions: Sequence[str]) -> None:
        self.made, self.target, self.sessions = made, target, sessions
        self.patience, self.unsupported, self._in_doubt = PATIENCE_SECONDS, set[str](), True
        actions = made.driver.actions
        self.by_itself = [] if target.manual else [at for at, a in enumerate(actions) if made.module.is_by_itself(a)]

    def lacks(self, move: int) -> str:
        """What the target lacks for this move, if anything."""
        action = self.made.driver.actions[move]
        events = self.made.module.events_for(action)
        if (events or "cleanup" in action.spelled) and not self.target.has_control:  # A clean-up needs a row's ids.
            return "a control"
        if not self.target.manual and self.made.module.needs_a_waiting_tool(action):
            return "a control whose reset takes manual" if self.target.has_control else "a control"
        return next((f"the event {name}" for name in events if name in self.unsupported), "")

    def run(self, moves: Path) -> None:
        """Raises Differs or Unjudged."""
        if lacking := next(filter(None, map(self.lacks, moves)), ""):
            raise Unjudged(lacking)
        if self.target.has_control:
            try:
                self.target.reset()
            except (Unsupported, EventRefused):
                raise Stuck("the control has stopped taking a reset") from None
            return _Trial(self).follow(moves)
        self._check_is_free()
        trial, self._in_doubt = _Trial(self), True
        try:
            trial.follow(moves)
            self._in_doubt = not trial.wind_up()
        except (Differs, Unjudged):
            trial.abandon()
            raise

    def _check_is_free(self) -> None:
        """With no reset, what one sequence leaves behind would be blamed on the next."""
        if self._in_doubt and not _Trial(self).finds_workspace_free():
            raise Stuck("the Workspace is held, and there is no control to reset it; a tool may never have ended")
        self._in_doubt = False


class _Trial:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._made = trials, trials.made
        run = "" if trials.target.has_control else f"-{secrets.token_hex(4)}"
        names = self._made.module.SESSIONS
        sessions = {name: f"session-{name}{run}" for name in names} | dict(zip(names, trials.sessions, strict=False))
        self._talk = self._made.client.Conversation(trials.target, sessions, run)
        self._states = [self._made.graph.initial]
        """Those that the target could be in."""
        self._moves: list[int] = []
        self._sent: list[Sent] = []

    def follow(self, moves: Path) -> None:
        for move in moves:
            self._take(move)

    def _onward(self, states: list[State]) -> list[State]:
        found = list(states)
        for state in found:
            edges = self._made.graph.leaving(state)
            later = (edges[move].result.target for move in self._trials.by_itself if move in edges)
            found += [each for each in dict.fromkeys(later) if each not in found]
        return found

    def _take(self, move: int) -> Json:
        """A move that the model cannot make in every such state is left out."""
        made, states = self._made, self._onward(self._states)
        if not all(move in made.graph.leaving(state) for state in states):
            return {}
        step, results = made.step(states[0], move), [made.graph.leaving(state)[move].result for state in states]
        self._moves.append(move)
        try:
            if "event" in step:
                self._sent.append(Sent(brief(step), "", {"control": self._talk.happen(step, made.driver.about(step))}))
                self._states = [result.target for result in results]
                return {}
            heard, wire = self._talk.call(step)
        except Unsupported as lacking:
            self._trials.unsupported.add(str(lacking))
            raise Unjudged(f"the event {lacking}") from None
        except EventRefused as refusal:
            self._sent.append(Sent(brief(step), f"the control refuses it: {refusal}", {}))
            raise self._differs(("it can happen",), ()) from None
        options = [(made.driver.expected(result.seen), result.target) for result in results]
        if step["call"] == "start":  # A quick tool may end before the start is answered.
            options += [ended for option in options for ended in self._after_start(*option)]
        self._sent.append(Sent(brief(step), _text(heard), wire))
        allowed = [(_as_seen(answer, heard), state) for answer, state in options]
        self._states = [state for answer, state in allowed if answer == heard]
        if not self._states:
            expected = tuple(dict.fromkeys(_text(answer) for answer, _ in allowed))
            raise self._differs(expected, tuple(dict.fromkeys(made.reasons(states[0], move))))
        return dict(heard)

    def _after_start(self, answer: Json, state: State) -> list[tuple[Json, State]]:
        later = self._onward([state])[1:] if answer.get("state") == "executing" else []
        return [(answer | {"state": "settled"}, each) for each in later]

    def _differs(self, expected: tuple[str, ...], why: tuple[str, ...]) -> Differs:
        return Differs(tuple(self._moves), Difference(tuple(self._sent), expected, why, ""))

    def _plain(self, name: str) -> Json:
        return self._take(self._made.plain[name])

    def wind_up(self) -> bool:
        """Ends every call, and lets go. A release comes first, and a status then shows if it came too soon."""
        calls = [f"e{number}" for number in self._made.module.CALLS]
        self._plain("release a")
        for call in calls:
            self._plain(f"status {call}")
            deadline = time.monotonic() + self._trials.patience
            heard = self._plain(f"stop {call}")
            while heard.get("state") in ("executing", "cancel_requested"):
                if time.monotonic() > deadline:
                    self._trials.patience = 0
                    return False
                time.sleep(_POLL_SECONDS)
                heard = self._plain(f"status {call}")
        self._plain("release a")
        self._plain("release b")
        return True

    def abandon(self) -> None:
        """The model no longer says what the target will answer, so nothing is compared."""
        for name in ("stop e1", "stop e2", "release a", "release b"):
            step = dict(self._made.driver.actions[self._made.plain[name]].spelled)
            if step["call"] == "release" or self._talk.knows_call(step):
                self._talk.call(step)

    def finds_workspace_free(self) -> bool:
        """Any other difference is left for a sequence to show."""
        heard, _ = self._talk.call(dict(self._made.driver.actions[self._made.plain["acquire a"]].spelled))
        self.abandon()
        return heard.get("code") not in ("workspace_busy", "runtime_placement_recovery_required")


def _as_seen(answer: Json, heard: Json) -> Json:
    return {key: value for key, value in answer.items() if key != "lease" or "lease" in heard}


def _text(answer: Json) -> str:
    if not answer["status"]:
        return "no answer"
    words = [answer_text(answer), *["terminal"] * ("terminal" in answer), *["released: false"] * ("released" in answer)]
    if "lease" in answer:
        words.append(f"lease held by Session {answer['lease']}" if answer["lease"] else "lease free")
    if "objection" in answer:
        words.append(f"but {answer['objection']}")
    return ", ".join(words)
