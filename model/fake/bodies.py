"""The bodies of replies, from the rows. The model has decided the answer before any of these is written."""

import hashlib
from collections.abc import Sequence

from ..routes import Answer, Reply
from ..state import Binding, Execution, Session
from ..values import INCOMPLETE, Capture
from .envelope import Refusal, invalid, is_captured, is_provided, outside_the_model
from .ledger import CallRow, Json, Ledger

CAPABILITY_DIGEST = "sha256:7df3981fa14b397fe09f6ba84ed0c096c71902394da667bf47f3b315866e7f91"
"""That of an ordinary Workspace. The client accepts only a few."""
_OF_A_PROVIDER = "bind-history checkpoint history manifest begin-turn prepare confirmation confirm preflight".split()
_FAMILIES = ("mcp-", "hook-", "monitor-", "extension-", "shell-")
_HISTORY_ACTIONS = ("bind", "prepare", "snapshot")


def refusal(answer: Reply, reasons: Sequence[str], execution: str) -> Refusal:
    """Its text is the model's reason, where the real Broker has a fixed sentence."""
    abandoned = answer is Answer.RUNTIME_BROKER_EXECUTION_ABANDONED
    details = {"terminal": True, "reason": "runtime_lost", "executionCallId": execution} if abandoned else None
    message = "; ".join(dict.fromkeys(reasons)) or answer.code.replace("_", " ")
    return Refusal(answer.status or 500, answer.code, f"{message[:1].upper()}{message[1:]}.", details)


def scope(ledger: Ledger, s: Session) -> Json:
    workspace = ledger.row(s.workspace)
    fixed = {"workspaceGeneration": "1", "isolationClass": "session", "capabilityDigest": CAPABILITY_DIGEST}
    return {"tenantId": workspace.tenant, "workspaceId": workspace.id, **fixed}


def placement(ledger: Ledger, s: Session, b: Binding | None) -> Json:
    row = b and ledger.row(b)
    runtime = row and {"bindingId": row.id, "generation": str(row.generation), "provisionerKind": "local-process"}
    return {"scope": scope(ledger, s)} | ({"runtime": runtime} if runtime else {})


def generation(ledger: Ledger, b: Binding | None) -> str:
    return str(ledger.row(b).generation) if b else "1"


def execution(ledger: Ledger, e: Execution, state: str) -> Json:
    row, b = ledger.row(e), e.turn.binding
    binding = {"runtimeBindingId": b and ledger.id(b), "bindingGeneration": generation(ledger, b)}
    return {"executionCallId": row.id, **binding, "status": status(e, row, state)}


def status(e: Execution, row: CallRow, state: str) -> Json:
    progress = {"lastSeq": 0, "firstAvailableSeq": 0, "progressGap": False, "progress": []}
    found = {"state": state, "cancelRequested": row.cancel_requested, **progress}
    return found | ({"result": _result(e, row)} if state == Answer.SETTLED.code else {})


def _result(e: Execution, row: CallRow) -> Json:
    captured = is_captured(row.request)
    if not e.ran:
        if row.cancel_requested and not captured:
            return {"executionStatus": "cancelled"}
        why = {} if row.cancel_requested else {"error": {"message": "The call was refused before it started."}}
        return {"executionStatus": "not_started", "responseParts": [], **why} | ({"capture": None} if captured else {})
    own: Json = {"executionStatus": "success", "responseParts": [{"text": "ok"}]}
    if is_provided(row.request["reference"]):
        own["result"] = {"llmContent": "ok", "returnDisplay": "ok"}
    if row.told:  # Guess: a tool that hears of a cancel ends as cancelled, however soon it ends.
        own = {"executionStatus": "cancelled", "responseParts": []}
    return own | ({"capture": _capture(e, row)} if captured else {}) | (row.result or {})


def _capture(e: Execution, row: CallRow) -> Json:
    """Its manifest is well formed, and names nothing."""
    digest = hashlib.sha256(row.id.encode()).hexdigest()
    manifest = {"resourceId": f"manifest-{row.id}", "kind": "managed-tool-result-manifest", "schemaVersion": 1}
    reason = "producer_lost" if e.capture is Capture.PRODUCER_LOST else "storage_failed"
    return {
        "captureStatus": "detached" if e.background else "partial" if e.capture in INCOMPLETE else "complete",
        "captureReason": reason if e.capture in INCOMPLETE else None,
        "manifest": None if e.background else manifest | {"byteLength": 1, "digest": digest},
        "previewTruncated": False,
        "deliveryStatus": row.delivery,
    }


def check_operation(operation: Json) -> None:
    kind = operation.get("kind")
    known = kind in ("workspace-context", "raw-file-history", *_OF_A_PROVIDER)
    if not (known or (isinstance(kind, str) and kind.startswith(_FAMILIES))):
        raise invalid("There is no such kind of operation.", "runtime_control_operation_invalid")


def operation_result(operation: Json, session: str) -> Json:
    """That of a Workspace with no files."""
    if operation["kind"] == "workspace-context":
        return {"files": []}
    if operation["kind"] == "raw-file-history" and operation.get("action") in _HISTORY_ACTIONS:
        return {"ownerSessionId": session, "snapshots": [], "files": {}}
    raise outside_the_model("give this operation's result first, with the event control-result")
