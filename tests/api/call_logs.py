"""Writes a history as the logs of calls do: taps, process logs, the runner's dump and the native format."""

import json

from api.history import EPOCH, capture, iso, rows

from quiesce.model.logs import wire
from quiesce.model.routes import Answer, Channel
from quiesce.model.values import Cancel, Load

LABEL = "generated-from-the-Quiesce-model"
"""One word, because a report shows no prose of a log."""


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def joined(lines):
    return "".join(f"{line if isinstance(line, str) else compact(line)}\n" for line in lines)


def by_time(timed):
    return [line for _, line in sorted(timed, key=lambda pair: pair[0])]


def url(history, call):
    if call.route is not wire.status:
        return call.path
    ids = f"harnessSessionId={call.session}&runtimeSessionId={call.turn}"
    return f"{call.path}?protocolVersion=1&requestId={history.ids('request', call.start)}&{ids}"


def request_body(call):
    if call.channel is Channel.BROKER:
        return {"protocolVersion": 1, "harnessSessionId": call.session, "runtimeSessionId": call.turn}
    return {"promptId": call.turn} if call.route in (wire.cancel_takeover, wire.continue_takeover) else {}


def reply_body(history, call):
    answer = call.answer
    if answer.status >= 400:
        return {"error": answer.code, "code": answer.code}
    if call.channel is Channel.BROKER:
        if call.route is wire.warm:
            return {"protocolVersion": 1, "ready": True, "harnessSessionId": call.session}
        about = {"executionCallId": call.execution, "status": {"state": answer.code}} if answer.code else {}
        return request_body(call) | about
    if call.route is wire.events or answer is Answer.NO_CONTENT:
        return {}
    mark = {"lastEventId": call.watermark, "eventEpoch": history.ids("boot", call.owner).replace("-", "_")}
    if call.route in (wire.load, wire.create):
        return {"sessionId": call.session} | (mark if call.watermark else {})
    return {"accepted": True, "promptId": call.turn} | (mark if call.watermark else {})


def is_injected(call):
    """The rigs answer these with a 503 of their own. Any other lost request is a cut socket."""
    return call.lost == "request" and call.route in (wire.status, wire.release)


def compact_tap(history):
    def line(call):
        head = {"t": EPOCH + call.start, "m": call.method, "p": url(history, call)}
        if call.lost:
            return head | {"error": "socket hang up"}
        code = {"code": call.answer.code} if call.answer.status >= 400 else {}
        return head | {"ms": call.end - call.start, "s": call.answer.status} | code

    return joined(map(line, history.calls(Channel.BROKER)))


def paired_tap(history, channel=Channel.BROKER):
    timed = []
    for number, call in enumerate(sorted(history.calls(channel), key=lambda call: call.start), 1):
        body = "" if call.method == "GET" else compact(request_body(call))
        request = {"dir": "req", "method": call.method, "url": url(history, call), "reqBody": body}
        timed.append((call.start, {"at": iso(call.start), "id": number} | request))
        if is_injected(call):
            timed[-1][1]["rule"] = "refuse"
            reply = {"dir": "res", "status": 503, "note": "refused by tap"}
        elif call.lost in ("request", "late"):
            reply = {"dir": "err", "error": "socket hang up"}
        elif call.end:
            body = compact(reply_body(history, call)).replace("{}", "")
            reply = {"dir": "res", "status": call.answer.status, "body": body}
            reply |= {"note": "DROPPED after Harness answered"} if call.lost else {}
        else:
            continue
        timed.append(
            (call.heard_at, {"at": iso(call.heard_at), "id": number, "ms": call.heard_at - call.start} | reply)
        )
    return joined(by_time(timed))


def coordinator_tap(history):
    return paired_tap(history, Channel.HARNESS)


