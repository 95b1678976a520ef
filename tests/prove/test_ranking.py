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
PHASE = "c.phase: WAITING > HOLDING > CRASHED > DONE"
GIVES, REAPS, EVICTS = (f"{call} is due: False > True" for call in ("gives(c)", "reaps(c.lock)", "evicts(c)"))
INVARIANT = ("never c: Client | c.lock.holder is c and c.phase in (WAITING, DONE)",)
CRASHED = 'require(c.phase is Phase.CRASHED and c.lock.holder is c, "it is alive")'


@pytest.fixture
def toy(tmp_path):
    """The toy with one more goal, and with whatever steps and measures a test adds."""

    def build(steps="", measures=""):
        folder = shutil.copytree(ROOT / "tests" / "toy", tmp_path / "toy", dirs_exist_ok=True)
        protocol = folder / "protocol.py"
        text = protocol.read_text().replace("    lock: Lock\n", "    lock: Lock\n    marked: bool = False\n")
        protocol.write_text(text.replace("DEFINITION =", f"{GOAL}\n{steps}\n\nDEFINITION ="))
        (folder / "ranking.py").write_text(f"from .protocol import *\n{measures}")
        return Catalog.from_folder(folder)

    return build


def run(catalog, contract="reaping", scope=None):
    return Run(catalog, catalog.contract(contract), scope and catalog.scope(scope))


def unmet(catalog, rank, contract="reaping"):
    """What z3 has against a rank that somebody has stored."""
    store.write(store.path_of(catalog, contract), [store.Stored("lets-go", clauses=INVARIANT, rank=tuple(rank))])
    task = Task(catalog, catalog.contract(contract))
    attempt = ranking.Attempt(task, "lets-go")
    found = attempt.final.unmet(attempt.clauses, attempt.claims(attempt.rank))
    broken = {(each.claim.text, attempt.final.moves[each.step].step.name) for each in found}
    assert (ranking.recheck(task, "lets-go") is None) == bool(broken)
    return broken


def stuck(catalog, contract="reaping"):
    with pytest.raises(Stuck) as raised:
        ranking.discover(Task(catalog, catalog.contract(contract)), "lets-go")
    return raised.value.why, showing.show(raised.value.failure)


def test_a_rank_is_derived_with_no_help_and_is_a_proof_for_any_size(toy):
    proof = run(toy()).proof("lets-go")
    assert (proof.verdict, proof.unbounded) == ("proved", True)
    assert set(proof.ranking.helpful) == {"gives", "reaps"}
    assert proof.invariants


def test_a_proof_within_a_scope_says_so(toy):
    proof = run(toy(), scope="small").proof("lets-go")
    assert (proof.verdict, proof.unbounded) == ("proved", False)


def test_a_wedge_is_violated(toy):
    proof = run(toy(), "plain").proof("lets-go")
    assert proof.verdict == "violated"
    assert "crashes" in [beat.step for beat in proof.story.beats]


def test_what_holds_only_for_few_entities_is_unknown_and_gives_the_scoped_result(toy):
    # Any number of newcomers can take the lock first.
    proof = run(toy()).proof("served")
    assert (proof.verdict, proof.story, proof.holds_in) == ("unknown", None, ("small",))
    assert proof.failure.step in proof.why


def test_a_dead_end_is_blamed_on_the_step_that_leads_there(toy):
    why, shown = stuck(toy(), "plain")
    assert (shown.step, shown.breaks, shown.reached) == ("crashes", NAMED, True)
    assert "after the step crashes" in why


WAVERING = """
@step(WORLD, Fair.NO)
def wavers(c: Client) -> None:
    require(c.lock.holder is c and c.phase in (Phase.HOLDING, Phase.CRASHED), "it holds nothing")
    c.phase = Phase.HOLDING if c.phase is Phase.CRASHED else Phase.CRASHED
"""


