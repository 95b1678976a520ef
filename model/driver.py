"""A request or an event in, the Broker's answer out. Every answer comes from the model's own routes and steps.

The Sessions share one Workspace, and each has one Turn. The Brokers share one store.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any, NamedTuple, TypeVar

from quiesce.checker.language import Value, emit, new, require
from quiesce.checker.language.driving import Outcome, State, choices_of, evaluate, parameters_of, perform
from quiesce.checker.language.explaining import Problem

from .broker import dispatch
from .broker.adoption import is_adopted, is_attested
from .broker.executions import acknowledge, prepare, start, status, stop
from .broker.provisioning import begin_provisioning, warm
from .broker.sessions import acquire, control, release
from .calls import is_worker_failure
from .driver_events import EVENTS, OF_FIXTURES, Scene
from .routes import BROKER_PREFIX, Answer, Channel, Reply, Route, WorkerFailure
from .state import Execution, Owner, Session, Turn, Workspace, holds_lease
from .values import WorkerCall

Json = dict[str, Any]
E = TypeVar("E")
SIZES = {"Owner": 1, "Workspace": 1, "Session": 2, "Turn": 2, "Execution": 1, "Binding": 3}
"""Enough for the default Brokers and Sessions, and one call."""
PREFIX = BROKER_PREFIX
_OF_A_TURN = (warm, acquire, control, prepare, start, status, stop, acknowledge, release)
"""Sequences read best with these in the order in which a Turn sends them. Any other Broker route comes after."""
_OF_THE_NEIGHBOUR = (warm, acquire)
_GIVEN = ("broker", "t", "e", "worker_fails", "failure")


class About(NamedTuple):
    session: str = "a"
    broker: str = "A"
    execution: int = 0
    """By the order in which the Session's calls were first prepared. A prepare of the next number makes one."""


FIRST = About()


class Request(NamedTuple):
    route: Route
    fields: tuple[tuple[str, Value], ...] = ()
    about: About = FIRST
    failure: WorkerFailure | None = None
    """How the Broker's own call to the worker fails, if it makes one."""
    held: bool = False
    """The Broker's own call is held up before it reaches the worker. Only for a start, and for a first warm."""

    def spelled(self) -> Json:
        method, _, path = self.route.requests[0].partition(" ")
        path = path.replace("{turn}", "{runtimeSessionId}").replace("{execution}", "{executionCallId}")
        fields: Json = {name: getattr(value, "value", value) for name, value in self.fields if value is not False}
        if self.route is prepare:
            shell, background = fields.pop("shell", False), fields.pop("background", False)
            fields = {"tool": "background" if background else "shell" if shell else "file", **fields}
        head = {"call": self.route.value, "method": method, "path": path, "session": self.about.session}
        return head | fields | ({"workerFails": True} if self.failure else {})


class Standing(NamedTuple):
    replaced: bool
    adopted: bool
    holder: str | None


