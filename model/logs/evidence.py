"""What a log must show for itself before a run can pass."""

from quiesce.traces.events import Call, Channel, Command, Message, Sample, TurnOutcome
from quiesce.traces.events import Delivery as Journey

from ..routes import OUTCOME_UNKNOWN, Answer
from ..values import UNCERTAIN
from . import wire
from .lines import Line, is_success

_PRELIMINARY = (wire.create, wire.warm, wire.events, wire.detach)
"""They succeed in a system that can do nothing else."""
_DOUBTING_CODES = {
    answer.code
    for answer in (*OUTCOME_UNKNOWN, Answer.RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE, Answer.WORKSPACE_WRITER_UNPROVEN)
}
_BROKER_ROWS = ("lease", "execution", "runtime-session", "binding", "capture", "audit", "probe")
_UNCERTAIN = {state.value for state in UNCERTAIN}


def shows_work(line: Line) -> bool:
    """Whether something came about that could have gone wrong."""
    match event := line.event:
        case Call(status=int(status)):
            arrived = event.delivery is not Journey.INJECTED and event.channel is not Channel.STORE
            return arrived and status < 300 and line.route not in _PRELIMINARY
        case TurnOutcome():
            return event.outcome in ("completed", "cancelled", "blocked")
        case Command():
            return bool(event.succeeded)
        case Sample():
            ended = event.kind == "turn" and event.facts.get("status") in ("COMPLETED", "CANCELLED")
            return ended or event.kind in ("execution", "capture") or "holder" in line.ids or "recovery" in line.ids
        case Message():
            return event.kind in ("turn-blocked", "clean-up-done")
    return False


def shows_failure(line: Line) -> bool:
    match event := line.event:
        case Call():
            return not is_success(event) and event.delivery not in (Journey.OPEN, Journey.UNSEEN)
        case TurnOutcome():
            return event.outcome in ("failed", "refused", "blocked")
        case Command():
            return event.succeeded is False
        case Message():
            return event.kind not in ("settled-on-load", "clean-up-done", "turn-waits")
    return False


def shows_why_blocked(line: Line) -> bool:
    """An incomplete capture, an uncertain execution, or an `inspect` or `prepare` that was accepted."""
    event, facts = line.event, line.event.facts
    if isinstance(event, Command):
        return bool(event.succeeded)
    if isinstance(event, Sample):
        incomplete = facts.get("captureStatus", "") not in ("", "complete")
        prepared = (event.kind == "audit" and "recovery" in line.ids) or facts.get("state") == "OPERATOR_RECOVERY"
        return incomplete or prepared or (event.kind == "execution" and facts.get("state") in _UNCERTAIN)
    code = event.code if isinstance(event, Call) else facts.get("code" if isinstance(event, Message) else "brokerCode")
    return code in _DOUBTING_CODES or facts.get("origin") == "capture"


def tells_of_the_broker(line: Line) -> bool:
    event, facts = line.event, line.event.facts
    if isinstance(event, Message | TurnOutcome):
        return facts.get("origin") in ("broker", "transport", "capture") or "brokerStatus" in facts
    return line.is_to(Channel.BROKER) or isinstance(event, Command) or line.kind in _BROKER_ROWS
