"""Faults, events, and what the fake says of the calls that it got."""

import random

import pytest
from extensions.writing import extension
from fake.calling import WHOLE, InProcess

from quiesce.model.fake import ledger


def test_a_lost_request_does_nothing_and_a_lost_reply_everything():
    fake = InProcess()
    turn = fake.turn()
    fake.happen("lost-request", route="acquire"), fake.happen("lost-reply", route="acquire")
    assert (turn.acquire().status, fake.state()["lease"]) == (0, [])
    assert (turn.acquire().status, len(fake.state()["lease"]), fake.state()["scripted"]) == (0, 1, [])
    assert turn.acquire().status == 200


def test_a_fault_waits_for_the_calls_that_it_names():
    fake = InProcess()
    fake.happen("lost-request", route="warm", session="s2", broker="B", after=1, times=2)
    others = [fake.turn("s1", broker="B").warm().status, fake.turn("s2").warm().status]
    assert others + [fake.turn("s2", broker="B").warm().status for _ in range(4)] == [200, 200, 200, 0, 0, 200]


def test_a_call_that_timed_out_can_land_later():
    fake = InProcess()
    turn = fake.turn()
    fake.happen("time-out", route="acquire")
    assert (turn.acquire().status, str(turn.release())) == (0, "404 runtime_session_not_found")
    fake.happen("late-call-lands")
    assert fake.state()["unmet"] == ["lease-returns"]


@pytest.mark.parametrize(
    "event, status, words",
    [
        ({"event": "worker-finishs"}, 400, "Try worker-finishes"),
        ({"event": "worker-finishes", "replay": "held"}, 400, "takes no replay, only reply"),
        ({"event": "lost-reply", "route": "relase"}, 400, "release"),
        ({"event": "lost-reply", "route": "release", "times": 0}, 400, "at least 1"),
        ({"event": "worker-call", "route": "prepare"}, 409, "no call to the worker"),
        ({"event": "worker-finishes"}, 409, "the tool is not running"),
        ({"event": "worker-finishes", "execution": "none"}, 409, "no execution none"),
        ({"event": "claim-expires"}, 409, "it has no claim"),
        ({"event": "drain-requested"}, 409, "this build drains nothing"),
        ({"event": "broker-dies", "broker": "Z"}, 409, "no Broker Z"),
        ({"event": "operator-completes"}, 409, "no evidence to write"),
    ],
)
def test_an_event_that_cannot_happen_says_why_and_changes_nothing(event, status, words):
    fake = InProcess()
    fake.turn().acquire(), fake.turn().prepare()
    before, reply = fake.state(), fake.event(**event)
    assert (reply.status, fake.state()) == (status, before) and words in reply.body["error"]


def test_a_claim_can_be_that_of_a_broker_that_no_request_goes_to():
    fake = InProcess()
    turn = fake.turn()
    turn.acquire(), turn.prepare(), fake.happen("claim-taken", broker="elsewhere")
    assert (str(turn.start()), fake.state()["worker"]["executes"]) == ("200 executing", 0)
    fake.happen("broker-dies", broker="elsewhere"), fake.happen("claim-expires"), turn.start()
    assert fake.state()["worker"]["executes"] == 1


def test_a_release_after_an_incomplete_capture_breaks_the_first_promise():
    for contract, answer, broken in (
        ("landed", "200", ["no-release-without-quiescence", "no-writer-outlives-lease"]),
        ("guarded", "409 workspace_writer_unproven", []),
        ("recommended", "200", []),
    ):
        fake = InProcess(contract)
        turn = fake.turn().running("shell")
        fake.happen("worker-finishes", capture="partial")
        assert str(turn.release()) == answer
        fake.turn("s2").acquire()
        assert fake.broken() == broken
    assert fake.state()["unanswered"] == []


def test_the_same_work_under_a_new_key_is_a_replay_only_while_it_is_uncertain():
    for lost in (True, False):
        fake = InProcess()
        turn = fake.turn().running()
        fake.happen("worker-finishes", reply="held"), fake.happen("reply-lost" if lost else "reply-delivered")
        turn.prepare("e2"), turn.start("e2"), fake.happen("worker-finishes")
        assert fake.broken() == []
        turn.prepare("e3", payload=turn.payloads["e1"]), turn.start("e3")
        assert fake.broken() == ["no-replay-of-uncertain-work"] * lost


def test_two_calls_at_once_are_reported_with_the_request():
    fake = InProcess()
    turn = fake.turn().running()
    turn.prepare("e2"), turn.start("e2")
    (broken,) = fake.state()["broken"]
    assert broken["property"] == "calls-run-in-order" and broken["by"].endswith("/executions/execution-2:start")


