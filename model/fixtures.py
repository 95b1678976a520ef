"""Call sequences for a Broker's unit tests. Every answer comes from running the Broker's routes in this model.

A search tries every order of the actions below, and keeps the shortest sequence that ends in each distinct answer.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from quiesce.checker import plain
from quiesce.checker.language import emit, new, present, require
from quiesce.checker.problem import Problem, State

from . import broker, crashes, descendants, dispatch, operator_complete, operator_prepare
from .bindings import check_binding
from .routes import BROKER_PREFIX, ENDPOINTS, Answer, Route
from .state import Binding, Execution, Owner, Session, Turn, Workspace, holds_lease
from .values import SENT, Call, ExecutionState, RuntimeState, Tool

SIZES = {"Owner": 1, "Workspace": 1, "Session": 2, "Turn": 2, "Execution": 1, "Binding": 3}
REFUSALS = [answer for answer in Answer if answer.name.startswith(("RUNTIME_", "WORKSPACE_"))]
Json = dict[str, Any]


def open_sessions() -> None:
    owner, workspace = new(Owner), new(Workspace)
    for main in (True, False):
        session = new(Session, workspace=workspace, owner=owner, main=main)
        session.turn = new(Turn, session=session)


def execution(t: Turn) -> Execution:
    return present(t.prepared, "nothing has been prepared")


def worker(t: Turn) -> Binding:
    return present(t.session.binding, "the Session has no worker")


def prepare(t: Turn, tool: Tool) -> Answer:
    require(t.prepared is None or t.prepared.shell == (tool is Tool.SHELL), "a repeat names the same tool")
    t.tool = tool
    answer = broker.prepare(t.session.owner, t)
    t.tool = Tool.NONE
    return answer


def start(t: Turn) -> Answer:
    """The dispatcher gets as far as it can before the next call."""
    e = execution(t)
    answer = broker.start(t.session.owner, e)
    if e.state is ExecutionState.DISPATCHING:
        dispatch.store_executing(e)
    if e.call is Call.SENDING and worker(t).worker_alive:
        dispatch.tool_starts(e)
    elif e.call is Call.SENDING:
        dispatch.store_result(e)
    return answer


def with_failing_worker(answer: Answer, expected: Answer) -> Answer:
    require(answer is expected, "this call does not reach the worker")
    return answer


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
    descendants.shell_forks(execution(t), True, True, False)
    finish_tool(t)


def kill_worker(t: Turn) -> None:
    """Session a's worker dies. A call to it that is open fails."""
    descendants.end_worker(worker(t))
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
    descendants.end_worker(b)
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


@dataclass(frozen=True)
class Request:
    route: Route
    answer: Callable[[Turn], Answer]
    arguments: Json = field(default_factory=dict)
    session: str = "a"
    """Session b shares a's Workspace. Its request ends a sequence."""


REQUESTS = (
    Request(Route.WARM, lambda t: check_binding(t.session.owner, t.session)),
    Request(Route.ACQUIRE, lambda t: broker.acquire(t.session.owner, t, False)),
    Request(Route.CONTROL, lambda t: broker.control(t.session.owner, t)),
    Request(Route.PREPARE, lambda t: prepare(t, Tool.FILE), {"tool": "file"}),
    Request(Route.PREPARE, lambda t: prepare(t, Tool.SHELL), {"tool": "shell"}),
    Request(Route.START, start),
    Request(Route.STATUS, lambda t: broker.status(t.session.owner, execution(t), False)),
    Request(Route.STATUS, lambda t: broker.status(t.session.owner, execution(t), True), {"reconcile": True}),
    Request(Route.STOP, lambda t: broker.stop(t.session.owner, execution(t))),
    Request(Route.RELEASE, lambda t: broker.release(t.session.owner, t, True)),
    Request(
        Route.ACQUIRE,
        lambda t: with_failing_worker(broker.acquire(t.session.owner, t, True), Answer.RUNTIME_SESSION_ACQUIRE_FAILED),
        {"workerFails": True},
    ),
    Request(
        Route.RELEASE,
        lambda t: with_failing_worker(broker.release(t.session.owner, t, False), Answer.RUNTIME_SESSION_RELEASE_FAILED),
        {"workerFails": True},
    ),
    Request(Route.WARM, lambda t: check_binding(t.session.owner, t.session), session="b"),
    Request(Route.ACQUIRE, lambda t: broker.acquire(t.session.owner, t, False), session="b"),
)
EVENTS: dict[str, Callable[[Turn], None]] = {
    "broker-replaced": replace_broker,
    "tool-finishes": finish_tool,
    "tool-finishes-with-open-pipe": finish_tool_with_open_pipe,
    "worker-dies": kill_worker,
    "host-reboots": reboot,
    "operator-prepares": fence,
    "operator-completes": recover,
}


