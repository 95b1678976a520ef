"""The model's state behind the fake: it takes steps, lets time pass, and keeps what the steps have broken."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from quiesce.checker.language.driving import LiveWorld, Outcome, Problem, State

from ..state import Execution, Session, Turn
from ..values import RUNNING
from . import events
from .envelope import outside_the_model
from .ledger import Json, Ledger
from .script import Script

MOST_ROUNDS = 100
"""Of scans and sweeps, before they are taken never to come to rest."""


@dataclass(frozen=True)
class Setup:
    manual: bool = False
    """A tool runs until an event ends it."""
    tenant: str = "tenant"
    workspace: str = "workspace"


class Stage:
    def __init__(self, problem: Problem, setup: Setup, state: State | None = None) -> None:
        self.problem, self.setup, self.script = problem, setup, Script()
        self.world = LiveWorld(problem, state or problem.layout.initial)
        self.ledger = Ledger(self.world, setup.tenant, setup.workspace)
        self.broken: dict[str, Json] = {}
        """By property: the request or event that first broke it, and how often that has happened."""
        self.unanswered: list[Json] = []
        self.doing = ""
        self._unprompted = [problem.model.step_of[each] for each in events.steps_of(problem.model, True).values()]

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Around one request or event."""
        with self.world.entered():
            try:
                yield
            finally:
                self.ledger.tidy()

    def attempt(self, function: Callable[..., Any], *arguments: object, **named: object) -> Outcome:
        outcome = self.world.attempt(function, *arguments, **named)
        if not outcome.refused:
            self.ledger.note(outcome)
            for name in sorted(outcome.broken):
                self.note_broken(name)
        return outcome

    def note_broken(self, name: str) -> None:
        first = {"property": name, "meaning": self.problem.model.properties[name].meaning, "by": self.doing, "times": 0}
        self.broken.setdefault(name, first)["times"] += 1

    def await_step(self, t: Turn, function: Callable[[], object]) -> Outcome:
        """A request that must wait does so while the Broker's own work on its Turn goes on."""
        for _ in range(MOST_ROUNDS):
            outcome = self.attempt(function)
            if not outcome.refused:
                return outcome
            if not any(self._take_unprompted({each}) for each in (t, *self.ledger.calls_of(t), t.binding)):
                break
        raise outside_the_model(outcome.refused.text if outcome.refused else "")

    def _take_unprompted(self, about: set[object] | None = None) -> bool:
        choices = ((step, values) for step in self._unprompted for values in self.world.choices(step))
        taken = [self.attempt(s.function, *values) for s, values in choices if about is None or about & set(values)]
        return any(outcome.changes or outcome.created for outcome in taken if not outcome.refused)

    def let_time_pass(self) -> bool:
        """Every scan and sweep runs until none has more to do. False if they never come to rest."""
        self.world.unshelve(Session)
        return not all(self._take_unprompted() for _ in range(MOST_ROUNDS))

    def end_tool(self, e: Execution, how: Callable[[Execution], None], result: Json | None = None) -> Outcome:
        outcome = self.attempt(how, e)
        if not outcome.refused:
            queued = self.script.tool_results
            self.ledger.row(e).result = result or (queued.pop(0) if queued else None)
        return outcome

    def let_tool_finish(self, e: Execution) -> None:
        if not self.setup.manual and e.call in RUNNING:
            self.end_tool(e, events.finish_tool)
