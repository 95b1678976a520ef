"""A request or an event in, the Broker's answer out. Every answer comes from the model's own routes and steps.

There are two Sessions, a and b, on one Workspace. Each has one Turn, and a has at most one tool call.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from quiesce.checker.language import Value, emit, new, present, require
from quiesce.checker.language.driving import Outcome, State, choices_of, evaluate, parameters_of, perform
from quiesce.checker.language.explaining import Problem

from .broker import dispatch
from .broker.adoption import is_adopted
from .broker.bindings import warm
from .broker.executions import prepare, start, status, stop
from .broker.sessions import acquire, control, release
from .environment import crashes, shell
from .operator import complete as operator_complete
from .operator import prepare as operator_prepare
from .routes import BROKER_PREFIX, Answer, Channel, Reply, Route
from .state import Binding, Execution, Owner, Session, Turn, Workspace, holds_lease
from .values import SENT, ExecutionState, RuntimeState, WorkerCall

Json = dict[str, Any]
SIZES = {"Owner": 1, "Workspace": 1, "Session": 2, "Turn": 2, "Execution": 1, "Binding": 3}
PREFIX = BROKER_PREFIX
_OF_A_TURN = (warm, acquire, control, prepare, start, status, stop, release)
"""Sequences read best with these in the order in which a Turn sends them. Any other Broker route comes after."""
_OF_THE_NEIGHBOUR = (warm, acquire)
_GIVEN = ("broker", "t", "e", "worker_fails")


class Request(NamedTuple):
    route: Route
    fields: tuple[tuple[str, Value], ...] = ()
    worker_fails: bool = False
    session: str = "a"

    def spelled(self) -> Json:
        method, _, path = self.route.requests[0].partition(" ")
        path = path.replace("{turn}", "{runtimeSessionId}").replace("{execution}", "{executionCallId}")
        fields: Json = {name: getattr(value, "value", value) for name, value in self.fields if value is not False}
        if self.route is prepare:
            fields = {"tool": "shell" if fields.pop("shell", False) else "file", **fields}
        head = {"call": self.route.value, "method": method, "path": path, "session": self.session}
        return head | fields | ({"workerFails": True} if self.worker_fails else {})


class Standing(NamedTuple):
    replaced: bool
    adopted: bool
    holder: str | None


class Driver:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.events = problem, EVENTS
        first = perform(problem, problem.layout.initial, _open_sessions).target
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
        yield from (each._replace(worker_fails=True) for each in plain if each.route.worker_failure is not Answer.NONE)
        yield from (Request(each, session="b") for each in _OF_THE_NEIGHBOUR)

    def send(self, state: State, request: Request) -> tuple[Json, Outcome] | None:
        """The answer, with who holds the lease after it. None if the request cannot be made, or must wait."""
        outcome = perform(self.problem, state, _serve, request)
        if outcome.target is None:
            return None
        answer: Reply = outcome.emissions[-1]["answer"]
        spelled: Json = {"status": answer.status}
        if answer.code:
            spelled["state" if answer.status == 200 else "code"] = answer.code
        if answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
            spelled["terminal"] = True
        return spelled | {"lease": outcome.emissions[-1]["lease"]}, outcome

    def happen(self, state: State, event: str) -> Outcome:
        return perform(self.problem, state, lambda: self.events[event](_turn("a")))

    def standing(self, state: State) -> Standing:
        found: Standing = evaluate(self.problem, state, _standing)
        return found

    def refusals(self) -> set[str]:
        """The error codes that are the Broker's, or an extension's."""
        answers = self.problem.model.members(Reply)
        ours = (a for a in answers if not isinstance(a, Answer) or a.name.startswith(("RUNTIME_", "WORKSPACE_")))
        return {answer.code for answer in ours if (answer.status or 0) >= 400}


def _open_sessions() -> None:
    owner, workspace = new(Owner), new(Workspace)
    for first in (True, False):
        session = new(Session, workspace=workspace, owner=owner, first=first)
        session.turn = new(Turn, session=session)


def _turn(session: str) -> Turn:
    return next(t for t in Turn if t.session.first == (session == "a"))


def _standing() -> Standing:
    t = _turn("a")
    holder = next((session for session in "ab" if holds_lease(_turn(session))), None)
    return Standing(t.session.owner.replacement, is_adopted(t.session.owner, t), holder)


def _serve(request: Request) -> None:
    t, fields = _turn(request.session), dict(request.fields)
    e = execution(t) if "e" in parameters_of(request.route.function) else None
    if request.route is prepare:
        require(t.prepared is None or t.prepared.shell is fields["shell"], "a repeat names the same tool")
    answer = request.route.serve(broker=t.session.owner, t=t, e=e, worker_fails=request.worker_fails, **fields)
    require(not request.worker_fails or answer is request.route.worker_failure, "this call does not reach the worker")
    if e is not None:
        _dispatch(e)
    emit(answer=answer, lease=_standing().holder)


def _dispatch(e: Execution) -> None:
    """The dispatcher gets as far as it can before the next call."""
    if e.state is ExecutionState.DISPATCHING:
        dispatch.store_executing(e)
    if e.call is WorkerCall.SENDING and worker(e.turn).worker_alive:
        dispatch.tool_starts(e)
    elif e.call is WorkerCall.SENDING:
        dispatch.store_result(e)


def execution(t: Turn) -> Execution:
    return present(t.prepared, "nothing has been prepared")


def worker(t: Turn) -> Binding:
    return present(t.session.binding, "the Session has no worker")


def hear_from_worker(t: Turn) -> None:
    if t.prepared is not None and t.prepared.state in SENT and t.prepared.claim is not None:
        dispatch.store_result(t.prepared)


def replace_broker(t: Turn) -> None:
    """A new Broker process takes over. It has the rows and the live workers, and nothing from the old one's memory."""
    require(t.runtime is not RuntimeState.NONE, "there is nothing to take over")
    crashes.wipe_broker(None)
    t.session.owner.replacement = True


