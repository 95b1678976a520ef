"""What a scope leaves out. Each option's default leaves out nothing, and no file of the protocol reads one."""

from enum import Enum

from quiesce.checker.language import (
    Fair,
    Settings,
    fault,
    follows,
    guards,
    is_before_added_step,
    option,
    require,
    room,
    step,
)

from . import calls
from .actors import Actor
from .broker import placement, provisioning
from .broker.lease import lease_rules
from .coordinator import cancels, replies, requests
from .environment import crashes, shell, users
from .harness import approvals, journal, tools, turn, wake, workflows
from .operator import complete, prepare
from .routes import Delivery
from .rules import rules
from .state import Execution, Owner, Session, Turn, Workspace, has_ended, is_fenced
from .values import Attempt, RuntimeState, Tool, TurnStatus, Work, WorkerCall


class Cancels(Enum):
    ANY_TIME = "any-time"
    BEFORE_REPLACEMENT = "before-replacement"
    NEVER = "never"


class Rounds(Enum):
    ANY = "any"
    TWO = "two"
    ONE = "one"
    SEVERAL_CALLS = "one-of-several-calls"
    SINGLE_CALLS = "any-of-one-call"
    WAKE_ONLY = "one-if-woken"


class Victim(Enum):
    ANYONE = "anyone"
    FIRST_SESSION = "first-session"
    REPLACEMENT = "replacement"


class Arrival(Enum):
    ANY_TIME = "any-time"
    AFTER_ACQUIRE = "after-acquire"
    AFTER_STOP = "after-stop"


class World(Settings):
    cancel: Cancels = option(
        Cancels.ANY_TIME, "When a user may cancel. With before-replacement, the cancel always comes."
    )
    tool_rounds: Rounds = option(
        Rounds.ANY,
        "How many tool rounds a Turn may have. A round has one call, except with any, and with one-of-several-calls, "
        "where it has as many as there are free Executions.",
    )
    approvals: bool = option(True, "A call may need the user's approval.")
    model_errors: bool = option(True, "The model may fail, and a Turn's deadline may pass.")
    slow_provisioning: bool = option(True, "Other things may happen while a worker is being provisioned.")
    shell_calls: bool = option(True, "The model may ask for a Shell call.")
    descendants: bool = option(True, "A Shell call may leave a descendant.")
    background: bool = option(True, "A Shell call may start a background process, in a build that has those.")
    workflows: bool = option(True, "A Turn may launch a workflow, in a build that has those.")
    kubernetes: bool = option(True, "A Workspace may be on Kubernetes, in a build that has that.")
    later_turns: bool = option(True, "A Session may have more than one Turn.")
    wakes: bool = option(True, "A Harness that has wake Turns may start one.")
    busy_neighbours: bool = option(
        True,
        "Every Session can do all that the first can. If false, each of the others runs one file tool, under the "
        "first's owner, on its Workspace or on a new one.",
    )
    neighbour_arrives: Arrival = option(
        Arrival.ANY_TIME,
        "When another Session may open on the same Workspace: at any time, once the first Turn has acquired, or "
        "once it has ended or blocked.",
    )
    stranger_arrives: Arrival = option(Arrival.ANY_TIME, "The same, for a Session on another Workspace.")
    members_overlap: bool = option(
        True,
        "Under a lease with several members, Sessions work at the same time. No member waits for another, so if false, "
        "one opens only where it can show something new: after every Turn has ended and let go, or beside a fence.",
    )
    faults_hit: Victim = option(Victim.ANYONE, "Whose calls, writes and workers may fail.")
    operator: bool = option(True, "An operator is there.")
    closing: bool = option(True, "A user may close a Session whose Turn has ended.")
    clients: bool = option(True, "A client other than the coordinator may detach and load Sessions.")
    unread_details: bool = option(
        True, "A descendant may do what only a log can show, and no rule of the contract reads."
    )
    side_calls: bool = option(
        True, "Calls that change nothing are steps of their own: logs need them, and searches do not."
    )
    dies_at_added_steps: bool = option(
        False, "For a scope that lists its crash points: a death before a step of an extension has one of its own."
    )


world = World()
UNREAD = "the scope leaves out what no rule of this contract can tell"
NO_SIDE_CALLS = "the scope leaves out calls that change nothing"


# Who arrives.


def is_main(s: Session) -> bool:
    return world.busy_neighbours or s.first


def may_arrive(arrival: Arrival) -> bool:
    if arrival is Arrival.AFTER_STOP:
        return any(is_main(t.session) and (has_ended(t) or t.blocked) for t in Turn)
    return arrival is Arrival.ANY_TIME or any(is_main(t.session) and t.runtime is not RuntimeState.NONE for t in Turn)


