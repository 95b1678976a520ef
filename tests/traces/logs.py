"""A small generated log in each format, written from the formats' descriptions."""

import json
from datetime import UTC, datetime

SESSION = "5e551000-aaaa-4aaa-8aaa-000000000001"
PROMPT = "9a0b9700-bbbb-4bbb-8bbb-000000000002"
EXECUTION = "e8ec0000-cccc-4ccc-8ccc-000000000003"
BINDING = "b1d10000-dddd-4ddd-8ddd-000000000004"
RECOVERY = "4ec00000-eeee-4eee-8eee-000000000005"
HOLDER = "401de400" * 8
BROKER = "/internal/runtime-broker/v1"
EPOCH = 1_800_000_000_000
BUSY = "Error: Runtime Broker returned HTTP 409 (workspace_busy)."


def iso(ms):
    return datetime.fromtimestamp((EPOCH + ms) / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def lines(*items):
    return "".join(f"{item if isinstance(item, str) else json.dumps(item)}\n" for item in items)


def result(**changes):
    fields = {
        "label": "generated",
        "beforeCrash": {"executions": [[EXECUTION, "PREPARED", "0", "0"]], "lease": f"{HOLDER}\t{PROMPT}"},
        "terminal": "turn.cancelled",
        "msCrashToTerminal": 5200,
        "after": {
            "executions": [[EXECUTION, "SETTLED", "0", "1"]],
            "lease": "NULL\tNULL",
            "turn": ["CANCELLED", "-", "1", "1"],
        },
        "counters": {"loads": 1, "cancelTransition": "CANCELLING"},
        "coordinatorToHarnessB": [
            f'5000ms POST /session/{SESSION}/load #0 -> 200 {{"sessionId":"{SESSION}","lastEventId":13,"app',
            f"5100ms POST /session/{SESSION}/managed-runtime/cancel #0 -> 503 "
            '{"code":"managed_runtime_cancel_failed"}',
            f'6100ms POST /session/{SESSION}/managed-runtime/cancel #1 -> 200 {{"promptId":"{PROMPT}"}}',
        ],
        "harnessBToBroker": [
            f"5100ms POST {BROKER}/tool-sessions/{PROMPT}:release #0 -> injected 503",
            f"6050ms POST {BROKER}/tool-sessions/{PROMPT}:release #1 -> 200 {{}}",
        ],
        "harnessAToBroker": [f"1000ms POST {BROKER}/executions/{EXECUTION}:start #0 -> held (never forwarded)"],
    }
    return json.dumps(fields | changes, indent=2) + "\n"


def request_line(ms, route, status, took=40, session=SESSION):
    return (
        f"{iso(ms)} [INFO] [DAEMON] route=POST /session/{session}/{route} sessionId={session} "
        f"durationMs={took} status={status} request completed"
    )


def spring_line(ms, text):
    return f"{iso(ms)}  WARN 77 --- [server] [     virtual-1] c.a.q.c.m.service.HarnessCoordinator     : {text}"


LISTENING = "qwen serve listening on http://127.0.0.1:1"
CANCEL_FAILED = f"qwen serve: Hosted Harness turn {PROMPT} could not settle the cancellation: {BUSY}"
RETRY = (
    f"Managed Turn coordination will retry tenant=t session={SESSION} turn=turn_0123abcd retry=1 delayMs=1000 "
    "failure=DaemonTransportException"
)
HARNESS = lines(
    LISTENING,
    request_line(5000, "load", 200),
    CANCEL_FAILED,
    request_line(5103, "managed-runtime/cancel", 503),
    request_line(6100, "managed-runtime/cancel", 200, took=90),
)
SPRING = lines(spring_line(0, "Started ServerApplication in 2 seconds"), spring_line(5110, RETRY))
COMPACT = lines(
    {
        "t": EPOCH + 5070,
        "ms": 9,
        "m": "POST",
        "p": f"{BROKER}/tool-sessions:acquire",
        "s": 409,
        "code": "workspace_busy",
    },
    {
        "t": EPOCH + 6020,
        "ms": 30,
        "m": "GET",
        "p": f"{BROKER}/executions/{EXECUTION}?harnessSessionId={SESSION}",
        "s": 200,
    },
)


def request(ms, number, path, **more):
    body = json.dumps({"harnessSessionId": SESSION, "payloadJson": "secret"})
    return {"at": iso(ms), "id": number, "dir": "req", "method": "POST", "url": path, "reqBody": body, **more}


def reply(ms, number, status=200, body="{}", **more):
    return {"at": iso(ms), "id": number, "dir": "res", "status": status, "ms": 1, "body": body, **more}


PAIRED = lines(
    request(0, 1, f"{BROKER}/runtimes:warm"),
    request(5, 2, f"{BROKER}/executions/{EXECUTION}:start"),
    reply(9, 2, body='{"status":{"state":"executing"}}'),
    reply(20, 1),
)
COORDINATOR = lines(request(0, 1, f"/session/{SESSION}/load"), reply(9, 1))
DUMP = lines(
    "Error: the Turn never ended; log follows",
    spring_line(5110, RETRY),
    "--- Durable state ---",
    "turns:",
    "turn_0123abcd\tRUNNING\tNULL\t1\tepoch\towner\t0",
    "events:",
    "1\tturn_0123abcd\tturn.accepted\t0\tNULL",
    "executions:",
    "",
    "--- Spring Managed Agent Server tail ---",
    spring_line(5110, RETRY),
    "--- Hosted Harness tail ---",
    request_line(100, "prompt", 202),
    f"qwen serve: Hosted Harness turn {PROMPT} failed: {BUSY}",
    "--- Replacement Hosted Harness tail ---",
    request_line(5000, "load", 200),
    "--- MySQL error tail ---",
    "Error: the Turn never ended; log follows",
    spring_line(5110, RETRY),
)
HELD = f"holder {HOLDER[:12]}… (binding {BINDING[:8]} gen=1 rsid={PROMPT[:8]})"
TIMED = lines(
    '23:59:50.000 == drill: service jar=server.jar durable=true trusted=false; host {"boot_id":"b007-1"}',
    '23:59:55.000 A turn 1 "ESCAPE": admit=202 terminal=<none> recoveryBlocked=true 3000 ms',
    f"23:59:56.000 binding {BINDING[:8]} gen=1 state=READY v=4 opOwner=- loss=- stop=-; {HELD}",
    "23:59:58.000 B turn 1: admit=202 terminal=turn_error recoveryBlocked=false 700 ms",
    f'      turn_error: {{"sessionId":"{SESSION}","code":"hosted_turn_failed"}}',
    "23:59:58.001       broker non-200: POST /tool-sessions:acquire -> 409 workspace_busy",
    f"00:00:02.000   maint prepare: exit=0 3000 ms -> {RECOVERY}",
    "00:00:03.000 escaped-marker now: 4 -> 8 lines in 2 s",
    "00:00:04.000 == drill end",
)
BRACKETED = lines(
    "[BG] admit=202 terminal=<none> recoveryBlocked=true 1768ms; manifest partial/producer_lost []",
    "[kill turn] admit=202 terminal=<none> recoveryBlocked=true 792ms ",
    "[killed] 1234 node worker",
    f'[harness] ["qwen serve: Hosted Harness turn {PROMPT} is recovery blocked: {BUSY}"]',
    "[sql executions] UNKNOWN NULL",
)
OUTPUT = lines(
    spring_line(0, "Starting WorkspaceRecoveryCommand v1"),
    {"bindingId": BINDING, "generation": 1, "eligibleForPrepare": True, "recoveryId": None},
    spring_line(900, "Shutdown completed.").replace("c.a.q.c.m.service.HarnessCoordinator", "com.zaxxer.hikari.Pool"),
    "----stderr----",
)
DRIVER = lines(
    f'OPERATOR_RECOVERY escape prepare {{"bindingId":"{BINDING}","state":"fenced","escapedWriterLive":true}}',
    f'OPERATOR_RECOVERY escape complete {{"bindingId":"{BINDING}","state":"completed"}}',
    "HOSTED_OPERATOR_RECOVERY_OK",
)
HEADER = {"type": "header", "format": "quiesce-trace", "version": 1}
CALL = {"type": "call", "start": 1, "end": 2, "channel": "broker", "method": "POST", "path": "/x", "status": 200}
NATIVE = lines(
    HEADER | {"records": ["broker"]},
    CALL,
    {"type": "mark", "at": 3, "kind": "crash", "subject": "owner"},
    {"type": "sample", "at": 4, "kind": "lease", "facts": {"holderKey": None}},
)

BY_FORMAT = {
    "rig-result": result(),
    "harness-log": HARNESS,
    "spring-log": SPRING,
    "compact-tap": COMPACT,
    "paired-tap": PAIRED,
    "coordinator-tap": COORDINATOR,
    "runner-dump": DUMP,
    "lease-timed": TIMED,
    "lease-bracketed": BRACKETED,
    "command-output": OUTPUT,
    "recovery-driver": DRIVER,
    "native": NATIVE,
}


def of_type(trace, kind):
    return [event for event in trace.events if isinstance(event, kind)]


def meaning(trace):
    """What a verdict can depend on: no sources, and no times where they only tell the order."""
    ignored = {"source", "also", "start", "end", "at"} if trace.clock == "order" else {"source", "also"}
    events = [
        (type(event).__name__, {name: value for name, value in event._asdict().items() if name not in ignored})
        for event in trace.events
    ]
    return events, trace.coverage, trace.mid_history, dict(trace.settings)
