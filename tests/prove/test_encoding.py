"""z3's transition relation against the model's plain functions, with sizes and without."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prove.naming import Names
from strategies import RANDOMS

from quiesce.checker import ir, plain
from quiesce.checker.catalog import Catalog
from quiesce.checker.problem import values_of
from quiesce.checker.prove import smt
from quiesce.checker.prove.encoding import Encoding
from quiesce.checker.prove.induction import Induction
from quiesce.checker.prove.moves import move
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.solver import Solver

SUBJECTS = [
    ("toy", "reaping", "small"),
    ("quiesce.model", "landed", "takeover"),
    pytest.param("quiesce.model", "reported", "shell-faults", marks=pytest.mark.slow),
    pytest.param("quiesce.model", "recommended", "full", marks=pytest.mark.slow),
]


class Subject:
    def __init__(self, package, contract, scope):
        catalog = Catalog(package)
        model, chosen = catalog.model, catalog.contract(contract)
        self.scoped = Induction(Encoding(model, chosen, catalog.scope(scope)))
        self.sized = Induction(Encoding(model, chosen, sizes=dict.fromkeys(model.sorts, 2)))
        self.unbounded = Induction(Encoding(model, chosen))


subject = cache(Subject)


@cache
def reachable(induction):
    samples = Samples(induction.encoding.problem, bounded=True)
    samples.spread(400)
    return list(samples.origin)


@cache
def solver_for(induction, index):
    return Solver(induction.session, induction.moves[index].given)


def scrambled(problem, state, rng, share):
    """Any value of the right type, in a share of the fields."""
    layout, cells = problem.layout, bytearray(state)
    for sort in problem.model.sorts.values():
        for slot in layout.slots(state, sort.name):
            for field in sort.fields.values():
                if isinstance(field.type, ir.RefType):
                    domain = [0] * field.type.optional + list(layout.slots(state, field.type.sort))
                else:
                    domain = range(len(values_of(field.type)))
                if rng.random() < share:
                    cells[layout.base[sort.name, field.name] + slot] = rng.choice(domain)
    return bytes(cells)


def effects(taken, outcome):
    """That the symbolic step spends, triggers and breaks just what the plain one did."""
    pairs = ((taken.faults, outcome.faults), (taken.triggered, outcome.triggered), (taken.broken, outcome.broken))
    assert all(set(names) <= set(terms) for terms, names in pairs)
    return [term if name in names else smt.not_(term) for terms, names in pairs for name, term in terms.items()]


def agree_with_sizes(induction, state, index, arguments):
    encoding, taken = induction.encoding, induction.moves[index]
    step = encoding.problem.model.steps[index]
    outcome = plain.run(encoding.problem, state, step, arguments, budgeted=encoding.scope is not None)
    chosen = [encoding.constant(code, p.type) for p, code in zip(step.parameters, arguments, strict=True)]
    start = encoding.is_state(encoding.before, state), smt.and_(*map(smt.equal, taken.arguments, chosen))
    if outcome.target is None:
        expected = smt.and_(smt.not_(taken.guard), taken.overflow if outcome.overflow else smt.not_(taken.overflow))
    else:
        expected = smt.and_(taken.guard, encoding.is_state(taken.after, outcome.target), *effects(taken, outcome))
    solver = solver_for(induction, index)
    assert solver.check(*start) == "sat"
    assert solver.check(*start, smt.not_(expected)) == "unsat", (step.name, arguments, outcome)


def agree_without_sizes(induction, problem, state, index, arguments):
    encoding, step = induction.encoding, problem.model.steps[index]
    outcome = plain.run(problem, state, step, arguments, budgeted=False)
    if outcome.overflow:
        return
    names = Names(encoding, problem.layout)
    chosen = [names.value(code, p.type) for p, code in zip(step.parameters, arguments, strict=True)]
    taken = move(encoding, encoding.model.steps[index], arguments=chosen)
    facts = [names.distinct, taken.given, names.is_state(encoding.before, state)]
    expected = smt.not_(taken.guard)
    if outcome.target is not None:
        expected = smt.and_(taken.guard, names.is_state(taken.after, outcome.target), *effects(taken, outcome))
        # Any fresh element may be the new entity: give that one its name.
        created = (encoding.exists(sort, names.of[sort][slot], taken.after) for sort, slot in outcome.created)
        facts.append(smt.implies(taken.guard, smt.and_(*created)))
    solver = Solver(induction.session, *facts)
    assert solver.check() == "sat"
    assert solver.check_once(smt.not_(expected)) == "unsat", (step.name, arguments, outcome)


def some_actions(problem, state, rng, budgeted):
    """Two that can happen and one that cannot, where there are such."""
    every = [(i, a) for i, step in enumerate(problem.model.steps) for a in plain.choices(problem, state, step)]
    rng.shuffle(every)
    possible, refused = [], []
    for index, arguments in every:
        outcome = plain.run(problem, state, problem.model.steps[index], arguments, budgeted=budgeted)
        (refused if outcome.refused else possible).append((index, arguments))
        if len(possible) >= 2 and refused:
            break
    return possible[:2] + refused[:1]


@pytest.mark.parametrize(("package", "contract", "scope"), SUBJECTS)
@settings(max_examples=12)
@given(rng=RANDOMS, share=st.sampled_from([0.1, 0.5, 1.0]))
def test_random_states_have_the_same_successors(package, contract, scope, rng, share):
    found = subject(package, contract, scope)
    for induction in (found.scoped, found.sized):
        problem = induction.encoding.problem
        state = scrambled(problem, rng.choice(reachable(induction)), rng, share)
        for index, arguments in some_actions(problem, state, rng, induction is found.scoped):
            if induction is found.sized and lacks_room(problem, state, index):
                continue
            agree_with_sizes(induction, state, index, arguments)
            if induction is found.sized:
                agree_without_sizes(found.unbounded, problem, state, index, arguments)


def lacks_room(problem, state, index):
    """Without a scope there is always room, while the plain functions can only look at their slots."""
    parts = (part for node in ir.statements(problem.model.steps[index].body) for part in ir.expressions(node))
    sorts = {part.sort for part in parts if isinstance(part, ir.Room)}
    return any(len(list(problem.layout.slots(state, sort))) == problem.layout.sizes[sort] for sort in sorts)


@pytest.mark.slow
@pytest.mark.parametrize(("package", "contract", "scope"), SUBJECTS)
def test_every_step_agrees_on_each_fault_and_breach_that_z3_can_reach(package, contract, scope):
    found, compared = subject(package, contract, scope), 0
    for index, taken in enumerate(found.sized.moves[: found.sized.still]):
        solver = found.sized.solver(index)
        for wanted in (smt.not_(taken.faulty), taken.faulty, *taken.broken.values()):
            if solver.check(wanted) == "sat":
                state, arguments = (
                    solver.state(),
                    solver.values(taken.arguments, [p.type for p in taken.step.parameters]),
                )
                if not lacks_room(found.sized.encoding.problem, state, index):
                    agree_without_sizes(found.unbounded, found.sized.encoding.problem, state, index, arguments)
                    compared += 1
    assert compared >= found.sized.still
