"""Turns marks, messages, commands and the outcomes of Turns into clues."""

from collections.abc import Collection
from dataclasses import replace

from quiesce.checker.language.observing import FREE
from quiesce.traces.events import Call, Channel, Command, Facts, Format, Mark, Message, TurnOutcome
from quiesce.traces.events import Delivery as Journey

from ..calls import Fault
from ..routes import Answer, Route
from ..routes import Channel as Side
from ..values import RuntimeState, TerminalRecord
from . import wire
from .arrivals import FEW_SESSIONS, Arrivals
from .call_clues import ran, request
from .drafts import Draft, Drafts
from .history import HELD_OFF
from .lines import Line
from .requests import OF_A_REQUEST
from .samples import row
from .sight import EXTRA, STORE_FAULTS, Sight, unhurried
from .state_clues import Effects, TurnRow
from .step_clues import Cancels, Counted, Quoted, Struck, WorkerKilled
from .suspects import LEASE_FORMATS, is_transport_error
from .vocabulary import Vocabulary

LOG_DELAY_MS = 50
"""A message may be written this long after what it reports."""
_DEATHS: dict[str, tuple[Fault, ...]] = {
    "owner": (Fault.OWNER_DEATH,),
    "service": (Fault.RESTART, Fault.BROKER_CRASH),
    "coordinator": (Fault.RESTART, Fault.BROKER_CRASH),
    "harness": (Fault.HARNESS_CRASH,),
    "broker": (Fault.BROKER_CRASH,),
    "host": (Fault.REBOOT,),
}
_RELEASES = ("recovery-release-failed", "hand-back-failed", "background-release-failed")
_SELF_EVIDENT = ("turn-blocked", "open-failed", "retry", "failed-terminally")
"""They need no cause: a row, or the request that they belong to, is compared."""
_UNREACHED = Counted(
    "a call gets no answer", tuple(fault.value for fault in (Fault.LOST_REQUEST, Fault.LOST_REPLY, Fault.TIME_OUT))
)
_LATCHED = Counted("an append has failed for good", (Fault.WRITER_LOSS.value, Fault.STORE_WRITE.value))


def _broker_error(
    known: Vocabulary, status: str, code: str | None, cut: bool, routes: tuple[Route, ...]
) -> Quoted | None:
    if not (status.isdecimal() and len(status) == 3):
        return None
    text = f"the Broker answers {status} {code or ''}".strip()
    if known.is_unmodelled_failure(int(status), code, cut):
        return Quoted(text, Side.BROKER, frozenset(), frozenset({Fault.LOST_REQUEST.value}), routes)
    answers = known.answers_like(int(status), code, cut) or frozenset({Answer.PENDING})
    return Quoted(text, Side.BROKER, answers, frozenset({Fault.WORKER_CALL.value} if code else ()), routes)


def _is_store_failure(line: Line) -> bool:
    return isinstance(line.event, Call) and line.event.channel is Channel.STORE and (line.event.status or 0) >= 500


def _down(sight: Sight) -> Sight:
    return replace(sight, down=True)


