"""What is proved of the protocol, what is not, and that the proofs are not vacuous."""

import json
from dataclasses import replace
from functools import cache

import pytest
from prove.naming import Names
from support import quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.folding import or_
from quiesce.checker.problem import Problem, Scope
from quiesce.checker.prove import refuting, safety, smt
from quiesce.checker.prove.encoding import Encoding
from quiesce.checker.prove.induction import Induction
from quiesce.checker.prove.proving import prove
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.solver import Solver
from quiesce.checker.prove.task import Task

CATALOG = Catalog("quiesce.model")
RELEASE, REPLAY, IDENTITY = "no-release-without-quiescence", "no-replay-of-uncertain-work", "lease-identity-preserved"
SAFETY = (RELEASE, REPLAY, "no-dispatch-on-cancel", IDENTITY, "recovery-is-audited")
CANCEL = "cancel-settles"


def verdicts(*arguments):
    done = quiesce("prove", *arguments, "--json")
    result = json.loads(done.stdout)
    assert result["format"] == 1
    return done.returncode, result["properties"]


def proof_of(contract, name, *assignments):
    return prove(CATALOG, CATALOG.contract(contract).setting(CATALOG.model, *assignments), [name]).proofs[0]


@cache
def task_for(contract):
    return Task(CATALOG, CATALOG.contract(contract))


def stored(contract, name):
    task = task_for(contract)
    return task.clauses(task.stored(name)[0].clauses)


def invariant(contract):
    return list(dict.fromkeys(clause for name in SAFETY for clause in stored(contract, name)))


@pytest.mark.slow
def test_guarded_has_all_five_safety_properties_for_any_size():
    status, found = verdicts("guarded", *(word for name in SAFETY for word in ("--property", name)))
    assert status == 0
    assert {name: (proof["verdict"], proof["unbounded"]) for name, proof in found.items()} == dict.fromkeys(
        SAFETY, ("proved", True)
    )
    assert {"A1", "A2"} <= {assumed["name"] for assumed in found[RELEASE]["assumptions"]}
    assert "A1" not in {assumed["name"] for assumed in found[REPLAY]["assumptions"]}


@pytest.mark.slow
def test_landed_has_four_and_releases_under_a_live_writer():
    status, found = verdicts("landed")
    assert status == 1
    assert [found[name]["verdict"] for name in SAFETY] == ["violated", *["proved"] * 4]
    assert found[RELEASE]["unbounded"] is False
    assert RELEASE in found[RELEASE]["story"]["beats"][-1]["breaks"]


@pytest.mark.slow
def test_cancel_settles_is_proved_for_landed_in_parked_cancel_only_there():
    status, found = verdicts("landed", "--scope", "parked-cancel", "--property", CANCEL)
    assert (status, found[CANCEL]["verdict"], found[CANCEL]["unbounded"]) == (0, "proved", False)


def test_cancel_settles_is_violated_under_reported():
    proof = proof_of("reported", CANCEL)
    assert proof.verdict == "violated" and proof.story.loop is not None
    assert "runtime_session_not_found" in proof.story.summary


@pytest.mark.slow
@pytest.mark.parametrize("contract", CATALOG.names("contract"))
def test_what_is_stored_decides_every_property_of_a_shipped_contract(contract):
    """If this fails after a change to the model, run `quiesce prove --refresh`."""
    task = Task(CATALOG, CATALOG.contract(contract))
    for name in SAFETY:
        assert refuting.replay(task, name) or safety.recheck(task, name), name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assignment", "name"),
    [
        ("release_on_timeout=true", RELEASE),
        ("release_on_worker_death=true", RELEASE),
        ("release_on_restart=true", RELEASE),
        ("release_checks_capture=false", RELEASE),
        ("operator_honest=false", RELEASE),
        ("replay_uncertain_call=true", REPLAY),
        ("clear_exact_holder_only=false", IDENTITY),
    ],
)
def test_an_unsafe_rule_loses_its_proof(assignment, name):
    proof = proof_of("guarded", name, assignment)
    assert proof.verdict == "violated"
    assert name in proof.story.beats[-1].breaks