class Driver:
    def __init__(self, problem: Problem, brokers: Sequence[str] = "A", sessions: Sequence[str] = "ab") -> None:
        self.problem, self.brokers, self.sessions, self.events = problem, brokers, sessions, OF_FIXTURES
        first = perform(problem, problem.layout.initial, self._open).target
        assert first is not None
        self.initial = first

    def requests(self) -> Iterator[Request]:
        """Each Broker route, with every value of its request's fields."""
        model = self.problem.model
        routes = dict.fromkeys(
            (*_OF_A_TURN, *(each for each in model.members(Route) if each.channel is Channel.BROKER))
        )
        plain: list[Request] = []
        for each in routes:
            fields = {name: values for name, values in choices_of(model, each.function).items() if name not in _GIVEN}
            plain += (Request(each, tuple(zip(fields, values, strict=True))) for values in product(*fields.values()))
        yield from plain
        failing = (each for each in plain if each.route.worker_failure is not Answer.NONE)
        yield from (each._replace(failure=WorkerFailure.ERROR) for each in failing)
        yield from (Request(each, about=About(self.sessions[1])) for each in _OF_THE_NEIGHBOUR)

    def send(self, state: State, request: Request) -> tuple[Json, Outcome] | None:
        """The answer, with who holds the lease after it. None if the request cannot be made, or must wait."""
        outcome = perform(self.problem, state, self._serve, request)
        if outcome.target is None:
            return None
        answer: Reply = outcome.emissions[-1]["answer"]
        spelled: Json = {"status": answer.status}
        if answer.code:
            spelled["state" if answer.status == 200 else "code"] = answer.code
        if answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
            spelled["terminal"] = True
        if answer is Answer.NOT_RELEASED:
            spelled["released"] = False
        return spelled | {"lease": outcome.emissions[-1]["lease"]}, outcome

    def fails_at_worker(self, request: Request, outcome: Outcome) -> bool:
        """If not, the request made no call that could fail."""
        return is_worker_failure(request.route, outcome.emissions[-1]["answer"])

    def happen(self, state: State, event: str, about: About = FIRST) -> Outcome:
        return perform(self.problem, state, lambda: EVENTS[event](self._scene(about)))

    def standing(self, state: State) -> Standing:
        found: Standing = evaluate(self.problem, state, self._standing)
        return found

    def rows(self, state: State, about: About) -> Json:
        """What no route shows."""
        found: Json = evaluate(self.problem, state, lambda: _rows(self._scene(about)))
        return found

    def refusals(self) -> set[str]:
        """The error codes that are the Broker's, or an extension's."""
        answers, prefixes = self.problem.model.members(Reply), ("RUNTIME_", "WORKSPACE_", "WORKER_")
        ours = (a for a in answers if not isinstance(a, Answer) or a.name.startswith(prefixes))
        return {answer.code for answer in ours if (answer.status or 0) >= 400}

    def _open(self) -> None:
        owners, workspace = [new(Owner) for _ in self.brokers], new(Workspace)
        for _ in self.sessions:
            session = new(Session, workspace=workspace, owner=owners[0])
            session.turn = new(Turn, session=session)

    def _turn(self, session: str) -> Turn:
        return _nth((t for t in Turn), self.sessions.index(session))

    def _scene(self, about: About) -> Scene:
        t, broker = self._turn(about.session), _nth((o for o in Owner), self.brokers.index(about.broker))
        calls = [e for e in Execution if e.turn is t]
        require(about.execution <= len(calls), "an earlier call has not been prepared")
        return Scene(broker, t, [*calls, None][about.execution])

    def _holder(self) -> str | None:
        return next((name for name in self.sessions if holds_lease(self._turn(name))), None)

    def _standing(self) -> Standing:
        broker, t, _ = self._scene(About(self.sessions[0], self.brokers[0]))
        return Standing(broker.replacement, is_adopted(broker, t), self._holder())

    def _serve(self, request: Request) -> None:
        scene, fields = self._scene(request.about), dict(request.fields)
        broker, t, e = scene
        if request.route in (warm, acquire):
            others = sum(is_attested(other, t.session.binding) for other in Owner if other is not broker)
            require(others < 2, "the model remembers two live Brokers for each worker")
        if request.route is prepare:
            require(
                e is None or (e.shell, e.background) == (fields["shell"], fields.get("background", False)),
                "a repeat names the same tool",
            )
            t.prepared = e
        answer: Reply = Answer.PENDING
        if request.held and request.route is not start:
            require(request.route is warm, "this request cannot be held")
            begin_provisioning(broker, t.session)
        else:
            e = scene.execution if "e" in parameters_of(request.route.function) else None
            failure = {"worker_fails": bool(request.failure), "failure": request.failure or WorkerFailure.ERROR}
            answer = request.route.serve(broker=broker, t=t, e=e, **failure, **fields)
            if e is not None and dispatch.is_dispatching(e):
                _dispatch(e, request)
        emit(answer=answer, lease=self._holder())


def _nth(entities: Iterator[E], number: int) -> E:
    return next(islice(entities, number, None))


def _dispatch(e: Execution, request: Request) -> None:
    """The dispatcher gets as far as it can before the next call."""
    dispatch.store_executing(e)
    if e.call is not WorkerCall.SENDING or request.held:
        return
    if request.failure in (None, WorkerFailure.REPLY_LOST):
        dispatch.tool_starts(e)
    if request.failure:
        (dispatch.worker_refuses if request.failure is WorkerFailure.DECLINED else dispatch.worker_call_fails)(e)


def _rows(scene: Scene) -> Json:
    t, e = scene.turn, scene.call
    b = t.session.binding or t.binding
    return {
        "executionRow": e and e.state.value,
        "sessionRow": t.runtime.value,
        "bindingRow": b and b.state.value,
        "workerExecutes": sum(each.ran for each in Execution),
    }
