"""Upstream's own Broker tests, restated as call sequences, get upstream's answers from the model."""

import json
from contextlib import ExitStack
from functools import cache

import pytest
from fake.calling import InProcess, serving
from support import SHARED

FILE = SHARED / "contract" / "broker-cases.json"
BEHIND_A_STUB = {"lost-attestation-stays-provisioning", "release-after-failed-acquire", "worker-declines-release"}
"""Their notes say that they run without the Workspace layer."""


def needs_november(case):
    return any(
        step.get("call") == "release-mount" or step.get("event") == "drain-requested" or "background" in step.values()
        for step in case["steps"]
    )


def contracts_for(case):
    """Upstream's tests are of a lease with one holder."""
    return ["2026-10"] * (not needs_november(case)) + ["2026-11 lease_is_exclusive=true"]


def cases():
    if not FILE.is_file():
        return [{"name": "absent"}]
    return json.loads(FILE.read_text())


class Run:
    def __init__(self, fake):
        self.fake, self.turns, self.bindings = fake, {name: fake.turn(name) for name in ("s1", "s2")}, {}

    def take(self, step):
        turn, call = self.turns[step.get("session", "s1")].on(step.get("broker", "A")), step.get("execution", "e1")
        seen = {}
        if "event" in step:
            self.fake.happen(**step | ({"execution": turn.ids[call]} if "execution" in step else {}))
        else:
            if "worker" in step:
                self.fake.happen("worker-call", route=step["call"], worker=step["worker"])
            status, body = self.send(turn, call, step)
            self.bindings[turn.session] = body.get("runtime") or self.bindings.get(turn.session)
            seen = {"status": status, "terminal": body.get("details", {}).get("terminal", False)}
            seen |= {key: body[key] for key in ("code", "released") if key in body}
            seen |= {"state": body["status"]["state"]} if "status" in body else {}
        return seen | self.rows(turn, call)

    def send(self, turn, call, step):
        match step["call"]:
            case "acquire":
                return turn.acquire(mountClaimId=step.get("claim", ...))
            case "prepare":
                return turn.prepare(call, step["tool"])
            case "status":
                return turn.status(call, **{"reconcile": "true"} if step.get("reconcile") else {})
            case "release" if step.get("cleanup"):
                binding = self.bindings[turn.session]
                return turn.release(cleanupBindingId=binding["bindingId"], cleanupGeneration=binding["generation"])
            case "release-mount":
                return turn.release_mount(step["claim"])
            case "start" | "cancel" | "acknowledge":
                return getattr(turn, step["call"])(call)
        return getattr(turn, step["call"])()

    def rows(self, turn, call):
        state = self.fake.state()

        def last(rows, key, value):
            return next((row["state"] for row in state[rows][::-1] if row[key] == value), None)

        return {
            "executionRow": last("executions", "executionCallId", turn.ids.get(call)),
            "sessionRow": last("runtimeSessions", "harnessSessionId", turn.session),
            "bindingRow": last("bindings", "harnessSessionId", turn.session),
            "lease": next((holder["harnessSessionId"] for holder in state["lease"]), None),
            "workerExecutes": state["worker"]["executes"],
            "workerCancels": state["worker"]["cancels"],
        }


@pytest.fixture(scope="module")
def served():
    """One process for each contract, reset for each case."""
    with ExitStack() as stack:

        @cache
        def start(settings):
            name, *assignments = settings.split()
            return stack.enter_context(serving(name, "--manual", *(f"--set={each}" for each in assignments)))

        yield start


@pytest.mark.parametrize("case", cases(), ids=lambda case: case["name"])
def test_a_case_over_http(rig, served, case):
    settings = case.get("settings", {}) | {"workspace_transport": case["name"] not in BEHIND_A_STUB}
    for base in contracts_for(case):
        run = Run(served(" ".join([base, *(f"{name}={str(value).lower()}" for name, value in settings.items())])))
        run.fake.happen("reset")
        for number, step in enumerate(case["steps"], 1):
            seen, expected = run.take(step), step.get("expect", {})
            assert {key: seen.get(key) for key in expected} == expected, f"{base}, step {number}: {step}"


def test_no_case_is_left_out(rig):
    assert (len(cases()), sum(map(needs_november, cases()))) == (30, 5)


def last_answer(script, *settings, base="2026-10"):
    """Steps such as `acquire`, `cancel broker=B` and `!worker-dies`, an event."""
    run = Run(InProcess(" ".join([base, *settings])))
    for text in script.split(", "):
        name, *fields = text.split()
        step = {"event": name[1:]} if name.startswith("!") else {"call": name}
        seen = run.take(step | {key: value == "true" or value for key, value in (f.split("=") for f in fields)})
    return " ".join(str(seen[key]) for key in ("status", "code", "state") if key in seen), seen


