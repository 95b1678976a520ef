"""The lifted form does what the plain functions do."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from strategies import RANDOMS
from support import FULL

from quiesce.checker import plain
from quiesce.checker.catalog import Catalog
from quiesce.checker.folding import fix_settings
from quiesce.checker.problem import Budget, Problem, Scope, values_of
from quiesce.checker.stepper import Stepper

PROTOCOL, TOY = Catalog("quiesce.model"), Catalog("toy")


def coded(value):
    return value.slot if isinstance(value, plain.Ref) else value or 0


def by_plain_functions(problem, state):
    bits = {name: 1 << position for position, name in enumerate(problem.model.properties)}
    for index, step in enumerate(problem.model.steps):
        for arguments in plain.choices(problem, state, step):
            outcome = plain.run(problem, state, step, arguments)
            if outcome.overflow:
                yield index, arguments, None, tuple(outcome.faults), 0, 0, ()
            elif outcome.target is not None:
                masks = (sum(map(bits.get, names)) for names in (outcome.triggered, outcome.broken))
                emissions = tuple({key: coded(value) for key, value in each.items()} for each in outcome.emissions)
                yield index, arguments, outcome.target, tuple(outcome.faults), *masks, emissions


def any_problem(catalog, random):
    """Any rules, with room for everything and a few faults of any kind."""
    model = catalog.model
    contract = random.choice(catalog.contracts())
    changed = {
        name: random.choice(values_of(spec.type)) for name, spec in model.rules.items() if random.random() < 0.15
    }
    scope = Scope("any", dict.fromkeys(model.sorts, 2), budgets=(Budget(model.faults, 3), Budget(model.faults[:2], 1)))
    return Problem(model, replace(contract, rules={**contract.rules, **changed}), scope)


@pytest.mark.parametrize("catalog", [PROTOCOL, TOY], ids=["protocol", "toy"])
@settings(max_examples=20 if FULL else 4)
@given(random=RANDOMS)
def test_a_random_walk_is_the_same_on_both(catalog, random):
    problem = any_problem(catalog, random)
    stepper, state = Stepper(problem, emissions=True), problem.layout.initial
    for depth in range(90):
        transitions = stepper.successors(state)
        if depth % 3 == 0:
            assert transitions == list(by_plain_functions(problem, state))
            for goal in problem.model.goals:
                halves = [stepper.function([goal.variable], half) for half in (goal.when, goal.holds)]
                for slot in problem.layout.slots(state, goal.sort):
                    claim = plain.evaluate(problem, state, goal.function, plain.Ref(goal.sort, slot))
                    assert tuple(claim) == tuple(bool(half(state, slot)) for half in halves)
        moves = [move for move in transitions if move.target not in (None, state)]
        if not moves:
            break
        # Faults are most of the choices, so an even pick would spend them all before any work is done.
        state = random.choices(moves, [0.01 if move.faults else 1 for move in moves])[0].target


@pytest.mark.parametrize("name", ["reported", "recommended"])
def test_fixing_the_settings_changes_no_transition(name):
    problem = Problem(
        PROTOCOL.model, PROTOCOL.contract(name), PROTOCOL.scope("parked-cancel").adding(PROTOCOL.model, "lost-request")
    )
    fixed = Problem(fix_settings(problem.model, problem.settings), problem.contract, problem.scope)
    symbolic, folded = Stepper(problem, emissions=True), Stepper(fixed, emissions=True)
    states = [problem.layout.initial]
    for state in states:
        transitions = symbolic.successors(state)
        assert transitions == folded.successors(state)
        states += {move.target for move in transitions} - set(states)
    assert len(states) > 50
