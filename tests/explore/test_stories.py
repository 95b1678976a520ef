"""What a reader is told about the protocol's failures."""

from functools import cache

import networkx as nx
import pytest

from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore import graphs
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.explore.examining import examine
from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import Problem
from quiesce.model.environment.crashes import CrashPoint
from quiesce.model.explain import narration, recipes
from quiesce.model.state import Turn
from quiesce.model.values import TurnStatus

MODEL = Catalog("quiesce.model")
WORDS = narration_of(MODEL)


@cache
def checked(contract, property, *faults, scope="parked-cancel", rules=()):
    chosen = MODEL.contract(contract).setting(MODEL.model, *rules)
    return check(MODEL, chosen, [MODEL.scope(scope).adding(MODEL.model, *faults)], [property], Options(pictures=True))


def failures(*arguments, **options):
    return checked(*arguments, **options).properties[0].failures


def refusals(story):
    return {(a.route, a.status, a.code) for beat in story.beats[story.loop :] for a in beat.arrows if a.refused}


def test_each_of_the_three_reported_wedges_is_listed_once_with_its_scenario():
    assert {f.scenarios[0].name: refusals(f.story) for f in failures("reported", "cancel-settles")} == {
        "cancel+owner-death:in-flight": {
            ("status", 404, "runtime_session_not_found"),
            ("load", 409, "hosted_turn_recovery_required"),
        },
        "cancel+owner-death:continuation": {
            ("release", 503, "runtime_reconciliation_required"),
            ("cancel", 503, "managed_runtime_cancel_failed"),
        },
        "cancel+owner-death:in-flight-settled": {("cancel", 409, "hosted_recovery_identity_mismatch")},
    }
    assert [len(f.scenarios) for f in failures("reported", "cancel-settles")] == [1, 1, 1]


def test_a_story_shows_the_death_the_replacement_the_lease_and_the_guard():
    story = failures("reported", "cancel-settles")[0].story
    (death,) = [beat for beat in story.beats if beat.crashed]
    assert death.crashed == ("coordinator A", "Harness A", "Broker A")
    assert {beat.lane for beat in story.beats[story.loop :]} == {"coordinator B", "Harness B"}
    assert {lane for b in story.beats for a in b.arrows for lane in (a.sender, a.receiver)} <= set(story.lanes)
    leases = [next(fact.value for fact in beat.facts if fact.name == "lease") for beat in story.beats]
    assert (leases[0], leases[-1]) == ("free", "Turn")
    (guard,) = story.guards
    assert "has not adopted" in guard.text and guard.text in guard.code and guard.file == "broker/adoption.py"
    assert sum(not beat.minor for beat in story.beats) <= 10
    assert story.way_out.kind == "none"
    assert story.recipe[0].startswith("SIGKILL owner A in flight")
    assert story.recipe[-1] == "That is mode inflight, fault db-cancel."


def test_the_latch_wedge_ends_with_a_restart_under_a_third_owner():
    story = failures("landed", "cancel-settles", "store-write:terminal")[0].story
    assert "write latch" in story.guards[0].text
    assert story.way_out.kind == "restart"
    assert story.way_out.beats[-1].lane == "coordinator C"
    assert story.way_out.beats[-1].changes[0].after == "CANCELLED"
    assert "db-cancel-terminal-write-fail" in story.recipe[-1]


def test_a_leak_has_no_loop_and_names_the_guard_and_the_person_who_can_end_it():
    story = failures("landed", "lease-returns", "lost-request:release")[0].story
    assert story.loop == len(story.beats)
    assert story.summary == "The Turn has ended, and keeps the Workspace lease."
    assert [arrow.route for beat in story.beats for arrow in beat.arrows if arrow.lost == "request"] == ["release"]
    assert any("nothing retries the release" in guard.text for guard in story.guards)
    assert story.way_out.kind == "person"


