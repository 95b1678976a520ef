"""A smaller search that gives the same answers to the questions asked."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.analysis.accesses import Accesses, Cube, Cubes
from quiesce.checker.analysis.dead import dead_cubes
from quiesce.checker.analysis.influence import sliced
from quiesce.checker.analysis.narrowing import Field, Narrowed, narrow
from quiesce.checker.analysis.steady import steady_facts
from quiesce.checker.folding import and_, branch, or_
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Stepper, Transition


@dataclass(frozen=True, eq=False)
class Reduction:
    narrowed: Narrowed
    """Without the other properties' claims. A field that can influence nothing is a constant."""
    properties: frozenset[str]
    """Nothing can be said about any other."""
    dropped: ir.Block
    """Gives those constants to a state of the whole problem."""
    resets: ir.Block
    """Gives each field one value wherever it is dead."""
    ordered: tuple[int, ...]
    """A state that differs from another only in having spent more of these budgets can do nothing new.

    They share no fault with another budget, so a scenario alone says how much of them it spends.
    """
    steady: Mapping[str, Sequence[ir.Expr]]
    """By sort, facts by which entities may be put in order without hiding a loop."""

    @cached_property
    def _mask(self) -> int:
        """The properties, as bits of a transition's masks."""
        return sum(1 << at for at, name in enumerate(self.narrowed.problem.model.properties) if name in self.properties)

    @cached_property
    def _resetting(self) -> Callable[[State, Callable[[Transition], object]], None]:
        problem = self.narrowed.problem
        step = replace(problem.model.steps[0], fair=Fair.NO, parameters=(), body=self.dropped + self.resets)
        return Stepper(replace(problem, model=replace(problem.model, steps=(step,)))).steps[0]

    def reset(self, state: State) -> State:
        found: list[Transition] = []
        self._resetting(state, found.append)
        assert found[0].target is not None
        return found[0].target

    def applied(self, move: Transition) -> Transition:
        """A transition of the whole problem, as the reduced one has it."""
        target = move.target and self.reset(move.target)
        return move._replace(target=target, triggered=move.triggered & self._mask, broken=move.broken & self._mask)

    def unspent(self, state: State) -> State:
        """The state with the `ordered` budgets whole."""
        start = self.narrowed.problem.layout.spent
        return state[:start] + bytes(0 if at in self.ordered else spent for at, spent in enumerate(state[start:]))

    def dominates(self, state: State, other: State) -> bool:
        """Whether it is the other state, or that with fewer faults spent."""
        start = self.narrowed.problem.layout.spent
        fewer = all(state[start + budget] <= other[start + budget] for budget in self.ordered)
        return fewer and self.unspent(state) == self.unspent(other)

    @cached_property
    def allowances(self) -> list[tuple[frozenset[str], int]]:
        """For each of the `ordered` budgets, its faults and its count."""
        problem = self.narrowed.problem
        budgets = (problem.scope.budgets[index] for index in self.ordered)
        return [(frozenset(filter(budget.covers, problem.model.faults)), budget.count) for budget in budgets]

    def affords(self, tags: Sequence[str]) -> bool:
        """Whether a walk through the reduced graph that spends these faults is a behaviour."""
        return all(sum(tag in faults for tag in tags) <= count for faults, count in self.allowances)


def reduce(
    problem: Problem, properties: Collection[str], observed: Sequence[ir.Expr] = (), dominance: bool = True
) -> Reduction:
    """It keeps the values of the closed expressions `observed`, and what the steps emit if a loop may be told."""
    whole = narrow(problem, emissions=True)
    goals = [goal for goal in whole.goals if goal.property in properties]
    claims = (part for goal in goals for part in (goal.when, and_(goal.when, ir.Not(goal.holds))))
    pairs = zip((goal for goal in goals for _ in range(2)), claims, strict=True)
    read = [*(ir.Exists(goal.variable, goal.sort, part) for goal, part in pairs), *map(whole.expression, observed)]
    narrowed, kept = sliced(whole, properties, read, emissions=bool(goals))
    accesses, varying = Accesses(narrowed, read), [field for field, values in whole.values.items() if len(values) > 1]
    dead = {field: dead_cubes(accesses, field) for field in varying if field in kept}
    return Reduction(
        narrowed,
        frozenset(properties),
        _resets(narrowed, accesses.cubes, {f: [accesses.cubes.whole[f[0]]] for f in varying if f not in kept}),
        _resets(narrowed, accesses.cubes, dead),
        _ordered(narrowed) if dominance else (),
        steady_facts(narrowed, accesses, [field for field, cubes in dead.items() if cubes]),
    )


def _resets(narrowed: Narrowed, cubes: Cubes, dead: dict[Field, list[Cube]]) -> ir.Block:
    """Each reset is sound by itself in any state, so their order does not matter to the verdicts."""
    loops: list[ir.Statement] = []
    for sort in narrowed.problem.model.sorts.values():
        entity = ir.Var("entity", ir.RefType(sort.name))
        reads = {(sort.name, name): ir.Read(entity, sort.name, name, each.type) for name, each in sort.fields.items()}
        body: list[ir.Statement] = []
        for field, read in reads.items():
            tests = (
                and_(*(ir.Among(part, cubes.values(f, cube)) for f, part in reads.items() if cubes.masks[f] & ~cube))
                for cube in dead.get(field, ())
            )
            body += branch(or_(*tests), (ir.Store(entity, *field, ir.Const(narrowed.values[field][0], read.type)),))
        loops += [ir.ForEach(entity, sort.name, tuple(body))] if body else []
    return tuple(loops)


def _ordered(narrowed: Narrowed) -> tuple[int, ...]:
    payers = map(narrowed.payers, narrowed.problem.model.faults)
    shared = {budget for some in payers if len(some) > 1 for budget in some}
    return tuple(budget for budget in narrowed.budgets if budget not in shared)
