import pytest
from traces.logs import BINDING, BROKER, BUSY, EPOCH, PROMPT, SESSION, lines, of_type, reply, request

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Call, Command, Delivery, Mark, Message, Sample, TurnOutcome
from quiesce.traces.reading import read_file, read_text
from traces import logs


@pytest.mark.parametrize("name", logs.BY_FORMAT)
def test_the_format_is_told_from_the_content(name):
    trace = read_text(logs.BY_FORMAT[name], "misleading-result.json")
    assert trace.formats == (name,) and trace.events
    assert bool(trace.unjudged) == (name == "runner-dump")


def test_a_harness_log_gives_intervals_and_bounds_its_diagnostics():
    trace = read_text(logs.HARNESS)
    load, message, cancel, _ = trace.events
    assert (load.start, load.end, load.delivery) == (EPOCH + 4960, EPOCH + 5000, Delivery.SERVED)
    assert (cancel.status, cancel.code) == (503, None)
    assert (message.start, message.end) == (load.end, cancel.end)
    assert message.facts == {
        "promptId": PROMPT,
        "cause": BUSY,
        "origin": "broker",
        "status": "409",
        "code": "workspace_busy",
    }
    assert trace.mid_history and not trace.coverage[0].shows_faults and len(trace.unused) == 1


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Harness recovery of session s failed", "recovery-failed"),
        ("Harness recovery could not release the Runtime Session", "recovery-release-failed"),
        ("Harness could not hand back the recovered Runtime Session", "hand-back-failed"),
        ("Harness could not hand back the recovered Runtime p for session s", "hand-back-failed"),
        ("Harness release of recovered Runtime r failed", "background-release-failed"),
        ("Harness turn p is recovery blocked", "turn-blocked"),
        ("Harness turn p failed", "turn-failed"),
        ("Harness turn p could not settle", "settle-failed"),
        ("Session open failed", "open-failed"),
    ],
)
def test_harness_diagnostics(words, kind):
    latch = "session log writes stopped after an earlier failure: Managed Session Store returned HTTP 503."
    (message,) = read_text(f"qwen serve: Hosted {words}: {latch}\n").events
    assert (message.kind, message.facts["origin"]) == (kind, "latch")


def test_a_second_start_in_one_log_is_a_restart():
    trace = read_text(logs.HARNESS + lines(logs.LISTENING))
    assert [(mark.kind, mark.subject) for mark in of_type(trace, Mark)] == [("restart", "harness")]


def test_spring_messages():
    failed = "Managed Turn failed terminally tenant=t session=s turn=u code=c message=said code=other"
    retry, end = read_text(logs.SPRING + lines(logs.spring_line(6000, failed))).events
    assert (retry.at, retry.facts["retry"], retry.facts["sessionId"]) == (EPOCH + 5110, "1", SESSION)
    assert (end.kind, end.facts) == ("failed-terminally", {"sessionId": "s", "turnId": "u", "code": "c"})


def test_compact_tap():
    failure = {"t": EPOCH + 6000, "m": "POST", "p": f"{BROKER}/x", "error": "ECONNRESET"}
    refused, status, lost = read_text(logs.COMPACT + lines(failure)).events
    assert (refused.start, refused.end, refused.code) == (EPOCH + 5070, EPOCH + 5079, "workspace_busy")
    assert status.facts == {"harnessSessionId": SESSION} and "?" not in status.path
    assert (lost.delivery, lost.start, lost.end) == (Delivery.UNKNOWN, EPOCH + 6000, status.end)


def test_paired_tap_joins_interleaved_exchanges_and_keeps_no_payload():
    start, warm = read_text(logs.PAIRED).events
    assert start.facts == {"harnessSessionId": SESSION, "status.state": "executing"}
    assert (warm.start, warm.end, warm.source.line, warm.also[0].line) == (EPOCH, EPOCH + 20, 1, 4)


def test_paired_tap_faults_and_a_restarted_tap():
    path = f"{BROKER}/x"
    trace = read_text(
        lines(
            request(0, 1, path, rule="refuse"),
            reply(1, 1, 503, note="refused by tap"),
            request(2, 2, path, rule="drop"),
            reply(3, 2, note="DROPPED after Harness answered"),
            request(4, 3, path),
            {"at": logs.iso(5), "id": 3, "dir": "err", "error": "socket hang up", "ms": 1},
            request(6, 4, path, rule="delay"),
            request(7, 4, path),
            reply(8, 4),
            reply(9, 99),
        )
    )
    assert [call.delivery for call in trace.events] == ["injected", "reply-lost", "unknown", "open", "answered"]
    assert "leaves out lines" in trace.unjudged[0].reason


@pytest.mark.parametrize("broken", ['{"t":1,"m"', '"m":"POST","p":"/x","s":200}', '{"t":"x","m":"GET","p":"/"}'])
def test_a_damaged_line_inside_a_tap_is_an_error(broken):
    with pytest.raises(TraceError, match="^tap:3: "):
        read_text(logs.COMPACT + broken + "\n" + logs.COMPACT, "tap")


def test_a_dump_counts_a_quoted_log_once_and_merges_its_tails():
    trace = read_text(logs.DUMP)
    told = [(getattr(e, "kind", "call"), getattr(e, "owner", "")) for e in trace.events]
    assert told[:5] == [("call", "A"), ("turn-failed", "A"), ("restart", "B"), ("call", "B"), ("retry", "A")]
    turn, events, executions = of_type(trace, Sample)
    assert (turn.facts["errorCode"], events.facts["terminals"], executions.facts) == ("", "0", {"count": "0"})