class Notices:
    def __init__(self, drafts: Drafts, arrivals: Arrivals, formats: Collection[Format]) -> None:
        self.drafts, self.arrivals = drafts, arrivals
        self.takeover_rig = Format.RIG_RESULT in formats
        self.deaths = _DEATHS
        if LEASE_FORMATS.intersection(formats):  # Their service is the whole owner.
            self.deaths = {subject: faults[:1] for subject, faults in _DEATHS.items()}
        elif Format.HARNESS_LOG in formats:  # A new Harness log does not say whether the JVM went too.
            self.deaths = _DEATHS | {"harness": (Fault.HARNESS_CRASH, Fault.OWNER_DEATH)}
        self.down: set[str] = set()
        self.replaced_at = 0
        """The line from which the present owner has run."""
        self.died_at: int | None = None
        self.store_failed = any(line.route and _is_store_failure(line) for line in drafts.lines)
        """Another line shows the store's fault, so a message is no evidence of a second."""
        self.said: set[object] = set()

    def _once(self, *what: object) -> bool:
        fresh = what not in self.said
        self.said.add(what)
        return fresh

    def mark(self, index: int, line: Line, mark: Mark) -> None:
        own, kind, subject = self.drafts.own[index], mark.kind, mark.subject
        if kind == "stop":
            self.down.discard(subject)
        elif kind == "restart" and (self.down & {subject, "owner"} or (subject == "owner" and self.down)):
            self.down.clear()
            self.replaced_at = index
        elif kind in ("crash", "restart", "reboot") and subject in _DEATHS:
            self._death(index, line, mark)
        elif kind == "cancel" and mark.facts.get("accepted") != "false":
            # The takeover rig cancels before Harness B is up, so no attempt that began earlier gets anywhere.
            fresh = self.died_at is not None and all(
                isinstance(x.event, Mark) for x in self.drafts.lines[self.died_at : index]
            )
            first = self._once("cancel", line.ids.get("session"), line.ids.get("row"), line.ids.get("turn"))
            skip = None if first and self.arrivals.turns == self.arrivals.sessions else EXTRA
            own.append(Draft(Cancels(), line.ids, line, skip=skip, adjust=_down if fresh else None))
        elif kind == "cut-stream" and mark.facts.get("count") != "0":
            own.append(Draft(Struck("the event stream is cut", (Fault.CUT_STREAM.value,)), line.ids, line, skip=EXTRA))
        elif kind == "kill" and subject == "worker":
            named = bool(line.ids.keys() & {"session", "binding"})
            own.append(Draft(WorkerKilled(named=named), line.ids, line, skip=EXTRA, adjust=unhurried))
        elif kind == "kill" and subject == "writer":
            own.append(Draft(row(Effects, {"still being written": "false"}), {}, line))
        elif kind == "kill":
            own.append(Draft(Struck("the command is killed", (Fault.OPERATOR_DEATH.value,)), {}, line, skip=EXTRA))

    def _death(self, index: int, line: Line, mark: Mark) -> None:
        faults = self.deaths[mark.subject]
        death = Struck(
            f"the {mark.subject} {'crashes' if mark.kind == 'crash' else mark.kind + 's'}",
            tuple(f.value for f in faults),
        )
        # With no Session in the state there is nothing to lose, and no step to take.
        spanned = any(at[0] < index <= at[-1] for at in self.arrivals.mentions.values())
        self.drafts.own[index].append(Draft(death, {}, line, skip=None if spanned else EXTRA, adjust=unhurried))
        self.replaced_at = index
        if mark.kind == "crash":
            self.died_at = index if mark.subject == "owner" and self.takeover_rig else None
            self.down.add(mark.subject)

    def message(self, index: int, line: Line, message: Message) -> None:
        facts, own = message.facts, self.drafts.own[index]
        if not self.arrivals.sessions or ("session" in line.ids and line.ids["session"] not in self.arrivals.mentions):
            return self.drafts.left_out.append(line)
        start = None if message.after is None else message.after - LOG_DELAY_MS
        for following in self.drafts.lines[index + 1 : index + 3] if message.kind in OF_A_REQUEST else ():
            if following.route is OF_A_REQUEST[message.kind] and following.event.start is not None:
                start = following.event.start
                break
        since = self.replaced_at if message.floating or start is None else self.drafts.overlapped(index, start)
        ids = {space: id_ for space, id_ in line.ids.items() if space != "row"}
        cause = self._cause(message.kind, facts, "code" in message.cut)
        if (
            facts.get("origin") == "latch"
            and not self.store_failed
            and self._once("latch", self.replaced_at, ids.get("turn"))
        ):
            own.append(Draft(_LATCHED, {}, line, self.replaced_at, FREE))
        if is_transport_error(facts) and (not message.floating or self._once(_UNREACHED)):
            own.append(Draft(_UNREACHED, ids, line, since, FREE))
        if not (cause or is_transport_error(facts) or facts.get("origin") == "latch" or message.kind in _SELF_EVIDENT):
            self.drafts.left_out.append(line)
        if cause and (not message.floating or self._once(cause)):
            own.append(Draft(cause, ids, line, since))
        if message.kind == "turn-blocked":
            own.append(Draft(row(TurnRow, {"blocked": "true"}), ids, line))
        elif message.kind == "failed-terminally":
            own.append(Draft(row(TurnRow, {"status": "FAILED"}), line.ids, line, skip=EXTRA))

    def _cause(self, kind: str, facts: Facts, cut: bool) -> Quoted | None:
        origin = facts.get("origin")
        if origin == "broker":
            crowded = self.arrivals.sessions > FEW_SESSIONS and Channel.BROKER not in self.arrivals.channels
            if crowded and facts.get("code") in HELD_OFF:
                return None  # The holder may be a Turn that was let run to its end.
            return _broker_error(
                self.drafts.known,
                facts.get("status", ""),
                facts.get("code"),
                cut,
                (wire.release,) * (kind in _RELEASES),
            )
        if origin == "latch":
            # One failed append gives two messages: the Turn fails, and then cannot write that it has.
            return (
                Quoted(
                    "the journal refuses all writes",
                    Side.STORE,
                    frozenset({Answer.WRITES_STOPPED, Answer.STORE_FAILED}),
                )
                if kind != "turn-failed"
                else None
            )
        if origin == "store" and kind not in ("open-failed", "turn-failed"):
            shown = frozenset() if self.store_failed else STORE_FAULTS
            return Quoted("the Session Store fails", Side.STORE, frozenset({Answer.STORE_FAILED}), shown)
        return None

    def command(self, index: int, line: Line, command: Command) -> None:
        if command.succeeded is not None and (clue := ran(command.verb, command.succeeded, command.facts)):
            since = self.drafts.overlapped(index, command.start)
            self.drafts.own[index].append(Draft(clue, line.ids, line, since if since < index else None))

    def outcome(self, index: int, line: Line, turn: TurnOutcome) -> None:
        own, facts = self.drafts.own[index], turn.facts
        if turn.outcome == "refused":
            status = int(facts["admit"]) if facts.get("admit", "").isdecimal() and len(facts["admit"]) == 3 else 409
            if self.drafts.known.answers_like(status, facts.get("code")):
                own.append(
                    Draft(
                        request(self.drafts.known, wire.prompt, Journey.ANSWERED, status, facts.get("code"), False, ""),
                        line.ids,
                        line,
                    )
                )
            return
        known = self.drafts.known.route_of(Channel.BROKER, "POST", facts.get("brokerPath", ""))
        if cause := _broker_error(
            self.drafts.known,
            facts.get("brokerStatus", ""),
            facts.get("brokerCode"),
            False,
            (known[0],) if known else (),
        ):
            own.append(Draft(cause, line.ids, line, self.drafts.overlapped(index, turn.start)))
        values: dict[str, str | None]
        if turn.outcome in ("blocked", "none"):
            values = {"terminal events": "0", "blocked": "true" if turn.outcome == "blocked" else None}
        else:
            values = {
                "status": turn.outcome.upper(),
                "blocked": "true" if facts.get("recoveryBlocked") == "true" else None,
            }
        if turn.whole:
            values["latest"] = "true"
            if turn.outcome == "completed" and "tools" in facts:
                values["Runtime Session"] = RuntimeState.RELEASED.value
            if turn.outcome == "failed":
                values["record"] = TerminalRecord.FAILED.value
        elif "turn" not in line.ids:
            values["latest"] = "true"
        own.append(Draft(row(TurnRow, values), line.ids, line))
