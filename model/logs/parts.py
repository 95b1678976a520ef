"""Turns lines into a part: its script, what may go unlogged beside it, and the room that its search needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from quiesce.checker.language.observing import MAX_ASSUMED, Model, Part, Price
from quiesce.traces.events import Call, Channel, Command, Driver, Mark, Message, Sample, Trace, TurnOutcome

from ..bounds import Rounds
from ..routes import Answer
from . import wire
from .arrivals import Arrivals
from .assumptions import base_visibility
from .coverage import beginnings, is_by_the_harness, visibilities
from .drafts import Drafts
from .evidence import shows_why_blocked, tells_of_the_broker
from .history import HELD_OFF, is_late, recording_begins
from .lines import Line
from .messages import Messages
from .notices import Notices
from .policy import TurnPolicy
from .requests import Requests
from .samples import Samples
from .sessions import is_whole_turn
from .visibility import Unseen
from .vocabulary import vocabulary_of

MAX_KEPT = 12
"""With more Turns than this, finished rows are recycled even though a later sample may list them."""
MAX_EXTRAS, MAX_DESCENDANTS = 8, 2
_UNEXPLAINED = (
    "A Turn blocks, and the log does not show why. Log the capture, the execution's row, or an accepted `inspect`"
)
_UNCOUNTED = f"its counts of executions and effects are not compared beyond {MAX_KEPT} Turns. Judge a shorter run"


@dataclass(frozen=True)
class Setting:
    """What a part must know of the rest of its run."""

    run: Trace
    model: Model
    shows_a_cause: bool
    """Some Workspace shows why a Turn blocks."""
    wedges: bool
    """The last state that the model can follow is the run's last."""
    doubt: str = ""
    idle: str = ""
    adrift: bool = False
    several: bool = False
    """Its Sessions may work in different Workspaces."""
    crowded: bool = False


def part_of(setting: Setting, name: str, lines: Sequence[Line]) -> Part:
    run, drafts = setting.run, Drafts(lines, vocabulary_of(setting.model))
    others = [line for line in lines if not line.route]
    arrivals = Arrivals(run, drafts, setting.adrift, setting.crowded)
    policy = _policy(lines, others, arrivals, setting.wedges)
    crowded = setting.crowded and any(map(_may_meet_others, lines))
    base = replace(base_visibility(run, lines), crowded=crowded)
    _translate(run, drafts, arrivals, policy)
    seen = visibilities(run, drafts, base)
    for index in beginnings(lines, seen):
        if any(at[0] < index for at in arrivals.mentions.values()):
            recording_begins(drafts, index)
    rounds, shell = _rounds(setting, lines), base.shell is not Unseen.NEVER
    sizes, ceiling = _sizes(setting, lines, arrivals, policy, rounds)
    writes = any(line.kind == "writer" and line.event.facts.get("alive") == "true" for line in others)
    explained = any(map(shows_why_blocked, lines)) or (writes and setting.shows_a_cause)
    uncounted = not policy.keeps_executions and any(map(_counts_executions, others))
    return Part(
        name=name,
        script=drafts.script(seen),
        sizes=setting.model.sizes(sizes) if arrivals.sessions else sizes,
        policy=policy,
        options={
            "tool_rounds": rounds,
            "shell_calls": shell,
            "slow_provisioning": any(map(_shows_provisioning, lines)),
            "closing": False,  # To the Harness, a close is a detach.
        },
        limit=Price(MAX_ASSUMED, shell * _descendants(others, arrivals.turns), MAX_EXTRAS),
        doubt=setting.doubt or _UNCOUNTED * uncounted,
        idle=setting.idle,
        ceiling=ceiling,
        unexplained="" if explained else _UNEXPLAINED,
    )


def _may_meet_others(line: Line) -> bool:
    """To the Harness's requests, a Turn that others hold off looks like a slow one, or one that needs no tool."""
    return line.event.facts.get("code") in HELD_OFF or not (
        line.is_to(Channel.HARNESS) or isinstance(line.event, Mark | Message)
    )


def _translate(run: Trace, drafts: Drafts, arrivals: Arrivals, policy: TurnPolicy) -> None:
    requests, messages = Requests(drafts), Messages(drafts)
    samples = Samples(drafts, requests.highest, policy.keeps_executions)
    notices = Notices(run, drafts, arrivals, messages)
    for index, line in enumerate(drafts.lines):
        match event := line.event:
            case Call() if line.route:
                requests.add(index, line, event, line.route)
            case Sample():
                samples.add(index, line, event, messages.replaced_at)
            case Mark():
                notices.mark(index, line, event)
            case Message():
                messages.add(index, line, event)
            case Command():
                notices.command(index, line, event)
            case TurnOutcome():
                samples.tool_turns += event.outcome not in ("failed", "refused") and not drafts.history
                notices.outcome(index, line, event)


def _counts_executions(line: Line) -> bool:
    return line.kind == "executions" or (line.kind == "effects" and "calls" not in line.event.facts)


