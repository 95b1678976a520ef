"""What each route answers in a situation. The model's own handlers are run, on one state of each kind."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Generic, NamedTuple

from quiesce.checker import ir, plain
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explore.failures import scenario_of
from quiesce.checker.explore.replay import Counterexample, TakenStep, replay
from quiesce.checker.explore.space import Action, N
from quiesce.checker.language import Fair, Handler
from quiesce.checker.lifting.model import lift_action
from quiesce.checker.problem import Problem, State
from quiesce.checker.questions.rows import RowReader
from quiesce.checker.questions.situation import Situation
from quiesce.checker.results.questions import Answered
from quiesce.checker.results.story import Arrow
from quiesce.checker.stepper import Stepper, Transition


class Costed(NamedTuple):
    faults: int
    answer: Answered


@cache
def _reads(model: ir.Model, route: Handler) -> list[tuple[str, str]]:
    return sorted(ir.fields_read(*ir.statements(lift_action(model, route.function).body)))


def deciding(problem: Problem, routes: Sequence[Handler]) -> list[ir.Expr]:
    """All on which the routes' handlers depend."""
    sorts, sizes = problem.model.sorts, problem.scope.sizes
    fields = dict.fromkeys(field for route in routes for field in _reads(problem.model, route))
    return [
        ir.Read(ir.Const(slot, ir.RefType(sort)), sort, name, sorts[sort].fields[name].type)
        for sort, name in fields
        for slot in range(1, sizes[sort] + 1)
    ]


class Asker(Generic[N]):
    def __init__(
        self, situation: Situation[N], formatter: Formatter, reader: RowReader, given: Mapping[str, str]
    ) -> None:
        self._situation, self._formatter, self._reader = situation, formatter, reader
        self._problem, self._given = formatter.problem, reader.members(given)
        self._narrator = formatter.narration(formatter.problem)
        self._routes: list[Handler] = reader.words.routes(self._problem.model)
        self._followed: dict[str, set[State]] = {}

    def answers(self) -> Iterator[tuple[str, Costed]]:
        """With each route's name. The cheapest of equal answers is the one that is given."""
        findings, space = self._situation.findings, self._situation.findings.space
        rows = self._reader.keys(self._situation.slot)
        for route in self._routes:
            kinds = self._kinds([*rows, *deciding(self._problem, [route])])
            heard = [(node, *each) for node in kinds for each in self._send(route, space.state(node))]
            if any(arrow.part == "request" for _, arrow, _ in heard):
                # What comes later depends on the calls that the handler makes.
                kinds = self._kinds([*rows, *deciding(self._problem, self._routes)])
                heard = [(node, *each) for node in kinds for each in self._in_the_end(route, space.state(node))]
            firsts = {
                (a.status, a.code, a.detail, tuple(n.text for n in notes)): (node, a, notes)
                for node, a, notes in reversed(heard)
            }
            for node, arrow, notes in firsts.values():
                tags = scenario_of(findings, Counterexample("", tuple(space.path(node))))
                scenario, why = self._formatter.narration.scenario(tags), tuple(map(self._formatter.reason, notes))
                answer = Answered(arrow.request, arrow.status, arrow.code, arrow.detail, why, scenario.name)
                yield arrow.route, Costed(len(scenario.faults), answer)

    def _kinds(self, keys: Sequence[ir.Expr]) -> list[int]:
        """The cheapest state of each, the fewest faults first."""
        space, spent = self._situation.findings.space, self._problem.layout.spent
        nodes = map(space.cheapest, space.partition(self._situation.nodes, keys))
        return sorted(nodes, key=lambda node: (sum(space.state(node)[spent:]), node))

    def _requests(self, route: Handler, world: plain.World) -> list[Callable[[], None]]:
        subject = world.entities[plain.Ref(self._reader.sort, self._situation.slot)]
        with world.entered():
            return list(self._reader.words.requests(self._problem.model, route, subject, self._given))

    def _taken(self, route: Handler, state: State) -> Iterator[TakenStep]:
        """A request that this build has no route for is refused as a step is."""
        step = replace(self._problem.model.steps[0], parameters=(), function=route.function)
        world = plain.World(self._problem, state, budgeted=False)
        for at in range(len(self._requests(route, world))):
            world = plain.World(self._problem, state, budgeted=False) if at else world
            outcome = plain.outcome_in(world, self._requests(route, world)[at])
            if outcome.target is not None:
                yield TakenStep(self._problem, step, (), state, outcome.target, outcome)

    def _arrows(self, taken: TakenStep) -> Sequence[Arrow]:
        with taken.before.entered():
            return self._narrator.arrows(taken)

    def _send(self, route: Handler, state: State) -> Iterator[tuple[Arrow, Sequence[plain.Reason]]]:
        return ((self._arrows(taken)[-1], taken.outcome.notes) for taken in self._taken(route, state))

    def _in_the_end(self, route: Handler, state: State) -> Iterator[tuple[Arrow, Sequence[plain.Reason]]]:
        for taken in self._taken(route, state):
            if (arrow := self._arrows(taken)[-1]).part != "request":
                yield arrow, taken.outcome.notes
                continue
            for actions in self._until_answered(arrow.route, taken.target):
                later = replay(self._problem, actions, taken.target, budgeted=False)
                answer = next(each for each in self._arrows(later[-1]) if each.route == arrow.route)
                notes = [note for each in (taken, *later) for note in each.outcome.notes]
                yield replace(answer, request=arrow.request), notes[:1] if answer.refused else []

    @cached_property
    def _unprompted(self) -> list[Callable[[State, Callable[[Transition], object]], None]]:
        problem, caller = self._problem, self._reader.words.CALLER
        pairs = zip(problem.model.steps, Stepper(problem, emissions=True).steps, strict=True)
        return [
            run
            for step, run in pairs
            if step.fair is not Fair.NO and not step.actor.person and step.actor is not caller
        ]

    def _until_answered(self, route: str, start: State) -> Iterator[tuple[Action, ...]]:
        """Ways to the answer of a request that was taken. No state is followed twice for one route."""
        spent, seen = self._problem.layout.spent, self._followed.setdefault(route, set())
        exhausted = bytes(budget.count for budget in self._problem.scope.budgets)
        queue = deque[tuple[State, tuple[Action, ...]]]([(start[:spent] + exhausted, ())])
        while queue:
            state, actions = queue.popleft()
            moves: list[Transition] = []
            for run in self._unprompted if state not in seen else ():
                run(state, moves.append)
            seen.add(state)
            for move in (move for move in moves if move.target is not None):
                further = (*actions, Action(move.step, move.arguments))
                if any(self._reader.words.about(shown)[0] == route for shown in move.emissions):
                    yield further
                else:
                    queue.append((move.target or state, further))
