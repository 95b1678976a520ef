"""Where a log may start: what can have gone before its first line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from quiesce.checker.language.observing import FREE
from quiesce.traces.events import Call, Channel, Command, Message, Trace, TurnOutcome

from ..calls import Fault
from ..routes import Answer
from . import wire
from .drafts import Adjustment, Draft, Drafts
from .lines import Line
from .sessions import OF_A_REQUEST, Mentions, is_wake, is_whole_turn
from .state_observations import Begins, Over
from .step_observations import NEW_SESSION, WAKE, Struck
from .visibility import EXTRA, LogVisibility, Operator, Unseen, unhurried

HELD_OFF = (Answer.WORKSPACE_BUSY.code, Answer.RUNTIME_PLACEMENT_RECOVERY_REQUIRED.code)
_EARLIER = {"session": "a Session from before the log"}
OPENING = (wire.create, wire.prompt, wire.warm)
_REPLACED = Struck("the earlier Harness has died", (Fault.OWNER_DEATH.value, Fault.HARNESS_CRASH.value))
_LASTING = frozenset(
    fault.value
    for fault in (Fault.WORKER_CRASH, Fault.WORKER_CALL, Fault.WRITER_LOSS, Fault.REBOOT, Fault.OPERATOR_DEATH)
)
"""The faults that may be assumed before a log begins. What any other leaves, one of these or a death does too."""


@cache
def _unrecorded(operator: Operator = Operator.ABSENT, granted: frozenset[str] = frozenset()) -> Adjustment:
    def adjust(visibility: LogVisibility) -> LogVisibility:
        free = replace(
            visibility.blind(), deferring=False, crowded=False, excluded=frozenset(), only=_LASTING, granted=granted
        )
        return replace(free, operator=operator, cancels=Unseen.NEVER, clients=Unseen.NEVER)

    return adjust


def _if_it_died(visibility: LogVisibility) -> LogVisibility:
    return replace(_unrecorded()(visibility), deaths=Unseen.IF_NEEDED)


def _text_only(visibility: LogVisibility) -> LogVisibility:
    return replace(_unrecorded()(visibility), files=Unseen.NEVER, shell=Unseen.NEVER)


def _as_the_log_suggests(lines: Sequence[Line]) -> Adjustment:
    """An operator has been at work, or the host has rebooted, only if some line tells of it."""
    kinds, facts = {line.kind for line in lines}, [line.event.facts for line in lines]
    commands = [line.event for line in lines if isinstance(line.event, Command)]
    stops = " ".join(each.get("stop", "") for each in facts)
    rebooted = "reboot" in stops or any(each.get("earlierBoot") == "true" for each in facts)
    completed = "operator" in stops or any(each.get("attested") == "true" for each in facts)
    if completed or any(command.verb == "complete" and command.succeeded for command in commands):
        operator = Operator.UNWATCHED
    else:
        operator = Operator.PREPARING if commands or kinds & {"audit", "binding"} else Operator.ABSENT
    return _unrecorded(operator, frozenset({Fault.REBOOT.value} if rebooted and "reboot" not in kinds else ()))


def is_late(run: Trace) -> bool:
    return run.mid_history or run.stated.started == "late"


def is_held_off(line: Line) -> bool:
    """It is, or quotes, a refusal because of another Turn's lease or worker."""
    return line.code in HELD_OFF


def _has_a_past(run: Trace, first: Line) -> bool:
    if run.stated.started == "on-time" and not run.mid_history:
        return False
    if is_wake(first):
        return True
    if first.is_to(Channel.HARNESS):
        return first.route not in OPENING or getattr(first.event, "status", None) == 409
    if is_held_off(first) and not run.coverage:  # Its Turn had only just begun, by calls that would have no line.
        return False
    if first.route is wire.warm:  # Its prompt would have had a line, had the log begun by then.
        return run.stated.started == "late" and any(span.channel is Channel.HARNESS for span in run.coverage)
    return is_late(run) and not is_whole_turn(first) and first.kind != "cancel"


def _was_idle(lines: Sequence[Line]) -> bool:
    """If a prompt follows its load, or a wake Turn comes first, the Session had no other Turn open."""
    if is_wake(lines[0]):
        return True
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
        if any(is_wake(lines[index]) for index in mentions[session]):
            drafts.history.append(Draft(WAKE, {"session": session}, skip=FREE, adjust=_text_only))
    if earlier:
        firsts = (lines[mentions[session][0]] for session in earlier)
        loaded = all((first.route or OF_A_REQUEST.get(first.kind)) is wire.load for first in firsts)
        drafts.history.append(
            Draft(_REPLACED, {}, skip=None if loaded else FREE, adjust=_unrecorded() if loaded else _if_it_died)
        )
        if not loaded:
            drafts.history.append(Draft(Begins(), {}, adjust=_as_the_log_suggests(lines)))
    return earlier


def presupposes_holder(run: Trace, lines: Sequence[Line], mentions: Mentions) -> bool:
    """Whether the log speaks of a lease or a worker before any Turn of its own could have had one."""
    first_own = min((at[0] for at in mentions.values()), default=len(lines))
    for index, line in enumerate(lines):
        event = line.event
        if isinstance(event, TurnOutcome) and event.whole:
            return event.outcome == "failed" and not (run.stated.workspaces == "several" and "guessed" in event.facts)
        if isinstance(event, Call | Message) and (is_held_off(line) or line.route is wire.acquire):
            return is_held_off(line)
        held = line.kind == "lease" and line.ids.keys() & {"turn", "holder"}
        if held or line.kind in ("binding", "execution", "audit") or isinstance(event, Command):
            return index <= first_own
    return False


def add_earlier_holder(drafts: Drafts, judged_elsewhere: bool) -> None:
    """One Turn from before the log, which may hold the lease."""
    drafts.history += [Draft(NEW_SESSION, _EARLIER), Draft(Begins(), {}, adjust=_as_the_log_suggests(drafts.lines))]
    if judged_elsewhere:
        drafts.after[len(drafts.lines) - 1].append(Draft(Over(), _EARLIER, adjust=_unrecorded()))


def recording_begins(drafts: Drafts, index: int) -> None:
    """One log of a run starts later than the others. Until this line, its channel could do anything."""
    requests = (
        line.route for line in drafts.lines[index:] if line.is_to(Channel.HARNESS) and line.route is not wire.create
    )
    if next(requests, None) is wire.load:
        drafts.after[index - 1].append(Draft(_REPLACED, {}, skip=EXTRA, adjust=unhurried))
    else:
        drafts.after[index - 1].append(Draft(Begins(), {}, adjust=unhurried))
