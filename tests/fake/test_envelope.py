"""The wire contract around the model's answers."""

import json

import pytest
from fake.calling import PREFIX, WHOLE, InProcess, digest
from hypothesis import given
from hypothesis import strategies as st
from strategies import text

INVALID = "400 runtime_broker_invalid_request"


def test_a_whole_turn_has_all_that_the_client_reads():
    turn = InProcess(manual=False).turn("s1", "r1")
    echo = {"protocolVersion": 1, "harnessSessionId": "s1", "runtimeSessionId": "r1"}
    warmed, acquired = turn.warm().body, turn.acquire().body
    assert "runtimeSessionId" not in warmed and warmed["ready"] is True
    assert acquired == echo | {"acquired": True, "scope": warmed["scope"], "runtime": warmed["runtime"]}
    assert (
        acquired["scope"]["capabilityDigest"].startswith("sha256:7df3981f") and acquired["runtime"]["generation"] == "1"
    )
    assert turn.control().body == echo | {"result": {"files": []}}
    history = {"ownerSessionId": "s1", "snapshots": [], "files": {}}
    assert turn.control("raw-file-history", action="bind").body["result"] == history
    assert turn.publisher().body == echo | {"installed": True, "bindingGeneration": "1"}
    progress = {"cancelRequested": False, "lastSeq": 0, "firstAvailableSeq": 0, "progressGap": False, "progress": []}
    about = {"executionCallId": "execution-1", "runtimeBindingId": "binding-1", "bindingGeneration": "1"}
    assert turn.prepare().body == echo | about | {"status": {"state": "prepared"} | progress}
    assert turn.start().body["status"] == {"state": "executing"} | progress
    assert turn.status().body["status"]["result"] == {"executionStatus": "success", "responseParts": [{"text": "ok"}]}
    assert turn.release().body == echo | {"released": True}


def result(turn):
    return turn.status().body["status"]["result"]


def test_a_call_that_never_ran_says_so():
    fake = InProcess()
    turn = fake.turn()
    turn.acquire(), turn.prepare(), turn.prepare("e2", "shell"), turn.prepare("e3")
    assert turn.cancel().body["status"]["cancelRequested"] and result(turn) == {"executionStatus": "cancelled"}
    assert turn.cancel("e2").body["status"]["result"] == {
        "executionStatus": "not_started",
        "responseParts": [],
        "capture": None,
    }
    fake.happen("grant-revoked")
    assert turn.start("e3").body["status"]["result"]["executionStatus"] == "not_started"


def test_a_tool_ends_as_the_test_says_or_else_as_the_worker_was_told():
    fake = InProcess()
    turn, failure = fake.turn().running(), {"executionStatus": "error", "error": {"message": "no such file"}}
    turn.cancel(), fake.happen("worker-finishes")
    assert result(turn)["executionStatus"] == "cancelled"
    turn.prepare("e2"), turn.start("e2"), fake.happen("worker-finishes", result=failure)
    assert turn.status("e2").body["status"]["result"].items() >= failure.items()
    assert not turn.cancel("e2").body["status"]["cancelRequested"]
    fake.happen("reset", manual=False), fake.happen("tool-result", result={"responseParts": [{"text": "42"}]})
    assert result(fake.turn().running()) == {"executionStatus": "success", "responseParts": [{"text": "42"}]}


def test_a_shell_result_has_its_capture_and_then_its_delivery():
    fake = InProcess()
    turn = fake.turn().running("shell")
    fake.happen("worker-finishes", capture="partial")
    capture = result(turn)["capture"]
    assert (capture["captureStatus"], capture["captureReason"]) == ("partial", "producer_lost")
    assert capture["manifest"].keys() == {"resourceId", "kind", "schemaVersion", "byteLength", "digest"}
    assert str(turn.acknowledge(executionCallId="another")) == "409 runtime_execution_conflict"
    assert turn.acknowledge(deliveryStatus="blocked").body["status"]["result"]["capture"]["deliveryStatus"] == "blocked"


def test_an_abandoned_call_is_terminal_and_a_refusal_says_why():
    fake = InProcess()
    turn = fake.turn().running()
    assert fake.turn("s2").acquire().body == {
        "error": "Another Runtime Session holds the Workspace lease.",
        "code": "workspace_busy",
        "retryable": True,
    }
    fake.happen("worker-dies", session="s1"), turn.warm(), turn.warm()
    assert turn.status().body["details"] == {
        "terminal": True,
        "reason": "runtime_lost",
        "executionCallId": turn.ids["e1"],
    }


def reference(turn, **changes):
    return turn.reservation("e2")["reference"] | changes


def started_with(turn, payload, tool="file"):
    turn.prepare("e2", tool, payload)
    return turn.start("e2")


def raw(turn, body, method="POST", path="/tool-sessions:acquire", headers=None):
    return turn.fake.send("A", method, PREFIX + path, body, headers)


