"""A test's events, from their JSON to the model's steps."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import cached_property

from quiesce.checker.language import Entity
from quiesce.checker.language.driving import Outcome, choices_of, sorts_of

from ..broker.executions import start, stop
from ..broker.provisioning import warm
from ..broker.sessions import control
from ..routes import Delivery, Route, WorkerFailure
from ..state import Execution, Owner, Session, Turn
from ..values import Late
from . import envelope, events, requests
from .envelope import Refusal
from .ledger import FIRST_BROKER, E, Json
from .script import Fault
from .stage import Stage

SUBJECTS = ("event", "broker", "session", "runtimeSession", "execution")
_FAULTS = [each.value for each in Delivery if each is not Delivery.DELIVERED]
_OTHER_NAMES = {"cancel": stop, "publisher": control}
_HOST_WIDE = (events.kill_broker, events.replace_broker, events.reboot)


def malformed(message: str) -> Refusal:
    return Refusal(400, "quiesce_invalid_event", message)


def impossible(reason: str) -> Refusal:
    return Refusal(409, "quiesce_event_impossible", f"This cannot happen now: {reason}.")


def one_of(what: str, given: object, names: Collection[str]) -> str:
    if not (isinstance(given, str) and given in names):
        near = get_close_matches(str(given)[:80], names, 3) if len(names) > 12 else names
        raise malformed(f"There is no {what} {str(given)[:80]}." + f" Try {', '.join(near)}." * bool(near))
    return given


def takes(event: Json, *keys: str) -> None:
    """A misspelt key would leave a test passing for the wrong reason."""
    if others := sorted(event.keys() - {*SUBJECTS, *keys}):
        raise malformed(f"{event['event']} takes no {others[0][:80]}" + (f", only {', '.join(keys)}." if keys else "."))


class Happening:
    """One event. A subject that it does not name is Broker A, or the latest Session, Runtime Session or call."""

    def __init__(self, stage: Stage, event: Json, brokers: Collection[str]) -> None:
        self.stage, self.ledger, self.event, self._brokers = stage, stage.ledger, event, brokers

    def take(self, others: Collection[str]) -> None:
        """`others` are the names of the events that its caller takes."""
        named = {**events.steps_of(self.stage.problem.model), **events.COMMON, **events.RARE, **events.OF_THE_CONTROL}
        own: dict[str, Callable[[], None]] = {
            **dict.fromkeys(_FAULTS, self._script_fault),
            "worker-finishes": self._finish_tool,
            "tool-result": self._script_tool_result,
            "control-result": self._script_control_result,
            "session-opens": self._open_session,
            "time-passes": self._let_time_pass,
        }
        name = self.stage.doing = one_of("event", self.event.get("event"), [*own, *named, *others])
        for key in SUBJECTS[1:]:
            if key in self.event and not envelope.matches(".{1,512}", self.event[key]):
                raise malformed(f"{key} must be a name or an id.")
        own[name]() if name in own else self._take_step(named[name])

    @cached_property
    def broker(self) -> Owner:
        """One that only takes a claim needs no socket, so it need not have been started."""
        name = self.event.get("broker", FIRST_BROKER)
        if name not in self._brokers and events.RARE.get(self.event["event"]) is not events.take_idle_claim:
            raise impossible(f"no Broker {name} has been started")
        return self.ledger.broker(name)

    @cached_property
    def execution(self) -> Execution:
        if "execution" in self.event:
            return self._find(Execution, "execution")
        named = self.event.keys() & {"session", "runtimeSession"}
        calls = self.ledger.calls_of(self.turn) if named else [self.ledger.find(Execution, self.ledger.latest_call)]
        if not (calls and (latest := calls[-1])):
            raise impossible("nothing has been prepared")
        return latest

    @cached_property
    def turn(self) -> Turn:
        if "execution" in self.event:
            t = self.execution.turn
        elif "runtimeSession" in self.event:
            t = self._find(Turn, "runtimeSession")
        else:
            s = self._session()
            t = self.ledger.find(Turn, self.ledger.row(s).latest) or self.ledger.blank_turn(s)
        t.session.turn = t
        self.ledger.bring_forward(t.session.owner, t)
        return t

    def _session(self) -> Session:
        if "session" in self.event:
            return self.ledger.session(self.event["session"])
        if not self.ledger.latest_session:
            raise impossible("no Session has been named yet")
        return self.ledger.session(self.ledger.latest_session)

    def _find(self, sort: type[E], key: str) -> E:
        found = self.ledger.find(sort, self.event[key])
        if found is None:
            raise impossible(f"there is no {key} {self.event[key]}")
        return found

    def _subject(self, sort: str) -> Entity:
        if sort in ("Owner", "Execution"):
            return self.broker if sort == "Owner" else self.execution
        t, world = self.turn, self.stage.world
        known = {"Turn": t, "Session": t.session, "Workspace": t.session.workspace, "Binding": t.session.binding}
        added = (each for each, ref in reversed(world.refs.items()) if ref.sort == sort)
        if (found := known[sort] if sort in known else next(added, None)) is None:
            raise impossible(f"the Session has no {sort}")
        return found

    def _take_step(self, function: events.Event) -> None:
        model = self.stage.problem.model
        choices = choices_of(model, function)
        takes(self.event, *map(envelope.camel_case, choices))
        given: Json = {name: self._subject(sort) for name, sort in sorts_of(model, function).items()}
        for name, values in choices.items():
            spellings = requests.spellings(values)
            key = envelope.camel_case(name)
            given[name] = spellings[one_of(f"value of {key}", str(self.event.get(key)).lower(), spellings)]
        if function in _HOST_WIDE:
            self.stage.world.unshelve(Session)
        _happened(self.stage.attempt(function, **given))
        if function in _HOST_WIDE:
            self.ledger.forget_broker(None if function is events.reboot else self.ledger.id(self.broker))

    def _finish_tool(self) -> None:
        takes(self.event, "reply", "capture", "result")
        held = "reply" in self.event and one_of("reply", self.event["reply"], ("held", "delivered")) == "held"
        capture = one_of("capture", self.event.get("capture", "complete"), ("complete", "partial", "unavailable"))

        def finish(e: Execution) -> None:
            if capture != "complete":
                events.leave_pipe_open(e)
            (events.finish_with_reply_held if held else events.finish_tool)(e)

        outcome = self.stage.end_tool(self.execution, finish, self._tool_result() if "result" in self.event else None)
        _happened(outcome, "" if self.stage.setup.manual else "; without --manual, a tool finishes at once")

    def _tool_result(self) -> Json:
        if not isinstance(result := self.event.get("result"), dict):
            raise malformed("result must be an object, with executionStatus, responseParts or error.")
        return result

    def _script_tool_result(self) -> None:
        takes(self.event, "result")
        self.stage.script.tool_results.append(self._tool_result())

    def _script_control_result(self) -> None:
        takes(self.event, "result")
        self.stage.script.control_results.append(self.event.get("result"))

    def _script_fault(self) -> None:
        event, delivery = self.event, Delivery(self.event["event"])
        takes(event, "route", "after", "times", *["worker"] * (delivery is Delivery.WORKER_FAILED))
        if event.keys() & {"execution", "runtimeSession"}:
            raise malformed("A fault waits for a route, and can be narrowed only by broker and session.")
        routes = {each.value: each for each in requests.broker_routes(self.stage.problem.model)} | _OTHER_NAMES
        route = routes[one_of("route", event.get("route"), routes)]
        fault = Fault(route, delivery, broker=event.get("broker"), session=event.get("session"))
        fault.after, fault.times = _count(event, "after", 0), _count(event, "times", 1)
        if delivery is Delivery.TIMED_OUT and route.late is Late.NONE:
            raise impossible(f"a {route.value} that times out is a lost request or a lost reply")
        if delivery is Delivery.WORKER_FAILED:
            _choose_failure(fault, route, event.get("worker", WorkerFailure.ERROR.value))
        self.stage.script.faults.append(fault)

    def _open_session(self) -> None:
        takes(self.event, "workspaceId", "tenantId")
        ids = [envelope.text(self.event, key) if key in self.event else "" for key in ("workspaceId", "tenantId")]
        id_, workspace = envelope.session_id(self.event, "session"), self.ledger.workspace(*ids)
        if ids[1] not in ("", self.ledger.row(workspace).tenant):
            raise impossible("the Workspace is another tenant's")
        if self.ledger.session(id_, workspace).workspace is not workspace:
            raise impossible("the Session is on another Workspace")

    def _let_time_pass(self) -> None:
        takes(self.event)
        if not self.stage.let_time_pass():
            raise impossible("the Broker's own steps have run, and never come to rest")


def _happened(outcome: Outcome, advice: str = "") -> None:
    if outcome.refused:
        raise impossible(outcome.refused.text + advice)


def _count(event: Json, key: str, least: int) -> int:
    if type(number := event.get(key, least)) is not int or number < least:
        raise malformed(f"{key} must be a whole number, at least {least}.")
    return number


def _choose_failure(fault: Fault, route: Route, name: object) -> None:
    fault.held = one_of("worker", name, [*(each.value for each in WorkerFailure), requests.HELD]) == requests.HELD
    if not requests.failures_of(route) or (fault.held and route not in (start, warm)):
        raise impossible(f"the model's {route.value} makes no call to the worker that could go wrong in that way")
    fault.failure = WorkerFailure.ERROR if fault.held else WorkerFailure(name)
