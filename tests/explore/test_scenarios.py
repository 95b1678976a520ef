"""Scenarios, against a walk over every behaviour, and the `accepted` list that is matched on them."""

from dataclasses import replace

import pytest

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explore.accepted import accepts
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.explore.examining import examine
from quiesce.checker.explore.outcomes import outcomes
from quiesce.checker.explore.replay import confirm
from quiesce.checker.explore.wording import Narrator, narration_of
from quiesce.checker.problem import Budget, Problem
from quiesce.checker.results.story import Scenario

TOY, MODEL = Catalog("toy"), Catalog("quiesce.model")


class Marked(Narrator):
    marks = {"admin_frees": "helped"}


@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_each_scenario_reaches_what_a_walk_over_every_behaviour_does(engine):
    scope = replace(TOY.scope("small"), budgets=(Budget(("crash", "lost"), 3),))
    contract = TOY.contract().setting(TOY.model, "checks_holder=false")
    findings = examine(Problem(TOY.model, contract, scope), Marked, Options(engine))
    start = (findings.problem.layout.initial, ())
    seen, waiting, broken = {start}, [start], set()
    while waiting:
        state, tags = waiting.pop()
        for move in findings.moves.leaving(state):
            helps = TOY.model.steps[move.step].name == "admin_frees" and "helped" not in tags
            place = (move.target, tuple(sorted(tags + move.faults + ("helped",) * helps)))
            broken |= {place[1]} if move.broken & 1 else set()
            if place not in seen:
                seen.add(place)
                waiting.append(place)
    scenarios, whole = findings.scenarios.survey()
    assert whole is None
    assert {(findings.space.state(node), s) for s in scenarios for node in findings.scenarios.reached(s)} == seen
    assert {s for s in scenarios if findings.fails_in(findings.sites("exclusive"), s)} == broken
    for scenario in broken:
        played = confirm(findings.moves, findings.counterexample_in(findings.sites("exclusive"), scenario))
        assert sorted(fault for m in played for fault in m.outcome.faults) == [t for t in scenario if t != "helped"]


def test_a_survey_that_is_cut_says_how_far_it_is_whole():
    scope = replace(TOY.scope("small"), budgets=(Budget(("crash", "lost"), 3),))
    scenarios = examine(Problem(TOY.model, TOY.contract(), scope)).scenarios
    assert scenarios.survey(max_faults=1) == ([(), ("crash",), ("lost:take",)], 1)
    assert scenarios.survey(effort=1)[1] == 1


def test_outcomes_name_the_one_scenario_that_wedges_the_candidate():
    scope = MODEL.scope("parked-cancel").adding(MODEL.model, "lost-request:status")
    narration = narration_of(MODEL)
    found = outcomes(examine(Problem(MODEL.model, MODEL.contract("candidate"), scope), narration), narration, 2)
    failing = [scenario.name for scenario, properties in found.items() if "cancel-settles" in properties]
    assert failing == ["cancel+owner-death:in-flight-settled+lost-request:status"]
    assert "cancel+owner-death:in-flight+lost-request:status" in [scenario.name for scenario in found]


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("p", True),
        ("q", False),
        ("p@a", True),
        ("p @ b + cancel + a", True),
        ("p@a+a", False),
        ("p@drive+a", False),
    ],
)
def test_an_entry_covers_the_scenarios_that_have_its_parts(entry, covered):
    assert accepts([entry], "p", Scenario("", ("a", "b"), ("cancel",))) is covered


def test_only_a_bare_property_covers_an_unknown_scenario():
    assert accepts(["p"], "p", None) and not accepts(["p@a"], "p", None)


def accepting(*entries):
    contract = replace(MODEL.contract("reported"), accepted=entries)
    return check(MODEL, contract, [MODEL.scope("parked-cancel")], ["cancel-settles", "no-replay-of-uncertain-work"])


def test_a_property_is_accepted_only_if_every_failing_scenario_is():
    entries = [f"cancel-settles@owner-death:{point}" for point in ("in-flight", "continuation", "in-flight-settled")]
    partly = accepting(*entries[:2])
    assert partly.outcome == "violated"
    assert [failure.accepted for failure in partly.properties[0].failures] == [False, True, True]
    wholly = accepting(*entries)
    assert (wholly.outcome, wholly.properties[0].verdict, wholly.unneeded) == ("good", "violated", ())


def test_an_entry_that_matches_nothing_is_pointed_out():
    result = accepting("cancel-settles", "no-replay-of-uncertain-work", "cancel-settles@reboot", "lease-returns")
    assert (result.outcome, result.unneeded) == ("good", ("no-replay-of-uncertain-work", "cancel-settles@reboot"))


def test_a_misspelt_scenario_is_an_error():
    with pytest.raises(QuiesceError, match="did you mean owner-death:in-flight"):
        accepting("cancel-settles@owner-death:inflight")
