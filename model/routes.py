"""Every call that the model knows: its route, how it can be delivered, and what it can be answered."""

from enum import Enum
from typing import NamedTuple


class Route(Enum):
    CREATE = "create"
    PROMPT = "prompt"
    LOAD = "load"
    CANCEL = "cancel"
    CONTINUE = "continue"
    EVENTS = "events"
    LIVE_CANCEL = "live-cancel"
    DETACH = "detach"

    WARM = "warm"
    ACQUIRE = "acquire"
    CONTROL = "control"
    PREPARE = "prepare"
    START = "start"
    STATUS = "status"
    STOP = "stop"
    RELEASE = "release"

    READ_JOURNAL = "read"
    COMMIT_CHECKPOINT = "checkpoint"
    COMMIT_RESULT = "result"
    COMMIT_MARKER = "marker"
    COMMIT_TERMINAL = "terminal"

    OPERATOR_INSPECT = "operator-inspect"
    OPERATOR_PREPARE = "operator-prepare"
    OPERATOR_COMPLETE = "operator-complete"


class Channel(Enum):
    """Named for the side that answers."""

    HARNESS = "harness"
    BROKER = "broker"
    STORE = "store"
    COMMAND = "command"


class Endpoint(NamedTuple):
    channel: Channel
    requests: tuple[str, ...]
    """Method and path, with ids in braces. The first is the one that stories show."""


BROKER_PREFIX = "/internal/runtime-broker/v1"


def _at(channel: Channel, *requests: str) -> Endpoint:
    return Endpoint(channel, requests)


ENDPOINTS = {
    Route.CREATE: _at(Channel.HARNESS, "POST /session"),
    Route.PROMPT: _at(Channel.HARNESS, "POST /session/{session}/prompt"),
    Route.LOAD: _at(Channel.HARNESS, "POST /session/{session}/load"),
    Route.CANCEL: _at(Channel.HARNESS, "POST /session/{session}/managed-runtime/cancel"),
    Route.CONTINUE: _at(Channel.HARNESS, "POST /session/{session}/managed-runtime/continue"),
    Route.EVENTS: _at(Channel.HARNESS, "GET /session/{session}/events"),
    Route.LIVE_CANCEL: _at(Channel.HARNESS, "POST /session/{session}/cancel"),
    Route.DETACH: _at(Channel.HARNESS, "POST /session/{session}/detach", "DELETE /session/{session}"),
    Route.WARM: _at(Channel.BROKER, "POST /runtimes:warm"),
    Route.ACQUIRE: _at(Channel.BROKER, "POST /tool-sessions:acquire"),
    Route.CONTROL: _at(
        Channel.BROKER,
        "POST /tool-sessions/{turn}/control",
        # Guess: the full paths of a Shell call's two extra requests. They need the same adoption and change nothing.
        "POST /tool-sessions/{turn}:publisher",
        "POST /executions/{execution}:acknowledge",
    ),
    Route.PREPARE: _at(Channel.BROKER, "POST /executions:prepare"),
    Route.START: _at(Channel.BROKER, "POST /executions/{execution}:start"),
    Route.STATUS: _at(Channel.BROKER, "GET /executions/{execution}"),
    Route.STOP: _at(Channel.BROKER, "POST /executions/{execution}:cancel"),
    Route.RELEASE: _at(Channel.BROKER, "POST /tool-sessions/{turn}:release"),
    Route.READ_JOURNAL: _at(Channel.STORE, "read the journal"),
    Route.COMMIT_CHECKPOINT: _at(Channel.STORE, "commitCheckpoint"),
    Route.COMMIT_RESULT: _at(Channel.STORE, "commitMessage"),
    Route.COMMIT_MARKER: _at(Channel.STORE, "commitFileHistory"),
    Route.COMMIT_TERMINAL: _at(Channel.STORE, "settleTurn"),
    Route.OPERATOR_INSPECT: _at(Channel.COMMAND, "inspect"),
    Route.OPERATOR_PREPARE: _at(Channel.COMMAND, "prepare"),
    Route.OPERATOR_COMPLETE: _at(Channel.COMMAND, "complete"),
}


class Delivery(Enum):
    DELIVERED = "delivered"
    LOST_REQUEST = "lost-request"
    """It never arrives. An injected 503 is one of these."""
    LOST_REPLY = "lost-reply"
    TIMED_OUT = "time-out"
    """The caller stops waiting, and the call may still take effect."""
    WORKER_FAILED = "worker-call"
    """It is answered, but the Broker's own call to the worker fails."""


class Watermark(Enum):
    """What a reply's `lastEventId` is. The numbers stay in the logs, and are only compared."""

    NONE = "none"
    HEAD = "the journal head"
    ADMISSION = "a new admission"
    REPLAY = "the stored admission"


