"""What can go on unlogged at one point of a log, and what it costs to suppose that it did."""

from dataclasses import dataclass, replace
from enum import Enum

from quiesce.checker.language import fault_name
from quiesce.checker.language.observing import FREE, Emission, Kind, Price, Visibility

from ..actors import Actor, Is
from ..broker.placement import workspace_is_on_kubernetes
from ..calls import Fault
from ..coordinator.requests import load_meets_earlier_writer
from ..environment.shell import shell_forks
from ..environment.users import answers_approval, cancels_turn
from ..harness.approvals import turn_asks_approval
from ..harness.tools import model_asks_for_more
from ..harness.turn import deadline_passes, model_answers, model_fails
from ..harness.workflows import turn_is_a_workflow
from ..routes import Answer, Channel, Delivery, Route
from ..values import Tool
from . import wire

SLOW_ROUTES = frozenset({wire.load, wire.cancel_takeover})
"""Their handlers take several steps, between the request's arrival and its answer."""
HARNESS_DEATHS = frozenset(
    fault.value for fault in (Fault.OWNER_DEATH, Fault.HARNESS_CRASH, Fault.ACTIVATION_REPLACEMENT, Fault.REBOOT)
)
STORE_FAULTS = frozenset({Fault.STORE_READ.value, Fault.STORE_WRITE.value, Fault.STORE_REPLY.value})
_LIKE_ANOTHER_WHEN_UNSEEN = (
    *(fault_name(Fault.TIME_OUT, route) for route in (wire.acquire, wire.start, wire.release)),
    *(fault_name(Fault.LOST_REPLY, route) for route in (wire.status, wire.control, wire.start, wire.stop)),
    *(fault_name(Fault.WORKER_CALL, route) for route in (wire.warm, wire.stop, wire.control)),
)
"""With the Broker's calls unlogged, a lost request, a failed worker or no fault at all leaves what these would."""
_NEVER_ASSUMED = frozenset(
    {
        # With one owner, a restart is an owner's death by another name.
        Fault.RESTART.value,
        # Another fault leaves what these would, or they explain no line that does not show them.
        *(
            fault.value
            for fault in (
                Fault.STORE_REPLY,
                Fault.WORKER_REFUSAL,
                Fault.HALF_OPEN_STREAM,
                Fault.GIVE_UP,
                Fault.REVOKED_GRANT,
            )
        ),
        *(
            fault_name(kind, route)
            for kind in (Fault.LOST_REQUEST, Fault.LOST_REPLY, Fault.TIME_OUT)
            for route in (wire.create, wire.prompt, wire.live_cancel, wire.resolve, wire.acknowledge)
        ),
    }
) - {fault_name(Fault.LOST_REPLY, wire.prompt)}
_UNTOLD = (turn_is_a_workflow, workspace_is_on_kubernetes)
"""No format has a line for these, nor for a background call."""
EXTRA, GHOST = Price(extras=1), Price(ghosts=1)


class Recording(Enum):
    """How a channel is recorded."""

    NOT = "not at all"
    BY_SERVER = "by the server, which never sees a lost request"
    BY_PROXY = "by a proxy"


class Unseen(Enum):
    """Whether something may happen with no line to show it."""

    NEVER = "never"
    IF_NEEDED = "in an explanation that has no equal without it"
    FREELY = "freely"


class Operator(Enum):
    ABSENT = "does only what the log shows"
    AT_WORK = "has prepared, and may stop processes and write the evidence unseen"
    COMPLETING = "is running complete"
    PREPARING = "may prepare unseen, and go on to work"
    UNWATCHED = "may do anything"


