"""That a cancel settles, by the protocol's own rank."""

import json
import random
from dataclasses import replace

import pytest
from prove.second_solver import cvc5_says
from support import quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.problem import Problem, Scope
from quiesce.checker.prove import ranking
from quiesce.checker.prove.encoding import Encoding
from quiesce.checker.prove.induction import Induction
from quiesce.checker.prove.proving import prove
from quiesce.checker.prove.ranking_claims import CLAIMS, ENABLED, FALLS, NEVER_RISES
from quiesce.checker.prove.tables import Table
from quiesce.checker.prove.task import Task
from quiesce.checker.stepper import Stepper
from quiesce.model.proofs import ranking as declared
from quiesce.model.properties import cancelling_turn_ends

CATALOG = Catalog("quiesce.model")
NAME = "cancel-settles"
PROVED = [("landed", "parked-cancel"), ("recommended", None)]


def attempt(contract, scope=None, *assignments):
    rules = CATALOG.contract(contract).setting(CATALOG.model, *assignments)
    return ranking.Attempt(Task(CATALOG, rules, scope and CATALOG.scope(scope)), NAME)


def first_unmet(tried, clauses=None):
    final = tried.inference.final
    unmet = next(final.unmet(tried.start if clauses is None else clauses, CLAIMS))
    return unmet.claim, final.moves[unmet.step].step.name


def test_landed_is_proved_within_parked_cancel_from_what_is_stored():
    [proof] = prove(CATALOG, CATALOG.contract("landed"), [NAME], [CATALOG.scope("parked-cancel")]).proofs
    assert (proof.verdict, proof.unbounded, proof.discovered) == ("proved", False, 0)
    assert len(proof.ranking.rank) == len(declared.RANKS[cancelling_turn_ends])


def test_reported_is_violated_by_a_story():
    [proof] = prove(CATALOG, CATALOG.contract("reported"), [NAME], [CATALOG.scope("parked-cancel")]).proofs
    assert proof.verdict == "violated"
    assert "owner_dies" in [beat.step for beat in proof.story.beats]


@pytest.mark.slow
def test_recommended_is_proved_for_any_size():
    done = quiesce("prove", "recommended", "--property", NAME, "--json")
    proof = json.loads(done.stdout)["properties"][NAME]
    assert (done.returncode, proof["verdict"], proof["unbounded"], proof["discovered"]) == (0, "proved", True, 0)


@pytest.mark.slow
def test_the_scoped_proof_does_not_carry_over_to_a_wedge():
    assert ranking.recheck(Task(CATALOG, CATALOG.contract("reported"), CATALOG.scope("parked-cancel")), NAME) is None
    scope = CATALOG.scope("parked-cancel").adding(CATALOG.model, "store-write:terminal")
    assert ranking.recheck(Task(CATALOG, CATALOG.contract("landed"), scope), NAME) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "assignment",
    [
        "untakeable_turn=retry",
        "reopen_failed_session=false",
        "repeated_load_answered=false",
        "release_on_trusted_reboot=false",
    ],
)
def test_the_proof_needs_each_of_these_rules(assignment):
    rules = CATALOG.contract("recommended").setting(CATALOG.model, assignment)
    assert ranking.recheck(Task(CATALOG, rules), NAME) is None


@pytest.mark.slow
def test_a_rank_that_cannot_tell_a_doomed_round_is_caught(monkeypatch):
    parts = tuple(part for part in declared.RANKS[cancelling_turn_ends] if part is not declared.is_doomed)
    monkeypatch.setitem(declared.RANKS, cancelling_turn_ends, parts)
    tried = attempt("recommended")
    assert first_unmet(tried)[0] in (NEVER_RISES, FALLS)
    assert NEVER_RISES in broken_claims(*walk(tried))


@pytest.mark.slow
def test_a_missing_clause_is_caught():
    tried = attempt("landed", "parked-cancel")
    clauses = [clause for clause in tried.start if clause.text != "never t: Turn | t.cursor_past_end"]
    assert len(clauses) == len(tried.start) - 1
    assert first_unmet(tried, clauses) == (ENABLED, "consumes_terminal_event_is_due")


def walk(tried):
    """States from random walks with free faults. Each walk starts where an earlier one found a new rank."""
    scope = Scope("", {"Owner": 2, "Workspace": 1, "Session": 1, "Turn": 2, "Execution": 3, "Binding": 3})
    problem = Problem(CATALOG.model, tried.inference.contract, scope)
    stepper, chance = Stepper(problem, budgeted=False), random.Random(0)
    parts = [stepper.function([tried.rank.entity], part) for part in (tried.rank.pending, *tried.rank.parts)]
    firsts, cancelling = {None: problem.layout.initial}, {}
    for _ in range(2000):
        state = chance.choice(list(firsts.values()))
        for _ in range(15):
            if moves := [move for move in stepper.successors(state) if move.target not in (None, state)]:
                state = chance.choices(moves, [0.03 if move.faults else 1 for move in moves])[0].target
                pending, *rank = (part(state, max(problem.layout.slots(state, "Turn"))) for part in parts)
                firsts.setdefault((pending, *rank), state)
                cancelling |= {state: None} if pending else {}
    count = len(cancelling)
    assert count > 1000
    return Stepper(replace(problem, model=tried.inference.model), budgeted=False), list(cancelling)


def broken_claims(stepper, states):
    masks = {move.broken for state in states for move in stepper.successors(state)}
    return {claim for bit, claim in enumerate(CLAIMS) if any(mask >> bit & 1 for mask in masks)}


@pytest.mark.slow
def test_the_rank_and_the_invariant_hold_on_random_walks_without_any_solver():
    tried = attempt("recommended")
    stepper, states = walk(tried)
    assert broken_claims(stepper, states) == set()
    table = Table(stepper.problem, states, bounded=False)
    assert [clause.text for clause in tried.start if table.true(clause.violation, {})] == []


@pytest.mark.slow
def test_the_invariant_leaves_each_helpful_step_a_state_in_which_it_is_due():
    tried = attempt("recommended")
    model, contract = tried.inference.model, tried.inference.contract
    sized = Induction(Encoding(model, contract, sizes=dict.fromkeys(model.sorts, 2)))
    due = {}
    for index, move in enumerate(sized.moves):
        if move.step.name.endswith("_is_due"):
            due[move.step.name] = sized.solver(index, *map(sized.holds, tried.start)).check()
    assert len(due) > len(tried.rank.helpers)
    assert set(due.values()) == {"sat"}


@pytest.mark.slow
@pytest.mark.parametrize(("contract", "scope"), PROVED)
def test_cvc5_accepts_every_obligation(contract, scope):
    tried = attempt(contract, scope)
    answers = {name: cvc5_says(script) for name, script in tried.argument(tried.start).scripts()}
    assert len(answers) > len(CATALOG.model.steps)
    assert {name: answer for name, answer in answers.items() if answer != "unsat"} == {}