def test_a_later_dump_has_more_columns():
    text = logs.DUMP.replace("1\tturn_0123abcd\tturn.accepted\t0", "session\tab\t1\tturn_0123abcd\tturn.failed\t1")
    assert of_type(read_text(text), Sample)[1].facts == {
        "turnId": "turn_0123abcd",
        "types": "turn.failed",
        "terminals": "1",
    }


def test_a_timed_log_across_midnight():
    trace = read_text(logs.TIMED)
    boot, blocked, binding, lease, failed, prepare, writer = trace.events
    assert trace.settings == {"durable": True, "trusted": False} and trace.display["service jar"] == "server.jar"
    assert (boot.facts, blocked.outcome, blocked.end - blocked.start) == ({"bootId": "b007-1"}, "blocked", 3000)
    assert (binding.facts["loss"], lease.cut) == ("", {"holderKey", "bindingId", "runtimeSessionId"})
    assert (failed.facts["session"], failed.facts["sessionId"], failed.facts["brokerCode"]) == (
        "B",
        SESSION,
        "workspace_busy",
    )
    assert (prepare.verb, prepare.succeeded, prepare.end - failed.end) == ("prepare", True, 4000)
    assert writer.facts == {"alive": "true", "workspace": blocked.facts["workspace"]}


@pytest.mark.parametrize(
    ("prose", "marks"),
    [
        ("killed registered worker 32 and the escaped writer; waiting 30 s", ["kill worker", "kill writer"]),
        ("maintenance JVM killed (SIGKILL); its output ended with: ", ["kill operator"]),
        ("service restarted", ["restart service"]),
        ('host: {"boot_id":"b007-2"}', ["reboot host", "boot host"]),
        ("the worker was not killed", []),
        ("-- the worker is killed next", []),
    ],
)
def test_prose(prose, marks):
    trace = read_text(f"{logs.TIMED}00:00:05.000 {prose}\n")
    assert [f"{mark.kind} {mark.subject}" for mark in of_type(trace, Mark)[1:]] == marks


def test_what_a_tool_printed_is_no_sample():
    assert read_text(f"{logs.TIMED}   tool result: {logs.HELD}\n").events == read_text(logs.TIMED).events


def test_polls():
    free = "holder <none> (binding <none> gen=0 rsid=<none>)"
    binding = f"binding {BINDING[:8]} gen=1 state=LOST v=5 opOwner=- loss=x stop=-"
    text = lines(
        f"01:00:00.000 t+0s ws-c LOST {logs.HELD} | ws-d RELEASED {free}",
        f"01:00:05.000 t+5s B prompt -> turn_error ; A {binding}",
    )
    *rows, turn, last = read_text(text).events
    assert [(row.facts["workspace"], row.facts.get("state") or row.facts["holderKey"][:3]) for row in rows] == [
        ("ws-c", "LOST"),
        ("ws-c", "401"),
        ("ws-d", "RELEASED"),
        ("ws-d", ""),
    ]
    assert (turn.outcome, turn.facts["session"], last.facts["state"]) == ("failed", "B", "LOST")


def test_a_bracketed_log_puts_the_kill_inside_its_turn():
    first, capture, kill, killed, execution = read_text(logs.BRACKETED).events
    assert capture.facts["captureReason"] == "producer_lost"
    assert first.facts["workspace"] == capture.facts["workspace"] != killed.facts["workspace"]
    assert killed.start < kill.at < killed.end
    assert (killed.facts["promptId"], killed.facts["brokerCode"]) == (PROMPT, "workspace_busy")
    assert execution.facts["state"] == "UNKNOWN"


def test_a_probe_ignores_the_tail_of_an_earlier_row(rig):
    turns = of_type(read_file(rig / "lease/s28-workspace-after-brick-r9.log"), TurnOutcome)
    assert [turn.facts.get("brokerCode") for turn in turns] == [None, "workspace_busy"] * 3 + [None, None]


def test_command_output():
    (inspect,) = read_text(logs.OUTPUT).events
    assert (inspect.verb, inspect.succeeded, inspect.facts["eligibleForPrepare"]) == ("inspect", True, "true")
    stderr = lines("----stderr----", "Caused by: a.B: Outer.", "Caused by: a.C: Operator evidence is incomplete.")
    (refused,) = read_text(logs.SPRING + stderr).events
    assert (refused.verb, refused.succeeded, refused.facts) == (
        "",
        False,
        {"refusal": "Operator evidence is incomplete."},
    )


def test_driver_lines():
    prepare, writer, complete = read_text(logs.DRIVER).events
    assert (prepare.verb, prepare.succeeded, writer.facts["alive"], complete.succeeded) == (
        "prepare",
        True,
        "true",
        True,
    )


def test_every_recorded_turn_command_and_request_is_read(rig):
    files = [*rig.glob("lease/*.log"), *rig.glob("takeover/logs/*"), *rig.glob("runner/*.log")]
    assert files
    for file in files:
        text, trace = file.read_text(), read_file(file)
        assert len(of_type(trace, TurnOutcome)) == text.count("admit=") + text.count("next prompt] 409")
        assert len([c for c in of_type(trace, Command) if c.succeeded is not None]) == text.count(": exit=")
        assert len(of_type(trace, Call)) == text.count("request completed")
        assert len(of_type(trace, Message)) == text.count("\nqwen serve: Hosted") + text.count("will retry")
        assert trace.unjudged == () or "runner-dump" in trace.formats
