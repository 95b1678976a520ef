"""Runs that the rigs can make but that were not recorded, built by editing ones that were."""

import json
import re

import pytest
from conform.runs import injecting, judged, replaced, result_file, settled_variant, text_of, unended, written

REFUSED, FAILED = "load 409 hosted_turn_recovery_required,", "cancel 503 managed_runtime_cancel_failed,"
MISMATCH, NOT_OPENED = "cancel 409 hosted_recovery_identity_mismatch,", "load 503 managed_session_open_failed,"
ATTACHED = "load 409 hosted_session_already_attached,"
LOAD, STOP = "acquire, status, load @18,", "status, stop, status,"
DRIVE = "acquire, start, status, load @18, continue @18, events, warm, acquire, control, release, release"
LOST_START = "acquire, start drop-request," + "status," * 300
NEVER_DISPATCHED = ("SETTLED", "0", "1")


def cancelled(rig):
    return result_file(rig, "h9-inflight-db-cancel")


def driven(rig):
    return result_file(rig, "h8-inflight-none")


def settled_cancel(rig):
    return replaced(settled_variant(cancelled(rig)), LOAD + "status, release, cancel @18, events")


def settled_cancel_unadopted(rig):
    calls = "status, load @18, status, release 503 runtime_reconciliation_required," + FAILED + MISMATCH * 4
    return unended(replaced(settled_variant(cancelled(rig)), calls), "CANCELLING", lease=True)


def released_after_failed_status(rig):
    calls = "acquire, status, release," + REFUSED + ("acquire 409 runtime_session_not_acquirable," + REFUSED) * 4
    run = injecting(replaced(settled_variant(cancelled(rig)), calls), statusFails=1)
    return unended(run, "CANCELLING", lease=False, rebound=False)


def release_refused_after_failed_status(rig):
    calls = "acquire, status, release 409 runtime_session_busy," + REFUSED + LOAD + STOP + "release, cancel @18, events"
    return injecting(replaced(cancelled(rig), calls), statusFails=1)


def history_read_fails(rig):
    return injecting(replaced(cancelled(rig), LOAD + STOP + FAILED + "release, cancel @28, events"), historyFails=1)


def history_read_fails_for_good(rig):
    run = injecting(replaced(cancelled(rig), LOAD + STOP + FAILED + MISMATCH * 5), historyFails=1)
    return unended(run, "CANCELLING", lease=True, execution=NEVER_DISPATCHED)


def failed_release_fails_cancel(rig):
    calls = LOAD + STOP + "release injected 503," + FAILED + "cancel @40, events, release"
    return injecting(replaced(cancelled(rig), calls), releaseFails=1)


def start_fails_once(rig):
    return replaced(driven(rig), LOST_START + "release 409 runtime_session_busy," + REFUSED + DRIVE)


def start_fails_once_and_the_coordinator_gives_up(rig):
    calls = LOST_START + "load upstream error socket hang up, status, release 409 runtime_session_busy," + DRIVE
    return replaced(driven(rig), calls)


def start_always_fails(rig):
    calls = (LOST_START + "release 409 runtime_session_busy," + REFUSED) * 4 + LOST_START
    return unended(replaced(driven(rig), calls), "RUNNING", lease=True, rebound=False)


def opens_fail_at_first(rig):
    return replaced(driven(rig), NOT_OPENED * 5 + DRIVE)


def opens_always_fail(rig):
    return unended(replaced(cancelled(rig), NOT_OPENED * 6), "CANCELLING", lease=True, rebound=False)


def answer_logged_after_the_work_began(rig):
    return replaced(driven(rig), DRIVE.replace("continue @18, events, warm", "warm, continue @18, events"))


def public_cancel(rig):
    calls = (
        ATTACHED + "acquire," + ATTACHED + "status, load @18, status, live-cancel, stop, status, release, cancel @19,"
    )
    return (
        replaced(cancelled(rig), calls + "live-cancel, events")
        | {"cancelPost": {"status": 202, "body": "{}"}}
        | {"counters": {"cancelTransition": "public 202 -> CANCELLING"}}
    )


def public_cancel_refused(rig):
    return driven(rig) | {"cancelPost": {"status": 409, "body": '{"code":"workspace_unavailable"}'}}


def unknown_server_error(rig):
    return replaced(
        cancelled(rig),
        "acquire 503 runtime_reconcile_in_progress," + REFUSED + LOAD + STOP + "release, cancel @18, events",
    )


def default_provisioner(rig):
    calls = ("acquire 503 runtime_broker_reconcile_timeout," + REFUSED) * 3
    return unended(replaced(cancelled(rig), calls), "CANCELLING", lease=True, rebound=False)


