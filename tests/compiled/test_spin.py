"""Spin, which shares no code with the engines, reaches the same states and verdicts."""

import pytest
from compiled import spin
from compiled.agreement import safety_properties, verdicts
from compiled.random_models import graph_problem, random_problem, randoms
from hypothesis import assume, given, settings

from quiesce.checker import compiled
from quiesce.checker.catalog import Catalog
from quiesce.checker.compiled.promela import writer
from quiesce.checker.explore.space import Request
from quiesce.checker.problem import Problem

TOY, PROTOCOL = Catalog("toy"), Catalog("quiesce.model")


def problem_of(catalog, contract, scope, changes=(), faults=()):
    chosen = catalog.contract(contract).setting(catalog.model, *changes)
    return Problem(catalog.model, chosen, catalog.scope(scope).adding(catalog.model, *faults))


def confirm_safety(problem, folder):
    """Returns the properties that fail."""
    request, names = Request(graph=False), safety_properties(problem.model)
    space, found = compiled.explore(problem, request), spin.run(problem, names, folder)
    violated = {name for name, verdict in verdicts(space, request, names).items() if verdict == "violated"}
    assert found.states == space.states
    assert found.failed == violated | (set() if space.overflow is None else {"enough-slots"})
    return violated


def confirm_liveness(problem, name, folder):
    verdict = verdicts(compiled.explore(problem, Request()), Request(), [name])[name]
    assert spin.run(problem, [name], folder).cycle == (verdict == "violated")
    return verdict


def test_toy_safety(tmp_path):
    assert confirm_safety(problem_of(TOY, "plain", "small"), tmp_path) == set()
    broken = problem_of(TOY, "plain", "small", ["checks_holder=false"])
    assert confirm_safety(broken, tmp_path) == {"exclusive", "one-writer"}


def test_a_step_too_long_for_a_d_step(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_LINES", 3)
    assert confirm_safety(problem_of(TOY, "plain", "small"), tmp_path) == set()
    assert "atomic {" in (tmp_path / "model.pml").read_text()


@pytest.mark.parametrize(("contract", "verdict"), [("plain", "violated"), ("reaping", "holds")])
def test_toy_liveness(tmp_path, contract, verdict):
    assert confirm_liveness(problem_of(TOY, contract, "small"), "served", tmp_path) == verdict


@pytest.mark.parametrize(
    ("classes", "verdict"),
    [
        ([("WEAK", {0: 1, 1: 0}), ("WEAK", {0: 4})], "violated"),
        ([("WEAK", {0: 1, 1: 0}), ("STRONG", {0: 4})], "holds"),
        ([("WEAK", {0: 1, 1: 2, 2: 1}), ("NO", {1: 0}), ("STRONG", {0: 4})], "violated"),
    ],
)
def test_weak_and_strong_fairness(tmp_path, classes, verdict):
    assert confirm_liveness(graph_problem(classes, 4, tmp_path), "arrives", tmp_path) == verdict


@pytest.mark.slow
@settings(max_examples=15)
@given(randoms)
def test_random_models(tmp_path_factory, random):
    folder = tmp_path_factory.mktemp("model")
    problem = random_problem(random, folder)
    space = compiled.explore(problem, Request(max_states=5000))
    assume(not space.stopped)
    confirm_safety(problem, folder)
    if space.overflow is None:
        confirm_liveness(problem, "items", folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contract", "scope", "changes", "faults", "fails"),
    [
        ("landed", "parked-cancel", [], [], None),
        ("reported", "parked-cancel", [], [], None),
        ("candidate", "parked-cancel", [], ["lost-reply", "lost-request", "store-write", "owner-death"], None),
        ("recommended", "shell", [], [], None),
        ("landed", "shell", [], [], "no-writer-outlives-lease"),
        ("landed", "shell", ["release_on_restart=true"], ["restart"], "lease-identity-preserved"),
    ],
)
def test_protocol_safety(tmp_path, contract, scope, changes, faults, fails):
    violated = confirm_safety(problem_of(PROTOCOL, contract, scope, changes, faults), tmp_path)
    assert fails is None or fails in violated


@pytest.mark.slow
@pytest.mark.parametrize(("contract", "verdict"), [("reported", "violated"), ("landed", "holds")])
def test_cancel_settles(tmp_path, contract, verdict):
    assert confirm_liveness(problem_of(PROTOCOL, contract, "parked-cancel"), "cancel-settles", tmp_path) == verdict
