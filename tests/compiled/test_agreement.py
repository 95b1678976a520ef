"""Both engines give the same states, transitions and verdicts, and every counterexample replays."""

from dataclasses import replace

import pytest
from compiled.agreement import assert_agree, assert_sets_agree, assert_symmetry_is_sound, verdicts
from compiled.random_models import PRELUDE, graph_problem, load, random_problem, randoms
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from quiesce.checker import compiled
from quiesce.checker.catalog import Catalog
from quiesce.checker.compiled import search
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore import reference
from quiesce.checker.explore.space import Request
from quiesce.checker.problem import Contract, Problem, Scope

TOY, PROTOCOL = Catalog("toy"), Catalog("quiesce.model")


def toy(*changes, **sizes):
    scope = TOY.scope("small")
    scope = replace(scope, sizes={**scope.sizes, **sizes})
    return Problem(TOY.model, TOY.contract().setting(TOY.model, *changes), scope)


@pytest.mark.parametrize(
    ("changes", "violated"),
    [((), {"served"}), (("reaps=true",), set()), (("checks_holder=false",), {"exclusive", "one-writer"})],
)
def test_toy(changes, violated):
    ours, theirs = assert_agree(toy(*changes))
    assert {name for name, verdict in verdicts(ours, Request()).items() if verdict == "violated"} == violated
    assert_sets_agree(ours, theirs)
    assert assert_symmetry_is_sound(ours).states < ours.states / 2


def test_many_batches_on_two_threads_and_tuned_code(monkeypatch):
    monkeypatch.setattr(search, "THREADS", 2)
    monkeypatch.setattr(search, "TUNE_AT", 500)
    ours, _ = assert_agree(toy(Client=5))
    assert ours.states > 5 * search.BATCH


def test_a_field_whose_slots_need_several_words(tmp_path):
    source = """
class Link(Entity):
    before: Link | None = None
    lit: bool = False

@step(WORLD)
def grows(last: Link | None) -> None:
    require(room(Link) and not any(other.before is last for other in Link), "not the last")
    new(Link, before=last)

@step(WORLD)
def lights(link: Link) -> None:
    require(link.before is None or link.before.lit, "dark")
    link.lit = True

@eventually(Property("lit", ""))
def lit(link: Link) -> Claim:
    return Claim(True, link.lit)

DEFINITION = Definition((Link,), (sys.modules[__name__],))
"""
    problem = Problem(load(PRELUDE + source, tmp_path), Contract("any", {}), Scope("long", {"Link": 20}))
    ours, _ = assert_agree(problem)
    assert ours.states == 21 * 22 // 2


def check_random_model(random, folder):
    problem = random_problem(random, folder)
    assume(not reference.explore(problem, Request(max_states=1000)).stopped)
    ours, theirs = assert_agree(problem, Request(marks={problem.model.steps[3].name: "mark"}))
    assert_sets_agree(ours, theirs)
    assert_symmetry_is_sound(compiled.explore(problem, Request()))


@settings(max_examples=15)
@given(randoms)
def test_random_models(tmp_path_factory, random):
    check_random_model(random, tmp_path_factory.mktemp("model"))


@pytest.mark.slow
@settings(max_examples=120)
@given(randoms)
def test_many_random_models(tmp_path_factory, random):
    check_random_model(random, tmp_path_factory.mktemp("model"))


CYCLE = ("WEAK", {0: 1, 1: 0})


@pytest.mark.parametrize(
    ("classes", "verdict"),
    [
        pytest.param([("WEAK", {0: 4})], "holds", id="a fair step is taken"),
        pytest.param([("NO", {0: 4})], "violated", id="an unfair step may never be"),
        pytest.param([("WEAK", {0: 0})], "violated", id="a no-op is no progress"),
        pytest.param([CYCLE, ("WEAK", {0: 4})], "violated", id="weak fairness misses a flickering exit"),
        pytest.param([CYCLE, ("STRONG", {0: 4})], "holds", id="strong fairness takes it"),
        pytest.param([CYCLE, ("WEAK", {0: 4, 1: 4})], "holds", id="an exit that stays open is taken"),
        pytest.param(
            [("STRONG", {0: 1, 1: 0}), ("STRONG", {0: 4}), ("WEAK", {1: 2, 2: 1})], "holds", id="no way round"
        ),
        pytest.param([("WEAK", {0: 1, 1: 2, 2: 1}), ("NO", {1: 0}), ("STRONG", {0: 4})], "violated", id="a way round"),
    ],
)
def test_fairness_on_literal_graphs(tmp_path, classes, verdict):
    ours, _ = assert_agree(graph_problem(classes, 4, tmp_path))
    assert verdicts(ours, Request()) == {"arrives": verdict}


nodes = st.integers(0, 5)
classes = st.tuples(st.sampled_from(["STRONG", "WEAK", "NO"]), st.dictionaries(nodes, nodes, min_size=1))


@given(st.lists(classes, min_size=3, max_size=7), st.integers(1, 2))
def test_fairness_on_random_graphs(tmp_path_factory, classes, tokens):
    assert_agree(graph_problem(classes, 5, tmp_path_factory.mktemp("graph"), tokens))


# Under `recommended`, `shell` is too large for the reference. Its first states are compared here, and Spin counts it.
SMALL = [(contract, "parked-cancel") for contract in PROTOCOL.names("contract")]
SMALL += [(contract, "shell") for contract in ("reported", "landed-trusted", "lease-draft")]
SMALL += [("2026-10", "dispatch")]


def check_protocol(contract, scope, *faults):
    problem = Problem(
        PROTOCOL.model, PROTOCOL.contract(contract), PROTOCOL.scope(scope).adding(PROTOCOL.model, *faults)
    )
    return assert_agree(problem, Request(marks=narration_of(PROTOCOL).marks))


@pytest.mark.parametrize("contract", ["reported", "landed"])
def test_the_parked_cancel(contract):
    assert_sets_agree(*check_protocol(contract, "parked-cancel"))


@pytest.mark.slow
@pytest.mark.parametrize(("contract", "scope"), SMALL)
def test_every_shipped_contract(contract, scope):
    check_protocol(contract, scope)


@pytest.mark.slow
@pytest.mark.parametrize("scope", PROTOCOL.names("scope"))
@pytest.mark.parametrize("contract", ["landed", "recommended"])
def test_the_first_states_of_every_scope(contract, scope):
    problem, request = (
        Problem(PROTOCOL.model, PROTOCOL.contract(contract), PROTOCOL.scope(scope)),
        Request(max_states=10_000),
    )
    ours, theirs = compiled.explore(problem, request), reference.explore(problem, request)
    assert [ours.state(n) for n in range(ours.states)] == [theirs.state(n) for n in range(ours.states)]


@pytest.mark.slow
def test_symmetry_on_the_protocol():
    contract = PROTOCOL.contract().setting(PROTOCOL.model, "release_on_restart=true")
    problem = Problem(PROTOCOL.model, contract, PROTOCOL.scope("shell").adding(PROTOCOL.model, "restart"))
    whole = compiled.explore(problem, Request())
    assert whole.breaking("lease-identity-preserved")
    assert assert_symmetry_is_sound(whole).states <= whole.states
