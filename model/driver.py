"""The requests and events that fixtures are made of. Every answer comes from the model's own routes and steps.

Two Brokers share one store, and two Sessions one Workspace. Each Session has one Turn, and the first's has the calls.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

from quiesce.checker.language import new, require
from quiesce.checker.language.driving import Action, Problem, Ref, State, choices_of, evaluate, perform, sorts_of

from .broker.executions import prepare, start
from .broker.provisioning import warm
from .broker.sessions import acquire, release
from .fake import client, events, requests
from .routes import BROKER_PREFIX, Answer, Reply, Route, WorkerFailure
from .state import Binding, Execution, Owner, Session, Turn, Workspace, holds_lease

Json = dict[str, Any]
BROKERS, SESSIONS, CALLS = "AB", "ab", (1, 2)
SIZES = {"Owner": 2, "Workspace": 1, "Session": 2, "Turn": 2, "Execution": 2, "Binding": 3}
PREFIX = BROKER_PREFIX
_OF_THE_NEIGHBOUR = (warm, acquire, release)
_PLAIN, _UNUSUAL, _RARE = 2, 1, 4
"""What a step costs, and what each further demand on a stub adds."""


STORIES = [
    ("acquire a", "broker-replaced", "acquire a", "release a"),
    ("acquire a", "prepare a", "broker-replaced", "acquire a", "status e1", "stop e1", "release a"),
    (
        "warm a",
        "acquire a",
        "control a",
        "prepare a",
        "start e1",
        "release a",
        "tool-finishes",
        "status e1",
        "release a",
    ),
]
"""What a reader looks for first: a takeover, the cancel that follows one, and a whole Turn."""
OBSERVED = [(holds_lease, Ref("Turn", slot)) for slot in (1, 2)]
"""What is seen beside each answer."""


def prepare_in_order(broker: Owner, t: Turn, e: Execution | None, shell: bool, background: bool, first: bool) -> None:
    """A new call is the first, or else the second."""
    none = not any(True for _ in Execution)
    two = any(one is not other for one in Execution for other in Execution)
    require(e is not None or (none if first else not (none or two)), "it is another call's turn")
    requests.serve_prepare(broker, t, e, shell, background)


class Driver:
    def __init__(self, problem: Problem) -> None:
        self.problem, self._model = problem, problem.model
        first = perform(problem, problem.layout.initial, _open).target
        assert first is not None
        self.initial = first
        self.events = {**events.COMMON, **events.RARE, **events.steps_of(self._model, unprompted=True)}
        self.actions = [*self._requests(), *self._events()]

    def spelled(self, action: Action, state: State) -> Json:
        """As a fixture has it. A binding and a repeated prepare are known by what the state says of them."""
        found = dict(action.spelled)
        for each in action.arguments.values():
            if isinstance(each, Ref) and each.sort == "Binding":
                session = evaluate(self.problem, state, _session_of, each)
                found |= {"session": SESSIONS[session.slot - 1]}
            elif isinstance(each, Ref) and each.sort == "Execution" and action.function is prepare_in_order:
                found["tool"] = evaluate(self.problem, state, lambda e: requests.tool_name(e.shell, e.background), each)
        return found

    def expected(self, seen: tuple[int, ...]) -> Json:
        code, *holding = seen
        holder = next((name for name, held in zip(SESSIONS, holding, strict=True) if held), None)
        return requests.spell(self._model.members(Reply)[code]) | {"lease": holder}

    def about(self, step: Json) -> tuple[str, ...]:
        """The sorts of an event's subjects."""
        return tuple(sorts_of(self._model, self.events[step["event"]]).values())

    def refusals(self) -> set[str]:
        """The error codes that are the Broker's, or an extension's."""
        answers, prefixes = self._model.members(Reply), ("RUNTIME_", "WORKSPACE_", "WORKER_")
        ours = (a for a in answers if not isinstance(a, Answer) or a.name.startswith(prefixes))
        return {answer.code for answer in ours if (answer.status or 0) >= 400}

    def _requests(self) -> Iterator[Action]:
        for route in requests.broker_routes(self._model):
            choices = requests.fields_of(self._model, route)
            for values in product(*choices.values()):
                fields = dict(zip(choices, values, strict=True))
                calls = CALLS if route is prepare or requests.is_about_a_call(route) else CALLS[:1]
                for broker, call in product(BROKERS, calls):
                    yield from self._request(route, fields, broker, SESSIONS[0], call)
                if route in _OF_THE_NEIGHBOUR and not any(values):
                    yield from self._request(route, fields, BROKERS[0], SESSIONS[1], CALLS[0])

    def _request(self, route: Route, fields: Json, broker: str, session: str, call: int) -> Iterator[Action]:
        method, _, path = route.requests[0].partition(" ")
        path = path.replace("{turn}", "{runtimeSessionId}").replace("{execution}", "{executionCallId}")
        cast, named, cost = _cast(broker, session, call)
        head = {"call": route.value, "method": method, "path": path, "session": session} | named
        if route is prepare:
            reserved: Json = {"broker": cast["Owner"], "t": cast["Turn"], "first": call == CALLS[0], **fields}
            cost += _UNUSUAL * any(fields.values())
            yield Action(
                prepare_in_order,
                None,
                reserved | {"e": None},
                cost + _RARE * (call != CALLS[0]),
                head | requests.spell_fields(route, fields),
            )
            if not any(fields.values()):
                yield Action(prepare_in_order, None, reserved | {"e": cast["Execution"]}, cost + _UNUSUAL, head)
            return
        head |= requests.spell_fields(route, fields)
        function = requests.serve_call if requests.is_about_a_call(route) else requests.serve
        given: Json = {name: cast[sort] for name, sort in sorts_of(self._model, function).items()} | fields
        given |= {"worker_fails": False, "failure": WorkerFailure.ERROR}
        given |= {"held": False} if function is requests.serve_call else {}
        cost += _UNUSUAL * any(value is True for value in fields.values())
        yield Action(function, route, given, cost, head)
        if named or session != SESSIONS[0]:
            return
        for failure in requests.failures_of(route):
            plain = failure is WorkerFailure.ERROR
            spelled = head | {"workerFails": True} | ({} if plain else {"worker": failure.value})
            failing: Json = given | {"worker_fails": True, "failure": failure}
            yield Action(function, route, failing, cost + _RARE - plain, spelled)
        if route is start:
            yield Action(function, route, {**given, "held": True}, cost + _RARE, head | {"worker": requests.HELD})

    def _events(self) -> Iterator[Action]:
        for name, function in self.events.items():
            sorts = sorts_of(self._model, function)
            if choices_of(self._model, function) or not SIZES.keys() >= set(sorts.values()):
                continue
            brokers = BROKERS if "Owner" in sorts.values() else BROKERS[0]
            calls = CALLS if "Execution" in sorts.values() else CALLS[:1]
            bindings = range(1, SIZES["Binding"] + 1 if "Binding" in sorts.values() else 2)
            for broker, call, binding in product(brokers, calls, bindings):
                cast, named, cost = _cast(broker, SESSIONS[0], call)
                cast["Binding"] = Ref("Binding", binding)
                given = {parameter: cast[sort] for parameter, sort in sorts.items()}
                cost += _RARE * (name not in events.COMMON)
                yield Action(function, None, given, cost, {"event": name} | named, _is_current)


