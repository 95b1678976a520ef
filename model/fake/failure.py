"""A counterexample as a place to start from: the Broker's state in it, and the faults that are yet to come."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from string import ascii_uppercase
from typing import Any

from quiesce.checker.language import forget
from quiesce.checker.language.driving import Ref, TakenStep, World

from ..actors import Actor
from ..broker import dispatch
from ..routes import Channel, Delivery
from ..state import Binding, Execution, Owner, Session, Turn, Workspace
from ..values import RUNNING, ExecutionState, Memory, Process, Stop
from . import requests
from .events import steps_of
from .ledger import FIRST_BROKER, CallRow, Json, Row, SessionRow, TurnRow, WorkspaceRow
from .script import Fault
from .stage import Setup, Stage

_OF_THE_CLIENT = (Memory.HANDLER, Memory.HARNESS, Memory.COORDINATOR)
_CALLERS = (Actor.HARNESS, Actor.COORDINATOR, Actor.USER, Actor.MODEL)
_ROUTINE = (dispatch.store_executing, dispatch.tool_starts, dispatch.tool_finishes, dispatch.store_result)
_KEYS = {"Session": "session", "Turn": "runtimeSession", "Execution": "execution"}


class Counterexample:
    """The client under test plays the Harness. It takes over where the loop begins or the property is about to break;
    or before the first of its own calls that meets a fault, if nothing else happens to the Broker after that."""

    def __init__(self, played: Sequence[TakenStep], loop: int | None) -> None:
        self._problem = played[0].problem
        start = end = len(played) - 1 if loop is None else loop
        for at in takewhile(lambda at: not _is_beyond_a_client(played[at]), reversed(range(end))):
            start = at if played[at].outcome.faults else start
        while start < len(played) and _is_mid_dispatch(played[start]) and not _is_beyond_a_client(played[start - 1]):
            start -= 1
        self._state = played[start - 1].target if start else played[0].source
        self._rest, self._repeating = played[start:], len(played) if loop is None else loop - start
        sessions = (each["session"] for taken in played[::-1] for each in taken.outcome.emissions if "session" in each)
        self._subject = next(sessions, Ref("Session", 1))
        last = played[-1].after
        subject: Any = last.entities[self._subject]
        owners = sorted(last.members(Owner), key=lambda owner: owner is not subject.owner)
        self._brokers = {last.refs[owner]: name for owner, name in zip(owners, ascii_uppercase, strict=False)}
        """That of the failing Session is A."""

    def stage(self, setup: Setup) -> Stage:
        stage = Stage(self._problem, setup, self._state)
        with stage.acting():
            self._name(stage, setup)
            for entity in list(stage.world.refs):
                for memory in _OF_THE_CLIENT:
                    forget(entity, memory)
        stage.script.faults += self._faults()
        return stage

    def steps(self) -> list[Json]:
        """What the model's Harness goes on to send, with the answers that it gets, and the events in between."""
        events = {each: name for name, each in steps_of(self._problem.model).items() if each not in _ROUTINE}
        events[dispatch.tool_finishes] = "worker-finishes"
        found = []
        for at, taken in enumerate(self._rest):
            own = [self._spelled(call) for call in _calls(taken)]
            if taken.step.function in events:
                own = [{"event": events[taken.step.function], **_subjects(taken)}]
            found += [each | ({"repeats": True} if at >= self._repeating else {}) for each in own]
        return found

    def _spelled(self, call: Json) -> Json:
        route, given = call["route"], call["request"]
        found = {"call": route.value, "session": _id(call["session"]), "runtimeSession": _id(call["turn"])}
        found |= {"execution": _id(call["execution"])} if call["execution"] else {}
        found |= {"broker": self._brokers[call["broker"]]} if self._brokers[call["broker"]] != FIRST_BROKER else {}
        fields = {name: given.get(name, False) for name in requests.fields_of(self._problem.model, route)}
        found |= requests.spell_fields(route, fields)
        found |= {} if call["delivery"] is Delivery.DELIVERED else {"fault": call["delivery"].value}
        return found | ({"expect": requests.spell(call["answer"])} if call["answer"].status else {})

    def _faults(self) -> Iterator[Fault]:
        passed: dict[object, int] = {}
        for call in (call for taken in self._rest for call in _calls(taken)):
            if call["delivery"] is Delivery.DELIVERED:
                passed[call["route"]] = passed.get(call["route"], 0) + 1
            else:
                yield Fault(call["route"], call["delivery"], after=passed.pop(call["route"], 0))

    def _name(self, stage: Stage, setup: Setup) -> None:
        """Each id is its kind and its number in the counterexample."""
        ledger, refs = stage.ledger, stage.world.refs
        for owner in Owner:
            ledger.enter(owner, Row(self._brokers[refs[owner]]))
        for w in Workspace:
            id_ = setup.workspace + f"-{refs[w].slot}" * (refs[w].slot > 1)
            ledger.enter(w, WorkspaceRow(id_, tenant=setup.tenant))
        for s in Session:
            ledger.enter(s, SessionRow(_id(refs[s]), latest=_id(refs[s.turn]) if s.turn else ""))
        ledger.latest_session = _id(self._subject)
        for t in Turn:
            ledger.enter(t, TurnRow(_id(refs[t])))
        for b in Binding:
            ledger.enter_binding(b)
        for e in Execution:
            cancelled = e.stop is not Stop.NONE or e.state is ExecutionState.CANCEL_REQUESTED
            row = CallRow(ledger.next_id("execution"), cancel_requested=cancelled, told=e.stop is Stop.TOLD)
            row.had_process = e.process_row or e.process is not Process.NONE
            ledger.enter(e, row)
            call = f"call-{refs[e].slot}"
            reference = {"callId": call} | ({"runtimeProtocol": 3} if e.shell else {})
            key = f"{ledger.id(e.turn)}:{call}"
            ledger.reserve(e, {"key": key, "reference": reference, "digest": None, "atOnce": False})
            ledger.worker.update(executes=e.ran, cancels=row.told)


