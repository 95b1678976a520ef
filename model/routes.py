"""How a route is declared, how a call can be delivered, and what it can be answered."""

import re
from collections.abc import Callable
from enum import Enum
from typing import Any

from quiesce.checker.language import Family, Handler

from .values import Late


class Channel(Enum):
    """Named for the side that answers."""

    HARNESS = "harness"
    BROKER = "broker"
    STORE = "store"
    COMMAND = "command"


_REQUEST = re.compile(r"[A-Z]+ /[^\s{}]*(\{\w+\}[^\s{}]*)*")
BROKER_PREFIX = "/internal/runtime-broker/v1"


class Delivery(Enum):
    DELIVERED = "delivered"
    LOST_REQUEST = "lost-request"
    """It never arrives. An injected 503 is one of these."""
    LOST_REPLY = "lost-reply"
    TIMED_OUT = "time-out"
    """The caller stops waiting, and the call may still take effect."""
    WORKER_FAILED = "worker-call"
    """It is answered, but the Broker's own call to the worker fails."""


class WorkerFailure(Enum):
    """How the Broker's own call to a worker fails. The Harness treats them alike, so its steps meet only the first."""

    ERROR = "fails"
    REPLY_LOST = "reply-lost"
    DECLINED = "declines"


class Watermark(Enum):
    """What a reply's `lastEventId` is. The numbers stay in the logs, and are only compared."""

    NONE = "none"
    HEAD = "the journal head"
    ADMISSION = "a new admission"
    REPLAY = "the stored admission"


class Reply(Family):
    """A status, then the error code or execution state, then in brackets what tells equal codes apart.

    An extension subclasses this for answers of its own.
    """

    @property
    def status(self) -> int | None:
        """The HTTP status, or a command's exit status."""
        first = self.value.split()[0]
        return int(first) if first.isdigit() else None

    @property
    def code(self) -> str:
        """The error code, or the state in a 200 about an execution; empty if there is none."""
        return str(self.value).partition("(")[0].partition(" ")[2].strip()


