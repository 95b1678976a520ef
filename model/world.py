"""What a scope can leave out of the environment. Each default leaves out nothing."""

from enum import Enum

from quiesce.checker.language import Settings, option


class Cancel(Enum):
    ANY_TIME = "any-time"
    BEFORE_REPLACEMENT = "before-replacement"
    NEVER = "never"


class Rounds(Enum):
    ANY = "any"
    TWO = "two"
    ONE = "one"
    WAKE_ONLY = "one-if-woken"


class Victim(Enum):
    ANYONE = "anyone"
    FIRST_SESSION = "first-session"
    REPLACEMENT = "replacement"


class Arrival(Enum):
    ANY_TIME = "any-time"
    AFTER_ACQUIRE = "after-acquire"
    AFTER_STOP = "after-stop"


class World(Settings):
    cancel: Cancel = option(
        Cancel.ANY_TIME, "When a user may cancel. With before-replacement, the cancel always comes."
    )
    tool_rounds: Rounds = option(Rounds.ANY, "How many tool rounds a Turn may have.")
    shell_calls: bool = option(True, "The model may ask for a Shell call.")
    descendants: bool = option(True, "A Shell call may leave a descendant.")
    later_turns: bool = option(True, "A Session may have more than one Turn.")
    wakes: bool = option(True, "A Harness that has wake Turns may start one.")
    busy_neighbours: bool = option(
        True,
        "Every Session can do all that the first can. If false, each of the others runs one file tool, under the "
        "first's owner, on its Workspace or on a new one.",
    )
    neighbour_arrives: Arrival = option(
        Arrival.ANY_TIME,
        "When another Session may open on the same Workspace: at any time, once the first Turn has acquired, or "
        "once it has ended or blocked.",
    )
    stranger_arrives: Arrival = option(Arrival.ANY_TIME, "The same, for a Session on another Workspace.")
    faults_hit: Victim = option(Victim.ANYONE, "Whose calls, writes and workers may fail.")
    operator: bool = option(True, "An operator is there.")
    clients: bool = option(True, "A client other than the coordinator may detach and load Sessions.")
    unread_details: bool = option(
        True, "Keep what only a log can show, and no rule of the contract reads, such as a dispatch generation."
    )
    side_calls: bool = option(
        True, "Calls that change nothing are steps of their own: logs need them, and searches do not."
    )


world = World()
