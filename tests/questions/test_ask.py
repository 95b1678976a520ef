"""`quiesce ask`."""

import pytest
from api.running import run
from extensions.writing import extension
from protocol.asking import CATALOG, explored, scope
from support import ROOT

import quiesce
from quiesce.checker import plain
from quiesce.checker.explore.examining import Options
from quiesce.checker.questions.asking import ask
from quiesce.model.broker.executions import status, stop
from quiesce.model.broker.sessions import acquire, release
from quiesce.model.state import Execution, Turn, holds_lease

SMALL = "--scope", "parked-cancel"


def given(*rows):
    return [word for row in rows for word in ("--given", row)]


def said(answers):
    return {(each["status"], each["code"]) for each in answers}


def test_the_reported_wedge_is_found_from_its_rows():
    found = run("ask", "reported", *given("turn=cancelling", "execution=PREPARED"), *SMALL, "--json").json
    assert (found["format"], found["reachable"], found["scopes"]) == (1, True, ["parked-cancel"])
    assert said(found["answers"]["status"]) == {(404, "runtime_session_not_found")}
    assert said(found["answers"]["release"]) == {(503, "runtime_reconciliation_required")}
    assert said(found["answers"]["acquire"]) == {(200, "")} and "release-mount" not in found["answers"]
    assert (409, "hosted_turn_recovery_required") in said(found["answers"]["load"])
    assert "has not adopted" in found["answers"]["status"][0]["why"][0]["text"]
    assert found["story"]["scenario"]["name"] == "cancel+owner-death:in-flight"
    assert [each["step"] for each in found["next"] if each["after_story"]] == ["claims_turn"]
    assert [each["stuck"] for each in found["outcomes"]] == [True] and "cancel-settles" in found["outcomes"][0][
        "breaks"
    ]


def test_under_the_fix_the_same_rows_end_well():
    result = quiesce.ask("landed", given={"turn": "CANCELLING", "execution": "PREPARED"}, scope="parked-cancel")
    assert [(each.stuck, each.rows["turn"], each.rows["lease"]) for each in result.outcomes] == [
        (False, "CANCELLED", "free")
    ]
    assert [(each.status, each.in_story) for each in result.answers["load"]] == [(200, True), (409, False)]
    # The scope has no room for a second call, and the answer must not depend on that.
    assert [(each.status, each.in_story) for each in result.answers["prepare"]] == [(404, True), (200, False)]


@pytest.mark.parametrize(
    ("name", "rows", "fault"),
    [
        ("landed", {"execution": "UNKNOWN"}, None),
        ("latest", {"turn": "CANCELLING", "lease": "held"}, None),
        ("landed", {"execution": "EXECUTING", "turn": "RUNNING"}, "broker-crash"),
    ],
)
def test_the_answers_are_those_of_every_state_of_the_unreduced_graph(name, rows, fault):
    where = scope("unknown-outcome", only=["owner-death|worker-call|worker-crash"], tool_rounds="one", Execution=1)
    whole = explored(name, where.adding(CATALOG.model, *filter(None, [fault])))
    problem, expected = whole.problem, {route.value: set() for route in (acquire, release, status, stop)}

    def has_rows(t):
        states = [e.state.value for e in Execution]
        own = {"turn": [t.status.value], "execution": states, "lease": ["held" if holds_lease(t) else "free"]}
        return all(value in own[field] for field, value in rows.items())

    def send(route):
        (t,), calls = Turn, list(Execution)
        if calls or route in (acquire, release):
            answer = route.serve(broker=t.session.owner, t=t, e=calls and calls[0], worker_fails=False)
            expected[route.value].add((answer.status, answer.code))

    for state in map(whole.space.state, range(1, whole.space.states)):
        if plain.evaluate(problem, state, has_rows, plain.Ref("Turn", 1)):
            for after in (
                [m.target for m in whole.moves.successors(state) if m.faults == (fault,)] if fault else [state]
            ):
                for route in (acquire, release, status, stop):
                    plain.perform(problem, after, send, route)
    result = ask(CATALOG, problem.contract, [where], rows, [fault] * bool(fault), Options("compiled"))
    assert all(expected.values())
    assert {route: {(each.status, each.code) for each in result.answers[route]} for route in expected} == expected