def _id(ref: Ref) -> str:
    return f"{ref.sort.lower()}-{ref.slot}"


def _subjects(taken: TakenStep) -> Json:
    entities = (each.session if isinstance(each, Binding) else each for each in taken.arguments)
    refs = map(taken.before.export, entities)
    return {_KEYS[ref.sort]: _id(ref) for ref in refs if isinstance(ref, Ref) and ref.sort in _KEYS}


class _Listening(World):
    """Adds to what an observer sees of a call the Broker that it went to, and the fields of its request."""

    request: Mapping[str, Any] = {}

    def invoke(self, function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        self.request = named if "broker" in named else self.request
        return super().invoke(function, args, named)

    def emit(self, fields: dict[str, object]) -> None:
        session = fields.get("session")
        super().emit(fields | {"broker": isinstance(session, Session) and session.owner, "request": self.request})


def _calls(taken: TakenStep) -> list[Json]:
    world = _Listening(taken.problem, taken.source, budgeted=False)
    with world.entered():
        taken.step.function(*(world.decode(p.type, c) for p, c in zip(taken.step.parameters, taken.codes, strict=True)))
    routed = (each for each in world.outcome.emissions if "route" in each and "delivery" in each)
    return [each for each in routed if each["route"].channel is Channel.BROKER]


def _is_mid_dispatch(taken: TakenStep) -> bool:
    """In the fake, a dispatcher does at once all that it can, so it must start from before the request."""
    calls = taken.before.members(Execution)
    return any(e.dispatcher is not None and e.call not in RUNNING for e in calls)


def _is_beyond_a_client(taken: TakenStep) -> bool:
    """Neither a request, nor a fault of one, nor the usual course of a call brings it about."""
    if (calls := _calls(taken)) or taken.step.function in _ROUTINE:
        return len(taken.outcome.faults) > sum(call["delivery"] is not Delivery.DELIVERED for call in calls)
    closes = any(change.field == "draining" for change in taken.outcome.changes)
    return closes or bool(taken.outcome.faults) or taken.step.actor not in _CALLERS
