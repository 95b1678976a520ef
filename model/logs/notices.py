"""Turns marks, commands and the outcomes of Turns into observations."""

from dataclasses import replace

from quiesce.traces.events import Channel, Command, Driver, Mark, Trace, TurnOutcome
from quiesce.traces.events import Delivery as Journey

from ..calls import Fault
from ..values import RuntimeState, TerminalRecord
from . import wire
from .arrivals import Arrivals
from .call_observations import ran, request
from .coverage import is_by_the_harness
from .drafts import Draft, Drafts
from .lines import Line
from .messages import Messages
from .state_observations import EFFECTS, TURN, WORKER, Nobody, row
from .step_observations import Cancels, Struck, WorkerKilled
from .visibility import EXTRA, LogVisibility, unhurried

_DEATHS: dict[str, tuple[Fault, ...]] = {
    "owner": (Fault.OWNER_DEATH,),
    "service": (Fault.RESTART, Fault.SERVICE_CRASH, Fault.BROKER_CRASH),
    "coordinator": (Fault.RESTART, Fault.SERVICE_CRASH),
    "harness": (Fault.HARNESS_CRASH,),
    "broker": (Fault.BROKER_CRASH,),
    "host": (Fault.REBOOT,),
}


def _down(visibility: LogVisibility) -> LogVisibility:
    return replace(visibility, down=True)


class Notices:
    def __init__(self, run: Trace, drafts: Drafts, arrivals: Arrivals, messages: Messages) -> None:
        self.drafts, self.arrivals, self.messages, self.deaths = drafts, arrivals, messages, _DEATHS
        if run.driver is Driver.DIRECT:  # Its service is the whole owner.
            self.deaths = {subject: faults[:1] for subject, faults in _DEATHS.items()}
        elif any(map(is_by_the_harness, run.coverage)):  # A new Harness log does not say whether the JVM went too.
            self.deaths = _DEATHS | {"harness": (Fault.HARNESS_CRASH, Fault.OWNER_DEATH)}
        self.down: set[str] = set()

    def mark(self, index: int, line: Line, mark: Mark) -> None:
        own, kind, subject = self.drafts.own[index], mark.kind, mark.subject
        if kind == "stop":
            self.down.discard(subject)
        elif kind == "restart" and (self.down & {subject, "owner"} or (subject == "owner" and self.down)):
            self.down.clear()
            self.messages.replaced_at = index
        elif kind in ("crash", "restart", "reboot") and subject in _DEATHS:
            text = f"the {subject} {'crashes' if kind == 'crash' else kind + 's'}"
            death = Struck(text, tuple(fault.value for fault in self.deaths[subject]))
            own.append(Draft(death, {}, line, adjust=unhurried, otherwise=Nobody()))
            self.messages.replaced_at = index
            self.down |= {subject} if kind == "crash" else set()
        elif kind == "cancel" and mark.facts.get("accepted") != "false":
            adjust = _down if "beforeReplacement" in mark.facts else None
            too_late = row(TURN, {"can be cancelled": "false", "latest": "true" if "row" not in line.ids else None})
            own.append(Draft(Cancels(), line.ids, line, adjust=adjust, otherwise=too_late))
        elif kind == "cut-stream" and mark.facts.get("count") != "0":
            cut, silent = Struck("the event stream is cut", (Fault.CUT_STREAM.value,)), {"awaits events": "false"}
            own.append(Draft(cut, line.ids, line, otherwise=row(TURN, silent)))
        elif kind == "kill" and subject == "worker":
            killed = WorkerKilled(named=bool(line.ids.keys() & {"session", "binding"}))
            own.append(Draft(killed, line.ids, line, adjust=unhurried, otherwise=row(WORKER, {"alive": "false"})))
        elif kind == "kill" and subject == "writer":
            own.append(Draft(row(EFFECTS, {"still being written": "false"}), {}, line))
        elif kind == "kill":  # One that had not begun its work leaves nothing.
            own.append(Draft(Struck("the command is killed", (Fault.OPERATOR_DEATH.value,)), {}, line, skip=EXTRA))

    def command(self, index: int, line: Line, command: Command) -> None:
        if command.succeeded is not None and (observation := ran(command.verb, command.succeeded, command.facts)):
            since = self.drafts.overlapped(index, command.start)
            self.drafts.own[index].append(Draft(observation, line.ids, line, since if since < index else None))

    def outcome(self, index: int, line: Line, turn: TurnOutcome) -> None:
        own, facts, known = self.drafts.own[index], turn.facts, self.drafts.known
        if turn.outcome == "refused":
            status = int(facts["admit"]) if facts.get("admit", "").isdecimal() and len(facts["admit"]) == 3 else 409
            if known.answers_like(status, facts.get("code")):
                refusal = request(known, wire.prompt, Journey.ANSWERED, status, facts.get("code"), False, "")
                own.append(Draft(refusal, line.ids, line))
            return
        if "brokerStatus" in facts or "origin" in facts:
            found = known.route_of(Channel.BROKER, "POST", facts.get("brokerPath", ""))
            quoted = {"origin": "broker", "status": facts.get("brokerStatus", ""), "code": facts.get("brokerCode", "")}
            cause, since = quoted if "brokerStatus" in facts else facts, self.drafts.overlapped(index, turn.start)
            self.messages.cause(index, line, f"turn-{turn.outcome}", cause, since, (found[0],) if found else ())
        unended = turn.outcome in ("blocked", "none")
        values = {
            "terminal events" if unended else "status": "0" if unended else turn.outcome.upper(),
            "blocked": "true" if turn.outcome == "blocked" or facts.get("recoveryBlocked") == "true" else None,
            "latest": "true" if turn.whole or "turn" not in line.ids else None,
        }
        if turn.whole and turn.outcome == "completed" and "tools" in facts:
            values["Runtime Session"] = RuntimeState.RELEASED.value
        if turn.whole and turn.outcome == "failed":
            values["record"] = TerminalRecord.FAILED.value
        own.append(Draft(row(TURN, values), line.ids, line))