@pytest.mark.parametrize("stored", [(), (PHASE, GIVES, REAPS)], ids=["from nothing", "from an earlier proof"])
def test_a_loop_is_blamed_on_the_step_that_undoes_progress(toy, stored):
    catalog = toy(WAVERING)
    store.write(store.path_of(catalog, "reaping"), [store.Stored("lets-go", rank=stored)])
    why, shown = stuck(catalog)
    assert shown.step == "wavers" and "wavers" in why


def test_a_right_rank_stands(toy):
    assert unmet(toy(), [PHASE, GIVES, REAPS]) == set()


def test_some_step_must_be_due_in_every_state(toy):
    assert unmet(toy(), [PHASE, GIVES]) == {(NAMED, "any-state")}


def test_a_step_that_is_switched_off_does_not_help(toy):
    assert unmet(toy(), [PHASE, GIVES, REAPS], "plain") == {(NAMED, "any-state")}


def test_a_person_helps_only_where_a_scope_says_so(toy):
    catalog = toy()
    assert unmet(catalog, [PHASE, GIVES, "admin_frees(c.lock) is due: False > True"], "plain") == {(NAMED, "any-state")}
    scope = catalog.folder / "scopes" / "small.toml"
    scope.write_text(f'fair = ["admin"]\n{scope.read_text()}')
    assert run(catalog, "plain", "small").proof("lets-go").verdict == "proved"


@pytest.mark.parametrize(
    ("decorator", "body", "broken"),
    [
        ("step(SERVER, Fair.NO)", "c.lock.holder = None", NAMED),
        ("step(SERVER)", "fault(Fault.LOST)\n    c.lock.holder = None", NAMED),
        ("step(SERVER)", "c.lock.holder = None\n    require(c.lock.holder is c, 'too late')", NAMED),
        ("step(SERVER)", "x = new(Client, lock=c.lock)\n    require(x.phase is Phase.DONE, 'never')", NAMED),
        ("step(SERVER)", "x = new(Client, lock=c.lock, marked=True)\n    require(not x.marked, 'never')", NAMED),
        ("step(SERVER)", "c.marked = not c.marked", FALLS),
    ],
    ids=["unfair", "needs a fault", "a guard after a write", "a new entity", "its field", "does nothing useful"],
)
def test_a_step_that_cannot_be_relied_on_does_not_help(toy, decorator, body, broken):
    catalog = toy(f"@{decorator}\ndef evicts(c: Client) -> None:\n    {CRASHED}\n    {body}")
    assert {claim for claim, _ in unmet(catalog, [PHASE, GIVES, EVICTS], "plain")} & {broken, ENABLED}
    assert stuck(catalog, "plain")[1].step in ("crashes", "evicts")


def test_a_step_that_only_seems_due_is_caught(toy):
    body = "x = new(Client, lock=c.lock)\n    require(x.lock is not c.lock, 'never')\n    c.lock.holder = None"
    catalog = toy(f"@step(SERVER)\ndef evicts(c: Client) -> None:\n    {CRASHED}\n    {body}")
    assert unmet(catalog, [PHASE, GIVES, EVICTS], "plain") == {(ENABLED, "any-state")}
    assert stuck(catalog, "plain")[1].step == "crashes"


def test_every_choice_of_the_helpful_step_must_lower_the_rank(toy):
    steps = f"""
@step(SERVER)
def evicts(c: Client, dawdles: bool) -> None:
    {CRASHED}
    if not dawdles:
        c.lock.holder = None
"""
    assert unmet(toy(steps), [PHASE, GIVES, EVICTS], "plain") == {(FALLS, "evicts")}


def test_another_entity_may_not_raise_the_rank(toy):
    steps = """
@step(WORLD, Fair.NO)
def jostles(c: Client) -> None:
    holder = present(c.lock.holder, "the lock is free")
    require(holder is not c, "it holds the lock itself")
    holder.phase = Phase.HOLDING
"""
    assert unmet(toy(steps), [PHASE, GIVES, REAPS]) == {(NEVER_RISES, "jostles")}


