"""What a log says, in one form for every format. Nothing here knows a route or a rule.

Conventions:

- Times are milliseconds on the trace's clock; `None` is unknown. Every event has `source`, `start` and `end`.
- `facts` are strings, even numbers and booleans ("true", "false"). A key that is absent was invisible. The empty
  string is a value that was seen to be null. A key listed in `cut` holds only a prefix of the real value.
- Keys are the protocol's own JSON names. Any event may carry `workspace` and `session`: names that the log gives
  to a Workspace or Session whose id it does not show. Equal names are the same entity within one run. Where a reader
  had to guess either, `guessed` lists which, and `turnLabel` is the same for all the events of one Turn.

The events are named tuples, because a long log builds millions of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from quiesce.traces.paths import plain_path

Facts = Mapping[str, str]
NO_FACTS: Facts = {}  # not a mapping proxy, which cannot be sent to another process
NOTHING_CUT: frozenset[str] = frozenset()


class Format(StrEnum):
    RIG_RESULT = "rig-result"
    LEASE_TIMED = "lease-timed"
    LEASE_BRACKETED = "lease-bracketed"
    COMMAND_OUTPUT = "command-output"
    RECOVERY_DRIVER = "recovery-driver"
    HARNESS_LOG = "harness-log"
    PAIRED_TAP = "paired-tap"
    COMPACT_TAP = "compact-tap"
    COORDINATOR_TAP = "coordinator-tap"
    SPRING_LOG = "spring-log"
    RUNNER_DUMP = "runner-dump"
    NATIVE = "native"
    MAPPED = "mapped"


class Channel(StrEnum):
    """Named after the side that answers."""

    HARNESS = "harness"  # coordinator to Harness
    BROKER = "broker"  # Harness to Broker
    STORE = "store"  # Harness to Session Store


class Delivery(StrEnum):
    """What is known of a call's journey."""

    ANSWERED = "answered"  # applied, and the caller got the answer
    SERVED = "served"  # the server's own log: applied, but whether the caller got the answer is unseen
    REPLY_LOST = "reply-lost"  # applied; the caller's socket was cut
    REPLY_HELD = "reply-held"  # applied; the caller was left waiting
    DROPPED = "dropped"  # never forwarded; the caller's socket was cut
    HELD = "held"  # never forwarded; the caller was left waiting
    INJECTED = "injected"  # never forwarded; the caller got a made-up `status`
    UNKNOWN = "unknown"  # the caller got a transport error; the server may have applied it, or may yet
    OPEN = "open"  # no reply by the end of the log; the server may have applied it, or may yet
    UNSEEN = "unseen"  # the line hides the outcome: any of the above, an injected fault included


class Clock(StrEnum):
    EPOCH = "epoch"  # since 1970, UTC
    DAY = "day"  # since midnight UTC of the first day
    PROCESS = "process"  # since the driver started
    ORDER = "order"  # the order is all there is; times, if any, only tell it


class Driver(StrEnum):
    """Who makes things happen in a run."""

    UNKNOWN = "unknown"
    SCRIPT = "script"  # the only client; it writes down every cancel, and every kill but a worker's
    DIRECT = "direct"  # such a script, which prompts the Harness itself: there is no coordinator


class Stated(NamedTuple):
    """What the user says of a run that its logs do not. Whatever is left empty is guessed."""

    workspaces: str = ""  # one, several
    sessions: str = ""  # one, each: whether the Turns of a prose log share a Session where their labels name none
    started: str = ""  # on-time, late
    clock_offset: float | None = None  # how many milliseconds the Broker's calls are stamped later than all else


class Source(NamedTuple):
    """Where an event was read. `line` counts from 1."""

    file: str
    line: int
    text: str


class Unjudged(NamedTuple):
    """A line that might matter, and that was not judged whole. It keeps a run from passing."""

    source: Source
    reason: str
    """What is the matter, and what would decide it."""
    hides_steps: bool = False
    """It may tell of a change of state, which would explain a later line."""
    unread: str = ""
    """The text that a mapping could read."""
    since: int = 0
    """An earlier line from which on it may explain them: the summary of a Turn that it may be part of."""