def may_follow_members(w: Workspace | None) -> bool:
    if w is None:
        return any(is_fenced(each) for each in Workspace) and all(has_ended(t) or t.blocked for t in Turn)
    return all(has_ended(t) and not t.member for t in Turn)


def fits_scope(w: Workspace | None, o: Owner | None) -> bool:
    if not any(is_main(s) for s in Session):
        return True
    if not (world.members_overlap or lease_rules.lease_is_exclusive or may_follow_members(w)):
        return False
    if not may_arrive(world.stranger_arrives if w is None else world.neighbour_arrives):
        return False
    crowded = room(Workspace) and any(not s.first and s.workspace is w for s in Session)
    beside_first = any(s.first and s.owner is o and (w is None or s.workspace is w) for s in Session)
    return world.busy_neighbours or (beside_first and not crowded)


@guards(users.opens_session)
def limit_sessions(w: Workspace | None, o: Owner | None) -> None:
    require(room(Session) and room(Turn), "the scope has no more Sessions")
    require((w is not None or room(Workspace)) and (o is not None or room(Owner)), "the scope has no room")
    require(fits_scope(w, o), "the scope has no such Session")


@follows(users.opens_session)
def note_first_session() -> None:
    if not world.busy_neighbours and not any(other.first for other in Session):
        for s in Session:
            s.first = True


@guards(users.sends_next_turn)
def limit_later_turns(s: Session) -> None:
    require(world.later_turns and is_main(s) and room(Turn), "the scope has no more Turns")


@guards(wake.harness_wakes)
def limit_wakes(s: Session) -> None:
    require(world.wakes and is_main(s) and room(Turn), "the scope has no more wake Turns")


@guards(workflows.turn_is_a_workflow)
def limit_workflows(t: Turn) -> None:
    require(world.workflows and is_main(t.session), "the scope has no workflows")


@guards(placement.workspace_is_on_kubernetes)
def limit_storage() -> None:
    require(world.kubernetes, "the scope has only local Workspaces")


@guards(users.closes_session)
def limit_closing() -> None:
    require(world.closing, "nobody closes a Session in this scope")


@guards(users.detaches_session, users.loads_without_recovery)
def limit_clients() -> None:
    require(world.clients, "the scope has no other clients")


@guards(
    prepare.operator_inspects,
    prepare.operator_prepares,
    prepare.operator_prepares_in_vain,
    prepare.operator_stops_worker,
    prepare.operator_writes_evidence,
    prepare.operator_rewrites_evidence,
    complete.complete_begins,
    complete.completes_in_vain,
)
def limit_operator() -> None:
    require(world.operator, "the scope has no operator")


# Cancels.


@guards(users.cancels_turn)
def limit_cancels(t: Turn) -> None:
    require(world.cancel is Cancels.ANY_TIME and is_main(t.session), "nobody cancels now in this scope")


def awaits_cancel(t: Turn) -> bool:
    return world.cancel is Cancels.BEFORE_REPLACEMENT and t.session.owner.replacement


@step(Actor.HOST, tag=users.CANCEL)
def cancel_arrives_before_replacement(t: Turn) -> None:
    """The Turn is cancelled while it has no owner."""
    require(awaits_cancel(t), "the scope has no such cancel")
    users.cancel(t)


@guards(requests.claims_turn)
def hold_replacement(t: Turn) -> None:
    require(not awaits_cancel(t) or t.status is TurnStatus.CANCELLING, "in this scope the cancel comes first")


# Tools.


def has_tool(tool: Tool) -> bool:
    return tool is Tool.FILE or (world.shell_calls and (world.background or tool is Tool.SHELL))


def may_ask_for(t: Turn, tool: Tool) -> bool:
    if not is_main(t.session):
        return tool is (Tool.FILE if t.rounds == 0 else Tool.NONE)
    if tool is Tool.NONE:
        return True
    if world.tool_rounds is Rounds.WAKE_ONLY and not t.wake:
        return False
    last = 2 if world.tool_rounds is Rounds.TWO else 1
    endless = world.tool_rounds in (Rounds.ANY, Rounds.SINGLE_CALLS)
    return has_tool(tool) and (endless or t.rounds < last)


@guards(turn.model_answers)
def limit_rounds(t: Turn, tool: Tool) -> None:
    require(may_ask_for(t, tool), "the scope allows no such tool round")


@guards(tools.model_asks_for_more)
def limit_calls(t: Turn, tool: Tool) -> None:
    several = world.tool_rounds is Rounds.ANY or (world.tool_rounds is Rounds.SEVERAL_CALLS and room(Execution))
    require(several and is_main(t.session), "the scope allows no further call in this round")
    require(has_tool(tool), "the scope has no such tool")