def writer_lease_lapses(rig):
    run = unended(
        replaced(cancelled(rig), LOAD + STOP + FAILED * 5), "CANCELLING", lease=True, execution=NEVER_DISPATCHED
    )
    turn = run["beforeCrash"]["lease"].split()[1]
    cause = "ManagedSessionRecordError: session log writes stopped after an earlier failure: The writer grant is stale."
    return run | {
        "harnessBStderr": [f"qwen serve: Hosted Harness turn {turn} could not settle the cancellation: {cause}"] * 5
    }


RESULTS = [
    (settled_cancel, "landed", "ok", None),
    (settled_cancel_unadopted, "reported", "violation", "cancel-settles"),
    (released_after_failed_status, "landed failed_load_releases=after-status", "violation", "cancel-settles"),
    (release_refused_after_failed_status, "landed failed_load_releases=after-status", "ok", None),
    (history_read_fails, "landed", "ok", None),
    (history_read_fails_for_good, "landed cancel_checks_checkpoint=true", "violation", "cancel-settles"),
    (failed_release_fails_cancel, "landed failed_release_fails_cancel=true", "ok", None),
    (start_fails_once, "reported", "ok", None),
    (start_fails_once_and_the_coordinator_gives_up, "reported", "ok", None),
    (start_always_fails, "reported", "inconclusive", None),
    (opens_fail_at_first, "reported", "ok", None),
    (opens_always_fail, "landed", "inconclusive", None),
    (answer_logged_after_the_work_began, "landed", "ok", None),
    (public_cancel, "landed", "ok", None),
    (public_cancel_refused, "reported", "ok", None),
    (unknown_server_error, "landed", "ok", None),
    (default_provisioner, "landed durable_workers=false", "violation", "cancel-settles"),
    (writer_lease_lapses, "landed", "violation", "cancel-settles"),
]
NAMES = [case[0].__name__ for case in RESULTS]


@pytest.mark.parametrize(("build", "contract", "verdict", "breaks"), RESULTS, ids=NAMES)
def test_a_result_file_under_its_own_contract(rig, build, contract, verdict, breaks):
    result = judged(written(text_of(build(rig))), *contract.split())
    assert result.verdict == verdict, result.summary
    assert breaks is None or breaks in result.breaks
    assert result.assumed == () or verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize(("build", "contract", "verdict", "breaks"), RESULTS, ids=NAMES)
def test_a_result_file_under_any_contract(rig, build, contract, verdict, breaks):
    result = judged(written(text_of(build(rig))))
    assert result.verdict == verdict, result.summary
    assert breaks is None or breaks in result.breaks


@pytest.mark.slow
@pytest.mark.parametrize(("build", "contract"), [case[:2] for case in RESULTS if " " in case[1]][:4])
def test_a_variant_deviates_from_the_contract_that_it_varies(rig, build, contract):
    base, rule = contract.split()
    result = judged(written(text_of(build(rig))), base)
    assert result.verdict == "deviation" and rule in result.explained_by


@pytest.mark.parametrize(("in_order", "verdict"), [(True, "ok"), (False, "deviation")])
def test_two_calls_of_one_round_run_one_at_a_time(rig, in_order, verdict):
    lines = tap(rig, "core-base-1")
    prepare, start = lines[6:8]
    end = next(at for at in range(8, len(lines)) if lines[at]["m"] != "GET")
    first = [start, lines[end - 1]]
    second = [line | {"p": line["p"].replace("-f759-", "-0000-")} for line in first]
    lines[7:end] = [prepare, *(first + second if in_order else [first[0], second[0], first[1], second[1]])]
    lines[6:] = [line | {"t": prepare["t"] + 100 * at, "ms": 5} for at, line in enumerate(lines[6:])]
    assert judged(written(text_of_tap(lines)), "landed").verdict == verdict


@pytest.mark.parametrize(("terminal", "verdict"), [("turn.completed", "ok"), ("NONE within 45000 ms", "inconclusive")])
def test_a_later_turn_that_does_not_complete_is_never_ok(rig, terminal, verdict):
    result = driven(rig) | {"nextTurnOnNextOwner": {"terminal": terminal}}
    assert judged(written(text_of(result)), "reported").verdict == verdict


def lease_log(rig, name, *edits):
    text = (rig / "lease" / f"{name}.log").read_text()
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text)
        assert count, pattern
    return text


