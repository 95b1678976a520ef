"""Turns the diagnostics of the Harness and the coordinator into observations."""

from dataclasses import replace

from quiesce.checker.language.observing import FREE
from quiesce.traces.events import Channel, Facts, Message

from ..calls import Fault
from ..routes import Answer, Route
from ..routes import Channel as Side
from ..values import CancelPhase, CleanUp, LoadPhase, Phase, WorkPhase
from . import wire
from .drafts import Draft, Drafts
from .lines import Line
from .sessions import OF_A_REQUEST
from .state_observations import EXECUTION, TURN, row
from .step_observations import Counted, FailsByItself, GivesUp, Quoted
from .visibility import STORE_FAULTS

LOG_DELAY_MS = 50
"""A message may be written this long after what it reports."""
ROWS = {
    "turn-blocked": {"blocked": "true"},
    "settle-failed": {"blocked": "true"},
    "clean-up-failed": {"record": "none"},
    "clean-up-done": {"record": "failed"},
    "settled-on-load": {"record": "cancelled"},
    "retry": {"terminal events": "0"},
}
"""What each kind says of its Turn, whatever the cause."""
EXHAUSTED = "hosted_harness_unavailable"
_HANDLERS: dict[str, type[Phase]] = {
    **dict.fromkeys(("recovery-failed", "recovery-release-failed"), LoadPhase),
    **dict.fromkeys(("turn-blocked", "turn-failed", "turn-waits", "settle-failed"), WorkPhase),
    **{"cancel-failed": CancelPhase, "clean-up-failed": CleanUp},
}
_RELEASES = ("recovery-release-failed", "hand-back-failed", "background-release-failed")
_UNREACHED = Counted(
    "a call gets no answer", tuple(fault.value for fault in (Fault.LOST_REQUEST, Fault.LOST_REPLY, Fault.TIME_OUT))
)
_LATCHED = Counted("an append has failed for good", (Fault.WRITER_LOSS.value, Fault.STORE_WRITE.value))
_STOPPED = Quoted("the journal refuses all writes", Side.STORE, frozenset({Answer.WRITES_STOPPED, Answer.STORE_FAILED}))


class Messages:
    def __init__(self, drafts: Drafts) -> None:
        self.drafts = drafts
        self.replaced_at = 0
        """The line from which the present owner has run."""
        self.store_failed = any(
            x.is_to(Channel.STORE) and (getattr(x.event, "status", 0) or 0) >= 500 for x in drafts.lines
        )
        """Another line shows the store's fault, so a message is no evidence of a second."""
        self._said: set[object] = set()

    def add(self, index: int, line: Line, message: Message) -> None:
        kind, own, since = message.kind, self.drafts.own[index], self._since(index, message)
        if kind == "failed-terminally":
            return own.append(Draft(GivesUp(message.facts.get("code") == EXHAUSTED), line.ids, line, since))
        if not message.floating or self._once(kind, *message.facts.items()):
            self.cause(index, line, kind, message.facts, since, (wire.release,) * (kind in _RELEASES))
        if kind in ROWS and not (message.floating and kind != "turn-blocked"):
            own.append(Draft(row(TURN, ROWS[kind] | {"wake": message.facts.get("wake")}), line.ids, line))

    def cause(self, index: int, line: Line, kind: str, facts: Facts, since: int, routes: tuple[Route, ...]) -> None:
        """What a diagnostic quotes as the reason for a failure, which came no earlier than the line `since`."""
        origin, own, quoted = facts.get("origin"), self.drafts.own[index], list[Quoted]()
        ids = {space: id_ for space, id_ in line.ids.items() if space != "row"}
        if origin == "broker":
            quoted += self._broker_error(facts.get("status", ""), facts.get("code"), "code" in line.event.cut, routes)
        elif origin == "transport":
            own.append(Draft(_UNREACHED, ids, line, since, FREE))
        elif origin == "capture":
            own.append(Draft(row(EXECUTION, {"incomplete capture": "true"}), ids, line))
        elif origin == "latch":
            if not self.store_failed and self._once(self.replaced_at, ids.get("turn")):
                own.append(Draft(_LATCHED, {}, line, self.replaced_at, FREE))
            # One failed append gives two messages: the Turn fails, and then cannot write that it has.
            quoted += [_STOPPED] * (kind != "turn-failed")
        elif origin == "other" and kind == "turn-failed":
            own.append(Draft(FailsByItself(), ids, line, since, otherwise=row(TURN, {"failing": "true"})))
        elif origin == "store" and kind not in ("open-failed", "turn-failed"):
            shown = frozenset() if self.store_failed else STORE_FAULTS
            quoted.append(Quoted("the Session Store fails", Side.STORE, frozenset({Answer.STORE_FAILED}), shown))
        own += (Draft(replace(each, handler=_HANDLERS.get(kind, Phase)), ids, line, since) for each in quoted)

    def _since(self, index: int, message: Message) -> int:
        lines, start = self.drafts.lines, None if message.after is None else message.after - LOG_DELAY_MS
        if message.floating:
            return self.replaced_at
        if (
            index
            and isinstance(before := lines[index - 1].event, Message)
            and before.source.file == message.source.file
        ):
            if before.kind == message.kind and not before.floating:
                return index
        if message.kind == "failed-terminally":  # The request that it gave up over has a line just before.
            return max(0, index - 1)
        following = lines[min(index + 1, len(lines) - 1)]
        if following.route is OF_A_REQUEST.get(message.kind) and following.route and following.event.start is not None:
            start = following.event.start
        return self.replaced_at if start is None else self.drafts.overlapped(index, start)

    def _once(self, *what: object) -> bool:
        fresh = what not in self._said
        self._said.add(what)
        return fresh

    def _broker_error(self, status: str, code: str | None, cut: bool, routes: tuple[Route, ...]) -> list[Quoted]:
        if not (status.isdecimal() and len(status) == 3):
            return []
        text, known = f"the Broker answers {status} {code or ''}".strip(), self.drafts.known
        if known.is_failed_call(int(status), code, cut):
            return [Quoted(text, Side.BROKER, frozenset(), frozenset({Fault.LOST_REQUEST.value}), routes)]
        answers = known.answers_like(int(status), code, cut) or frozenset({Answer.PENDING})
        return [Quoted(text, Side.BROKER, answers, frozenset({Fault.WORKER_CALL.value} if code else ()), routes)]