def test_a_fault_comes_last_unless_it_must_come_first():
    last = quiesce.ask(given={"execution": "PREPARED"}, after="broker-crash", scope="unknown-outcome")
    assert last.story.beats[-1].faults == ("broker-crash",) and not last.earlier
    assert {each.code for each in last.answers["status"]} == {"runtime_session_not_found"}
    first = quiesce.ask(given={"binding": "LOST"}, after=["worker-crash"], scope="unknown-outcome")
    assert first.earlier and first.story.scenario.faults == ("worker-crash",) and first.rows["binding"] == "LOST"


def test_not_reachable_names_its_scopes_and_a_cut_search_never_says_so():
    rows = given("turn=COMPLETED", "execution=PREPARED")
    done = run("ask", *rows, *SMALL, "--scope", "mount")
    assert done.status == 0 and "Not reachable in these scopes: parked-cancel, mount." in done.out
    cut = run("ask", *rows, *SMALL, "--max-states", 5, "--json")
    assert (cut.status, cut.json["reachable"]) == (3, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "--given FIELD=VALUE"),
        (given("trun=RUNNING"), "did you mean turn?"),
        (given("turn=canceling"), "did you mean CANCELLING"),
        (given("lease"), "held, free"),
        (given("turn=RUNNING", "turn=FAILED"), "given twice"),
        ([*given("lease=held"), "--after", "broker-crsh"], "did you mean broker-crash"),
        ([*given("lease=held"), *["--after", "restart"] * 4], "up to 3"),
        ([*given("lease=held"), "--model", ROOT / "tests" / "toy"], "needs a questions.py"),
    ],
)
def test_a_mistake_is_named_before_any_search(arguments, words):
    done = run("ask", *arguments)
    assert (done.status, done.out) == (2, "") and words in done.err


def test_an_extensions_route_and_code_can_be_asked_about(tmp_path):
    code = """
        class Mine(Reply):
            PINNED = "423 lease_is_pinned"

        @route(Channel.BROKER, "POST /tool-sessions/{turn}:unpin")
        def unpin(t: Turn) -> Reply:
            if holds_lease(t):
                because("the lease is still held")
                return Mine.PINNED
            return Answer.OK

        @step(Actor.HARNESS, Fair.NO)
        def tries_to_unpin(t: Turn) -> None:
            require(t.status is TurnStatus.CANCELLING, "it is not being cancelled")
            call(unpin, t)
        """
    options = *SMALL, "--model", extension(tmp_path, code)
    assert ":unpin 423 lease_is_pinned: the lease is still held" in run("ask", *given("lease=held"), *options).words
    (cause,) = run("why", "lease_is_pinned", *options, "--json").json["causes"]
    assert (cause["route"], cause["stuck"], cause["rows"]["lease"]) == ("unpin", False, ["held"])


@pytest.mark.slow
def test_with_no_scope_any_fault_counts_and_not_reachable_covers_every_shipped_scope():
    done = run("ask", *given("turn=CANCELLING", "execution=UNKNOWN"), "--after", "broker-crash")
    for words in ("It can happen", "503 runtime_reconciliation_required: this Broker", "Stuck:", "At rest:"):
        assert words in done.words
    never = quiesce.ask(given={"turn": "COMPLETED", "execution": "PREPARED", "runtime-session": "none"})
    assert never.reachable is False and set(never.scopes) > set(CATALOG.names("scope"))


@pytest.mark.slow
def test_rows_that_need_more_than_one_turn_are_found_in_a_shipped_scope():
    result = quiesce.ask(given={"turn": "FAILED", "runtime-session": "ACQUIRING", "binding": "READY", "lease": "free"})
    assert result.reachable and set(result.scopes) <= set(CATALOG.names("scope"))
    assert "workspace_busy" in {each.code for each in result.answers["acquire"]}
