"""One request while it is answered: who asks, about what, and the way from there into the model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from quiesce.checker.language import emit
from quiesce.checker.language.driving import Outcome

from ..broker.adoption import check_adopted, is_adopted
from ..broker.executions import prepare
from ..calls import call
from ..routes import Answer, Delivery, Reply, Route, WorkerFailure
from ..state import Execution, Owner, Session, Turn
from . import bodies, envelope, events, requests
from .envelope import Refusal
from .ledger import Json, Ledger
from .script import Fault
from .stage import Stage


class Unanswered(Exception):
    """The request has had its effect, if any, and its caller hears nothing."""


@dataclass
class Asking:
    stage: Stage
    broker: Owner
    fields: Json
    """Those of the body or the query."""
    ids: dict[str, str]
    """Those of the path, by the names in the route's braces."""
    verb: str
    """The last word of the path."""
    fault: Fault | None = None
    outcome: Outcome = field(default_factory=Outcome)
    """That of the model's step, once it has been taken."""

    @property
    def ledger(self) -> Ledger:
        return self.stage.ledger

    @cached_property
    def session(self) -> Session:
        return self.ledger.session(envelope.session_id(self.fields, "harnessSessionId"))

    @cached_property
    def runtime_id(self) -> str:
        return envelope.session_id(
            {"runtimeSessionId": self.ids["turn"]} if "turn" in self.ids else self.fields, "runtimeSessionId"
        )

    @cached_property
    def turn(self) -> Turn:
        """Another Session's Runtime Session is a conflict only to a Broker that remembers it."""
        found = self.ledger.find(Turn, self.runtime_id)
        if found is not None and found.session is not self.session:
            self.ledger.bring_forward(self.broker, found)
            if is_adopted(self.broker, found) or self.verb in ("acquire", "release"):
                raise Refusal(409, "runtime_session_conflict", "The Runtime Session is another Session's.")
            return self.ledger.blank_turn(self.session)
        t = self.session.turn = found or self.ledger.blank_turn(self.session, self.runtime_id)
        self.ledger.bring_forward(self.broker, t)
        return t

    def execution(self, id_: str = "") -> Execution:
        e = self.ledger.find(Execution, id_ or self.ids["execution"])
        if e is None:
            raise Refusal(404, "runtime_execution_not_found", "There is no such execution.")
        if e.turn.session is not self.session or self.ledger.id(e.turn) != self.runtime_id:
            raise Refusal(409, "runtime_execution_conflict", "The execution is another Runtime Session's.")
        return e

    def echo(self, **more: object) -> Json:
        ids = {"harnessSessionId": self.ledger.id(self.session)}
        ids |= {"runtimeSessionId": self.runtime_id} if "runtime_id" in vars(self) else {}
        return {"protocolVersion": 1, **ids, **more}

    def check_ready(self) -> None:
        t = self.turn
        self.accepted(self.answer_of(self.stage.attempt(lambda: emit(answer=check_adopted(self.broker, t)))))

    def unless_unready(self, refusal: Refusal) -> Refusal:
        """The Broker makes some checks of the envelope only after that of the Runtime Session."""
        try:
            self.check_ready()
        except Refusal as earlier:
            return earlier
        return refusal

    def ask(self, route: Route, t: Turn, e: Execution | None = None, **fields: Any) -> Reply:
        """The model's answer, whatever it is."""
        fault = self.fault if self.fault and self.fault.route is route else Fault(route, Delivery.DELIVERED)
        failing = fault.delivery is Delivery.WORKER_FAILED and not fault.held
        worker: Json = {"worker_fails": failing, "failure": fault.failure if failing else WorkerFailure.ERROR}

        def serve() -> None:
            if fault.delivery is Delivery.TIMED_OUT:
                t.session.owner = self.broker
                call(route, t, Delivery.TIMED_OUT, e, **fields)
            elif route is prepare:
                requests.serve_prepare(self.broker, t, e, bool(fields["shell"]), False)
            elif e is not None:
                requests.serve_call(route, self.broker, e, held=fault.held, **worker, **fields)
            elif fault.held:
                events.hang_warm(self.broker, t)
            else:
                requests.serve(route, self.broker, t, **worker, **fields)

        outcome = self.stage.await_step(t, serve)
        if fault.delivery is Delivery.TIMED_OUT or not outcome.emissions:
            raise Unanswered
        return self.answer_of(outcome)

    def answer_of(self, outcome: Outcome) -> Reply:
        self.outcome = outcome
        answer: Reply = outcome.emissions[-1]["answer"]
        return answer

    def accepted(self, answer: Reply, e: Execution | None = None) -> Reply:
        """Raises the model's refusal."""
        if answer in (Answer.NONE, Answer.PENDING) or answer.status is None:
            raise Unanswered
        if answer.status >= 400:
            raise bodies.refusal(answer, [note.text for note in self.outcome.notes], self.ledger.id(e) if e else "")
        return answer