class Answer(Enum):
    """A status, then the error code or execution state, then in brackets what tells equal codes apart."""

    NONE = "- no answer"
    PENDING = "- still running"

    OK = "200"
    ADMITTED = "202"
    NO_CONTENT = "204"
    PREPARED = "200 prepared"
    EXECUTING = "200 executing"
    CANCEL_REQUESTED = "200 cancel_requested"
    SETTLED = "200 settled"

    HOSTED_HARNESS_GENERATION_MISMATCH = "409 hosted_harness_generation_mismatch"
    HOSTED_EVENT_EPOCH_MISMATCH = "409 hosted_event_epoch_mismatch"
    HOSTED_PROMPT_ADMISSION_FAILED = "503 hosted_prompt_admission_failed"
    HOSTED_RECOVERY_IDENTITY_MISMATCH = "409 hosted_recovery_identity_mismatch"
    HOSTED_SESSION_ALREADY_ATTACHED = "409 hosted_session_already_attached"
    HOSTED_TURN_ACTIVE = "409 hosted_turn_active"
    HOSTED_TURN_RECOVERY_DECLINED = "409 hosted_turn_recovery_declined"
    HOSTED_TURN_RECOVERY_REQUIRED = "409 hosted_turn_recovery_required"
    MANAGED_RUNTIME_CANCEL_FAILED = "503 managed_runtime_cancel_failed"
    MANAGED_SESSION_OPEN_FAILED = "503 managed_session_open_failed"

    RUNTIME_ADMISSION_CLOSED = "409 runtime_admission_closed"
    RUNTIME_BROKER_EXECUTION_ABANDONED = "409 runtime_broker_execution_unknown (terminal)"
    RUNTIME_BROKER_EXECUTION_UNKNOWN = "409 runtime_broker_execution_unknown"
    RUNTIME_BROKER_RECONCILE_TIMEOUT = "503 runtime_broker_reconcile_timeout"
    RUNTIME_BROKER_RECOVERY_BLOCKED = "409 runtime_broker_recovery_blocked"
    RUNTIME_BROKER_RUNTIME_LOST = "503 runtime_broker_runtime_lost"
    RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE = "409 runtime_execution_evidence_unavailable"
    RUNTIME_PLACEMENT_RECOVERY_REQUIRED = "409 runtime_placement_recovery_required"
    RUNTIME_RECONCILIATION_REQUIRED = "503 runtime_reconciliation_required"
    RUNTIME_SESSION_ACQUIRE_FAILED = "503 runtime_session_acquire_failed"
    RUNTIME_SESSION_BUSY = "409 runtime_session_busy"
    RUNTIME_SESSION_CONFLICT = "409 runtime_session_conflict"
    RUNTIME_SESSION_NOT_ACQUIRABLE = "409 runtime_session_not_acquirable"
    RUNTIME_SESSION_NOT_FOUND = "404 runtime_session_not_found"
    RUNTIME_SESSION_NOT_READY = "409 runtime_session_not_ready"
    RUNTIME_SESSION_RELEASE_FAILED = "503 runtime_session_release_failed"
    WORKSPACE_BUSY = "409 workspace_busy"
    WORKSPACE_WRITER_UNPROVEN = "409 workspace_writer_unproven"

    STORE_FAILED = "503 (the Session Store failed)"
    WRITES_STOPPED = "- session log writes stopped"

    COMMAND_DONE = "0"
    RECOVERY_UNAVAILABLE = "1 recovery_unavailable"
    IDENTITY_UNVERIFIED = "1 identity_cannot_be_verified"
    EVIDENCE_REFUSED = "1 evidence_refused"
    FENCE_CHANGED = "1 fence_changed"
    RECOVERY_PENDING = "1 recovery_remains_pending"
    STOP_EVIDENCE_MISMATCH = "1 stop_evidence_mismatch"

    @property
    def status(self) -> int | None:
        """The HTTP status, or a command's exit status."""
        first = self.value.split()[0]
        return int(first) if first.isdigit() else None

    @property
    def code(self) -> str:
        """The error code, or the state in a 200 about an execution; empty if there is none."""
        return self.value.partition("(")[0].partition(" ")[2].strip()


EXECUTION_STATES = (Answer.PREPARED, Answer.EXECUTING, Answer.CANCEL_REQUESTED, Answer.SETTLED)
STILL_ACTIVE = (Answer.PREPARED, Answer.EXECUTING, Answer.CANCEL_REQUESTED)
OUTCOME_UNKNOWN = (Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN, Answer.RUNTIME_BROKER_EXECUTION_ABANDONED)
