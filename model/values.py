"""The values that the state's fields can take."""

from enum import Enum
from typing import Annotated

from quiesce.checker.language import Family, UpTo


class TurnStatus(Enum):
    ACCEPTED = "ACCEPTED"
    RUNNING = "RUNNING"
    CANCELLING = "CANCELLING"
    COMPLETED = "COMPLETED"
    CANCELLED = "CANCELLED"
    FAILED = "FAILED"


ENDED = (TurnStatus.COMPLETED, TurnStatus.CANCELLED, TurnStatus.FAILED)


class Attempt(Enum):
    """Where the coordinator is in its current attempt at a Turn."""

    BACKING_OFF = "backing off"
    CLAIMED = "claimed"
    FORCING_LOAD = "about to load, although it is attached"
    AWAITING_LOAD = "awaiting the load"
    AWAITING_CANCEL = "awaiting the cancel"
    STREAMING = "streaming"
    HALF_OPEN = "reading a stream whose Harness is gone"


class Boot(Enum):
    """Whether something that names a Harness process names the one that runs now."""

    NONE = "none"
    CURRENT = "current"
    STALE = "stale"


class Parked(Enum):
    """The mark on a Turn row whose coordinator no longer drives it. The row's status stays."""

    NO = "no"
    GIVEN_UP = "given up, and to be cancelled"
    WATCHED = "blocked, and only watched"
    WORKFLOW = "a workflow that must not run again"


class Report(Enum):
    """The recovery report that the coordinator has cached and not yet acted on."""

    NONE = "none"
    CURRENT = "names the current checkpoint"
    STALE = "names an earlier checkpoint"


class Attachment(Enum):
    NONE = "not attached"
    SOLE = "attached"
    RELOADABLE = "attached, and answers another load"


class Checkpoint(Enum):
    NONE = "none"
    """The prompt has not been admitted."""
    BEFORE_MODEL = "before_model"
    AWAIT_ACTION = "await_action"
    MODEL_OUTPUT = "model_output_committed"
    AWAIT_RUNTIME = "await_runtime"
    RESULTS_READY = "results_ready"
    CONSUMED = "results_ready, consumed"
    TURN_SETTLED = "turn_settled"


HAS_RESULTS = (Checkpoint.RESULTS_READY, Checkpoint.CONSUMED)
TAKEABLE = (Checkpoint.AWAIT_RUNTIME, *HAS_RESULTS)
HAS_ITEMS = (*TAKEABLE, Checkpoint.TURN_SETTLED)


class Saved(Enum):
    """What the journal has, beside the checkpoint, from which a load can resume a model round."""

    NOTHING = "nothing"
    REQUEST = "the model's request"
    PLAN = "the plan of a round of file tools"


class Payment(Enum):
    """What the Harness does next about a Turn's clean-up debt."""

    NONE = "nothing"
    OWN_RELEASE = "release, at the end of the Turn's own work"
    RELEASE = "release"
    CONFIRM = "journal that it is paid"


PAYING = (Payment.OWN_RELEASE, Payment.RELEASE)


class Handback(Enum):
    """A :release-mount that the Harness has yet to get through, by the claim id that it carries."""

    NONE = "none"
    CURRENT = "the latest acquire's"
    SUPERSEDED = "another"


class Action(Enum):
    """The journal's latest request for approval."""

    NONE = "none"
    REQUESTED = "requested"
    ALLOWED = "decided: allow"
    DENIED = "decided: deny"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


DECIDED = (Action.ALLOWED, Action.DENIED)


class TerminalRecord(Enum):
    """The journal's terminal record."""

    NONE = "none"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED = "failed"


class Memory(Enum):
    """What a volatile field lasts as long as."""

    HANDLER = "the Harness's running handler"
    HARNESS = "the Harness's attachment to the Session"
    COORDINATOR = "the coordinator's process"
    BROKER = "the Broker's process"


class Phase(Family):
    """What the Harness does next for a Turn. In a handler's CALLS, each call's own progress says the rest."""


class WorkPhase(Phase):
    """Of the Turn's own work, which a live cancel aborts."""


class LoadPhase(Phase):
    pass


class CancelPhase(Phase):
    pass


class Idle(Phase):
    IDLE = "idle"


class Work(WorkPhase):
    WARM = "turn: warm"
    ADOPT = "turn: acquire before the model"
    MODEL = "turn: model"
    CONSUME = "turn: mark the results consumed"
    ACQUIRE = "turn: acquire"
    APPROVAL = "turn: wait for approval"
    PREPARE = "turn: prepare"
    CHECKPOINT = "turn: checkpoint"
    CALLS = "turn: its calls"
    GIVE_UP = "turn: cancel its calls, and block"
    RELEASE = "turn: release"
    SETTLE = "turn: terminal record"


class Load(LoadPhase):
    ACQUIRE = "load: acquire"
    CALLS = "load: its calls"
    SETTLE = "load: terminal record"
    RELEASE = "load: release after a failure"
    ANSWER = "load: answer"
    ANSWER_UNKNOWN = "load: answer with an unknown outcome"
    REFUSE = "load: refuse"


class Cancel(CancelPhase):
    CALLS = "cancel: its calls"
    CLEAR = "cancel: clear the marker"
    SETTLE = "cancel: terminal record"
    RELEASE = "cancel: release"
    ANSWER = "cancel: answer"
    FAIL = "cancel: fail"


class CleanUp(Phase):
    ADOPT = "clean-up: first acquire"
    CALLS = "clean-up: its calls"
    ACQUIRE = "clean-up: second acquire"
    RELEASE = "clean-up: release"
    SETTLE = "clean-up: terminal record"


