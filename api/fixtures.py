"""Call sequences for a Broker's unit tests: one for each answer, and enough more to kill every mutant of its steps."""

import json
from collections.abc import Hashable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from quiesce.api.choosing import Chosen
from quiesce.api.outputs import check_outputs
from quiesce.checker.mutation.actions import applied, moves_of, perform_action
from quiesce.checker.mutation.machine import Machine
from quiesce.checker.mutation.suite import Suite, suite
from quiesce.checker.mutation.walking import Edge, Graph
from quiesce.checker.mutation.walking import Path as Sequence
from quiesce.checker.problem import Problem, Scope, State

FORMAT = 1
Json = dict[str, Any]
_UNNAMED = ("call", "event", "method", "path", "expect")
_REPLACING = ("broker-replaced", "host-reboots")


class Fixtures:
    def __init__(self, chosen: Chosen) -> None:
        catalog, model = chosen.catalog, chosen.catalog.model
        self.module, self.client = catalog.needed_part("driver"), catalog.needed_part("client")
        self._fake = catalog.needed_part("served")
        self.problem = Problem(model, chosen.contract, Scope("fixtures", model.sizes(self.module.SIZES)))
        self.driver = self.module.Driver(self.problem)
        self.observed = [applied(model, *each) for each in self.module.OBSERVED]
        self.machine = Machine(self.problem, moves_of(model, self.driver.actions), self.observed)
        self.graph = Graph(self.machine, self.driver.initial)

    @cached_property
    def suite(self) -> Suite:
        stories = [tuple(self.plain[name] for name in story) for story in self.module.STORIES]
        return suite(self.graph, self._topic, [story for story in stories if self.graph.allows(story)])

    @cached_property
    def plain(self) -> dict[str, int]:
        """The moves with no options, by their names."""
        return {self.module.plain_name(action): at for at, action in reversed(list(enumerate(self.driver.actions)))}

    def _topic(self, edge: Edge) -> Hashable:
        """Each answer of each route has an example."""
        answer = self.driver.expected(edge.result.seen)
        return self.driver.actions[edge.move].spelled["call"], *(v for key, v in answer.items() if key != "lease")

    def step(self, state: State, move: int) -> Json:
        step: Json = self.driver.spelled(self.driver.actions[move], state)
        return step

    def steps(self, sequence: Sequence) -> list[Json]:
        found = []
        for state, edge in self.graph.walk(sequence):
            step = self.step(state, edge.move)
            found.append(step | ({"expect": self.driver.expected(edge.result.seen)} if "call" in step else {}))
        return found

    def reasons(self, state: State, move: int) -> list[str]:
        return [note.text for note in perform_action(self.problem, state, self.driver.actions[move]).notes]

    def written(self) -> list[Json]:
        with closing(self._fake.Served(self.problem, self._fake.Setup(manual=True))) as served:
            target = _InProcess(self._fake, served, self.module.BROKERS)
            found = [self._fixture(sequence, target) for sequence in self.suite.paths]
        return sorted(found, key=lambda fixture: fixture["broker"] != "warm")

    def _fixture(self, sequence: Sequence, target: "_InProcess") -> Json:
        steps, (*_, (state, last)) = self.steps(sequence), self.graph.walk(sequence)
        replaced = any(step.get("event") in _REPLACING for step in steps)
        head = {"name": name_of(steps), "broker": "replacement" if replaced else "warm", "needs": needs_of(steps)}
        return head | {"why": self.reasons(state, last.move), "steps": list(self._in_full(steps, target))}

    def _in_full(self, steps: list[Json], target: "_InProcess") -> Iterator[Json]:
        """With the bodies that the fake Broker has. It runs the plain functions, so this also checks each answer."""
        target.happen({"event": "reset"})
        talk = self.client.Conversation(target, {name: f"session-{name}" for name in self.module.SESSIONS})
        for step in steps:
            if "event" in step:
                yield step | {"control": talk.happen(step, self.driver.about(step))}
                continue
            heard, full = talk.call({key: value for key, value in step.items() if key != "expect"})
            assert heard == step["expect"], f"{name_of(steps)}: the fake Broker answers {heard}, {full}"
            yield step | full


class _InProcess:
    def __init__(self, fake: Any, served: Any, brokers: str) -> None:
        self._fake, self._served = fake, served
        for name in brokers:
            self.happen({"event": "broker-starts", "broker": name})

    def send(self, broker: str, request: Any) -> tuple[int, object]:
        body = json.dumps(request.body).encode() if request.body else b""
        exchange = self._served.request(broker, self._fake.HttpRequest(request.method, request.target, body))
        return exchange.status, exchange.body

    def happen(self, event: Json) -> None:
        self._served.happen(event)

    def rows(self) -> Json:
        rows: Json = self._served.state()
        return rows


def name_of(steps: list[Json]) -> str:
    return f"{', '.join(map(brief, steps))} -> {answer_text(steps[-1]['expect'])}"


def answer_text(answer: Json) -> str:
    return f"{answer['status']} {answer.get('code') or answer.get('state') or ''}".strip()


def brief(step: Json) -> str:
    words = {"session": "Session {}", "broker": "Broker {}"}
    fields = ((name, value) for name, value in step.items() if name not in _UNNAMED and value not in ("file", "a"))
    marks = [name if value is True else words.get(name, "{}").format(value) for name, value in fields]
    return str(step.get("call") or step["event"]) + (f" ({', '.join(marks)})" if marks else "")


def needs_of(steps: list[Json]) -> list[str]:
    """What a stub must be able to do, beyond answering one Broker's calls about one execution."""
    events = {step["event"] for step in steps if "event" in step}
    return sorted(
        events | {key for step in steps for key in ("broker", "execution", "workerFails", "worker") if key in step}
    )


def fixtures_json(chosen: Chosen, output: Path | None) -> str:
    check_outputs([output], [chosen.catalog])
    made = Fixtures(chosen)
    found = made.written()
    needed = {need for fixture in found for need in fixture["needs"]}
    head = {
        "format": FORMAT,
        "contract": chosen.contract.name,
        "changes": chosen.contract.changes,
        "prefix": made.module.PREFIX,
        "events": {name: event.__doc__ for name, event in made.driver.events.items() if name in needed},
        "neverGiven": sorted(made.driver.refusals() - {each["steps"][-1]["expect"].get("code") for each in found}),
        "mutantsKilled": made.suite.killed,
    }
    return json.dumps(head, indent=1).removesuffix("\n}") + f',\n "fixtures": [\n{_listed(map(_text, found))}\n ]\n}}'


def _text(fixture: Json) -> str:
    """One line for its head and one for each step, so that a diff of two files can be read."""
    head = json.dumps({key: value for key, value in fixture.items() if key != "steps"}).removesuffix("}")
    return f'  {head}, "steps": [\n{_listed(f"   {json.dumps(step)}" for step in fixture["steps"])}\n  ]}}'


def _listed(texts: Iterator[str]) -> str:
    return ",\n".join(texts)