def fixtures(problem: Problem) -> Json:
    found = sorted(_search(problem), key=lambda fixture: fixture["broker"] != "warm")
    given = {fixture["steps"][-1]["expect"].get("code") for fixture in found}
    return {
        "prefix": BROKER_PREFIX,
        "events": {name: event.__doc__ for name, event in EVENTS.items()},
        "neverGiven": sorted({answer.code for answer in REFUSALS} - given),
        "fixtures": found,
    }


def _search(problem: Problem) -> Iterator[Json]:
    first = _run(problem, problem.layout.initial, open_sessions).target
    assert first is not None
    queue, seen, kept = deque([(first, list[Json]())]), {first}, set()
    while queue:
        state, before = queue.popleft()
        replaced, adopted, holder = plain.evaluate(problem, state, _standing)
        for step, outcome in _steps(problem, state):
            assert outcome.target is not None
            if "call" in step:
                why = [note.text for note in outcome.notes]
                key = (replaced, adopted, step["call"], step["session"], holder, *step["expect"].items(), *why)
                if (key, bool(outcome.changes)) not in kept:
                    kept.add((key, bool(outcome.changes)))
                    yield _fixture("replacement" if replaced else "warm", [*before, step], why)
            if outcome.target not in seen and step.get("session") != "b":
                seen.add(outcome.target)
                queue.append((outcome.target, [*before, step]))


def _steps(problem: Problem, state: State) -> Iterator[tuple[Json, plain.Outcome]]:
    for request in REQUESTS:
        if (outcome := _run(problem, state, _answer, request)).target is not None:
            yield _call(request, **outcome.emissions[-1]), outcome
    for name, event in EVENTS.items():
        if (outcome := _run(problem, state, lambda event: event(_turn("a")), event)).target is not None:
            yield {"event": name}, outcome


def _run(problem: Problem, state: State, function: Callable[..., None], *arguments: object) -> plain.Outcome:
    step = replace(problem.model.steps[0], parameters=(), function=lambda: function(*arguments))
    return plain.run(problem, state, step, (), budgeted=False)


def _turn(session: str) -> Turn:
    return next(t for t in Turn if t.session.main == (session == "a"))


def _answer(request: Request) -> None:
    emit(answer=request.answer(_turn(request.session)), lease=_standing()[2])


def _standing() -> tuple[bool, bool, str | None]:
    t = _turn("a")
    holder = next((session for session in "ab" if holds_lease(_turn(session))), None)
    return t.session.owner.replacement, broker.is_adopted(t.session.owner, t), holder


def _call(request: Request, answer: Answer, lease: str | None) -> Json:
    method, _, path = ENDPOINTS[request.route].requests[0].partition(" ")
    expect: Json = {"status": answer.status}
    if answer.code:
        expect["state" if answer.status == 200 else "code"] = answer.code
    if answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED:
        expect["terminal"] = True
    path = path.replace("{turn}", "{runtimeSessionId}").replace("{execution}", "{executionCallId}")
    head = {"call": request.route.value, "method": method, "path": path, "session": request.session}
    return head | request.arguments | {"expect": expect | {"lease": lease}}


def _fixture(kind: str, steps: list[Json], why: list[str]) -> Json:
    def brief(step: Json) -> str:
        marks = [word for word in ("reconcile", "workerFails") if word in step] + ["shell"] * ("shell" in step.values())
        marks += ["Session b"] * (step.get("session") == "b")
        return str(step.get("event") or step["call"] + (f" ({', '.join(marks)})" if marks else ""))

    expect = steps[-1]["expect"]
    answer = f"{expect['status']} {expect.get('code') or expect.get('state') or ''}".strip()
    return {"name": f"{', '.join(map(brief, steps))} -> {answer}", "broker": kind, "why": why, "steps": steps}