class Progress(Enum):
    """What the running handler does next for one call."""

    NONE = "nothing"
    CHECKPOINT = "journal it"
    STATUS = "status"
    START = "start"
    STOP = "send :cancel"
    POLL = "poll"
    POLL_STOPPED = "poll after :cancel"
    RECONCILE = "status, with reconcile"
    RESOLVE = "journal the result"


POLLING = (Progress.POLL, Progress.POLL_STOPPED)


class Tool(Enum):
    NONE = "no tool"
    FILE = "a file tool"
    SHELL = "a Shell call"
    BACKGROUND = "a background Shell call"


SHELL_TOOLS = (Tool.SHELL, Tool.BACKGROUND)
Count = Annotated[int, UpTo(2)]
"""2 stands for two or more."""


class RuntimeState(Enum):
    NONE = "none"
    ACQUIRING = "ACQUIRING"
    READY = "READY"
    RELEASING = "RELEASING"
    RELEASED = "RELEASED"


UNRELEASED = (RuntimeState.ACQUIRING, RuntimeState.READY, RuntimeState.RELEASING)


class Late(Enum):
    """A call that nobody waits for any more, and that may still take effect."""

    NONE = "none"
    ACQUIRE = "acquire"
    START = "start"
    RELEASE = "release"
    RELEASE_CHECKED = "release, past its check"
    RELEASE_AT_WORKER = "release, waiting for the worker"
    MOUNT = "release-mount"
    STALE_MOUNT = "release-mount, since which another Broker has taken an acquire"


class FaultHistory(Enum):
    NONE = "nothing"
    PARKED_DEATH = "one owner death at a parked point"
    MORE = "something else"


class ExecutionState(Enum):
    PREPARED = "PREPARED"
    DISPATCHING = "DISPATCHING"
    EXECUTING = "EXECUTING"
    CANCEL_REQUESTED = "CANCEL_REQUESTED"
    UNKNOWN = "UNKNOWN"
    SETTLED = "SETTLED"
    ABANDONED = "ABANDONED"


TERMINAL = (ExecutionState.SETTLED, ExecutionState.ABANDONED)
UNSENT = (ExecutionState.PREPARED, ExecutionState.DISPATCHING)
SENT = (ExecutionState.EXECUTING, ExecutionState.CANCEL_REQUESTED)
UNCERTAIN = (ExecutionState.UNKNOWN, ExecutionState.ABANDONED)


class Stop(Enum):
    """How far a cancel of the call has come. It is forgotten once there is nothing left to stop."""

    NONE = "none"
    STORED = "stored"
    TOLD = "the worker has it"


class Item(Enum):
    """What the journal says about an execution."""

    NONE = "not journaled"
    IN_PROGRESS = "in_progress"
    RESOLVED = "settled"


class WorkerCall(Enum):
    """The call between Broker and worker."""

    NONE = "none"
    SENDING = "on its way"
    RUNNING = "running"
    SHELL_RUNNING = "the Shell leader is running"
    DONE = "done"


RUNNING = (WorkerCall.RUNNING, WorkerCall.SHELL_RUNNING)
STOPPABLE = (WorkerCall.SENDING, *RUNNING)


class Process(Enum):
    """What a background call has started, as its worker knows it."""

    NONE = "none"
    RUNNING = "running"
    EXITED = "exited"


class Capture(Enum):
    """`partial` and `unavailable` block a Turn alike, so an incomplete capture is known by its reason."""

    NONE = "none"
    COMPLETE = "complete"
    PRODUCER_LOST = "incomplete: producer_lost"
    STORAGE_FAILED = "incomplete: storage_failed"


INCOMPLETE = (Capture.PRODUCER_LOST, Capture.STORAGE_FAILED)


class Storage(Enum):
    OWN_PATH = "a directory of its own"
    SAME_PATH = "a disk of its own, mounted at /workspace"
    SCRATCH = "a scratch Pod, with no Workspace row"


class BindingState(Enum):
    PROVISIONING = "PROVISIONING"
    READY = "READY"
    RECOVERY_BLOCKED = "RECOVERY_BLOCKED"
    DRAINING = "DRAINING"
    OPERATOR_RECOVERY = "OPERATOR_RECOVERY"
    LOST = "LOST"
    RELEASED = "RELEASED"


SERVING = (BindingState.READY, BindingState.DRAINING)
UNRECLAIMED = (BindingState.DRAINING, BindingState.OPERATOR_RECOVERY, BindingState.LOST)


class Loss(Enum):
    NONE = "none"
    PROCESS_EXIT = "process-exit"
    REBOOT = "trusted-host-reboot"


class StopEvidence(Enum):
    NONE = "none"
    REBOOT = "trusted-host-reboot"
    OPERATOR = "operator-attested"
    EMPTY_UNIT = "empty-unit"
    DRAIN = "drain-receipt"


class Unit(Enum):
    """The execution boundary around a Runtime Session's tools."""

    EMPTY = "empty"
    USED = "may hold processes"
    KILLED = "killed, not yet empty"


class Audit(Enum):
    NONE = "no row"
    PREPARED = "prepared"
    COMPLETED = "completed"


class Evidence(Enum):
    """The operator's statement that every writer has stopped."""

    NONE = "none"
    BEFORE_FENCE = "made before the fence"
    AFTER_FENCE = "made after the fence"
    REWRITTEN = "rewritten"


class Command(Enum):
    """What a running `complete` does next."""

    NONE = "not running"
    RETIRE = "C1"
    ATTEST = "C2"
    CLAIM = "C3"
    MARK_LOST = "C4"
    ABANDON = "C5"
    CLEAR = "C6"
    RELEASE = "C7"
    CLOSE = "C8"