def test_scans_and_drains_run_only_when_time_passes():
    fake = InProcess("latest")
    fake.turn().running()
    fake.happen("host-reboots")
    assert fake.state()["lease"]
    fake.happen("time-passes")
    assert [fake.state()[rows][0]["state"] for rows in ("executions", "bindings")] == ["ABANDONED", "RELEASED"]
    again = fake.turn("s1", "next")
    assert again.acquire().body["runtime"]["generation"] == "2"
    fake.happen("drain-requested"), fake.happen("time-passes")
    assert (fake.state()["lease"], str(again.warm())) == ([], "409 runtime_admission_closed")


def test_an_extension_brings_its_route_its_event_and_its_properties(tmp_path):
    code = """
        class Mine(Reply):
            PINNED = "409 workspace_pinned"
        class Pin(Entity):
            turn: Turn
            loose: bool = False
        @route(Channel.BROKER, "POST /tool-sessions/{turn}:pin")
        def pin(t: Turn, give_back: bool = False) -> Reply:
            if any(p.turn is t and not p.loose for p in Pin):
                return Mine.PINNED
            new(Pin, turn=t)
            if give_back:
                t.session.workspace.holder = None
            return Answer.OK
        @step(Actor.HOST, Fair.NO)
        def pin_loosens(p: Pin) -> None:
            p.loose = True
        @always(Property("pins-hold", "A pinned Turn has the lease."))
        def pinned_turn_holds(p: Pin) -> Claim:
            return Claim(not p.loose, holds_lease(p.turn))
        """
    fake = InProcess(model=extension(tmp_path, code))
    turn = fake.turn().running()
    path = f"/tool-sessions/{turn.runtime}:pin"
    assert [str(turn.post(path)) for _ in range(2)] == ["200", "409 workspace_pinned"]
    fake.happen("pin-loosens")
    assert (turn.post(path, giveBack="maybe").status, fake.broken()) == (400, [])
    assert str(turn.post(path, giveBack=True)) == "200"
    assert fake.broken() == ["lease-identity-preserved", "no-release-without-quiescence", "pins-hold"]


def test_more_turns_than_memory_keeps_are_all_remembered():
    fake = InProcess(manual=False)
    turns = [fake.turn(f"s{number // 2}", f"r{number}") for number in range(300)]
    assert all(turn.whole() == WHOLE for turn in turns)
    assert len(fake.served.stage.world.entities) < 600 and fake.state()["unlisted"] > 150
    first = turns[0]
    answers = first.status(), first.prepare(), first.release(), first.acquire()
    assert list(map(str, answers)) == ["200 settled", "200 settled", "200", "409 runtime_session_not_acquirable"]
    assert "r3" in [row["runtimeSessionId"] for row in fake.state(runtimeSession="r3")["runtimeSessions"]]
    fake.happen("broker-dies"), fake.happen("worker-dies", session="s5")
    assert str(turns[10].warm()) == "503 runtime_broker_runtime_lost"


def random_session(settings, seed):
    fake, dice, turns, heard = InProcess(settings), random.Random(seed), [], []
    events = "broker-dies worker-finishes reply-lost claim-expires time-passes".split() * 4 + [
        "worker-dies",
        "host-reboots",
    ]
    for number in range(60):
        turn = fake.turn(f"s{dice.randrange(12)}", f"r{number}", dice.choice("ABC"))
        fake.event("session-opens", session=turn.session, workspaceId=f"w{int(turn.session[1:]) % 6}")
        turns.append(turn)
        heard += turn.acquire(), turn.prepare(tool=dice.choice(["file", "shell"])), turn.start()
        heard.append(fake.event(dice.choice(events) if dice.random() < 0.2 else "worker-finishes"))
        heard += turn.acquire(), turn.cancel(), turn.release()
        earlier = dice.choice(turns).on(dice.choice("ABC"))
        heard.append(dice.choice([earlier.warm, earlier.acquire, earlier.status, earlier.control, earlier.release])())
    return heard, fake.state()["broken"], fake.state()["unlisted"]


@pytest.mark.parametrize("settings", ["landed", "latest", "recommended"])
@pytest.mark.parametrize("seed", range(3))
def test_shelving_changes_no_answer(monkeypatch, settings, seed):
    *whole, none = random_session(settings, seed)
    monkeypatch.setattr(ledger, "KEPT_IN_MEMORY", 1)
    *shelving, some = random_session(settings, seed)
    assert shelving == whole and none == 0 < some