FILE_CALL, SHELL_CALL = "acquire, prepare tool=file, start", "acquire, prepare tool=shell, start"
TAKEN_OVER = "!broker-dies, acquire broker=B"
CORRECTIONS = {
    "M1": ("acquire, release worker=fails, !broker-dies, acquire broker=B, release broker=B", "200", {"lease": None}),
    "M1, READY": ("acquire, !broker-dies, warm broker=B, release broker=B", "503 runtime_reconciliation_required", {}),
    "M2, start": (f"{FILE_CALL}, {TAKEN_OVER}, start broker=B", "200 executing", {"executionRow": "EXECUTING"}),
    "M2, cancel": (f"{FILE_CALL}, {TAKEN_OVER}, cancel broker=B", "200 cancel_requested", {"workerCancels": 1}),
    "M3": (f"{SHELL_CALL}, !reply-lost, !worker-finishes, start", "200 settled", {}),
    "M4": (f"{FILE_CALL}, !reply-lost, status reconcile=true", "200 executing", {"executionRow": "UNKNOWN"}),
    "M5, control": ("acquire, !worker-dies, control", "503 runtime_provision_failed", {"bindingRow": "LOST"}),
    "M5, start": (
        "acquire, prepare tool=file, !worker-dies, start",
        "409 runtime_broker_execution_unknown",
        {"bindingRow": "LOST"},
    ),
    "M5, release": ("acquire, !worker-dies, release", "503 runtime_reconciliation_required", {"bindingRow": "LOST"}),
    "M6, first": (f"{FILE_CALL}, !worker-dies, warm", "503 runtime_provision_failed", {"executionRow": "UNKNOWN"}),
    "M6, second": (
        f"{FILE_CALL}, !worker-dies, warm, warm",
        "503 runtime_broker_runtime_lost",
        {"executionRow": "ABANDONED"},
    ),
    "M7": (f"{FILE_CALL}, !worker-dies, warm, status reconcile=true", "409 runtime_execution_evidence_unavailable", {}),
    "M8": (
        f"{SHELL_CALL}, !tool-finishes-with-open-pipe, !operator-prepares, warm",
        "503 runtime_binding_unavailable",
        {},
    ),
    "M9": (f"{FILE_CALL}, prepare tool=file", "200 executing", {}),
    "M9, unadopted": (f"{FILE_CALL}, !worker-finishes, prepare tool=file broker=B", "200 settled", {}),
    "M10": (f"{FILE_CALL}, !worker-finishes reply=held, cancel", "200 settled", {}),
    "M11": ("acquire, acquire broker=B, release broker=B, control", "409 runtime_session_not_ready", {}),
    "M13": ("acquire, acquire session=s2, release session=s2 worker=fails", "200", {"lease": "s1"}),
    "a blocked first warm": ("warm worker=reply-lost", "409 runtime_broker_recovery_blocked", {}),
    "its retry": ("warm worker=reply-lost, warm", "200", {"bindingRow": "READY"}),
    "a dead provisioner": (
        "warm worker=request-held, !broker-dies, warm broker=B",
        "503 runtime_provisioning_in_progress",
        {},
    ),
    "a revoked start": ("acquire, prepare tool=file, !grant-revoked, start", "200 settled", {"workerExecutes": 0}),
    "a revoked release": ("acquire, !grant-revoked, release", "200", {"lease": None}),
    "a file call's receipt": (f"{FILE_CALL}, !worker-finishes, acknowledge", "409 runtime_execution_conflict", {}),
}


@pytest.mark.parametrize("name", CORRECTIONS)
def test_what_the_source_says(name):
    script, answer, rows = CORRECTIONS[name]
    said, seen = last_answer(script)
    assert (said, {key: seen[key] for key in rows}) == (answer, rows)


def test_b10_an_unknown_call_keeps_its_answer_only_since_its_fix():
    script = f"{SHELL_CALL}, !reply-lost, !worker-dies, status"
    old = [last_answer(script + ", status" * again, "unknown_outlives_admission=false")[0] for again in (0, 1)]
    assert old == ["409 runtime_execution_evidence_unavailable", "409 runtime_admission_closed"]
    assert {last_answer(script + ", status" * again)[0] for again in (0, 1)} == {"409 runtime_broker_execution_unknown"}


def test_any_number_of_live_brokers_remember_what_they_have_adopted():
    adopted = "acquire, acquire broker=B, acquire broker=C"
    assert {last_answer(f"{adopted}, control broker={name}")[0] for name in "ABC"} == {"200"}
    for dead in "ABC":
        answers = {
            name: last_answer(f"{adopted}, !broker-dies broker={dead}, control broker={name}")[0] for name in "ABC"
        }
        assert answers == dict.fromkeys("ABC", "200") | {dead: "404 runtime_session_not_found"}
    dying = f"{adopted}, !worker-dies, warm"
    assert {last_answer(f"{dying} broker={name}")[0] for name in "ABC"} == {"503 runtime_provision_failed"}