def test_the_same_wedge_under_another_property_says_so():
    result = check(MODEL, MODEL.contract("reported"), [MODEL.scope("parked-cancel")], ["cancel-settles", "turn-ends"])
    assert [f.same_as for f in result.properties[1].failures] == [f.id for f in result.properties[0].failures]


@pytest.mark.slow
def test_an_unsafe_release_is_told_as_the_detached_writer():
    rules = ("release_on_group_kill=true", "release_on_pipe_eof=true")
    story = failures("reported", "no-release-without-quiescence", scope="shell", rules=rules)[0].story
    assert "detached descendant" in story.summary and story.loop is None
    assert story.beats[-1].breaks == ("no-release-without-quiescence",)
    assert any(fact.alarming and fact.value == "detached" for fact in story.beats[-1].facts)
    assert "def cleared_only_when_quiet" in story.guards[-1].code and "return Claim(True" in story.guards[-1].code
    assert any("setsid" in sentence for sentence in story.recipe)


@pytest.mark.slow
def test_a_way_out_must_lift_the_fence_and_not_only_the_trigger():
    found = failures("landed", "workspace-usable", "worker-crash", scope="shell")
    assert {f.story.way_out.kind for f in found if "fences the Workspace" in f.story.summary} == {"none"}


def test_the_picture_holds_the_loop_and_the_machines_hold_what_was_explored():
    result = checked("reported", "cancel-settles")
    story = result.properties[0].failures[0].story
    looping = {node.id for node in story.graph.nodes if node.role == "loop"}
    cycle = nx.DiGraph((e.source, e.target) for e in story.graph.edges if e.told and e.source in looping)
    assert len(nx.find_cycle(cycle)) == len(story.beats) - story.loop
    status = next(machine for machine in result.scopes[0].machines if machine.field == "status")
    moves = {(move.before, move.after) for move in status.moves}
    assert {("", "ACCEPTED"), ("RUNNING", "CANCELLING")} <= moves and "CANCELLED" not in status.values


def is_cancelled(t: Turn) -> bool:
    return t.status is TurnStatus.CANCELLED


def explored(contract):
    return examine(Problem(MODEL.model, MODEL.contract(contract), MODEL.scope("parked-cancel")), WORDS)


def test_a_witness_is_found_only_where_the_state_can_be_reached():
    assert witness(explored("reported").space, is_cancelled, WORDS) is None
    assert witness(explored("landed").space, is_cancelled, WORDS).beats[-1].changes[0].after == "CANCELLED"


def test_graphml_reads_back_with_every_state_and_transition():
    findings = explored("reported")
    graph = nx.parse_graphml(graphs.graphml(graphs.whole_graph(findings)), force_multigraph=True)
    assert (len(graph), graph.number_of_edges()) == (findings.space.states, findings.space.transitions)
    part = graphs.graph_around(findings, findings.first("cancel-settles"))
    assert 0 < sum(told for _, told in part.nodes(data="told")) < len(part) < len(graph)


def test_the_narration_names_only_what_the_model_has_and_misses_no_fault():
    watched = (*narration.WATCHED, *WORDS.machines)
    assert all(field in MODEL.model.sorts[sort.sort_name].fields for sort, field in watched)
    assert set(recipes.CRASH_POINTS) == {point.value for point in CrashPoint}
    assert {fault for _, faults in recipes.RIG_FAULTS for fault in faults} <= set(MODEL.model.faults)
    kinds = {fault.partition(":")[0] for fault in MODEL.model.faults}
    assert kinds == {"owner-death", *recipes.KINDS, *recipes.OTHER_FAULTS}


@pytest.mark.slow
def test_prepare_and_then_a_reboot_is_a_wedge_of_its_own():
    found = failures("lease-draft", "lease-returns", "reboot", scope="shell", rules=("release_on_trusted_reboot=true",))
    prepared = [
        f.story for f in found if ("operator-complete", None, "identity_cannot_be_verified") in refusals(f.story)
    ]
    assert prepared and all("prepared and never completed" in story.summary for story in prepared)
    assert {story.way_out.kind for story in prepared} == {"none"}
