"""Where a log may start: what can have gone before its first line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from quiesce.checker.language.observing import FREE
from quiesce.traces.events import Call, Command, Mark, Message, Sample, Trace, TurnOutcome

from ..calls import Fault
from ..routes import Answer
from . import wire
from .drafts import Adjustment, Draft, Drafts
from .lines import Line
from .sessions import Mentions, is_to_harness, is_whole_turn
from .sight import EXTRA, Operator, Sight, Unseen, unhurried
from .state_clues import Begins, Over
from .step_clues import NEW_SESSION, Struck

HELD_OFF = (Answer.WORKSPACE_BUSY.code, Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED.code)
_STRANGER = {"session": "a Session from before the log"}
_OPENING = (wire.create, wire.prompt, wire.warm)
_REPLACED = Struck("the earlier Harness has died", (Fault.OWNER_DEATH.value, Fault.HARNESS_CRASH.value))
_LASTING = frozenset(
    fault.value
    for fault in (Fault.WORKER_CRASH, Fault.WORKER_CALL, Fault.WRITER_LOSS, Fault.REBOOT, Fault.OPERATOR_DEATH)
)
"""The faults that may be assumed before a log begins. What any other leaves, one of these or a death does too."""


@cache
def _unrecorded(operator: Operator = Operator.ABSENT, granted: frozenset[str] = frozenset()) -> Adjustment:
    def adjust(sight: Sight) -> Sight:
        free = replace(sight.blind(), lazy=False, excluded=frozenset(), only=_LASTING, granted=granted)
        return replace(free, operator=operator, cancels=Unseen.NEVER, clients=Unseen.NEVER)

    return adjust


def _text_only(sight: Sight) -> Sight:
    return replace(_unrecorded()(sight), files=Unseen.NEVER, shell=Unseen.NEVER)


def _as_the_log_suggests(lines: Sequence[Line]) -> Adjustment:
    """An operator has been at work, or the host has rebooted, only if some line tells of it."""
    events = [line.event for line in lines]
    kinds = {event.kind for event in events if isinstance(event, Sample | Mark)}
    commands = [event for event in events if isinstance(event, Command)]
    stops = " ".join(event.facts.get("stop", "") for event in events)
    rebooted = "reboot" in stops or any(event.facts.get("earlierBoot") == "true" for event in events)
    completed = "operator" in stops or any(event.facts.get("attested") == "true" for event in events)
    if completed or any(command.verb == "complete" and command.succeeded for command in commands):
        operator = Operator.UNWATCHED
    else:
        operator = Operator.PREPARING if commands or kinds & {"audit", "binding"} else Operator.ABSENT
    return _unrecorded(operator, frozenset({Fault.REBOOT.value} if rebooted and "reboot" not in kinds else ()))


def _has_a_past(run: Trace, first: Line) -> bool:
    event = first.event
    if isinstance(event, Call) and is_to_harness(first):
        return first.route not in _OPENING or event.status == 409
    outcome_only = isinstance(event, TurnOutcome) and not is_whole_turn(first)
    return run.mid_history and (outcome_only or (isinstance(event, Call) and first.route not in _OPENING))


def _was_idle(lines: Sequence[Line]) -> bool:
    """If a prompt follows its load, the Session had no Turn open."""
    first = next((line for line in lines if line.route not in (None, wire.load)), None)
    return bool(first and first.route is wire.prompt and isinstance(first.event, Call) and first.event.status != 409)


def earlier_sessions(run: Trace, drafts: Drafts, mentions: Mentions) -> list[str]:
    """Open the Sessions that are older than the log. One that it loads was an earlier Harness's."""
    lines = drafts.lines
    earlier = [session for session, at in mentions.items() if _has_a_past(run, lines[at[0]])]
    idle = {session for session in earlier if _was_idle([lines[index] for index in mentions[session]])}
    for session in sorted(earlier, key=lambda session: session not in idle):
        drafts.history.append(Draft(NEW_SESSION, {"session": session}))
        if session in idle:
            drafts.history.append(Draft(Over(), {"session": session}, adjust=_text_only))
    if earlier:
        loaded = all(lines[mentions[session][0]].route is wire.load for session in earlier)
        drafts.history.append(Draft(_REPLACED, {}, skip=None if loaded else FREE, adjust=_unrecorded()))
        if not loaded:
            drafts.history.append(Draft(Begins(), {}, adjust=_as_the_log_suggests(lines)))
    return earlier


def presupposes_holder(lines: Sequence[Line], mentions: Mentions) -> bool:
    """Whether the log speaks of a lease or a worker before any Turn of its own could have had one."""
    first_own = min((at[0] for at in mentions.values()), default=len(lines))
    for index, line in enumerate(lines):
        event = line.event
        if isinstance(event, TurnOutcome) and event.whole:
            return event.outcome == "failed"
        if isinstance(event, Call) and (event.code in HELD_OFF or line.route is wire.acquire):
            return event.code in HELD_OFF
        if isinstance(event, Message) and event.facts.get("code") in HELD_OFF:
            return True
        kind = event.kind if isinstance(event, Sample) else ""
        held = kind == "lease" and line.ids.keys() & {"turn", "holder"}
        if held or kind in ("binding", "execution", "audit") or isinstance(event, Command):
            return index <= first_own
    return False


def add_stranger(drafts: Drafts, *, judged_elsewhere: bool) -> None:
    """One Turn from before the log, which may hold the lease."""
    drafts.history += [Draft(NEW_SESSION, _STRANGER), Draft(Begins(), {}, adjust=_as_the_log_suggests(drafts.lines))]
    if judged_elsewhere:
        drafts.after[len(drafts.lines) - 1].append(Draft(Over(), _STRANGER, adjust=_unrecorded()))


def recording_begins(drafts: Drafts, index: int) -> None:
    """One log of a run starts later than the others. Until this line, its channel could do anything."""
    requests = (line.route for line in drafts.lines[index:] if is_to_harness(line) and line.route is not wire.create)
    if next(requests, None) is wire.load:
        drafts.after[index - 1].append(Draft(_REPLACED, {}, skip=EXTRA, adjust=unhurried))
    else:
        drafts.after[index - 1].append(Draft(Begins(), {}, adjust=unhurried))