def events_for(action: Action) -> list[str]:
    """Those that a control must have for it, by the control's own names."""
    step = action.spelled
    events = [client.AS_IN_THE_CONTROL.get(step["event"], step)["event"]] if "event" in step else []
    return (
        events
        + ["broker-starts"] * ("broker" in step)
        + ["worker-call"] * bool(step.keys() & {"worker", "workerFails"})
    )


def is_by_itself(action: Action) -> bool:
    """It happens unasked where no control holds the tools back."""
    return action.function in (events.finish_tool, events.exit_background_process)


def needs_a_waiting_tool(action: Action) -> bool:
    """So does a Shell call, which a real worker cannot end without a publisher to take its output."""
    about_a_call = "event" in action.spelled and "e" in action.arguments
    return about_a_call or action.spelled.get("tool") in ("shell", "background")


def plain_name(action: Action) -> str:
    """Such as `stop e2`, `release b` or an event's. The first action with a name is the one with no options."""
    step = action.spelled
    subject = step.get("execution", "e1") if action.function is requests.serve_call else step.get("session")
    return step.get("event") or f"{step['call']} {subject}"


def _open() -> None:
    owners, workspace = [new(Owner) for _ in BROKERS], new(Workspace)
    for _ in SESSIONS:
        session = new(Session, workspace=workspace, owner=owners[0])
        session.turn = new(Turn, session=session)


def _cast(broker: str, session: str, call: int) -> tuple[dict[str, Ref], Json, int]:
    """The entities by sort, the keys that name those other than the first, and the cost."""
    slots = {"Owner": BROKERS.index(broker) + 1, "Workspace": 1, "Execution": call}
    slots |= dict.fromkeys(("Session", "Turn"), SESSIONS.index(session) + 1)
    named: Json = {"broker": broker} if broker != BROKERS[0] else {}
    named |= {"execution": f"e{call}"} if call != CALLS[0] else {}
    cost = _PLAIN + _RARE * (broker != BROKERS[0]) + _UNUSUAL * ((session, call) != (SESSIONS[0], CALLS[0]))
    return {sort: Ref(sort, slot) for sort, slot in slots.items()}, named, cost


def _is_current(b: Binding) -> bool:
    """An event names a binding by its Session."""
    return b.session.binding is b


def _session_of(b: Binding) -> Session:
    return b.session
