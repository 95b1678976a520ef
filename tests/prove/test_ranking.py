"""The ranking argument on a model that has nothing to do with the protocol. Each obligation is seen to fail."""

import shutil

import pytest
from prove.second_solver import cvc5_says
from support import ROOT

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import ModelError
from quiesce.checker.prove import ranking, showing, smtlib, store
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.proving import Run
from quiesce.checker.prove.ranking_claims import ENABLED, FALLS, NAMED, NEVER_RISES, SAME_SUBJECT
from quiesce.checker.prove.task import Task

GOAL = """
@eventually(Property("lets-go", "A client lets its lock go."))
def lets_go(c: Client) -> Claim:
    return Claim(c.lock.holder is c, False)
"""

RANK = '''
from .protocol import *


class Left(Enum):
    REAPING = "it has crashed"
    GIVING = "it holds the lock"


def left(c: Client) -> Left:
    """What is left to do."""
    return Left.REAPING if c.phase is Phase.CRASHED else Left.GIVING


def lock_of(c: Client) -> Lock:
    return c.lock


RANKS = {lets_go: (left,)}
HELPFUL = {Left.GIVING: gives, Left.REAPING: reaps}
SUBJECTS = {reaps: lock_of, admin_frees: lock_of}
'''


@pytest.fixture
def toy(tmp_path):
    """The toy with one more goal and its rank, and with whatever steps and changes to the rank a test adds."""

    def build(steps="", rank=""):
        folder = shutil.copytree(ROOT / "tests" / "toy", tmp_path / "toy", dirs_exist_ok=True)
        protocol = folder / "protocol.py"
        text = protocol.read_text().replace("    lock: Lock\n", "    lock: Lock\n    marked: bool = False\n")
        protocol.write_text(text.replace("DEFINITION =", f"{GOAL}\n{steps}\n\nDEFINITION ="))
        (folder / "ranking.py").write_text(RANK + rank)
        return Catalog.from_folder(folder)

    return build


def run(catalog, contract="reaping", scope=None):
    return Run(catalog, catalog.contract(contract), scope and catalog.scope(scope))


def failure(catalog, contract="reaping"):
    with pytest.raises(Stuck) as stuck:
        ranking.discover(Task(catalog, catalog.contract(contract)), "lets-go")
    shown = showing.show(stuck.value.failure)
    return shown.breaks, shown.step


def test_a_rank_that_only_a_fault_raises_is_a_proof_for_any_size(toy):
    proof = run(toy()).proof("lets-go")
    assert (proof.verdict, proof.unbounded) == ("proved", True)
    assert proof.ranking.rank == ("left: What is left to do.",)
    assert proof.ranking.helpful == ("gives", "reaps")
    assert proof.invariants


def test_a_proof_within_a_scope_says_so(toy):
    proof = run(toy(), scope="small").proof("lets-go")
    assert (proof.verdict, proof.unbounded) == ("proved", False)


def test_a_wedge_is_violated_whatever_the_rank(toy):
    proof = run(toy(), "plain").proof("lets-go")
    assert proof.verdict == "violated"
    assert "crashes" in [beat.step for beat in proof.story.beats]


def test_a_wrong_rank_of_a_true_property_is_unknown(toy):
    proof = run(toy(rank="del HELPFUL[Left.REAPING]")).proof("lets-go")
    assert (proof.verdict, proof.story, proof.failure.breaks) == ("unknown", None, NAMED)
    assert any(("phase", "CRASHED") in entity.fields for entity in proof.failure.before)


def test_a_property_with_no_rank_is_unknown(toy):
    proof = run(toy()).proof("served")
    assert (proof.verdict, proof.why) == ("unknown", "the model declares no rank for it")


def test_a_step_that_is_switched_off_does_not_help(toy):
    assert failure(toy(), "plain") == (ENABLED, "reaps_is_due")


def test_a_person_helps_only_where_a_scope_says_so(toy):
    catalog = toy(rank="HELPFUL[Left.REAPING] = admin_frees")
    assert failure(catalog, "plain") == (NAMED, "some_step_is_due")
    scope = catalog.folder / "scopes" / "small.toml"
    scope.write_text(f'fair = ["admin"]\n{scope.read_text()}')
    assert run(catalog, "plain", "small").proof("lets-go").verdict == "proved"