class Answer(Reply):
    NONE = "- no answer"
    PENDING = "- still running"

    OK = "200"
    ADMITTED = "202"
    NO_CONTENT = "204"
    PREPARED = "200 prepared"
    EXECUTING = "200 executing"
    CANCEL_REQUESTED = "200 cancel_requested"
    SETTLED = "200 settled"
    NOT_RELEASED = "200 (released: false)"

    ACTION_ALREADY_RESOLVED = "409 action_already_resolved"
    ACTION_CANCELLED = "409 action_cancelled"
    ACTION_EXPIRED = "409 action_expired"
    HOSTED_HARNESS_GENERATION_MISMATCH = "409 hosted_harness_generation_mismatch"
    HOSTED_PROMPT_ADMISSION_FAILED = "503 hosted_prompt_admission_failed"
    HOSTED_PROMPT_RECOVERY_REQUIRED = "409 hosted_prompt_recovery_required"
    HOSTED_RECOVERY_IDENTITY_MISMATCH = "409 hosted_recovery_identity_mismatch"
    HOSTED_SESSION_ALREADY_ATTACHED = "409 hosted_session_already_attached"
    HOSTED_TURN_ACTIVE = "409 hosted_turn_active"
    HOSTED_TURN_RECOVERY_DECLINED = "409 hosted_turn_recovery_declined"
    HOSTED_TURN_RECOVERY_REQUIRED = "409 hosted_turn_recovery_required"
    MANAGED_RUNTIME_CANCEL_FAILED = "503 managed_runtime_cancel_failed"
    MANAGED_SESSION_OPEN_FAILED = "503 managed_session_open_failed"
    MANAGED_SESSION_WRITER_CONFLICT = "409 managed_session_writer_conflict"

    WORKER_REFUSED = "409 managed_runtime_provider_operation_failed"
    WORKER_UNAVAILABLE = "503 managed_runtime_unavailable"
    RUNTIME_ADMISSION_CLOSED = "409 runtime_admission_closed"
    RUNTIME_BINDING_UNAVAILABLE = "503 runtime_binding_unavailable"
    RUNTIME_BROKER_EXECUTION_ABANDONED = "409 runtime_broker_execution_unknown (terminal)"
    RUNTIME_BROKER_EXECUTION_UNKNOWN = "409 runtime_broker_execution_unknown"
    RUNTIME_BROKER_RECONCILE_TIMEOUT = "503 runtime_broker_reconcile_timeout"
    RUNTIME_BROKER_RECOVERY_BLOCKED = "409 runtime_broker_recovery_blocked"
    RUNTIME_BROKER_RUNTIME_LOST = "503 runtime_broker_runtime_lost"
    RUNTIME_EXECUTION_CONFLICT = "409 runtime_execution_conflict"
    RUNTIME_EXECUTION_EVIDENCE_UNAVAILABLE = "409 runtime_execution_evidence_unavailable"
    RUNTIME_PLACEMENT_RECOVERY_REQUIRED = "409 runtime_placement_recovery_required"
    RUNTIME_PROVISION_FAILED = "503 runtime_provision_failed"
    RUNTIME_PROVISIONING_IN_PROGRESS = "503 runtime_provisioning_in_progress"
    RUNTIME_RECONCILIATION_REQUIRED = "503 runtime_reconciliation_required"
    RUNTIME_SESSION_ACQUIRE_FAILED = "503 runtime_session_acquire_failed"
    RUNTIME_SESSION_BUSY = "409 runtime_session_busy"
    RUNTIME_SESSION_CONFLICT = "409 runtime_session_conflict"
    RUNTIME_SESSION_HELD = "409 runtime_session_held"
    RUNTIME_SESSION_NOT_ACQUIRABLE = "409 runtime_session_not_acquirable"
    RUNTIME_SESSION_NOT_FOUND = "404 runtime_session_not_found"
    RUNTIME_SESSION_NOT_READY = "409 runtime_session_not_ready"
    RUNTIME_SESSION_RELEASE_FAILED = "503 runtime_session_release_failed"
    WORKSPACE_BUSY = "409 workspace_busy"
    WORKSPACE_UNAVAILABLE = "409 workspace_unavailable"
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


EXECUTION_STATES = (Answer.PREPARED, Answer.EXECUTING, Answer.CANCEL_REQUESTED, Answer.SETTLED)
STILL_ACTIVE = (Answer.PREPARED, Answer.EXECUTING, Answer.CANCEL_REQUESTED)
OUTCOME_UNKNOWN = (Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN, Answer.RUNTIME_BROKER_EXECUTION_ABANDONED)


class Route(Handler):
    """A handler takes what it needs of `broker`, `t`, `e` and `worker_fails`, and any fields of its request."""

    channel: Channel
    requests: tuple[str, ...]
    late: Late
    worker_failure: Reply
    names_new_call: bool


def route(
    channel: Channel,
    *requests: str,
    name: str = "",
    late: Late = Late.NONE,
    worker_failure: Reply = Answer.NONE,
    names_new_call: bool = False,
) -> Callable[[Callable[..., Any]], Route]:
    """Declares a route on its handler. Faults, fixtures, stories and log matching all read this.

    `requests` are a method and a path, with ids in braces; stories show the first. `name` is the word in fault names.
    A call can time out only if `late` says what it leaves in flight, and fail at the worker only if it has a
    `worker_failure` to answer then.
    """
    over_http = channel in (Channel.HARNESS, Channel.BROKER)
    if not requests or (over_http and not all(_REQUEST.fullmatch(request) for request in requests)):
        raise ValueError('a route needs its method and path, such as "POST /tool-sessions/{turn}:release"')
    facts = {"late": late, "worker_failure": worker_failure, "names_new_call": names_new_call}
    return lambda handler: Route.of(
        name or handler.__name__.replace("_", "-"), handler, channel=channel, requests=requests, **facts
    )
