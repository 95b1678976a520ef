"""Mistakes that other model checkers have made, each on a literal graph and both engines."""

from dataclasses import replace
from functools import partial

import pytest
from explore import graphs
from explore.graphs import loop_of

from quiesce.checker.catalog import Catalog
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.explore.examining import examine
from quiesce.checker.explore.replay import ReplayError, confirm
from quiesce.checker.problem import Problem

TOY = Catalog("toy")
FLICKER = {"flips": ("WEAK", [(0, 1), (1, 0)])}


@pytest.fixture(params=["reference", "compiled"])
def judge(request):
    return partial(graphs.judge, engine=request.param)


def test_a_cycle_that_never_reaches_the_goal_is_found(judge):
    found = judge({"moves": ("WEAK", [(0, 1), (1, 2), (2, 3), (3, 1), (0, 4)])}, goal=[4])["arrives"]
    assert (found.verdict, loop_of(found)) == ("violated", ["moves"] * 3)


def test_a_step_that_changes_nothing_is_no_progress(judge):
    found = judge({"retries": ("STRONG", [(0, 0), (0, 1)])}, goal=[1])["arrives"]
    assert (found.verdict, loop_of(found)) == ("violated", ["retries"])


def test_a_stall_is_a_violation(judge):
    found = judge({"moves": ("WEAK", [(0, 1), (0, 2)])}, goal=[2])["arrives"]
    assert (found.verdict, loop_of(found)) == ("violated", [])
    assert found.failures[0].story.way_out.kind == "none"


def test_an_unfair_step_need_not_happen(judge):
    found = judge({"moves": ("NO", [(0, 1)])}, goal=[1])["arrives"]
    assert (found.verdict, found.failures[0].story.way_out.kind) == ("violated", "luck")


def test_an_unfair_cycle_is_no_counterexample(judge):
    assert judge({**FLICKER, "leaves": ("WEAK", [(0, 2), (1, 2)])}, goal=[2])["arrives"].verdict == "holds"


@pytest.mark.parametrize(("fairness", "verdict"), [("WEAK", "violated"), ("STRONG", "holds")])
def test_only_strong_fairness_forces_a_step_that_is_possible_now_and_then(judge, fairness, verdict):
    assert judge({**FLICKER, "leaves": (fairness, [(1, 2)])}, goal=[2])["arrives"].verdict == verdict


def test_a_fair_cycle_inside_an_unfair_component_is_found(judge):
    steps = {**FLICKER, "strays": ("NO", [(1, 2), (2, 0)]), "leaves": ("STRONG", [(2, 3)])}
    assert loop_of(judge(steps, goal=[3])["arrives"]) == ["flips", "flips"]


def test_a_fault_is_budgeted_and_is_never_relied_on(judge):
    steps = {"moves": ("WEAK", [(0, 1), (1, 2)]), "slips": ("FAULT", [(1, 0)])}
    assert judge(steps, goal=[2], faults=3)["arrives"].verdict == "holds"
    assert judge({"slips": ("FAULT", [(0, 1)])}, goal=[1])["arrives"].verdict == "violated"


def test_a_wedge_after_the_last_fault_is_not_cut_off(judge):
    steps = {"moves": ("WEAK", [(0, 3), (1, 3)]), "slips": ("FAULT", [(0, 1), (1, 2)])}
    assert judge(steps, goal=[3], faults=1)["arrives"].verdict == "holds"
    assert judge(steps, goal=[3], faults=2)["arrives"].failures[0].story.scenario.faults == ("slip", "slip")


def test_the_story_has_the_fewest_faults_and_then_the_fewest_steps(judge):
    steps = {"moves": ("NO", [(0, 1), (1, 2), (2, 3), (3, 4), (1, 3)]), "slips": ("FAULT", [(0, 4)])}
    story = judge(steps, bad=[4])["avoids"].failures[0].story
    assert [beat.step for beat in story.beats] == ["begins", "moves", "moves", "moves", "avoids"]


def test_a_trigger_that_is_never_reached_is_vacuous(judge):
    found = judge({"moves": ("WEAK", [(0, 1), (2, 2)])}, when=[2], bad=[2])
    assert {name: result.verdict for name, result in found.items()} == {"arrives": "vacuous", "avoids": "vacuous"}


def test_a_claim_that_is_false_at_once_is_violated(judge):
    assert judge({"moves": ("WEAK", [(0, 1)])}, bad=[0], goal=[1])["avoids"].verdict == "violated"


def test_a_cut_search_neither_holds_nor_takes_its_edge_for_a_stall(judge):
    chain = {"moves": ("WEAK", [(n, n + 1) for n in range(30)])}
    assert {found.verdict for found in judge(chain, goal=[30], max_states=5).values()} == {"inconclusive"}
    assert judge(chain, goal=[30], bad=[1], max_states=5)["avoids"].verdict == "violated"


def test_liveness_never_runs_on_a_reduced_graph():
    run = partial(check, TOY, TOY.contract(), TOY.scopes(), options=Options("compiled"))
    reduced, whole = run(["exclusive"]).scopes[0], run(["exclusive", "served"]).scopes[0]
    assert (reduced.symmetry, whole.symmetry) == (True, False)
    assert (
        reduced.states
        < whole.states
        == run(["exclusive"], options=Options("compiled", symmetry=False)).scopes[0].states
    )


def test_a_counterexample_that_is_not_real_is_refused():
    findings = examine(Problem(TOY.model, TOY.contract(), TOY.scope("small")))
    real = findings.first("served")
    confirm(findings.moves, real)
    for forged, complaint in [
        (replace(real, loop=()), "unfair to takes"),
        (replace(real, slot=1), "met inside the loop"),
        (replace(real, prefix=real.prefix[:-1], loop=real.prefix[-1:]), "does not close"),
        (replace(real, prefix=real.prefix + real.prefix[-1:]), "cannot happen"),
        (replace(real, property="exclusive", goal=None), "does not break"),
    ]:
        with pytest.raises(ReplayError, match=complaint):
            confirm(findings.moves, forged)
