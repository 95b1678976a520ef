"""What marks and diagnostic messages say: that a certain step was taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from quiesce.checker.language import Entity
from quiesce.checker.language.observing import Emission, IdBinding, Kind, Possible, Step, Taken, View, ref

from ..calls import Fault
from ..coordinator.requests import later_turn_is_declined
from ..environment.users import cancels_turn, opens_session, sends_next_turn
from ..harness.turn import deadline_passes, model_fails
from ..harness.wake import harness_wakes
from ..operator.prepare import operator_stops_worker
from ..routes import Answer, Channel, Delivery, Reply, Route
from ..state import Binding, Execution, Turn
from ..values import Phase, TerminalRecord, TurnStatus
from . import wire
from .call_observations import UNHEARD, roles

Entities = Sequence[Entity | None]
Emissions = Sequence[Emission]
_DECLINED = Answer.HOSTED_TURN_RECOVERY_DECLINED


def _about(entities: Entities) -> IdBinding:
    # The Harness takes a step about one of its calls for the call's Turn.
    turns = (each.turn if isinstance(each, Execution) else each for each in entities)
    turn = next((each for each in turns if isinstance(each, Turn)), None)
    return {"turn": turn, "session": turn.session} if turn else {}


@dataclass(frozen=True)
class Arrives(Taken):
    """A Turn arrives. A part's Sessions open under one owner."""

    steps: tuple[Callable[..., None], ...]

    def describe(self) -> str:
        return "a wake Turn starts" if self.steps == (harness_wakes,) else "a new Turn is accepted"

    def fits(self, kind: Kind) -> bool:
        return kind.step.function in self.steps

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        earlier = before.all(Turn)
        if earlier and None in entities[1:]:
            return None
        known = set(map(ref, earlier))
        return _about([turn for turn in after.all(Turn) if ref(turn) not in known])

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return step.function in self.steps


NEW_SESSION, NEXT_TURN, WAKE = Arrives((opens_session,)), Arrives((sends_next_turn,)), Arrives((harness_wakes,))


@dataclass(frozen=True)
class Cancels(Taken):
    def describe(self) -> str:
        return "the Turn is cancelled"

    def fits(self, kind: Kind) -> bool:
        return kind.step.function is cancels_turn

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        return _about(entities)

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return step.function is cancels_turn


@dataclass(frozen=True)
class FailsByItself(Taken):
    def describe(self) -> str:
        return "the Turn fails for a reason outside the protocol"

    def fits(self, kind: Kind) -> bool:
        return self.concerns(kind.step, ())

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        return _about(entities)

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return step.function in (model_fails, deadline_passes)


@dataclass(frozen=True)
class GivesUp(Taken):
    exhausted: bool
    """The line says that its retries have run out."""

    def shows(self, fault: str) -> bool:
        return self.exhausted and fault == Fault.GIVE_UP.value

    def describe(self) -> str:
        return "the coordinator fails the Turn, which has no terminal record"

    def fits(self, kind: Kind) -> bool:
        return self.concerns(kind.step, ())

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        t = _about(entities).get("turn")
        if not isinstance(t, Turn) or t.status is not TurnStatus.FAILED or t.record is not TerminalRecord.NONE:
            return None
        if before.state == after.state:  # A later Turn's failure leaves no trace, so that Turn is no entity.
            return {"session": t.session} if emissions and emissions[0]["answer"] is _DECLINED else None
        earlier = before.at(Turn, ref(t).slot)
        return _about(entities) if earlier and earlier.status is not TurnStatus.FAILED else None

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return step.function is later_turn_is_declined or step.writes(Turn, "status")


@dataclass(frozen=True)
class Struck(Taken):
    """A fault happened, and the log says so."""

    text: str
    faults: tuple[str, ...]
    """Any one of these. A kind without a detail covers all its details."""

    def describe(self) -> str:
        return self.text

    def shows(self, fault: str) -> bool:
        return fault in self.faults or fault.partition(":")[0] in self.faults

    def is_vague(self) -> bool:
        return len(self.faults) > 1

    def fits(self, kind: Kind) -> bool:
        return any(map(self.shows, kind.faults))

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        return _about(entities)

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return any(map(self.shows, step.faults))


@dataclass(frozen=True)
class Counted(Struck):
    """The rig's own count of the faults that it injected. Another line may show the same fault."""


@dataclass(frozen=True)
class WorkerKilled(Struck):
    """Guess: a kill that names no Session hits the worker of the lease's holder, if there is one."""

    text: str = "the worker is killed"
    faults: tuple[str, ...] = (Fault.WORKER_CRASH.value,)
    named: bool = False

    def fits(self, kind: Kind) -> bool:
        return super().fits(kind) or kind.step.function is operator_stops_worker

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        victim = entities[0]
        assert isinstance(victim, Turn | Binding)
        session = victim.session
        holder = session.workspace.holder
        return (
            {"session": session, "binding": session.binding}
            if self.named or not holder or holder.session is session
            else None
        )


@dataclass(frozen=True)
class Quoted(Taken):
    """A message quotes the answer to a call, which may have a line of its own as well."""

    text: str
    channel: Channel
    answers: frozenset[Reply]
    """None of them means that the call failed on its way."""
    shown: frozenset[str] = frozenset()
    routes: tuple[Route, ...] = ()
    handler: type[Phase] = Phase
    """The phases of the handler that writes such a message."""

    def describe(self) -> str:
        return self.text

    def is_partly_modelled(self) -> bool:
        """A Harness makes many more requests to its store than the model has."""
        return self.channel is Channel.STORE

    def _covers(self, route: Route) -> bool:
        """No handler fails over a start's error: it polls."""
        return route.channel is self.channel and (route in self.routes if self.routes else route is not wire.start)

    def _quotes(self, emission: Emission) -> bool:
        if not self._covers(emission["route"]):
            return False
        if not self.answers:
            return emission["delivery"] is Delivery.LOST_REQUEST
        return emission["answer"] in self.answers and emission["delivery"] not in UNHEARD

    def fits(self, kind: Kind) -> bool:
        return any(map(self._quotes, kind.emissions))

    def id_binding(self, entities: Entities, emissions: Emissions, before: View, after: View) -> IdBinding | None:
        emission = next(filter(self._quotes, emissions))
        t = before.at(Turn, emission["turn"])
        return roles(emission, after) if t and isinstance(t.phase, self.handler) else None

    def shows(self, fault: str) -> bool:
        return fault.partition(":")[0] in self.shown

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return any(isinstance(route, Route) and self._covers(route) for each in emissions for route in each["route"])


@dataclass(frozen=True)
class Committed(Quoted):
    """The store's ledger has the request, though not its outcome."""
