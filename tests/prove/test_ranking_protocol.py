"""That a cancel settles, by the protocol's own rank."""

import json
import random
import re

import pytest
from extensions.writing import edited_copy, extension
from prove.second_solver import cvc5_says
from support import quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.problem import Problem, Scope
from quiesce.checker.prove import ranking, showing
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.evidence import Evidence
from quiesce.checker.prove.proving import prove
from quiesce.checker.prove.ranking_claims import CLAIMS, NAMED, NEVER_RISES
from quiesce.checker.prove.samples import Samples
from quiesce.checker.prove.tables import Table
from quiesce.checker.prove.task import Task

CATALOG = Catalog("quiesce.model")
NAME = "cancel-settles"
PROVED = [("landed", "parked-cancel"), ("recommended", None)]


def task(catalog, rules, scope=None):
    return Task(catalog, rules, scope).limited(NAME)[0]


def attempt(contract, scope=None):
    return ranking.Attempt(task(CATALOG, CATALOG.contract(contract), scope and CATALOG.scope(scope)), NAME)


def first_unmet(tried, clauses):
    return next(tried.final.unmet(clauses, tried.claims(tried.rank))).claim.text


@pytest.mark.slow
def test_landed_is_proved_within_parked_cancel_from_what_is_stored():
    [proof] = prove(CATALOG, CATALOG.contract("landed"), [NAME], [CATALOG.scope("parked-cancel")]).proofs
    assert (proof.verdict, proof.unbounded, proof.discovered) == ("proved", False, 0)
    assert "sends_cancel" in proof.ranking.helpful


def test_reported_is_violated_by_a_story():
    [proof] = prove(CATALOG, CATALOG.contract("reported"), [NAME], [CATALOG.scope("parked-cancel")]).proofs
    assert proof.verdict == "violated"
    assert "owner_dies" in [beat.step for beat in proof.story.beats]


@pytest.mark.slow
def test_recommended_is_proved_for_any_size():
    done = quiesce("prove", "recommended", "--property", NAME, "--json")
    proof = json.loads(done.stdout)["properties"][NAME]
    assert (done.returncode, proof["verdict"], proof["unbounded"], proof["discovered"]) == (0, "proved", True, 0)
    assert "A8" in {assumed["name"] for assumed in proof["assumptions"]}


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
        "busy_load_answered=false",
    ],
)
def test_the_proof_needs_each_of_these_rules(assignment):
    rules = CATALOG.contract("recommended").setting(CATALOG.model, assignment)
    assert ranking.recheck(task(CATALOG, rules), NAME) is None


@pytest.mark.slow
def test_a_rank_that_cannot_tell_a_doomed_round_is_caught():
    tried = attempt("recommended")
    tried.rank = tuple(part for part in tried.rank if part.measure.text != "is_doomed")
    assert first_unmet(tried, tried.clauses) == NEVER_RISES
    assert NEVER_RISES in broken_claims(tried, *walk(tried))


def test_the_rank_needs_its_invariant():
    assert first_unmet(attempt("landed", "parked-cancel"), []) in CLAIMS


def walk(tried):
    """States from random walks with free faults. Each walk starts where an earlier one found a new rank."""
    proved, sizes = tried.final.encoding.problem, {"Owner": 2, "Workspace": 1, "Session": 1, "Turn": 2}
    scope = Scope("", sizes | {"Execution": 3, "Binding": 3}, proved.scope.options)
    samples = Samples(Problem(CATALOG.model, proved.contract, scope), bounded=False)
    stepper, layout, chance = samples.stepper, samples.problem.layout, random.Random(0)
    evidence = Evidence(vocabulary := tried.terms(tried.final).vocabulary, samples)
    measures = (vocabulary.pending, *(part.measure for part in tried.rank))
    parts = [stepper.function([vocabulary.entity], measure.expr) for measure in measures]
    firsts, cancelling = {None: layout.initial}, {}
    for _ in range(2000):
        state = chance.choice(list(firsts.values()))
        for _ in range(15):
            if moves := [move for move in stepper.successors(state) if move.target not in (None, state)]:
                state = chance.choices(moves, [0.03 if move.faults else 1 for move in moves])[0].target
                pending, *rank = (part(state, max(layout.slots(state, "Turn"))) for part in parts)
                firsts.setdefault((pending, *rank), state)
                cancelling |= {state: None} if pending else {}
    assert len(cancelling) > 1000
    return evidence, list(cancelling)


def broken_claims(tried, evidence, states):
    for state in states:
        for slot in evidence.pending(state):
            evidence.learn(state, slot, evidence.samples.stepper.successors(state))
    graph, broken = evidence.graph(), set()
    for part in tried.rank:
        broken |= {claim for claim, facts in graph.against(part).items() if facts.any()}
        graph = graph.level_in(part)
    return broken | ({NAMED} if len(graph.rows) else set())


@pytest.mark.slow
def test_the_rank_and_the_invariant_hold_on_random_walks_without_any_solver():
    tried = attempt("recommended")
    evidence, states = walk(tried)
    assert broken_claims(tried, evidence, states) == set()
    table = Table(evidence.samples.problem, states, bounded=False)
    assert [clause.text for clause in tried.clauses if table.true(clause.violation, {})] == []


@pytest.mark.slow
@pytest.mark.parametrize(("contract", "scope"), PROVED)
def test_cvc5_accepts_the_obligations(contract, scope):
    """Of every fourth step, and those about a mere state. All of them take minutes."""
    tried = attempt(contract, scope)
    scripts = list(tried.argument(tried.rank, tried.clauses).scripts())
    assert len(scripts) > len(CATALOG.model.steps)
    answers = {name: cvc5_says(script) for name, script in scripts[::-4]}
    assert {name: answer for name, answer in answers.items() if answer != "unsat"} == {}


@pytest.mark.slow
def test_the_stored_proof_stands_when_every_enum_is_listed_backwards(tmp_path):
    folder = edited_copy(tmp_path)
    for file in (folder / "values.py", folder / "proofs" / "ranking.py"):
        members = re.compile(r"(?:^    [A-Z_]+ = .*\n(?!    \"\"\"))+", re.MULTILINE)
        before = file.read_text()
        file.write_text(members.sub(lambda run: "".join(reversed(run[0].splitlines(keepends=True))), before))
        assert file.read_text() != before
    catalog = Catalog.from_folder(folder)
    assert ranking.recheck(task(catalog, catalog.contract("recommended")), NAME) is not None


WAITS = """
    class Hook(WorkPhase):
        WAITING = "waiting for a hook"
    @step(Actor.HARNESS, Fair.NO)
    def calls_hook(t: Turn) -> None:
        require(t.phase is Work.SETTLE, "it is not settling")
        t.phase = Hook.WAITING
    """
LOOPS = """
    @step(Actor.HARNESS, Fair.NO)
    def clears_again(t: Turn) -> None:
        require(t.phase is Cancel.SETTLE, "it is not settling")
        t.phase = Cancel.CLEAR
    """


@pytest.mark.slow
@pytest.mark.parametrize(("code", "culprit"), [(WAITS, "calls_hook"), (LOOPS, "clears_again")], ids=["wait", "loop"])
def test_an_added_step_that_loses_the_proof_is_the_one_blamed(tmp_path, code, culprit):
    catalog = Catalog.from_folder(extension(tmp_path, code))
    with pytest.raises(Stuck) as stuck:
        ranking.discover(task(catalog, catalog.contract("recommended")), NAME)
    assert culprit in stuck.value.why and showing.show(stuck.value.failure).step == culprit
