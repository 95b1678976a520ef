"""The values that the state's fields can take."""

from enum import Enum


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
    AWAITING_LOAD = "awaiting the load"
    AWAITING_CANCEL = "awaiting the cancel"
    STREAMING = "streaming"


class Boot(Enum):
    """Whether something that names a Harness process names the one that runs now."""

    NONE = "none"
    CURRENT = "current"
    STALE = "stale"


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
    AWAIT_RUNTIME = "await_runtime"
    RESULTS_READY = "results_ready"


TAKEABLE = (Checkpoint.AWAIT_RUNTIME, Checkpoint.RESULTS_READY)


class Record(Enum):
    """The journal's terminal record."""

    NONE = "none"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED = "failed"


class Phase(Enum):
    """What the Harness does next for a Turn."""

    IDLE = "idle"

    WARM = "turn: warm"
    ADOPT = "turn: acquire before the model"
    MODEL = "turn: model"
    ACQUIRE = "turn: acquire"
    PREPARE = "turn: prepare"
    PREPARE_AGAIN = "turn: prepare again"
    CHECKPOINT = "turn: checkpoint"
    START = "turn: start"
    POLL = "turn: poll"
    POLL_STOPPED = "turn: poll after :cancel"
    RESOLVE = "turn: journal the result"
    RELEASE = "turn: release"
    SETTLE = "turn: terminal record"

    LOAD_ACQUIRE = "load: acquire"
    LOAD_STATUS = "load: status"
    LOAD_START = "load: start"
    LOAD_POLL = "load: poll"
    LOAD_RESOLVE = "load: journal the result"
    LOAD_SETTLE = "load: terminal record"
    LOAD_RELEASE = "load: release after a failure"
    LOAD_ANSWER = "load: answer"
    LOAD_ANSWER_UNKNOWN = "load: answer with an unknown outcome"
    LOAD_REFUSE = "load: refuse"

    CANCEL_STATUS = "cancel: status"
    CANCEL_STOP = "cancel: send :cancel"
    CANCEL_POLL = "cancel: poll"
    CANCEL_RESOLVE = "cancel: journal the result"
    CANCEL_CLEAR = "cancel: clear the marker"
    CANCEL_SETTLE = "cancel: terminal record"
    CANCEL_RELEASE = "cancel: release"
    CANCEL_ANSWER = "cancel: answer"
    CANCEL_FAIL = "cancel: fail"

    WAKE_ADOPT = "clean-up: first acquire"
    WAKE_STATUS = "clean-up: status"
    WAKE_STOP = "clean-up: send :cancel"
    WAKE_ACQUIRE = "clean-up: second acquire"
    WAKE_RELEASE = "clean-up: release"
    WAKE_SETTLE = "clean-up: terminal record"


TURN_PHASES = tuple(phase for phase in Phase if phase.value.startswith("turn"))
LOAD_PHASES = tuple(phase for phase in Phase if phase.value.startswith("load"))
CANCEL_PHASES = tuple(phase for phase in Phase if phase.value.startswith("cancel"))


class Tool(Enum):
    NONE = "no tool"
    FILE = "a file tool"
    SHELL = "a Shell call"


class Count(Enum):
    ZERO = "0"
    ONE = "1"
    MORE = "2 or more"


class RuntimeState(Enum):
    NONE = "none"
    ACQUIRING = "ACQUIRING"
    READY = "READY"
    RELEASING = "RELEASING"
    RELEASED = "RELEASED"


class Late(Enum):
    """A call that nobody waits for any more, and that may still take effect."""

    NONE = "none"
    ACQUIRE = "acquire"
    START = "start"
    RELEASE = "release"
    RELEASE_CHECKED = "release, past its check"
    RELEASE_AT_WORKER = "release, waiting for the worker"


class Ordeal(Enum):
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


class Item(Enum):
    """What the journal says about an execution."""

    NONE = "not journaled"
    IN_PROGRESS = "in_progress"
    RESOLVED = "settled"


class Call(Enum):
    """The call between Broker and worker."""

    NONE = "none"
    SENDING = "on its way"
    RUNNING = "running"
    SHELL_RUNNING = "the Shell leader is running"
    DONE = "done"


RUNNING = (Call.RUNNING, Call.SHELL_RUNNING)


class Capture(Enum):
    """`partial` and `unavailable` block a Turn alike, so an incomplete capture is known by its reason."""

    NONE = "none"
    COMPLETE = "complete"
    PRODUCER_LOST = "incomplete: producer_lost"
    STORAGE_FAILED = "incomplete: storage_failed"


INCOMPLETE = (Capture.PRODUCER_LOST, Capture.STORAGE_FAILED)


class BindingState(Enum):
    READY = "READY"
    OPERATOR_RECOVERY = "OPERATOR_RECOVERY"
    LOST = "LOST"
    RELEASED = "RELEASED"


UNRECLAIMED = (BindingState.OPERATOR_RECOVERY, BindingState.LOST)


class Loss(Enum):
    NONE = "none"
    PROCESS_EXIT = "process-exit"
    REBOOT = "trusted-host-reboot"


class Stop(Enum):
    NONE = "none"
    REBOOT = "trusted-host-reboot"
    OPERATOR = "operator-attested"
    EMPTY_UNIT = "empty-unit"


class Unit(Enum):
    """The execution boundary around a worker's tools."""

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
