import json

import pytest
from traces.logs import BROKER, CANCEL_FAILED, EXECUTION, SESSION, meaning, of_type, result

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Call, Channel, Delivery, Mark, Message, Sample, Source, TurnOutcome
from quiesce.traces.readers.ledger import ledger_event
from quiesce.traces.reading import read_file, read_text


def entry(text, owner="B"):
    return ledger_event(Source("f", 1, text), Channel.BROKER, owner)


@pytest.mark.parametrize(
    ("outcome", "status", "code", "delivery"),
    [
        ("204 ", 204, "", Delivery.ANSWERED),
        ('409 {"error":"No.","code":"workspace_busy"}', 409, "workspace_busy", Delivery.ANSWERED),
        ('503 {"error":"Runtime Session is not', 503, None, Delivery.ANSWERED),
        ('200 {"ready":true} [{"delayMs":50}]', 200, "", Delivery.ANSWERED),
        ('upstream 503 {"code":"x"} :: reply DROPPED', 503, "x", Delivery.REPLY_LOST),
        ('upstream 200 {"sessionId":"5e', 200, "", Delivery.REPLY_LOST),
        ("upstream 200 {} :: reply held (never answered)", 200, "", Delivery.REPLY_HELD),
        ("held (never forwarded)", None, None, Delivery.HELD),
        ("held (nev", None, None, Delivery.HELD),
        ("drop-request", None, None, Delivery.DROPPED),
        ("injected 503", 503, "runtime_broker_unavailable", Delivery.INJECTED),
        ("upstream error socket hang up", None, None, Delivery.UNKNOWN),
        ("20", None, None, Delivery.UNSEEN),
    ],
)
def test_ledger_outcomes(outcome, status, code, delivery):
    call = entry(f"7ms POST /a/b:c #3 -> {outcome}")
    assert (call.status, call.code, call.delivery, call.arrival, call.end) == (status, code, delivery, 3, 7)


def test_a_cut_reply_to_the_first_owner_was_held():
    assert entry('7ms POST /a #0 -> upstream 200 {"x', owner="A").delivery is Delivery.REPLY_HELD


def test_cut_values_are_prefixes():
    call = entry('7ms POST /a #0 -> 503 {"sessionId":"s","code":"runtime_reconciliation_req')
    assert (call.code, call.cut, call.facts) == ("runtime_reconciliation_req", {"code"}, {"sessionId": "s"})
    assert entry('7ms POST /a #0 -> 200 {"lastEventId":1').cut == {"lastEventId"}
    assert entry('7ms POST /a #0 -> 200 {"lastEventId":1,').cut == set()
    status = entry("7ms GET /executions/e?protocolVersion=1&harnessSessionId=5e5")
    assert (status.path, status.delivery, status.arrival) == ("/executions/e", Delivery.UNSEEN, None)
    assert (status.facts, status.cut) == ({"harnessSessionId": "5e5"}, {"harnessSessionId"})
    assert entry("7ms GET /executions/e8e").cut == {"path"}


def test_streams():
    assert entry("7ms GET /events #0 -> 200 (sse end)").facts == {"stream": "end"}
    assert entry("7ms cut 2 open SSE stream(s)")[1:5] == (7, "cut-stream", "harness", {"count": "2"})


def test_a_run_is_told_in_order_with_inner_calls_first():
    told = [
        event.path.rsplit("/")[-1].rsplit(":")[-1] if isinstance(event, Call) else getattr(event, "kind", "outcome")
        for event in read_text(result()).events
    ]
    assert " ".join(told) == (
        "start executions execution lease crash cancel restart load release cancel release cancel "
        "outcome executions execution lease counters turn"
    )


def test_sources_are_the_real_lines():
    text = "A title\n\n" + result()
    lines = text.split("\n")
    trace = read_text(text)
    for call in of_type(trace, Call):
        assert json.loads(lines[call.source.line - 1].strip(" ,")) == call.source.text
    held, free = (sample for sample in of_type(trace, Sample) if sample.kind == "lease")
    assert '"lease": "401de' in lines[held.source.line - 1] and not held.waited
    assert '"lease": "NULL' in lines[free.source.line - 1] and free.waited and free.facts["holderKey"] == ""


def test_labels_reach_only_the_display():
    labelled = read_text(result(label="x", mode="continuation", fault="cut-stream"))
    assert labelled.display == {"label": "x", "mode": "continuation", "fault": "cut-stream"}
    assert meaning(labelled) == meaning(read_text(result()))