def diagnostics(history, owner):
    """The Harness's lines about a call that failed it, each with its time."""
    for now, writer, moment in history.timed():
        shown = moment.outcome.emissions[-1] if moment.outcome.emissions else None
        if writer != owner or not shown or not (cause := _cause(shown)):
            continue
        before, after = moment.before.entities.get(shown["turn"]), moment.after.entities[shown["turn"]]
        session, turn, name = history.ids(shown["session"]), history.ids(shown["turn"]), moment.step.name
        if name == "load_releases":
            yield now + 6, f"Harness recovery could not release the Runtime Session: {cause}"
        elif name.startswith("load_") and after.phase in (Load.RELEASE, Load.REFUSE):
            yield now + 6, f"Harness recovery of session {session} failed: {cause}"
        elif name.startswith("cancel_") and after.phase is Cancel.FAIL:
            yield now + 6, f"Harness turn {turn} could not settle the cancellation: {cause}"
        elif name == "cancel_releases" and shown["answer"] is not Answer.RUNTIME_SESSION_NOT_FOUND:
            yield now + 6, f"Harness could not hand back the recovered Runtime Session: {cause}"
        elif name == "release_owed_lease" and after.owed:
            yield now + 6, f"Harness release of recovered Runtime {turn} failed: {cause}"
        elif name.startswith("turn_") and after.blocked and not before.blocked:
            words = "could not settle" if name == "turn_settles" else "is recovery blocked"
            yield now + 6, f"Harness turn {turn} {words}: {cause}"
        elif name.startswith("turn_") and after.ending.name == "FAILED" and before.ending.name == "NONE":
            yield now + 6, f"Harness turn {turn} failed: {cause}"
        elif shown["answer"] is Answer.MANAGED_SESSION_OPEN_FAILED:
            yield now + 6, "Session open failed: ManagedSessionStoreHttpError: Managed Session Store returned HTTP 503."


def _cause(shown):
    answer, delivery = shown["answer"], shown["delivery"].name
    if answer is Answer.STORE_FAILED:
        return "ManagedSessionStoreHttpError: Managed Session Store returned HTTP 503."
    if answer is Answer.WRITES_STOPPED:
        return "ManagedSessionRecordError: session log writes stopped after an earlier failure: an append failed"
    if delivery == "LOST_REQUEST" and shown["route"] in (wire.status, wire.release):
        return "Error: Runtime Broker returned HTTP 503 (runtime_broker_unavailable)."
    if delivery in ("LOST_REQUEST", "LOST_REPLY", "TIMED_OUT"):
        return "TypeError: fetch failed"
    return (
        f"Error: Runtime Broker returned HTTP {answer.status} ({answer.code})." if (answer.status or 0) >= 400 else ""
    )


def last_owner(history):
    return chr(ord("A") + sum(moment.step.name == "owner_dies" for moment in history.walk.moments))


def harness_log(history, owner=None):
    """One process's life: by default the last. It knows nothing of lost requests and replies, or of streams."""
    owner = owner or last_owner(history)
    born = next((now for now, each, _ in history.timed() if each == owner), history.end) - 50
    timed = [
        (born, "qwen serve listening on http://127.0.0.1:4170"),
        (born, f"{iso(born)} [INFO] [DAEMON] route=GET /capabilities durationMs=1 status=200 request completed"),
    ]
    timed += [(at, f"qwen serve: Hosted {text}") for at, text in diagnostics(history, owner)]
    for call in history.calls(Channel.HARNESS, owner=owner):
        if call.end and call.lost != "request" and call.route is not wire.events:
            session = f" sessionId={call.session}" * (call.route is not wire.create)
            level, took = "WARN" if call.answer.status >= 400 else "INFO", call.end - call.start
            request = f"route={call.method} {call.path}{session} durationMs={took} status={call.answer.status}"
            timed.append((call.end, f"{iso(call.end)} [{level}] [DAEMON] {request} request completed"))
    return joined(by_time(timed))


def spring_line(ms, text, logger="HarnessCoordinator"):
    return f"{iso(ms)}  WARN 77 --- [server] [      virtual-1] {logger:<40} : {text}"


def spring_log(history):
    lines, retries = [spring_line(0, "Started ServerApplication in 1 seconds")], 0
    for now, _, moment in history.timed():
        for ref, after in moment.after.entities.items():
            before = moment.before.entities.get(ref)
            if ref.sort != "Turn" or not before or moment.step.name == "owner_dies":
                continue
            ids = f"tenant=t session={history.ids.of(moment.after, after.session)} turn={public_id(history, ref)}"
            ended = after.status.name in ("COMPLETED", "CANCELLED", "FAILED")
            if after.attempt.name == "BACKING_OFF" != before.attempt.name and not ended:
                retries += 1
                detail = f"retry={retries} delayMs=1000 failure=DaemonHttpException"
                lines.append(spring_line(now + 50, f"Managed Turn coordination will retry {ids} {detail}"))
    return joined(lines)