class Call(NamedTuple):
    """One request, which took effect somewhere between `start` and `end`.

    `path` has no query. `facts` holds the query's and the bodies' fields that `bodies.KEPT` lists, under dotted
    keys: sessionId, harnessSessionId, runtimeSessionId, executionCallId, promptId, clientId, lastEventId, eventEpoch,
    status.state, scope.workspaceId, runtime.bindingId, operation.kind, turnKind, and so on. The readers add:

    - `stream`: "open" at an event stream's headers, and "end" in a second call when the server ends it;
    - `rule`: the fault that a tap applied ("delay", "drop", "refuse"); `error`: a transport error's text;
    - `outcome`: a ledger's outcome in words that the reader does not know, with delivery `UNSEEN`;
    - `op`, `kinds`: a store commit's operation and record kinds. Store calls are timed at the request, have a status
      only when injected (else `UNSEEN`), and have `probe` = "true" when late enough to be another Session's.

    `cut` may also name "path" and "code". `code` is "" for a reply without one and `None` when it is invisible.
    """

    source: Source
    start: float | None
    end: float | None
    channel: Channel
    method: str
    path: str
    status: int | None
    code: str | None
    delivery: Delivery
    facts: Facts = NO_FACTS
    cut: frozenset[str] = NOTHING_CUT
    owner: str = ""  # which owner's processes took part ("A", then "B", ...); "" when the log does not say
    arrival: int | None = None  # how many requests with this method and path came earlier
    also: tuple[Source, ...] = ()  # other lines about the same request

    @property
    def masked_path(self) -> str:
        return plain_path(self.path)


class Sample(NamedTuple):
    """State, as it was at one moment. The facts of each kind (a reader gives those that its log shows):

    lease            holderKey, runtimeSessionId (both "" when free), bindingId, generation
    execution        executionCallId, state (upper case), dispatchGeneration, hasResult, captureStatus,
                     captureReason, toolCallId, toolName
    executions       count: the `execution` samples that follow are all the rows there are
    turn             status, errorCode, retryCount, submissionAttempted, turnId, eventEpoch, dispatchOwner
    binding          state, bindingId, generation, version, opOwner, loss, stop
    runtime-session  runtimeSessionId, state
    audit            recoveryId ("" when there is no row), bindingId, generation, attested, completed, attestation
    capture          captureStatus, captureReason: the manifest of the Turn just before
    registration     state, pid, bootId, earlierBoot (not the host's present boot): a worker's registration file
    worker, writer   alive: the registered worker; any detached writer
    effects          ran (the tool left a trace), writes (times that it did), `calls` (names of Shell calls, by comma)
    events           types (public event types in order, by comma), terminals (how many are terminal), turnId
    journal          writerGeneration, revision, sequence, sessionId, state
    session          sessionId, bootId, bootChanged (the coordinator bound a new Harness), eventEpoch, lastEventId
    counters         requests that reached the replacement (loads, cancels, ...) and faults that fired (injected.*)
    model            initial, withToolResult: how many model requests were made
    probe            name, status, code: a request made by the driver itself. Names: history, undo, plainLoad,
                     takeoverLoad, and nextTurn... with its terminal event as the code (result files), create,
                     request (bracketed logs)
    placement        no state: only that `sessionId` works in `workspace`
    """

    source: Source
    at: float | None
    kind: str
    facts: Facts
    cut: frozenset[str] = NOTHING_CUT
    waited: bool = False  # the driver let the system come to rest first
    moment: str = ""  # samples of one snapshot share a name: "beforeCrash", "after", "watch", "probe", "end"

    @property
    def start(self) -> float | None:
        return self.at

    @property
    def end(self) -> float | None:
        return self.at


class Message(NamedTuple):
    """A diagnostic line. A Harness writes one before the line of the request that it belongs to.

    Harness kinds: recovery-failed, recovery-release-failed, cancel-failed, hand-back-failed, background-release-failed,
    turn-blocked, turn-failed, settle-failed, open-failed, load-refused, settled-on-load, turn-waits, clean-up-failed,
    clean-up-done. Facts: sessionId, promptId, runtimeSessionId where named; `wake`; `cause`; `origin` ("broker",
    "store", "latch" for stopped log writes, "capture", "transport" or "other"); the `status` and `code` quoted.

    Coordinator kinds: retry (sessionId, turnId, retry, delayMs, failure), failed-terminally (sessionId, turnId, code).
    """

    source: Source
    at: float | None
    kind: str
    facts: Facts
    cut: frozenset[str] = NOTHING_CUT
    owner: str = ""
    floating: bool = False  # written at some earlier, unknown point; such messages are in order among themselves
    after: float | None = None  # a Harness does not time these lines: it wrote this one between `after` and `at`

    @property
    def start(self) -> float | None:
        return self.after

    @property
    def end(self) -> float | None:
        return self.at