REFUSED = {
    "400 runtime_broker_invalid_json": [
        lambda t: raw(t, b"{"),
        lambda t: raw(t, b""),
        lambda t: raw(t, b"[]"),
        lambda t: raw(t, b'{"protocolVersion": NaN}'),
        lambda t: raw(t, b"[" * 100_000),
        lambda t: started_with(t, "not json"),
    ],
    "409 runtime_broker_protocol_conflict": [
        lambda t: t.acquire(protocolVersion=2),
        lambda t: t.acquire(protocolVersion=...),
        lambda t: t.acquire(protocolVersion="1"),
        lambda t: t.acquire(protocolVersion=True),
    ],
    INVALID: [
        lambda t: t.acquire(requestId=...),
        lambda t: t.acquire(harnessSessionId=7),
        lambda t: t.acquire(runtimeSessionId="a..b"),
        lambda t: t.acquire(runtimeSessionId="a b"),
        lambda t: t.acquire(runtimeSessionId="r" * 513),
        lambda t: t.acquire(turnKind=...),
        lambda t: t.acquire(recoveryBindingId="b"),
        lambda t: t.prepare("e2", extra=1),
        lambda t: t.prepare("e2", reference="x"),
        lambda t: t.start(extra=1),
        lambda t: t.status(reconcile="yes"),
        lambda t: t.status(afterSeq="-1"),
        lambda t: t.status(requestId=""),
        lambda t: raw(t, None, "GET", f"{t.path('e1')}?requestId=1&requestId=2"),
        lambda t: t.release(drain="true"),
        lambda t: t.post(f"/tool-sessions/{t.runtime}/control"),
        lambda t: t.post("/runtimes:capabilities", extra=1),
    ],
    "400 runtime_lifecycle_authority_invalid": [
        lambda t: raw(t, t.envelope() | {"turnKind": "bootstrap"}, headers={"x-qwen-lifecycle-operation-id": "o"})
    ],
    "404 runtime_broker_route_not_found": [
        lambda t: t.post("/tool-sessions:take"),
        lambda t: raw(t, None, "GET"),
        lambda t: t.post("/executions/a%2Fb:cancel"),
        lambda t: t.release_mount("m"),
    ],
    "501 runtime_broker_operation_unsupported": [lambda t: raw(t, b"", path="/executions/x:resolve")],
    "400 runtime_control_operation_invalid": [lambda t: t.control("format-disk")],
    "409 runtime_reference_conflict": [
        lambda t: t.prepare("e2", turnId="other"),
        lambda t: t.prepare("e2", requestDigest=digest("other")),
    ],
    "400 runtime_reference_invalid": [
        lambda t: t.prepare("e2", reference=reference(t, extra=1)),
        lambda t: t.prepare("e2", reference=reference(t, runtimeProtocol=3)),
        lambda t: t.prepare("e2", requestDigest="x", reference=reference(t, argsDigest="x")),
        lambda t: t.prepare("e2", toolProtocol="v2"),
        lambda t: t.start(publicationId="p", publicationToken="t"),
    ],
    "409 runtime_idempotency_conflict": [lambda t: t.prepare(payload="other"), lambda t: t.start(payloadJson="{}")],
    "400 runtime_payload_invalid": [
        lambda t: t.start(payloadJson={}),
        lambda t: t.start(payloadJson="\ud800"),
        lambda t: started_with(t, '{"toolName": "x"}'),
        lambda t: started_with(t, json.dumps({"toolName": "x", "input": {"text": "x" * 2**18}})),
        lambda t: started_with(t, '{"toolName": "glob", "input": {}}', "shell"),
        lambda t: started_with(t, None, "background"),
    ],
    "404 runtime_execution_not_found": [
        lambda t: t.status("none"),
        lambda t: t.cancel("none"),
        lambda t: t.start("none"),
        lambda t: t.on("B").status("none"),
        lambda t: t.status(t.ids["e1"] + ":process"),
    ],
    "409 runtime_execution_conflict": [
        lambda t: t.status(runtimeSessionId="other"),
        lambda t: t.status(harnessSessionId="other"),
        lambda t: t.start(payloadJson=...),
    ],
    "404 runtime_session_not_found": [
        lambda t: t.on("B").start("none"),
        lambda t: t.on("B").start(payloadJson="{}"),
        lambda t: t.on("B").prepare(payload="other"),
        lambda t: t.fake.turn("s2", t.runtime, "B").control(),
    ],
    "409 runtime_session_conflict": [
        lambda t: t.acquire(turnKind="continuation"),
        lambda t: t.fake.turn("s2", t.runtime).control(),
        lambda t: t.fake.turn("s2", t.runtime, "B").release(),
        lambda t: t.post(f"/tool-sessions/{t.runtime}:publisher", runtimeSessionId="other", publisher={}),
    ],
    "409 workspace_close_identity_unverified": [
        lambda t: t.acquire(recoveryBindingId="binding-1", recoveryGeneration="2")
    ],
}


@pytest.mark.parametrize("answer, number", [(answer, n) for answer, some in REFUSED.items() for n in range(len(some))])
def test_a_wrong_request_is_refused_as_upstream_refuses_it_and_changes_nothing(answer, number):
    fake = InProcess()
    turn = fake.turn()
    turn.acquire(), turn.prepare()
    reply = REFUSED[answer][number](turn)
    assert str(reply) == answer and reply.body["error"] and reply.body["retryable"] is False
    state = fake.state()
    assert {each["state"] for each in state["executions"]} == {"PREPARED"} and len(state["runtimeSessions"]) == 1


