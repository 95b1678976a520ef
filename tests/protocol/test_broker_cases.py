"""Upstream's own Broker tests, restated as call sequences, get upstream's answers from the model."""

import json

import pytest
from protocol.asking import CATALOG, contract
from support import SHARED

from quiesce.checker.problem import Problem, Scope
from quiesce.model.broker.executions import acknowledge, prepare, start, status, stop
from quiesce.model.broker.mount import release_mount
from quiesce.model.broker.provisioning import warm
from quiesce.model.broker.sessions import acquire, control, release
from quiesce.model.driver import About, Driver, Request
from quiesce.model.routes import WorkerFailure
from quiesce.model.values import Stop

FILE = SHARED / "contract" / "broker-cases.json"
ROUTES = {route.value: route for route in (warm, acquire, control, prepare, start, status, acknowledge, release)}
ROUTES |= {"cancel": stop, "publisher": control, "release-mount": release_mount}
SIZES = {"Owner": 3, "Workspace": 1, "Session": 2, "Turn": 2, "Execution": 3, "Binding": 3}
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
    def __init__(self, *settings, base="2026-10"):
        scope = Scope("cases", CATALOG.model.sizes(SIZES))
        self.driver = Driver(Problem(CATALOG.model, contract(" ".join([base, *settings])), scope), "ABC", ("s1", "s2"))
        self.state, self.cancels, self.claim = self.driver.initial, 0, None

    def take(self, step):
        about = About(step.get("session", "s1"), step.get("broker", "A"), int(step.get("execution", "e1")[1:]) - 1)
        if "event" in step:
            event = step["event"].replace("worker-finishes", "tool-finishes") + "-with-reply-held" * ("reply" in step)
            event += "-with-open-pipe" * (step.get("capture") == "partial")
            answer, outcome = {}, self.driver.happen(self.state, event, about)
        else:
            answer, outcome = self.driver.send(self.state, request_of(step, about, self.claim))
            self.claim = step.get("claim") if step["call"] == "acquire" else self.claim
        assert outcome.target is not None, outcome.refused
        self.state = outcome.target
        self.cancels += sum(change.after is Stop.TOLD for change in outcome.changes)
        absent = {"terminal": False, "released": step.get("call") == "release" and answer["status"] == 200}
        return absent | answer | self.driver.rows(self.state, about) | {"workerCancels": self.cancels}


def request_of(step, about, latest_claim):
    fields = {name: step.get(name, False) for name in ("reconcile", "cleanup")}
    fields |= {"superseded": step.get("claim") != latest_claim}
    if "tool" in step:
        fields |= {"shell": step["tool"] != "file", "background": step["tool"] == "background"}
    held = step.get("worker") == "request-held"
    failure = WorkerFailure(step["worker"]) if "worker" in step and not held else None
    return Request(ROUTES[step["call"]], tuple(fields.items()), about, failure, held)


@pytest.mark.parametrize("case", cases(), ids=lambda case: case["name"])
def test_a_case(rig, case):
    settings = case.get("settings", {}) | {"workspace_transport": case["name"] not in BEHIND_A_STUB}
    for base in contracts_for(case):
        run = Run(*(f"{name}={str(value).lower()}" for name, value in settings.items()), base=base)
        for number, step in enumerate(case["steps"], 1):
            seen, expected = run.take(step), step.get("expect", {})
            assert {key: seen.get(key) for key in expected} == expected, f"{base}, step {number}: {step}"


def test_no_case_is_left_out(rig):
    assert (len(cases()), sum(map(needs_november, cases()))) == (30, 5)


def last_answer(script, *settings, base="2026-10"):
    """Steps such as `acquire`, `cancel broker=B` and `!worker-dies`, an event."""
    run = Run(*settings, base=base)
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


def test_a_third_live_broker_is_refused_and_not_answered_wrongly():
    run = Run()
    for broker in "AB":
        run.take({"call": "acquire", "broker": broker})
    assert run.driver.send(run.state, Request(acquire, about=About("s1", "C"))) is None
