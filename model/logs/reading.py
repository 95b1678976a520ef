"""Turns a run into parts that the checker can hold against the model."""

from collections.abc import Sequence

from quiesce.checker.language import Value
from quiesce.checker.language.observing import MAX_ASSUMED, Model, Part, Price, Reading
from quiesce.traces.events import Call, Channel, Command, Format, Mark, Message, Sample, Trace, TurnOutcome, Unjudged

from ..bounds import Rounds
from . import wire
from .arrivals import Arrivals
from .bearing import OUTSIDE, left_out
from .beyond import within_the_model
from .coverage import beginnings, sights
from .drafts import Drafts
from .evidence import explains_a_fence, shows_failure, shows_work
from .history import recording_begins
from .lines import Line, lines_of, route_name
from .notices import Notices
from .policy import TurnPolicy
from .requests import Requests
from .samples import Samples
from .sessions import is_whole_turn
from .sight import Sight, Unseen
from .storms import storms
from .suspects import LEASE_FORMATS, base_sight
from .vocabulary import vocabulary_of
from .workspaces import Share, concerns_all, split

UNBUILT = ("recommended",)
"""Contracts that describe no build, so that a run is held against them only on request."""
HEADER_RULES = {"durable": "durable_workers", "trusted": "release_on_trusted_reboot"}
MAX_KEPT = 12
"""With more Turns than this, finished rows are recycled even though a later sample may list them."""
MAX_EXTRAS = 4
MAX_DESCENDANTS = 2
_OF_THE_FIRST_SESSION = ("turn", "events", "session", "journal")
_OF_NO_WORKSPACE = ("registration", "placement", "counters", "model", "probe")
_UNKNOWN_ROUTE = "The model does not know this route. Judge the call yourself, or add the route to the model"
_UNPLACED = "Nothing ties this line to a Turn or a Workspace. Log the ids, or judge each Workspace's lines apart"
_IDLE = "nothing in it gets as far as a prompt or the lease, so it shows nothing. Judge a run in which a Turn does"
_UNEXPLAINED = (
    "A Turn blocks, and the log does not show why. Log the capture, the execution's row, or an accepted `inspect`"
)


def read(run: Trace, model: Model) -> Reading:
    known = vocabulary_of(model)
    lines, unknown = lines_of(run, known)
    found = storms(lines)
    shares, unplaced = split(lines)
    unjudged = [Unjudged(call.source, _UNKNOWN_ROUTE) for call in unknown]
    unjudged += (Unjudged(line.event.source, reason) for line in lines if (reason := left_out(known, line.event)))
    parts = []
    for share in shares:
        if part := _part(model, run, share, lines, unjudged):
            parts.append(part)
        else:
            unplaced += share.lines
    unjudged += (Unjudged(line.event.source, _UNPLACED) for line in unplaced if parts and _tells_of_a_workspace(line))
    rules = {HEADER_RULES[name]: value for name, value in run.settings.items() if name in HEADER_RULES}
    routes = tuple(dict.fromkeys(map(route_name, unknown)))
    return Reading(parts, rules, found, routes, unjudged=tuple(unjudged))


def _tells_of_a_workspace(line: Line) -> bool:
    event = line.event
    if isinstance(event, Sample):
        return event.kind not in _OF_NO_WORKSPACE and not concerns_all(line)
    succeeded = line.route is wire.create and not shows_failure(line)
    return not (succeeded or concerns_all(line) or (isinstance(event, Mark) and event.kind == "boot"))


def _names_an_entity(line: Line) -> bool:
    if isinstance(line.event, Call):
        return line.route is not wire.create and line.event.channel is not Channel.STORE
    return isinstance(line.event, TurnOutcome) or (
        isinstance(line.event, Sample | Command) and bool(line.ids.keys() - {"workspace"})
    )


def _attribute_to_first_session(lines: Sequence[Line]) -> None:
    """A result file is about one Session, and only its probes bring in another."""
    session = next((line.ids["session"] for line in lines if line.route and "session" in line.ids), "the first Session")
    for line in lines:
        event = line.event
        sampled = isinstance(event, Sample) and event.kind in _OF_THE_FIRST_SESSION
        if sampled or (line.route not in (None, wire.create)) or isinstance(event, Mark | TurnOutcome):
            line.ids.setdefault("session", session)


def _part(model: Model, run: Trace, share: Share, everywhere: Sequence[Line], unjudged: list[Unjudged]) -> Part | None:
    """It adds to `unjudged` the lines that it has no clue for."""
    lines, beyond = within_the_model(share.lines)
    if not any(map(_names_an_entity, lines)):
        return None
    if Format.RIG_RESULT in run.formats:
        _attribute_to_first_session(lines)
    drafts = Drafts(lines, vocabulary_of(model))
    arrivals = Arrivals(run, drafts, share.adrift)
    if not arrivals.sessions:
        return None
    policy, base = _policy(run, lines, arrivals), base_sight(run, lines)
    _translate(run, drafts, arrivals, policy)
    seen = sights(run, drafts, base)
    for index in beginnings(lines, seen):
        if any(at[0] < index for at in arrivals.mentions.values()):
            recording_begins(drafts, index)
    options = _options(run, lines, base)
    sizes, ceiling = _sizes(run, lines, arrivals, policy, options)
    unjudged += (Unjudged(line.event.source, OUTSIDE) for line in drafts.left_out)
    unconfirmed = f"it does not show how {arrivals.unconfirmed} of its Turns ended" * bool(arrivals.unconfirmed)
    idle = not any(map(shows_work, lines)) and (any(map(shows_failure, lines)) or not any(map(shows_work, everywhere)))
    return Part(
        name=share.name,
        observations=drafts.observations(seen),
        sizes=model.sizes(sizes),
        policy=policy,
        options=options,
        limit=Price(MAX_ASSUMED, 0 if base.shell is Unseen.NEVER else min(MAX_DESCENDANTS, arrivals.turns), MAX_EXTRAS),
        doubt=beyond or unconfirmed or _IDLE * idle,
        ceiling=model.sizes(ceiling),
        unexplained="" if explains_a_fence(lines, everywhere) else _UNEXPLAINED,
    )