@dataclass(frozen=True)
class LogVisibility(Visibility):
    broker: Recording = Recording.NOT
    harness: Recording = Recording.NOT
    unlogged: frozenset[Route] = frozenset()
    arriving: frozenset[Route] = SLOW_ROUTES
    """The requests that may be arriving now, to be logged when they are answered."""
    unanswered: Route | None = None
    """A call that may take effect now, and still be open when the log ends."""
    excluded: frozenset[str] = frozenset()
    """The kinds of fault that the log would have shown."""
    granted: frozenset[str] = frozenset()
    """The kinds of fault that the log shows to have happened before it began."""
    only: frozenset[str] | None = None
    """The only kinds of fault that may be assumed."""
    eager: frozenset[Is] = frozenset()
    down: bool = False
    """The coordinator has died, and its replacement has not been heard from."""
    arrivals: Unseen = Unseen.FREELY
    """They never happen without an observation, which may be one that need not hold."""
    deaths: Unseen = Unseen.FREELY
    """Those that an observation stands for."""
    cancels: Unseen = Unseen.NEVER
    writer_conflicts: Unseen = Unseen.IF_NEEDED
    clients: Unseen = Unseen.NEVER
    approvals: Unseen = Unseen.NEVER
    files: Unseen = Unseen.FREELY
    shell: Unseen = Unseen.NEVER
    operator: Operator = Operator.ABSENT

    def hides(self, emission: Emission) -> bool:
        route, answer, delivery = emission["route"], emission["answer"], emission["delivery"]
        channel = route.channel
        if channel is Channel.COMMAND:
            preparing = self.operator is Operator.PREPARING and route is wire.preparation
            return preparing or self.operator is Operator.UNWATCHED
        record = {Channel.BROKER: self.broker, Channel.HARNESS: self.harness}.get(channel, Recording.NOT)
        if record is Recording.NOT or route in self.unlogged or route is wire.create:
            return True
        if route is self.unanswered and answer is Answer.OK and delivery is Delivery.DELIVERED:
            return True
        if answer is Answer.PENDING:
            return route in self.arriving
        if record is Recording.BY_SERVER:
            return answer is Answer.NONE
        # A proxy logs a call when its caller gives up, and not again when the handler ends.
        return delivery is Delivery.TIMED_OUT and answer is not Answer.NONE

    def _licence(self, kind: Kind) -> Unseen:
        step, facts = kind.step.function, kind.step.facts
        if self.down and kind.step.actor is Actor.COORDINATOR:
            return Unseen.NEVER
        if step is cancels_turn:
            return self.cancels
        if step in (model_fails, deadline_passes):  # Without a line that says so, any failure would be explained away.
            return Unseen.NEVER
        if step in _UNTOLD or kind.choices.get("tool") is Tool.BACKGROUND:
            return Unseen.NEVER
        if step is turn_asks_approval:
            return self.approvals
        if step is answers_approval:
            return Unseen.FREELY if self.approvals is Unseen.FREELY else Unseen.NEVER
        if step is load_meets_earlier_writer:
            return self.writer_conflicts
        if step is shell_forks:
            # A detached writer that holds a pipe can become whatever else a log can tell from it.
            worst = kind.choices["holds_pipe"] and kind.choices["writes"] and not kind.choices["in_group"]
            return Unseen.FREELY if worst else Unseen.NEVER
        if any(fault.partition(":")[0] in HARNESS_DEATHS for fault in kind.faults):
            return self.deaths
        if Is.CLIENT_REQUEST in facts:
            return self.clients
        if step in (model_answers, model_asks_for_more) and kind.choices["tool"] is not Tool.NONE:
            return self.shell if kind.choices["tool"] is Tool.SHELL else self.files
        if kind.step.actor is Actor.OPERATOR and not kind.emissions:
            completing = self.operator in (Operator.COMPLETING, Operator.UNWATCHED)
            able = completing if Is.PART_OF_COMPLETE in facts else self.operator is not Operator.ABSENT
            return Unseen.FREELY if able else Unseen.NEVER
        return self.arrivals if Is.ARRIVAL in facts else Unseen.FREELY

    def permits(self, kind: Kind) -> bool:
        return Is.ARRIVAL not in kind.step.facts and self._licence(kind) is not Unseen.NEVER

    def surcharge(self, kind: Kind) -> Price:
        if kind.step.function is shell_forks:
            return GHOST
        return EXTRA if self._licence(kind) is Unseen.IF_NEEDED else FREE

    def assumes(self, fault: str) -> int | None:
        kind = fault.partition(":")[0]
        if kind in self.granted:
            return 0
        if self.only is not None and kind not in self.only:
            return None
        if self.broker is Recording.NOT and fault in _LIKE_ANOTHER_WHEN_UNSEEN:
            return None
        names = {kind, fault}
        return None if names & self.excluded or names & _NEVER_ASSUMED else 1

    def is_eager(self, kind: Kind) -> bool:
        return bool(kind.step.facts & self.eager) and not self.down and all(map(self.hides, kind.emissions))

    def may_wait(self, kind: Kind) -> bool:
        return Is.SLOW in kind.step.facts

    def shows_sharing(self) -> bool:
        return self.broker is Recording.BY_PROXY and not self.unlogged.intersection((wire.acquire, wire.release))

    def blind(self) -> "LogVisibility":
        operator = Operator.ABSENT if self.operator is Operator.ABSENT else Operator.UNWATCHED
        return replace(self, frozen=False, broker=Recording.NOT, harness=Recording.NOT, operator=operator)


def unhurried(visibility: LogVisibility) -> LogVisibility:
    """Before something that cuts every Session short, each must have had its chance to move."""
    return replace(visibility, deferring=False)