def public_id(history, turn):
    return f"turn_{history.ids.hex('public', turn)[:32]}"


def runner_dump(history):
    world, ids = history.walk.world(), history.ids
    lines = ["Error: an assertion failed", "--- Durable state ---", "turns:"]
    for turn in rows(world, "Turn"):
        submitted = int(turn.checkpoint.name != "NONE")
        lines.append(f"{public_id(history, world.refs[turn])}\t{turn.status.name}\tNULL\t{submitted}\tNULL\tNULL\t0")
    lines.append("executions:")
    lines += [f"{ids.of(world, e)}\t{e.state.name}\t{int(e.generation)}" for e in rows(world, "Execution")] or [""]
    lines += ["--- Spring Managed Agent Server tail ---", spring_log(history)]
    lines += ["--- Hosted Harness tail ---", harness_log(history, "A")]
    if last_owner(history) == "B":
        lines += ["--- Replacement Spring Managed Agent Server tail ---"]
        lines += [spring_line(next(now for now, _, m in history.timed() if m.step.name == "owner_dies"), "Started.")]
        lines += ["--- Replacement Hosted Harness tail ---", harness_log(history, "B")]
    return joined([*lines, "--- MySQL error tail ---", "Error: an assertion failed."])


def native_records(history, channels=(Channel.HARNESS, Channel.BROKER)):
    ids, timed = history.ids, []
    for call in history.calls(*channels):
        record = {"type": "call", "start": EPOCH + call.start, "channel": call.channel.value, "owner": call.owner}
        record |= {"method": call.method, "path": call.path, "facts": _facts(request_body(call))}
        if call.lost in ("request", "late"):
            record |= {"end": EPOCH + call.heard_at, "delivery": "dropped" if call.lost == "request" else "unknown"}
        elif call.end:
            record |= {"end": EPOCH + call.end, "status": call.answer.status}
            record |= {"code": call.answer.code * (call.answer.status >= 400)}
            record |= {"delivery": "reply-lost" if call.lost else "answered"}
            record["facts"] |= _facts(reply_body(history, call))
        else:
            record["delivery"] = "open"
        timed.append((call.heard_at, record))
    for now, owner, moment in history.timed():
        if moment.step.name == "owner_dies":
            mark = {"type": "mark", "subject": "owner"}
            timed.append((now + 20, mark | {"at": EPOCH + now + 20, "kind": "crash", "owner": owner}))
            timed.append((now + 30, mark | {"at": EPOCH + now + 30, "kind": "restart", "owner": chr(ord(owner) + 1)}))
        elif moment.step.name in ("cancels_turn", "cancel_arrives_before_replacement"):
            facts = {"sessionId": ids.of(moment.before, moment.arguments[0].session), "accepted": True}
            timed.append(
                (now, {"type": "mark", "at": EPOCH + now, "kind": "cancel", "subject": "turn", "facts": facts})
            )
    world, sample = history.walk.world(), {"type": "sample", "at": EPOCH + history.end}
    for e in rows(world, "Execution"):
        facts = {"executionCallId": ids.of(world, e), "state": e.state.name, "dispatchGeneration": int(e.generation)}
        facts |= {"captureStatus": capture(e)[0]} if e.shell else {}
        timed.append((history.end, sample | {"kind": "execution", "facts": facts}))
    holder, runtime = ids.lease(world) or (None, None)
    timed.append((history.end, sample | {"kind": "lease", "facts": {"holderKey": holder, "runtimeSessionId": runtime}}))
    header = {"type": "header", "format": "quiesce-trace", "version": 1, "display": {"label": LABEL}}
    return [header | {"records": [channel.value for channel in channels]}, *by_time(timed)]


def _facts(body):
    facts = {key: value for key, value in body.items() if key not in ("protocolVersion", "error", "code", "status")}
    return facts | ({"status.state": body["status"]["state"]} if "status" in body else {})


def native(history):
    return joined(native_records(history))