def test_parts_count_up_to_the_one_that_names_a_step(toy):
    catalog = toy("@step(WORLD, Fair.NO)\ndef marks(c: Client, mark: bool) -> None:\n    c.marked = mark")
    assert unmet(catalog, [PHASE, GIVES, REAPS, "c.marked: True > False"]) == set()
    assert unmet(catalog, ["c.marked: True > False", PHASE, GIVES, REAPS]) == {(NEVER_RISES, "marks")}


def test_the_subject_may_not_change_while_the_rank_stands_still(toy):
    # The client can hop from lock to lock, so that the reaping of neither stays possible.
    steps = f"""
@step(WORLD, Fair.NO)
def hops(c: Client, lock: Lock) -> None:
    {CRASHED}
    require(lock.holder is None, "it is held")
    c.lock.holder = None
    c.lock = lock
    lock.holder = c
"""
    catalog = toy(steps)
    assert (SAME_SUBJECT, "hops") in unmet(catalog, [PHASE, GIVES, REAPS])
    assert run(catalog).proof("lets-go").verdict == "violated"


ROUNDS = f"""
@step(SERVER)
def hands_back(c: Client) -> None:
    {CRASHED}
    c.marked = not c.marked
    if not c.marked:
        c.lock.holder = None
"""


def test_a_declared_measure_joins_a_stored_rank_that_lacks_it(toy):
    measures = 'def is_fresh(c: Client) -> bool:\n    "Not yet marked."\n    return not c.marked\n'
    catalog = toy(ROUNDS, measures + "RANKS = {lets_go: (is_fresh,)}")
    store.write(store.path_of(catalog, "plain"), [store.Stored("lets-go", rank=(PHASE, GIVES))])
    assert "is_fresh: True > False. Not yet marked." in run(catalog, "plain").proof("lets-go").ranking.rank


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ("def mine(c: Client) -> Lock:\n    return c.lock", "returns a bool or an Enum"),
        ("def mine(lock: Lock) -> bool:\n    return True", "just the entity of its goal"),
    ],
)
def test_a_malformed_measure_is_refused_with_its_place(toy, measure, message):
    with pytest.raises(ModelError, match=rf"ranking\.py:2: .*{message}"):
        run(toy(measures=f"{measure}\nRANKS = {{lets_go: (mine,)}}")).proof("lets-go")


def test_a_stored_proof_is_checked_again_and_needs_each_clause(toy):
    first = run(toy())
    first.decide("lets-go")
    first.save()
    path = store.path_of(first.task.catalog, "reaping")
    [stored] = store.read(path)

    def stands(clauses, rank=stored.rank):
        store.write(path, [store.Stored("lets-go", clauses=clauses, rank=rank)])
        return ranking.recheck(run(first.task.catalog).task, "lets-go") is not None

    assert stands(stored.clauses)
    assert stands(stored.clauses, ("nonsense", "c.gone: A > B", *stored.rank))
    assert not stands(stored.clauses, ())
    assert not stands((*stored.clauses, "never c: Client | c.phase is CRASHED"))
    assert stored.clauses
    assert not any(stands(tuple(c for c in stored.clauses if c != spare)) for spare in stored.clauses)


def test_cvc5_accepts_the_obligations_and_refuses_them_without_the_invariant(toy):
    catalog = toy()
    scripts = dict(smtlib.obligations(catalog, catalog.contract("reaping"), ["lets-go"]))
    assert {"lets-go/gives.smt2", "lets-go/any-state.smt2"} <= set(scripts)
    assert {cvc5_says(text) for text in scripts.values()} == {"unsat"}
    assert unmet(catalog, [PHASE, GIVES, REAPS]) == set()
    attempt = ranking.Attempt(run(catalog).task, "lets-go")
    assert cvc5_says(dict(attempt.argument(attempt.rank, []).scripts())["any-state"]) != "unsat"