def _translate(run: Trace, drafts: Drafts, arrivals: Arrivals, policy: TurnPolicy) -> None:
    requests = Requests(drafts)
    samples = Samples(drafts, requests.highest, policy.keeps_executions)
    notices = Notices(drafts, arrivals, run.formats)
    for index, line in enumerate(drafts.lines):
        match event := line.event:
            case Call() if line.route:
                requests.add(index, line, event, line.route)
            case Sample():
                samples.replaced_at = notices.replaced_at
                samples.add(index, line, event)
            case Mark():
                notices.mark(index, line, event)
            case Message():
                notices.message(index, line, event)
            case Command():
                notices.command(index, line, event)
            case TurnOutcome():
                samples.tool_turns += is_whole_turn(line) and event.outcome != "failed" and not arrivals.stranger
                notices.outcome(index, line, event)


def _policy(run: Trace, lines: Sequence[Line], arrivals: Arrivals) -> TurnPolicy:
    others = [line for line in lines if not line.route]
    kinds = {line.event.kind for line in others if isinstance(line.event, Sample)}
    rows = "turn" in kinds or any(isinstance(line.event, TurnOutcome) for line in others)
    turns = rows or any(isinstance(line.event, Call) and line.event.channel is Channel.HARNESS for line in lines)
    turned_away = sum(is_whole_turn(line) and getattr(line.event, "outcome", "") == "failed" for line in others)
    small = arrivals.turns - turned_away <= MAX_KEPT and arrivals.sessions <= 2 * MAX_KEPT
    operated = any(isinstance(line.event, Command) for line in others)
    return TurnPolicy(
        turns=turns,
        rows=rows,
        keeps_sessions=small and (operated or bool(kinds & {"binding", "worker", "turn", "runtime-session"})),
        keeps_executions=small
        and bool(kinds & {"execution", "executions", "capture"} or Format.RIG_RESULT in run.formats),
    )


def _options(run: Trace, lines: Sequence[Line], base: Sight) -> dict[str, Value]:
    """Where the Broker's calls are hidden, further tool rounds would multiply the states and explain nothing new."""
    rounds = Rounds.ANY
    if not any(line.route is wire.prepare for line in lines):
        blocks = any(isinstance(line.event, Message) and line.event.kind == "turn-blocked" for line in lines)
        sampled = len({line.ids["execution"] for line in lines if "execution" in line.ids})
        lease_rig = bool(LEASE_FORMATS.intersection(run.formats))
        rounds = Rounds.ONE if lease_rig or not (blocks or sampled > 1) else Rounds.TWO if sampled <= 2 else Rounds.ANY
    return {"tool_rounds": rounds, "shell_calls": base.shell is not Unseen.NEVER}


def _sizes(
    run: Trace, lines: Sequence[Line], arrivals: Arrivals, policy: TurnPolicy, options: dict[str, Value]
) -> tuple[dict[str, int], dict[str, int]]:
    """The slots to start with, and as many as the log could need if nothing were ever recycled."""
    prepares = sum(line.route is wire.prepare for line in lines)
    named = len({line.ids["execution"] for line in lines if "execution" in line.ids})
    # One spare for each Turn: a wedge is judged by what could still happen, and that includes another tool call.
    executions = max(prepares, named) + arrivals.turns * (2 if options["tool_rounds"] is Rounds.TWO else 1)
    replaced = any(
        isinstance(line.event, Command) or getattr(line.event, "kind", "") in ("reboot", "binding") for line in lines
    )
    owners = {line.event.owner for line in lines if isinstance(line.event, Call)}
    ceiling = {
        "Owner": 2 if run.formats == (Format.NATIVE,) and len(owners) > 1 else 1,
        "Workspace": 1,
        "Session": arrivals.sessions,
        "Turn": arrivals.turns,
        "Execution": executions,
        "Binding": arrivals.sessions + replaced,
    }
    if policy.keeps_sessions or policy.keeps_executions:
        # Turns that ran nothing still go, so a driver may poll with any number of them.
        most = {"Turn": arrivals.sessions + MAX_KEPT, "Execution": max(prepares, named) + 2 * MAX_KEPT}
        return {sort: min(size, most.get(sort, size)) for sort, size in ceiling.items()}, ceiling
    live = arrivals.live + 1
    wanted = {"Session": live, "Turn": live + 1, "Execution": 4, "Binding": live + replaced}
    return {sort: min(most, wanted.get(sort, most)) for sort, most in ceiling.items()}, ceiling