@guards(approvals.turn_asks_approval)
def limit_approvals(t: Turn) -> None:
    require(world.approvals and is_main(t.session), "the scope has no approvals")


@guards(turn.model_fails, turn.deadline_passes)
def limit_model_errors(t: Turn) -> None:
    require(world.model_errors and is_main(t.session), "the scope has no model errors or deadlines")


@guards(provisioning.provisioning_begins)
def limit_provisioning(t: Turn) -> None:
    require(world.slow_provisioning and is_main(t.session), "provisioning is one step in this scope")


@follows(turn.model_answers)
def count_round(t: Turn, tool: Tool) -> None:
    if tool is not Tool.NONE:
        t.rounds += 1


@follows(journal.commit_terminal)
def stop_counting_rounds(t: Turn) -> None:
    t.rounds = 0


@guards(shell.shell_forks)
def limit_descendants(in_group: bool) -> None:
    require(world.descendants, "the scope has no descendants")
    require(in_group or world.unread_details or rules.release_on_group_kill, UNREAD)


@guards(shell.descendant_closes_pipes)
def limit_late_eof(e: Execution) -> None:
    require(e.call is WorkerCall.SHELL_RUNNING or world.unread_details or rules.release_on_pipe_eof, UNREAD)


# Calls that change nothing.


@guards(
    turn.turn_warms_again,
    tools.failed_round_stops_ended_tool,
    requests.load_meets_earlier_writer,
    requests.later_turn_is_declined,
    requests.delivers_answer_in_vain,
    cancels.public_cancel_calls,
    users.prompts_in_vain,
    prepare.operator_inspects,
    prepare.operator_prepares_in_vain,
    complete.completes_in_vain,
)
def limit_side_calls() -> None:
    require(world.side_calls, NO_SIDE_CALLS)


@follows(tools.turn_controls)
def limit_control_calls(t: Turn, delivery: Delivery) -> None:
    require(world.side_calls or delivery is not Delivery.DELIVERED or has_failed_round(t), NO_SIDE_CALLS)


@follows(tools.turn_acknowledges)
def limit_acknowledgements(e: Execution) -> None:
    require(world.side_calls or has_failed_round(e.turn), NO_SIDE_CALLS)


def has_failed_round(t: Turn) -> bool:
    return t.blocked or t.phase is Work.GIVE_UP


@follows(replies.go_on_to_stream)
def open_stream_at_once(t: Turn) -> None:
    if not world.side_calls:
        t.attempt = Attempt.STREAMING


# Faults.


@guards(calls.strike)
def limit_victims(t: Turn) -> None:
    require(world.faults_hit is Victim.ANYONE or is_main(t.session), "faults hit only the first Session in this scope")
    require(
        world.faults_hit is not Victim.REPLACEMENT or t.session.owner.replacement,
        "faults hit only the replacement in this scope",
    )


@follows(crashes.replace_owner)
def note_replacement(o: Owner | None) -> None:
    for each in Owner:
        if crashes.is_hit(each, o) and (
            world.faults_hit is Victim.REPLACEMENT or world.cancel is Cancels.BEFORE_REPLACEMENT
        ):
            each.replacement = True


@guards(crashes.activation_is_replaced)
def limit_owners(o: Owner | None) -> None:
    require(o is not None or room(Owner), "the scope has no other owner")


@step(Actor.HOST, Fair.NO)
def owner_dies_at_added_step(t: Turn) -> None:
    """The owner dies, as it can anywhere. A list of crash points cannot name the waits that an extension adds."""
    require(world.dies_at_added_steps and is_before_added_step(t), "no step of an extension is next")
    require(t.session.turn is t and crashes.crash_point(t) not in crashes.PARKED, "this point has a name of its own")
    fault(calls.Fault.OWNER_DEATH, crashes.CrashPoint.ADDED_STEP)
    crashes.kill_owner(t.session.owner)


@guards(
    crashes.owner_dies,
    crashes.service_restarts,
    crashes.host_reboots,
    crashes.harness_crashes,
    crashes.harness_is_cut_off,
    crashes.service_crashes,
    crashes.broker_crashes,
    owner_dies_at_added_step,
)
def spare_neighbours(t: Turn) -> None:
    """A crash under a neighbour's Turn would only repeat what the first Session shows."""
    require(is_main(t.session), "a crash is named by the first Session in this scope")
    require(
        world.faults_hit is Victim.ANYONE or all(is_main(other.session) or has_ended(other) for other in Turn),
        "faults hit only the first Session in this scope",
    )