class Mark(NamedTuple):
    """Something done to the system from outside. It happened after the event before it, and by `at`.

    crash, restart   subject: owner (coordinator, Broker and Harness at once), service (coordinator and Broker),
                     harness, broker or coordinator. A restart with no crash before it is a stop and a start
    stop             subject harness: an orderly shutdown, as at the end of a run
    kill             subject: worker, writer, or operator (the maintenance command)
    boot             subject host: facts has the bootId seen
    reboot           subject host
    cancel           subject turn: a user's cancel; facts: via (sql or public), accepted, status, sessionId, turnId,
                     beforeReplacement (no new owner has acted yet)
    cut-stream       subject harness: the open event streams were cut; facts: count
    """

    source: Source
    at: float | None
    kind: str
    subject: str
    facts: Facts = NO_FACTS
    cut: frozenset[str] = NOTHING_CUT
    owner: str = ""

    @property
    def start(self) -> float | None:
        return self.at

    @property
    def end(self) -> float | None:
        return self.at


class Command(NamedTuple):
    """An operator's command. Its arguments are known only where its output repeats them.

    `verb` is inspect, prepare or complete, or "" when the log does not say. `succeeded` is `None` for a command that
    was killed or has not ended; a `kill` mark follows if it was killed. Facts: `refusal` (the exact message); the keys
    that inspect prints (bindingId, generation, state, holderKey, runtimeSessionId, executionCallId, captureStatus,
    captureReason, eligibleForPrepare, recoveryId); recoveryId from prepare; `label`, the driver's name for the step.
    """

    source: Source
    start: float | None
    end: float | None
    verb: str
    succeeded: bool | None
    facts: Facts = NO_FACTS
    cut: frozenset[str] = NOTHING_CUT


class TurnOutcome(NamedTuple):
    """How a Turn stood when the driver stopped waiting for it.

    `outcome` is completed, failed, cancelled, blocked (no terminal event, and recovery-blocked), refused (the prompt
    was not admitted) or none (still no terminal event). Facts: admit (the prompt's status), code (the Turn's or the
    refusal's), stopReason, sessionId, promptId, session, workspace, tools ("shell" or "files"), recoveryBlocked (when
    set on a Turn that ended), for the Broker call that failed it, brokerPath, brokerStatus and brokerCode, and the
    `origin` and `cause` of a diagnostic that quotes no such call.

    With `whole`, the event stands for the entire Turn, from its prompt on, and the file shows none of its calls.
    """

    source: Source
    start: float | None
    end: float | None
    outcome: str
    facts: Facts = NO_FACTS
    cut: frozenset[str] = NOTHING_CUT
    whole: bool = True


Event = Call | Sample | Message | Mark | Command | TurnOutcome


@dataclass(frozen=True, slots=True)
class Coverage:
    """Every call on `channel` between `start` and `end` is in the trace. `None` is the trace's own start or end."""

    channel: Channel
    owner: str = ""  # "" is every owner
    start: float | None = None
    end: float | None = None
    hides: tuple[str, ...] = ()  # except calls whose path contains one of these
    shows_faults: bool = True  # false where a lost request or a lost reply would leave no sign
    shows_open: bool = False  # a call has a line before it ends


@dataclass(frozen=True, slots=True)
class Trace:
    """One file, or the files of one run merged. Events are in order of completion; an open call stands at its start."""

    files: tuple[str, ...]
    formats: tuple[Format, ...]
    events: tuple[Event, ...]
    clock: Clock
    coverage: tuple[Coverage, ...] = ()
    mid_history: bool = False  # Turns may have run, and a lease may be held, before the first event
    settings: Mapping[str, bool] = field(default_factory=dict)  # from a header: durable, trusted
    display: Mapping[str, str] = field(default_factory=dict)  # label, mode, fault, jar names: never for a verdict
    unused: tuple[Source, ...] = ()  # lines that are not blank and gave no event, noise included
    run: str = ""  # native files that give the same name are one run
    unjudged: tuple[Unjudged, ...] = ()  # what was neither read nor known to be noise, and signs that lines are missing
    driver: Driver = Driver.UNKNOWN
    stated: Stated = Stated()
