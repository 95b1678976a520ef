"""`quiesce fixtures`: the file, the stubs that it is held against, and `--against`."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest
from api.running import run
from fake.calling import PREFIX, InProcess, serving
from support import ROOT, program

from quiesce.api import fixtures, trials
from quiesce.api.choosing import choose
from quiesce.model.routes import Answer

pytestmark = pytest.mark.slow  # Choosing the fixtures alone takes a quarter of a minute.

STUBS = ROOT / "examples" / "broker-stub"
BUSY = "if (this.#active(session).length) return"
WRONG = {
    "busy only while prepared": (BUSY, "if (this.#active(session).some((call) => call.state === 'prepared')) return"),
    "not busy while unknown": (BUSY, "if (this.#active(session).some((call) => call.state !== 'unknown')) return"),
    "busy only for the first call": (BUSY, "if (this.#active(session).includes(this.executions.e1)) return"),
    "replays an unknown call": ("state === 'prepared' || (", "['prepared', 'unknown'].includes(state) || ("),
    "a restart frees the lease": ("#forget(broker) {", "#forget(broker) { this.lease = null;"),
    "a release keeps the lease": ("if (this.lease === session) this.lease = null;", ""),
    "a cancel settles at once": ("call.state = 'cancel_requested'", "store(call, 'settled')"),
    "a warm adopts": (
        "if (binding.alive) return binding",
        "this.runtimes[session]?.adopted.add(broker); if (binding.alive) return binding",
    ),
}


@pytest.fixture(scope="module", autouse=True)
def each_suite_is_chosen_once():
    suites, choose = {}, fixtures.Fixtures.suite.func

    def suite(made):
        key = made.problem.model, *made.problem.contract.rules.values()
        return suites[key] if key in suites else suites.setdefault(key, choose(made))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fixtures.Fixtures, "suite", property(suite))
        yield


@pytest.fixture(scope="module")
def landed(tmp_path_factory, each_suite_is_chosen_once):
    path = tmp_path_factory.mktemp("fixtures") / "fixtures.json"
    assert run("fixtures", "-o", path) == (0, "", "")
    return path


def last_answers(document):
    return {fixture["name"]: fixture["steps"][-1]["expect"] for fixture in document["fixtures"]}


def test_fixtures_hold_the_cancel_wedge_and_its_fix(landed):
    document = json.loads(landed.read_text())
    answers = last_answers(document)
    assert (document["format"], document["contract"]) == (1, "landed")
    assert len(answers) == len(document["fixtures"]) < 320
    assert answers["acquire, broker-replaced, release -> 503 runtime_reconciliation_required"]["lease"] == "a"
    assert answers["acquire, broker-replaced, acquire, release -> 200"]["lease"] is None
    assert "acquire, prepare, broker-replaced, status -> 404 runtime_session_not_found" in answers
    assert {fixture["broker"] for fixture in document["fixtures"]} == {"warm", "replacement"}
    assert document["neverGiven"] == ["runtime_session_held", "workspace_writer_unproven"]
    assert document["events"].keys() == {s["event"] for f in document["fixtures"] for s in f["steps"] if "event" in s}


def test_the_bodies_in_the_file_are_a_whole_conversation(landed):
    fake = InProcess()
    for fixture in json.loads(landed.read_text())["fixtures"]:
        fake.happen("reset")
        for step in fixture["steps"]:
            for event in filter(None, (step.get("control"), step.get("before"))):
                fake.happen(**event)
            if "call" in step:
                assert step["request"]["url"].startswith(PREFIX)
                reply = fake.send(
                    step.get("broker", "A"), step["method"], step["request"]["url"], step["request"].get("body")
                )
                assert reply == (step["expect"]["status"], step["response"]), fixture["name"]


def test_fixtures_follow_the_contract_and_cover_every_refusal(landed):
    answers = last_answers(run("fixtures", "guarded", "--set", "release_without_adoption=true").json)
    assert "acquire, broker-replaced, release -> 200" in answers
    last = (*answers.values(), *last_answers(run("fixtures", "latest").json).values())
    given = {(each["status"], each.get("code"), each.get("terminal", False)) for each in last}
    refusals = [answer for answer in Answer if answer.name.startswith(("RUNTIME_", "WORKSPACE_", "WORKER_"))]
    assert {(answer.status, answer.code, "terminal" in answer.value) for answer in refusals} <= given
    source = "".join(file.read_text() for file in (ROOT / "model" / "broker").glob("*.py"))
    named = set(re.findall(r"Answer\.(\w+)", source)) - {answer.name for answer in Answer if answer.status == 200}
    assert named == {answer.name for answer in refusals}


@cache
def node():
    return program("node", "install Node 18 or later")


def stubs(tmp_path, *replacements):
    folder = shutil.copytree(STUBS, tmp_path / "stubs")
    for old, new in replacements:
        (file,) = (file for file in folder.glob("*.mjs") if old in file.read_text())
        file.write_text(file.read_text().replace(old, new))
    return folder


def failed_in_node(folder, fixtures_file, stub="faithful"):
    done = subprocess.run(
        [node(), "--test-reporter=tap", "broker.test.mjs"],
        cwd=folder,
        env=os.environ | {"STUB": stub, "FIXTURES": str(fixtures_file)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    failed = re.findall(r"(?m)^not ok \d+ - (.*)", done.stdout)
    assert done.stdout.count("\nok ") > 50 and (done.returncode == 0) == (not failed), done.stderr
    return failed


def test_the_faithful_stub_passes_in_node_and_no_wrong_one_does(landed, tmp_path):
    assert failed_in_node(STUBS, landed) == []
    assert "replacement Broker: acquire, broker-replaced, release" in "".join(failed_in_node(STUBS, landed, "naive"))
    assert [name for name, change in WRONG.items() if not failed_in_node(stubs(tmp_path / name, change), landed)] == []


@contextmanager
def stub_server(folder, **environment):
    options = {"cwd": folder, "env": os.environ | environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([node(), "server.mjs"], **options) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def against(url, *options, sequences=20):
    return run("fixtures", "--against", url, "--seed", 1, "--sequences", sequences, *options)


def steps_of(done):
    return [step["text"] for step in done.json["difference"]["steps"]]


def test_against_finds_the_stub_that_releases_under_a_running_tool(tmp_path):
    with stub_server(stubs(tmp_path, WRONG["busy only while prepared"])) as url:
        done = against(url)
    assert done.status == 1 and "--seed 1" in done.out
    assert re.search(
        r"1 acquire .* 2 prepare .* 3 start .* 4 release 200, lease free The model: 409 runtime_session_busy",
        done.words,
    )


def test_without_a_control_it_says_what_it_left_out_and_still_finds_it(tmp_path):
    with stub_server(STUBS, CONTROL="no") as url:
        sound = against(url, "--json")
    assert (sound.status, sound.json["control"], sound.json["sequences"] > 15) == (0, False, True) and sound.json[
        "fixtures"
    ] > 15
    left_out = {each["name"]: each["reason"] for each in sound.json["left_out"]}
    assert left_out["acquire, broker-replaced, release -> 503 runtime_reconciliation_required"] == "a control"
    with stub_server(stubs(tmp_path, WRONG["busy only while prepared"]), CONTROL="no") as url:
        assert steps_of(against(url, "--json"))[:4] == ["acquire", "prepare", "start", "release"]


def test_a_tool_that_never_ends_is_inconclusive_and_no_difference(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "PATIENCE_SECONDS", 0.1)
    with stub_server(stubs(tmp_path, ("TOOL_MS = 30", "TOOL_MS = 1e9")), CONTROL="no") as url:
        done = against(url)
    assert (
        done.status == 3
        and "Inconclusive: the Workspace is held" in done.out
        and "for want of a free Workspace" in done.out
    )


@pytest.mark.parametrize(
    "change, words",
    [
        (("harnessSessionId: session, runtimeSessionId, scope", "runtimeSessionId, scope"), "harnessSessionId must be"),
        (("executionStatus: 'success', ", ""), "needs status.result.executionStatus"),
        (("'reply-lost':\n", "'no-such-event':\n"), "for want of the event reply-lost"),
    ],
)
def test_against_reads_replies_as_the_client_does_and_uses_only_the_events_that_there_are(tmp_path, change, words):
    with stub_server(stubs(tmp_path, change)) as url:
        done = against(url)
    assert words in done.words and done.status == ("want" not in words)


def test_drawn_sequences_find_what_no_fixture_does_and_the_seed_repeats_them(tmp_path):
    """A stub can have state that the model has no mutant for."""
    counting = (
        "mayRelease(session, broker) {",
        "mayRelease(session, broker) { if ((this.tries = (this.tries ?? 0) + 1) > 3) return false;",
    )
    with stub_server(stubs(tmp_path, counting)) as url:
        first, again = (against(url, "--json", sequences=400) for _ in range(2))
    assert first.json["failed"] == [] and first.json["difference"]["source"] == "" and first.json == again.json
    assert sum(step.startswith("release") for step in steps_of(first)) == 4


@pytest.mark.parametrize("contract", ["landed", "latest", "recommended", "landed --set release_on_restart=true"])
def test_against_finds_nothing_in_serve_itself(contract):
    with serving(*contract.split()) as fake:
        done = against(fake.about["url"], *contract.split(), "--token", fake.about["token"], "--json", sequences=1000)
    assert (done.status, done.json["left_out"], done.json["difference"]) == (0, [], None)
    assert done.json["sequences"] > 500


def test_no_event_is_about_a_binding_that_its_session_no_longer_names():
    made = fixtures.Fixtures(choose(None, "recommended", default_scopes=False))
    names = "acquire a", "start e1", "tool-finishes-with-open-pipe", "operator-prepares", "operator-completes"
    shell = next(at for at, action in enumerate(made.driver.actions) if action.spelled.get("tool") == "shell")
    first, *rest = (made.plain[name] for name in names)
    assert made.graph.allows((first, shell, *rest))
    assert made.graph.allows((first, shell, *rest[:2], made.plain["worker-dies"], made.plain["orphaned-units-empty"]))
    assert not made.graph.allows((first, shell, *rest, made.plain["orphaned-units-empty"]))


def test_against_tells_one_contract_from_another_and_agrees_with_the_faithful_stub():
    with serving("landed", "--set", "release_without_adoption=true") as fake:
        assert steps_of(against(fake.about["url"], "--token", fake.about["token"], "--json"))[-1].startswith("release")
    with stub_server(STUBS) as url:
        assert against(url, sequences=1000).out.endswith("No answer differs.\n")


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--against", "http://broker.invalid:4182"], "on loopback"),
        (["--against", "127.0.0.1:4182"], "must be like http://"),
        (["--against", "http://127.0.0.1:1", "--control", "http://control.invalid"], "--control must be"),
        (["--against", "http://127.0.0.1:1", "--session", "only-one"], "twice"),
        (["--seed", "1"], "need --against"),
    ],
)
def test_wrong_usage_is_one_line(arguments, words):
    done = run("fixtures", *arguments)
    assert (done.status, done.out) == (2, "") and words in done.err


def test_a_wrong_token_and_a_server_that_has_gone_are_no_verdict():
    with serving() as fake:
        assert "give its bearer token with --token" in against(fake.about["url"]).err
        fake.stop()
        assert "cannot reach" in against(fake.about["url"]).err
