import pytest
from traces.logs import EPOCH, SESSION, lines, meaning, of_type, request_line, result

from quiesce.traces.errors import TraceError
from quiesce.traces.events import Call, Command, Delivery, Mark, Message, TurnOutcome
from quiesce.traces.reading import read_paths, read_text
from quiesce.traces.runs import group_runs, merge
from traces import logs

OTHER = "07e40000-ffff-4fff-8fff-000000000009"


def runs(**texts):
    return group_runs(read_text(text, name) for name, text in texts.items())


def test_a_ledger_and_its_harness_log_tell_of_each_request_once():
    (run,) = runs(log=logs.HARNESS, result=result(harnessBStderr=[logs.CANCEL_FAILED]))
    assert run.files == ("log", "result") and not run.mid_history
    load, release, message, refused = [event for event in run.events if isinstance(event, Call | Message)][1:5]
    assert (load.start, load.end, load.delivery, load.also[0].file) == (4960, 5000, Delivery.ANSWERED, "log")
    # The log stamped the refusal 3 ms after the ledger did, and its diagnostic still comes between cause and reply.
    assert (release.status, message.kind, refused.code) == (503, "cancel-failed", "managed_runtime_cancel_failed")
    assert (len(of_type(run, Call)), len(of_type(run, Message)), message.owner) == (6, 1, "B")


def test_requests_that_disagree_stay_two():
    (run,) = runs(result=result(), log=logs.HARNESS.replace("status=503", "status=409"))
    assert [call.status for call in of_type(run, Call) if call.path.endswith("cancel")] == [503, 409, 200]


def test_the_log_settles_a_request_on_which_the_caller_gave_up():
    ledger = [
        f"5000ms POST /session/{SESSION}/load #0 -> 200 {{}}",
        f"7000ms POST /session/{SESSION}/x #0 -> upstream error e",
    ]
    log = lines(request_line(5000, "load", 200), request_line(7500, "x", 200, took=2000))
    (run,) = runs(result=result(coordinatorToHarnessB=ledger), log=log)
    assert [(c.delivery, c.status, c.end) for c in of_type(run, Call) if c.path.endswith("x")] == [
        ("reply-lost", 200, 7500)
    ]


def test_the_first_owners_log_comes_before_the_crash():
    (run,) = runs(result=result(), b=logs.HARNESS, a=lines(logs.LISTENING, request_line(1200, "prompt", 202)))
    (prompt,) = (call for call in of_type(run, Call) if call.path.endswith("prompt"))
    assert prompt.owner == "A" and run.events.index(prompt) < run.events.index(of_type(run, Mark)[0])


def test_the_second_session_is_the_one_that_the_log_shows():
    log = logs.HARNESS + lines(request_line(9900, "prompt", 202, session=OTHER))
    (run,) = runs(result=result(secondSessionOnSameWorkspace={"terminal": "turn.completed"}), log=log)
    second = of_type(run, TurnOutcome)[-1]
    assert (second.facts["sessionId"], second.whole) == (OTHER, False)


def test_a_harness_log_a_tap_and_a_spring_log_interleave():
    (run,) = runs(tap=logs.COMPACT, log=logs.HARNESS, spring=logs.SPRING)
    assert [event.source.file for event in run.events] == ["log", "tap", "log", "log", "spring", "tap", "log"]
    assert {span.channel for span in run.coverage} == {"harness", "broker"}


def test_a_host_whose_clock_is_off_is_aligned_by_its_requests():
    path = f"/session/{SESSION}"
    tap = lines(
        logs.request(34950, 1, f"{path}/load"),
        logs.reply(35000, 1),
        logs.request(36000, 2, f"{path}/managed-runtime/cancel"),
        logs.reply(36100, 2),
    )
    (run,) = runs(tap=tap, log=logs.HARNESS)
    assert [call.end - EPOCH for call in of_type(run, Call)] == [35000, 35103, 36100]


def test_two_harness_logs_are_a_restart():
    first = lines(logs.LISTENING, request_line(100, "prompt", 202), logs.CANCEL_FAILED)
    (run,) = runs(b=logs.HARNESS, a=first)
    assert [(type(event), event.owner) for event in run.events[:4]] == [
        (Call, "A"),
        (Message, "A"),
        (Mark, "B"),
        (Call, "B"),
    ]


@pytest.mark.parametrize("name", ["harness-log", "compact-tap", "paired-tap", "lease-timed"])
def test_a_copy_of_a_file_adds_nothing(name):
    text = logs.BY_FORMAT[name]
    (run,) = runs(one=text, copy=text)
    assert meaning(run) == meaning(read_text(text))


def test_short_ids_join_a_lease_log_with_a_commands_output():
    (run,) = runs(log=logs.TIMED, output=logs.OUTPUT)
    assert {command.verb for command in of_type(run, Command)} == {"prepare", "inspect"}


def test_constant_and_made_up_ids_join_nothing():
    def drill(binding):
        host = '{"machine_id":"0123456789abcdef","boot_id":"36059dc1-ee6b"}'
        return lines(f"01:00:00.000 == d: jar=x; host {host}", f"01:00:01.000 audit: (no rows); {binding}")

    def native(session):
        return lines(logs.HEADER, logs.CALL | {"facts": {"sessionId": session, "scope.workspaceId": "0123456789"}})

    assert len(runs(a=drill(logs.HELD), b=drill(""), c=native("session-1"), d=native("session-1"))) == 4


def test_native_files_join_by_their_run_name():
    named = logs.NATIVE.replace('"version": 1', '"version": 1, "run": "r"')
    driver = lines(logs.HEADER | {"run": "r"}, {"type": "mark", "at": 2.5, "kind": "reboot", "subject": "host"})
    (run,) = runs(calls=named, driver=driver)
    assert [event.source.file for event in run.events] == ["calls", "driver", "calls", "calls"]


def test_what_cannot_be_aligned_is_judged_apart_and_cannot_pass():
    first, second = runs(result=result(), tap=logs.COMPACT)
    assert (first.files, second.files) == (("result",), ("tap",))
    assert "cannot be put in one order" in second.unjudged[-1].reason
    one, two = runs(one=result(), two=result())
    assert len(one.unjudged) == len(two.unjudged)
    with pytest.raises(TraceError, match="cannot be aligned"):
        merge([first, second])


def test_diagnostics_need_no_clock():
    (run,) = runs(result=result(), spring=logs.SPRING)
    assert [(message.kind, message.floating) for message in of_type(run, Message)] == [("retry", True)]


def test_the_recorded_runs(rig):
    joined = [run for run in group_runs(read_paths([rig]).traces) if len(run.files) > 1]
    reboot, *takeovers = joined
    assert [file.rsplit("/")[-1] for file in reboot.files] == ["s4-after.log", "s4-before.log"]
    assert [(mark.kind, mark.source.file[-9:]) for mark in of_type(reboot, Mark)][1] == ("reboot", "after.log")
    assert len(takeovers) == len(list(rig.glob("takeover/logs/*")))
    for run in takeovers:
        ledger, log = (file.rsplit("/")[-1] for file in run.files)
        assert ledger.removesuffix("result.json") == log.removesuffix("harness-B.log")
        asked = [c for c in of_type(run, Call) if c.path.endswith(("load", "cancel")) and c.channel == "harness"]
        assert asked and all(call.also and call.start <= call.end for call in asked)
        for message, following in zip(run.events, run.events[1:], strict=False):
            assert not isinstance(message, Message) or following.channel == "harness"