VALUES = (
    st.none() | st.booleans() | st.integers(0, 9) | text(6) | st.sampled_from([[], {}, [[]], {"kind": []}, 1.5, ...])
)


@given(st.data())
@pytest.mark.slow
def test_no_value_of_any_field_makes_it_fail(data):
    fake = InProcess("latest")
    turn = fake.turn().running("shell")
    rest = {"turnKind": "bootstrap", "mountClaimId": "m", "operation": {}, "receipt": {}, "publisher": {}}
    known = (
        turn.envelope() | turn.reservation("e2") | rest | {"payloadJson": "{}", "cleanupBindingId": "b", "drain": True}
    )
    paths = [f"/tool-sessions/{turn.runtime}{end}" for end in ("/control", ":publisher", ":release", ":release-mount")]
    paths += [f"{turn.path('e1')}:{verb}" for verb in ("start", "cancel", "acknowledge")]
    for path in (*paths, "/tool-sessions:acquire", "/executions:prepare", "/executions", "/runtimes:warm"):
        name, value = data.draw(st.sampled_from(sorted(known))), data.draw(VALUES)
        fields = (
            turn.reservation("e2")
            if "/executions" in path and "execution-" not in path
            else {}
            if "start" in path
            else rest
        )
        assert turn.post(path, **fields | {name: value}).status in (200, 400, 404, 409)
    for event in ("worker-finishes", "lost-reply", "session-opens", "reset", "broker-starts", "shell-forks"):
        name = data.draw(st.sampled_from("event broker session execution route times result capture manual".split()))
        value = data.draw(VALUES.filter(lambda each: each is not ...))
        assert fake.control("POST", "/events", {"event": event, name: value}).status in (200, 400, 409)


def test_a_published_shell_call_starts_only_with_its_publication():
    turn = InProcess().turn()
    payload = json.dumps({"toolName": "run_shell_command", "input": {"command": "ls"}})
    own = turn.reservation("e1", payload=payload)["reference"] | {"argsDigest": digest("canonical")}
    turn.acquire()
    assert str(turn.prepare(payload=payload, toolProtocol="v3", publicationId="p1", reference=own)) == "200 prepared"
    assert str(turn.start()) == "503 runtime_execution_publication_required"
    assert str(turn.start(publicationId="p2", publicationToken="t")) == "409 runtime_execution_conflict"
    assert str(turn.start(publicationId="p1", publicationToken="t")) == "200 executing"
    assert turn.fake.state()["executions"][0]["tool"] == "shell"


def test_a_background_process_has_a_row_and_holds_until_it_is_drained():
    fake = InProcess("latest", manual=False)
    turn = fake.turn().running("background")
    row = turn.ids["e1"] + ":process"

    def holds():
        return turn.post("/tool-sessions:active-holds", runtimeSessionId=...).body["heldRuntimeSessionIds"]

    assert (str(turn.status(row)), str(turn.cancel(row))) == ("200 prepared", "409 runtime_execution_conflict")
    assert (str(turn.release()), holds(), fake.state()["unmet"]) == ("409 runtime_session_held", [turn.runtime], [])
    assert (str(turn.release(drain=True)), holds(), str(turn.status(row))) == ("200", [], "200 settled")
    assert fake.broken() == []


def test_a_recovery_acquire_adopts_without_the_scan():
    fake = InProcess("latest")
    turn = fake.turn().running()
    fake.happen("broker-dies"), fake.happen("worker-finishes")
    assert str(turn.acquire(recoveryBindingId="binding-1", recoveryGeneration="1")) == "200"
    assert str(turn.status()) == "200 executing"


def test_one_request_can_prepare_and_start():
    turn = InProcess(manual=False).turn()
    turn.acquire()
    answers = [str(turn.post("/executions", **turn.reservation())) for _ in range(2)]
    assert answers == ["200 executing", "200 settled"] and turn.fake.state()["worker"]["executes"] == 1


def test_what_only_a_worker_knows_is_given_by_the_test_or_refused():
    fake = InProcess()
    turn = fake.turn()
    turn.acquire()
    assert str(turn.control("hook-run")) == "501 quiesce_cannot_answer" and len(fake.state()["unanswered"]) == 1
    fake.happen("control-result", result={"state": "settled"})
    assert turn.control("hook-run").body["result"] == {"state": "settled"}


def test_a_session_is_told_of_its_own_workspace():
    fake = InProcess(manual=False)
    fake.turn().acquire()
    fake.happen("session-opens", session="s2", workspaceId="w2", tenantId="t2")
    other = fake.turn("s2")
    scope = other.post("/runtimes:capabilities", runtimeSessionId=...).body["scope"]
    assert (scope["tenantId"], scope["workspaceId"], other.whole()) == ("t2", "w2", WHOLE)
    assert fake.event("session-opens", session="s1", workspaceId="w2").status == 409