def test_a_release_that_the_broker_refuses_loses_nothing():
    assert proof_of("guarded", RELEASE, "release_on_leader_exit=true").verdict == "proved"


@pytest.mark.slow
def test_a_rule_that_spoils_a_stored_clause_has_the_proof_mended():
    task = Task(CATALOG, CATALOG.contract("guarded").setting(CATALOG.model, "release_on_trusted_reboot=true"))
    before = stored("guarded", RELEASE)
    assert not task.inference.suffice(before, [RELEASE])
    after = task.inference.establish([RELEASE], before, narrow=True)
    assert task.inference.suffice(after, [RELEASE]) and set(before) & set(after)


@pytest.mark.slow
def test_the_initial_state_and_steps_that_happen_can_satisfy_the_invariant():
    """z3 is slow to find a model where no size is fixed, so every fourth step is offered a reachable state."""
    model, final = CATALOG.model, task_for("guarded").inference.final
    samples = Samples(Problem(model, CATALOG.contract("guarded"), Scope("", dict.fromkeys(model.sorts, 2))), False)
    samples.spread(1500)
    sources = {origin[1].step: origin[0] for origin in samples.origin.values() if origin}
    possible = [move for move in final.moves if move.guard != smt.FALSE]
    assert len(sources) > len(possible) // 2
    assumed, names = (
        [final.holds(clause) for clause in invariant("guarded")],
        Names(final.encoding, samples.problem.layout),
    )
    assert Solver(final.session, final.encoding.initial, *assumed).check() == "sat"
    for step, state in sorted(sources.items())[::4]:
        solver = final.solver(step, *assumed, names.distinct, names.is_state(final.encoding.before, state))
        assert solver.check() == "sat", model.steps[step].name


@pytest.mark.parametrize(
    "scope",
    [pytest.param(s, marks=[] if s == "parked-cancel" else [pytest.mark.slow]) for s in CATALOG.names("scope")],
)
def test_every_state_that_exploration_reaches_satisfies_the_invariant(scope):
    in_scope = CATALOG.scope(scope)
    budgets = tuple(replace(budget, count=min(budget.count, 2)) for budget in in_scope.budgets)
    problem = Problem(CATALOG.model, CATALOG.contract("guarded"), replace(in_scope, budgets=budgets))
    space = examine(problem, options=Options(reduce=False), graph=False).space
    assert not space.stopped
    assert len(space.where(or_(*(clause.violation for clause in invariant("guarded"))))) == 0
    [false] = task_for("guarded").clauses(["never w: Workspace | w.holder is not None"])
    assert len(space.where(false.violation)) > 0


@pytest.mark.parametrize("name", [pytest.param(n, marks=[] if n == REPLAY else [pytest.mark.slow]) for n in SAFETY])
def test_deleting_a_needed_clause_is_caught(name):
    """With sizes, z3 shows the step that then fails. Without them it may only give up, so that is tried just once."""
    clauses, inference = stored("guarded", name), task_for("guarded").inference
    assert inference.suffice(clauses, [name]) and not inference.suffice(clauses[1:], [name])
    sized = Induction(Encoding(CATALOG.model, CATALOG.contract("guarded"), sizes=dict.fromkeys(CATALOG.model.sorts, 2)))
    for clause in clauses:
        assert next(sized.unmet([other for other in clauses if other != clause], [name])).answer == "sat", clause.text


@pytest.mark.parametrize("false", ["never e: Execution | e.ran", "never | not any(True for t in Turn)"])
def test_a_planted_false_clause_is_caught(false):
    task = task_for("guarded")
    [planted] = task.clauses([false])
    assert not task.inference.suffice([*stored("guarded", REPLAY), planted], [REPLAY])