def finish_tool(t: Turn) -> None:
    """The running tool ends. The Broker that dispatched it, if it still lives, stores the result."""
    dispatch.tool_finishes(execution(t))
    hear_from_worker(t)


def finish_tool_with_open_pipe(t: Turn) -> None:
    """As tool-finishes, but a descendant of the Shell call keeps a pipe open, so the capture is incomplete."""
    shell.shell_forks(execution(t), True, True, False)
    finish_tool(t)


def kill_worker(t: Turn) -> None:
    """Session a's worker dies. A call to it that is open fails."""
    shell.end_worker(worker(t))
    hear_from_worker(t)


def reboot(t: Turn) -> None:
    """The host reboots: every worker dies, and a new Broker process takes over. No recovery scan has run yet."""
    replace_broker(t)
    crashes.host_reboots(t)


def fence(t: Turn) -> None:
    """An operator runs prepare on Session a's binding."""
    operator_prepare.operator_prepares(worker(t))


def recover(t: Turn) -> None:
    """The operator stops the worker and every writer, and runs complete to its end."""
    b = worker(t)
    shell.end_worker(b)
    operator_prepare.operator_writes_evidence(b)
    operator_complete.complete_begins(b)
    operator_complete.complete_retires_registration(b)
    operator_complete.complete_attests(b)
    operator_complete.complete_claims(b)
    operator_complete.complete_marks_lost(b)
    operator_complete.complete_abandons(b)
    operator_complete.complete_clears_holder(b)
    operator_complete.complete_releases_generation(b)
    operator_complete.complete_closes_audit(b)


EVENTS: Mapping[str, Callable[[Turn], None]] = {
    "broker-replaced": replace_broker,
    "tool-finishes": finish_tool,
    "tool-finishes-with-open-pipe": finish_tool_with_open_pipe,
    "worker-dies": kill_worker,
    "host-reboots": reboot,
    "operator-prepares": fence,
    "operator-completes": recover,
}
