"""What a test has arranged for calls that are yet to come."""

from dataclasses import dataclass

from ..routes import Delivery, Route, WorkerFailure
from .requests import HELD


@dataclass
class Fault:
    route: Route
    delivery: Delivery
    failure: WorkerFailure = WorkerFailure.ERROR
    held: bool = False
    """The Broker's own request to the worker is held up, and has not failed."""
    after: int = 0
    """How many calls pass first."""
    times: int = 1
    broker: str | None = None
    session: str | None = None

    def spelled(self) -> dict[str, object]:
        """As the event that arranges it."""
        found: dict[str, object] = {"event": self.delivery.value, "route": self.route.value}
        if self.delivery is Delivery.WORKER_FAILED:
            found["worker"] = HELD if self.held else self.failure.value
        optional = {"after": self.after, "times": self.times, "broker": self.broker, "session": self.session}
        return found | {name: value for name, value in optional.items() if value}


class Script:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.tool_results: list[dict[str, object]] = []
        self.control_results: list[object] = []

    def next_fault(self, route: Route, broker: str, session: str) -> Fault | None:
        """A call counts toward the first fault that is waiting for it, and no other."""
        for fault in self.faults:
            if fault.route is route and fault.broker in (None, broker) and fault.session in (None, session):
                if fault.after:
                    fault.after -= 1
                    return None
                fault.times -= 1
                self.faults = [each for each in self.faults if each.times]
                return fault
        return None
