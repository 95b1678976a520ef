"""What each route answers in a situation. The model's own handlers are run, on one state of each kind."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from typing import Generic, NamedTuple

from quiesce.checker import ir, plain
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explore.failures import scenario_of
from quiesce.checker.explore.replay import Counterexample, TakenStep, replay
from quiesce.checker.explore.space import Action, N, union
from quiesce.checker.language import Fair, Handler
from quiesce.checker.lifting.model import lift_action
from quiesce.checker.problem import Problem, State
from quiesce.checker.questions.kinds import Place, WatchedWorld, key_of, kinds
from quiesce.checker.questions.rows import RowReader
from quiesce.checker.questions.situation import Situation
from quiesce.checker.results.questions import Answered
from quiesce.checker.results.story import Arrow
from quiesce.checker.stepper import Stepper, Transition


class Costed(NamedTuple):
    faults: int
    answer: Answered


class _Heard(NamedTuple):
    node: int
    arrow: Arrow
    notes: Sequence[plain.Reason]


class _Way(NamedTuple):
    actions: tuple[Action, ...]
    codes: tuple[str, ...]
    """Of each answer on the way, empty for a success."""


@cache
def _reads(model: ir.Model, route: Handler) -> list[tuple[str, str]]:
    return sorted(ir.fields_read(*ir.statements(lift_action(model, route.function).body)))


def deciding(problem: Problem, routes: Sequence[Handler]) -> list[ir.Expr]:
    """All on which the routes' handlers depend."""
    fields, sizes = dict.fromkeys(f for route in routes for f in _reads(problem.model, route)), problem.scope.sizes
    return [key_of(problem.model, (sort, slot + 1, name)) for sort, name in fields for slot in range(sizes[sort])]


class Asker(Generic[N]):
    def __init__(
        self, situation: Situation[N], formatter: Formatter, reader: RowReader, given: Mapping[str, str]
    ) -> None:
        self._situation, self._formatter, self._reader = situation, formatter, reader
        self._problem, self._given = formatter.problem, reader.members(given)
        self._narrator = formatter.narration(formatter.problem)
        self._routes: list[Handler] = reader.words.routes(self._problem.model)
        self._followed: dict[str, set[State]] = {}
        self._told: set[tuple[str, tuple[str, ...]]] = set()

    def answers(self) -> Iterator[tuple[str, Costed]]:
        """With each route's name. The cheapest of equal answers is the one that is given."""
        findings, space = self._situation.findings, self._situation.findings.space
        for route in self._routes:
            heard = sorted(self._heard(route), key=lambda each: self._cost(each.node), reverse=True)
            firsts = {(a.status, a.code, a.detail, tuple(notes)): (node, a, notes) for node, a, notes in heard}
            for node, arrow, notes in firsts.values():
                tags = scenario_of(findings, Counterexample("", tuple(space.path(node))))
                scenario, why = self._formatter.narration.scenario(tags), tuple(map(self._formatter.reason, notes))
                answer = Answered(arrow.request, arrow.status, arrow.code, arrow.detail, why, scenario.name)
                yield arrow.route, Costed(len(scenario.faults), answer)

    def at(self, state: State) -> Iterator[tuple[object, ...]]:
        """Each route, status, code, detail and reasons in one state. Ask an Asker that has followed no request yet."""
        for taken in (taken for route in self._routes for taken in self._send(route, state, {})):
            for _, arrow, notes in (_Heard(0, self._arrows(taken)[-1], taken.outcome.notes), *self._later(0, taken)):
                yield arrow.route, arrow.status, arrow.code, arrow.detail, tuple(map(self._formatter.reason, notes))

    def _cost(self, node: int) -> tuple[int, int]:
        return sum(self._situation.findings.space.state(node)[self._problem.layout.spent :]), node

    def _kinds(self, route: Handler, nodes: N) -> Iterator[tuple[int, N, list[TakenStep]]]:
        return kinds(self._situation.findings.space, nodes, partial(self._send, route))

    def _heard(self, route: Handler) -> Iterator[_Heard]:
        space, waiting, samples = self._situation.findings.space, list[N](), set[int]()
        for node, nodes, sent in self._kinds(route, self._situation.nodes):
            for taken in sent:
                if (arrow := self._arrows(taken)[-1]).part == "request":
                    waiting.append(nodes)
                    samples.add(node)
                else:
                    yield _Heard(node, arrow, taken.outcome.notes)
        if waiting:
            # An answer that comes later depends on the calls that the handler goes on to make, so each kind of state
            # for each route is tried. Their combinations are too many.
            pending = union(waiting)
            samples.update(node for other in self._routes for node, _, _ in self._kinds(other, pending))
        for node in sorted(samples, key=self._cost):
            for taken in self._send(route, space.state(node), {}):
                yield from self._later(node, taken)

    def _send(self, route: Handler, state: State, read: dict[Place, None]) -> list[TakenStep]:
        """A request that this build has no route for is refused as a step is."""
        step, sent = replace(self._problem.model.steps[0], parameters=(), function=route.function), []
        for at in count():
            world = WatchedWorld(self._problem, state, read)
            subject = world.entities[plain.Ref(self._reader.sort, self._situation.slot)]
            with world.entered():
                requests = list(self._reader.words.requests(self._problem.model, route, subject, self._given))
            if requests and (outcome := plain.outcome_in(world, requests[at])).target is not None:
                sent.append(TakenStep(self._problem, step, (), state, outcome.target, outcome))
            if at + 1 >= len(requests):
                break
        return sent

    def _arrows(self, taken: TakenStep) -> Sequence[Arrow]:
        with taken.before.entered():
            return self._narrator.arrows(taken)

    def _later(self, node: int, taken: TakenStep) -> Iterator[_Heard]:
        request = self._arrows(taken)[-1]
        for actions, codes in self._until_answered(request.route, taken.target) if request.part == "request" else ():
            # Telling is the slow part. A success needs no reason, and the same answers on the way give the same one.
            if (key := (request.request, codes if codes[-1] else ())) in self._told:
                continue
            self._told.add(key)
            later = replay(self._problem, actions, taken.target, budgeted=False)
            answer = next(each for each in self._arrows(later[-1]) if each.route == request.route)
            notes = [note for each in (taken, *later) for note in each.outcome.notes]
            yield _Heard(node, replace(answer, request=request.request), notes[:1] if answer.refused else [])

    @cached_property
    def _unprompted(self) -> list[Callable[[State, Callable[[Transition], object]], None]]:
        problem, caller = self._problem, self._reader.words.CALLER
        pairs = zip(problem.model.steps, Stepper(problem, emissions=True).steps, strict=True)
        return [
            run
            for step, run in pairs
            if step.fair is not Fair.NO and not step.actor.person and step.actor is not caller
        ]

    def _until_answered(self, route: str, start: State) -> Iterator[_Way]:
        """Ways to the answer of a request that was taken. No state is followed twice for one route."""
        spent, seen = self._problem.layout.spent, self._followed.setdefault(route, set())
        exhausted = bytes(budget.count for budget in self._problem.scope.budgets)
        queue = deque([(start[:spent] + exhausted, _Way((), ()))])
        while queue:
            (state, way), moves = queue.popleft(), list[Transition]()
            for run in self._unprompted if state not in seen else ():
                run(state, moves.append)
            seen.add(state)
            for move in (move for move in moves if move.target is not None):
                said = [self._reader.words.about(shown)[:2] for shown in move.emissions]
                further = _Way((*way.actions, Action(*move[:2])), (*way.codes, *(code for _, code in said)))
                if route in dict(said):
                    yield further
                else:
                    queue.append((move.target or state, further))
