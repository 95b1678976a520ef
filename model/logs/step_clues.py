"""What marks and diagnostic messages say: that a certain step was taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from quiesce.checker.language import Entity
from quiesce.checker.language.observing import Cast, Emission, Kind, Possible, Step, Taken, View, ref

from ..calls import Fault
from ..environment.users import cancels_turn, opens_session, sends_next_turn
from ..harness.wake import harness_wakes
from ..operator.prepare import operator_stops_worker
from ..routes import Channel, Delivery, Reply, Route
from ..state import Binding, Execution, Turn
from .call_clues import UNHEARD, roles

Entities = Sequence[Entity | None]


def _about(entities: Entities) -> Cast:
    # The Harness takes a step about one of its calls for the call's Turn.
    turns = (each.turn if isinstance(each, Execution) else each for each in entities)
    turn = next((each for each in turns if isinstance(each, Turn)), None)
    return {"turn": turn, "session": turn.session} if turn else {}


@dataclass(frozen=True)
class Arrives(Taken):
    """A Turn arrives. A part has one Workspace, and its Sessions open under one owner."""

    steps: tuple[Callable[..., None], ...]

    def describe(self) -> str:
        return "a wake Turn starts" if self.steps == (harness_wakes,) else "a new Turn is accepted"

    def fits(self, kind: Kind) -> bool:
        return kind.step.function in self.steps

    def cast(self, entities: Entities, emissions: Sequence[Emission], before: View, after: View) -> Cast | None:
        earlier = before.all(Turn)
        if earlier and None in entities:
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

    def cast(self, entities: Entities, emissions: Sequence[Emission], before: View, after: View) -> Cast | None:
        return _about(entities)

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return step.function is cancels_turn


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

    def fits(self, kind: Kind) -> bool:
        return any(map(self.shows, kind.faults))

    def cast(self, entities: Entities, emissions: Sequence[Emission], before: View, after: View) -> Cast | None:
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

    def cast(self, entities: Entities, emissions: Sequence[Emission], before: View, after: View) -> Cast | None:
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

    def describe(self) -> str:
        return self.text

    def _covers(self, route: Route) -> bool:
        return route.channel is self.channel and (not self.routes or route in self.routes)

    def _quotes(self, emission: Emission) -> bool:
        if not self._covers(emission["route"]):
            return False
        if not self.answers:
            return emission["delivery"] is Delivery.LOST_REQUEST
        return emission["answer"] in self.answers and emission["delivery"] not in UNHEARD

    def fits(self, kind: Kind) -> bool:
        return any(map(self._quotes, kind.emissions))

    def cast(self, entities: Entities, emissions: Sequence[Emission], before: View, after: View) -> Cast | None:
        return roles(next(filter(self._quotes, emissions)), after)

    def shows(self, fault: str) -> bool:
        return fault.partition(":")[0] in self.shown

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return any(isinstance(route, Route) and self._covers(route) for each in emissions for route in each["route"])


@dataclass(frozen=True)
class Committed(Quoted):
    """The store's ledger has the request, though not its outcome."""
