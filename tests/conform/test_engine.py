"""The engine, on a model that has nothing to do with the protocol."""

import dataclasses
import json
import pickle
from collections import OrderedDict

import pytest
from conform.toy_logs import TOY, judged
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce.checker.conform import contracts
from quiesce.checker.conform.contracts import Family
from quiesce.checker.conform.machine import Machine
from quiesce.checker.conform.observations import Policy
from quiesce.checker.problem import Problem
from quiesce.checker.stepper import Stepper


@pytest.mark.parametrize(
    ("log", "contract", "verdict", "assumed"),
    [
        ("take a, give a, free", "plain", "ok", ()),
        ("", "plain", "inconclusive", ()),
        ("take a, refused b", "plain", "inconclusive", ()),
        ("take a, refused b, crash", "plain", "violation", ()),
        ("take a, refused b, crash", "reaping", "inconclusive", ()),
        ("take a, take b, give b", "plain", "deviation", ()),
        ("take a, take b, give b", "reaping", "inconclusive", ("crash",)),
        ("take a, give b", "plain", "deviation", ()),
        ("refused b, take a, give a, take b, give b", "plain", "deviation", ()),
        ("refused b, ~take a, give a, take b, give b", "plain", "ok", ()),
        ("take a, crash, held", "reaping", "ok", ()),
        ("take a, crash, !held", "reaping", "inconclusive", ("stall:reaps",)),
        ("take a, take b, take c, take d", "reaping", "inconclusive", ("crash",) * 3),
        ("take a, take b, take c, take d, take e", "reaping", "deviation", ()),
    ],
)
def test_verdicts(log, contract, verdict, assumed):
    result = judged(log, contract)
    assert (result.verdict, result.assumed) == (verdict, assumed)


def test_a_safety_breach_is_placed_at_its_line():
    result = judged("take a, take b, give b", "plain", "checks_holder=false")
    assert {breach.property: breach.line.line for breach in result.breaches} == {"exclusive": 2, "one-writer": 2}


def test_a_wedge_shows_its_loop_and_its_way_out():
    wedge = judged("take a, refused b, crash").breaches[0].wedge
    assert [beat.step for beat in wedge.beats[wedge.loop :]] == ["takes"]
    assert wedge.guards[0].text == "the lock is held"
    assert wedge.way_out.kind == "person"


def test_a_deviation_has_its_line_its_guard_and_its_rule():
    result = judged("take a, take b, give b")
    deviation = result.deviations[0]
    assert deviation.line.line == 2
    assert deviation.candidates[0].guard.text == "the lock is held"
    assert result.explained_by == ("checks_holder=false",)


def test_one_deviation_does_not_hide_the_next():
    result = judged("take a, give a, held, take b, give b, refused c")
    assert [deviation.line.line for deviation in result.deviations] == [3, 6]
    assert result.deviations[0].allowed == ("free",)


def test_under_any_contract_faults_are_counted_across_them():
    assert judged("take a, crash, free", "any").contracts == ("reaping",)
    assert judged("take a, give a", "any").contracts == ("plain", "reaping")
    assert judged("take a, take b", "any").contracts == (
        "plain with checks_holder=false",
        "reaping with checks_holder=false",
    )


def test_explanations_that_disagree_are_inconclusive():
    assert judged("take a, refused b, crash", "any").verdict == "inconclusive"


def test_slots_are_used_again_and_a_late_fault_is_found():
    turns = [f"take c{n}, give c{n}" for n in range(500)]
    result = judged(", ".join([*turns[:400], "take x", *turns[400:]]), "reaping")
    assert (result.verdict, result.assumed) == ("inconclusive", ("crash",))


def test_polls_are_folded():
    entries = judged("take a, " + "refused b, " * 50 + "give a").timelines[0].entries
    assert max(entry.repeats for entry in entries) == 50 and len(entries) == 5


def test_a_search_that_is_cut_short_is_inconclusive(monkeypatch):
    monkeypatch.setattr(contracts, "MAX_VISITS", 2)
    monkeypatch.setattr(contracts, "_matchers", OrderedDict())  # What earlier searches worked out costs nothing.
    result = judged("take p, take q, take r, held", "plain", "checks_holder=false")
    assert result.verdict == "inconclusive" and result.summary.startswith("The search ran out of time or memory")


def test_a_result_can_be_sent_and_stored():
    result = judged("take a, refused b, crash")
    assert pickle.loads(pickle.dumps(result)) == result
    assert json.loads(json.dumps(dataclasses.asdict(result)))["verdict"] == "violation"


@settings(max_examples=30)
@given(st.lists(st.integers(0, 50), max_size=12))
def test_many_contracts_at_once_move_as_each_does_alone(choices):
    scope, family = dataclasses.replace(TOY.scope("small"), budgets=()), Family(TOY.model, TOY.contracts(), {})
    contracts = [*family.contracts, *family.neighbours.contracts]
    machine = Machine(TOY.model, contracts, scope, Policy())
    state = machine.initial
    for choice in choices:
        moves = machine.moves(state) + machine.faulty_moves(state, tuple(range(len(TOY.model.steps))))
        for position, contract in enumerate(contracts):
            alone = Stepper(Problem(TOY.model, contract, scope), budgeted=False).successors(state)
            real = {(t.step, t.arguments, t.target) for t in alone if TOY.model.steps[t.step].name != "one_writer"}
            assert {(m.step, m.arguments, m.target) for m in moves if m.contracts >> position & 1} == real
        state = moves[choice % len(moves)].target if moves else state