@pytest.mark.parametrize(
    ("decorator", "body", "broken"),
    [
        ("step(SERVER, Fair.NO)", "c.lock.holder = None", NAMED),
        ("step(SERVER)", "fault(Fault.LOST)\n    c.lock.holder = None", ENABLED),
        ("step(SERVER)", "c.lock.holder = None\n    require(c.lock.holder is c, 'too late')", ENABLED),
        ("step(SERVER)", "c.marked = True", FALLS),
    ],
    ids=["unfair", "needs a fault", "a guard after a write", "does nothing useful"],
)
def test_a_step_that_cannot_be_relied_on_does_not_help(toy, decorator, body, broken):
    steps = f"""
@{decorator}
def evicts(c: Client) -> None:
    require(c.phase is Phase.CRASHED and c.lock.holder is c, "it is alive")
    {body}
"""
    assert failure(toy(steps, "HELPFUL[Left.REAPING] = evicts"), "plain")[0] == broken


def test_every_choice_of_the_helpful_step_must_lower_the_rank(toy):
    steps = """
@step(SERVER)
def evicts(c: Client, dawdles: bool) -> None:
    require(c.phase is Phase.CRASHED and c.lock.holder is c, "it is alive")
    if not dawdles:
        c.lock.holder = None
"""
    assert failure(toy(steps, "HELPFUL[Left.REAPING] = evicts"), "plain") == (FALLS, "evicts")


def test_another_entity_may_not_raise_the_rank(toy):
    steps = """
@step(WORLD, Fair.NO)
def jostles(c: Client) -> None:
    holder = present(c.lock.holder, "the lock is free")
    require(holder is not c, "it holds the lock itself")
    holder.phase = Phase.CRASHED
"""
    assert failure(toy(steps)) == (NEVER_RISES, "jostles")


MARKING = """
@step(WORLD, Fair.NO)
def marks(c: Client, mark: bool) -> None:
    c.marked = mark
"""
MARKED = """
def marked(c: Client) -> bool:
    return c.marked
"""


def test_parts_count_up_to_the_one_that_names_a_step(toy):
    assert run(toy(MARKING, f"{MARKED}RANKS = {{lets_go: (left, marked)}}")).proof("lets-go").verdict == "proved"
    assert failure(toy(MARKING, f"{MARKED}RANKS = {{lets_go: (marked, left)}}")) == (NEVER_RISES, "marks")


def test_the_subject_may_not_change_while_the_rank_stands_still(toy):
    # The client can hop from lock to lock, so that the reaping of neither stays possible.
    steps = """
@step(WORLD, Fair.NO)
def hops(c: Client, lock: Lock) -> None:
    require(c.phase is Phase.CRASHED and c.lock.holder is c and lock.holder is None, "it cannot hop")
    c.lock.holder = None
    c.lock = lock
    lock.holder = c
"""
    catalog = toy(steps)
    assert failure(catalog) == (SAME_SUBJECT, "hops")
    assert run(catalog).proof("lets-go").verdict == "violated"


@pytest.mark.parametrize(
    ("rank", "message"),
    [
        ("RANKS = {lets_go: (lock_of,)}", "returns a bool or an Enum"),
        ("HELPFUL[Left.GIVING] = grant", "is not a step"),
        ("SUBJECTS = {}", "of the sort of its subject"),
        ("def free(lock: Lock) -> bool:\n    return True\nRANKS = {lets_go: (free,)}", "just the entity of its goal"),
    ],
)
def test_a_malformed_rank_is_refused_with_its_place(toy, rank, message):
    with pytest.raises(ModelError, match=rf"\.py:\d+: .*{message}"):
        run(toy(rank=rank)).proof("lets-go")


def test_a_stored_proof_is_checked_again_and_needs_each_clause(toy):
    first = run(toy())
    first.decide("lets-go")
    first.save()
    path = store.path_of(first.task.catalog, "reaping")
    [stored] = store.read(path)

    def stands(clauses):
        store.write(path, [store.Stored("lets-go", clauses=clauses)])
        return ranking.recheck(run(first.task.catalog).task, "lets-go") is not None

    assert stands(stored.clauses)
    assert not stands((*stored.clauses, "never c: Client | c.phase is CRASHED"))
    assert stored.clauses
    assert not any(stands(tuple(c for c in stored.clauses if c != spare)) for spare in stored.clauses)


def test_cvc5_accepts_the_obligations_and_refuses_them_without_the_invariant(toy):
    catalog = toy()
    scripts = dict(smtlib.obligations(catalog, catalog.contract("reaping"), ["lets-go"]))
    assert {"lets-go/gives.smt2", "lets-go/reaps_is_due.smt2", "lets-go/some_step_is_due.smt2"} <= set(scripts)
    assert {cvc5_says(text) for text in scripts.values()} == {"unsat"}
    bare = dict(ranking.Attempt(run(catalog).task, "lets-go").argument([]).scripts())
    assert cvc5_says(bare["gives_is_due"]) != "unsat"