def test_a_release_during_the_lease_watch_comes_after_the_snapshot():
    late = [f"20000ms POST {BROKER}/tool-sessions/r:release #0 -> 200 {{}}"]
    trace = read_text(result(harnessBToBroker=late, leaseTimelineAfterTurn=["+0s h r", "+15s NULL NULL"]))
    seen = [
        event.facts["holderKey"] if isinstance(event, Sample) else "release"
        for event in trace.events
        if getattr(event, "moment", "") == "watch" or getattr(event, "path", "").endswith("release")
    ]
    assert seen == ["h", "release", ""]


def test_store_requests_of_the_probes_are_set_apart():
    store = ["5050ms POST /s/transactions:commit op=settleTurn a,b -> INJECTED 503", "9900ms GET /s/restore "]
    trace = read_text(result(storeLedgerFromFirstCancel=store))
    commit, late = (call for call in of_type(trace, Call) if call.channel is Channel.STORE)
    assert (commit.status, commit.facts) == (503, {"op": "settleTurn", "kinds": "a,b"})
    assert (late.delivery, late.facts) == (Delivery.UNSEEN, {"probe": "true"})


def test_a_refused_public_cancel_is_not_accepted():
    trace = read_text(result(counters={}, cancelPost={"status": 409, "body": "{}"}))
    assert [mark.facts["accepted"] for mark in of_type(trace, Mark) if mark.kind == "cancel"] == ["false"]


def test_probes_and_diagnostics():
    second = {"terminal": "turn.failed", "terminalData": {"code": "hosted_turn_failed"}, "leaseAfter": ""}
    trace = read_text(
        result(
            secondSessionOnSameWorkspace=second,
            fileHistoryAfterTakeover={"error": "fetch failed"},
            harnessBStderr=[CANCEL_FAILED, "recovery noise"],
        )
    )
    assert [(turn.outcome, turn.whole) for turn in of_type(trace, TurnOutcome)] == [
        ("cancelled", False),
        ("failed", True),
    ]
    assert [(m.kind, m.facts["code"], m.floating) for m in of_type(trace, Message)] == [
        ("cancel-failed", "workspace_busy", True)
    ]
    assert "probe failed" in trace.unjudged[0].reason and len(trace.unused) == 1


def test_a_later_turn_voids_the_turn_row():
    trace = read_text(result(nextTurnOnNextOwner={"terminal": "turn.completed"}))
    assert "turn" not in [sample.kind for sample in of_type(trace, Sample)]
    assert not trace.unjudged


def test_whole_replies_restore_what_the_ledger_cut():
    body = f'{{"sessionId":"{SESSION}","lastEventId":13,"eventEpoch":"e"}}'
    trace = read_text(result(loadReplies=[{"t": 5000, "status": 200, "body": body}]))
    assert of_type(trace, Call)[1].facts["eventEpoch"] == "e"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (result(harnessBToBroker=["nonsense"]), "harnessBToBroker.0 should be a ledger entry"),
        (result(harnessBToBroker="x"), "harnessBToBroker should be an array"),
        (result(after={"executions": [[EXECUTION]]}), "after.executions.0 should be"),
        (result(after=3), "after should be an object"),
        (result(terminal="maybe"), "terminal should be"),
        (result()[:400], "damaged or cut short"),
        (result() + result(), "more than one JSON value"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_result_names_its_line(text, reason):
    with pytest.raises(TraceError, match=rf"^r\.json:\d+: .*{reason}"):
        read_text(text, "r.json")


def test_every_recorded_ledger_entry_becomes_one_event(rig):
    files = sorted(rig.glob("takeover/*-result.json"))
    assert files
    for file in files:
        recorded, trace = json.loads(file.read_text()), read_file(file)
        names = ("coordinatorToHarnessB", "harnessBToBroker", "harnessAToBroker", "storeLedgerFromFirstCancel")
        entries = sorted(line for name in names for line in recorded.get(name, []))
        read = [e for e in trace.events if isinstance(e, Call) or getattr(e, "kind", "") == "cut-stream"]
        assert (sorted(event.source.text for event in read), trace.unjudged) == (entries, ())


def test_unknown_words_in_a_ledger_claim_nothing():
    trace = read_text(result(harnessBToBroker=["5050ms POST /x #0 -> throttled", "5060ms proxy paused"]))
    assert [call.delivery for call in of_type(trace, Call) if call.path == "/x"] == [Delivery.UNSEEN]
    assert (len(trace.unjudged), len(trace.unused)) == (2, 1)


def test_a_result_among_the_drivers_other_output():
    assert meaning(read_text('{"phase": "start"}\nparked\n' + result() + "done\n")) == meaning(read_text(result()))