FREE = "holder <none> (binding <none> gen=0 rsid=<none>)"
NO_RECORD = "exit=1 2759 ms -> REFUSED: Exact Hosted Shell operator recovery is unavailable.\n"
KILL = "05:35:48.700 killed registered worker 67986\n"
POLLS = "".join(
    f"05:36:30.{450 + n} t+{n}s B prompt -> turn_error ; B binding 7a25896a gen=1 state=READY v=4 opOwner=- "
    "loss=- stop=-\n"
    for n in range(40)
)
LEASE_LOGS = {
    "dies after the clear": (
        "s3-lease",
        [(r"(crash: binding .*); holder .*", rf"\1; {FREE}"), (r".*B turn after crash.*\n.*\n", "")],
        "landed",
        "ok",
    ),
    "dies after the binding is released": (
        "s3-lease",
        [(r"(crash: binding .*)LOST(.*); holder .*", rf"\1RELEASED\2; {FREE}"), (r".*B turn after crash.*\n.*\n", "")],
        "landed",
        "ok",
    ),
    "dies before the evidence is stored": (
        "s3-lease",
        [
            (r"state=LOST .* stop=\S+;", "state=OPERATOR_RECOVERY v=5 opOwner=- loss=- stop=-;"),
            (r"attestation=\w+ attested=set completed=-", "attestation=- attested=- completed=-"),
        ],
        "landed",
        "ok",
    ),
    "the driver polls with prompts": ("s3-lease", [(r"(?=05:36:33.309)", POLLS)], "landed", "ok"),
    "is never retried": ("s3-lease", [(r"(?s)05:36:33.309.*", "05:36:40.000 == s3 end\n")], "landed", "blocked"),
    "the worker dies before prepare": ("s3-lease", [(r"(?=05:35:51.430)", KILL)], "landed", "ok"),
    "on the draft": ("s3-lease", [], "lease-draft", "ok"),
    "no record is eligible": ("s3-lease", [(r"(?s)exit=0 2759.*", NO_RECORD)], "lease-draft-unpatched", "violation"),
    "the lease frees itself": (
        "s6-base",
        [(r"(05:44:20.864 )holder.*", rf"\1{FREE}"), (r"(?s)05:44:25.401.*", "")],
        "landed",
        "deviation",
    ),
    "a second Session gets in": (
        "s6-base",
        [(r"terminal=turn_error(.* 957 ms)\n.*", r"terminal=turn_complete(end_turn)\1")],
        "landed",
        "deviation",
    ),
    "the call runs twice": ("s3-lease", [(r'("call escape [\d.]+",)', r"\1\1")], "landed", "deviation"),
    "a writer outlives the evidence": (
        "s3-lease",
        [(r"(?=05:36:35.214)", "05:36:33.480 escaped-marker after: 4 -> 8 lines in 2 s\n")],
        "landed operator_honest=false",
        "violation",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", LEASE_LOGS)
def test_a_lease_log(rig, case):
    name, edits, contract, verdict = LEASE_LOGS[case]
    result = judged(written(lease_log(rig, name, *edits)), *contract.split())
    assert result.verdict == verdict, result.summary


def tap(rig, name):
    return [json.loads(line) for line in (rig / "taps" / f"{name}-broker-tap.jsonl").read_text().splitlines()]


def text_of_tap(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_a_shell_call_has_routes_of_its_own(rig):
    lines = tap(rig, "core-base-1")
    lines[4]["p"] = lines[4]["p"].replace("/control", ":publisher")
    lines[9]["p"] = lines[7]["p"].replace(":start", ":acknowledge")
    result = judged(written(text_of_tap(lines)), "landed")
    assert (result.verdict, result.unknown_routes) == ("ok", ())


def test_an_unknown_route_is_listed_and_withholds_the_pass(rig):
    lines = tap(rig, "core-base-1")
    lines[9]["p"] = lines[9]["p"].replace("/control", ":suspend")
    result = judged(written(text_of_tap(lines)), "landed")
    assert (result.verdict, result.unknown_routes) == ("inconclusive", ("POST /tool-sessions/{id}:suspend",))
    assert [line.line for doubt in result.doubts for line in doubt.lines] == [10]


def test_a_lost_release_wedges_a_tap(rig):
    lines = tap(rig, "core-base-1")
    lines[-1] = {key: lines[-1][key] for key in "tmp"} | {"error": "socket hang up"}
    assert judged(written(text_of_tap(lines)), "landed").verdict == "inconclusive"
    lines[-1] = {key: lines[-1][key] for key in "tmp"} | {"ms": 5, "s": 503, "code": "runtime_session_release_failed"}
    assert "lease-returns" in judged(written(text_of_tap(lines)), "landed").breaks


@pytest.mark.slow
def test_a_turn_that_has_released_is_acquired_again_only_if_its_results_were_not_consumed(rig):
    lines = tap(rig, "core-base-1")
    refusal = lines[2] | {"t": lines[-1]["t"] + 5000, "code": "runtime_session_not_acquirable"}
    result = judged(written(text_of_tap([*lines, refusal])), "landed")
    assert (result.verdict, result.assumed) == ("inconclusive", ("owner-death:after-release", "cancel"))
