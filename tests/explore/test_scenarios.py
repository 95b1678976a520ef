"""Scenarios, against a walk over every behaviour, and the `accepted` list that is matched on them."""

from dataclasses import replace

import pytest

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import Narrator, narration_of
from quiesce.checker.explain.wedges import Wedge
from quiesce.checker.explore.accepted import covering
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.explore.examining import examine
from quiesce.checker.explore.failures import distinct
from quiesce.checker.explore.outcomes import predictions
from quiesce.checker.explore.replay import confirm, replay
from quiesce.checker.problem import Budget, Problem

TOY, MODEL = Catalog("toy"), Catalog("quiesce.model")


class Marked(Narrator):
    marks = {"admin_frees": "helped"}


@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_each_scenario_reaches_what_a_walk_over_every_behaviour_does(engine):
    scope = replace(TOY.scope("small"), budgets=(Budget(("crash", "lost"), 3),))
    contract = TOY.contract().setting(TOY.model, "checks_holder=false")
    findings = examine(Problem(TOY.model, contract, scope), Marked, Options(engine, reduce=False))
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
    scenarios = findings.scenarios.survey()
    assert {(findings.space.state(node), s) for s in scenarios for node in findings.scenarios.reached(s)} == seen
    assert findings.failing(findings.sites("exclusive"), scenarios) == broken
    assert findings.smallest([findings.sites("exclusive")]) == [findings.scenarios.minimal(broken)]
    for scenario in broken:
        played = confirm(findings.moves, findings.counterexample_in(findings.sites("exclusive"), scenario))
        assert sorted(fault for m in played for fault in m.outcome.faults) == [t for t in scenario if t != "helped"]


def test_a_survey_stops_at_a_number_of_faults():
    scope = replace(TOY.scope("small"), budgets=(Budget(("crash", "lost"), 3),))
    assert examine(Problem(TOY.model, TOY.contract(), scope)).scenarios.survey(1) == [(), ("crash",), ("lost:take",)]


@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_the_smallest_scenarios_of_each_failure_are_those_of_a_whole_survey(engine):
    faults = ("lost-reply", "lost-request:status", "store-write", "lost-reply:load")
    narration = narration_of(MODEL)
    problem = Problem(
        MODEL.model, MODEL.contract("candidate"), MODEL.scope("parked-cancel").adding(MODEL.model, *faults)
    )
    findings = examine(problem, narration, Options(engine))
    failures = distinct(findings, Formatter(problem, narration), "lease-returns")
    surveyed = [findings.failing(failure.sites, findings.scenarios.survey()) for failure in failures]
    smallest = findings.smallest([failure.sites for failure in failures])
    assert smallest == [findings.scenarios.minimal(scenarios) for scenarios in surveyed]
    assert max(len(scenario) for some in smallest for scenario in some) >= 3


@pytest.mark.slow
def test_every_trapped_state_is_filed_under_its_own_cause():
    narration = narration_of(MODEL)
    problem = Problem(MODEL.model, MODEL.contract("landed"), MODEL.scope("full"))
    findings, formatter = examine(problem, narration), Formatter(problem, narration)
    for failure in distinct(findings, formatter, "lease-returns"):
        for site in failure.sites:
            for node in list(site.nodes)[::7]:
                example = findings.counterexample(site, node)
                state = findings.moves.after(example.prefix)
                loop = replay(problem, example.loop, state)
                assert Wedge(formatter, site.goal, example.slot, state, loop).cause() == failure.cause.text


def test_outcomes_name_the_one_scenario_that_wedges_the_candidate():
    scope = MODEL.scope("parked-cancel").adding(MODEL.model, "lost-request:status")
    narration = narration_of(MODEL)
    found = predictions(examine(Problem(MODEL.model, MODEL.contract("candidate"), scope), narration), narration, 2)
    failing = [
        scenario.name for scenario, each in found.items() if any(p.id.startswith("cancel-settles/") for p in each)
    ]
    assert failing == ["cancel+owner-death:in-flight-settled+lost-request:status"]
    assert "cancel+owner-death:in-flight+lost-request:status" in [scenario.name for scenario in found]


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("p", True),
        ("q", False),
        ("p@a", False),
        ("p@a+b", False),
        ("p @ b + cancel + a", True),
        ("p@cancel+a+a+b", False),
        ("p@drive+a+b", False),
    ],
)
def test_an_entry_covers_exactly_its_scenario(entry, covered):
    assert bool(covering([entry], "p", "cancel+a+b")) is covered


def test_only_a_bare_property_covers_an_unknown_scenario():
    assert covering(["p", "p@a"], "p", None) == ["p"]


def accepting(*entries):
    contract = replace(MODEL.contract("reported"), accepted=entries)
    return check(MODEL, contract, [MODEL.scope("parked-cancel")], ["cancel-settles", "no-replay-of-uncertain-work"])


def test_a_property_is_accepted_only_if_every_failing_scenario_is():
    entries = [
        f"cancel-settles@cancel+owner-death:{point}" for point in ("in-flight", "continuation", "in-flight-settled")
    ]
    partly = accepting(*entries[:2])
    assert partly.outcome == "violated"
    assert [failure.accepted for failure in partly.properties[0].failures] == [False, False, True]
    further = accepting(*entries)
    assert further.outcome == "violated" and "covers only itself" in further.notes[0]
    wholly = accepting(*entries, *(f"{entry}+lost-reply:cancel" for entry in entries[1:]))
    assert (wholly.outcome, wholly.properties[0].verdict, wholly.unneeded) == ("good", "violated", ())


def test_an_entry_that_matches_nothing_is_pointed_out():
    result = accepting("cancel-settles", "no-replay-of-uncertain-work", "cancel-settles@reboot", "lease-returns")
    assert (result.outcome, result.unneeded) == ("good", ("no-replay-of-uncertain-work", "cancel-settles@reboot"))


def test_a_misspelt_scenario_is_an_error():
    with pytest.raises(QuiesceError, match="did you mean owner-death:in-flight"):
        accepting("cancel-settles@owner-death:inflight")
