"""`quiesce why`."""

import pytest
from api.running import run
from protocol.asking import CATALOG, explored, scope

import quiesce
from quiesce.checker.explore.examining import Options
from quiesce.checker.explore.replay import replay
from quiesce.checker.questions import survey
from quiesce.checker.stepper import Stepper

CODE = "runtime_reconciliation_required"
REPORTED = "--contract", "reported", "--scope", "parked-cancel"


def test_a_loop_has_its_rows_its_story_and_its_remedy():
    found = run("why", f"503 {CODE.upper()}", *REPORTED, "--json").json
    first = found["causes"][0]
    assert found["format"] == 1 and (first["route"], first["stuck"], first["repeats"]) == ("release", True, True)
    assert first["rows"]["turn"] == ["CANCELLING"] and first["rows"]["runtime-session"] == ["READY"]
    assert "passive_load_acquires=true" in first["remedy"] and CODE in first["story"]["summary"]
    assert first["story"]["summary"] in run("check", *REPORTED[1:], "--show", first["failure"]).words


@pytest.mark.slow
def test_stuck_histories_come_first_and_the_text_shows_the_rows_that_differ():
    causes = quiesce.why(CODE, contract="latest", scope="clean-up").causes
    kinds = [(each.repeats, each.stuck) for each in causes]
    assert kinds == sorted(kinds, reverse=True) and kinds[0] == (True, True) and len(set(kinds)) > 1
    assert all(each.remedy and each.why for each in causes)
    done = run("why", CODE, "--contract", "latest", "--scope", "clean-up")
    shared, listed = done.out.split("\n\n", 1)
    assert done.status == 0 and "binding=READY" in shared and "binding=" not in listed and "turn=" in listed
    assert done.out.count("  1  user") == 1
    assert " 2. " in run("why", CODE, "--contract", "latest", "--scope", "clean-up", "--show", 2).out


@pytest.mark.parametrize("batch", [64, 20])
@pytest.mark.slow
def test_the_survey_sights_every_route_and_code_of_the_unreduced_graph(monkeypatch, batch):
    monkeypatch.setattr(survey, "MAX_PROPERTIES", batch)
    where = scope("unknown-outcome", only=["owner-death|worker-call|worker-crash"], tool_rounds="one", Execution=1)
    whole = explored("landed", where)
    stepper, states = Stepper(whole.problem, emissions=True), map(whole.space.state, range(whole.space.states))
    emitted = (shown for state in states for move in stepper.successors(state) for shown in move.emissions)
    expected = {
        (s["route"], s["answer"].code) for s in emitted if (s["answer"].status or 0) >= 400 and s["answer"].code
    }
    found = survey.survey(CATALOG, whole.problem.contract, [where], Options("compiled"))
    sighted = {
        (shown["route"], code)
        for code, sightings in found.sightings.items()
        for sighting in sightings
        for shown in replay(whole.problem, sighting.actions)[-1].outcome.emissions
        if shown["answer"].code == code
    }
    assert sighted == expected and len(expected) > 8


def test_a_code_that_no_history_gives_names_the_scopes_and_a_cut_search_is_inconclusive():
    done = run("why", CODE, "--scope", "parked-cancel")
    assert done.status == 0 and "No history leads to it in these scopes: parked-cancel." in done.out
    cut = run("why", CODE, "--scope", "mount", "--max-states", 5)
    assert cut.status == 3 and "Inconclusive" in cut.out and "No history leads" not in cut.out


def test_a_misspelt_code_gets_a_suggestion():
    done = run("why", "runtime_reconcilation_required")
    assert (done.status, done.out) == (2, "") and f"did you mean {CODE}" in done.err
    assert run("why", CODE, *REPORTED, "--show", 9).status == 2


@pytest.mark.slow
def test_the_unpaid_debt_of_november_is_the_first_history():
    first = quiesce.why(CODE, contract="latest").causes[0]
    assert first.repeats and "clean-up debt that is never paid" in first.story.summary
    assert first.fix[0] == "sweep_ended_turns=true" and "has not adopted" in first.why[0].text


@pytest.mark.slow
def test_a_neighbours_refusal_leads_to_the_holder_that_is_stuck():
    first, *others = quiesce.why("workspace_busy", scope="takeover").causes
    assert first.stuck and "keeps the Workspace lease" in first.story.summary and not others[-1].stuck