def _policy(lines: Sequence[Line], others: Sequence[Line], arrivals: Arrivals, wedges: bool) -> TurnPolicy:
    kinds = {line.kind for line in others}
    rows = "turn" in kinds or any(isinstance(line.event, TurnOutcome) for line in others)
    said = any(isinstance(line.event, Message) for line in others)
    turned_away = sum(is_whole_turn(line) and getattr(line.event, "outcome", "") == "failed" for line in others)
    small = arrivals.turns - turned_away <= MAX_KEPT and arrivals.sessions <= 2 * MAX_KEPT
    operated = any(isinstance(line.event, Command) for line in others)
    return TurnPolicy(
        turns=rows or said or any(line.is_to(Channel.HARNESS) for line in lines),
        rows=rows,
        wedges=wedges,
        keeps_sessions=small and (operated or bool(kinds & {"binding", "worker", "turn", "runtime-session"})),
        keeps_executions=small and (bool(kinds & {"execution", "capture"}) or any(map(_counts_executions, others))),
        shows_row=rows or bool(kinds & {"failed-terminally", "events"}),
        shows_broker=any(map(tells_of_the_broker, lines)),
        shows_cancel=bool(kinds & {"cancel", "cancel-failed"})
        or any(map({wire.live_cancel, wire.cancel_takeover}.__contains__, {line.route for line in lines})),
    )


def _descendants(others: Sequence[Line], turns: int) -> int:
    """One shows by blocking its Turn, or in a sample of what is being written."""
    if not any(line.kind in ("writer", "effects") for line in others):
        turns -= sum(is_whole_turn(line) and getattr(line.event, "outcome", "") == "completed" for line in others)
    return min(MAX_DESCENDANTS, max(turns, 0))


def _shows_provisioning(line: Line) -> bool:
    sampled = line.kind == "binding" and line.event.facts.get("state") == "PROVISIONING"
    return sampled or line.code == Answer.RUNTIME_PROVISIONING_IN_PROGRESS.code


def _prepares_twice_running(lines: Sequence[Line]) -> bool:
    """A prepare may name no Session, and then it can be anybody's."""
    preparing = set[str | None]()
    for line in lines:
        if line.route is wire.prepare:
            session = line.ids.get("session")
            if session in preparing or None in preparing or (preparing and session is None):
                return True
            preparing.add(session)
        elif preparing and line.route in (wire.start, wire.release):
            preparing -= {line.ids.get("session"), None}
    return False


def _rounds(setting: Setting, lines: Sequence[Line]) -> Rounds:
    """Where the Broker's calls are hidden, further tool rounds would multiply the states and explain nothing new."""
    if any(line.route is wire.prepare or line.route is wire.start for line in lines):
        return Rounds.ANY if _prepares_twice_running(lines) else Rounds.SINGLE_CALLS
    resumed = any(line.route is wire.continue_takeover for line in lines)
    blocks = resumed and any(line.kind == "turn-blocked" for line in lines)
    sampled = len({line.ids["execution"] for line in lines if "execution" in line.ids})
    if setting.run.driver is Driver.DIRECT or not (blocks or sampled > 1):
        return Rounds.ONE
    return Rounds.TWO if sampled <= 2 else Rounds.SINGLE_CALLS


def _sizes(
    setting: Setting, lines: Sequence[Line], arrivals: Arrivals, policy: TurnPolicy, rounds: Rounds
) -> tuple[dict[str, int], dict[str, int]]:
    """The slots to start with, and as many as the log could need if nothing were ever recycled."""
    run, spare, calls = setting.run, int(setting.crowded), [line for line in lines if line.route]
    named = len({line.ids["execution"] for line in lines if "execution" in line.ids})
    prepared = max(named, sum(line.route is wire.prepare for line in calls))
    replaced = any(isinstance(x.event, Command) or x.kind in ("reboot", "binding") for x in lines if not x.route)
    # A rig's owners, and the Harnesses that write their own logs, run one after another.
    in_turn = run.driver is not Driver.UNKNOWN or any(map(is_by_the_harness, run.coverage))
    granted = (x.route for x in calls if setting.several and getattr(x.event, "status", None) == 200)
    holders = accumulate(((route is wire.acquire) - (route is wire.release) for route in granted), initial=0)
    ceiling = {
        "Owner": 1 if in_turn else min(2, len({getattr(line.event, "owner", "") for line in calls}) or 1),
        "Workspace": min(arrivals.sessions, max(1, *holders) + is_late(run)) if setting.several else 1,
        "Session": arrivals.sessions + spare,
        "Turn": arrivals.turns + spare,
        # One more for each Turn: a wedge is judged by what could still happen, and that includes another tool call.
        "Execution": prepared + arrivals.turns * (2 if rounds is Rounds.TWO else 1),
        "Binding": arrivals.sessions + replaced + spare,
    }
    live = arrivals.live + 1 + spare
    wanted = {"Session": live, "Turn": live + 1, "Execution": 4, "Binding": live + replaced}
    if policy.keeps_sessions or policy.keeps_executions:
        # Turns that ran nothing still go, so a driver may poll with any number of them.
        wanted = {"Turn": arrivals.sessions + MAX_KEPT, "Execution": prepared + 2 * MAX_KEPT}
    return {sort: min(most, wanted.get(sort, most)) for sort, most in ceiling.items()}, ceiling
