"""What an extension can add to the shipped model, and how its mistakes are told."""

import pytest
from api.running import run
from extensions.writing import extension, scope_file
from support import ROOT

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import ModelError

STEP = "@step(Actor.HARNESS)\ndef mine(t: Turn) -> None:\n"
NO_FAULTS = 'faults = []\n[options]\ncancel = "any-time"\n'


def checked(folder, scope, *more):
    return run("check", "--model", folder, "--scope", scope, "--json", *more).json


def verdicts(result):
    return {name: found["verdict"] for name, found in result["properties"].items()}


def steps(failure):
    return [beat["step"] for beat in failure["story"]["beats"]]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (STEP + "    require(check_idle(t) is Answer.OK, 'busy')  # here", "check_idle has effects"),
        (STEP + "    t.blocked = is_unsettled(t.session)  # here", "is Session, not Turn"),
        (STEP + "    t.blocked = any(has_live_writer(e) for e in Execution)  # here", "ghost state"),
        (STEP + "    call(status, t)  # here", "may be None"),
        (STEP + "    t.aproved = True  # here", "no field aproved"),
        (STEP + "    t.phase = Work.REVIEW  # here", "Work has no REVIEW"),
        ("@step(Actor.HARNESS)\ndef turn_settles(t: Turn) -> None:  # here\n    pass", "use @replaces"),
        ("@route(Channel.BROKER, 'POST /x')  # here\ndef release() -> Reply:\n    return Answer.OK", "already a Route"),
        ("@route(Channel.BROKER, '/x')  # here\ndef x() -> Reply:\n    return Answer.OK", "method and path"),
        ("class R(Settings):  # here\n    wake_turns: bool = rule(True, HARNESS, PROPOSED, '')", "already a rule"),
        ("class Turn(Entity):  # here\n    late_again: bool = False", "subclass it"),
        ("class B(Binding):  # here\n    x: bool = volatile(False, Memory.BROKER)", "no step calls forget"),
        ("from quiesce.model.harness.turn import gone  # here", "ImportError"),
    ],
)
def test_a_mistake_is_told_at_its_authors_line(tmp_path, code, message):
    folder = extension(tmp_path, code)
    line = next(n for n, text in enumerate((folder / "added.py").read_text().split("\n"), 1) if "# here" in text)
    with pytest.raises(ModelError, match=rf"^\S*added\.py:{line}: .*{message}"):
        _ = Catalog.from_folder(folder).model


def test_a_safety_property_is_told_in_its_own_words(tmp_path):
    code = """
        @always(Property("q2", "A cancelled Turn never holds the lease."))
        def q2(t: Turn) -> Claim:
            return Claim(t.status is TurnStatus.CANCELLING, not holds_lease(t))
        """
    done = run("check", "--model", extension(tmp_path, code), "--scope", "parked-cancel", "--property", "q2")
    assert done.status == 1 and "A cancelled Turn never holds the lease" in done.words.partition("When:")[0]
    assert "step q2" not in done.words and "added.py:" in done.words


def test_an_owner_can_die_in_a_new_wait():
    (failure,) = checked(ROOT / "examples/approval", "parked-cancel")["properties"]["cancel-settles"]["failures"]
    assert [scenario["name"] for scenario in failure["scenarios"]] == ["cancel+owner-death:added-step"]
    assert "waiting for approval" in [
        change["after"] for beat in failure["story"]["beats"] for change in beat["changes"]
    ]


def test_a_further_guard_that_wedges_a_turn_is_named(tmp_path):
    code = """
        @guards(turn_releases)
        def never_after_a_cancel(t: Turn) -> None:
            require(t.ending is TerminalRecord.NONE, "an aborted Turn waits for its hooks")
        """
    result = checked(extension(tmp_path, code), scope_file(tmp_path, NO_FAULTS), "--property", "cancel-settles")
    failures = result["properties"]["cancel-settles"]["failures"]
    assert {(each["story"]["guards"][0]["file"], each["story"]["guards"][0]["text"]) for each in failures} == {
        ("added.py", "an aborted Turn waits for its hooks")
    }


@pytest.mark.slow
def test_a_route_brings_its_faults_its_answers_and_its_fixtures(tmp_path):
    code = """
        class Mine(Reply):
            NOT_MOUNTED = "409 workspace_not_mounted"
        @route(Channel.BROKER, "GET /tool-sessions/{turn}/mount")
        def read_mount(t: Turn) -> Reply:
            return Answer.OK if holds_lease(t) else Mine.NOT_MOUNTED
        @step(Actor.HARNESS, Fair.NO)
        def turn_reads_mount(t: Turn, delivery: Delivery) -> None:
            call(read_mount, t, delivery)
        """
    folder = extension(tmp_path, code)
    assert {"lost-request:read-mount", "lost-reply:read-mount"} <= set(Catalog.from_folder(folder).model.faults)
    names = {fixture["name"] for fixture in run("fixtures", "--model", folder).json["fixtures"]}
    assert {"read-mount -> 409 workspace_not_mounted", "acquire, read-mount -> 200"} <= names


def test_an_entity_of_its_own_needs_no_size_in_any_scope(tmp_path):
    code = """
        class Hook(Entity):
            turn: Turn
            done: bool = False
        @follows(begin_tool)
        def start_hook(t: Turn) -> None:
            new(Hook, turn=t)
        @step(Actor.HOST, Fair.NO)
        def hook_ends(h: Hook) -> None:
            h.done = True
        @eventually(Property("hooks-end", "Every hook ends."))
        def hooks_end(h: Hook) -> Claim:
            return Claim(True, h.done)
        """
    found = verdicts(checked(extension(tmp_path, code), scope_file(tmp_path, NO_FAULTS)))
    assert (found["hooks-end"], found["cancel-settles"]) == ("violated", "holds")
